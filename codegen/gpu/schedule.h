// Turns a kernel of the plan into device functions and the launches that run them. One set of
// schedules serves every GPU: they differ only in what the `Machine` says.
//
// A device function is an `llvm.func` that returns nothing and takes one `i64` for each word of its
// launch. Its body, and the private `func.func`s of scalars that it calls, hold only:
//
// - `arith` and `math` on scalars of `i1` to `i64`, `f32` and `f64`, as `scalar/` emits them, with
//   no transcendentals. `index` only passes from an id to `arith.index_castui`. On CUDA and ROCm,
//   `f16` and `bf16` also appear, in conversions and as operands of matrix instructions.
// - `scf.for` on `i32` or `i64`, `scf.if`, `scf.while` and `func.call`.
// - `gpu.thread_id x`, `gpu.block_id x` and `y`, and `gpu.grid_dim x`. The function itself joins a
//   folded grid, and does nothing in workgroups past its count.
// - `gpu.barrier`, which all of a workgroup reaches. It orders both shared and global memory.
// - `gpu.shuffle xor` and `up` on `i32`, which all of a subgroup reaches, with a constant offset
//   and the subgroup's size for a width. Its second result is unused. Thread `t` is lane
//   `t % subgroup_size`, and a workgroup is a whole number of subgroups.
// - Global memory: `llvm.inttoptr` of a word to `!llvm.ptr<1>`.
// - Shared memory: `llvm.mlir.addressof` an `llvm.mlir.global` of type `!llvm.array<N x T>` in
//   address space 3, which one function alone uses, and only as elements of `T`.
// - A thread's own memory: `llvm.alloca` of a constant number of scalars, in the entry block.
// - `llvm.getelementptr` with a scalar element type and one signed `i32` or `i64` index, perhaps in
//   a chain. Pointers are never selected, stored, yielded or passed.
// - `llvm.load` and `llvm.store`, with their alignment, of a scalar other than `i1` or of a vector
//   of up to 16 bytes (on Vulkan, of 2 or 4 elements). Vectors are otherwise only made by
//   `vector.from_elements` and taken apart by `vector.extract` at a constant position.
// - On global memory, relaxed: `llvm.atomicrmw` `add` and `umax`, and `llvm.cmpxchg` followed by
//   `llvm.extractvalue` of element 0, on `i32`. They take `i64` too, on Vulkan only with the
//   feature `shaderBufferInt64Atomics`. On CUDA and ROCm there is also `llvm.atomicrmw fadd`.
// - On CUDA and ROCm, `llvm.call_intrinsic` of the vendor's matrix and integer dot instructions,
//   with `llvm.bitcast` and `llvm.extractvalue` around them. Vectors may then be yielded too.
//     llvm.nvvm.mma.m16n8k16.row.col.{f32.f32,bf16}      sm_80 and later
//     llvm.amdgcn.mfma.f32.16x16x16{f16,bf16.1k}         gfx90a, gfx94x, gfx950
//     llvm.amdgcn.wmma.f32.16x16x16.{f16,bf16}           gfx11, in subgroups of 32
// - `llvm.call_intrinsic` of what `byteDotOf` gives, on Vulkan too.
//
// An array must start at a multiple of the greatest common divisor of 16 and its size in bytes. So
// does anything that starts on 16 bytes, and each slice that a scan takes of it.
#pragma once

#include "plan/print.h"
#include "scalar/scalar.h"

namespace top::codegen::gpu {

inline constexpr unsigned globalSpace = 1, sharedSpace = 3;

/// One 64-bit argument of a device function.
struct Word {
  enum class Kind : uint8_t {
    array,   ///< The address of `array`.
    scratch, ///< The address that lies `value` bytes into the scratch memory.
    size,    ///< `value`.
    step,    ///< Which of the launch's repeats this is, from 0.
  };
  Kind kind = Kind::size;
  mlir::Value array;
  Dim value;

  bool operator==(const Word&) const = default;
};

/// Every `Dim` here and below is in terms of the program's sizes alone.
struct Launch {
  size_t function = 0; ///< In `DeviceUnit::functions`.
  Dim blocks;          ///< May be 0.
  llvm::SmallVector<Word, 8> words;
  Dim repeats = 1; ///< How many times to launch it, one after the other. May be 0.
  /// If there is one, this is a `bool` that the function sets to be launched again. The step is
  /// then 0 the first time, and else 1.
  std::optional<Word> unfinished;
  std::string choices; ///< What its schedule chose, in words.
};

/// The fields of an `abi::Product`.
struct LibraryProduct {
  DType dtype = f32;
  Dim batch, rows, columns, k;
  bool lhsTransposed = false, rhsTransposed = false, keepsSums = false;
  Word lhs, rhs, result;
};

struct Phase {
  /// If there is one, the launches run only when `Services::multiply` declines it.
  std::optional<LibraryProduct> product;
  std::vector<Launch> launches;
};

/// What the host does to run one kernel of the plan, in order.
struct Schedule {
  std::vector<Phase> phases;
  /// Device memory that starts on `abi::alignment`, and is free again after the last launch.
  Dim scratchBytes;
};

struct DeviceFunction {
  mlir::LLVM::LLVMFuncOp function; ///< It has the location of an op that it computes.
  int64_t threads = 0;             ///< In each workgroup.
  int64_t sharedBytes = 0;
  double instructions = 0; ///< Roughly, for each thread.
  std::string schedule;    ///< Its name.
  std::string description; ///< That and the ops, for errors.
};

/// Vulkan does not promise that its multiply-add rounds once, or that its rounding keeps a NaN.
inline Arithmetic arithmeticOf(const GpuTarget& target) {
  const bool isExact = target.backend != Backend::vulkan;
  return {.hasFma = isExact, .hasRounding = isExact};
}

/// What the device functions of one module share.
struct DeviceUnit {
  /// `module` receives the functions, and `pool` owns the nodes of the plans. Loads the dialects.
  DeviceUnit(mlir::ModuleOp module, const GpuTarget& target, NodePool& pool);

  mlir::ModuleOp module;
  const GpuTarget& target;
  NodePool& pool;
  ScalarLowering scalar;
  std::vector<DeviceFunction> functions;
  /// Its arguments stand for the arrays that schedules add to those of the program.
  mlir::Block temporaries;
};

/// The kernel comes from a function that was prepared and planned for `unit.target`. Its locals
/// need no memory from the caller.
Schedule schedule(const Kernel& kernel, DeviceUnit& unit, const Machine& machine);
/// A line on each launch.
Remarks describe(const Schedule& schedule, const DeviceUnit& unit);

} // namespace top::codegen::gpu

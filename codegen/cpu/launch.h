#pragma once

#include "cpu/body.h"
#include "cpu/schedule/schedule.h"

#include <top/runtime/abi.h>

namespace top::codegen::cpu {

/// The most that any kernel of an entry point asks of the runtime.
struct Needs {
  Dim scratchBytes; ///< For each thread.
  Dim sharedBytes;  ///< For the partial results of tasks.
  Dim sharedOffset; ///< Where those start in the arena.
  bool parallel = false;
};

/// A host function, as the kernels that it starts see it.
struct Caller {
  Emitter& emitter;
  llvm::ArrayRef<Dim> symbols;
  std::function<mlir::Value(mlir::Value array)> addressOf;

  Needs& needs;
  /// If so, arrays are in memory that only the services reach.
  bool onGpu = false;

  /// A pointer in the `abi::Call`, by its offset there.
  mlir::Value field(size_t offset) const;
  /// Calls one of the `abi::Services`, by its offset there, with the call as first argument.
  mlir::Value callService(size_t offset, mlir::ValueRange arguments, mlir::Type result = {}) const;
  /// Room for `words` pointers or integers to pass on, valid until the next use.
  mlir::Value parameters(size_t words);

  // Arrays, wherever they are. On a GPU, reading waits for all that was started before.

  void copy(mlir::Value to, mlir::Value from, Dim bytes) const;
  void clear(mlir::Value to, Dim bytes) const;
  mlir::Value read(mlir::Value address, DType dtype);
  mlir::Value readPointer(mlir::Value address);
  /// `value` is a pointer, or a scalar of `bytes` bytes.
  void write(mlir::Value address, mlir::Value value, int64_t bytes);

  std::pair<mlir::Value, size_t> parameterBlock;
};

/// Emits a kernel, and the code that starts it.
void launch(const Kernel& kernel, const KernelSchedule& schedule, Caller& caller);

} // namespace top::codegen::cpu

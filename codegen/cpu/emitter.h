#pragma once

#include "cpu/target.h"
#include "emit/emitter.h"
#include "machine.h"

namespace top::codegen::cpu {

/// What the functions of one module share.
struct Unit {
  Unit(mlir::ModuleOp module, const Target& target, NodePool& pool, unsigned indexBits)
      : module(module), target(target), scalar(module, target.arithmetic), pool(pool),
        indexBits(indexBits) {
    scalar.callScalarFunctions = target.isSmall;
  }

  mlir::ModuleOp module;
  const Target& target;
  ScalarLowering scalar;
  NodePool& pool;
  const unsigned indexBits;
  bool mayOverflow = false; ///< Whether any function's indices need more bits.
  llvm::StringMap<mlir::LLVM::LLVMFuncOp> functions;
  /// In an object, the functions that stand in for the `abi::Services`, by their offsets there.
  llvm::DenseMap<size_t, mlir::LLVM::LLVMFuncOp> services;
  mlir::LLVM::GlobalOp zeroPage;

  /// A name for a new function.
  std::string freshName(std::string_view kind) { return fmt::format("{}{}", kind, names_++); }
  /// An earlier function with the same body, in which case `function` is erased, or else itself.
  mlir::LLVM::LLVMFuncOp shared(mlir::LLVM::LLVMFuncOp function);

private:
  size_t names_ = 0;
  std::unordered_multimap<size_t, mlir::LLVM::LLVMFuncOp> byHash_;
};

/// Adds the CPU's memory accesses. Offsets count elements, and a null guard is true.
class Emitter : public codegen::Emitter {
public:
  Emitter(Unit& unit, const std::string& name, mlir::TypeRange arguments, bool exported = false);
  ~Emitter() override { unit.mayOverflow |= mayOverflow(); }

  Unit& unit;

  mlir::Type pointerType();
  mlir::Value address(mlir::Value base, Dim offset, DType dtype = u8);
  mlir::Value load(mlir::Value base, Dim offset, DType dtype, mlir::Value guard = {}) override;
  void store(mlir::Value base, Dim offset, DType dtype, mlir::Value value, mlir::Value guard = {});
  /// What `load` gives at `offset`, `offset + 1` and so on, once for each lane. It loads the
  /// elements of each lane as one vector, and transposes those in registers.
  Values loadTransposed(mlir::Value base, Dim offset, DType dtype);
  mlir::Value loadPointer(mlir::Value base, Dim word);
  void storePointer(mlir::Value base, Dim word, mlir::Value pointer);
  mlir::Value allocateInFrame(int64_t bytes);
  /// Constant zeros, enough for any vector.
  mlir::Value zeroPage();
  void copy(mlir::Value to, mlir::Value from, Dim bytes);
  void clear(mlir::Value to, Dim bytes);

private:
  mlir::Value addressOf(mlir::Value base, mlir::Value offset, DType dtype);
  Values laneAddresses(mlir::Value base, Dim resolved, DType dtype);
  mlir::Value laneOf(mlir::Value value, int lane);
  mlir::Value reversed(mlir::Value value);
  mlir::Value loadVector(mlir::Value address, DType dtype, int lanes, mlir::Value guard);
  void storeVector(mlir::Value address, DType dtype, mlir::Value value, mlir::Value guard);

  mlir::Value zeroPage_, sink_;
};

} // namespace top::codegen::cpu

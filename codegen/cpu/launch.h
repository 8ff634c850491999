#pragma once

#include "cpu/body.h"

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

  /// A pointer in the `abi::Call`, by its offset there.
  mlir::Value field(size_t offset) const;
  /// Calls one of the `abi::Services`, by its offset there, with the call as first argument.
  mlir::Value callService(size_t offset, mlir::ValueRange arguments, mlir::Type result = {}) const;
  /// Room for `words` pointers or integers to pass on, valid until the next use.
  mlir::Value parameters(size_t words);

  std::pair<mlir::Value, size_t> parameterBlock;
};

/// Runs a kernel: in line if it is small, else as a function of its own, on the threads if it pays.
void launch(const Kernel& kernel, Caller& caller);

} // namespace top::codegen::cpu

#pragma once

#include "machine.h"

#include <llvm/ADT/DenseSet.h>

namespace top::codegen {

/// Whether the array is the values of blocks, at most moved or converted.
bool isDequantized(mlir::Value array);

/// The values that get a loop nest of their own, or come from outside. Every other value is
/// computed again wherever it is read.
llvm::DenseSet<mlir::Value> chooseMaterialized(mlir::func::FuncOp function, const Machine& machine);

} // namespace top::codegen

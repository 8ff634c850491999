#pragma once

#include "machine.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace top::codegen {

/// On a GPU, computes a product that is far larger than its operands, and all of its size that
/// comes from it, in a loop over blocks. That makes the memory of attention linear in its length.
void streamProducts(mlir::func::FuncOp function, const Machine& machine);

} // namespace top::codegen

// Finds the values that are equal although different loops compute them.
#pragma once

#include <top/ir/ops.h>

namespace top::transforms {

/// Values with the same number are equal whenever the loops around them, taken from the outermost
/// inwards, have each made the same number of steps.
using ValueNumbers = llvm::DenseMap<mlir::Value, unsigned>;

/// Nothing, if the numbers do not settle in a few passes over the function.
std::optional<ValueNumbers> numberValues(mlir::func::FuncOp function);

} // namespace top::transforms

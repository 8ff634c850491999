// Finds the independent examples of a loop, such as `vmap` makes, from the subscripts of its nests.
#pragma once

#include "plan/plan.h"

namespace top::codegen {

/// An axis along which no iteration of a loop reads what another position has written. An array of
/// the loop that lacks it has the same value for all positions.
struct ExampleAxis {
  Dim size;
  llvm::DenseMap<mlir::Value, unsigned> axes;  ///< In the arrays that the loop writes.
  llvm::DenseMap<const Nest*, unsigned> loops; ///< In the nests that write those.
};

/// Marks each `while` that leaves an example as it is once its test has failed, as `vmap` makes
/// them. It must come before the masks are moved into indexed updates, where they are hard to find.
void markMaskedLoops(mlir::func::FuncOp function);

/// `loop` is the step of a `scan` or a `while`.
std::vector<ExampleAxis> findExampleAxes(const Step& loop, const NodePool& pool);

} // namespace top::codegen

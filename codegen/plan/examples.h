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

/// `loop` is the step of a `scan` or a `while`.
std::vector<ExampleAxis> findExampleAxes(const Step& loop, const NodePool& pool);

} // namespace top::codegen

// Rewrites of contractions.
#pragma once

#include "machine.h"

#include <top/ir/builder.h>

namespace top::codegen {

ir::DotAxes axesOf(ir::DotOp dot);

/// For each axis of the dot's result, its number in the left and in the right operand, or -1.
std::array<ir::Axes, 2> operandAxes(ir::DotOp dot);

mlir::Value beforeViews(mlir::Value array);

/// Whether an operand is a view of a constant, or of what the loop around the product captures.
bool isSameInEachRun(mlir::Value operand, ir::DotOp dot);

// Each of these returns the op's replacement, or null where it does not apply.

/// Small products, and those of a matrix and a vector, fuse better as sums of products.
ir::Val asSumOfProducts(ir::Builder& builder, ir::DotOp dot, const Machine& machine);

/// A slice of a product is the product of slices, which is less work.
ir::Val slicedOperands(ir::Builder& builder, ir::SliceOp slice);

/// A product whose rows are reordered afterwards can have them in that order at once.
ir::Val reorderedRows(ir::Builder& builder, ir::TransposeOp transpose);

} // namespace top::codegen

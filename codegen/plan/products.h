// Rewrites of contractions. Each returns the op's replacement, or null where it does not apply.
#pragma once

#include "machine.h"

#include <top/ir/builder.h>

namespace top::codegen {

/// Small products, and those of a matrix and a vector, fuse better as sums of products.
ir::Val asSumOfProducts(ir::Builder& builder, ir::DotOp dot, const Machine& machine);

/// A slice of a product is the product of slices, which is less work.
ir::Val slicedOperands(ir::Builder& builder, ir::SliceOp slice);

/// A product whose rows are reordered afterwards can have them in that order at once.
ir::Val reorderedRows(ir::Builder& builder, ir::TransposeOp transpose);

/// A loop would pack a transposed weight in every iteration, so it is transposed once before.
ir::Val transposedOnce(ir::Builder& builder, ir::DotOp dot);

} // namespace top::codegen

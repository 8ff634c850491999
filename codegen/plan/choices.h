// The body of a `reduce_with` that only compares its operands and picks among them. What it does
// depends on their order alone, so trying every order of three elements proves its properties.
#pragma once

#include <top/ir/ops.h>

namespace top::codegen {

/// Whether the elements may be combined in any grouping that keeps their order.
bool isAssociativeChoice(mlir::Block& body);

/// Whether the body takes pairs of a value and a position to the position of the first NaN, or else
/// of the first value that is the largest, or the least.
bool choosesFirstBest(mlir::Block& body, bool largest);

} // namespace top::codegen

// Arrays of zeros that exist for their derivatives. Subtracting one leaves a value as it is, bit
// for bit, and changes its derivatives in both modes and to any order.
//
// Each is a `diagonal_sylvester` of 1 by 1 matrices with an attribute, since only derivatives read
// the sides of that op. What they are computed from therefore costs nothing where none is taken.
#pragma once

#include "rules/rules.h"

namespace top::transforms {

/// Zeros that move as `x` does.
Val changeIn(Val x);
/// The product of `x`, `y` and an unknown factor: 0 if either is 0, and otherwise NaN. So the
/// product of n changes makes NaN of the derivatives from the nth on, in the directions that it
/// depends on.
Val unknownProduct(Val x, Val y);
/// A real scalar whose tangent is NaN if `x` moves where `watched` holds.
Val anyChangeIn(Val x, Val watched);

bool isInfinitesimal(Operation* op);
/// The operand through which `op` moves if `changeIn` made it, and otherwise null.
Value sourceOfChange(Operation* op);

struct InfinitesimalRules {
  static Tangent jvp(Jvp& d, ir::DiagonalSylvesterOp op);
  static void transpose(Cotangents& t, ir::DiagonalSylvesterOp op, Val ct);
  static Val batch(Batch& v, ir::DiagonalSylvesterOp op);
};

} // namespace top::transforms

// The ops whose results are exact, but which no instruction gives for every operand.
#pragma once

#include "scalar/lanes.h"

namespace top::codegen::scalar {

/// x / 0 is all ones, x % 0 is x, and the quotient that overflows wraps.
Lanes integerQuotient(const Lanes& x, const Lanes& y, bool isSigned);
Lanes integerRemainder(const Lanes& x, const Lanes& y, bool isSigned);
/// Wraps. A negative power is truncated towards zero.
Lanes integerPower(const Lanes& x, const Lanes& y, bool isSigned);

/// C's `fmod`.
Lanes floatRemainder(const Lanes& x, const Lanes& y);
Lanes roundAway(const Lanes& x);
Lanes nextAfter(const Lanes& x, const Lanes& target);

} // namespace top::codegen::scalar

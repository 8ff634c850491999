#include "scalar/missing.h"

#include <cmath>

namespace top::codegen::scalar {
namespace {

/// The schoolbook method in base 2, for one bit more than the result has. A square root is never
/// exactly halfway between two floats, so that bit decides the rounding.
Lanes longRoot(llvm::ArrayRef<Lanes> operands) {
  constexpr int64_t one = int64_t{1} << 52;
  const Lanes& x = operands[0];
  const Lanes subnormal = x < 0x1p-1022;
  const Lanes bits = bitsOf(select(subnormal, x * 0x1p108, x));
  const Lanes exponent = (bits >> 52) + select(subnormal, bits.like(1023 - 108), 1023);
  const Lanes mantissa = ((bits & (one - 1)) | one) << ((exponent & 1) + 1);
  const Lanes digits = loopWhile(
      {bits.like(0), mantissa, bits.like(2 * one)},
      [](llvm::ArrayRef<Lanes> now) { return now[2] != 0; },
      [](llvm::ArrayRef<Lanes> now) {
        const Lanes &root = now[0], &rest = now[1], &digit = now[2];
        const Lanes trial = root + root + digit, fits = trial <= rest;
        return LanesList{select(fits, root + digit, root), select(fits, rest - trial, rest) << 1,
                         digit >> 1};
      })[0];
  const Lanes root = fromBits((((exponent >> 1) - 1) << 52) + ((digits + 1) >> 1));
  return select((x > 0) & (x < infinity), root, select(x < 0, notANumber, x));
}

} // namespace

Lanes roundByAdding(const Lanes& x) {
  // From this size on, a float has no fraction.
  const double whole = std::ldexp(1.0, x.mantissaBits());
  const Lanes a = abs(x);
  return select(a < whole, flipSign((a + whole) - whole, x), x);
}

Lanes floorByAdding(const Lanes& x) {
  const Lanes nearest = roundByAdding(x);
  return select(nearest > x, nearest - 1, nearest);
}

Lanes sqrtByDigits(const Lanes& x) { return outlined("long_sqrt", x, longRoot, Use::everywhere); }

Lanes maximumByComparing(const Lanes& x, const Lanes& y) {
  // Equal numbers differ only if they are the two zeros, of which the positive one is the greater.
  return select(x == y, fromBits(bitsOf(x) & bitsOf(y)), select((x < y) | isNan(y), y, x));
}

} // namespace top::codegen::scalar

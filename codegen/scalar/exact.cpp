#include "scalar/exact.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

#include <cmath>

namespace top::codegen::scalar {

namespace arith = mlir::arith;

namespace {

/// `y`, or 1 where the division would trap.
mlir::Value safeDivisor(const Lanes& x, const Lanes& y, bool isSigned) {
  Lanes traps = y == 0;
  if (isSigned) traps = traps | ((y == -1) & (x == (uint64_t{1} << (x.width() - 1))));
  return select(traps, 1, y).value();
}

/// Long division of two scalars' mantissas, for finite operands with a >= b > 0.
Lanes longRemainder(llvm::ArrayRef<Lanes> operands) {
  const Lanes a = bitsOf(operands[0]), b = bitsOf(operands[1]);
  const int places = a.mantissaBits();
  const auto exponent = [&](const Lanes& bits) { return atLeast(bits >> places, 1); };
  const auto mantissa = [&](const Lanes& bits) { return bits - ((exponent(bits) - 1) << places); };
  const Lanes divisor = atLeast(mantissa(b), 1);
  const auto reduce = [&](const Lanes& x) {
    return x.emit<arith::RemUIOp>(x.value(), divisor.value());
  };
  const LanesList state = loopWhile(
      {reduce(mantissa(a)), exponent(a) - exponent(b)},
      [](llvm::ArrayRef<Lanes> now) { return now[1] > 0; },
      [&](llvm::ArrayRef<Lanes> now) {
        const Lanes step = atMost(now[1], a.width() - 1 - places);
        return LanesList{reduce(now[0] << step), now[1] - step};
      });
  return toFloat(state[0], a.width()) * std::ldexp(1.0, -places) * fromBits(exponent(b) << places);
}

} // namespace

Lanes integerQuotient(const Lanes& x, const Lanes& y, bool isSigned) {
  const mlir::Value divisor = safeDivisor(x, y, isSigned);
  return select(y == 0, -1,
                isSigned ? x.emit<arith::DivSIOp>(x.value(), divisor)
                         : x.emit<arith::DivUIOp>(x.value(), divisor));
}

Lanes integerRemainder(const Lanes& x, const Lanes& y, bool isSigned) {
  const mlir::Value divisor = safeDivisor(x, y, isSigned);
  return select(y == 0, x,
                isSigned ? x.emit<arith::RemSIOp>(x.value(), divisor)
                         : x.emit<arith::RemUIOp>(x.value(), divisor));
}

Lanes integerPower(const Lanes& x, const Lanes& y, bool isSigned) {
  // Only 1 and -1 have negative powers other than 0, and for them only the parity matters.
  const Lanes exponent = isSigned ? select(y < 0, y & 1, y) : y;
  const Lanes power = loopWhile(
      {x.like(1), x, exponent}, [](llvm::ArrayRef<Lanes> now) { return now[2] != 0; },
      [](llvm::ArrayRef<Lanes> now) {
        return LanesList{select((now[2] & 1) != 0, now[0] * now[1], now[0]), now[1] * now[1],
                         now[2] >> 1};
      })[0];
  return isSigned ? select((y < 0) & (x != 1) & (x != -1), 0, power) : power;
}

Lanes floatRemainder(const Lanes& x, const Lanes& y) {
  const Lanes a = abs(x);
  const Lanes b = abs(y);
  const Lanes isDefined = (a < infinity) & (b > 0);
  // Without a fused step, only the quotients 0 and 1 are quick. They need no division, which Vulkan
  // may round either way.
  const auto bySubtracting = [&] {
    return std::pair(select(isDefined, a - b, notANumber), a - b >= b);
  };
  // While the quotient is an exact integer, it is right or one too large, and a fused step is
  // exact.
  const auto byDividing = [&] {
    const Lanes quotient = trunc(a / b), left = mulAdd(-quotient, b, a);
    return std::pair(select(left < 0, left + b, left),
                     quotient >= std::ldexp(1.0, x.mantissaBits()));
  };
  const auto [quick, isLarge] = x.hasFma() ? byDividing() : bySubtracting();
  const Lanes usual = select(a < b, a, quick), hard = isLarge & isDefined;
  return flipSign(
      rarely(hard, [&] { return laneByLane("long_rem", {a, b}, longRemainder); }, usual), x);
}

Lanes roundAway(const Lanes& x) {
  // Adding a full half would round the number just below a half up to 1.
  const double nearlyHalf = 0.5 - std::ldexp(0.25, -x.mantissaBits());
  return trunc(x + flipSign(x.like(nearlyHalf), x));
}

Lanes nextAfter(const Lanes& x, const Lanes& target) {
  const Lanes bits = bitsOf(x);
  const Lanes stepped = fromBits(select((x < target) ^ (x < 0), bits + 1, bits - 1));
  const Lanes next = select(x == 0, flipSign(fromBits(bits.like(1)), target), stepped);
  return select(isNan(x) | isNan(target), x + target, select(x == target, target, next));
}

} // namespace top::codegen::scalar

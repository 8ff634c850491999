// The circular functions and their inverses.
#include "scalar/coefficients.h"
#include "scalar/functions.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

#include <cmath>
#include <numbers>

namespace top::codegen::scalar {
namespace {

constexpr double twoOverPi = 2 * std::numbers::inv_pi;

/// An angle of n pi/2 + r, with |r| <= pi/4.
struct Turns {
  Lanes n; ///< An integer, of which the lowest two bits count.
  Wide r;
};

double shifter(const Lanes& x) { return std::ldexp(1.5, x.mantissaBits()); }

/// Each fused step is exact wherever it cancels. Good up to `fusedLimit`.
Turns reduceFused(const Lanes& a) {
  const Lanes shifted = mulAdd(a, twoOverPi, shifter(a));
  const Lanes n = shifted - shifter(a);
  Lanes r = a;
  for (const double part : a.width() == 32 ? halfPiSingle : halfPi) r = mulAdd(n, -part, r);
  return {bitsOf(shifted), r};
}
double fusedLimit(const Lanes& a) { return a.width() == 32 ? 0x1p17 : 0x1p36; }

/// Cody and Waite's reduction of an `f64`, whose products are exact up to `splitLimit`.
Turns reduceSplit(const Lanes& a) {
  const Lanes shifted = mulAdd(a, twoOverPi, shifter(a));
  const Lanes n = shifted - shifter(a);
  Wide r = mulAdd(n, -halfPiShort[0], a);
  for (const double part : llvm::ArrayRef(halfPiShort).drop_front()) r = r + n * -part;
  return {bitsOf(shifted), r};
}
constexpr double splitLimit = 0x1p20;

/// To twice the precision, as the tangent needs beside its poles.
Turns reduceWide(const Lanes& a) {
  if (a.width() == 64) return reduceSplit(a);
  const Lanes shifted = mulAdd(a, twoOverPi, shifter(a));
  const Lanes n = shifted - shifter(a);
  const Wide rest = Wide(mulAdd(n, -halfPiSingle[0], a)) - Wide(n) * halfPiSingle[1];
  return {bitsOf(shifted), rest - n * halfPiSingle[2]};
}

/// Payne and Hanek's reduction of a scalar `f32` beyond `fusedLimit`, with 96 bits of 2/pi.
Turns reduceHugeSingle(const Lanes& a) {
  const Lanes mantissa = resize((bitsOf(a) & ((1 << 23) - 1)) | (1 << 23), 64);
  const Lanes first = (bitsOf(a) >> 23) - (150 + 2 - 32), shift = first & 31;
  const auto word = [&](int offset) {
    const auto half = [](int i) { return twoOverPiBits[(i + 1) / 2] >> (i % 2 == 0 ? 0 : 32); };
    Lanes bits = first.like(half(offset));
    for (int start = 1; start <= 4; ++start)
      bits = select(first >= 32 * start, half(start + offset), bits);
    return bits;
  };
  const auto product = [&](int offset) {
    return mantissa *
           resize((word(offset) << shift) | ((word(offset + 1) >> 1) >> (31 - shift)), 64);
  };
  // The angle, in units of 2^-62 quarter turns.
  const Lanes angle = (product(0) << 32) + product(1) + (product(2) >> 32);
  const Lanes n = (angle + (int64_t{1} << 61)) >> 62, rest = angle - (n << 62);
  const auto part = [](const Lanes& integer, double unit) {
    return Wide(toFloat(resize(integer, 32), 32) * unit);
  };
  const Wide fraction = part(shiftRightSigned(rest, 38), 0x1p-24) +
                        part((rest >> 14) & 0xffffff, 0x1p-48) + part(rest & 0x3fff, 0x1p-62);
  return {resize(n, 32), fraction * halfPi};
}

/// The same for a scalar `f64` of at least 1. Of 2/pi, it takes the 192 bits
/// whose products with the mantissa are neither whole turns nor negligible.
Turns reduceHuge(const Lanes& a) {
  const Lanes mantissa = (bitsOf(a) & ((int64_t{1} << 52) - 1)) | (int64_t{1} << 52);
  const Lanes first = atLeast((bitsOf(a) >> 52) - (1075 + 2 - 64), 0);
  const Lanes shift = first & 63;
  const auto window = [&](int word) {
    const Lanes at = (first >> 6) + word;
    return (lookUp(twoOverPiBits, at) << shift) |
           ((lookUp(twoOverPiBits, at + 1) >> 1) >> (63 - shift));
  };
  const auto highProduct = [&](const Lanes& word) {
    auto product =
        mlir::arith::MulUIExtendedOp::create(a.emitter().builder, mantissa.value(), word.value());
    return Lanes(a.emitter(), product.getHigh());
  };
  // `high` and `low` are the angle, in units of 2^-62 and 2^-126 quarter turns.
  const Lanes middle = window(1);
  const Lanes carried = highProduct(window(2));
  const Lanes low = mantissa * middle + carried;
  const Lanes high = mantissa * window(0) + highProduct(middle) + resize(below(low, carried), 64);

  const Lanes n = (high + (int64_t{1} << 61)) >> 62;
  const Lanes rest = high - (n << 62);
  const auto part = [](const Lanes& integer, double unit) {
    return Wide(toFloat(integer, 64) * unit);
  };
  const Wide fraction = part(rest & -1024, 0x1p-62) +
                        part(((rest & 1023) << 42) | (low >> 22), 0x1p-104) +
                        part(low & ((1 << 22) - 1), 0x1p-126);
  return {n, fraction * halfPi};
}

/// The sine of an angle that is `quarters` quarter turns further on.
Lanes sineOf(const Turns& angle, int quarters) {
  const Lanes r = rounded(angle.r);
  const Lanes z = r * r;
  const Lanes sine = mulAdd(r * z, polynomial(z, sinTerms), r);
  const Lanes cosine = mulAdd(mulAdd(polynomial(z, cosTerms), z, -0.5), z, 1);
  const Lanes n = angle.n + quarters;
  return flipSign(select((n << (r.width() - 1)) < 0, cosine, sine), n << (r.width() - 2));
}

Lanes tangentOf(const Turns& angle) {
  const Wide& r = angle.r;
  const Wide z = r * r;
  const Wide sine = addSmaller(r, r * z * polynomial(z.hi, sinTerms));
  const Wide cosine = addSmaller(1.0, z * addSmaller(-0.5, z.hi * polynomial(z.hi, cosTerms)));
  const Lanes odd = (angle.n << (z.hi.width() - 1)) < 0;
  return rounded(select(odd, -cosine, sine) / select(odd, sine, cosine));
}

/// Replaces `usual` by `function` of the exactly reduced angle, where `a` is above `limit`.
Lanes withHugeAngles(llvm::StringRef name, const Lanes& a, double limit, const Lanes& usual,
                     llvm::function_ref<Lanes(const Turns&)> function) {
  const auto exactly = [&](llvm::ArrayRef<Lanes> x) {
    const Turns angle =
        a.emitter().pairsSingles() ? reduceHugeSingle(x[0]) : reduceHuge(widened(x[0]));
    const Lanes result = toFloat(function(angle), a.width());
    return select(x[0] == infinity, notANumber, result);
  };
  return rarely(a > limit, [&] { return laneByLane(name, a, exactly); }, usual);
}

Lanes shiftedSine(llvm::StringRef name, const Lanes& a, int quarters) {
  const auto function = [&](const Turns& angle) { return sineOf(angle, quarters); };
  if (a.hasFma()) return withHugeAngles(name, a, fusedLimit(a), function(reduceFused(a)), function);
  const Lanes usual = toFloat(function(reduceSplit(toFloat(a, 64))), a.width());
  return withHugeAngles(name, a, splitLimit, usual, function);
}

/// The angle of the point (x, y), or of (-x, y) where `mirrored`. Neither is negative or extreme.
Lanes angleOf(const Wide& y, const Wide& x, const std::optional<Lanes>& mirrored = std::nullopt) {
  // The nearest multiple of pi/4 is taken off by turning the point, which needs no division.
  const Lanes flat = y.hi <= x.hi * (std::numbers::sqrt2 - 1);
  const Lanes steep = x.hi < y.hi * (std::numbers::sqrt2 - 1);
  const Wide t =
      select(flat, y, select(steep, -x, y - x)) / select(flat, x, select(steep, y, y + x));
  const Lanes z = t.hi * t.hi;
  Wide rest = addSmaller(t, t.hi * z * polynomial(z, atanTerms));
  Lanes quarters = select(flat, 0, select(steep, z.like(1), 0.5));
  if (mirrored) {
    quarters = select(*mirrored, 2 - quarters, quarters);
    rest = select(*mirrored, -rest, rest);
  }
  return rounded(addSmaller(Wide(quarters) * halfPi, rest));
}

Wide otherSide(const Wide& x) { return sqrt((1.0 - x) * (1.0 + x)); }

Lanes sin(const Lanes& x) { return flipSign(shiftedSine("huge_sin", abs(x), 0), x); }
Lanes cos(const Lanes& x) { return shiftedSine("huge_cos", abs(x), 1); }

Lanes tan(const Lanes& x) {
  const Lanes a = abs(x);
  const Lanes magnitude = withHugeAngles("huge_tan", a, byWidth(a, fusedLimit(a), splitLimit),
                                         tangentOf(reduceWide(a)), tangentOf);
  return flipSign(magnitude, x);
}

Lanes asin(const Lanes& x) { return flipSign(angleOf(abs(x), otherSide(x)), x); }
Lanes acos(const Lanes& x) { return angleOf(otherSide(x), abs(x), x < 0); }
Lanes atan(const Lanes& x) { return flipSign(angleOf(atMost(abs(x), 0x1p100), x.like(1)), x); }

Lanes atan2(const Lanes& y, const Lanes& x) {
  const Lanes up = abs(y);
  const Lanes across = abs(x);
  const Lanes larger = atLeast(up, across);
  // Scaling keeps sums finite and rounding errors representable. Beside an infinity, all else is 0.
  const Lanes factor = select(larger < byWidth(x, 0x1p70, 0x1p700), byWidth(x, 0x1p50, 0x1p200),
                              select(larger < infinity, x.like(byWidth(x, 0x1p-10, 0x1p-100)), 0));
  const Lanes scaledY = select(up == infinity, 1, up * factor);
  const Lanes scaledX = select((across == infinity) | ((up + across) == 0), 1, across * factor);
  return flipSign(angleOf(scaledY, scaledX, isNegative(x)), y);
}

} // namespace

Function trigonometricFunction(ir::Elementwise kind) {
  using E = ir::Elementwise;
  switch (kind) {
  case E::sin: return unary<sin>;
  case E::cos: return unary<cos>;
  case E::tan: return wide<unary<tan>>;
  case E::asin: return wide<unary<asin>>;
  case E::acos: return wide<unary<acos>>;
  case E::atan: return wide<unary<atan>>;
  case E::atan2: return wide<binary<atan2>>;
  default: return nullptr;
  }
}

} // namespace top::codegen::scalar

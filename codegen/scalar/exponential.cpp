// Exponentials, logarithms, powers and the hyperbolic functions.
#include "scalar/coefficients.h"
#include "scalar/functions.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace top::codegen::scalar {
namespace {

using std::numbers::log2e;

const std::array<double, 2>& ln2For(const Lanes& x) {
  return x.width() == 32 ? ln2Single : ln2Double;
}

/// Adding this to a small number rounds it to an integer, which is left in the sum's lowest bits.
double shifter(const Lanes& x) { return std::ldexp(1.5, x.mantissaBits()); }

/// The power of two whose biased exponent is in the lowest bits of `shifted`.
Lanes powerOfTwo(const Lanes& shifted) {
  return fromBits(bitsOf(shifted) << shifted.mantissaBits());
}

/// x = n ln 2 + r, with |r| <= ln(2)/2.
struct Reduced {
  Lanes shifted; ///< Holds n + `offset` in its lowest bits.
  Lanes n;
  Lanes r;
};

Reduced reduce(const Lanes& x, int offset) {
  const Lanes shifted = mulAdd(x, log2e, shifter(x) + offset);
  const Lanes n = shifted - (shifter(x) + offset);
  return {shifted, n, mulAdd(n, -ln2For(x)[1], mulAdd(n, -ln2For(x)[0], x))};
}

Lanes expNearZero(const Lanes& r) { return mulAdd(mulAdd(polynomial(r, expTerms), r, 1), r, 1); }

/// x * 2^n, where `shifted` holds n plus twice the bias. Two steps reach subnormals and infinity.
/// Where the result `vanishes`, it is a product with 0: one that underflows takes Intel's CPUs a
/// hundred cycles, and masked scores in a softmax would all do that.
Lanes scaleInTwoSteps(const Lanes& x, const Lanes& shifted, const Lanes& vanishes) {
  const Lanes half = (bitsOf(shifted) >> 1) << x.mantissaBits();
  return x * fromBits(half) *
         select(vanishes, 0, fromBits((bitsOf(shifted) << x.mantissaBits()) - half));
}

/// Beyond this, exp is infinite or zero.
double expLimit(const Lanes& x) { return byWidth(x, 104, 746); }

Lanes expOfNegative(const Lanes& x) {
  const Reduced reduced = reduce(atLeast(x, -expLimit(x)), x.bias() + 100);
  return expNearZero(reduced.r) * powerOfTwo(reduced.shifted) *
         select(x < -expLimit(x), x.like(0), 0x1p-100);
}

int64_t bitsOfConstant(const Lanes& model, double number) {
  if (model.width() == 32) return std::bit_cast<int32_t>(static_cast<float>(number));
  return std::bit_cast<int64_t>(number);
}

/// The bits of `x`, moved so that the exponent steps at sqrt(2) times each power of two.
Lanes centeredBits(const Lanes& x) {
  return bitsOf(x) + (bitsOfConstant(x, 1) - bitsOfConstant(x, std::numbers::sqrt2 / 2));
}

/// The exponent field of `bits` as a float, less `bias`. Few CPUs convert vectors of `i64`.
Lanes exponentOf(const Lanes& bits, const Lanes& bias) {
  const Lanes field = bits >> bits.mantissaBits();
  if (bits.width() == 32) return toFloat(field, 32) - bias;
  return (fromBits(field | std::bit_cast<int64_t>(0x1p52)) - 0x1p52) - bias;
}

Decomposed decomposeNormal(const Lanes& x, const Lanes& bias) {
  const Lanes bits = centeredBits(x);
  const Lanes fraction = bits & ((int64_t{1} << x.mantissaBits()) - 1);
  return {fromBits(fraction + bitsOfConstant(x, std::numbers::sqrt2 / 2)), exponentOf(bits, bias)};
}

/// log(1 + f) - f + `small`. The difference is s (R(s) - f), with s = f / (2 + f).
Lanes logExcess(const Lanes& f, const Lanes& small) {
  const Lanes s = f / (f + 2);
  const Lanes z = s * s;
  return mulAdd(s, mulAdd(z, polynomial(z, logTerms), -f), small);
}

/// k ln 2 + log(1 + f), with f added unrounded.
Lanes logOfReduced(const Lanes& f, const Lanes& k) {
  return mulAdd(k, ln2For(f)[0], f + logExcess(f, k * ln2For(f)[1]));
}

/// `usual` where `x` is positive and finite, and otherwise log(x).
Lanes withLogLimits(const Lanes& x, const Lanes& usual) {
  const Lanes outside = select(x == 0, x.like(-infinity), notANumber);
  return select(x > 0, select(x == infinity, x, usual), outside);
}

/// exp(|x|) / 2, which is finite a little further than exp.
Lanes halfExp(const Lanes& x) { return wideExp(Wide(atMost(abs(x), 1000)) - ln2Parts); }

/// An odd function with slope 1 at zero, from its value at |x|.
Lanes odd(const Lanes& x, const Lanes& magnitude) {
  return select(abs(x) < 0x1p-27, x, flipSign(magnitude, x));
}

/// log(a + sqrt(a^2 + offset)).
Lanes areaFunction(const Lanes& a, double offset) {
  const Lanes large = a > 0x1p30;
  const Wide logarithm = wideLog(select(large, a, a + sqrt(Wide(a) * a + offset)));
  return select(a == infinity, a, rounded(logarithm + select(large, Wide(ln2Parts), 0.0)));
}

Lanes exp(const Lanes& x) {
  const Reduced reduced = reduce(atMost(atLeast(x, -expLimit(x)), expLimit(x)), 2 * x.bias());
  return scaleInTwoSteps(expNearZero(reduced.r), reduced.shifted, x < -expLimit(x));
}

Lanes exp2(const Lanes& x) {
  const double limit = expLimit(x) * log2e;
  const Lanes clamped = atMost(atLeast(x, -limit), limit);
  const double offset = shifter(x) + 2 * x.bias();
  const Lanes shifted = clamped + offset;
  return scaleInTwoSteps(expNearZero((clamped - (shifted - offset)) * ln2Parts[0]), shifted,
                         x < -limit);
}

Lanes expm1(const Lanes& x) {
  // With h = 2^(n-1), which cannot overflow, the result is 2 (h r + (h - 1/2) + h (expm1(r) - r)).
  const Lanes clamped = atMost(atLeast(x, -50), byWidth(x, 89, 710));
  const Reduced reduced = reduce(clamped, x.bias() - 1);
  const Lanes exact = mulAdd(reduced.n, -ln2For(x)[0], clamped);
  const Lanes& r = reduced.r;
  const Lanes rest = mulAdd(r * r, polynomial(r, expTerms), reduced.n * -ln2For(x)[1]);
  const Lanes h = powerOfTwo(reduced.shifted);
  const Lanes half = mulAdd(h, rest, mulAdd(h, exact, h - 0.5));
  return select(abs(x) < 0x1p-60, x, half + half);
}

Lanes log(const Lanes& x) {
  const Decomposed parts = decompose(x);
  return withLogLimits(x, logOfReduced(parts.mantissa - 1, parts.exponent));
}

Lanes log2(const Lanes& x) {
  // log2(1 + f) = f + (log(1 + f) - f + (1 - ln 2) f) / ln 2, so that f is added unrounded.
  const Decomposed parts = decompose(x);
  const Lanes f = parts.mantissa - 1;
  const Lanes rest = logExcess(f, f * (1 - ln2Parts[0] - ln2Parts[1]));
  return withLogLimits(x, parts.exponent + mulAdd(rest, log2e, f));
}

Lanes log1p(const Lanes& x) {
  // 1 + x only picks k: f = x 2^-k + (2^-k - 1) is exact where that matters. The factor 4 keeps
  // the power of two normal.
  const Lanes sum = x + 1;
  const Lanes bits = centeredBits(sum);
  const int64_t one = int64_t{1} << x.mantissaBits();
  const Lanes factor = fromBits(bitsOfConstant(x, 4) - ((bits & -one) - bitsOfConstant(x, 1)));
  const Lanes f = mulAdd(x * factor, 0.25, mulAdd(factor, 0.25, -1));
  return select(x == 0, x, withLogLimits(sum, logOfReduced(f, exponentOf(bits, x.bias()))));
}

Lanes logistic(const Lanes& x) {
  // 1 / (1 + e) as 1 - e / (1 + e), which shrinks the error of the division.
  const Lanes e = expOfNegative(-abs(x));
  const Lanes numerator = select(x < 0, e, 1);
  return mulAdd(-numerator, e / (e + 1), numerator);
}

Lanes logaddexp(const Lanes& x, const Lanes& y) {
  const Lanes difference = x - y;
  return select(isNan(difference), x + y, atLeast(x, y) + log1p(expOfNegative(-abs(difference))));
}

Lanes tanh(const Lanes& x) {
  // With |x| = n ln(2)/2 + r, t = tanh(r), u = 2^-n and v = 1 - u, the addition formula gives
  // v + u ((3 - u) t - v) / (1 + u + v t). Only the smaller term has rounding errors, and n is
  // rounded mostly down so that it stays the smaller.
  const Lanes a = atMost(abs(x), 20);
  const double offset = shifter(x) + x.bias();
  const Lanes shifted = mulAdd(a, -2 * log2e, 0.3) + offset;
  const Lanes minusN = shifted - offset;
  const Lanes r = mulAdd(minusN, ln2For(x)[1] / 2, mulAdd(minusN, ln2For(x)[0] / 2, a));
  const Lanes z = r * r;
  const Lanes t = mulAdd(r * z, polynomial(z, tanhTerms), r);
  const Lanes u = powerOfTwo(shifted);
  const Lanes v = 1 - u;
  return flipSign(mulAdd(u, mulAdd(3 - u, t, -v) / mulAdd(v, t, 1 + u), v), x);
}

Lanes pow(const Lanes& x, const Lanes& y) {
  const Lanes a = abs(x);
  const Lanes usual = toFloat(wideExp(wideLog(widened(a)) * widened(y)), x.width());
  const Lanes limit = select((a < 1) ^ (y < 0), x.like(0), infinity);
  Lanes power = select((a == 0) | (a == infinity), limit, usual);

  const Lanes whole = trunc(y) == y;
  const Lanes half = y * 0.5;
  power = select(whole & (trunc(half) != half), flipSign(power, x), power);
  const Lanes undefined = isNan(x) | isNan(y) | ((x < 0) & (x > -infinity) & ~whole);
  const Lanes one = (y == 0) | (x == 1) | ((a == 1) & (abs(y) == infinity));
  return select(one, 1, select(undefined, notANumber, power));
}

Lanes cbrt(const Lanes& x) {
  return select((x != 0) & isFinite(x), flipSign(wideExp(wideLog(abs(x)) * third), x), x);
}

Lanes sinh(const Lanes& x) {
  const Lanes a = abs(x);
  const Lanes z = a * a;
  const Lanes h = halfExp(x);
  return flipSign(select(a < 1, mulAdd(a * z, polynomial(z, sinhTerms), a), h - 0.25 / h), x);
}

Lanes cosh(const Lanes& x) {
  const Lanes h = halfExp(x);
  return h + 0.25 / h;
}

Lanes asinh(const Lanes& x) { return select(isNan(x), x, odd(x, areaFunction(abs(x), 1))); }

Lanes acosh(const Lanes& x) { return select(x >= 1, areaFunction(x, -1), notANumber); }

Lanes atanh(const Lanes& x) {
  const Wide a = abs(x);
  const Lanes inside = rounded(wideLog((1.0 + a) / (1.0 - a))) * 0.5;
  return odd(x, select(a.hi < 1, inside, select(a.hi == 1, Lanes(infinity), Lanes(notANumber))));
}

} // namespace

Decomposed decompose(const Lanes& x) {
  if (x.emitter().widens() && x.width() == 64) return decomposeNormal(x, x.bias());
  const Lanes subnormal = x < std::ldexp(1.0, 1 - x.bias());
  return decomposeNormal(select(subnormal, x * 0x1p60, x),
                         select(subnormal, x.like(x.bias() + 60), x.bias()));
}

Lanes logOfNormal(const Lanes& x) {
  const Decomposed parts = decomposeNormal(x, x.bias());
  return logOfReduced(parts.mantissa - 1, parts.exponent);
}

Wide wideLog(const Wide& x) {
  const Decomposed parts = decompose(x.hi);
  const Lanes f = parts.mantissa - 1;
  const Wide s = f / addSmaller(2.0, f);
  const Wide z = s * s;
  const Wide terms =
      addSmaller({2 * third[0], 2 * third[1]}, z.hi * polynomial(z.hi, wideLogTerms));
  const Lanes& k = parts.exponent;
  if (k.emitter().widens()) return mulAdd(k, ln2Parts[0], s.hi * mulAdd(z.hi, terms.hi, 2));
  const Wide fraction = addSmaller(scale(s, 2), s * z * terms);
  const Wide sum = addSmaller(k * ln2For(k)[0], fraction);
  Lanes low = mulAdd(k, ln2For(k)[1], sum.lo);
  if (!x.lo.isLiteralZero()) low = low + x.lo / x.hi;
  return addSmaller(sum.hi, low);
}

Lanes wideExp(const Wide& x, const std::optional<Wide>& factor) {
  const bool widens = x.hi.emitter().widens();
  const double limit = widens ? 700 : byWidth(x.hi, 112, 800);
  const Lanes high = atMost(atLeast(x.hi, -limit), limit);
  const Reduced reduced = reduce(high, (widens ? 1 : 2) * high.bias());
  if (widens) {
    const Lanes r = mulAdd(reduced.n, -ln2Parts[0], high);
    const Lanes power =
        mulAdd(mulAdd(polynomial(r, wideExpTerms), r, 1), r, 1) * powerOfTwo(reduced.shifted);
    return factor ? power * factor->hi : power;
  }
  const Lanes exact = mulAdd(reduced.n, -ln2For(high)[0], high);
  const Lanes low = mulAdd(reduced.n, -ln2For(high)[1], select(high == x.hi, x.lo, 0));
  const Lanes r = exact + low;
  const Wide sum = addSmaller(1.0, exact);
  const Lanes rest = mulAdd(r * r, polynomial(r, wideExpTerms), sum.lo + low);
  const Lanes power = factor ? rounded(addSmaller(sum.hi, rest) * *factor) : sum.hi + rest;
  return scaleInTwoSteps(power, reduced.shifted, x.hi < -expLimit(x.hi));
}

Function exponentialFunction(ir::Elementwise kind) {
  using E = ir::Elementwise;
  switch (kind) {
  case E::exp: return unary<exp>;
  case E::exp2: return unary<exp2>;
  case E::expm1: return unary<expm1>;
  case E::log: return unary<log>;
  case E::log2: return unary<log2>;
  case E::log1p: return unary<log1p>;
  case E::logistic: return unary<logistic>;
  case E::logaddexp: return binary<logaddexp>;
  case E::tanh: return unary<tanh>;
  case E::pow: return binary<pow>;
  case E::cbrt: return wide<unary<cbrt>>;
  case E::sinh: return wide<unary<sinh>>;
  case E::cosh: return wide<unary<cosh>>;
  case E::asinh: return wide<unary<asinh>>;
  case E::acosh: return wide<unary<acosh>>;
  case E::atanh: return wide<unary<atanh>>;
  default: return nullptr;
  }
}

} // namespace top::codegen::scalar

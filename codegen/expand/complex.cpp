// Complex functions as formulas in real ops, on `f64` unless the target stays in `f32`. They keep
// each part accurate where it is tiny beside the other, overflow only when the result does, and let
// the sign of a zero choose the side of a branch cut. The inverse functions follow Kahan, "Branch
// Cuts for Complex Elementary Functions" (1987).
#include "expand/complex.h"

#include <top/ir/diagnostics.h>

#include <limits>
#include <numbers>

namespace top::codegen {
namespace {

using ir::Elementwise;
using ir::Val;
using std::numbers::ln2;
using std::numbers::pi;

constexpr double infinity = std::numeric_limits<double>::infinity();

double byWidth(Val x, double single, double full) { return x.dtype() == f32 ? single : full; }
/// Below this a square cannot overflow, and above its reciprocal it cannot underflow.
double huge(Val x) { return byWidth(x, 0x1p60, 0x1p500); }
/// The binary exponent that brings any size within those limits.
double rescalingPlaces(Val x) { return byWidth(x, 90, 600); }

/// A real function, by its row of the table.
struct Real {
  Elementwise kind;

  template <class... Rest>
  Val operator()(Val first, Rest... rest) const {
    return ir::apply(kind, first, rest...);
  }
};

namespace real {
constexpr Real abs{Elementwise::abs}, max{Elementwise::max}, sqrt{Elementwise::sqrt},
    exp{Elementwise::exp}, exp2{Elementwise::exp2}, log2{Elementwise::log2},
    expm1{Elementwise::expm1}, log{Elementwise::log}, log1p{Elementwise::log1p},
    sin{Elementwise::sin}, cos{Elementwise::cos}, tan{Elementwise::tan}, atan2{Elementwise::atan2},
    sinh{Elementwise::sinh}, cosh{Elementwise::cosh}, asinh{Elementwise::asinh},
    isFinite{Elementwise::is_finite};
} // namespace real

/// The base of an exponential or a logarithm.
struct Base {
  Real power, log;
  double ln;
  /// Exponents whose powers are still finite.
  double largestSingle, largest;
};
constexpr Base natural{real::exp, real::log, 1, 85, 700};
constexpr Base binary{real::exp2, real::log2, ln2, 127, 1023};

Val where(Val condition, Val a, Val b) { return a.builder().select(condition, a, b); }
Val where(Val condition, double a, Val b) { return where(condition, b.like(a), b); }
Val is(Val x, double value) { return eq(x, x.like(value)); }
Val isInfinite(Val x) { return is(real::abs(x), infinity); }
Val isNan(Val x) { return ne(x, x); }
Val isZero(Complex z) { return is(z.re, 0) & is(z.im, 0); }
Val isInfinite(Complex z) { return isInfinite(z.re) | isInfinite(z.im); }
Val isFinite(Complex z) { return real::isFinite(z.re) & real::isFinite(z.im); }
Val largerPart(Complex z) { return real::max(real::abs(z.re), real::abs(z.im)); }

/// `x`, negated if `sign` has its sign bit set.
Val flip(Val x, Val sign) {
  return where(x.builder().bitcast(sign, sign.dtype() == f32 ? i32 : i64) < 0, -x, x);
}
/// `factor * x`, where an `x` of zero wins over infinity and NaN.
Val times(Val factor, Val x) { return where(is(x, 0) & ~real::isFinite(factor), x, factor * x); }

Complex operator*(Complex z, Val scale) { return {z.re * scale, z.im * scale}; }
Complex operator/(Complex z, Val scale) { return {z.re / scale, z.im / scale}; }
Complex operator+(double x, Complex z) { return {x + z.re, z.im}; }
Complex operator-(double x, Complex z) { return {x - z.re, -z.im}; }
Complex one(Complex z) { return {z.re.like(1), z.re.like(0)}; }
Val norm(Complex z) { return z.re * z.re + z.im * z.im; }

/// The power of two that brings `size` to where it can be squared, raised to `power`.
Val rescaling(Val size, double power = 1) {
  const double factor = std::exp2(power * rescalingPlaces(size));
  return where(size > huge(size), 1 / factor, where(size < 1 / huge(size), factor, size.like(1)));
}

/// A sum or product as its rounded value and the exact error.
struct Exact {
  Val value, error;
};

Exact exactSum(Val a, Val b) {
  const Val sum = a + b;
  const Val share = sum - a;
  return {sum, (a - (sum - share)) + (b - share)};
}

Exact exactSquare(Val x) {
  const Val spread = x * (byWidth(x, 0x1p12, 0x1p27) + 1);
  const Val high = spread - (spread - x);
  const Val low = x - high;
  const Val square = x * x;
  return {square, ((high * high - square) + 2 * high * low) + low * low};
}

/// `|z|² + offset` for a moderate `z`, accurate however much of it cancels.
Val normPlus(Complex z, Val offset) {
  const Exact x = exactSquare(z.re);
  const Exact y = exactSquare(z.im);
  const Exact squares = exactSum(x.value, y.value);
  const Exact total = exactSum(squares.value, offset);
  return (total.value + squares.error) + (total.error + (x.error + y.error));
}

Val abs(Complex z) {
  const Val scale = rescaling(largerPart(z));
  return where(isInfinite(z), infinity, real::sqrt(norm(z * scale)) / scale);
}

/// Infinite parts become ±1, and the others ±0.
Complex direction(Complex z) {
  return z.map([](Val x) { return flip(where(isInfinite(x), 1, x.like(0)), x); });
}

// Smith's method, with C's rules for zeros and infinities.
Complex divide(Complex a, Complex b) {
  const auto quarterIfLarge = [](Complex z) {
    return where(largerPart(z) > byWidth(z.re, 0x1p125, 0x1p1021), 0.25, z.re.like(1));
  };
  const Val aScale = quarterIfLarge(a);
  const Val bScale = quarterIfLarge(b);
  const Val turn = real::abs(b.re) < real::abs(b.im);
  const Complex top = select(turn, {a.im, -a.re}, a) * aScale;
  const Complex bottom = select(turn, {b.im, -b.re}, b) * bScale;
  const Val ratio = bottom.im / bottom.re;
  const Complex quotient = Complex{top.re + top.im * ratio, top.im - top.re * ratio} /
                           (bottom.re + bottom.im * ratio) * (bScale / aScale);

  const Val endless = a.re.like(infinity);
  Complex special = select(isZero(b), a * flip(endless, b.re), quotient);
  special =
      select(isInfinite(a) & isFinite(b) & ~isZero(b), direction(a) * conj(b) * endless, special);
  special = select(isInfinite(b) & isFinite(a), a * conj(direction(b)) * a.re.like(0), special);
  return select(isNan(quotient.re) & isNan(quotient.im), special, quotient);
}

Complex sign(Complex z) {
  const Complex scaled = z * rescaling(largerPart(z));
  return select(isZero(z), z, scaled / real::sqrt(norm(scaled)));
}

Complex sqrt(Complex z) {
  const Val rootScale = rescaling(largerPart(z), 0.5);
  const Complex scaled = z * (rootScale * rootScale);
  Val large = real::sqrt(0.5 * (real::abs(scaled.re) + real::sqrt(norm(scaled)))) / rootScale;
  large = where(isInfinite(z), infinity, large);
  const Val small = where(isInfinite(z.im) | isZero(z), large, real::abs(z.im) / (2 * large));
  const Val left = z.re < 0;
  return {where(left, small, large), flip(where(left, large, small), z.im)};
}

Complex rsqrt(Complex z) {
  const Complex root = conj(sqrt(z));
  const Val size = abs(root);
  const Val scale = abs(z);
  const Complex finite =
      select((scale < huge(scale)) & (scale > 1 / huge(scale)), root / scale, root / size / size);
  const Complex pole{z.re.like(infinity), z.re.like(std::numeric_limits<double>::quiet_NaN())};
  return select(isZero(z), pole, select(isInfinite(z), direction(root) * z.re.like(0), finite));
}

Complex turn(Val angle) { return {real::cos(angle), real::sin(angle)}; }

/// `z e^x`, even where `e^x` alone overflows.
Complex timesExp(Complex z, Val x, const Base& base = natural) {
  const Val large = x > byWidth(x, base.largestSingle, base.largest);
  const Val first = base.power(where(large, 0.5 * x, x));
  const Val second = where(large, first, x.like(1));
  return z.map([&](Val part) { return times(second, times(first, part)); });
}

Complex exp(Complex z, const Base& base = natural) {
  // With an infinite real part the size is known, whatever the angle.
  const Val angle = where(is(z.re, -infinity) & ~real::isFinite(z.im), 0, z.im);
  const Complex result = timesExp(turn(angle * base.ln), z.re, base);
  return {where(is(z.re, infinity) & isNan(result.re), infinity, result.re), result.im};
}

Complex expm1(Complex z) {
  const Complex whole = exp(z);
  const Val halfSine = real::sin(0.5 * z.im);
  const Val small = real::expm1(z.re) * real::cos(z.im) - 2 * halfSine * halfSine;
  // An infinite angle gives NaN whatever the real part is, as in JAX.
  const Val noAngle = isInfinite(z.im);
  return {where(noAngle | (real::abs(z.re) < 1), small, whole.re - 1),
          where(noAngle, small, whole.im)};
}

/// `log |z|`, given `|z|² - 1` for where that is small.
Val logAbs(Complex z, Val excess, const Base& base = natural) {
  const Val scale = rescaling(largerPart(z));
  const double step = rescalingPlaces(scale) * (ln2 / base.ln);
  const Val shift = where(scale < 1, step, where(scale > 1, -step, scale.like(0)));
  const Val far = 0.5 * base.log(norm(z * scale)) + shift;
  return where(isInfinite(z), infinity,
               where((excess > -0.5) & (excess < 3), 0.5 / base.ln * real::log1p(excess), far));
}

Complex log(Complex z, const Base& base = natural) {
  return {logAbs(z, normPlus(z, z.re.like(-1)), base), real::atan2(z.im, z.re) / base.ln};
}

Complex log1p(Complex z) {
  return {logAbs(1 + z, normPlus(z, 2 * z.re)), real::atan2(z.im, 1 + z.re)};
}

Complex pow(Complex base, Complex exponent) {
  const Complex zero{base.re.like(0), base.re.like(0)};
  const Complex general = exp(exponent * log(base));
  return select(isZero(exponent) | isZero(1 - base), one(base),
                select(isZero(base) & (exponent.re > 0), zero, general));
}

Complex logistic(Complex z) {
  const Val left = z.re < 0;
  const Complex small = exp(select(left, z, -z));
  return divide(select(left, small, one(z)), 1 + small);
}

/// `(f(x) cos y, g(x) sin y)`, where `f` and `g` are sinh and cosh in some order.
Complex hyperbolic(Complex z, bool isSinh) {
  const Complex unit = turn(z.im);
  const Val odd = real::sinh(z.re);
  const Val even = real::cosh(z.re);
  // On the imaginary axis sinh x is exactly zero, whatever y is.
  const Complex near =
      isSinh
          ? Complex{times(unit.re, odd), times(even, unit.im)}
          : Complex{even * unit.re, where(is(z.re, 0), times(unit.im, odd), times(odd, unit.im))};
  const Complex signs =
      isSinh ? Complex{flip(unit.re, z.re), unit.im} : Complex{unit.re, flip(unit.im, z.re)};
  const Val size = real::abs(z.re);
  return select(size > byWidth(size, natural.largestSingle, natural.largest),
                timesExp(signs * size.like(0.5), size), near);
}

Complex tanh(Complex z) {
  const Val t = real::tan(z.im);
  const Val s = real::sinh(z.re);
  const Val secantSquared = 1 + t * t;
  const Val denominator = 1 + secantSquared * s * s;
  const Complex near{secantSquared * real::cosh(z.re) * s / denominator, t / denominator};
  const Val size = real::abs(z.re);
  const Val fading = 4 * t / secantSquared * real::exp(-2 * size);
  const Complex far{flip(size.like(1), z.re), where(isNan(t), 0, fading)};
  // Without a tangent there is no result, unless the real part is infinite.
  const Complex result = select(isInfinite(size) | ((size > 22) & ~isNan(t)), far, near);
  return {where(is(z.re, 0) & ~isInfinite(z.im), z.re, result.re),
          where(is(z.im, 0), z.im, result.im)};
}

/// What the inverse sine and cosine are made from.
struct Arc {
  Val cosine; ///< A multiple of the cosine of Re asin z, as Re z is of its sine.
  Val depth;  ///< Im asin z.
};

Arc arc(Complex z) {
  const Complex a = sqrt(1 - z);
  const Complex b = sqrt(1 + z);
  const Val isFar = (largerPart(z) > huge(z.re)) | isInfinite(z);
  const Val far = flip(logAbs(z, z.re.like(infinity)) + ln2, z.im);
  return {where(isFar, real::abs(z.im), a.re * b.re - a.im * b.im),
          where(isFar, far, real::asinh(a.re * b.im - a.im * b.re))};
}

Complex asin(Complex z) {
  const Arc parts = arc(z);
  return {where(is(z.re, 0), z.re, real::atan2(z.re, parts.cosine)), parts.depth};
}

Complex acos(Complex z) {
  const Arc parts = arc(z);
  return {where(is(z.re, 0), pi / 2, real::atan2(parts.cosine, z.re)), -parts.depth};
}

Complex acosh(Complex z) {
  const Complex angle = acos(z);
  return {real::abs(angle.im), flip(angle.re, z.im)};
}

Complex atanh(Complex z) {
  const Val x = real::abs(z.re);
  const Val y = z.im;
  const Complex gap{1 - x, y};
  // Right beside the pole at 1 the square of the distance underflows.
  const Val atPole = 0.5 * (ln2 - real::log(real::abs(y)));
  const Val re =
      where(is(x, 1) & (real::abs(y) < 1 / huge(y)), atPole, 0.25 * real::log1p(4 * x / norm(gap)));
  const Val im = 0.5 * real::atan2(2 * y, 0 - normPlus(z, x.like(-1)));

  const Val isFar = (largerPart(z) > huge(z.re)) | isInfinite(z);
  const Val size = abs(z * x.like(0.5));
  const Val fading = where(isInfinite(z), 0, 0.25 * (x / size) / size);
  return {where(is(x, 0), z.re, flip(where(isFar, fading, re), z.re)),
          where(isFar & ~isNan(y), flip(y.like(pi / 2), y), im)};
}

/// `-i f(iz)`, which turns a hyperbolic function into a circular one and back.
template <class Function>
Complex rotated(const Function& f, Complex z) {
  const Complex result = f(Complex{-z.im, z.re});
  return {result.im, -result.re};
}

// -i log((x + iy) / sqrt(x² + y²))
Complex atan2(Complex y, Complex x) {
  const Complex result = log(divide({x.re - y.im, x.im + y.re}, sqrt(x * x + y * y)));
  return {result.im, -result.re};
}

Complex byFormula(Elementwise kind, llvm::ArrayRef<Complex> operands) {
  const Complex z = operands[0];
  const auto sinh = [](Complex w) { return hyperbolic(w, /*isSinh=*/true); };
  switch (kind) {
  case Elementwise::abs: return {abs(z), {}};
  case Elementwise::mul: return z * operands[1];
  case Elementwise::div: return divide(z, operands[1]);
  case Elementwise::pow: return pow(z, operands[1]);
  case Elementwise::atan2: return atan2(z, operands[1]);
  case Elementwise::sign: return sign(z);
  case Elementwise::sqrt: return sqrt(z);
  case Elementwise::rsqrt: return rsqrt(z);
  case Elementwise::exp: return exp(z);
  case Elementwise::exp2: return exp(z, binary);
  case Elementwise::expm1: return expm1(z);
  case Elementwise::log: return log(z);
  case Elementwise::log2: return log(z, binary);
  case Elementwise::log1p: return log1p(z);
  case Elementwise::logistic: return logistic(z);
  case Elementwise::sin: return rotated(sinh, z);
  case Elementwise::cos: return hyperbolic({-z.im, z.re}, /*isSinh=*/false);
  case Elementwise::tan: return rotated(tanh, z);
  case Elementwise::asin: return asin(z);
  case Elementwise::acos: return acos(z);
  case Elementwise::atan: return rotated(atanh, z);
  case Elementwise::sinh: return sinh(z);
  case Elementwise::cosh: return hyperbolic(z, /*isSinh=*/false);
  case Elementwise::tanh: return tanh(z);
  case Elementwise::asinh: return rotated(asin, z);
  case Elementwise::acosh: return acosh(z);
  case Elementwise::atanh: return atanh(z);
  default:
    ir::fail(z.builder().getLoc(), ErrorKind::internal, "{} has no formula for complex numbers",
             ir::infoOf(kind).opName.str());
  }
}

/// Orders by real part, then by imaginary part.
Val compare(Elementwise kind, Complex a, Complex b) {
  return where(eq(a.re, b.re), ir::apply(kind, a.im, b.im), ir::apply(kind, a.re, b.re));
}

} // namespace

Complex applyComplex(Elementwise kind, llvm::ArrayRef<Complex> operands, bool staysSingle) {
  const Complex a = operands.front();
  const Complex b = operands.back();
  switch (kind) {
  case Elementwise::stop_gradient: return a;
  case Elementwise::real: return {a.re, {}};
  case Elementwise::imag: return {a.im, {}};
  case Elementwise::conj: return conj(a);
  case Elementwise::neg: return -a;
  case Elementwise::add: return a + b;
  case Elementwise::sub: return a - b;
  case Elementwise::max: return select(compare(Elementwise::gt, a, b), a, b);
  case Elementwise::min: return select(compare(Elementwise::lt, a, b), a, b);
  case Elementwise::eq: return {eq(a.re, b.re) & eq(a.im, b.im), {}};
  case Elementwise::ne: return {ne(a.re, b.re) | ne(a.im, b.im), {}};
  case Elementwise::lt:
  case Elementwise::le:
  case Elementwise::gt:
  case Elementwise::ge: return {compare(kind, a, b), {}};
  default: break;
  }
  if (staysSingle) return byFormula(kind, operands);
  const auto convert = [](Complex z, DType dtype) {
    return z.map([&](Val part) { return part ? z.builder().convert(part, dtype) : part; });
  };
  const auto wide = llvm::map_to_vector(operands, [&](Complex z) { return convert(z, f64); });
  return convert(byFormula(kind, wide), a.re.dtype());
}

} // namespace top::codegen

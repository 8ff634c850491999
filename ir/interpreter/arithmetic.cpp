#include "interpreter/arithmetic.h"

#include "interpreter/special.h"

#include <top/error.h>
#include <top/ir/constants.h>

#include <bit>
#include <cmath>
#include <numbers>

namespace top::ir::interpreter {
namespace {

using Kind = Elementwise;

[[noreturn]] void failKind(Kind kind) {
  throw Error(ErrorKind::internal,
              "the interpreter cannot apply " + infoOf(kind).opName.str() + " to this dtype");
}

/// exp(x²) erfc(x). For large x the factors overflow, and Laplace's continued fraction is quick.
Real scaledErfc(Real x) {
  if (x > 10) {
    Real denominator = x;
    for (int k = 20; k > 0; --k) denominator = x + (k / 2.L / denominator);
    return std::numbers::inv_sqrtpi_v<Real> / denominator;
  }
  // The exponential magnifies the rounding of the square, so that is put back.
  const Real square = x * x;
  return x < -100 ? HUGE_VALL : std::exp(square) * (1 + std::fma(x, x, -square)) * std::erfc(x);
}

bool compare(Kind kind, std::partial_ordering order) {
  switch (kind) {
  case Kind::eq: return std::is_eq(order);
  case Kind::ne: return std::is_neq(order);
  case Kind::lt: return std::is_lt(order);
  case Kind::le: return std::is_lteq(order);
  case Kind::gt: return std::is_gt(order);
  case Kind::ge: return std::is_gteq(order);
  default: failKind(kind);
  }
}

std::partial_ordering order(DType dtype, Integer a, Integer b) {
  return is_signed(dtype) ? static_cast<int64_t>(a) <=> static_cast<int64_t>(b) : a <=> b;
}

std::partial_ordering order(Complex a, Complex b) {
  return a.real() == b.real() ? a.imag() <=> b.imag() : a.real() <=> b.real();
}

bool isNegative(DType dtype, Integer a) { return is_signed(dtype) && static_cast<int64_t>(a) < 0; }

Integer quotient(DType dtype, Integer a, Integer b) {
  if (b == 0) return ~Integer{0};
  const Integer magnitude = (isNegative(dtype, a) ? -a : a) / (isNegative(dtype, b) ? -b : b);
  return isNegative(dtype, a) == isNegative(dtype, b) ? magnitude : -magnitude;
}

Integer power(DType dtype, Integer base, Integer exponent) {
  // Only 1 and -1 have whole reciprocals, and for them only the exponent's parity counts.
  if (isNegative(dtype, exponent) && base != 1 && -base != 1) return 0;
  Integer result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base)
    if (exponent % 2 == 1) result *= base;
  return result;
}

Integer bitwise(Kind kind, unsigned width, Integer a, Integer b) {
  const Integer bits = a & llvm::maxUIntN(width);
  switch (kind) {
  case Kind::shl: return b < width ? a << b : 0;
  case Kind::lshr: return b < width ? bits >> b : 0;
  case Kind::ashr: return llvm::SignExtend64(a, width) >> std::min<Integer>(b, width - 1);
  case Kind::popcount: return std::popcount(bits);
  default: return width - std::bit_width(bits);
  }
}

/// NaN wins, and -0 is below +0.
double extremum(bool largest, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const bool below = a < b || (a == b && std::signbit(a));
  return below == largest ? b : a;
}

llvm::APFloat inFormatOf(DType dtype, Real number) {
  llvm::APFloat value(static_cast<double>(number));
  bool inexact = false;
  value.convert(semanticsOf(dtype), llvm::APFloat::rmNearestTiesToEven, &inexact);
  return value;
}

double nextAfter(DType dtype, double from, double toward) {
  if (std::isnan(from) || std::isnan(toward)) return from + toward;
  if (from == toward) return toward;
  if (dtypes::is_minifloat(dtype)) {
    double nearest = toward;
    for (int code = 0; code < 1 << dtypes::bits(dtype); ++code) {
      const double value = dtypes::decode(dtype, code);
      if (std::min(from, nearest) < value && value < std::max(from, nearest)) nearest = value;
    }
    return nearest == 0 ? std::copysign(0.0, from) : nearest;
  }
  llvm::APFloat value = inFormatOf(dtype, from);
  value.next(/*nextDown=*/toward < from);
  return value.convertToDouble();
}

/// The functions whose results are not exactly rounded, in a type wider than the dtype.
template <class T>
Real transcendental(Kind kind, T a, T b) {
  int sign = 0;
  switch (kind) {
  case Kind::pow: return std::pow(a, b);
  case Kind::rsqrt: return 1 / std::sqrt(a);
  case Kind::cbrt: return std::cbrt(a);
  case Kind::exp: return std::exp(a);
  case Kind::exp2: return std::exp2(a);
  case Kind::expm1: return std::expm1(a);
  case Kind::log: return std::log(a);
  case Kind::log2: return std::log2(a);
  case Kind::log1p: return std::log1p(a);
  case Kind::logistic: return 1 / (1 + std::exp(-a));
  case Kind::logaddexp:
    if (a == b) return a + std::numbers::ln2_v<T>;
    return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
  case Kind::sin: return std::sin(a);
  case Kind::cos: return std::cos(a);
  case Kind::tan: return std::tan(a);
  case Kind::asin: return std::asin(a);
  case Kind::acos: return std::acos(a);
  case Kind::atan: return std::atan(a);
  case Kind::atan2: return std::atan2(a, b);
  case Kind::sinh: return std::sinh(a);
  case Kind::cosh: return std::cosh(a);
  case Kind::tanh: return std::tanh(a);
  case Kind::asinh: return std::asinh(a);
  case Kind::acosh: return std::acosh(a);
  case Kind::atanh: return std::atanh(a);
  case Kind::erf: return std::erf(a);
  case Kind::erfc: return std::erfc(a);
  case Kind::erfcx: return scaledErfc(a);
  case Kind::erf_inv: return erfInv(a);
  case Kind::lgamma: return lgammal_r(a, &sign);
  case Kind::digamma: return digamma(a);
  case Kind::polygamma: return polygamma(a, b);
  case Kind::zeta: return zeta(a, b);
  case Kind::bessel_i0e: return scaledBesselI(0, a);
  case Kind::bessel_i1e: return scaledBesselI(1, a);
  default: return compare(kind, a <=> b) ? 1 : 0;
  }
}

Complex complexExp2(Complex z) {
  if (z.imag() == 0) return {std::exp2(z.real()), z.imag()};
  return std::exp(z * std::numbers::ln2_v<Real>);
}

constexpr Complex noValue(std::numeric_limits<Real>::quiet_NaN(),
                          std::numeric_limits<Real>::quiet_NaN());

Complex complexExpm1(Complex z) {
  if (std::isinf(z.imag())) return noValue;
  if (z.imag() == 0) return {std::expm1(z.real()), z.imag()};
  if (!(std::abs(z.real()) < 1)) return std::exp(z) - 1.0L;
  const Real halfSine = std::sin(z.imag() / 2);
  return {(std::expm1(z.real()) * std::cos(z.imag())) - (2 * halfSine * halfSine),
          std::exp(z.real()) * std::sin(z.imag())};
}

Complex complexLog1p(Complex z) {
  if (!(std::abs(z) < 0.5L)) return std::log(z + 1.0L);
  const Real a = z.real();
  const Real b = z.imag();
  return {std::log1p(std::fma(b, b, 2 * a) + (a * a)) / 2, std::atan2(b, 1 + a)};
}

Complex complexPower(Complex base, Complex exponent) {
  if (exponent == Complex() || base == Complex(1)) return 1;
  if (base == Complex() && exponent.real() > 0) return 0;
  return std::pow(base, exponent);
}

/// Sums of doubles round once, as they would not by way of `Real`.
Complex complexSum(std::complex<double> a, std::complex<double> b) { return a + b; }

} // namespace

Integer compute(Kind kind, DType dtype, Integer a, Integer b) {
  switch (kind) {
  case Kind::add: return a + b;
  case Kind::sub: return a - b;
  case Kind::mul: return a * b;
  case Kind::div: return quotient(dtype, a, b);
  case Kind::rem: return a - (quotient(dtype, a, b) * b);
  case Kind::pow: return power(dtype, a, b);
  case Kind::max: return std::is_lt(order(dtype, a, b)) ? b : a;
  case Kind::min: return std::is_lt(order(dtype, a, b)) ? a : b;
  case Kind::neg: return -a;
  case Kind::abs: return isNegative(dtype, a) ? -a : a;
  case Kind::sign: return isNegative(dtype, a) ? ~Integer{0} : std::min<Integer>(a, 1);
  case Kind::and_: return a & b;
  case Kind::or_: return a | b;
  case Kind::xor_: return a ^ b;
  case Kind::not_: return dtype == bool_ ? a ^ 1 : ~a;
  case Kind::shl:
  case Kind::lshr:
  case Kind::ashr:
  case Kind::popcount:
  case Kind::clz: return bitwise(kind, dtypes::bits(dtype), a, b);
  default: return compare(kind, order(dtype, a, b)) ? 1 : 0;
  }
}

Real compute(Kind kind, DType dtype, Real a, Real b) {
  // A double has so many more digits than a float that rounding twice does no harm here.
  const auto x = static_cast<double>(a);
  const auto y = static_cast<double>(b);
  switch (kind) {
  case Kind::add: return x + y;
  case Kind::sub: return x - y;
  case Kind::mul: return x * y;
  case Kind::div: return x / y;
  case Kind::rem: return std::fmod(x, y);
  case Kind::sqrt: return std::sqrt(x);
  case Kind::max: return extremum(true, x, y);
  case Kind::min: return extremum(false, x, y);
  case Kind::neg: return -x;
  case Kind::abs: return std::abs(x);
  case Kind::sign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
  case Kind::is_finite: return std::isfinite(x) ? 1 : 0;
  case Kind::floor: return std::floor(x);
  case Kind::ceil: return std::ceil(x);
  case Kind::round_even: return std::nearbyint(x);
  case Kind::round_away: return std::round(x);
  case Kind::next_after: return nextAfter(dtype, x, y);
  case Kind::logaddexp: return transcendental(kind, a, b);
  default: return dtype == f64 ? transcendental(kind, a, b) : transcendental(kind, x, y);
  }
}

Real fusedMultiplyAdd(DType dtype, Real a, Real b, Real c) {
  if (dtype == f64)
    return std::fma(static_cast<double>(a), static_cast<double>(b), static_cast<double>(c));
  if (dtype == f32)
    return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
  if (dtypes::is_minifloat(dtype)) return std::fma(a, b, c);
  llvm::APFloat result = inFormatOf(dtype, a);
  result.fusedMultiplyAdd(inFormatOf(dtype, b), inFormatOf(dtype, c),
                          llvm::APFloat::rmNearestTiesToEven);
  return result.convertToDouble();
}

Complex compute(Kind kind, DType, Complex a, Complex b) {
  constexpr Complex i(0, 1);
  switch (kind) {
  case Kind::add: return complexSum(std::complex<double>(a), std::complex<double>(b));
  case Kind::sub: return complexSum(std::complex<double>(a), std::complex<double>(-b));
  case Kind::mul: return multiply(a, b);
  case Kind::div: return a / b;
  case Kind::pow: return complexPower(a, b);
  case Kind::max: return std::is_gt(order(a, b)) ? a : b;
  case Kind::min: return std::is_lt(order(a, b)) ? a : b;
  case Kind::neg: return -a;
  case Kind::abs: return std::abs(a);
  case Kind::sign: return a == Complex() ? a : a / std::abs(a);
  case Kind::real: return a.real();
  case Kind::imag: return a.imag();
  case Kind::conj: return std::conj(a);
  case Kind::sqrt: return std::sqrt(a);
  case Kind::rsqrt: return 1.0L / std::sqrt(a);
  case Kind::exp: return std::exp(a);
  case Kind::exp2: return complexExp2(a);
  case Kind::expm1: return complexExpm1(a);
  case Kind::log: return std::log(a);
  case Kind::log2: return std::log(a) / std::numbers::ln2_v<Real>;
  case Kind::log1p: return complexLog1p(a);
  case Kind::logistic: return 1.0L / (1.0L + std::exp(-a));
  case Kind::sin: return std::sin(a);
  case Kind::cos: return std::cos(a);
  case Kind::tan: return std::isinf(a.real()) && !std::isinf(a.imag()) ? noValue : std::tan(a);
  case Kind::asin: return std::asin(a);
  case Kind::acos: return std::acos(a);
  case Kind::atan: return std::atan(a);
  case Kind::atan2: return -i * std::log((b + (i * a)) / std::sqrt((a * a) + (b * b)));
  case Kind::sinh: return std::sinh(a);
  case Kind::cosh: return std::cosh(a);
  case Kind::tanh: return std::isinf(a.imag()) && !std::isinf(a.real()) ? noValue : std::tanh(a);
  case Kind::asinh: return std::asinh(a);
  case Kind::acosh: return std::acosh(a);
  case Kind::atanh: return std::atanh(a);
  default: return compare(kind, order(a, b)) ? 1 : 0;
  }
}

} // namespace top::ir::interpreter

// Functions of each element. Operands broadcast as in NumPy and are promoted as in JAX.
#pragma once

#include <top/array.h>

namespace top {

/// The dtype in which arrays of these two are combined.
DType promote_types(DType a, DType b);

//===--- Types ---===//

/// The nearest values of another dtype. Floats become integers by truncation, and saturate.
/// Integers wrap.
Array convert(const Operand& x, DType dtype);
/// The same bytes as another dtype. The narrower side has one more, last, axis.
Array bitcast(const Operand& x, DType dtype);

//===--- Arithmetic ---===//

Array add(const Operand& a, const Operand& b);
Array sub(const Operand& a, const Operand& b);
Array mul(const Operand& a, const Operand& b);
/// `a * b + c` rounded once, for real values.
Array fma(const Operand& a, const Operand& b, const Operand& c);
/// Integers give the quotient rounded towards zero.
Array div(const Operand& a, const Operand& b);
/// Has the sign of `a`.
Array rem(const Operand& a, const Operand& b);
Array subtract(const Operand& a, const Operand& b);
Array multiply(const Operand& a, const Operand& b);
/// `a / b`: integers give a float.
Array divide(const Operand& a, const Operand& b);
Array floor_divide(const Operand& a, const Operand& b);
/// `a % b`: has the sign of `b`.
Array remainder(const Operand& a, const Operand& b);
/// An exponent that is a C++ integer is multiplied out.
Array pow(const Operand& a, const Operand& b);
Array power(const Operand& a, const Operand& b);
/// NaN wins. A tie shares the derivative evenly.
Array maximum(const Operand& a, const Operand& b);
Array minimum(const Operand& a, const Operand& b);
Array neg(const Operand& x);
Array negative(const Operand& x);
Array abs(const Operand& x);
Array sign(const Operand& x);
Array square(const Operand& x);
Array reciprocal(const Operand& x);

Array floor(const Operand& x);
Array ceil(const Operand& x);
Array trunc(const Operand& x);
/// Ties go to even.
Array round(const Operand& x);
Array nextafter(const Operand& a, const Operand& b);
Array copysign(const Operand& a, const Operand& b);

//===--- Choice ---===//

Array where(const Operand& condition, const Operand& if_true, const Operand& if_false);
/// `where`, for a condition that must be of bools.
Array select(const Operand& condition, const Operand& if_true, const Operand& if_false);
Array clip(const Operand& x, const Operand& low, const Operand& high);
Array clamp(const Operand& low, const Operand& x, const Operand& high);

//===--- Comparisons and logic ---===//

enum class Comparison : std::uint8_t { eq, ne, lt, le, gt, ge };
Array compare(const Operand& a, const Operand& b, Comparison comparison);
Array equal(const Operand& a, const Operand& b);
Array not_equal(const Operand& a, const Operand& b);
Array less(const Operand& a, const Operand& b);
Array less_equal(const Operand& a, const Operand& b);
Array greater(const Operand& a, const Operand& b);
Array greater_equal(const Operand& a, const Operand& b);
Array isnan(const Operand& x);
Array isinf(const Operand& x);
Array isfinite(const Operand& x);
Array signbit(const Operand& x);
Array isclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8);

Array logical_and(const Operand& a, const Operand& b);
Array logical_or(const Operand& a, const Operand& b);
Array logical_xor(const Operand& a, const Operand& b);
Array logical_not(const Operand& x);
Array bitwise_and(const Operand& a, const Operand& b);
Array bitwise_or(const Operand& a, const Operand& b);
Array bitwise_xor(const Operand& a, const Operand& b);
Array bitwise_not(const Operand& x);
Array left_shift(const Operand& a, const Operand& b);
/// Keeps the sign of a signed integer.
Array right_shift(const Operand& a, const Operand& b);
Array population_count(const Operand& x);
Array clz(const Operand& x);

//===--- Complex numbers ---===//

Array complex(const Operand& real, const Operand& imag);
Array real(const Operand& x);
Array imag(const Operand& x);
Array conj(const Operand& x);
Array angle(const Operand& x);

//===--- Transcendental functions, for which integers become floats ---===//

namespace detail {
/// Applies the elementwise op of this name.
Array apply_floating(const char* op, const Operand& x);
Array apply_floating(const char* op, const Operand& a, const Operand& b);
} // namespace detail

inline Array sqrt(const Operand& x) { return detail::apply_floating("sqrt", x); }
inline Array rsqrt(const Operand& x) { return detail::apply_floating("rsqrt", x); }
inline Array cbrt(const Operand& x) { return detail::apply_floating("cbrt", x); }
inline Array exp(const Operand& x) { return detail::apply_floating("exp", x); }
inline Array exp2(const Operand& x) { return detail::apply_floating("exp2", x); }
inline Array expm1(const Operand& x) { return detail::apply_floating("expm1", x); }
inline Array log(const Operand& x) { return detail::apply_floating("log", x); }
inline Array log2(const Operand& x) { return detail::apply_floating("log2", x); }
Array log10(const Operand& x);
inline Array log1p(const Operand& x) { return detail::apply_floating("log1p", x); }
/// `1 / (1 + exp(-x))`
inline Array logistic(const Operand& x) { return detail::apply_floating("logistic", x); }
inline Array logaddexp(const Operand& a, const Operand& b) {
  return detail::apply_floating("logaddexp", a, b);
}
Array hypot(const Operand& a, const Operand& b);

inline Array sin(const Operand& x) { return detail::apply_floating("sin", x); }
inline Array cos(const Operand& x) { return detail::apply_floating("cos", x); }
inline Array tan(const Operand& x) { return detail::apply_floating("tan", x); }
inline Array asin(const Operand& x) { return detail::apply_floating("asin", x); }
inline Array acos(const Operand& x) { return detail::apply_floating("acos", x); }
inline Array atan(const Operand& x) { return detail::apply_floating("atan", x); }
inline Array sinh(const Operand& x) { return detail::apply_floating("sinh", x); }
inline Array cosh(const Operand& x) { return detail::apply_floating("cosh", x); }
inline Array tanh(const Operand& x) { return detail::apply_floating("tanh", x); }
inline Array asinh(const Operand& x) { return detail::apply_floating("asinh", x); }
inline Array acosh(const Operand& x) { return detail::apply_floating("acosh", x); }
inline Array atanh(const Operand& x) { return detail::apply_floating("atanh", x); }
inline Array atan2(const Operand& y, const Operand& x) {
  return detail::apply_floating("atan2", y, x);
}
// NumPy's other names for the inverses.
inline Array arcsin(const Operand& x) { return asin(x); }
inline Array arccos(const Operand& x) { return acos(x); }
inline Array arctan(const Operand& x) { return atan(x); }
inline Array arcsinh(const Operand& x) { return asinh(x); }
inline Array arccosh(const Operand& x) { return acosh(x); }
inline Array arctanh(const Operand& x) { return atanh(x); }
inline Array arctan2(const Operand& y, const Operand& x) { return atan2(y, x); }

inline Array erf(const Operand& x) { return detail::apply_floating("erf", x); }
inline Array erfc(const Operand& x) { return detail::apply_floating("erfc", x); }
inline Array erf_inv(const Operand& x) { return detail::apply_floating("erf_inv", x); }
inline Array lgamma(const Operand& x) { return detail::apply_floating("lgamma", x); }
inline Array digamma(const Operand& x) { return detail::apply_floating("digamma", x); }
inline Array bessel_i0e(const Operand& x) { return detail::apply_floating("bessel_i0e", x); }
inline Array bessel_i1e(const Operand& x) { return detail::apply_floating("bessel_i1e", x); }
inline Array polygamma(const Operand& order, const Operand& x) {
  return detail::apply_floating("polygamma", order, x);
}
/// Hurwitz's.
inline Array zeta(const Operand& s, const Operand& q) {
  return detail::apply_floating("zeta", s, q);
}

//===--- Derivatives ---===//

/// `x`, with a derivative of zero.
Array stop_gradient(const Operand& x);

} // namespace top

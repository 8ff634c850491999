/// @file
/// Functions of each element. Operands broadcast as in NumPy and are promoted as in JAX.
#pragma once

#include <top/array.h>

namespace top {

/// The dtype in which arrays of these two are combined. As in JAX, it throws for a float of 8 bits
/// or fewer with another inexact dtype, and for an integer of fewer than 8 bits with any other
/// number.
DType promote_types(DType a, DType b);

//===--- Types ---===//

/// The nearest values of another dtype. Floats become integers by truncation, and saturate.
/// Integers wrap.
Array convert(const Operand& x, DType dtype);
/// The same bytes as another dtype. The narrower side has one more, last, axis.
Array bitcast(const Operand& x, DType dtype);

//===--- Arithmetic ---===//

/// `a + b`. Integers wrap, and bools give their `or`.
Array add(const Operand& a, const Operand& b);
/// `a - b`. Integers wrap.
Array sub(const Operand& a, const Operand& b);
/// `a * b`. Integers wrap, and bools give their `and`.
Array mul(const Operand& a, const Operand& b);
/// `a * b + c` rounded once, for real values.
Array fma(const Operand& a, const Operand& b, const Operand& c);
/// The quotient, which for integers is rounded towards zero. An integer over 0 has all bits set.
Array div(const Operand& a, const Operand& b);
/// The remainder of `div`, with the sign of `a`, like C's `fmod`. An integer `rem(a, 0)` is `a`.
Array rem(const Operand& a, const Operand& b);
/// NumPy's name for `sub`.
Array subtract(const Operand& a, const Operand& b);
/// NumPy's name for `mul`.
Array multiply(const Operand& a, const Operand& b);
/// `a / b`: integers give a float.
Array divide(const Operand& a, const Operand& b);
/// The quotient rounded down, like Python's `//`. Integers stay integers.
Array floor_divide(const Operand& a, const Operand& b);
/// `a % b`: has the sign of `b`.
Array remainder(const Operand& a, const Operand& b);
/// `a` to the power `b`. An exponent that is a C++ integer from -16 to 16 is multiplied out, and a
/// negative C++ integer is an error if `a` is of integers. @{
Array pow(const Operand& a, const Operand& b);
Array power(const Operand& a, const Operand& b);
/// @}
/// The larger or the smaller of each pair. NaN wins. A tie shares the derivative evenly. @{
Array maximum(const Operand& a, const Operand& b);
Array minimum(const Operand& a, const Operand& b);
/// @}
/// `-x`, which wraps for integers. @{
Array neg(const Operand& x);
Array negative(const Operand& x);
/// @}
/// The magnitude, which is real for a complex `x`.
Array abs(const Operand& x);
/// -1, 0 or 1, and NaN for NaN. For a complex `x` other than 0, it is `x / abs(x)`.
Array sign(const Operand& x);
/// `x * x`, without conjugation.
Array square(const Operand& x);
/// `1 / x`: integers give a float.
Array reciprocal(const Operand& x);

/// The next whole number downwards, upwards or towards zero, in the dtype of `x`. @{
Array floor(const Operand& x);
Array ceil(const Operand& x);
Array trunc(const Operand& x);
/// @}
/// The nearest whole number, in the dtype of `x`. Ties go to even.
Array round(const Operand& x);
/// The float next to `a` in the direction of `b`.
Array nextafter(const Operand& a, const Operand& b);
/// The magnitude of `a` with the sign bit of `b`, as a float.
Array copysign(const Operand& a, const Operand& b);

//===--- Choice ---===//

/// `if_true` where `condition` is not zero, and otherwise `if_false`. The gradient of the side that
/// is not chosen is zero, even if its derivative is NaN.
Array where(const Operand& condition, const Operand& if_true, const Operand& if_false);
/// `where`, for a condition that must be of bools.
Array select(const Operand& condition, const Operand& if_true, const Operand& if_false);
/// `minimum(maximum(x, low), high)`, so NaN wins, and `high` wins over a larger `low`.
Array clip(const Operand& x, const Operand& low, const Operand& high);
/// `x` limited to its bounds, as one op, with the arguments in StableHLO's order.
Array clamp(const Operand& low, const Operand& x, const Operand& high);

//===--- Comparisons and logic ---===//

/// The relations `==`, `!=`, `<`, `<=`, `>` and `>=`.
enum class Comparison : std::uint8_t { eq, ne, lt, le, gt, ge };
/// Where `a` and `b` are in that relation, as bools.
Array compare(const Operand& a, const Operand& b, Comparison comparison);
/// The comparison operators by name. With a NaN, only `not_equal` is true. @{
Array equal(const Operand& a, const Operand& b);
Array not_equal(const Operand& a, const Operand& b);
Array less(const Operand& a, const Operand& b);
Array less_equal(const Operand& a, const Operand& b);
Array greater(const Operand& a, const Operand& b);
Array greater_equal(const Operand& a, const Operand& b);
/// @}
/// True where `x`, or either part of a complex `x`, is NaN.
Array isnan(const Operand& x);
/// True where `x`, or either part of a complex `x`, is infinite.
Array isinf(const Operand& x);
/// True where `x` is neither infinite nor NaN, in both parts if it is complex.
Array isfinite(const Operand& x);
/// True where the sign bit is set, as it is in -0. Throws for a complex `x`.
Array signbit(const Operand& x);
/// True where `|a - b| <= atol + rtol * |b|`. An infinity is close only to itself, and NaN to
/// nothing.
Array isclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8);

/// Logic that takes any element other than zero as true, and gives bools. @{
Array logical_and(const Operand& a, const Operand& b);
Array logical_or(const Operand& a, const Operand& b);
Array logical_xor(const Operand& a, const Operand& b);
Array logical_not(const Operand& x);
/// @}
/// `&`, `|`, `^` and `~` by name, for integers and bools. @{
Array bitwise_and(const Operand& a, const Operand& b);
Array bitwise_or(const Operand& a, const Operand& b);
Array bitwise_xor(const Operand& a, const Operand& b);
Array bitwise_not(const Operand& x);
/// @}
/// `a << b`. A shift by the width or more, or by a negative number, gives 0.
Array left_shift(const Operand& a, const Operand& b);
/// `a >> b`. Keeps the sign of a signed integer.
Array right_shift(const Operand& a, const Operand& b);
/// The number of bits that are set in each integer.
Array population_count(const Operand& x);
/// The number of leading zero bits in each integer, which for 0 is the dtype's width.
Array clz(const Operand& x);

//===--- Complex numbers ---===//

/// Complex numbers from their two parts.
Array complex(const Operand& real, const Operand& imag);
/// The real part. A real `x` is returned as it is.
Array real(const Operand& x);
/// The imaginary part, or zeros for a real `x`.
Array imag(const Operand& x);
/// The complex conjugate. A real `x` is returned as it is.
Array conj(const Operand& x);
/// The argument in radians, from -π to π.
Array angle(const Operand& x);

//===--- Transcendental functions, for which integers become floats ---===//

namespace detail {
/// Applies the elementwise op of this name.
Array apply_floating(const char* op, const Operand& x);
Array apply_floating(const char* op, const Operand& a, const Operand& b);
} // namespace detail

/// The square root. A negative real gives NaN, and a complex number its principal root.
inline Array sqrt(const Operand& x) { return detail::apply_floating("sqrt", x); }
/// `1 / sqrt(x)`
inline Array rsqrt(const Operand& x) { return detail::apply_floating("rsqrt", x); }
/// The real cube root, which is negative for a negative `x`.
inline Array cbrt(const Operand& x) { return detail::apply_floating("cbrt", x); }
/// e to the power `x`.
inline Array exp(const Operand& x) { return detail::apply_floating("exp", x); }
/// 2 to the power `x`, which is exact for a whole `x`.
inline Array exp2(const Operand& x) { return detail::apply_floating("exp2", x); }
/// `exp(x) - 1`, without cancellation near 0.
inline Array expm1(const Operand& x) { return detail::apply_floating("expm1", x); }
/// The natural logarithm. It is -∞ at 0, and NaN for a negative real.
inline Array log(const Operand& x) { return detail::apply_floating("log", x); }
/// The logarithm to base 2, which is exact at powers of two.
inline Array log2(const Operand& x) { return detail::apply_floating("log2", x); }
/// `log(x) / log(10)`, which need not be exact at powers of ten.
Array log10(const Operand& x);
/// `log(1 + x)`, without loss of digits near 0.
inline Array log1p(const Operand& x) { return detail::apply_floating("log1p", x); }
/// `1 / (1 + exp(-x))`
inline Array logistic(const Operand& x) { return detail::apply_floating("logistic", x); }
/// `log(exp(a) + exp(b))`, without overflow.
inline Array logaddexp(const Operand& a, const Operand& b) {
  return detail::apply_floating("logaddexp", a, b);
}
/// `sqrt(a * a + b * b)`, without overflow or underflow in the squares.
Array hypot(const Operand& a, const Operand& b);

/// The circular functions of an angle in radians. @{
inline Array sin(const Operand& x) { return detail::apply_floating("sin", x); }
inline Array cos(const Operand& x) { return detail::apply_floating("cos", x); }
inline Array tan(const Operand& x) { return detail::apply_floating("tan", x); }
/// @}
/// The inverse circular functions, in radians. `asin` and `acos` of a real outside [-1, 1] are NaN.
/// @{
inline Array asin(const Operand& x) { return detail::apply_floating("asin", x); }
inline Array acos(const Operand& x) { return detail::apply_floating("acos", x); }
inline Array atan(const Operand& x) { return detail::apply_floating("atan", x); }
/// @}
/// The hyperbolic functions. @{
inline Array sinh(const Operand& x) { return detail::apply_floating("sinh", x); }
inline Array cosh(const Operand& x) { return detail::apply_floating("cosh", x); }
inline Array tanh(const Operand& x) { return detail::apply_floating("tanh", x); }
/// @}
/// The inverse hyperbolic functions. For a real `x`, `acosh` is NaN below 1, and `atanh` outside
/// [-1, 1]. @{
inline Array asinh(const Operand& x) { return detail::apply_floating("asinh", x); }
inline Array acosh(const Operand& x) { return detail::apply_floating("acosh", x); }
inline Array atanh(const Operand& x) { return detail::apply_floating("atanh", x); }
/// @}
/// The angle of the point `(x, y)`, from -π to π, with the special cases of C's `atan2`.
inline Array atan2(const Operand& y, const Operand& x) {
  return detail::apply_floating("atan2", y, x);
}
/// NumPy's names for `asin`, `acos`, `atan`, `asinh`, `acosh`, `atanh` and `atan2`. @{
inline Array arcsin(const Operand& x) { return asin(x); }
inline Array arccos(const Operand& x) { return acos(x); }
inline Array arctan(const Operand& x) { return atan(x); }
inline Array arcsinh(const Operand& x) { return asinh(x); }
inline Array arccosh(const Operand& x) { return acosh(x); }
inline Array arctanh(const Operand& x) { return atanh(x); }
inline Array arctan2(const Operand& y, const Operand& x) { return atan2(y, x); }
/// @}

/// The error function, of real values.
inline Array erf(const Operand& x) { return detail::apply_floating("erf", x); }
/// `1 - erf(x)`, without cancellation for a large `x`.
inline Array erfc(const Operand& x) { return detail::apply_floating("erfc", x); }
/// `exp(x * x) * erfc(x)`, which stays accurate for large `x`, where its factors do not.
inline Array erfcx(const Operand& x) { return detail::apply_floating("erfcx", x); }
/// The inverse of `erf`. It is infinite at ±1, and NaN beyond.
inline Array erf_inv(const Operand& x) { return detail::apply_floating("erf_inv", x); }
/// The logarithm of the gamma function's magnitude. It is infinite at 0, -1, -2 and so on.
inline Array lgamma(const Operand& x) { return detail::apply_floating("lgamma", x); }
/// The derivative of `lgamma`. It is NaN at its poles.
inline Array digamma(const Operand& x) { return detail::apply_floating("digamma", x); }
/// `exp(-|x|)` times the modified Bessel function of the first kind, of order 0 or 1. @{
inline Array bessel_i0e(const Operand& x) { return detail::apply_floating("bessel_i0e", x); }
inline Array bessel_i1e(const Operand& x) { return detail::apply_floating("bessel_i1e", x); }
/// @}
/// The `order`th derivative of `digamma`. It is NaN unless `order` is 0, 1, 2 and so on.
inline Array polygamma(const Operand& order, const Operand& x) {
  return detail::apply_floating("polygamma", order, x);
}
/// Hurwitz's zeta function, the sum of `(q + k)^-s` over all `k >= 0`. It is infinite for `s = 1`,
/// and NaN below.
inline Array zeta(const Operand& s, const Operand& q) {
  return detail::apply_floating("zeta", s, q);
}

//===--- Derivatives ---===//

/// `x`, with a derivative of zero.
Array stop_gradient(const Operand& x);

} // namespace top

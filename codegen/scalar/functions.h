// The real functions. docs/numerics.md gives the method and the error of each.
#pragma once

#include "scalar/wide.h"

namespace top::codegen::scalar {

// These work in the precision of their operands, `f32` or `f64`.
Lanes exp(const Lanes& x);
Lanes exp2(const Lanes& x);
Lanes expm1(const Lanes& x);
Lanes log(const Lanes& x);
Lanes log2(const Lanes& x);
Lanes log1p(const Lanes& x);
Lanes logistic(const Lanes& x);
Lanes logaddexp(const Lanes& x, const Lanes& y);
Lanes tanh(const Lanes& x);
Lanes sin(const Lanes& x);
Lanes cos(const Lanes& x);
Lanes erf(const Lanes& x);
Lanes erfInv(const Lanes& x);
Lanes pow(const Lanes& x, const Lanes& y);

// These take and give `f64`, and are as accurate as `Emitter::single` asks.
Lanes cbrt(const Lanes& x);
Lanes sinh(const Lanes& x);
Lanes cosh(const Lanes& x);
Lanes asinh(const Lanes& x);
Lanes acosh(const Lanes& x);
Lanes atanh(const Lanes& x);
Lanes tan(const Lanes& x);
Lanes asin(const Lanes& x);
Lanes acos(const Lanes& x);
Lanes atan(const Lanes& x);
Lanes atan2(const Lanes& y, const Lanes& x);
Lanes erfc(const Lanes& x);
Lanes besselI0e(const Lanes& x);
Lanes besselI1e(const Lanes& x);
Lanes lgamma(const Lanes& x);
Lanes digamma(const Lanes& x);
Lanes polygamma(const Lanes& order, const Lanes& x);
Lanes zeta(const Lanes& s, const Lanes& q);

// What those are made of.

/// x = mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
struct Decomposed {
  Lanes mantissa;
  Lanes exponent;
};
/// `x` is positive and finite.
Decomposed decompose(const Lanes& x);
/// `log` without its special cases.
Lanes logOfNormal(const Lanes& x);
/// The logarithm of a positive finite number, with 10 bits more than the result.
Wide wideLog(const Wide& x);
/// `factor * exp(x)`, rounded once. `x` may be infinite, and `factor` is of moderate size.
Lanes wideExp(const Wide& x, const std::optional<Wide>& factor = std::nullopt);

} // namespace top::codegen::scalar

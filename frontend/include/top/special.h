/// @file
/// The integrals of the normal, gamma and beta distributions, with SciPy's names. They are
/// differentiable in all their arguments, and NaN outside their domains.
#pragma once

#include <top/array.h>

namespace top {

/// The mass of the standard normal distribution below `x`.
Array ndtr(const Operand& x);
/// `log(ndtr(x))`, with all its digits in both tails.
Array log_ndtr(const Operand& x);
/// The inverse of `ndtr`.
Array ndtri(const Operand& p);

/// The regularised incomplete gamma function: the mass of the gamma distribution of shape `a` below
/// `x`.
Array gammainc(const Operand& a, const Operand& x);
/// `1 - gammainc(a, x)`, without cancellation in the upper tail.
Array gammaincc(const Operand& a, const Operand& x);
/// The logarithm of the beta function, for positive arguments.
Array betaln(const Operand& a, const Operand& b);
/// The regularised incomplete beta function: the mass of the beta distribution below `x`.
Array betainc(const Operand& a, const Operand& b, const Operand& x);

} // namespace top

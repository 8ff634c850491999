/// @file
/// The logarithms of the densities of the distributions that `top::random` samples, with the names
/// and the arguments of `scipy.stats`. They are -∞ outside the support, and NaN for impossible
/// parameters.
#pragma once

#include <top/array.h>

/// A namespace for each distribution, as in `stats::norm::logpdf(x, mean, deviation)`.
namespace top::stats {

/// The normal distribution.
namespace norm {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& loc = 0, const Operand& scale = 1);
} // namespace norm

/// Uniform from `loc` to `loc + scale`.
namespace uniform {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& loc = 0, const Operand& scale = 1);
} // namespace uniform

/// The exponential distribution.
namespace expon {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& loc = 0, const Operand& scale = 1);
} // namespace expon

/// Laplace's distribution.
namespace laplace {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& loc = 0, const Operand& scale = 1);
} // namespace laplace

/// The logistic distribution.
namespace logistic {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& loc = 0, const Operand& scale = 1);
} // namespace logistic

/// Cauchy's distribution.
namespace cauchy {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& loc = 0, const Operand& scale = 1);
} // namespace cauchy

/// Gumbel's distribution of maxima.
namespace gumbel_r {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& loc = 0, const Operand& scale = 1);
} // namespace gumbel_r

/// Student's distribution with `df` degrees of freedom.
namespace t {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& df, const Operand& loc = 0, const Operand& scale = 1);
} // namespace t

/// That of `exp(s * z)` for a standard normal `z`.
namespace lognorm {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& s, const Operand& loc = 0, const Operand& scale = 1);
} // namespace lognorm

/// The standard normal between `a` and `b`, which are in units of `scale` from `loc`.
namespace truncnorm {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& a, const Operand& b, const Operand& loc = 0,
             const Operand& scale = 1);
} // namespace truncnorm

/// The gamma distribution of shape `a`.
namespace gamma {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& a, const Operand& loc = 0, const Operand& scale = 1);
} // namespace gamma

/// That of the logarithm of a gamma sample of shape `c`.
namespace loggamma {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& c, const Operand& loc = 0, const Operand& scale = 1);
} // namespace loggamma

/// The beta distribution.
namespace beta {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& a, const Operand& b, const Operand& loc = 0,
             const Operand& scale = 1);
} // namespace beta

/// The distribution of vectors that sum to 1. As in `random::dirichlet`, they lie along the last
/// axis.
namespace dirichlet {
/// The logarithm of the density.
Array logpdf(const Operand& x, const Operand& alpha);
} // namespace dirichlet

/// The normal distribution of vectors along the last axis.
namespace multivariate_normal {
/// The logarithm of the density. It is NaN unless the covariance is positive definite.
Array logpdf(const Operand& x, const Operand& mean, const Operand& covariance);
} // namespace multivariate_normal

/// 1 with probability `p`, and otherwise 0.
namespace bernoulli {
/// The logarithm of the probability.
Array logpmf(const Operand& k, const Operand& p);
} // namespace bernoulli

/// Counts with the mean `rate`.
namespace poisson {
/// The logarithm of the probability.
Array logpmf(const Operand& k, const Operand& rate);
} // namespace poisson

/// Integers from `low` up to but not including `high`.
namespace randint {
/// The logarithm of the probability.
Array logpmf(const Operand& k, const Operand& low, const Operand& high);
} // namespace randint

/// Positions along the last axis, with the probabilities `softmax(logits)`.
namespace categorical {
/// The logarithm of the probability.
Array logpmf(const Operand& k, const Operand& logits);
} // namespace categorical

} // namespace top::stats

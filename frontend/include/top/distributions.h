/// @file
/// More distributions, with the values that JAX gives for the same key and dtype wherever those
/// have the distribution. Where parameters come before the shape, they broadcast to it, and without
/// a shape they give it. Impossible parameters give NaN, or an error if the samples are integers.
#pragma once

#include <top/random.h>

namespace top::random {

/// Integers from `low` up to but not including `high`.
Array randint(const Operand& key, const Shape& shape, const Operand& low, const Operand& high,
              DType dtype = i64);
/// True with probability `p`, however small.
Array bernoulli(const Operand& key, const Operand& p = 0.5, const Shape& shape = {});
/// -1 or 1.
Array rademacher(const Operand& key, const Shape& shape = {}, DType dtype = i64);
/// Positions along `axis`, with probabilities `softmax(logits)`.
Array categorical(const Operand& key, const Operand& logits, std::int64_t axis = -1,
                  const Shape& shape = {});
/// Counts. Throws for a rate whose counts `dtype` cannot hold.
Array poisson(const Operand& key, const Operand& rate, const Shape& shape = {}, DType dtype = i64);

/// `x` shuffled along `axis`. An integer `n` stands for `arange(n)`.
Array permutation(const Operand& key, const Operand& x, std::int64_t axis = 0);

/// How `choice` draws.
struct ChoiceOptions {
  /// Whether a candidate can be drawn more than once.
  bool replace = true;
  /// The weight of each candidate. By default they are equal.
  Array p = {};
  /// The axis of `x` along which the candidates lie.
  std::int64_t axis = 0;
};
/// Samples of the slices of `x`. An integer `n` stands for `arange(n)`.
Array choice(const Operand& key, const Operand& x, const Shape& shape = {},
             const ChoiceOptions& options = {});

/// With rate 1: the density is `exp(-x)` from 0 on.
Array exponential(const Operand& key, const Shape& shape = {}, DType dtype = f32);
/// The standard Gumbel distribution of maxima, `-log(-log(u))` for a uniform `u`.
Array gumbel(const Operand& key, const Shape& shape = {}, DType dtype = f32);
/// With location 0 and scale 1: the density is `exp(-|x|) / 2`.
Array laplace(const Operand& key, const Shape& shape = {}, DType dtype = f32);
/// With location 0 and scale 1: the logit of a uniform.
Array logistic(const Operand& key, const Shape& shape = {}, DType dtype = f32);
/// With location 0 and scale 1. It has no mean.
Array cauchy(const Operand& key, const Shape& shape = {}, DType dtype = f32);
/// `exp(sigma * z)` for a standard normal `z`.
Array lognormal(const Operand& key, const Operand& sigma = 1, const Shape& shape = {},
                DType dtype = f32);
/// A standard normal, given that it lies strictly between the bounds.
Array truncated_normal(const Operand& key, const Operand& low, const Operand& high,
                       const Shape& shape = {}, DType dtype = f32);

/// Normal vectors along a last axis, which follows `shape` in the result. They are NaN unless the
/// covariance is positive definite. By default their dtype is that of the parameters.
Array multivariate_normal(const Operand& key, const Operand& mean, const Operand& covariance,
                          const Shape& shape = {}, std::optional<DType> dtype = {});

/// With shape parameter `a` and scale 1. The derivative in `a` is that of the sample at a fixed
/// quantile.
Array gamma(const Operand& key, const Operand& a, const Shape& shape = {}, DType dtype = f32);
/// The logarithm of a `gamma` sample, which does not underflow for small `a`.
Array loggamma(const Operand& key, const Operand& a, const Shape& shape = {}, DType dtype = f32);
/// Between 0 and 1, with mean `a / (a + b)`. It is differentiable through two `gamma` samples.
Array beta(const Operand& key, const Operand& a, const Operand& b, const Shape& shape = {},
           DType dtype = f32);
/// Vectors that sum to 1, with the concentrations on the last axis of `alpha`. That axis follows
/// `shape` in the result. They are differentiable through their `gamma` samples.
Array dirichlet(const Operand& key, const Operand& alpha, const Shape& shape = {},
                DType dtype = f32);

} // namespace top::random

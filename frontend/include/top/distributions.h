// More distributions, with the values that JAX gives for the same key and dtype wherever those have
// the distribution. Where parameters come before the shape, they broadcast to it, and without a
// shape they give it. Impossible parameters give NaN, or an error if the samples are integers.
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

struct ChoiceOptions {
  bool replace = true;
  /// The weight of each candidate. By default they are equal.
  Array p = {};
  std::int64_t axis = 0;
};
/// Samples of the slices of `x`. An integer `n` stands for `arange(n)`.
Array choice(const Operand& key, const Operand& x, const Shape& shape = {},
             const ChoiceOptions& options = {});

Array exponential(const Operand& key, const Shape& shape = {}, DType dtype = f32);
Array gumbel(const Operand& key, const Shape& shape = {}, DType dtype = f32);
Array laplace(const Operand& key, const Shape& shape = {}, DType dtype = f32);
Array logistic(const Operand& key, const Shape& shape = {}, DType dtype = f32);
Array cauchy(const Operand& key, const Shape& shape = {}, DType dtype = f32);
Array lognormal(const Operand& key, const Operand& sigma = 1, const Shape& shape = {},
                DType dtype = f32);
/// A standard normal, given that it lies strictly between the bounds.
Array truncated_normal(const Operand& key, const Operand& low, const Operand& high,
                       const Shape& shape = {}, DType dtype = f32);

// The derivative of these in a parameter is that of the sample at a fixed quantile of each gamma.

Array gamma(const Operand& key, const Operand& a, const Shape& shape = {}, DType dtype = f32);
/// The logarithm of a `gamma` sample, which does not underflow for small `a`.
Array loggamma(const Operand& key, const Operand& a, const Shape& shape = {}, DType dtype = f32);
Array beta(const Operand& key, const Operand& a, const Operand& b, const Shape& shape = {},
           DType dtype = f32);
/// The last axis of `alpha` follows `shape` in the result.
Array dirichlet(const Operand& key, const Operand& alpha, const Shape& shape = {},
                DType dtype = f32);

} // namespace top::random

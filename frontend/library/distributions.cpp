// The distributions that take a fixed number of draws. How each uses its key is what makes its
// values JAX's.
#include "library/distributions.h"

#include "library/floats.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/distributions.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/sorting.h>
#include <top/statistics.h>

#include <cmath>
#include <numbers>

namespace top::detail {

Shape sample_shape(const Shape& given, const Shape& parameters) {
  if (given.empty()) return parameters;
  if (broadcast_shapes(given, parameters) != given) {
    fail(ErrorKind::shape_mismatch, "parameters of shape {} do not broadcast to {}", parameters,
         given);
  }
  return given;
}

void check_integer_dtype(DType dtype) {
  if (!is_integer(dtype))
    fail(ErrorKind::dtype_mismatch, "needs an integer dtype, but got {}", dtype);
}

} // namespace top::detail

namespace top::random {
using namespace detail;

namespace {

using std::numbers::sqrt2;

std::uint64_t largest_of(DType dtype) {
  return ~std::uint64_t{0} >> (64 - 8 * itemsize(dtype) + (is_signed(dtype) ? 1 : 0));
}

/// The integer of `dtype` that is nearest to `x`.
Array saturate(const Array& x, DType dtype) {
  Array clipped = largest_of(x.dtype()) > largest_of(dtype) ? minimum(x, largest_of(dtype)) : x;
  if (is_signed(x.dtype()) && is_unsigned(dtype)) clipped = maximum(clipped, 0);
  if (is_signed(x.dtype()) && is_signed(dtype) && x.dtype() > dtype) {
    clipped = maximum(clipped, -static_cast<std::int64_t>(largest_of(dtype)) - 1);
  }
  return convert(clipped, dtype);
}

/// Open at zero, so that it has a logarithm.
Array positive_uniform(const Array& key, const Shape& shape, DType dtype) {
  return uniform(key, shape, dtype, limits_of(dtype).smallest, 1);
}

/// Sorts by random words, often enough that a tie in every round is unlikely.
Array shuffled_range(const Array& key, Dim count) {
  using State = std::pair<Array, Array>;
  const auto shuffle = [&](const State& state) {
    const auto [next, round] = split<2>(state.first);
    return State{next, sort_key_val(bits(round, {count}), state.second).second};
  };
  // A round draws 32 bits, and it takes 3 log2(count) in all.
  constexpr std::array<std::int64_t, 6> most_for_rounds{
      1, 1625, 2642245, std::int64_t{1} << 32, 6981463658331, 11348359941645589};
  State state{key, iota(i64, {count})};
  if (count.is_static()) {
    for (const std::int64_t most : most_for_rounds)
      if (count > most) state = shuffle(state);
    return state.second;
  }
  Array rounds = scalar<std::int64_t>(0);
  for (const std::int64_t most : most_for_rounds) rounds = rounds + (Operand(count) > most);
  return fori_loop(
             0, rounds, [&](const Array&, const State& now) { return shuffle(now); }, state)
      .second;
}

/// How many there are to choose from.
Dim population(const Array& x, std::int64_t axis) {
  if (x.rank() > 0) return x.shape(axis);
  if (!is_integer(x.dtype()))
    fail(ErrorKind::dtype_mismatch, "needs an array or an integer, but got {}", x.spec());
  return x.item<std::int64_t>();
}

Array choose(const Array& key, Dim count, const Shape& shape, const ChoiceOptions& options) {
  const Dim draws = element_count(shape);
  if (draws == 0) return zeros(shape, i64);
  if (count < 1) fail(ErrorKind::invalid_argument, "there is nothing to choose from");
  if (!options.replace && count < draws) {
    fail(ErrorKind::invalid_argument, "cannot take {} of {} without replacement", draws, count);
  }
  if (options.p.is_null()) {
    return options.replace ? randint(key, shape, 0, count)
                           : reshape(shuffled_range(key, count)[slice(draws)], shape);
  }
  if (options.p.shape() != Shape{count}) {
    fail(ErrorKind::shape_mismatch, "needs a weight for each of {}, but got {}", count,
         options.p.spec());
  }
  const Array p = to_inexact(options.p);
  if (!options.replace)
    return reshape(top_k(gumbel(key, {count}, p.dtype()) + log(p), draws).second, shape);
  const Array totals = cumsum(p);
  return searchsorted(totals, totals[-1] * (1 - uniform(key, shape, p.dtype())));
}

} // namespace

Array randint(const Operand& key, const Shape& shape, const Operand& low, const Operand& high,
              DType dtype) {
  return operation("random::randint", key.where(), [&] {
    for (const DType each : {dtype, low.dtype(), high.dtype()}) check_integer_dtype(each);
    const Shape sample = sample_shape(shape, broadcast_shapes(low.shape(), high.shape()));
    const DType word = itemsize(dtype) == 8 ? u64 : u32;
    const Array first = saturate(low, dtype);
    const Array end = saturate(high, dtype);
    const Array past_largest = convert(saturate(high, u64) > largest_of(dtype), word);
    const Array span =
        where(end < first, 1,
              convert(end, word) - convert(first, word) + where(end == first, 1, past_largest));

    // Two words reduced modulo the span. A span of 0 is every value, and `rem` then does nothing.
    const auto [upper_key, lower_key] = split<2>(key);
    const Array root = rem(std::uint64_t{1} << (4 * itemsize(word)), span);
    const Array upper = rem(bits(upper_key, sample, word), span) * rem(root * root, span);
    return first + convert(rem(upper + rem(bits(lower_key, sample, word), span), span), dtype);
  });
}

Array bernoulli(const Operand& key, const Operand& p, const Shape& shape) {
  return operation("random::bernoulli", key.where(), [&] {
    return uniform(key, sample_shape(shape, p.shape()), to_inexact(p).dtype()) < p;
  });
}

Array rademacher(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::rademacher", key.where(),
                   [&] { return convert(where(bernoulli(key, 0.5, shape), 1, -1), dtype); });
}

Array categorical(const Operand& key, const Operand& logits, std::int64_t axis,
                  const Shape& shape) {
  return operation("random::categorical", key.where(), [&] {
    const std::int64_t from_end = axis_of(axis, rank_of(logits)) - rank_of(logits);
    Shape batch = logits.shape();
    batch.erase(batch.end() + from_end);
    Shape sample = sample_shape(shape, batch);
    sample.insert(sample.end() + (from_end + 1), logits.shape(axis));
    const Array scores = to_inexact(logits);
    return argmax(scores + gumbel(key, sample, scores.dtype()), from_end);
  });
}

Array permutation(const Operand& key, const Operand& x, std::int64_t axis) {
  return operation("random::permutation", key.where(), [&] {
    const Array order = shuffled_range(key, population(x, axis));
    return x.rank() == 0 ? order : take(x, order, axis);
  });
}

Array choice(const Operand& key, const Operand& x, const Shape& shape,
             const ChoiceOptions& options) {
  return operation("random::choice", key.where(), [&] {
    const Array chosen = choose(key, population(x, options.axis), shape, options);
    return x.rank() == 0 ? chosen : take(x, chosen, options.axis);
  });
}

Array exponential(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::exponential", key.where(),
                   [&] { return -log1p(-uniform(key, shape, dtype)); });
}

Array gumbel(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::gumbel", key.where(),
                   [&] { return -log(-log(positive_uniform(key, shape, dtype))); });
}

Array laplace(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::laplace", key.where(), [&] {
    const Array u = uniform(key, shape, dtype, limits_of(dtype).epsilon / 2 - 1, 1);
    return sign(u) * log1p(-abs(u));
  });
}

Array logistic(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::logistic", key.where(), [&] {
    const Array u = positive_uniform(key, shape, dtype);
    return log(u) - log1p(-u);
  });
}

Array cauchy(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::cauchy", key.where(), [&] {
    return tan(std::numbers::pi * (uniform(key, shape, dtype, limits_of(dtype).epsilon, 1) - 0.5));
  });
}

Array lognormal(const Operand& key, const Operand& sigma, const Shape& shape, DType dtype) {
  return operation("random::lognormal", key.where(), [&] {
    return exp(normal(key, sample_shape(shape, sigma.shape()), dtype) * convert(sigma, dtype));
  });
}

Array truncated_normal(const Operand& key, const Operand& low, const Operand& high,
                       const Shape& shape, DType dtype) {
  return operation("random::truncated_normal", key.where(), [&] {
    const Shape sample = sample_shape(shape, broadcast_shapes(low.shape(), high.shape()));
    const Array a = convert(low, dtype);
    const Array b = convert(high, dtype);
    const Array x = sqrt2 * erf_inv(uniform(key, sample, dtype, erf(a / sqrt2), erf(b / sqrt2)));
    return clip(x, nextafter(stop_gradient(a), INFINITY), nextafter(stop_gradient(b), -INFINITY));
  });
}

} // namespace top::random

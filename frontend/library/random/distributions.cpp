// The distributions that take a fixed number of draws. How each uses its key is what makes its
// values JAX's, so a correction leaves alone the draws that are right.
#include "library/random/distributions.h"

#include "core/debug.h"
#include "core/floats.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/distributions.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/products.h>
#include <top/reductions.h>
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

void check_parameters(std::initializer_list<Array> parameters, llvm::function_ref<Array()> valid,
                      std::string_view needs) {
  if (llvm::any_of(parameters, [](const Array& x) { return x.is_traced(); })) {
    check_unless_exported(valid(), fmt::format("{}: needs {}", Call::name(), needs), {});
    return;
  }
  // Its own scope keeps the test out of the sampler's program.
  Closure test = [&] {
    Scope scope(TraceSettings{});
    const Array passed = all(valid());
    return scope.close({&passed, 1});
  }();
  if (!Array(execute(std::move(test), Sizes::any).front()).item<bool>())
    fail(ErrorKind::invalid_argument, "needs {}", needs);
}

DType drawn_in(DType dtype) {
  if (!is_floating(dtype))
    fail(ErrorKind::dtype_mismatch, "needs a floating-point dtype, but got {}", dtype);
  return dtypes::widened(dtype);
}

Array positive_uniform(const Array& key, const Shape& shape, DType dtype) {
  return maximum(unit_uniform(key, shape, dtype), dtypes::limits(dtype).epsilon / 2);
}

Array FineUniform::log() const {
  return log1p(maximum((coarse - 1) + rest, dtypes::limits(coarse.dtype()).epsilon / 2 - 1));
}

Array confined(const Array& x, const Array& least, const Array& most) {
  const Array inside = clip(x, convert(least, x.dtype()), convert(most, x.dtype()));
  return convert(stop_gradient(inside) + (x - stop_gradient(x)), least.dtype());
}

} // namespace top::detail

namespace top::random {
using namespace detail;

namespace {

std::uint64_t largest_of(DType dtype) { return IntegerRange::of(dtype).most; }

/// The integer of `dtype` that is nearest to `x`.
Array saturate(const Array& x, DType dtype) {
  const IntegerRange held = IntegerRange::of(dtype);
  const Array strong = convert(x, x.dtype());
  const std::uint64_t most = std::min(held.most, largest_of(x.dtype()));
  return convert(clip(strong, held.least, most), dtype);
}

/// The upper word of a product of two words.
Array upper_product(const Array& a, const Array& b) {
  const int half = 4 * static_cast<int>(itemsize(a.dtype()));
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  const Array middle = (a >> half) * (b & mask) + (((a & mask) * (b & mask)) >> half);
  const Array other = (a & mask) * (b >> half) + (middle & mask);
  return (a >> half) * (b >> half) + (middle >> half) + (other >> half);
}

/// A uniform integer below a span of more than half a word. The remainder of `lower` is one,
/// unless `lower` falls among the last values, which are too few for a whole span and would favour
/// small results. There the two words make a fraction to scale the span by.
Array below_wide_span(const Array& upper, const Array& lower, const Array& span) {
  // The golden ratio spreads those last values evenly over a word.
  const std::uint64_t golden = 0x9E3779B97F4A7C15 >> (64 - 8 * itemsize(span.dtype()));
  const Array product = upper * span;
  const Array carry = product + upper_product(lower * golden, span) < product;
  const Array remainder = rem(lower, span);
  return where(lower - remainder > -span, upper_product(upper, span) + carry, remainder);
}

/// Gumbel noise for the Gumbel-max trick. It comes from a fine uniform, so that its tail is long
/// enough to pick the least likely category.
Array choosing_noise(const Array& key, const Shape& shape, DType dtype) {
  return -log(-fine_uniform(key, shape, dtype).log());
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
  const Dim needed = options.replace ? 1 : draws;
  if (needed.is_static()) {
    check_parameters(
        {options.p},
        [&] { return (options.p >= 0) & isfinite(options.p) & (sum(options.p > 0) >= needed); },
        fmt::format("finite weights, with none negative and at least {} positive", needed));
  }
  const Array p = to_single_or_wider(options.p);
  if (!options.replace)
    return reshape(top_k(choosing_noise(key, {count}, p.dtype()) + log(p), draws).second, shape);
  // A small weight would be lost in a running total of f32.
  const Array totals = cumsum(convert(p, f64));
  const FineUniform u = fine_uniform(key, shape, p.dtype());
  return searchsorted(totals, totals[-1] * (1 - convert(u.coarse, f64) - convert(u.rest, f64)));
}

/// `formula` of the dtype to draw in, rounded to `dtype`.
Array rounded(const char* name, const Operand& key, DType dtype,
              llvm::function_ref<Array(DType)> formula) {
  return operation(name, key.where(), [&] { return convert(formula(drawn_in(dtype)), dtype); });
}

} // namespace

Array randint(const Operand& key, const Shape& shape, const Operand& low, const Operand& high,
              DType dtype) {
  return operation("random::randint", key.where(), [&] {
    for (const DType each : {dtype, low.dtype(), high.dtype()}) check_integer_dtype(each);
    const Shape sample = sample_shape(shape, broadcast_shapes(low.shape(), high.shape()));
    const IntegerRange held = IntegerRange::of(dtype);
    const auto valid = [&] {
      return (low >= held.least) & (low <= high) &
             (high <= (dtype == u64 ? held.most : held.most + 1));
    };
    check_parameters({low, high}, valid,
                     fmt::format("low <= high, and a dtype that holds the integers between them; "
                                 "{} holds {} to {}",
                                 dtype, held.least, held.most));
    const DType word = itemsize(dtype) == 8 ? u64 : u32;
    const Array first = saturate(low, dtype);
    const Array end = saturate(high, dtype);
    const Array past_largest = convert(saturate(high, u64) > largest_of(dtype), word);
    const Array span =
        where(end < first, 1,
              convert(end, word) - convert(first, word) + where(end == first, 1, past_largest));

    // Two words reduced modulo the span. A span of 0 is every value, and `rem` then does nothing.
    const auto [upper_key, lower_key] = split<2>(key);
    const Array upper = bits(upper_key, sample, word), lower = bits(lower_key, sample, word);
    const std::uint64_t half = std::uint64_t{1} << (4 * itemsize(word));
    const Array root = rem(half, span);
    const Array offset = rem(rem(upper, span) * rem(root * root, span) + rem(lower, span), span);
    // Past half a word, those products overflow.
    const bool narrow =
        itemsize(dtype) < 4 || (is_literal(low) && is_literal(high) &&
                                high.item<std::uint64_t>() - low.item<std::uint64_t>() <= half);
    if (narrow) return first + convert(offset, dtype);
    return first + convert(where(span > half, below_wide_span(upper, lower, span), offset), dtype);
  });
}

Array bernoulli(const Operand& key, const Operand& p, const Shape& shape) {
  return operation("random::bernoulli", key.where(), [&] {
    const Array chance = to_single_or_wider(p);
    const FineUniform u =
        fine_uniform(key, sample_shape(shape, p.shape()), drawn_in(chance.dtype()));
    return u.rest < chance - u.coarse;
  });
}

Array rademacher(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::rademacher", key.where(), [&] {
    if (dtype == bool_ || is_unsigned(dtype))
      fail(ErrorKind::dtype_mismatch, "needs a dtype that holds -1, but got {}", dtype);
    return convert(where(unit_uniform(key, shape, f64) < 0.5, 1, -1), dtype);
  });
}

Array categorical(const Operand& key, const Operand& logits, std::int64_t axis,
                  const Shape& shape) {
  return operation("random::categorical", key.where(), [&] {
    const std::int64_t from_end = axis_of(axis, rank_of(logits)) - rank_of(logits);
    Shape batch = logits.shape();
    batch.erase(batch.end() + from_end);
    Shape sample = sample_shape(shape, batch);
    sample.insert(sample.end() + (from_end + 1), logits.shape(axis));
    const Array scores = to_single_or_wider(stop_gradient(logits));
    const Array noise = choosing_noise(key, sample, drawn_in(scores.dtype()));
    check_parameters(
        {logits}, [&] { return max(to_single_or_wider(logits), from_end) > -INFINITY; },
        "logits without NaN, and above -infinity for at least one category");
    // Large logits would round the noise away, and the first of a tie would always win.
    const Array largest = max(scores, from_end, true);
    return argmax(where(scores == largest, 0, scores - largest) + noise, from_end);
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
  return rounded("random::exponential", key, dtype,
                 [&](DType wide) { return -log1p(-unit_uniform(key, shape, wide)); });
}

Array gumbel(const Operand& key, const Shape& shape, DType dtype) {
  return rounded("random::gumbel", key, dtype,
                 [&](DType wide) { return -log(-log(positive_uniform(key, shape, wide))); });
}

Array laplace(const Operand& key, const Shape& shape, DType dtype) {
  return rounded("random::laplace", key, dtype, [&](DType wide) {
    const Array u = 2 * unit_uniform(key, shape, wide) + (dtypes::limits(wide).epsilon / 2 - 1);
    return sign(u) * log1p(-abs(u));
  });
}

Array logistic(const Operand& key, const Shape& shape, DType dtype) {
  return rounded("random::logistic", key, dtype, [&](DType wide) {
    const Array u = positive_uniform(key, shape, wide);
    return log(u) - log1p(-u);
  });
}

Array cauchy(const Operand& key, const Shape& shape, DType dtype) {
  return rounded("random::cauchy", key, dtype, [&](DType wide) {
    const double step = dtypes::limits(wide).epsilon;
    return tan(std::numbers::pi * (unit_uniform(key, shape, wide) * (1 - step) + step - 0.5));
  });
}

Array multivariate_normal(const Operand& key, const Operand& mean, const Operand& covariance,
                          const Shape& shape, std::optional<DType> dtype) {
  return operation("random::multivariate_normal", key.where(), [&] {
    const DType type = dtype.value_or(inexact(promote({mean, covariance})).dtype),
                wide = drawn_in(type);
    const Array root =
        linalg::cholesky(convert(covariance, promote_types(wide, to_inexact(covariance).dtype())));
    if (mean.rank() == 0 || mean.shape(-1) != root.shape(-1))
      fail(ErrorKind::shape_mismatch, "the mean {} does not fit the covariance {}", mean.spec(),
           covariance.spec());
    Shape sample =
        sample_shape(shape, broadcast_shapes(ir::ShapeRef(mean.shape()).drop_back().vec(),
                                             ir::ShapeRef(root.shape()).drop_back(2).vec()));
    sample.push_back(mean.shape(-1));
    return convert(mean + squeeze(matmul(root, expand_dims(normal(key, sample, wide), -1)), -1),
                   type);
  });
}

Array lognormal(const Operand& key, const Operand& sigma, const Shape& shape, DType dtype) {
  return rounded("random::lognormal", key, dtype, [&](DType wide) {
    return exp(normal(key, sample_shape(shape, sigma.shape()), wide) * convert(sigma, wide));
  });
}

} // namespace top::random

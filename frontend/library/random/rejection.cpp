// The distributions that draw until a candidate passes a test. How each uses its key is what makes
// its values JAX's.
#include "library/random/distributions.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/custom.h>
#include <top/distributions.h>
#include <top/layout.h>
#include <top/nn.h>
#include <top/reductions.h>
#include <top/vmap.h>

#include <cmath>
#include <numbers>

namespace top::random {
using namespace detail;

namespace {

//===--- Gamma ---===//

enum class Scale : std::uint8_t { linear, logarithmic };

struct Draw {
  Array key, value;
};

/// A normal `x` for which `1 + c x` is positive.
Array admissible_normal(const Array& key, const Array& c) {
  const auto draw = [&](const Draw& last) {
    const auto [next, use] = split<2>(last.key);
    return Draw{next, normal(use, {}, c.dtype())};
  };
  const auto refused = [&](const Draw& last) { return 1 + c * last.value <= 0; };
  return top::while_loop(refused, draw, Draw{key, full_like(c, -INFINITY)}).value;
}

/// log(1 + y) less its first three terms, which cancel all of it for a small `y`.
Array log1p_after_cube(const Array& y) {
  const Array series = -pow(y, 4) * (1.0 / 4 - y * (1.0 / 5 - y * (1.0 / 6 - y / 7)));
  return where(abs(y) < 0.03, series, log1p(y) - y * (1 - y * (0.5 - y / 3)));
}

/// Marsaglia and Tsang, "A simple method for generating gamma variables". A scalar `a` below 1 is
/// raised by 1, and the sample scaled down by a power of a uniform. The draws have the dtype of
/// `a`. The sample is d (1 + y)^3, where y is so small for a large `a` that 1 + y would lose it.
Array one_gamma(const Array& key, const Array& a, Scale scale, DType dtype) {
  const Array d = where(a < 1, a + 1, a) - 1.0 / 3;
  const Array c = 1.0 / 3 / sqrt(d);
  // A refused candidate is -2.
  const auto attempt = [&](const Draw& last) {
    const auto [next, normal_key, uniform_key] = split<3>(last.key);
    const Array x = admissible_normal(normal_key, c);
    const Array u = unit_uniform(uniform_key, {}, a.dtype());
    const Array refused =
        (u >= 1 - 0.0331 * pow(x, 4)) & (log(u) >= d * (3 * log1p_after_cube(c * x)));
    return Draw{next, where(refused, -2, c * x)};
  };
  const auto [loop_key, power_key] = split<2>(key);
  const Array y = top::while_loop([](const Draw& last) { return last.value == -2; }, attempt,
                                  Draw{loop_key, full_like(a, -2)})
                      .value;

  // For a tiny `a`, u^(1/a) is nearly 0 except at a few extreme values of an ordinary uniform, so u
  // needs extra precision.
  const FineUniform u = fine_uniform(power_key, {}, a.dtype());
  const Array tiny = a < 1e-4;
  const Array log_power =
      log1p(-convert(where(tiny & (u.coarse < 0.5), u.coarse + u.rest, u.coarse), dtype)) /
      convert(a, dtype);
  if (scale == Scale::logarithmic) {
    const Array sample = log(convert(d, dtype)) + 3 * log1p(convert(y, dtype));
    return where(a >= 0, sample + where(a < 1, log_power, 0), NAN);
  }
  const Array sample = where(abs(y) < 0.03, d + d * y * (3 + y * (3 + y)), d * pow(1 + y, 3));
  const Array power = where(tiny, exp(log_power), pow(1 - u.coarse, 1 / a));
  return where(a >= 0, sample * where(a < 1, power, 1), NAN);
}

/// How the logarithm of a sample moves with `a` at a fixed quantile. The power series of the
/// distribution function gives the sum over n of t(n) (digamma(a + n + 1) - log x) / a, where
/// t(0) = 1 and t(n) = t(n - 1) x / (a + n).
Array log_slope(const Array& a, const Array& log_x) {
  // The series takes some sqrt(a) terms. Beyond this the distribution is nearly normal.
  const Array large = a > 1e7;
  const Array x = exp(log_x);
  struct Sum {
    Array shifted, term, factor, total;
  };
  const auto add_term = [&](const Sum& now) {
    return Sum{now.shifted + 1, now.term * x / now.shifted, now.factor + 1 / now.shifted,
               now.total + now.term * now.factor};
  };
  const Sum first{a + 1, convert(!large, f64), digamma(a + 1) - log_x, zeros_like(a)};
  const Sum last = top::while_loop(
      [](const Sum& now) { return any((now.term > 1e-20) & isfinite(now.term)); }, add_term, first);
  return where(large, (1 + a / where(large, x, 1)) / 2, last.total) / a;
}

Array gammas(const Array& key, const Array& a, Scale scale, DType dtype) {
  const auto sample = [&](const Array& shapes) {
    // These are the keys of `split`, for a number that may be symbolic.
    const auto one = [&](const Array& i, const Array& own) {
      return one_gamma(fold_in(key, i), own, scale, dtype);
    };
    return reshape(top::vmap(one)(iota(u32, {shapes.size()}), flatten(shapes)), shapes.shape());
  };
  const auto derivative = [&](const Array& shapes, const Array& tangent) {
    const Array result = gammas(key, shapes, scale, dtype);
    const Array wide = convert(result, f64);
    const bool linear = scale == Scale::linear;
    const Array slope =
        log_slope(convert(shapes, f64), linear ? log(where(wide == 0, 1, wide)) : wide);
    return std::pair(result,
                     convert(tangent, dtype) * convert(linear ? slope * wide : slope, dtype));
  };
  return top::custom_jvp(sample, derivative)(a);
}

/// The samples of a logarithmic scale may be `precise`: in f64, from the same draws. Their
/// differences need that, since for a large `a` they differ only in their last digits.
Array gamma_on(Scale scale, const Array& key, const Array& a, const Shape& shape, DType dtype,
               bool precise = false) {
  const DType wide = drawn_in(dtype);
  const Array shapes = broadcast_to(convert(a, wide), sample_shape(shape, a.shape()));
  return gammas(key, shapes, scale, precise ? f64 : wide);
}

//===--- Poisson ---===//

/// Knuth's method: counts the uniforms whose product stays above exp(-rate).
Array count_arrivals(const Array& key, const Array& rate) {
  struct Count {
    Array key, count, log_product;
  };
  const auto step = [&](const Count& now) {
    const auto [next, use] = split<2>(now.key);
    return Count{next, where(now.log_product > -rate, now.count + 1, now.count),
                 now.log_product + fine_uniform(use, rate.shape(), f32).log()};
  };
  const auto unfinished = [&](const Count& now) { return any(now.log_product > -rate); };
  return top::while_loop(unfinished, step, Count{key, full_like(rate, -1), zeros_like(rate)}).count;
}

/// Hörmann, "The transformed rejection method for generating Poisson random variables". A candidate
/// is floor(offset + 0.43), for an offset from the rate.
class Hat {
public:
  explicit Hat(const Array& rate) : b_(0.931 + 2.53 * sqrt(rate)), a_(-0.059 + 0.02483 * b_) {}

  /// `u` is uniform between -1/2 and 1/2.
  Array offset(const Array& u) const { return (2 * a_ / (0.5 - abs(u)) + b_) * u; }

  /// Whether the count `k` that came from `u` passes, for a uniform `v`.
  Array accepts(const Array& u, const Array& v, const Array& k, const Array& log_chance) const {
    const Array margin = 0.5 - abs(u);
    const Array squeezed = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b_ - 2));
    const Array hopeless = (k < 0) | ((margin < 0.013) & (v > margin));
    const Array height = log(v * (1.1239 + 1.1328 / (b_ - 3.4)) / (a_ / square(margin) + b_));
    return squeezed | ((height <= log_chance) & !hopeless);
  }

private:
  Array b_, a_;
};

/// In f32, as JAX does it. The terms of the logarithm cancel, which spoils it for large rates.
Array moderate_counts(const Array& key, const Array& rate) {
  const Hat hat(rate);
  const auto attempt = [&](const Draw& last) {
    const auto [next, u_key, v_key] = split<3>(last.key);
    const Array u = unit_uniform(u_key, rate.shape(), f32) - 0.5;
    const Array v = unit_uniform(v_key, rate.shape(), f32);
    const Array k = floor(hat.offset(u) + rate + 0.43);
    const Array log_chance = -rate + k * log(rate) - lgamma(k + 1);
    return Draw{next, where(hat.accepts(u, v, k, log_chance), k, last.value)};
  };
  return top::while_loop([](const Draw& last) { return any(last.value < 0); }, attempt,
                         Draw{key, full_like(rate, -1)})
      .value;
}

/// In f64, for the `wanted` rates. A count is kept as its distance from the rate, so that all of
/// an i64's digits are random, and Stirling's series cancels the large terms by hand.
Array large_counts(const Array& key, const Array& rate, const Array& wanted) {
  const Hat hat(rate);
  const Array whole = floor(rate), fraction = rate - whole;
  const auto attempt = [&](const Draw& last) {
    const auto [next, u_key, v_key] = split<3>(last.key);
    const Array u = unit_uniform(u_key, rate.shape(), f64) - 0.5;
    const Array v = unit_uniform(v_key, rate.shape(), f64);
    const Array distance = floor(hat.offset(u) + fraction + 0.43);
    const Array k = whole + distance, excess = distance - fraction;
    const Array log_chance =
        excess - k * log1p(excess / rate) - log(2 * std::numbers::pi * k) / 2 - 1 / (12 * k);
    return Draw{next, where(hat.accepts(u, v, k, log_chance), distance, last.value)};
  };
  const Array distance =
      top::while_loop([](const Draw& last) { return any(isinf(last.value)); }, attempt,
                      Draw{key, where(wanted, INFINITY, zeros_like(rate))})
          .value;
  return convert(whole, i64) + convert(distance, i64);
}

} // namespace

Array gamma(const Operand& key, const Operand& a, const Shape& shape, DType dtype) {
  return operation("random::gamma", key.where(),
                   [&] { return convert(gamma_on(Scale::linear, key, a, shape, dtype), dtype); });
}

Array loggamma(const Operand& key, const Operand& a, const Shape& shape, DType dtype) {
  return operation("random::loggamma", key.where(), [&] {
    return convert(gamma_on(Scale::logarithmic, key, a, shape, dtype), dtype);
  });
}

Array beta(const Operand& key, const Operand& a, const Operand& b, const Shape& shape,
           DType dtype) {
  return operation("random::beta", key.where(), [&] {
    const Shape sample = sample_shape(shape, broadcast_shapes(a.shape(), b.shape()));
    const auto [a_key, b_key] = split<2>(key);
    const Array first = gamma_on(Scale::logarithmic, a_key, a, sample, dtype, true);
    const Array second = gamma_on(Scale::logarithmic, b_key, b, sample, dtype, true);
    return convert(top::logistic(first - second), dtype);
  });
}

Array dirichlet(const Operand& key, const Operand& alpha, const Shape& shape, DType dtype) {
  return operation("random::dirichlet", key.where(), [&] {
    const Dim count = alpha.shape(-1);
    Shape sample = sample_shape(shape, Shape(alpha.shape().begin(), alpha.shape().end() - 1));
    sample.push_back(count);
    return convert(softmax(gamma_on(Scale::logarithmic, key, alpha, sample, dtype, true)), dtype);
  });
}

Array poisson(const Operand& key, const Operand& rate, const Shape& shape, DType dtype) {
  return operation("random::poisson", key.where(), [&] {
    check_integer_dtype(dtype);
    const auto most =
        static_cast<std::int64_t>(std::min<std::uint64_t>(IntegerRange::of(dtype).most, INT64_MAX));
    // A count more than seven deviations above its rate is as good as never drawn.
    const double highest_rate =
        static_cast<double>(most) - 7 * std::sqrt(static_cast<double>(most));
    const auto valid = [&] { return (rate >= 0) & (convert(rate, f64) <= highest_rate); };
    check_parameters(
        {rate}, valid,
        fmt::format("rates from 0 to {:.3g}, so that {} holds the counts", highest_rate, dtype));

    const Shape sample = sample_shape(shape, rate.shape());
    const Array rates = broadcast_to(convert(top::stop_gradient(rate), f64), sample);
    const Array singles = convert(rates, f32);
    // Each method runs on all elements, with a harmless rate where another one applies.
    const Array possible = (rates >= 0) & (rates < 9.2e18);
    const Array small = (singles < 10) | !possible, large = (rates > 1000) & possible;
    const Array few = where(small, count_arrivals(key, where(small & possible, singles, 0)),
                            moderate_counts(key, where(small, 1e5, singles)));
    const Array count = where(large, large_counts(fold_in(key, 3), where(large, rates, 1e5), large),
                              maximum(convert(few, i64), 0));
    return convert(where(possible & (count <= most), count, -1), dtype);
  });
}

} // namespace top::random

// The distributions that draw until a candidate passes a test. How each uses its key is what makes
// its values JAX's.
#include "library/distributions.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/custom.h>
#include <top/distributions.h>
#include <top/layout.h>
#include <top/nn.h>
#include <top/reductions.h>
#include <top/vmap.h>

#include <cmath>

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

/// Marsaglia and Tsang, "A simple method for generating gamma variables". A scalar `a` below 1 is
/// raised by 1, and the sample scaled down by a power of a uniform.
Array one_gamma(const Array& key, const Array& a, Scale scale) {
  const Array d = where(a < 1, a + 1, a) - 1.0 / 3;
  const Array c = 1.0 / 3 / sqrt(d);
  // A refused candidate is -1.
  const auto attempt = [&](const Draw& last) {
    const auto [next, normal_key, uniform_key] = split<3>(last.key);
    const Array x = admissible_normal(normal_key, c);
    const Array u = uniform(uniform_key, {}, a.dtype());
    const Array cube = pow(1 + c * x, 3);
    const Array refused =
        (u >= 1 - 0.0331 * pow(x, 4)) & (log(u) >= x * x / 2 + d * (1 - cube + log(cube)));
    return Draw{next, where(refused, -1, cube)};
  };
  const auto [loop_key, power_key] = split<2>(key);
  const Array cube = top::while_loop([](const Draw& last) { return last.value < 0; }, attempt,
                                     Draw{loop_key, full_like(a, -1)})
                         .value;

  const Array u = uniform(power_key, {}, a.dtype());
  const Array sample = scale == Scale::linear
                           ? d * cube * where(a < 1, pow(1 - u, 1 / a), 1)
                           : log(d) + log(cube) + where((a < 1) & (u > 0), log1p(-u) / a, 0);
  return where(a >= 0, sample, NAN);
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

Array gammas(const Array& key, const Array& a, Scale scale) {
  const auto sample = [&](const Array& shapes) {
    // These are the keys of `split`, for a number that may be symbolic.
    const auto one = [&](const Array& i, const Array& own) {
      return one_gamma(fold_in(key, i), own, scale);
    };
    return reshape(top::vmap(one)(iota(u32, {shapes.size()}), flatten(shapes)), shapes.shape());
  };
  const auto derivative = [&](const Array& shapes, const Array& tangent) {
    const Array result = gammas(key, shapes, scale);
    const Array wide = convert(result, f64);
    const bool linear = scale == Scale::linear;
    const Array slope =
        log_slope(convert(shapes, f64), linear ? log(where(wide == 0, 1, wide)) : wide);
    return std::pair(result, tangent * convert(linear ? slope * wide : slope, result.dtype()));
  };
  return top::custom_jvp(sample, derivative)(a);
}

Array gamma_on(Scale scale, const Array& key, const Array& a, const Shape& shape, DType dtype) {
  if (!is_floating(dtype))
    fail(ErrorKind::dtype_mismatch, "needs a floating-point dtype, but got {}", dtype);
  return gammas(key, broadcast_to(convert(a, dtype), sample_shape(shape, a.shape())), scale);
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
                 now.log_product + log(uniform(use, rate.shape()))};
  };
  const auto unfinished = [&](const Count& now) { return any(now.log_product > -rate); };
  return top::while_loop(unfinished, step, Count{key, full_like(rate, -1), zeros_like(rate)}).count;
}

/// Hörmann, "The transformed rejection method for generating Poisson random variables".
Array transformed_rejection(const Array& key, const Array& rate) {
  const Array b = 0.931 + 2.53 * sqrt(rate);
  const Array a = -0.059 + 0.02483 * b;
  const auto attempt = [&](const Draw& last) {
    const auto [next, u_key, v_key] = split<3>(last.key);
    const Array u = uniform(u_key, rate.shape()) - 0.5;
    const Array v = uniform(v_key, rate.shape());
    const Array margin = 0.5 - abs(u);
    const Array k = floor((2 * a / margin + b) * u + rate + 0.43);
    const Array squeezed = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2));
    const Array hopeless = (k < 0) | ((margin < 0.013) & (v > margin));
    const Array height = log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / square(margin) + b));
    const Array under = height <= -rate + k * log(rate) - lgamma(k + 1);
    return Draw{next, where(squeezed | (under & !hopeless), k, last.value)};
  };
  return top::while_loop([](const Draw& last) { return any(last.value < 0); }, attempt,
                         Draw{key, full_like(rate, -1)})
      .value;
}

} // namespace

Array gamma(const Operand& key, const Operand& a, const Shape& shape, DType dtype) {
  return operation("random::gamma", key.where(),
                   [&] { return gamma_on(Scale::linear, key, a, shape, dtype); });
}

Array loggamma(const Operand& key, const Operand& a, const Shape& shape, DType dtype) {
  return operation("random::loggamma", key.where(),
                   [&] { return gamma_on(Scale::logarithmic, key, a, shape, dtype); });
}

Array beta(const Operand& key, const Operand& a, const Operand& b, const Shape& shape,
           DType dtype) {
  return operation("random::beta", key.where(), [&] {
    const Shape sample = sample_shape(shape, broadcast_shapes(a.shape(), b.shape()));
    const auto [a_key, b_key] = split<2>(key);
    return top::logistic(loggamma(a_key, a, sample, dtype) - loggamma(b_key, b, sample, dtype));
  });
}

Array dirichlet(const Operand& key, const Operand& alpha, const Shape& shape, DType dtype) {
  return operation("random::dirichlet", key.where(), [&] {
    const Dim count = alpha.shape(-1);
    Shape sample = sample_shape(shape, Shape(alpha.shape().begin(), alpha.shape().end() - 1));
    sample.push_back(count);
    return softmax(loggamma(key, alpha, sample, dtype));
  });
}

Array poisson(const Operand& key, const Operand& rate, const Shape& shape, DType dtype) {
  return operation("random::poisson", key.where(), [&] {
    check_integer_dtype(dtype);
    const Array rates =
        broadcast_to(convert(top::stop_gradient(rate), f32), sample_shape(shape, rate.shape()));
    // Each method runs on all elements, with a harmless rate where the other one applies.
    const Array large = rates >= 10;
    const Array count = where(large, transformed_rejection(key, where(large, rates, 1e5)),
                              count_arrivals(key, where(large, 0, rates)));
    return convert(where(rates == 0, 0, count), dtype);
  });
}

} // namespace top::random

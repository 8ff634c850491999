// A truncated normal is the quantile at one uniform, as in JAX. In a tail erf has no digits left to
// tell the quantiles apart, so there the same quantile comes from the logarithm of the tail's mass.
#include "library/random/distributions.h"

#include <top/distributions.h>
#include <top/elementwise.h>
#include <top/layout.h>

#include <cmath>
#include <numbers>

namespace top::random {
using namespace detail;

namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

/// Where the tails begin, as a value of erf. That is at about 2.576.
constexpr double middle = 0.99;
/// Beyond this every sample rounds to the nearer bound, and short of it squares are finite.
constexpr double farthest = 1e9;

/// The density at `x` over the mass above it, by Laplace's continued fraction. It has five digits
/// where the tails begin, and all from 10 on.
Array hazard(const Array& x) {
  Array fraction = x;
  for (int term = 12; term > 0; --term) fraction = x + term / fraction;
  return fraction;
}

/// The logarithm of the mass above `x`. Each side of the choice gets an argument that it can take.
Array log_mass_above(const Array& x) {
  const Array near = x < 10, far = where(near, 10, x);
  return where(near, log(erfc(where(near, x, 0) / sqrt2) / 2),
               -far * far / 2 - log(std::sqrt(2 * pi) * hazard(far)));
}

/// The point in the upper tail that has the mass exp(`log_mass`) above it, by Newton's method.
Array tail_quantile(const Array& log_mass) {
  Array x = sqrt(-2 * log_mass - log(-4 * pi * log_mass));
  for (int step = log_mass.dtype() == f64 ? 4 : 2; step > 0; --step)
    x += (log_mass_above(x) - log_mass) / hazard(x);
  return x;
}

/// The point with the part `t` of the mass between `a` and `b` below it.
Array quantile_between(const Array& a, const Array& b, const Array& t, bool has_tails) {
  const Array erf_a = erf(a / sqrt2);
  const Array level = t * (erf(b / sqrt2) - erf_a) + erf_a;
  if (!has_tails) return sqrt2 * erf_inv(level);

  const Array central = abs(level) < middle, upper = level > 0;
  // The lower tail is the upper one of the mirror image.
  const Array log_mass = logaddexp(log1p(-t) + where(upper, log_mass_above(a), log_mass_above(-a)),
                                   log(t) + where(upper, log_mass_above(b), log_mass_above(-b)));
  const Array tail = tail_quantile(where(central, -10, log_mass));
  return where(central, sqrt2 * erf_inv(where(central, level, 0)), where(upper, tail, -tail));
}

bool is_central(const Array& bound) {
  return is_literal(bound) && std::erf(std::abs(bound.item<double>()) / sqrt2) < middle;
}

} // namespace

Array truncated_normal(const Operand& key, const Operand& low, const Operand& high,
                       const Shape& shape, DType dtype) {
  return operation("random::truncated_normal", key.where(), [&] {
    const Shape sample = sample_shape(shape, broadcast_shapes(low.shape(), high.shape()));
    const DType wide = drawn_in(dtype);
    const Array a = convert(low, wide), b = convert(high, wide);
    const Array beyond = where(a > farthest, a - farthest, where(b < -farthest, b + farthest, 0));
    const Array x =
        beyond + quantile_between(clip(a, -farthest, farthest), clip(b, -farthest, farthest),
                                  positive_uniform(key, sample, wide),
                                  !is_central(low) || !is_central(high));

    // If the dtype has no value strictly between the bounds, the bounds are the nearest.
    const Array first = convert(stop_gradient(a), dtype), last = convert(stop_gradient(b), dtype);
    const Array least = nextafter(first, INFINITY), most = nextafter(last, -INFINITY);
    const Array roomy = least <= most;
    return where(a <= b, confined(x, where(roomy, least, first), where(roomy, most, last)), NAN);
  });
}

} // namespace top::random

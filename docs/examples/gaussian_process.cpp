// Fits a Gaussian process by its marginal likelihood. The data are drawn from a process whose
// length scale, amplitude and noise are known, and Newton's method has to find them again.
#include <top/top.h>

#include <cmath>
#include <numbers>

using top::Array;
namespace la = top::linalg;

namespace {

/// The covariance of the function's values. `theta` holds the logarithms of the length scale, the
/// amplitude and the noise.
Array kernel(const Array& theta, const Array& x, const Array& y) {
  const Array distance = (x(top::all, top::newaxis) - y) / top::exp(theta[0]);
  return top::exp(2 * theta[1] - top::square(distance) / 2);
}

/// The Cholesky factor of the covariance of the observations.
Array factor(const Array& theta, const Array& x) {
  return la::cholesky(kernel(theta, x, x) + top::exp(2 * theta[2]) * top::eye(x.size(), top::f64));
}

/// Minus the log marginal likelihood.
Array surprise(const Array& theta, const Array& x, const Array& y) {
  const Array l = factor(theta, x);
  const Array white = la::triangular_solve(l, y, {.lower = true});
  return top::sum(top::square(white) / 2 + top::log(top::diag(l)) +
                  std::log(2 * std::numbers::pi) / 2);
}

/// The mean and the standard deviation of new observations at `places`.
std::pair<Array, Array> predict(const Array& theta, const Array& x, const Array& y,
                                const Array& places) {
  const Array cross = kernel(theta, x, places);
  const Array weights = la::cho_solve(factor(theta, x), cross);
  const Array prior = top::exp(2 * theta[1]) + top::exp(2 * theta[2]);
  return {top::matmul(y, weights), top::sqrt(prior - top::sum(cross * weights, 0))};
}

} // namespace

int main() {
  const Array truth = top::log(top::array({1.5, 2.0, 0.3}));
  const auto [k1, k2] = top::random::split<2>(top::random::key(0));
  const Array places = 60 * top::random::uniform(k1, {400}, top::f64);
  const Array values = top::matmul(factor(truth, places), top::random::normal(k2, {400}, top::f64));
  const auto seen = top::slice(300), unseen = top::slice(300, top::none);
  const Array x = places[seen], y = values[seen];

  // Far from the optimum the curvature may be negative or small, so its size is taken, and the
  // step is limited.
  const auto newton = top::jit([&](const Array& theta) {
    const Array slope = top::grad(surprise)(theta, x, y);
    const Array curvature = top::hessian(surprise)(theta, x, y);
    const auto [w, v] = la::eigh(curvature);
    const Array step = top::matmul(v, top::matmul(slope, v) / top::abs(w));
    return std::tuple{theta - step / top::maximum(1, 2 * la::norm(step)), la::norm(slope),
                      top::sqrt(top::diag(la::inv(curvature)))};
  });
  Array theta = top::zeros({3}, top::f64), slope = 1.0, spread;
  for (int i = 0; i < 30 && slope.item<double>() > 1e-8; ++i)
    std::tie(theta, slope, spread) = newton(theta);

  const auto [mean, deviation] = top::jit(predict)(theta, x, y, places[unseen]);
  const auto covered = top::mean(top::abs(values[unseen] - mean) < 1.96 * deviation).item<double>();
  fmt::print("length scale, amplitude and noise: {}, drawn with {}\n", top::exp(theta),
             top::exp(truth));
  fmt::print("their relative standard errors: {}\n", spread);
  fmt::print("{:.0f}% of the unseen points lie within the 95% band\n", 100 * covered);

  const bool recovered = top::all(top::abs(theta - truth) < 3 * spread).item<bool>();
  return slope.item<double>() <= 1e-8 && recovered && covered > 0.88 ? 0 : 1;
}

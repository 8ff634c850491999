// Each function is a textbook series or iteration, carried out in extended precision.
#include "interpreter/special.h"

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace top::ir::interpreter {
namespace {

constexpr Real pi = std::numbers::pi_v<Real>;
constexpr Real infinity = std::numeric_limits<Real>::infinity();
constexpr Real notANumber = std::numeric_limits<Real>::quiet_NaN();
constexpr Real negligible = 0x1p-66L;

/// The Bernoulli numbers B2, B4, B6...
constexpr std::array bernoulli{1.0L / 6,         -1.0L / 30,      1.0L / 42,
                               -1.0L / 30,       5.0L / 66,       -691.0L / 2730,
                               7.0L / 6,         -3617.0L / 510,  43867.0L / 798,
                               -174611.0L / 330, 854513.0L / 138, -236364091.0L / 2730};
/// From here on, asymptotic series with those coefficients reach full precision.
constexpr int far = 20;

bool isWhole(Real x) { return x == std::floor(x); }
bool isEven(Real x) { return isWhole(x / 2); }

/// digamma(x) - digamma(root), as a sum whose terms all vanish at the root.
Real digammaNearRoot(Real x) {
  constexpr Real root = 0x1.762d86356be3fp+0L;
  constexpr Real rootTail = 9.54999542996569742579e-17L;
  const Real offset = (x - root) - rootTail;
  Real sum = 0;
  for (int k = 0; k < far; ++k) sum += offset / ((x + k) * (root + rootTail + k));
  const Real base = root + rootTail + far;
  const Real logRatio = std::log1p(offset / base);
  const auto powerChange = [&](Real n) { return std::pow(base, -n) * std::expm1(-n * logRatio); };
  sum += logRatio - (powerChange(1) / 2);
  Real n = 0;
  for (const Real coefficient : bernoulli) {
    n += 2;
    sum -= coefficient / n * powerChange(n);
  }
  return sum;
}

/// The sum of (unit / (q + k))^s over all k >= 0, for s > 1 and q > 0, by Euler and Maclaurin.
Real positiveZeta(Real s, Real q, Real unit) {
  if (std::isinf(q)) return 0;
  const auto term = [&](Real x) { return std::pow(x / unit, -s); };
  if (std::isinf(s)) return term(q);
  Real sum = 0;
  // Once q is beyond s, the corrections shrink. Before that, the terms themselves do.
  while (q < s + far) {
    const Real next = term(q);
    sum += next;
    if (next * (1 + (q / (s - 1))) <= negligible * sum || q + 1 == q) return sum;
    q += 1;
  }
  Real tail = (q / (s - 1)) + 0.5L;
  Real factor = s / (2 * q);
  Real n = 0;
  for (const Real coefficient : bernoulli) {
    n += 2;
    tail += coefficient * factor;
    factor *= (s + n - 1) * (s + n) / ((n + 1) * (n + 2) * q * q);
  }
  return sum + (term(q) * tail);
}

/// unit^s zeta(s, q)
Real scaledZeta(Real s, Real q, Real unit) {
  if (s == 1) return infinity;
  if (std::isnan(s) || std::isnan(q) || s < 1) return notANumber;
  if (q > 0) return positiveZeta(s, q, unit);
  if (!isWhole(s)) return notANumber;
  if (isWhole(q)) return isEven(s) ? infinity : notANumber;
  // The terms below zero are the difference of two sums over their magnitudes.
  const Real sign = isEven(s) ? 1 : -1;
  return (positiveZeta(s, q - std::floor(q), unit) +
          (sign * positiveZeta(s, std::ceil(q) - q, unit))) -
         (sign * positiveZeta(s, 1 - q, unit));
}

} // namespace

Real erfInv(Real x) {
  const Real target = std::abs(x);
  if (target == 1) return x * infinity;
  if (!(target < 1)) return notANumber;
  // A guess good to a few percent at worst, then Halley's method, which triples the digits.
  Real y = std::sqrt(-std::log1p(-target * target));
  y *= target < 0.9L ? 0.9L : 0.95L;
  for (int step = 0; step < 8; ++step) {
    const Real excess = target < 0.5L ? std::erf(y) - target : (1 - target) - std::erfc(y);
    const Real newton = excess * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi_v<Real>);
    y -= newton / (1 + (y * newton));
    if (std::abs(newton) <= 0x1p-26L * y) break;
  }
  return std::copysign(y, x);
}

Real digamma(Real x) {
  if (std::isnan(x) || (x <= 0 && isWhole(x))) return notANumber;
  if (x < 0) {
    const Real fraction = x - std::round(x);
    const Real cotangent = std::abs(fraction) == 0.5L ? 0 : 1 / std::tan(pi * fraction);
    return digamma(1 - x) - (pi * cotangent);
  }
  if (x > 1.375L && x < 1.625L) return digammaNearRoot(x);
  Real sum = 0;
  while (x < far) sum -= 1 / std::exchange(x, x + 1);
  Real power = 1;
  Real n = 0;
  for (const Real coefficient : bernoulli) {
    n += 2;
    power /= x * x;
    sum -= coefficient / n * power;
  }
  return sum + std::log(x) - (1 / (2 * x));
}

Real zeta(Real s, Real q) { return scaledZeta(s, q, 1); }

Real polygamma(Real order, Real x) {
  if (order == 0) return digamma(x);
  if (order < 0 || !isWhole(order) || std::isinf(order)) return notANumber;
  const Real sign = isEven(order) ? -1 : 1;
  if (order < 1000) return sign * std::tgamma(order + 1) * zeta(order + 1, x);
  // order! would overflow, so its (order + 1)th root goes into the base of each term of the series.
  int ignored = 0;
  return sign * scaledZeta(order + 1, x, std::exp(lgammal_r(order + 1, &ignored) / (order + 1)));
}

Real scaledBesselI(int order, Real x) {
  if (std::isnan(x)) return x;
  const Real a = std::abs(x);
  const bool small = a < 30;
  Real sum = 1;
  Real term = 1;
  for (Real k = 1; std::abs(term) > negligible * sum; ++k) {
    const Real odd = (2 * k) - 1;
    term *= small ? a * a / (4 * k * (k + order)) : ((odd * odd) - (4 * order)) / (8 * k * a);
    sum += term;
  }
  sum *= small ? std::exp(-a) * (order == 0 ? 1 : a / 2) : 1 / std::sqrt(2 * pi * a);
  return order == 0 ? sum : std::copysign(sum, x);
}

} // namespace top::ir::interpreter

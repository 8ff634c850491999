// Sweeps each real function against long double. `test_codegen "[thorough]"` takes 50 times as
// many points, and prints the errors that docs/numerics.md lists.
#include "scalar/harness.h"
#include "support/buffers.h"

#include <cmath>
#include <numbers>

namespace top::test {
namespace {

using Real = long double;
using ir::Elementwise;
constexpr Real pi = std::numbers::pi_v<Real>;
constexpr Real infinity = std::numeric_limits<Real>::infinity();
constexpr Real undefined = std::numeric_limits<Real>::quiet_NaN();
/// Marks a point at which the reference itself cancels too much to judge by.
constexpr Real unknown = 0x1.234p-16000L;
constexpr std::array<Real, 8> bernoulli{1.L / 6,  -1.L / 30,     1.L / 42, -1.L / 30,
                                        5.L / 66, -691.L / 2730, 7.L / 6,  -3617.L / 510};

Real sumOrUnknown(Real a, Real b, Real limit) {
  return std::abs(a + b) * limit < std::abs(a) ? unknown : a + b;
}

Real erfInv(Real x) {
  const Real a = std::abs(x);
  if (a == 0 || !(a < 1)) return a == 0 ? x : x * (a == 1 ? infinity : undefined);
  Real y = a < 0.5 ? a : std::sqrt(-std::log1p(-a));
  for (int i = 0; i < 7; ++i) {
    const Real excess = a < 0.5 ? std::erf(y) - a : std::erfc(y) * std::log((1 - a) / std::erfc(y));
    y -= excess * std::exp(y * y) * std::sqrt(pi) / 2;
  }
  return std::copysign(y, x);
}

Real digamma(Real x) {
  if (x <= 0 && x == std::floor(x)) return undefined;
  Real rest = x < 0 ? -pi / std::tan(pi * (x - std::round(x))) : 0;
  if (x < 0) x = 1 - x;
  while (x < 20) rest -= 1 / x++;
  Real series = 0;
  for (int k = 8; k > 0; --k) series = (series + bernoulli[k - 1] / (2 * k)) / (x * x);
  return sumOrUnknown(std::log(x) - 0.5 / x - series, rest, 64);
}

Real zeta(Real s, Real q) {
  if (s == 1) return infinity;
  if (!(s > 1) || std::isnan(q) || (q <= 0 && s != std::floor(s))) return undefined;
  if (q <= 0 && q == std::floor(q)) return std::fmod(s, 2) == 1 ? undefined : infinity;
  if (q == infinity) return 0;
  if (q < -100 || (q < 0 && s > 100)) return unknown;
  Real negative = 0;
  while (q < 0) negative += std::pow(q++, -s);
  Real sum = 0;
  for (int k = 0; k < 30; ++k) sum += std::pow(q + k, -s);
  q += 30;
  Real term = std::pow(q, -s);
  sum += std::pow(q, 1 - s) / (s - 1) + term / 2;
  term *= q;
  for (int k = 1; k <= 8 && term != 0; ++k) {
    term *= (k == 1 ? s : (s + 2 * k - 3) * (s + 2 * k - 2)) / (q * q * (2 * k - 1) * 2 * k);
    sum += term * bernoulli[k - 1];
  }
  return sumOrUnknown(sum, negative, 1.1) == unknown || sumOrUnknown(negative, sum, 1.1) == unknown
             ? unknown
             : sum + negative;
}

Real polygamma(Real n, Real x) {
  if (n < 0 || n != std::floor(n)) return undefined;
  if (n == 0) return digamma(x);
  const Real sum = zeta(n + 1, x);
  if (sum == unknown || n > 1000 || (std::abs(sum) < 1e-4900L && n > 20)) return unknown;
  return (std::fmod(n, 2) == 1 ? 1 : -1) * std::tgamma(n + 1) * sum;
}

Real besselScaled(int order, Real x) {
  const Real a = std::abs(x);
  Real term = a < 30 ? std::exp(-a) * (order == 0 ? 1 : a / 2) : 1 / std::sqrt(2 * pi * a);
  Real sum = 0;
  for (int k = 1; k < 60; ++k) {
    sum += term;
    term *= a < 30 ? a * a / (4 * k * (k + order))
                   : ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * a);
  }
  return order == 0 ? sum : std::copysign(sum, x);
}

Real logaddexp(Real x, Real y) {
  if (std::isnan(x - y)) return x + y;
  // Below zero, the result is only as accurate as the larger of its two terms.
  if (std::max(x, y) < 0.25 && std::max(x, y) > -2 && x != 0 && y != 0) return unknown;
  return std::max(x, y) + std::log1p(std::exp(-std::abs(x - y)));
}

struct Range {
  double low;
  double high;
};

struct Function {
  Elementwise kind;
  Real (*reference)(Real, Real);
  /// Where points are dense, for each operand. All exponents are visited anyway.
  Range x;
  Range y = {};
  double limit = 2;
};

Real scaledErfc(Real x) {
  if (x < -100) return infinity;
  if (x > 100) {
    const Real u = 1 / (2 * x * x);
    return std::numbers::inv_sqrtpi_v<Real> / x * (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u))));
  }
  return std::exp(x * x) * (1 + std::fma(x, x, -(x * x))) * std::erfc(x);
}

#define UNARY(expression) [](Real x, Real) -> Real { return expression; }
#define BINARY(expression) [](Real x, Real y) -> Real { return expression; }

const std::vector<Function> functions{
    {Elementwise::sqrt, UNARY(std::sqrt(x)), {0, 4}, {}, 0.501},
    {Elementwise::rsqrt, UNARY(1 / std::sqrt(x)), {0, 4}},
    {Elementwise::cbrt, UNARY(std::cbrt(x)), {-8, 8}},
    {Elementwise::exp, UNARY(std::exp(x)), {-750, 750}},
    {Elementwise::exp2, UNARY(std::exp2(x)), {-1100, 1100}},
    {Elementwise::expm1, UNARY(std::expm1(x)), {-750, 750}},
    {Elementwise::log, UNARY(std::log(x)), {0, 8}},
    {Elementwise::log2, UNARY(std::log2(x)), {0, 8}},
    {Elementwise::log1p, UNARY(std::log1p(x)), {-1, 8}},
    {Elementwise::logistic, UNARY(1 / (1 + std::exp(-x))), {-750, 50}},
    {Elementwise::logaddexp, logaddexp, {-120, 120}, {-120, 120}},
    {Elementwise::pow, BINARY(std::pow(x, y)), {-4, 4}, {-2200, 2200}},
    {Elementwise::rem, BINARY(std::fmod(x, y)), {-1e9, 1e9}, {-9, 9}, 0},
    {Elementwise::sin, UNARY(std::sin(x)), {-3000, 3000}},
    {Elementwise::cos, UNARY(std::cos(x)), {-3000, 3000}},
    {Elementwise::tan, UNARY(std::tan(x)), {-3000, 3000}},
    {Elementwise::asin, UNARY(std::asin(x)), {-1, 1}},
    {Elementwise::acos, UNARY(std::acos(x)), {-1, 1}},
    {Elementwise::atan, UNARY(std::atan(x)), {-20, 20}},
    {Elementwise::atan2, BINARY(std::atan2(x, y)), {-4, 4}, {-4, 4}},
    {Elementwise::sinh, UNARY(std::sinh(x)), {-712, 712}},
    {Elementwise::cosh, UNARY(std::cosh(x)), {-712, 712}},
    {Elementwise::tanh, UNARY(std::tanh(x)), {-22, 22}},
    {Elementwise::asinh, UNARY(std::asinh(x)), {-20, 20}},
    {Elementwise::acosh, UNARY(std::acosh(x)), {1, 20}},
    {Elementwise::atanh, UNARY(std::atanh(x)), {-1, 1}},
    {Elementwise::erf, UNARY(std::erf(x)), {-7, 7}},
    {Elementwise::erfc, UNARY(std::erfc(x)), {-7, 28}},
    {Elementwise::erfcx, UNARY(scaledErfc(x)), {-28, 40}},
    {Elementwise::erf_inv, UNARY(erfInv(x)), {-1, 1}},
    {Elementwise::lgamma, UNARY(std::lgamma(x)), {-40, 40}}, // NOLINT(concurrency-mt-unsafe)
    {Elementwise::digamma, UNARY(digamma(x)), {-40, 40}},
    {Elementwise::polygamma, polygamma, {0, 200}, {-20, 200}},
    {Elementwise::zeta, zeta, {1, 200}, {-20, 200}},
    {Elementwise::bessel_i0e, UNARY(besselScaled(0, x)), {-40, 40}},
    {Elementwise::bessel_i1e, UNARY(besselScaled(1, x)), {-40, 40}},
};

Real lastPlace(DType dtype, Real value) {
  const int exponent = value == 0 ? -5000 : std::ilogb(value);
  return std::ldexp(1.L,
                    dtype == f32 ? std::max(exponent, -126) - 23 : std::max(exponent, -1022) - 52);
}

/// Infinite for a wrong NaN, infinity or sign of zero.
Real errorOf(DType dtype, Real actual, Real exact) {
  const Real nearest = decode(dtype, encode(dtype, exact));
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) && std::isnan(actual) ? 0 : infinity;
  if (std::isinf(nearest) || std::isinf(actual)) return actual == nearest ? 0 : infinity;
  if (actual == 0 && std::signbit(actual) != std::signbit(exact)) return infinity;
  return std::abs(actual - exact) / lastPlace(dtype, exact);
}

std::vector<Real> specialValues(DType dtype) {
  const uint64_t infinite = encode(dtype, infinity);
  const Real smallestNormal = dtype == f32 ? 0x1p-126 : 0x1p-1022;
  std::vector<Real> values{undefined};
  for (const Real a : {0.L, 0.5L, 1.L, 2.L, 3.L, 2.5L, 0x1p24L - 1, 0x1p53L, infinity,
                       smallestNormal, decode(dtype, 1), decode(dtype, infinite - 1),
                       1 + lastPlace(dtype, 1), 1 - lastPlace(dtype, 0.5)}) {
    values.push_back(a);
    values.push_back(-a);
  }
  return values;
}

uint64_t randomOperand(Random& random, DType dtype, Range range) {
  const Real within = random.real(range.low, range.high);
  const auto shrink = [&](int64_t most) {
    return std::ldexp(1.L, -static_cast<int>(random.integer(0, most)));
  };
  switch (random.integer(0, 9)) {
  case 0:
  case 1: return random.bits() >> (dtype == f32 ? 32 : 0);
  case 2: return encode(dtype, within / shrink(40));
  case 3: return encode(dtype, std::round(within * shrink(6)));
  case 4:
    return encode(dtype, std::round(within * shrink(6)) +
                             random.real(-1, 1) * shrink(dtype == f32 ? 24 : 53));
  case 5: return encode(dtype, std::round(within / shrink(25)) * pi / 2);
  case 6: return encode(dtype, within);
  default: return encode(dtype, within * shrink(12));
  }
}

std::vector<std::vector<uint64_t>> pointsFor(const Function& function, DType dtype, int count) {
  std::vector<std::vector<uint64_t>> operands(2);
  const std::vector<Real> special = specialValues(dtype);
  const bool binary = ir::infoOf(function.kind).arity == 2;
  for (const Real x : special) {
    for (const Real y : binary ? special : std::vector<Real>{0}) {
      operands[0].push_back(encode(dtype, x));
      operands[1].push_back(encode(dtype, y));
    }
  }
  Random random(static_cast<uint64_t>(function.kind));
  const bool slow = function.kind == Elementwise::zeta || function.kind == Elementwise::polygamma;
  for (int i = 0; i < (slow ? count / 5 : count); ++i) {
    operands[0].push_back(randomOperand(random, dtype, function.x));
    operands[1].push_back(binary ? randomOperand(random, dtype, function.y) : 0);
  }
  return operands;
}

void sweep(int count, bool print) {
  std::vector<std::unique_ptr<ScalarKernels>> compiled;
  for (const Machine& machine : machines()) {
    compiled.push_back(std::make_unique<ScalarKernels>(machine));
    for (const Function& function : functions)
      for (const DType dtype : {f32, f64}) compiled.back()->add(function.kind, dtype);
  }
  size_t kernel = 0;
  for (const Function& function : functions) {
    std::string row = fmt::format("| `{}` |", ir::stringifyElementwise(function.kind).str());
    for (const DType dtype : {f32, f64}) {
      const auto points = pointsFor(function, dtype, count);
      std::vector<Real> exact(points[0].size());
      for (size_t i = 0; i < exact.size(); ++i)
        exact[i] = function.reference(decode(dtype, points[0][i]), decode(dtype, points[1][i]));
      for (auto [machine, kernels] : llvm::zip(machines(), compiled)) {
        const std::vector<uint64_t> actual = kernels->run(kernel, points);
        Real worst = 0;
        size_t at = 0;
        for (size_t i = 0; i < exact.size(); ++i) {
          const Real error =
              exact[i] == unknown ? 0 : errorOf(dtype, decode(dtype, actual[i]), exact[i]);
          if (error > worst) std::tie(worst, at) = std::pair{error, i};
        }
        INFO(fmt::format("{} {} on {} at ({}, {}) gives {} for {}", row, to_string(dtype),
                         machine.arch + " " + machine.imitates,
                         static_cast<double>(decode(dtype, points[0][at])),
                         static_cast<double>(decode(dtype, points[1][at])),
                         static_cast<double>(decode(dtype, actual[at])),
                         static_cast<double>(exact[at])));
        CHECK(worst <= function.limit);
        row += fmt::format(" {:.2f} |", worst);
      }
      ++kernel;
    }
    if (print) fmt::print("{}\n", row);
  }
}

} // namespace

TEST_CASE("real functions are accurate over all exponents and at special values") {
  sweep(5000, false);
}

TEST_CASE("real functions are accurate on many more points", "[.][thorough]") {
  sweep(250000, true);
}

TEST_CASE("a function's bits do not depend on the vector length") {
  ScalarKernels scalars({"native", 0});
  ScalarKernels vectors({"native", 3});
  for (const Function& function : functions) {
    for (const DType dtype : {f32, f64}) {
      scalars.add(function.kind, dtype);
      vectors.add(function.kind, dtype);
    }
  }
  size_t kernel = 0;
  for (const Function& function : functions) {
    for (const DType dtype : {f32, f64}) {
      const auto points = pointsFor(function, dtype, 500);
      const auto same = [&](uint64_t a, uint64_t b) {
        return a == b || (std::isnan(decode(dtype, a)) && std::isnan(decode(dtype, b)));
      };
      INFO(ir::stringifyElementwise(function.kind).str() << ' ' << to_string(dtype));
      CHECK(std::ranges::equal(scalars.run(kernel, points), vectors.run(kernel, points), same));
      ++kernel;
    }
  }
}

} // namespace top::test

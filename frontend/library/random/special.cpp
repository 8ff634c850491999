// The series and the continued fractions are evaluated from their far ends, with a number of terms
// that depends only on the parameters' sizes. A test for convergence would stop early at whole
// parameters, where the value has converged and its derivative has not.
#include "library/random/special.h"

#include <top/autodiff.h>
#include <top/control.h>
#include <top/creation.h>
#include <top/custom.h>
#include <top/layout.h>
#include <top/numeric.h>
#include <top/reductions.h>
#include <top/special.h>

#include <cmath>
#include <numbers>

namespace top {
using namespace detail;

namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

/// Beyond this a parameter would need millions of terms.
constexpr double largest_parameter = 1e12;
/// From here on, Stirling's series has all digits with five terms.
constexpr double large = 15;

/// lgamma(a) - (a - 1/2) log a + a - log(2π) / 2
Array stirling_rest(const Array& a) {
  const Array z = 1 / (a * a);
  return (1.0 / 12 - z * (1.0 / 360 - z * (1.0 / 1260 - z * (1.0 / 1680 - z / 1188)))) / a;
}

Array terms_for(const Array& size, double fewest, double each_root) {
  return convert(fewest +
                     each_root *
                         sqrt(reduce_max(
                             flatten(where((size > 0) & (size <= largest_parameter), size, 0)), 0)),
                 i64);
}

/// The function of its arguments, with derivatives from `partials`. Reverse mode would store each
/// term.
template <class F, class Partials>
Array with_partials(F f, Partials partials, const Arrays& arguments) {
  const auto rule = [&](const Arrays& x, const Arrays& dx) {
    Array tangent = 0;
    for (auto [slope, change] : llvm::zip_equal(partials(x), dx)) tangent += slope * change;
    return std::pair(with_partials(f, partials, x), tangent);
  };
  return top::custom_jvp(f, rule)(arguments);
}

template <class F>
Array partial(F f, const Arrays& x, std::size_t which) {
  const auto along = [&](const Array& value) {
    Arrays moved = x;
    moved[which] = value;
    return f(moved);
  };
  return top::jvp(along, std::tuple(x[which]), std::tuple(ones_like(x[which]))).second;
}

Array incomplete_gamma(bool upper, const Array& a, const Array& given) {
  const Array is_edge = (given == 0) | isinf(given), x = where(is_edge, 1, given);
  const Array by_series = x < a + 1, terms = terms_for(a, 100, 10);
  const auto outward = [&](const Array& i, const Array& inner) {
    const Array k = convert(terms - i, f64);
    return where(by_series, 1 + inner * x / (a + k), x - a + 2 * k - 1 - k * (k - a) / inner);
  };
  const Array sum =
      top::fori_loop(0, terms, outward, where(by_series, 1, x - a + 2 * convert(terms, f64) + 1));
  const Array tail = exp(log_gamma_term(a, x)) * where(by_series, sum / a, 1 / sum);
  const Array mass = where(is_edge, convert((given == 0) == upper, f64),
                           where(by_series == upper, 1 - tail, tail));
  const Array is_limit =
      ((a == 0) & (given > 0)) | ((a == INFINITY) & (given >= 0) & ~isinf(given));
  return where(is_limit, (a == 0) != upper,
               mass * where((a > 0) & (a <= largest_parameter) & (given >= 0), 1.0, NAN));
}

Array gamma_mass(const char* name, bool upper, const Operand& shape, const Operand& point) {
  const auto f = [upper](const Arrays& x) { return incomplete_gamma(upper, x[0], x[1]); };
  const auto partials = [&](const Arrays& at) {
    const Array &a = at[0], &x = at[1];
    const Array density =
        where(isinf(x), 0, where(x == 0, pow(x, a - 1), exp(log_gamma_term(a, x)) / x));
    return Arrays{partial(f, at, 0), upper ? -density : density};
  };
  return in_doubles(name, shape.where(), {shape, point},
                    [&](const Arrays& x) { return with_partials(f, partials, x); });
}

Array incomplete_beta(const Arrays& given) {
  const Array is_edge = (given[2] == 0) | (given[2] == 1), point = where(is_edge, 0.5, given[2]);
  // The fraction converges quickly below the mean, and the mirror image serves above it.
  const Array mirrors = point > (given[0] + 1) / (given[0] + given[1] + 2);
  const Array a = where(mirrors, given[1], given[0]), b = where(mirrors, given[0], given[1]),
              x = where(mirrors, 1 - point, point);
  const Array terms = terms_for(minimum(a, b), 120, 6);
  const auto outward = [&](const Array& i, const Array& inner) {
    const Array m = convert(terms - 1 - i, f64),
                even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2));
    return 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / (1 + even / inner);
  };
  const Array tail = exp(log_beta_term(given[0], given[1], point)) /
                     (a * top::fori_loop(0, terms, outward, ones_like(x)));
  const Array is_valid =
      (minimum(a, b) > 0) & (maximum(a, b) <= largest_parameter) & (x >= 0) & (x <= 1);
  return where(is_edge, given[2] == 1, where(mirrors, 1 - tail, tail)) * where(is_valid, 1.0, NAN);
}

Array normal_quantile(const Array& probability) {
  const auto f = [](const Array& p) {
    // In the tails 2 p - 1 has lost the digits of p. There Newton's method finds x from its
    // logarithm.
    const Array mass = minimum(p, 1 - p), log_mass = log(mass);
    Array x = -sqrt(-2 * log_mass - log(-4 * pi * log_mass));
    for (int step = 0; step < 4; ++step)
      x -= (log_ndtr(x) - log_mass) * std::sqrt(pi / 2) * erfcx(-x / sqrt2);
    return where((mass > 0) & (mass < 0.05), where(p < 0.5, x, -x),
                 where(mass < 0, NAN, sqrt2 * erf_inv(2 * p - 1)));
  };
  const auto rule = [](const Array& p, const Array& dp) {
    const Array x = normal_quantile(p);
    return std::pair(x, dp * (std::sqrt(2 * pi) * exp(x * x / 2)));
  };
  return top::custom_jvp(f, rule)(probability);
}

} // namespace

Array detail::in_doubles(const char* name, Where where, Arrays operands,
                         llvm::function_ref<Array(const Arrays&)> formula) {
  return operation(name, where, [&] {
    const Type type = inexact(promote(operands));
    if (is_complex(type.dtype)) fail(ErrorKind::dtype_mismatch, "not defined for {}", type.dtype);
    Shape shape;
    for (const Array& operand : operands) shape = broadcast_shapes(shape, operand.shape());
    for (Array& operand : operands) operand = broadcast_to(convert(operand, f64), shape);
    return cast(formula(operands), type);
  });
}

Array detail::log_gamma_term(const Array& a, const Array& x) {
  const Array excess = (x - a) / a, log_ratio = where(abs(excess) < 0.5, log1p(excess), log(x / a));
  return where(a < large, a * log(x) - x - lgamma(a),
               a * (log_ratio - excess) + log(a / (2 * pi)) / 2 - stirling_rest(a));
}

Array detail::log_beta_term(const Array& a, const Array& b, const Array& x) {
  const Array n = a + b;
  return log_gamma_term(a, n * x) + log_gamma_term(b, n * (1 - x)) - log_gamma_term(n, n);
}

Array ndtr(const Operand& x) {
  return in_doubles("ndtr", x.where(), {x},
                    [](const Arrays& at) { return erfc(-at[0] / sqrt2) / 2; });
}

Array log_ndtr(const Operand& x) {
  return in_doubles("log_ndtr", x.where(), {x}, [](const Arrays& at) {
    const Array z = at[0] / sqrt2;
    return where(z > 0, log1p(-erfc(z) / 2), log(erfcx(-z) / 2) - z * z);
  });
}

Array ndtri(const Operand& p) {
  return in_doubles("ndtri", p.where(), {p},
                    [](const Arrays& at) { return normal_quantile(at[0]); });
}

Array gammainc(const Operand& a, const Operand& x) { return gamma_mass("gammainc", false, a, x); }
Array gammaincc(const Operand& a, const Operand& x) { return gamma_mass("gammaincc", true, a, x); }

Array betaln(const Operand& a, const Operand& b) {
  return in_doubles("betaln", a.where(), {a, b}, [](const Arrays& x) {
    const Array small = where(x[0] < x[1], x[0], x[1]), big = where(x[0] < x[1], x[1], x[0]),
                n = small + big;
    const Array ratio = small - small * log(n) - (big - 0.5) * log1p(small / big) +
                        stirling_rest(big) - stirling_rest(n);
    return where(small < 0, NAN,
                 lgamma(small) + where(big < large, lgamma(big) - lgamma(n), ratio));
  });
}

Array betainc(const Operand& a, const Operand& b, const Operand& x) {
  const auto partials = [](const Arrays& at) {
    const Array &p = at[0], &q = at[1], &point = at[2];
    const Array density = exp(xlogy(p - 1, point) + xlogy(q - 1, 1 - point) - betaln(p, q));
    const Array inner = exp(log_beta_term(p, q, point)) / (point * (1 - point));
    return Arrays{partial(incomplete_beta, at, 0), partial(incomplete_beta, at, 1),
                  where((point == 0) | (point == 1), density, inner)};
  };
  return in_doubles("betainc", a.where(), {a, b, x},
                    [&](const Arrays& at) { return with_partials(incomplete_beta, partials, at); });
}

} // namespace top

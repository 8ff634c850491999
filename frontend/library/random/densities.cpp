#include "core/floats.h"
#include "library/random/special.h"

#include <top/creation.h>
#include <top/densities.h>
#include <top/elementwise.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/nn.h>
#include <top/numeric.h>
#include <top/reductions.h>
#include <top/special.h>

#include <cmath>
#include <numbers>

namespace top::stats {
using namespace detail;

namespace {

using std::numbers::pi;

/// A product, since the derivative of a NaN that was merely selected is zero.
Array only_if(const Array& is_valid, const Array& x) {
  return x * where(is_valid, ones_like(x), NAN);
}

Array xlog1py(const Array& x, const Array& y) {
  return where((x == 0) & (y == -1), 0, x * log1p(y));
}

Array is_fraction(const Array& k) { return abs(k - floor(k)) > 0; }

/// In the upper tail, the mirror image has the digits.
Array log_mass_between(const Array& a, const Array& b) {
  const Array low = where(a > 0, -b, a), high = where(a > 0, -a, b);
  const Array below_high = where(high == INFINITY, 0, log_ndtr(high));
  return below_high + where(low == -INFINITY, 0, log(-expm1(log_ndtr(low) - below_high)));
}

/// The density that is `standard` in (x - loc) / scale.
template <class Standard, class... Shapes>
Array moved(const char* name, Standard standard, const Operand& x, const Array& loc,
            const Array& scale, const Shapes&... shapes) {
  return operation(name, x.where(), [&] {
    const Type type = inexact(promote({x, loc, scale, shapes...}));
    if (is_complex(type.dtype)) fail(ErrorKind::dtype_mismatch, "not defined for {}", type.dtype);
    // The terms of a shape parameter cancel, so those take double precision.
    const auto wide = [&](const Array& v) {
      return sizeof...(Shapes) > 0 ? convert(v, f64) : to_single_or_wider(cast(v, type));
    };
    return cast(only_if(scale > 0, standard((wide(x) - wide(loc)) / wide(scale), wide(shapes)...) -
                                       log(wide(scale))),
                type);
  });
}

} // namespace

Array norm::logpdf(const Operand& x, const Operand& loc, const Operand& scale) {
  const auto standard = [](const Array& z) { return -z * z / 2 - std::log(2 * pi) / 2; };
  return moved("stats::norm::logpdf", standard, x, loc, scale);
}

Array uniform::logpdf(const Operand& x, const Operand& loc, const Operand& scale) {
  const auto standard = [](const Array& z) { return where((z < 0) | (z > 1), -INFINITY, 0 * z); };
  return moved("stats::uniform::logpdf", standard, x, loc, scale);
}

Array expon::logpdf(const Operand& x, const Operand& loc, const Operand& scale) {
  const auto standard = [](const Array& z) { return where(z < 0, -INFINITY, -z); };
  return moved("stats::expon::logpdf", standard, x, loc, scale);
}

Array laplace::logpdf(const Operand& x, const Operand& loc, const Operand& scale) {
  const auto standard = [](const Array& z) { return -abs(z) - std::numbers::ln2; };
  return moved("stats::laplace::logpdf", standard, x, loc, scale);
}

Array logistic::logpdf(const Operand& x, const Operand& loc, const Operand& scale) {
  const auto standard = [](const Array& z) { return -2 * logaddexp(z / 2, -z / 2); };
  return moved("stats::logistic::logpdf", standard, x, loc, scale);
}

Array cauchy::logpdf(const Operand& x, const Operand& loc, const Operand& scale) {
  const auto standard = [](const Array& z) { return -2 * log(hypot(1, z)) - std::log(pi); };
  return moved("stats::cauchy::logpdf", standard, x, loc, scale);
}

Array gumbel_r::logpdf(const Operand& x, const Operand& loc, const Operand& scale) {
  const auto standard = [](const Array& z) { return where(isinf(z), -INFINITY, -z - exp(-z)); };
  return moved("stats::gumbel_r::logpdf", standard, x, loc, scale);
}

Array t::logpdf(const Operand& x, const Operand& df, const Operand& loc, const Operand& scale) {
  const auto standard = [](const Array& z, const Array& df) {
    return only_if(df > 0, -(df + 1) / 2 * log1p(z * z / df) - log(df) / 2 - betaln(df / 2, 0.5));
  };
  return moved("stats::t::logpdf", standard, x, loc, scale, df);
}

Array lognorm::logpdf(const Operand& x, const Operand& s, const Operand& loc,
                      const Operand& scale) {
  const auto standard = [](const Array& z, const Array& s) {
    return only_if(s > 0, where(z <= 0, -INFINITY,
                                -square(log(z) / s) / 2 - log(s * z) - std::log(2 * pi) / 2));
  };
  return moved("stats::lognorm::logpdf", standard, x, loc, scale, s);
}

Array truncnorm::logpdf(const Operand& x, const Operand& a, const Operand& b, const Operand& loc,
                        const Operand& scale) {
  const auto standard = [](const Array& z, const Array& a, const Array& b) {
    return only_if(a < b, where((z < a) | (z > b), -INFINITY,
                                -z * z / 2 - std::log(2 * pi) / 2 - log_mass_between(a, b)));
  };
  return moved("stats::truncnorm::logpdf", standard, x, loc, scale, a, b);
}

Array gamma::logpdf(const Operand& x, const Operand& a, const Operand& loc, const Operand& scale) {
  const auto standard = [](const Array& z, const Array& a) {
    return only_if(
        a > 0, where((z < 0) | isinf(z), -INFINITY,
                     where(z == 0, xlogy(a - 1, z) - lgamma(a), log_gamma_term(a, z) - log(z))));
  };
  return moved("stats::gamma::logpdf", standard, x, loc, scale, a);
}

Array loggamma::logpdf(const Operand& x, const Operand& c, const Operand& loc,
                       const Operand& scale) {
  const auto standard = [](const Array& z, const Array& c) {
    return only_if(c > 0, where(isinf(z), -INFINITY, c * z - exp(z) - lgamma(c)));
  };
  return moved("stats::loggamma::logpdf", standard, x, loc, scale, c);
}

Array beta::logpdf(const Operand& x, const Operand& a, const Operand& b, const Operand& loc,
                   const Operand& scale) {
  const auto standard = [](const Array& z, const Array& a, const Array& b) {
    return only_if((a > 0) & (b > 0), where((z < 0) | (z > 1), -INFINITY,
                                            xlogy(a - 1, z) + xlog1py(b - 1, -z) - betaln(a, b)));
  };
  return moved("stats::beta::logpdf", standard, x, loc, scale, a, b);
}

Array dirichlet::logpdf(const Operand& x, const Operand& alpha) {
  return in_doubles("stats::dirichlet::logpdf", x.where(), {x, alpha}, [&](const Arrays& at) {
    const Array &p = at[0], &a = at[1];
    const double slack = std::sqrt(dtypes::limits(to_inexact(x).dtype()).epsilon);
    const Array density = sum(xlogy(a - 1, p) - lgamma(a), -1) + lgamma(sum(a, -1));
    return only_if(all(a > 0, -1),
                   where(any(p < 0, -1) | (abs(sum(p, -1) - 1) > slack), -INFINITY, density));
  });
}

Array multivariate_normal::logpdf(const Operand& x, const Operand& mean,
                                  const Operand& covariance) {
  return operation("stats::multivariate_normal::logpdf", x.where(), [&] {
    const Array root = linalg::cholesky(cast(covariance, inexact(promote({x, mean, covariance}))));
    if (is_complex(root.dtype()))
      fail(ErrorKind::dtype_mismatch, "not defined for {}", root.dtype());
    const Array z = linalg::triangular_solve(root, expand_dims(x - mean, -1), {.lower = true});
    return -sum(square(z), {-2, -1}) / 2 - sum(log(extract_diag(root)) + std::log(2 * pi) / 2, -1);
  });
}

Array bernoulli::logpmf(const Operand& k, const Operand& p) {
  return in_doubles("stats::bernoulli::logpmf", k.where(), {k, p}, [](const Arrays& at) {
    const Array &outcome = at[0], &chance = at[1];
    return only_if(
        (chance >= 0) & (chance <= 1) & ~isnan(outcome),
        where(outcome == 1, log(chance), where(outcome == 0, log1p(-chance), -INFINITY)));
  });
}

Array poisson::logpmf(const Operand& k, const Operand& rate) {
  return in_doubles("stats::poisson::logpmf", k.where(), {k, rate}, [](const Arrays& at) {
    const Array &count = at[0], &mean = at[1];
    const Array mass = where(count == 0, -mean, log_gamma_term(count, mean) - log(count));
    return only_if(mean >= 0, where((count < 0) | is_fraction(count), -INFINITY, mass));
  });
}

Array randint::logpmf(const Operand& k, const Operand& low, const Operand& high) {
  return in_doubles("stats::randint::logpmf", k.where(), {k, low, high}, [](const Arrays& at) {
    const Array &value = at[0], &first = at[1], &end = at[2];
    return only_if(
        (first < end) & ~isnan(value),
        where((value < first) | (value >= end) | is_fraction(value), -INFINITY, -log(end - first)));
  });
}

Array categorical::logpmf(const Operand& k, const Operand& logits) {
  return operation("stats::categorical::logpmf", k.where(), [&] {
    if (!is_integer(k.dtype()))
      fail(ErrorKind::dtype_mismatch, "needs integers, but got {}", k.spec());
    const Array is_chosen = expand_dims(k, -1) == arange(logits.shape(-1));
    return where(any(is_chosen, -1), sum(where(is_chosen, log_softmax(logits), 0), -1), -INFINITY);
  });
}

} // namespace top::stats

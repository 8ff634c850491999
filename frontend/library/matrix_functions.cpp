// The functions of `top::linalg` that are made of the others.
#include "library/floats.h"
#include "library/library.h"
#include "library/matrices.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/custom.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/numeric.h>
#include <top/products.h>
#include <top/reductions.h>
#include <top/shapes.h>

#include <cmath>

namespace top::linalg {
using namespace detail;

namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// What rounding can make of a zero singular value, relative to the largest.
Array rounding_level(const Operand& a) {
  const DType dtype = real_dtype(to_single_or_wider(as_matrices(a)).dtype());
  return Operand(Dim::max(a.shape(-2), a.shape(-1))) * limits_of(dtype).epsilon;
}

/// The largest along the last axis of numbers that are not negative, or 0 if there are none.
Array largest_of(const Array& x) {
  const Array largest = reduce_max(x, -1);
  return where(largest < 0, 0, largest);
}

Array is_negligible(const Array& s, const Array& rtol) {
  return s <= expand_dims(convert(rtol, s.dtype()) * largest_of(s), -1);
}

Array rank_from(const Array& s, const Array& rtol) { return sum(!is_negligible(s, rtol), -1); }

/// 1 / s, as a column, with zeros for what is negligible.
Array reciprocals(const Array& s, const Array& rtol) {
  const Array dropped = is_negligible(s, rtol);
  return expand_dims(where(dropped, 0, 1 / where(dropped, 1, s)), -1);
}

// The derivatives of the pseudoinverse are Golub and Pereyra's, for a rank that stays the same.
// Unlike those of the singular vectors, they do not divide by the gaps between singular values.

Array pseudoinverse(const Array& matrix, const Array& tolerance) {
  const auto compute = [](const Array& a, const Array& rtol) {
    const auto [u, s, vh] = svd(a, Mode::reduced);
    return matmul(adjoint(vh), reciprocals(s, rtol) * adjoint(u));
  };
  const auto rule = [](const Array& a, const Array& rtol, const Array& da, const Array&) {
    const Array p = pseudoinverse(a, rtol);
    // The tall case, in an order that makes no square of the longer side.
    const auto change = [](const Array& x, const Array& inverse, const Array& dx) {
      const Array left = matmul(matmul(inverse, adjoint(inverse)), adjoint(dx));
      const Array moved = matmul(inverse, dx);
      const Array right = adjoint(moved) - matmul(matmul(inverse, x), adjoint(moved));
      return left + matmul(right - moved - matmul(left, x), inverse);
    };
    return std::pair(p, a.shape(-2) < a.shape(-1)
                            ? adjoint(change(adjoint(a), adjoint(p), adjoint(da)))
                            : change(a, p, da));
  };
  return top::custom_jvp(compute, rule)(matrix, tolerance);
}

Array least_squares(const Array& matrix, const Array& rhs, const Array& tolerance) {
  const auto compute = [](const Array& a, const Array& b, const Array& rtol) {
    const auto [u, s, vh] = svd(a, Mode::reduced);
    return matmul(adjoint(vh), reciprocals(s, rtol) * matmul(adjoint(u), b));
  };
  const auto rule = [](const Array& a, const Array& b, const Array& rtol, const Array& da,
                       const Array& db, const Array&) {
    const Array x = least_squares(a, b, rtol);
    const Array p = pseudoinverse(a, rtol);
    const Array tilt = matmul(adjoint(p), matmul(adjoint(da), b - matmul(a, x)));
    const Array drift = matmul(adjoint(da), matmul(adjoint(p), x));
    return std::pair(x, drift + matmul(p, db - matmul(da, x) + tilt - matmul(a, drift)));
  };
  return top::custom_jvp(compute, rule)(matrix, rhs, tolerance);
}

/// The Padé approximant to the exponential, of an odd degree.
Array pade(const Array& a, int degree) {
  std::vector<double> c{1};
  for (int k = 0; k < degree; ++k)
    c.push_back(c[k] * (degree - k) / ((2.0 * degree - k) * (k + 1)));
  const Array a2 = matmul(a, a), a4 = matmul(a2, a2), a6 = matmul(a4, a2);
  // The terms from c[first] on, in steps of two.
  const auto series = [&](int first) {
    const auto three = [&](int k) { return c[k] * a2 + c[k + 2] * a4 + c[k + 4] * a6; };
    const Array low = c[first] * identity_like(a) + three(first + 2);
    return degree > 7 ? low + matmul(a6, three(first + 8)) : low;
  };
  const Array even = series(0), odd = matmul(a, series(1));
  return solve(even - odd, even + odd);
}

// Higham, "The scaling and squaring method for the matrix exponential revisited" (2005), gives the
// norms up to which each approximant is exact to rounding.
Array exponential(const Operand& a, std::optional<std::int64_t> max_squarings) {
  return operation("linalg::expm", a.where(), [&] {
    if (max_squarings.value_or(0) < 0)
      fail(ErrorKind::invalid_argument, "max_squarings is {}, which is negative", *max_squarings);
    const DType dtype = as_square(a).dtype();
    const Array x = to_single_or_wider(a);
    const bool is_double = real_dtype(x.dtype()) == f64;
    const Array norm = expand_dims(stop_gradient(matrix_norm(x, 1)), {-2, -1});
    const Array needed = maximum(ceil(log2(norm / (is_double ? 5.37 : 3.92))), 0);
    const Array fits = max_squarings ? needed <= *max_squarings : isfinite(needed);
    const Array squarings = where(fits, needed, 0);

    using State = std::pair<Array, Array>;
    const auto unfinished = [](const State& state) { return any(state.second > 0); };
    const auto square = [](const State& state) {
      const auto& [power, left] = state;
      // A matrix that is done must not overflow while the others go on.
      const Array factor = where(left > 0, power, 0);
      return State(where(left > 0, matmul(factor, factor), power), left - 1);
    };
    WhileOptions options;
    if (max_squarings) options.max_steps = *max_squarings;
    const State first(pade(x * exp2(-squarings), is_double ? 13 : 7), convert(squarings, i32));
    const Array power = top::while_loop(unfinished, square, first, options).first;
    return convert(where(fits, power, not_a_number), dtype);
  });
}

} // namespace

Svd truncated_svd(const Operand& a, const Operand& threshold, const TruncationOptions& options) {
  // Outside a trace, the rank is read between the two steps.
  const Arrays whole = operations("linalg::truncated_svd", a.where(), [&] {
    if (a.rank() != 2 || threshold.rank() != 0) {
      fail(ErrorKind::rank_mismatch, "takes one matrix and a scalar, but got {} and {}", a.spec(),
           threshold.spec());
    }
    if (options.max_rank.position.value_or(0) < 0)
      fail(ErrorKind::invalid_argument, "max_rank is {}, which is negative",
           *options.max_rank.position);
    const auto [u, s, vh] = svd(a, Mode::reduced);
    // NaN is kept, so that it shows.
    return Arrays{u, s, vh,
                  sum(!(s <= (options.relative ? threshold * largest_of(s) : Array(threshold))))};
  });
  const Dim most = whole[1].shape(0);
  const Dim rank =
      dynamic_size({whole[3], a.where()}, Dim::min(most, options.max_rank.position.value_or(most)));
  const Arrays kept = operations("linalg::truncated_svd", a.where(), [&] {
    const auto cut = [&](const Array& x, std::int64_t axis) {
      return wrap(builder().sliceAxis(value(x), axis, 0, rank));
    };
    return Arrays{cut(whole[0], 1), cut(whole[1], 0), cut(whole[2], 0)};
  });
  return {kept[0], kept[1], kept[2]};
}

Array pinv(const Operand& a, const Operand& rtol) {
  return operation("linalg::pinv", a.where(), [&] { return pseudoinverse(as_matrices(a), rtol); });
}

Array pinv(const Operand& a) {
  return operation("linalg::pinv", a.where(), [&] { return pinv(a, 10 * rounding_level(a)); });
}

Array matrix_rank(const Operand& a, const Operand& rtol) {
  return operation("linalg::matrix_rank", a.where(), [&] { return rank_from(svdvals(a), rtol); });
}

Array matrix_rank(const Operand& a) {
  return operation("linalg::matrix_rank", a.where(),
                   [&] { return matrix_rank(a, rounding_level(a)); });
}

Lstsq lstsq(const Operand& a, const Operand& b, const Operand& rcond) {
  const Arrays results = operations("linalg::lstsq", a.where(), [&] {
    const System system(a, b);
    const Array x = least_squares(system.a, system.b, rcond);
    const Array s = svdvals(system.a);
    const Array residuals = sum(squared_magnitude(system.b - matmul(system.a, x)), -2);
    return Arrays{system.solution(x), residuals, rank_from(s, rcond), s};
  });
  return {results[0], results[1], results[2], results[3]};
}

Lstsq lstsq(const Operand& a, const Operand& b) {
  const Arrays results = operations("linalg::lstsq", a.where(), [&] {
    const auto [x, residuals, rank, s] = lstsq(a, b, rounding_level(System(a, b).a));
    return Arrays{x, residuals, rank, s};
  });
  return {results[0], results[1], results[2], results[3]};
}

Array matrix_power(const Operand& a, std::int64_t exponent) {
  return operation("linalg::matrix_power", a.where(), [&] {
    (void)as_square(a);
    Array power = exponent < 0 ? inv(a) : Array(a);
    Array product;
    for (; exponent != 0; exponent /= 2) {
      if (exponent % 2 != 0) product = product.is_null() ? power : matmul(product, power);
      if (exponent / 2 != 0) power = matmul(power, power);
    }
    return product.is_null() ? identity_like(a) : product;
  });
}

Array expm(const Operand& a) { return exponential(a, std::nullopt); }
Array expm(const Operand& a, std::int64_t max_squarings) { return exponential(a, max_squarings); }

Array matrix_norm(const Operand& a, MatrixNorm kind) {
  return operation("linalg::matrix_norm", a.where(), [&] {
    return kind == MatrixNorm::nuclear ? sum(svdvals(a), -1) : norm(as_matrices(a), {-2, -1});
  });
}
Array matrix_norm(const Operand& a) { return matrix_norm(a, MatrixNorm::frobenius); }

Array matrix_norm(const Operand& a, double order) {
  return operation("linalg::matrix_norm", a.where(), [&] {
    const double size = std::abs(order);
    if (size != 1 && size != 2 && !std::isinf(size))
      fail(ErrorKind::invalid_argument, "the order must be ±1, ±2 or ±infinity, not {}", order);
    const Array sizes = size == 2 ? svdvals(a) : sum(abs(as_matrices(a)), size == 1 ? -2 : -1);
    return order > 0 ? largest_of(sizes) : min(sizes, -1);
  });
}

} // namespace top::linalg

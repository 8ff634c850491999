// The functions of `top::linalg` that are made of the others.
#include "core/floats.h"
#include "core/operation.h"
#include "core/scaling.h"
#include "library/linalg/matrices.h"

#include <top/autodiff.h>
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

/// What rounding can make of a zero singular value, relative to the largest.
Array rounding_level(const Operand& a) {
  const DType dtype = real_dtype(to_single_or_wider(as_matrices(a)).dtype());
  return Operand(Dim::max(a.shape(-2), a.shape(-1))) * dtypes::limits(dtype).epsilon;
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

/// Matrices in a precision and a unit in which their singular values are finite.
struct InRange {
  explicit InRange(const Array& a) : matrices(to_single_or_wider(as_matrices(a))) {
    unit = maximum(unit_for(largest_part(matrices, {-2, -1})), 1);
    matrices = scaled(matrices, 1 / unit);
  }

  Array matrices, unit;
};

/// The relative size up to which singular values are dropped.
struct Cutoff {
  Array rtol;
  /// Whether the caller has chosen it, so that it may drop more than rounding errors.
  bool is_chosen;
};

// The derivatives of the pseudoinverse are Golub and Pereyra's, for a rank that stays the same.
// Unlike those of the singular vectors, they do not divide by the gaps between singular values.

/// The tangent of the rank-truncated part of `a`, for use in those formulas. The truncated singular
/// values are zero at `a` but not near it, which matters to second derivatives.
Array kept_change(const Array& a, const Array& p, const Array& rtol, const Array& da) {
  const auto correct = [&] {
    const bool is_wide = a.shape(-2) < a.shape(-1);
    const auto chain = [&](const Array& x, const Array& y, const Array& z) {
      return is_wide ? matmul(matmul(x, y), z) : matmul(x, matmul(y, z));
    };
    const Array rest = a - chain(a, p, a);
    const Array dropped = rest - stop_gradient(rest);
    return da + chain(adjoint(p), adjoint(da), dropped) + chain(dropped, adjoint(da), adjoint(p));
  };
  return top::cond(any(is_negligible(svdvals(a), rtol)), correct, [&] { return da; });
}

/// Those formulas do not hold where more than rounding errors is dropped. The derivative of the
/// SVD does.
Array unless_truncated(const Array& a, const Cutoff& cutoff, const Array& by_formula,
                       llvm::function_ref<Array()> by_svd) {
  if (!cutoff.is_chosen) return by_formula;
  const Array s = svdvals(a);
  const Array truncates =
      any(is_negligible(s, cutoff.rtol) & !is_negligible(s, 10 * rounding_level(a)), -1);
  return top::cond(
      any(truncates), [&] { return where(expand_dims(truncates, {-2, -1}), by_svd(), by_formula); },
      [&] { return by_formula; });
}

Array pseudoinverse(const Array& matrix, const Cutoff& cutoff) {
  const auto compute = [](const Array& a, const Array& rtol) {
    const auto [u, s, vh] = svd(a, Mode::reduced);
    return matmul(adjoint(vh), reciprocals(s, rtol) * adjoint(u));
  };
  const auto rule = [&](const Array& a, const Array& rtol, const Array& given, const Array&) {
    const Cutoff same{rtol, cutoff.is_chosen};
    const Array p = pseudoinverse(a, same);
    const Array da = kept_change(a, p, rtol, given);
    // The formula for a tall m by n matrix, associated so that no m by m product is formed.
    const auto change = [](const Array& x, const Array& inverse, const Array& dx) {
      const Array left = matmul(matmul(inverse, adjoint(inverse)), adjoint(dx));
      const Array moved = matmul(inverse, dx);
      const Array right = adjoint(moved) - matmul(matmul(inverse, x), adjoint(moved));
      return left + matmul(right - moved - matmul(left, x), inverse);
    };
    const Array dp = a.shape(-2) < a.shape(-1)
                         ? adjoint(change(adjoint(a), adjoint(p), adjoint(da)))
                         : change(a, p, da);
    const auto by_svd = [&] {
      const auto of_matrix = [&](const Array& m) { return compute(m, rtol); };
      return top::jvp(of_matrix, std::tuple(a), std::tuple(given)).second;
    };
    return std::pair(p, unless_truncated(a, same, dp, by_svd));
  };
  return top::custom_jvp(compute, rule)(matrix, cutoff.rtol);
}

Array least_squares(const Array& matrix, const Array& rhs, const Cutoff& cutoff) {
  const auto compute = [](const Array& a, const Array& b, const Array& rtol) {
    const auto [u, s, vh] = svd(a, Mode::reduced);
    return matmul(adjoint(vh), reciprocals(s, rtol) * matmul(adjoint(u), b));
  };
  const auto rule = [&](const Array& a, const Array& b, const Array& rtol, const Array& given,
                        const Array& db, const Array&) {
    const Cutoff same{rtol, cutoff.is_chosen};
    const Array x = least_squares(a, b, same);
    const Array p = pseudoinverse(a, same);
    const Array da = kept_change(a, p, rtol, given);
    const Array tilt = matmul(adjoint(p), matmul(adjoint(da), b - matmul(a, x)));
    const Array drift = matmul(adjoint(da), matmul(adjoint(p), x));
    const Array dx = drift + matmul(p, db - matmul(da, x) + tilt - matmul(a, drift));
    const auto by_svd = [&] {
      const auto of_matrix = [&](const Array& m) { return compute(m, b, rtol); };
      return top::jvp(of_matrix, std::tuple(a), std::tuple(given)).second + matmul(p, db);
    };
    return std::pair(x, unless_truncated(a, same, dx, by_svd));
  };
  return top::custom_jvp(compute, rule)(matrix, rhs, cutoff.rtol);
}

Array pinv_with(const Array& a, const Cutoff& cutoff) {
  const auto [matrices, unit] = InRange(a);
  return convert(scaled(pseudoinverse(matrices, cutoff), 1 / unit), as_matrices(a).dtype());
}

Arrays lstsq_with(const System& system, const Cutoff& cutoff) {
  const DType dtype = system.a.dtype();
  const auto [a, unit] = InRange(system.a);
  const Array b = to_single_or_wider(system.b);
  const Array x = least_squares(a, b, cutoff);
  const Array s = svdvals(a);
  return {system.solution(convert(scaled(x, 1 / unit), dtype)),
          convert(sum(squared_magnitude(b - matmul(a, x)), -2), real_dtype(dtype)),
          rank_from(s, cutoff.rtol), convert(s * squeeze(unit, -1), real_dtype(dtype))};
}

/// A condition number that is NaN for a matrix without one comes from dividing by a zero pivot.
Array unless_singular(const Array& a, const Array& condition) {
  return where(isnan(condition) & ~any(isnan(a), {-2, -1}), INFINITY, condition);
}

} // namespace

Svd truncated_svd(const Operand& a, const Operand& threshold, const TruncationOptions& options) {
  // Two operations, so that an eager call can read the rank from the first and use it as a static
  // size in the second.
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
  return operation("linalg::pinv", a.where(), [&] { return pinv_with(a, {rtol, true}); });
}

Array pinv(const Operand& a) {
  return operation("linalg::pinv", a.where(),
                   [&] { return pinv_with(a, {10 * rounding_level(a), false}); });
}

Array matrix_rank(const Operand& a, const Operand& rtol) {
  return operation("linalg::matrix_rank", a.where(),
                   [&] { return rank_from(svdvals(InRange(a).matrices), rtol); });
}

Array matrix_rank(const Operand& a) {
  return operation("linalg::matrix_rank", a.where(),
                   [&] { return matrix_rank(a, rounding_level(a)); });
}

Lstsq lstsq(const Operand& a, const Operand& b, const Operand& rcond) {
  const Arrays results = operations("linalg::lstsq", a.where(),
                                    [&] { return lstsq_with(System(a, b), {rcond, true}); });
  return {results[0], results[1], results[2], results[3]};
}

Lstsq lstsq(const Operand& a, const Operand& b) {
  const Arrays results = operations("linalg::lstsq", a.where(), [&] {
    const System system(a, b);
    return lstsq_with(system, {rounding_level(system.a), false});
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

Array cond(const Operand& a, double order) {
  return operation("linalg::cond", a.where(), [&] {
    if (std::abs(order) != 2)
      return unless_singular(a, matrix_norm(as_square(a), order) * matrix_norm(inv(a), order));
    const Array s = svdvals(InRange(a).matrices), largest = s(ellipsis, 0), least = s(ellipsis, -1);
    return unless_singular(a, convert(order > 0 ? largest / least : least / largest,
                                      real_dtype(as_matrices(a).dtype())));
  });
}

Array cond(const Operand& a, MatrixNorm kind) {
  return operation("linalg::cond", a.where(), [&] {
    return unless_singular(a, matrix_norm(as_square(a), kind) * matrix_norm(inv(a), kind));
  });
}

Polar polar(const Operand& a, PolarSide side) {
  const Arrays both = operations("linalg::polar", a.where(), [&] {
    const auto [u, s, vh] = svd(a, Mode::reduced);
    // Through the unitary factor alone, the derivative exists at repeated singular values.
    const Array unitary = matmul(u, vh);
    const Array p =
        side == PolarSide::right ? matmul(adjoint(unitary), a) : matmul(a, adjoint(unitary));
    return Arrays{unitary, (p + adjoint(p)) / 2};
  });
  return {both[0], both[1]};
}

Array diagonal(const Operand& a, std::int64_t offset) {
  return operation("linalg::diagonal", a.where(), [&] { return extract_diag(a, offset); });
}

Array block_diag(const Arrays& blocks, Where where) {
  return operation("linalg::block_diag", where, [&] {
    Arrays rows;
    Dim width = 0, before = 0;
    for (const Array& block : blocks) {
      if (block.rank() > 2)
        fail(ErrorKind::rank_mismatch, "a block has at most two axes, but one is {}", block.spec());
      rows.push_back(block.rank() == 2 ? block : reshape(block, {1, block.size()}));
      width += rows.back().shape(1);
    }
    for (Array& row : rows) {
      const Dim own = row.shape(1);
      row = pad(row, {{}, {before, width - before - own}});
      before += own;
    }
    return rows.empty() ? zeros({0, 0}) : concatenate(rows);
  });
}

} // namespace top::linalg

#include "core/floats.h"
#include "core/operation.h"
#include "core/scaling.h"
#include "library/linalg/matrices.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/custom.h>
#include <top/elementwise.h>
#include <top/ir/matrices.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/products.h>
#include <top/reductions.h>
#include <top/statistics.h>

namespace top::linalg {
using namespace detail;

namespace {

struct Elimination {
  explicit Elimination(const Array& a) {
    const auto [packed, swaps, order] = builder().lu(value(a));
    factors = wrap(packed);
    permutation = wrap(order);
    pivots = extract_diag(factors);
    parity = convert(1 - 2 * (sum(wrap(swaps) != iota(i32, {a.shape(-1)}), -1) & 1), a.dtype());
  }

  Array factors, permutation, pivots;
  Array parity; ///< The sign of the permutation.
};

/// Numbers as fractions times powers of two, such that every running product of the fractions is
/// near 1.
struct Factors {
  explicit Factors(const Array& x) {
    const Array orders = binary_order(x);
    const Array running = round(cumsum(orders, -1));
    std::vector<Padding> shift(x.rank());
    shift.back() = {1, -1};
    exponents = running - pad(running, shift);
    fractions = times_power_of_two(x, -exponents);
  }

  Array fractions, exponents;
};

Array determinant_of(const Elimination& e) {
  const Factors pivots(e.pivots);
  const Array fraction = e.parity * prod(pivots.fractions, -1);
  return times_power_of_two(fraction, sum(pivots.exponents, -1));
}

/// The adjugate of an upper triangle, without a division. That of a leading block gives the next:
///   adj [T u; 0 d] = [d adj(T), -adj(T) u; 0, det(T)]
Array adjugate_by_bordering(const Array& upper) {
  const Dim n = upper.shape(-1);
  const Array index = iota(i32, {n});
  using State = std::pair<Array, Array>;
  const auto border = [&](const State& state, const std::tuple<Array, Array, Array>& next) {
    const auto& [adjugate, determinant] = state;
    const auto& [j, column, corner] = next;
    const Array last = where(index == j, expand_dims(determinant, -1),
                             -sum(adjugate * expand_dims(column, -2), -1));
    const Array grown =
        where(index == j, expand_dims(last, -1), adjugate * expand_dims(corner, {-2, -1}));
    return std::pair(State(grown, determinant * corner), none);
  };
  const Array diagonal = extract_diag(upper);
  const std::tuple columns(index, moveaxis(triu(upper, 1), -1, 0), moveaxis(diagonal, -1, 0));
  const State empty(zeros_like(upper), ones_like(sum(diagonal, -1)));
  return top::scan(border, empty, columns).first.first;
}

/// The cofactors of the matrix with its rows permuted, L D U, where D holds the pivots.
Array cofactors_of(const Elimination& e) {
  const Dim n = e.factors.shape(-1);
  // Nothing is divided by the last pivot, so that higher derivatives hold if only that is zero.
  const Array is_last = iota(i32, {n}) == Operand(n - 1);
  const Array vanishes = (e.pivots == 0) & !is_last;
  const Array pivots = where(vanishes, 1, e.pivots);
  const Array upper = where(expand_dims(is_last, -1), identity_like(e.factors),
                            triu(e.factors) / expand_dims(where(is_last, 1, pivots), -1));

  const Array singular = any(vanishes, -1);
  const Array inverse = triangular_solve(upper, identity_like(upper), {.unit_diagonal = true});
  const Array adjugate = top::cond(
      any(singular),
      [&] { return where(expand_dims(singular, {-2, -1}), adjugate_by_bordering(upper), inverse); },
      [&] { return Array(inverse); });

  // For each pivot, the product of the others.
  const auto [fractions, exponents] = Factors(pivots);
  const Array inner = where(is_last, 1, fractions);
  const Array last = sum(where(is_last, fractions, 0), -1, true);
  const Array others = times_power_of_two(prod(inner, -1, true) * where(is_last, 1, last / inner),
                                          sum(exponents, -1, true) - exponents);
  return triangular_solve(e.factors, expand_dims(others, -1) * matrix_transpose(adjugate),
                          {.lower = true, .transpose_a = true, .unit_diagonal = true});
}

/// The factors have no derivative at a singular matrix, but the determinant has.
Array by_elimination(const Array& matrix) {
  const auto compute = [](const Array& a) { return determinant_of(Elimination(a)); };
  const auto rule = [](const Array& a, const Array& da) {
    const Elimination e(a);
    const Array rows = wrap(ir::matrices::pickRows(value(da), value(e.permutation)));
    return std::pair(determinant_of(e), e.parity * sum(cofactors_of(e) * rows, {-2, -1}));
  };
  return top::custom_jvp(compute, rule)(matrix);
}

/// For 2 or 3 rows. A polynomial has its derivatives of every order at any matrix.
Array by_minors(const Array& x) {
  const auto at = [&](int i, int j) { return x(ellipsis, i, j); };
  const auto minor = [&](int row, int i, int j) {
    return at(row, i) * at(row + 1, j) - at(row, j) * at(row + 1, i);
  };
  if (x.shape(-1) == 2) return minor(0, 0, 1);
  return at(0, 0) * minor(1, 1, 2) - at(0, 1) * minor(1, 0, 2) + at(0, 2) * minor(1, 0, 1);
}

/// The determinant by minors. It falls back on scaled rows only where the plain formula fails,
/// since scaling a row can make its small entries underflow.
Array by_scaled_minors(const Array& x) {
  const Array units = unit_for(largest_part(x, -1));
  const Array each = squeeze(units, -1);
  // Undoes the largest and the smallest row scale together: their product may be in range where
  // either alone would overflow or underflow the result.
  const Array low = min(each, -1), high = max(each, -1);
  Array safe = by_minors(scaled(x, 1 / units));
  const Array opposed = (low < 1) & (high > 1);
  safe = scaled(scaled(safe, where(opposed, low * high, low)), where(opposed, 1, high));
  if (x.shape(-1) == 3) {
    const auto unit = [&](int row) { return each(ellipsis, row); };
    safe = scaled(safe, clip(unit(0), minimum(unit(1), unit(2)), maximum(unit(1), unit(2))));
  }

  const Array plain = by_minors(x);
  const dtypes::Limits limits = dtypes::limits(units.dtype());
  const Array underflows = (abs(plain) < limits.smallest / limits.epsilon) & (low < 1);
  return where(underflows, plain + stop_gradient(safe - plain),
               where(isfinite(plain), plain, safe));
}

} // namespace

Array det(const Operand& a) {
  return operation("linalg::det", a.where(), [&] {
    const Array x = as_square(a);
    const Array wide = to_single_or_wider(x);
    if (x.shape(-1) == 0 || x.shape(-1) == 1) return prod(x, {-2, -1});
    const bool is_small = x.shape(-1) == 2 || x.shape(-1) == 3;
    return cast(is_small ? by_scaled_minors(wide) : by_elimination(wide), Type::of(x));
  });
}

Slogdet slogdet(const Operand& a) {
  const Arrays results = operations("linalg::slogdet", a.where(), [&] {
    const DType dtype = as_square(a).dtype();
    const Elimination e(to_single_or_wider(a));
    return Arrays{convert(e.parity * prod(sign(e.pivots), -1), dtype),
                  convert(sum(log(abs(e.pivots)), -1), real_dtype(dtype))};
  });
  return {results[0], results[1]};
}

} // namespace top::linalg

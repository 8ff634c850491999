// Tridiagonal systems, as one scan down the rows and one back. Each step works on the whole batch.
#include <top/ir/matrices.h>

#include <cfloat>

namespace top::ir::matrices {
namespace {

using Kind = Elementwise;

/// An equation: its three coefficients from the current column on, and its right sides.
using Row = std::array<Val, 4>;

/// From (what is left of a row, the next row) to (what is left of one, the other as a row of U).
Values eliminateRow(Builder& b, mlir::ValueRange values) {
  const Row current{b(values[0]), b(values[1]), b(values[0]).like(0), b(values[2])};
  const Row next{b(values[3]), b(values[4]), b(values[5]), b(values[6])};
  const Val swaps = pivotSize(next[0]) > pivotSize(current[0]);
  Row pivot, other;
  for (size_t i = 0; i < pivot.size(); ++i) {
    const Val condition = alongBatch(swaps, next[i]);
    pivot[i] = b.select(condition, next[i], current[i]);
    other[i] = b.select(condition, current[i], next[i]);
  }
  const Val factor =
      other[0] / b.select(eq(pivot[0], pivot[0].like(0)), pivot[0].like(1), pivot[0]);
  Values results;
  for (size_t i = 1; i < pivot.size(); ++i)
    results.push_back(other[i] - alongBatch(factor, pivot[i]) * pivot[i]);
  llvm::append_range(results, pivot);
  return results;
}

/// `pivot`, unless `numerator` over it would overflow. Then it is `least`, or as much as it takes.
Val perturbed(Val pivot, Val numerator, Val least) {
  Builder& b = pivot.builder();
  const double tiny = real_dtype(pivot.dtype()) == f64 ? DBL_MIN : FLT_MIN;
  const Val needed = pivotSize(numerator) * tiny;
  const Val size = apply(Kind::max, apply(Kind::max, least, needed), needed.like(tiny));
  const Val replacement = b.convert(b.select(realPart(pivot) < 0, -size, size), pivot.dtype());
  return b.select(eq(pivot, pivot.like(0)) | (pivotSize(pivot) < needed),
                  apply(Kind::stop_gradient, replacement), pivot);
}

} // namespace

TridiagonalSolution solveTridiagonal(Val lower, Val diagonal, Val upper, Val rhs, bool perturbs) {
  Builder& b = rhs.builder();
  const int64_t axis = rhs.rank() - 2;
  const Dim n = rowsOf(rhs);
  // A row of zeros follows the last, so that each step gives one row of U.
  const auto byRows = [&](Val x, Dim length) {
    const Shape low(x.rank());
    Shape high = low;
    high[axis] = length - x.shape()[axis];
    return b.moveAxis(b.pad(x, b.scalar(x.dtype(), 0), low, high), axis, 0);
  };
  Values first, others{byRows(lower, n)};
  for (const Val x : {diagonal, upper, rhs}) {
    const Val rows = byRows(x, n + 1);
    first.push_back(b.reshape(b.sliceAxis(rows, 0, 0, 1), rows.shape().drop_front()));
    others.push_back(b.sliceAxis(rows, 0, 1, n + 1));
  }
  const Values forward = b.scan(first, others, n, /*reverse=*/false,
                                [&](mlir::ValueRange values) { return eliminateRow(b, values); });
  const mlir::ValueRange u = mlir::ValueRange(forward).drop_front(first.size());

  Val least;
  if (perturbs) {
    const Val sizes = apply(Kind::max, apply(Kind::max, pivotSize(b(u[0])), pivotSize(b(u[1]))),
                            pivotSize(b(u[2])));
    least = b.reduce(Combiner::max, sizes, 0) * (sizes.dtype() == f64 ? DBL_EPSILON : FLT_EPSILON);
  }
  const auto substitute = [&](mlir::ValueRange values) -> Values {
    const Val next = b(values[0]), afterNext = b(values[1]), sides = b(values[5]);
    const auto coefficient = [&](size_t i) { return alongBatch(b(values[2 + i]), sides); };
    const Val rest = sides - coefficient(1) * next - coefficient(2) * afterNext;
    const Val x = rest / (perturbs ? perturbed(coefficient(0), rest, alongBatch(least, sides))
                                   : coefficient(0));
    return {x, next, x};
  };
  const Val zeros = b.zeros(first.back().getType());
  const Values backward = b.scan({zeros, zeros}, u, n, /*reverse=*/true, substitute);
  return {.x = b.moveAxis(backward[2], 0, axis), .pivots = b.moveAxis(u[0], 0, axis)};
}

} // namespace top::ir::matrices

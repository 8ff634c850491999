// `eigh` and `svd` without LAPACK, by Jacobi's cyclic method. A loop visits each pair of rows and
// rotates them, so the amount of code does not depend on the size. Each matrix has the identity to
// its right, which the same rotations turn into the vectors.
#include "expand/composites.h"
#include "kernel/index.h"

#include <top/ir/matrices.h>

namespace top::codegen {
namespace {

using namespace ir::matrices;
using ir::Builder;
using ir::Elementwise;
using ir::Val;
using ir::Values;

/// Convergence is quadratic, and takes six to ten sweeps.
constexpr int mostSweeps = 40;

Val magnitude(Val x) { return ir::apply(Elementwise::abs, x); }
Val root(Val x) { return ir::apply(Elementwise::sqrt, x); }
Val sumOfRows(Val x) { return x.builder().reduce(ir::Combiner::add, x, x.rank() - 1); }

/// `x` times `factors`, which are for its first axes.
Val times(Val factors, Val x) { return alongBatch(x.builder().convert(factors, x.dtype()), x) * x; }

Val phaseOf(Val x) {
  return x.builder().select(eq(x, x.like(0)), x.like(1), ir::apply(Elementwise::sign, x));
}

Values placeOf(Val matrix, int64_t axis, Val number) {
  Values starts(matrix.rank(), number.like(0));
  starts[axis] = number;
  return starts;
}

/// One row or column, with its axis kept.
Val line(Val matrix, int64_t axis, Val number) {
  Shape sizes = matrix.shape();
  sizes[axis] = 1;
  return matrix.builder().dynamicSlice(matrix, placeOf(matrix, axis, number), sizes);
}

/// What the largest element is scaled to. Sums of squares stay finite, and small elements have the
/// most room.
double headroom(Val x) { return real_dtype(x.dtype()) == f32 ? 0x1p50 : 0x1p498; }

/// Matrices scaled so that their largest element is near `headroom`. One that is not finite becomes
/// zeros.
struct Normalized {
  Val finite, scale, matrix;

  Normalized(Val input, bool withIdentity) : finite(allFinite(input)) {
    Builder& b = input.builder();
    const int64_t last = input.rank() - 1;
    matrix = zeroUnless(alongBatch(finite, input), input);
    scale = exactScale(b.reduce(ir::Combiner::max, pivotSize(matrix), {last - 1, last}));
    matrix = times(1 / scale, matrix) * headroom(input);
    if (!withIdentity) return;
    const Val square =
        b.zeros(b.arrayType(input.dtype(), batched(input, {rowsOf(input), rowsOf(input)})));
    matrix = b.concatenate({matrix, identityLike(square)}, last);
  }

  [[nodiscard]] Val restored(Val values) const {
    return notANumberUnless(finite, times(scale, values / headroom(values)));
  }
};

/// The unitary map of two rows that makes the Hermitian [[first, both], [both*, second]] diagonal.
struct Rotation {
  Val needed, cosine, sine;

  Rotation(Val first, Val second, Val both, double tolerance) {
    Builder& b = both.builder();
    const dtypes::Limits limits = dtypes::limits(first.dtype());
    const Val size = magnitude(both), ratio = (second - first) / (2 * size);
    const Val noise = tolerance * limits.epsilon * root(magnitude(first)) * root(magnitude(second));
    const Val length =
        b.select(magnitude(ratio) * limits.epsilon > 1, magnitude(ratio), root(1 + ratio * ratio));
    const Val tangent = zeroUnless(size > noise + limits.smallest / limits.epsilon,
                                   1 / (ratio + b.select(ratio < 0, -length, length)));
    needed = magnitude(tangent) > 0;
    cosine = 1 / root(1 + tangent * tangent);
    sine = times(cosine * tangent, phaseOf(both));
  }

  /// Applies the rotation to the rows `p` and `q`, or its adjoint to those columns.
  [[nodiscard]] Val turn(Val matrix, int64_t axis, Val p, Val q) const {
    Builder& b = matrix.builder();
    const Val x = line(matrix, axis, p), y = line(matrix, axis, q);
    const Val s = axis == matrix.rank() - 1 ? conjugate(sine) : sine;
    const Val half =
        b.dynamicUpdateSlice(matrix, times(cosine, x) - times(s, y), placeOf(matrix, axis, p));
    return b.dynamicUpdateSlice(half, times(conjugate(s), x) + times(cosine, y),
                                placeOf(matrix, axis, q));
  }
};

/// Rotates each pair of rows, and with `bothSides` of columns, until no matrix needs it.
Val sweep(Val matrix, bool bothSides,
          llvm::function_ref<Rotation(Val matrix, Val p, Val q)> rotationFor) {
  Builder& b = matrix.builder();
  const Dim n = rowsOf(matrix);
  const auto visitPair = [&](mlir::ValueRange state) -> Values {
    const Val p = b(state[2]), q = b(state[3]);
    const Rotation rotation = rotationFor(b(state[0]), p, q);
    Val turned = rotation.turn(b(state[0]), matrix.rank() - 2, p, q);
    if (bothSides) turned = rotation.turn(turned, matrix.rank() - 1, p, q);
    const Val isInRow = q + 1 < b.size(n, i32);
    return {turned, b(state[1]) | rotation.needed, b.select(isInRow, p, p + 1),
            b.select(isInRow, q + 1, p + 2)};
  };
  const Val never = b.zeros(b.arrayType(bool_, batched(matrix, {})));
  const auto goesOn = [&](mlir::ValueRange state) -> Values {
    return {b.reduce(ir::Combiner::any, state[1], ir::otherAxes(never.rank(), {}))};
  };
  // A matrix that has converged stays as it is, so that on a GPU it need not wait for the others.
  const auto visitAll = [&](mlir::ValueRange state) -> Values {
    const Values after = b.scan({state[0], never, b.scalar(i32, 0), b.scalar(i32, 1)}, {},
                                n * (n - 1) / 2, /*reverse=*/false, visitPair);
    const Val runs = b(state[1]), sweeps = b(state[2]) + 1;
    Values next{after[0], b(after[1]) & (sweeps < mostSweeps), sweeps};
    if (never.type().getNumElements() != 1)
      for (auto [value, old] : llvm::zip_equal(next, state))
        value =
            b.select(b.broadcast(runs, b(old).shape(), ir::otherAxes(runs.rank(), {})), value, old);
    return next;
  };
  return b(
      b.whileLoop({matrix, ~never, b.zeros(b.arrayType(i32, never.shape()))}, goesOn, visitAll)[0]);
}

/// The values in order, and the rows that belong to them.
std::pair<Val, Val> ordered(Val values, Val rows, Elementwise comesBefore) {
  Builder& b = values.builder();
  const int64_t axis = values.rank() - 1;
  const Values sorted =
      b.sort({values, b.iota(i32, values.shape(), axis)}, axis,
             [&](mlir::ValueRange x) { return Values{b.apply(comesBefore, {x[0], x[1]})}; });
  return {b(sorted[0]), pickRows(rows, b(sorted[1]))};
}

} // namespace

std::array<Val, 2> eighByRotations(Val input, bool wantsVectors) {
  const Dim n = rowsOf(input);
  const Normalized given(hermitianFromLower(input), wantsVectors);
  const Val diagonal = sweep(given.matrix, /*bothSides=*/true, [](Val matrix, Val p, Val q) {
    const auto element = [&](Val i, Val j) {
      return matrix.builder().reshape(
          line(line(matrix, matrix.rank() - 2, i), matrix.rank() - 1, j), batched(matrix, {}));
    };
    return Rotation(realPart(element(p, p)), realPart(element(q, q)), element(p, q), 2);
  });
  const auto [values, rows] =
      ordered(realPart(diagonalAt(columnRange(diagonal, 0, n), 0)), diagonal, Elementwise::lt);
  return {given.restored(values),
          wantsVectors ? notANumberUnless(given.finite, adjoint(columnRange(rows, n, 2 * n)))
                       : Val()};
}

// One-sided: the rotations make the rows orthogonal, and their lengths are the values.
std::array<Val, 3> svdByRotations(Val input, bool full, bool wantsVectors) {
  const Dim k = rowsOf(input), m = columnsOf(input);
  if (k > m) {
    const auto [u, values, vh] = svdByRotations(adjoint(input), full, wantsVectors);
    return {wantsVectors ? adjoint(vh) : Val(), values, wantsVectors ? adjoint(u) : Val()};
  }
  Builder& b = input.builder();
  const Normalized given(input, wantsVectors);
  const auto inner = [&](Val x, Val y) {
    return sumOfRows(columnRange(x, 0, m) * conjugate(columnRange(y, 0, m)));
  };
  const Val orthogonal = sweep(given.matrix, /*bothSides=*/false, [&](Val matrix, Val p, Val q) {
    const auto gram = [&](Val i, Val j) {
      return b.reshape(
          inner(line(matrix, matrix.rank() - 2, i), line(matrix, matrix.rank() - 2, j)),
          batched(matrix, {}));
    };
    return Rotation(realPart(gram(p, p)), realPart(gram(q, q)), gram(p, q),
                    2 * std::sqrt(estimate(m)));
  });
  const auto [lengths, rows] =
      ordered(root(realPart(inner(orthogonal, orthogonal))), orthogonal, Elementwise::gt);
  const Val values = given.restored(lengths);
  if (!wantsVectors) return {Val(), values, Val()};

  // Dividing by the lengths would leave no direction for a value of 0. Reflections find one.
  const auto [q, r] =
      qrByReflections(adjoint(columnRange(rows, 0, m)) * (1 / headroom(input)), full ? m : k);
  const Val phases = phaseOf(diagonalAt(r, 0));
  const Val u = adjoint(times(phases, columnRange(rows, m, m + k)));
  return {notANumberUnless(given.finite, u), values, notANumberUnless(given.finite, adjoint(q))};
}

} // namespace top::codegen

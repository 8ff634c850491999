// Cholesky factors and triangular solves, as scans that each find one row for the whole batch.
// A large matrix has an outer scan over blocks of rows, which puts most of the work into matrix
// products. The amount of code does not depend on the size.
#include "expand/composites.h"

#include <limits>

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Elementwise;
using ir::Val;
using ir::Values;

constexpr int64_t blockRows = 32;

// Below the entry points, a matrix is [batch, rows, columns].
constexpr int64_t rowAxis = 1;
constexpr int64_t columnAxis = 2;

bool isLarge(Dim size) { return size.is_static() && size >= 4 * blockRows; }

Val indexAlong(Val array, int64_t axis) { return array.builder().iota(i32, array.shape(), axis); }
Val transposed(Val matrix) { return matrix.builder().transpose(matrix, {0, columnAxis, rowAxis}); }
Val conjugate(Val x) { return is_complex(x.dtype()) ? ir::apply(Elementwise::conj, x) : x; }
Val realPart(Val x) { return is_complex(x.dtype()) ? ir::apply(Elementwise::real, x) : x; }
Val zeroUnless(Val keep, Val x) { return x.builder().select(keep, x, x.like(0)); }

Val product(Val a, Val b) { return a.builder().dot(a, b, {{columnAxis}, {rowAxis}, {0}, {0}}); }

Values placeOf(int64_t axis, Val start) {
  Values starts(3, start.like(0));
  starts[axis] = start;
  return starts;
}

Val take(Val matrix, int64_t axis, Val start, int64_t count) {
  Shape sizes = matrix.shape();
  sizes[axis] = count;
  return matrix.builder().dynamicSlice(matrix, placeOf(axis, start), sizes);
}

/// Starts from zeros, and fills in `count` rows at a time with what `rowsAt(start, sofar)` gives.
Val fillRows(Builder& builder, ir::ArrayType type, int64_t count, bool reverse,
             llvm::function_ref<Val(Val, Val)> rowsAt) {
  const Dim steps = type.getShape()[rowAxis] / count;
  const Val starts = builder.iota(i32, {steps}, 0) * static_cast<double>(count);
  const auto step = [&](mlir::ValueRange arguments) -> Values {
    const Val sofar = builder(arguments[0]);
    const Val start = builder(arguments[1]);
    const Val rows = rowsAt(start, sofar);
    return {builder.dynamicUpdateSlice(sofar, rows, placeOf(rowAxis, start))};
  };
  return builder(builder.scan({builder.zeros(type)}, {starts}, steps, reverse, step)[0]);
}

/// Solves for `count` rows at a time, which divides the size.
Val solve(Val matrix, Val rhs, bool lower, bool unitDiagonal, int64_t count) {
  Builder& builder = matrix.builder();
  return fillRows(builder, rhs.type(), count, !lower, [&](Val start, Val x) {
    const Val rows = take(matrix, rowAxis, start, count);
    const Val column = indexAlong(rows, columnAxis);
    const Val solved = lower ? column < start : column >= start + static_cast<double>(count);
    const Val known = product(zeroUnless(solved, rows), x);
    const Val rest = take(rhs, rowAxis, start, count) - known;
    const Val diagonal = take(rows, columnAxis, start, count);
    if (count > 1) return solve(diagonal, rest, lower, unitDiagonal, 1);
    return unitDiagonal ? rest : rest / builder.broadcastTo(diagonal, rest.shape());
  });
}

/// The transposed factor of the matrix whose transpose is `input`, since rows are quicker to
/// write than columns. A failure leaves NaN on the diagonal.
Val factor(Val input, int64_t count) {
  Builder& builder = input.builder();
  return fillRows(builder, input.type(), count, /*reverse=*/false, [&](Val start, Val upper) {
    const Val known = product(conjugate(transposed(take(upper, columnAxis, start, count))), upper);
    const Val rest = take(input, rowAxis, start, count) - known;
    Val diagonal = take(rest, columnAxis, start, count);
    Val rows;
    if (count > 1) {
      diagonal = factor(diagonal, 1);
      rows = solve(conjugate(transposed(diagonal)), rest, /*lower=*/true, false, 1);
    } else {
      const Val pivot = realPart(diagonal);
      const Val root = builder.select(pivot > 0, ir::apply(Elementwise::sqrt, pivot),
                                      pivot.like(std::numeric_limits<double>::quiet_NaN()));
      diagonal = builder.convert(root, input.dtype());
      rows = rest / builder.broadcastTo(diagonal, rest.shape());
    }
    rows = zeroUnless(indexAlong(rows, columnAxis) >= start, rows);
    return builder.dynamicUpdateSlice(rows, diagonal, placeOf(columnAxis, start));
  });
}

/// Gives `array` one batch axis, and `rows` more rows and `columns` more columns of zeros.
Val padded(Val array, Dim rows, Dim columns) {
  Builder& builder = array.builder();
  const ir::ShapeRef shape = array.shape();
  const Val matrices = builder.reshape(
      array, {element_count(shape.drop_back(2)), shape[shape.size() - 2], shape.back()});
  return builder.pad(matrices, builder.scalar(array.dtype(), 0), {0, 0, 0}, {0, rows, columns});
}

Val cropped(Val matrices, ir::ShapeRef shape) {
  Builder& builder = matrices.builder();
  const Shape limits{matrices.shape()[0], shape[shape.size() - 2], shape.back()};
  return builder.reshape(builder.slice(matrices, {0, 0, 0}, limits), shape);
}

/// How a square matrix is divided into blocks.
struct Blocking {
  int64_t rows;
  Dim padding;

  explicit Blocking(Dim size) : rows(isLarge(size) ? blockRows : 1), padding(-size % rows) {}

  /// The matrix, continued to a whole number of blocks by the identity.
  [[nodiscard]] Val extend(Val square) const {
    const Val matrix = padded(square, padding, padding);
    if (padding == 0) return matrix;
    const Val row = indexAlong(matrix, rowAxis);
    const Val isNew = row >= static_cast<double>(square.shape().back());
    return matrix.builder().select(isNew & eq(row, indexAlong(matrix, columnAxis)), matrix.like(1),
                                   matrix);
  }
};

} // namespace

Val expandTriangularSolve(Val matrix, Val rhs, bool lower, bool unitDiagonal) {
  const Blocking blocking(matrix.shape().back());
  const Val extended = blocking.extend(matrix);
  return cropped(
      solve(extended, padded(rhs, blocking.padding, 0), lower, unitDiagonal, blocking.rows),
      rhs.shape());
}

Val expandCholesky(Val input) {
  Builder& builder = input.builder();
  const Blocking blocking(input.shape().back());
  const Val lower = transposed(factor(transposed(blocking.extend(input)), blocking.rows));

  const Val real = realPart(lower);
  const Val failed = builder.reduce(ir::Combiner::any, ne(real, real), {rowAxis, columnAxis});
  const Val row = indexAlong(lower, rowAxis);
  const Val inTriangle = row >= indexAlong(lower, columnAxis);
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const Val spoiled = builder.broadcast(failed, lower.shape(), {0});
  const Val result = builder.select(spoiled, builder.full(lower.type(), {nan, nan}), lower);
  return cropped(zeroUnless(inTriangle, result), input.shape());
}

} // namespace top::codegen

#include "builder/elimination.h"

#include <limits>

namespace top::ir::matrices {

using Kind = Elementwise;

Shape batched(Val matrix, ShapeRef sizes) {
  Shape shape = matrix.shape().drop_back(2).vec();
  llvm::append_range(shape, sizes);
  return shape;
}

Val conjugate(Val x) { return is_complex(x.dtype()) ? apply(Kind::conj, x) : x; }
Val realPart(Val x) { return is_complex(x.dtype()) ? apply(Kind::real, x) : x; }
Val zeroUnless(Val keep, Val x) { return x.builder().select(keep, x, x.like(0)); }

Val notANumber(Val like) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  return like.builder().full(like.type(), {nan, nan});
}

Val alongBatch(Val x, Val like) {
  return x.builder().broadcast(x, like.shape(), leadingAxes(x.rank()));
}

Val notANumberUnless(Val succeeded, Val x) {
  return x.builder().select(alongBatch(succeeded, x), x, notANumber(x));
}

Val allFinite(Val matrix) {
  Val finite = apply(Kind::is_finite, realPart(matrix));
  if (is_complex(matrix.dtype()))
    finite = finite & apply(Kind::is_finite, apply(Kind::imag, matrix));
  return matrix.builder().reduce(Combiner::all, finite, {rowAxis(matrix), columnAxis(matrix)});
}

Val transposed(Val matrix) {
  return matrix.builder().moveAxis(matrix, rowAxis(matrix), columnAxis(matrix));
}

Val matmul(Val x, Val y) {
  const Axes batch = leadingAxes(rowAxis(x));
  return x.builder().dot(x, y, {{columnAxis(x)}, {rowAxis(y)}, batch, batch});
}

Val depthIn(Val matrix) {
  const Val rows = rowNumbers(matrix);
  return rows - columnNumbers(matrix);
}

Val identityLike(Val matrix) {
  const Val depth = depthIn(matrix);
  return matrix.builder().convert(eq(depth, depth.like(0)), matrix.dtype());
}

Val diagonalAt(Val matrix, int depth) {
  const Val depths = depthIn(matrix);
  return matrix.builder().reduce(Combiner::add, zeroUnless(eq(depths, depths.like(depth)), matrix),
                                 rowAxis(matrix));
}

Val hermitianFromLower(Val matrix) {
  Builder& b = matrix.builder();
  const Val depth = depthIn(matrix);
  const Val lower = is_complex(matrix.dtype())
                        ? b.select(depth > 0, matrix, b.convert(realPart(matrix), matrix.dtype()))
                        : matrix;
  return b.select(depth >= 0, lower, adjoint(matrix));
}

Val movedAlong(Val x, int64_t axis, int distance) {
  Shape low(x.rank()), high(x.rank());
  low[axis] = distance;
  high[axis] = -distance;
  return x.builder().pad(x, x.builder().scalar(x.dtype(), 0), low, high);
}

Val rowRange(Val matrix, Dim start, Dim limit) {
  return matrix.builder().sliceAxis(matrix, rowAxis(matrix), start, limit);
}

Val columnRange(Val matrix, Dim start, Dim limit) {
  return matrix.builder().sliceAxis(matrix, columnAxis(matrix), start, limit);
}

Val resized(Val matrix, Dim rows, Dim columns) {
  if (rows <= rowsOf(matrix) && columns <= columnsOf(matrix))
    return columnRange(rowRange(matrix, 0, rows), 0, columns);
  Builder& b = matrix.builder();
  const Shape low(matrix.rank());
  Shape high = low;
  high[rowAxis(matrix)] = rows - rowsOf(matrix);
  high[columnAxis(matrix)] = columns - columnsOf(matrix);
  return b.pad(matrix, b.scalar(matrix.dtype(), 0), low, high);
}

Val inEachColumn(Val vector, Dim columns) {
  Shape shape = vector.shape().vec();
  shape.push_back(columns);
  return vector.builder().broadcast(vector, shape, leadingAxes(vector.rank()));
}

Val inEachRow(Val vector, Dim rows) {
  Shape shape = vector.shape().vec();
  shape.insert(shape.end() - 1, rows);
  Axes axes = leadingAxes(vector.rank());
  ++axes.back();
  return vector.builder().broadcast(vector, shape, axes);
}

Val pickRows(Val matrix, Val numbers) {
  Builder& b = matrix.builder();
  if (rowsOf(matrix) == 0)
    return b.zeros(
        matrix.type().withShape(batched(matrix, {numbers.shape().back(), columnsOf(matrix)})));
  const Axes batch = leadingAxes(rowAxis(matrix));
  Shape sizes(matrix.rank(), 1);
  sizes.back() = columnsOf(matrix);
  for (const int64_t axis : batch)
    if (matrix.shape()[axis] == 0) sizes[axis] = 0;
  return b.gather(matrix, inEachColumn(numbers, 1),
                  {.window = {columnAxis(matrix)},
                   .collapsed = {rowAxis(matrix)},
                   .operandBatch = batch,
                   .indexBatch = batch,
                   .indexed = {rowAxis(matrix)}},
                  sizes);
}

Val pivotSize(Val x) {
  const Val size = apply(Kind::abs, realPart(x));
  return is_complex(x.dtype()) ? size + apply(Kind::abs, apply(Kind::imag, x)) : size;
}

Values factorsOfEmpty(Builder& builder, mlir::Operation* op) {
  const int64_t rank = typeOf(op->getOperand(0)).getRank();
  // The only results that need not be empty are a permutation and a complete orthogonal factor, and
  // each is the identity.
  return llvm::map_to_vector(op->getResults(), [&](mlir::Value result) -> mlir::Value {
    const ArrayType type = typeOf(result);
    if (type.getRank() == rank) return identityLike(builder.zeros(type));
    return builder.iota(type.getDtype(), type.getShape(), type.getRank() - 1);
  });
}

} // namespace top::ir::matrices

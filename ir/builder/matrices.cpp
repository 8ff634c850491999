#include <top/ir/matrices.h>

#include <limits>

namespace top::ir::matrices {
namespace {

using Kind = Elementwise;

int64_t rowAxis(Val matrix) { return matrix.rank() - 2; }
int64_t columnAxis(Val matrix) { return matrix.rank() - 1; }
Axes leadingAxes(int64_t count) { return llvm::to_vector<4>(llvm::seq(count)); }
Val rowNumbers(Val matrix) { return matrix.builder().iota(i32, matrix.shape(), rowAxis(matrix)); }
Val columnNumbers(Val matrix) {
  return matrix.builder().iota(i32, matrix.shape(), columnAxis(matrix));
}
Val spread(Val x, Val like) { return x.builder().broadcastTo(x, like.shape()); }

/// Row or column `index`, still as a matrix.
Val line(Val matrix, int64_t axis, Val index) {
  Values starts(matrix.rank(), index.like(0));
  starts[axis] = index;
  Shape sizes = matrix.shape().vec();
  sizes[axis] = 1;
  return matrix.builder().dynamicSlice(matrix, starts, sizes);
}
Val rowAt(Val matrix, Val index) { return line(matrix, rowAxis(matrix), index); }
Val columnAt(Val matrix, Val index) { return line(matrix, columnAxis(matrix), index); }

/// Combines the rows of a matrix into one.
Val overRows(Combiner combiner, Val matrix) {
  Builder& b = matrix.builder();
  return b.reshape(b.reduce(combiner, matrix, rowAxis(matrix)),
                   batched(matrix, {1, columnsOf(matrix)}));
}

/// The first of the largest elements from `k` on, or `k` if there is a NaN among them.
Val pivotOf(Val column, Val k) {
  Builder& b = column.builder();
  const Val rows = rowNumbers(column);
  const Val sizes = pivotSize(column);
  const Val candidates = b.select(rows >= k, sizes, sizes.like(-1));
  const Val isLargest = eq(candidates, spread(overRows(Combiner::max, candidates), candidates));
  const Val none = b.size(rowsOf(column), i32);
  const Val first = overRows(Combiner::min, b.select(isLargest, rows, none));
  return b.select(eq(first, none), k, first);
}

Val swapRows(Val matrix, Val k, Val pivot) {
  Builder& b = matrix.builder();
  const Val rows = rowNumbers(matrix);
  const Val chosen = pickRows(matrix, b.reshape(pivot, batched(matrix, {1})));
  return b.select(
      eq(rows, k), spread(chosen, matrix),
      b.select(eq(rows, spread(pivot, matrix)), spread(rowAt(matrix, k), matrix), matrix));
}

/// (1 - coefficient v v^H) matrix
Val reflected(Val matrix, Val v, Val coefficient) {
  const Val weights = overRows(Combiner::add, spread(conjugate(v), matrix) * matrix);
  return matrix - spread(v, matrix) * spread(spread(coefficient, weights) * weights, matrix);
}

/// The Householder vector that `column` holds below row `k`.
Val vectorIn(Val column, Val k) {
  const Val rows = rowNumbers(column);
  return column.builder().select(eq(rows, k), column.like(1), zeroUnless(rows > k, column));
}

/// Step `k` of `reflect`.
Values reflectColumn(Val matrix, Val k) {
  Builder& b = matrix.builder();
  const Val column = columnAt(matrix, k);
  const Val rows = rowNumbers(column);
  const Val head = rowAt(column, k);
  const Val sizes = zeroUnless(rows >= k, apply(Kind::abs, column));
  // Dividing by the largest element keeps the squares in range.
  const Val largest = apply(Kind::stop_gradient, overRows(Combiner::max, sizes));
  const Val unit = b.select(largest > 0, largest, largest.like(1));
  const Val scaled = sizes / spread(unit, sizes);
  const Val isDone =
      overRows(Combiner::all, (rows <= k) | eq(column, column.like(0))) & eq(head, conjugate(head));
  const Val squares = b.select(isDone, unit.like(1), overRows(Combiner::add, scaled * scaled));
  const Val length = unit * apply(Kind::sqrt, squares);
  const Val target = b.convert(b.select(realPart(head) < 0, length, -length), matrix.dtype());

  const Val coefficient = zeroUnless(~isDone, (target - head) / target);
  const Val v = vectorIn(column / spread(head - target, column), k);
  const Val stored = b.select(
      rows > k, v, b.select(eq(rows, k), spread(b.select(isDone, head, target), column), column));
  const Val columns = columnNumbers(matrix);
  return {b.select(columns > k, reflected(matrix, v, conjugate(coefficient)),
                   b.select(eq(columns, k), spread(stored, matrix), matrix)),
          b.reshape(coefficient, batched(matrix, {}))};
}

} // namespace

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

Val hermitianFromLower(Val matrix) {
  Builder& b = matrix.builder();
  const Val depth = depthIn(matrix);
  const Val lower = is_complex(matrix.dtype())
                        ? b.select(depth > 0, matrix, b.convert(realPart(matrix), matrix.dtype()))
                        : matrix;
  return b.select(depth >= 0, lower, adjoint(matrix));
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

std::array<Val, 3> eliminate(Val input) {
  Builder& b = input.builder();
  const auto step = [&](mlir::ValueRange values) -> Values {
    const Val k = b(values[2]);
    const Val p = pivotOf(columnAt(b(values[0]), k), k);
    const Val matrix = swapRows(b(values[0]), k, p);
    const Val column = columnAt(matrix, k);
    const Val pivot = rowAt(column, k);
    const Val divisor = b.select(eq(pivot, pivot.like(0)), pivot.like(1), pivot);
    const Val factors = spread(column / spread(divisor, column), matrix);
    const Val rest = matrix - factors * spread(rowAt(matrix, k), matrix);
    const Val columns = columnNumbers(matrix);
    const Val changes = (rowNumbers(matrix) > k) & (columns >= k);
    return {b.select(changes, b.select(eq(columns, k), factors, rest), matrix),
            swapRows(b(values[1]), k, p), b.reshape(p, batched(input, {}))};
  };
  const Dim steps = Dim::min(rowsOf(input), columnsOf(input));
  const Val order = b.iota(i32, batched(input, {rowsOf(input), 1}), rowAxis(input));
  const Values results =
      b.scan({input, order}, {b.iota(i32, {steps}, 0)}, steps, /*reverse=*/false, step);
  return {b(results[0]), b.moveAxis(results[2], 0, rowAxis(input)),
          b.reshape(results[1], batched(input, {rowsOf(input)}))};
}

std::array<Val, 2> reflect(Val input) {
  Builder& b = input.builder();
  const Dim steps = Dim::min(rowsOf(input), columnsOf(input));
  const Values results =
      b.scan({input}, {b.iota(i32, {steps}, 0)}, steps, /*reverse=*/false,
             [&](mlir::ValueRange values) { return reflectColumn(b(values[0]), b(values[1])); });
  return {b(results[0]), b.moveAxis(results[1], 0, rowAxis(input))};
}

Val multiplyReflections(Val vectors, Val coefficients) {
  Builder& b = vectors.builder();
  const Dim steps = coefficients.shape().back();
  const auto step = [&](mlir::ValueRange values) -> Values {
    const Val k = b(values[1]);
    return {reflected(b(values[0]), vectorIn(columnAt(vectors, k), k),
                      b.reshape(values[2], batched(vectors, {1, 1})))};
  };
  const Values xs{b.iota(i32, {steps}, 0), b.moveAxis(coefficients, coefficients.rank() - 1, 0)};
  return b(b.scan({identityLike(vectors)}, xs, steps, /*reverse=*/true, step)[0]);
}

std::array<Val, 2> qrByReflections(Val input, Dim inner) {
  const auto [packed, coefficients] = reflect(input);
  const Val r = rowRange(packed, 0, inner);
  return {multiplyReflections(resized(packed, rowsOf(input), inner), coefficients),
          zeroUnless(depthIn(r) <= 0, r)};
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

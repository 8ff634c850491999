// Householder reflections as loops: finding them a column at a time, and applying them in blocks.
#include "builder/elimination.h"

namespace top::ir::matrices {
namespace {

using Kind = Elementwise;

/// How many reflections are applied at once. Their inner products cost as much as that many more
/// columns in the matrix that they are applied to.
constexpr int64_t narrowestBlock = 8, widestBlock = 64;

/// (1 - coefficient v v^H) matrix
Val reflected(Val matrix, Val v, Val coefficient) {
  const Val weights = overRows(Combiner::add, spread(conjugate(v), matrix) * matrix);
  return matrix - spread(v, matrix) * spread(spread(coefficient, weights) * weights, matrix);
}

/// The length of each column from row `k` on is `unit` times the root of `squares`.
struct Lengths {
  Lengths(Val matrix, Val k) {
    const Val sizes = zeroUnless(rowNumbers(matrix) >= k, apply(Kind::abs, matrix));
    // Dividing by the largest element keeps the squares in range.
    const Val largest = apply(Kind::stop_gradient, overRows(Combiner::max, sizes));
    unit = matrix.builder().select(largest > 0, largest, largest.like(1));
    const Val scaled = sizes / spread(unit, sizes);
    squares = overRows(Combiner::add, scaled * scaled);
  }

  Val unit, squares;
};

/// Clears column `k` below the diagonal, or from both sides below the subdiagonal. Gives the matrix
/// with the vector stored there, and the coefficient.
Values reflectColumn(Val matrix, Val k, bool bothSides) {
  Builder& b = matrix.builder();
  const Val first = bothSides ? k + 1 : k;
  const Val column = columnAt(matrix, k);
  const Val rows = rowNumbers(column);
  const Val head = rowAt(column, first);
  const auto [unit, squares] = Lengths(column, first);
  const Val isDone = overRows(Combiner::all, (rows <= first) | eq(column, column.like(0))) &
                     eq(head, conjugate(head));
  const Val length = unit * apply(Kind::sqrt, b.select(isDone, unit.like(1), squares));
  const Val target = b.convert(b.select(realPart(head) < 0, length, -length), matrix.dtype());

  const Val coefficient = zeroUnless(~isDone, (target - head) / target);
  const Val v = b.select(eq(rows, first), column.like(1),
                         zeroUnless(rows > first, column / spread(head - target, column)));
  const Val stored =
      b.select(rows > first, v,
               b.select(eq(rows, first), spread(b.select(isDone, head, target), column), column));
  Val rest = reflected(matrix, v, conjugate(coefficient));
  if (bothSides) rest = adjoint(reflected(adjoint(rest), v, conjugate(coefficient)));
  const Val columns = columnNumbers(matrix);
  return {b.select(columns > k, rest, b.select(eq(columns, k), spread(stored, matrix), matrix)),
          b.reshape(coefficient, batched(matrix, {}))};
}

/// The loop over the columns, in which the tridiagonal form is that of Hessenberg.
std::array<Val, 3> reflectColumns(Val input, MatrixForm form) {
  Builder& b = input.builder();
  const auto step = [&](mlir::ValueRange values) -> Values {
    Val matrix = b(values[0]), order = b(values[1]);
    const Val k = b(values[2]);
    if (form == MatrixForm::pivoted) {
      const auto [unit, squares] = Lengths(matrix, k);
      const Val longest = pivotOf(transposed(unit * apply(Kind::sqrt, squares)), k);
      matrix = transposed(swapRows(transposed(matrix), k, longest));
      order = swapRows(order, k, longest);
    }
    const Values results = reflectColumn(matrix, k, isSimilarity(form));
    return {results[0], order, results[1]};
  };
  const Dim n = columnsOf(input);
  const Dim steps = isSimilarity(form) ? Dim::max(n - 1, 0) : Dim::min(rowsOf(input), n);
  const Val order = b.iota(i32, batched(input, {n, 1}), rowAxis(input));
  const Values results =
      b.scan({input, order}, {b.iota(i32, {steps}, 0)}, steps, /*reverse=*/false, step);
  return {b(results[0]), b.moveAxis(results[2], 0, rowAxis(input)),
          b.reshape(results[1], batched(input, {n}))};
}

} // namespace

std::array<Val, 3> reflect(Val input, MatrixForm form) {
  if (form == MatrixForm::pivoted) {
    const Val finite = allFinite(input);
    const auto [packed, coefficients, order] =
        reflectColumns(zeroUnless(alongBatch(finite, input), input), form);
    return {notANumberUnless(finite, packed), notANumberUnless(finite, coefficients), order};
  }
  if (form != MatrixForm::tridiagonal) return reflectColumns(input, form);
  const auto [packed, coefficients, order] = reflectColumns(hermitianFromLower(input), form);
  return {input.builder().select(depthIn(input) >= 0, hermitianFromLower(packed), input),
          coefficients, order};
}

// With the vectors as the columns of V and the coefficients on the diagonal of D, a product of
// reflections is 1 - V (1 + D U)^-1 D V^H, where U is the strict upper triangle of V^H V. Its
// adjoint has the conjugate of D and the lower triangle.
Val applyReflections(Val vectors, Val coefficients, Val matrix, bool adjoint) {
  Builder& b = vectors.builder();
  if (coefficients.type().getNumElements() == 0 || matrix.type().getNumElements() == 0)
    return matrix;
  const Dim m = rowsOf(vectors), k = coefficients.shape().back(), columns = columnsOf(matrix);
  Dim width = columns.is_static() ? std::clamp(columns.value(), narrowestBlock, widestBlock)
                                  : widestBlock / 2;
  const Dim blocks = Dim::ceil_div(k, width);
  if (k.is_static()) width = Dim::ceil_div(k, blocks);
  // Reflections with a coefficient of zero fill the last block.
  const auto inBlocks = [&](Val rows) {
    const Val padded = resized(rows, blocks * width, columnsOf(rows));
    return b.moveAxis(b.reshape(padded, batched(rows, {blocks, width, columnsOf(rows)})),
                      rowAxis(rows), 0);
  };
  const Val stored = resized(vectors, m, k);
  const Val whole = b.select(depthIn(stored) > 0, stored, identityLike(stored));
  const Values xs{inBlocks(transposed(whole)),
                  inBlocks(inEachColumn(adjoint ? conjugate(coefficients) : coefficients, 1))};
  const auto step = [&](mlir::ValueRange values) -> Values {
    const Val x = b(values[0]), v = transposed(b(values[1]));
    const auto weights = [&](Val y) {
      const Val products = matmul(conjugate(b(values[1])), y);
      return spread(b(values[2]), products) * products;
    };
    return {x - matmul(v, b.triangularSolve(weights(v), weights(x), /*lower=*/adjoint,
                                            /*unitDiagonal=*/true))};
  };
  return b(b.scan({matrix}, xs, blocks, /*reverse=*/!adjoint, step)[0]);
}

Val multiplyReflections(Val vectors, Val coefficients) {
  return applyReflections(vectors, coefficients, identityLike(vectors), /*adjoint=*/false);
}

std::array<Val, 2> qrByReflections(Val input, Dim inner) {
  const auto [packed, coefficients, order] = reflect(input, MatrixForm::triangular);
  const Val r = rowRange(packed, 0, inner);
  return {multiplyReflections(resized(packed, rowsOf(input), inner), coefficients),
          zeroUnless(depthIn(r) <= 0, r)};
}

} // namespace top::ir::matrices

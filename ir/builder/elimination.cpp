// Gaussian elimination with row swaps, as a loop over columns.
#include "builder/elimination.h"

namespace top::ir::matrices {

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

} // namespace top::ir::matrices

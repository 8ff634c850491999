// LAPACK's `getrf`, which JAX prints for `solve`, `inv` and `det` on a CPU.
#include "stablehlo/import/rules.h"

namespace top::ir::hlo {
namespace {

/// The size by which LAPACK chooses a pivot.
Val magnitude(Val x) {
  if (!is_complex(x.dtype())) return apply(Elementwise::abs, x);
  return apply(Elementwise::abs, apply(Elementwise::real, x)) +
         apply(Elementwise::abs, apply(Elementwise::imag, x));
}

/// Row or column `index` of a matrix.
Val line(Val matrix, int64_t axis, Val index) {
  Builder& b = matrix.builder();
  Values starts(2, b.scalar(i32, 0));
  starts[axis] = index;
  Shape sizes = matrix.shape().vec();
  sizes[axis] = 1;
  return b.reshape(b.dynamicSlice(matrix, starts, sizes), {matrix.shape()[1 - axis]});
}

Val withRow(Val matrix, Val index, Val row) {
  Builder& b = matrix.builder();
  return b.dynamicUpdateSlice(matrix, b.reshape(row, {1, row.shape()[0]}),
                              Values{index, b.scalar(i32, 0)});
}

/// The first of the largest elements from `k` on, or `k` if there is a NaN among them.
Val pivotOf(Val column, Val k) {
  Builder& b = column.builder();
  const Val rows = b.iota(i32, column.shape(), 0);
  const Val sizes = magnitude(column);
  const Val candidates = b.select(rows >= k, sizes, sizes.like(-1));
  const Val isLargest = eq(candidates, b.reduce(Combiner::max, candidates, {0}));
  const Val none = b.size(column.shape()[0], i32);
  const Val first = b.reduce(Combiner::min, b.select(isLargest, rows, none), {0});
  return b.select(eq(first, none), k, first);
}

/// Step `k` of Gaussian elimination. Gives the matrix, the row that was swapped with row `k`,
/// counted from 1, and whether the pivot was zero.
Values eliminate(Val matrix, Val k) {
  Builder& b = matrix.builder();
  const ShapeRef shape = matrix.shape();
  const Val p = pivotOf(line(matrix, 1, k), k);
  const Val row = line(matrix, 0, p);
  matrix = withRow(withRow(matrix, p, line(matrix, 0, k)), k, row);

  const Val pivot = b.reshape(b.dynamicSlice(row, k, {1}), {});
  const Val singular = eq(pivot, pivot.like(0));
  const Val factors =
      b.broadcast(line(matrix, 1, k) / b.select(singular, pivot.like(1), pivot), shape, {0});
  const Val rest = matrix - factors * b.broadcast(row, shape, {1});
  const Val columns = b.iota(i32, shape, 1);
  const Val changes = (b.iota(i32, shape, 0) > k) & (columns >= k);
  return {b.select(changes, b.select(eq(columns, k), factors, rest), matrix), p + 1, singular};
}

/// Both factors in one matrix, the swaps, and the number of the first zero pivot, or else 0.
Values factorize(Val matrix, Dim steps) {
  Builder& b = matrix.builder();
  const Val indices = b.iota(i32, {steps}, 0);
  const Values results =
      b.scan(matrix, indices, steps, /*reverse=*/false,
             [&](mlir::ValueRange values) { return eliminate(b(values[0]), b(values[1])); });
  const Val none = b.size(steps, i32);
  const Val first = b.reduce(Combiner::min, b.select(results[2], indices, none), {0});
  return {results[0], results[1], b.select(eq(first, none), first.like(0), first + 1)};
}

Values getrf(const Site& s) {
  Builder& b = s.b;
  const Val input = s[0];
  if (input.rank() < 2 || !is_inexact(input.dtype()))
    s.fail("takes floating-point or complex matrices, not {}", input.type().getSpec());
  const ShapeRef batch = input.shape().drop_back(2);
  const Dim rows = input.shape()[input.rank() - 2];
  const Dim columns = input.shape().back();
  const Dim steps = std::min(rows.value(), columns.value());
  Shape swaps = batch.vec();
  swaps.push_back(steps);
  if (input.type().getNumElements() == 0)
    return {input, b.zeros(b.arrayType(i32, swaps)), b.zeros(b.arrayType(i32, batch))};
  if (batch.empty()) return factorize(input, steps);

  const Dim count = element_count(batch.vec());
  const Values results =
      b.scan({}, b.reshape(input, {count, rows, columns}), count, /*reverse=*/false,
             [&](mlir::ValueRange matrices) { return factorize(b(matrices[0]), steps); });
  return {b.reshape(results[0], input.shape()), b.reshape(results[1], swaps),
          b.reshape(results[2], batch)};
}

} // namespace

void addLuRules(Rules& rules) {
  for (const char precision : {'s', 'd', 'c', 'z'})
    rules[fmt::format("@lapack_{}getrf_ffi", precision)] = {1, getrf};
}

} // namespace top::ir::hlo

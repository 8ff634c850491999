// Factorisations and solves of small matrices as straight-line code. Each element of a matrix is an
// array over the batch, so the whole becomes one kernel whose lanes are different matrices.
#include "expand/composites.h"

#include <top/ir/matrices.h>

namespace top::codegen {
namespace {

using namespace ir::matrices;
using ir::Builder;
using ir::Val;
using Row = llvm::SmallVector<Val, 8>;
using Rows = llvm::SmallVector<Row, 8>;

Rows elementsOf(Val matrix) {
  Rows rows(rowsOf(matrix).value());
  for (auto [i, row] : llvm::enumerate(rows))
    for (const int64_t j : llvm::seq(columnsOf(matrix).value()))
      row.push_back(matrix.builder().reshape(columnRange(rowRange(matrix, i, i + 1), j, j + 1),
                                             batched(matrix, {})));
  return rows;
}

/// Along a new last axis.
Val stacked(llvm::ArrayRef<Val> elements) {
  const ir::Values parts = llvm::map_to_vector(
      elements, [](Val element) -> mlir::Value { return inEachColumn(element, 1); });
  return elements[0].builder().concatenate(parts, elements[0].rank());
}

Val matrixOf(const Rows& rows, Val like) {
  Row all;
  for (const Row& row : rows) all.append(row);
  return like.builder().reshape(stacked(all), like.shape());
}

Val overReal(Val x, Val divisor) {
  if (!is_complex(x.dtype())) return x / divisor;
  const Val re = realPart(x) / divisor;
  return ir::apply(ir::Elementwise::complex, re, ir::apply(ir::Elementwise::imag, x) / divisor);
}

/// Brings the row with the largest element in column `k` up to row `k`, and returns its number.
Val raisePivot(Rows& rows, size_t k) {
  Builder& b = rows[k][k].builder();
  Val largest = pivotSize(rows[k][k]);
  Val pivot = b.fullInteger(largest.type().withDtype(i32), static_cast<int64_t>(k));
  for (size_t i = k + 1; i < rows.size(); ++i) {
    const Val size = pivotSize(rows[i][k]);
    const Val isLarger = size > largest;
    pivot = b.select(isLarger, pivot.like(static_cast<double>(i)), pivot);
    largest = b.select(isLarger, size, largest);
  }
  const Row lowered = rows[k];
  for (size_t i = k + 1; i < rows.size(); ++i) {
    const Val isPivot = eq(pivot, pivot.like(static_cast<double>(i)));
    for (size_t j = 0; j < lowered.size(); ++j) {
      rows[k][j] = b.select(isPivot, rows[i][j], rows[k][j]);
      rows[i][j] = b.select(isPivot, lowered[j], rows[i][j]);
    }
  }
  return pivot;
}

} // namespace

Val unrollCholesky(Val input) {
  Builder& b = input.builder();
  Rows a = elementsOf(input);
  const size_t n = a.size();
  Val root;
  for (size_t j = 0; j < n; ++j)
    for (size_t i = j; i < n; ++i) {
      Val rest = a[i][j];
      for (size_t k = 0; k < j; ++k) rest = rest - a[i][k] * conjugate(a[j][k]);
      if (i == j) {
        const Val pivot = realPart(rest);
        root = ir::apply(ir::Elementwise::sqrt, b.select(pivot > 0, pivot, notANumber(pivot)));
      }
      a[i][j] = i == j ? b.convert(root, input.dtype()) : overReal(rest, root);
    }
  // A NaN from any pivot propagates to the last diagonal element.
  const Val failed = ne(root, root);
  for (size_t i = 0; i < n; ++i)
    for (size_t j = 0; j < n; ++j)
      a[i][j] = j > i ? a[i][j].like(0) : b.select(failed, notANumber(a[i][j]), a[i][j]);
  return matrixOf(a, input);
}

Val unrollTriangularSolve(Val matrix, Val rhs, bool lower, bool unitDiagonal) {
  Builder& b = matrix.builder();
  const int64_t n = rowsOf(matrix).value();
  const Shape rowShape = batched(rhs, {1, columnsOf(rhs)});
  const auto element = [&](int64_t i, int64_t j) {
    return b.broadcastTo(columnRange(rowRange(matrix, i, i + 1), j, j + 1), rowShape);
  };
  const auto nth = [&](int64_t step) { return lower ? step : n - 1 - step; };
  ir::Values x(n);
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = nth(step);
    Val rest = rowRange(rhs, i, i + 1);
    for (int64_t earlier = 0; earlier < step; ++earlier)
      rest = rest - element(i, nth(earlier)) * b(x[nth(earlier)]);
    x[i] = unitDiagonal ? rest : rest / element(i, i);
  }
  return b.concatenate(x, rhs.rank() - 2);
}

std::array<Val, 3> unrollLu(Val input) {
  Builder& b = input.builder();
  Rows a = elementsOf(input);
  const size_t columns = a[0].size();
  // An extra column holds each row's original index, so the swaps also give the permutation.
  for (auto [i, row] : llvm::enumerate(a))
    row.push_back(b.fullInteger(row[0].type().withDtype(i32), static_cast<int64_t>(i)));
  Row pivots;
  for (size_t k = 0; k < std::min(a.size(), columns); ++k) {
    pivots.push_back(raisePivot(a, k));
    const Val pivot = a[k][k];
    const Val divisor = b.select(eq(pivot, pivot.like(0)), pivot.like(1), pivot);
    for (size_t i = k + 1; i < a.size(); ++i) {
      a[i][k] = a[i][k] / divisor;
      for (size_t j = k + 1; j < columns; ++j) a[i][j] = a[i][j] - a[i][k] * a[k][j];
    }
  }
  Row permutation;
  for (Row& row : a) permutation.push_back(row.pop_back_val());
  return {matrixOf(a, input), stacked(pivots), stacked(permutation)};
}

} // namespace top::codegen

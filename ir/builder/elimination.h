// The steps from which factorisations are built as loops. A row or a column stays a matrix.
#pragma once

#include <top/ir/matrices.h>

namespace top::ir::matrices {

inline int64_t rowAxis(Val matrix) { return matrix.rank() - 2; }
inline int64_t columnAxis(Val matrix) { return matrix.rank() - 1; }
inline Axes leadingAxes(int64_t count) { return llvm::to_vector<4>(llvm::seq(count)); }
inline Val rowNumbers(Val matrix) {
  return matrix.builder().iota(i32, matrix.shape(), rowAxis(matrix));
}
inline Val columnNumbers(Val matrix) {
  return matrix.builder().iota(i32, matrix.shape(), columnAxis(matrix));
}
inline Val spread(Val x, Val like) { return x.builder().broadcastTo(x, like.shape()); }

/// Row or column `index`, still as a matrix.
inline Val line(Val matrix, int64_t axis, Val index) {
  Values starts(matrix.rank(), index.like(0));
  starts[axis] = index;
  Shape sizes = matrix.shape().vec();
  sizes[axis] = 1;
  return matrix.builder().dynamicSlice(matrix, starts, sizes);
}
inline Val rowAt(Val matrix, Val index) { return line(matrix, rowAxis(matrix), index); }
inline Val columnAt(Val matrix, Val index) { return line(matrix, columnAxis(matrix), index); }

/// Combines the rows of a matrix into one.
inline Val overRows(Combiner combiner, Val matrix) {
  Builder& b = matrix.builder();
  return b.reshape(b.reduce(combiner, matrix, rowAxis(matrix)),
                   batched(matrix, {1, columnsOf(matrix)}));
}

/// The first of the largest elements from `k` on, or `k` if there is a NaN among them.
Val pivotOf(Val column, Val k);
/// Exchanges row `k` of each matrix with its row `pivot`.
Val swapRows(Val matrix, Val k, Val pivot);

} // namespace top::ir::matrices

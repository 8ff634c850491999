/// @file
/// Positions and distinct values. How many there are depends on the data, so in a trace it is a
/// size from data: see docs/shapes.md. Positions are `i64`.
#pragma once

#include <top/array.h>

#include <utility>

namespace top {

/// For each axis, the positions of the elements that are not zero, in row-major order.
[[nodiscard]] Arrays nonzero(const Operand& x);
/// Exactly `size` of those: the first, and then `fill`. This form can be batched and exported.
[[nodiscard]] Arrays nonzero(const Operand& x, Dim size, std::int64_t fill = 0);
/// The positions of `nonzero` in the flattened array.
Array flatnonzero(const Operand& x);
/// The positions of `nonzero`, as a row for each element.
Array argwhere(const Operand& x);

/// The distinct elements, ascending. All NaNs count as one.
Array unique(const Operand& x);
/// What `unique_all` returns.
struct Unique {
  Array values;          ///< As `unique` gives them.
  Array indices;         ///< Where each first occurs in the flattened array.
  Array inverse_indices; ///< For each element, its place in `values`.
  Array counts;          ///< How often each occurs.
};
/// `unique`, with where and how often its values occur.
[[nodiscard]] Unique unique_all(const Operand& x);

/// For each axis of `shape`, the positions that row-major `indices` stand for. A negative index
/// counts from the back, and one out of range is clamped.
[[nodiscard]] Arrays unravel_index(const Operand& indices, const Shape& shape);
/// The rows and the columns of the elements that `triu` and `tril` keep, for a matrix of `n` by
/// `m`, which by default is square. @{
[[nodiscard]] std::pair<Array, Array> triu_indices(std::int64_t n, std::int64_t offset = 0,
                                                   std::optional<std::int64_t> m = {},
                                                   Where where = Where::current());
[[nodiscard]] std::pair<Array, Array> tril_indices(std::int64_t n, std::int64_t offset = 0,
                                                   std::optional<std::int64_t> m = {},
                                                   Where where = Where::current());
/// @}

} // namespace top

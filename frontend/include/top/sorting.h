/// @file
/// Sorting and searching. Sorts are stable, NaN is larger than every number, and the two zeros are
/// equal. Complex numbers are ordered by real part, then imaginary part. Positions are `i64`.
#pragma once

#include <top/array.h>

#include <utility>

namespace top {

/// The direction of a sort. Equal elements keep their order in both.
enum class Order : std::uint8_t { ascending, descending };

/// The elements in order along the last axis, unless one is given. @{
Array sort(const Operand& x);
Array sort(const Operand& x, std::int64_t axis, Order order = Order::ascending);
/// @}
/// The positions from which `sort` takes its elements. @{
Array argsort(const Operand& x);
Array argsort(const Operand& x, std::int64_t axis, Order order = Order::ascending);
/// @}
/// An order in which the `kth` element is in its sorted place, with none larger before it and none
/// smaller after it, and the positions that give that. Both sort the whole axis. @{
Array partition(const Operand& x, std::int64_t kth, std::int64_t axis = -1);
Array argpartition(const Operand& x, std::int64_t kth, std::int64_t axis = -1);
/// @}
/// The sorted keys, and the values moved with them.
[[nodiscard]] std::pair<Array, Array> sort_key_val(const Operand& keys, const Operand& values,
                                                   std::int64_t axis = -1);
/// `{values, positions}` of the `k` largest elements, the largest first.
[[nodiscard]] std::pair<Array, Array> top_k(const Operand& x, Dim k, std::int64_t axis = -1);

/// Whether `searchsorted` places a value before its equals, or after them.
enum class Side : std::uint8_t { left, right };
/// Where each of `values` would go in the vector `sorted`: before its equals, or after them.
Array searchsorted(const Operand& sorted, const Operand& values, Side side = Side::left);

/// The piecewise linear function through the points `(xp, fp)`, with `xp` ascending. Outside them
/// it is `left` and `right`, or the nearest end's value. @{
Array interp(const Operand& x, const Operand& xp, const Operand& fp);
Array interp(const Operand& x, const Operand& xp, const Operand& fp, const Operand& left,
             const Operand& right);
/// @}

} // namespace top

/// @file
/// The functions behind `a[i]` and `a.at(i)`, with StableHLO's meanings.
#pragma once

#include <top/array.h>

namespace top {

/// The elements from `starts` up to `limits`. No `strides` means ones.
Array slice(const Operand& x, const Shape& starts, const Shape& limits, const Axes& strides = {});

/// A window at integer scalars, one for each axis. A negative start counts from the back, and the
/// window is moved as far as it takes to fit.
Array dynamic_slice(const Operand& x, const std::vector<Operand>& starts, const Shape& sizes);
/// A copy of `x` with `update` written at `starts`, which are moved as in `dynamic_slice`.
Array dynamic_update_slice(const Operand& x, const Operand& update,
                           const std::vector<Operand>& starts);

/// The dimension numbers of StableHLO's `gather`. The last axis of the indices holds the start of
/// each window.
struct GatherDims {
  /// In order: the result's axes that run along a window, the axes of `x` on which a window has
  /// size 1 and is dropped, and the axis of `x` for each component of a start. @{
  Axes offset_dims, collapsed_slice_dims, start_index_map;
  /// @}
  /// Axes of `x` and of the indices that are paired as a batch. @{
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Axes operand_batching_dims = {}, start_indices_batching_dims = {};
  /// @}
};
/// Windows at many places, each moved as far as it takes to fit.
Array gather(const Operand& x, const Operand& indices, const GatherDims& dims,
             const Shape& slice_sizes);

/// The dimension numbers of StableHLO's `scatter`. The last axis of the indices holds the start of
/// each window.
struct ScatterDims {
  /// In order: the updates' axes that run along a window, the axes of `x` that a window lacks, and
  /// the axis of `x` for each component of a start. @{
  Axes update_window_dims, inserted_window_dims, scatter_dims_to_operand_dims;
  /// @}
  /// Axes of `x` and of the indices that are paired as a batch. @{
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Axes operand_batching_dims = {}, scatter_indices_batching_dims = {};
  /// @}
};
/// How an update is combined with the element that it lands on.
enum class ScatterMode : std::uint8_t { set, add, mul, min, max };
/// Combines windows of updates into a copy of `x`. A window that does not fit is dropped.
Array scatter(const Operand& x, const Operand& indices, const Operand& updates,
              const ScatterDims& dims, ScatterMode mode = ScatterMode::set);
/// `scatter` with `ScatterMode::add`, so updates of the same element accumulate.
Array scatter_add(const Operand& x, const Operand& indices, const Operand& updates,
                  const ScatterDims& dims);

/// Indexes one axis, or the flattened array. A negative index counts from the back, and one out of
/// range is clamped. @{
Array take(const Operand& x, const Operand& indices);
Array take(const Operand& x, const Operand& indices, std::int64_t axis);
/// @}
/// Picks along `axis` separately for each position on the others. The ranks must be equal.
Array take_along_axis(const Operand& x, const Operand& indices, std::int64_t axis);

} // namespace top

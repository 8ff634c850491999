// The functions behind `a[i]` and `a.at(i)`, with StableHLO's meanings.
#pragma once

#include <top/array.h>

namespace top {

/// The elements from `starts` up to `limits`. No `strides` means ones.
Array slice(const Operand& x, const Shape& starts, const Shape& limits, const Axes& strides = {});

/// A window at integer scalars, one for each axis. A negative start counts from the back, and the
/// window is moved as far as it takes to fit.
Array dynamic_slice(const Operand& x, const std::vector<Operand>& starts, const Shape& sizes);
Array dynamic_update_slice(const Operand& x, const Operand& update,
                           const std::vector<Operand>& starts);

/// The last axis of the indices holds the start of each window.
struct GatherDims {
  Axes offset_dims, collapsed_slice_dims, start_index_map;
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Axes operand_batching_dims = {}, start_indices_batching_dims = {};
};
/// Windows at many places, each moved as far as it takes to fit.
Array gather(const Operand& x, const Operand& indices, const GatherDims& dims,
             const Shape& slice_sizes);

struct ScatterDims {
  Axes update_window_dims, inserted_window_dims, scatter_dims_to_operand_dims;
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Axes operand_batching_dims = {}, scatter_indices_batching_dims = {};
};
enum class ScatterMode : std::uint8_t { set, add, mul, min, max };
/// Combines windows of updates into a copy of `x`. A window that does not fit is dropped.
Array scatter(const Operand& x, const Operand& indices, const Operand& updates,
              const ScatterDims& dims, ScatterMode mode = ScatterMode::set);
Array scatter_add(const Operand& x, const Operand& indices, const Operand& updates,
                  const ScatterDims& dims);

/// Indexes one axis, or the flattened array.
Array take(const Operand& x, const Operand& indices);
Array take(const Operand& x, const Operand& indices, std::int64_t axis);
/// Picks along `axis` separately for each position on the others. The ranks must be equal.
Array take_along_axis(const Operand& x, const Operand& indices, std::int64_t axis);

} // namespace top

#include "core/host.h"
#include "core/operation.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>

namespace top {
using namespace detail;

namespace {

ir::Axes copy(const Axes& axes) { return {axes.begin(), axes.end()}; }

ir::Values starts_of(const Array& x, const std::vector<Operand>& starts) {
  if (starts.size() != x.rank()) {
    fail(ErrorKind::rank_mismatch, "{} starts do not fit {}", starts.size(), x.spec());
  }
  ir::Values all;
  for (auto [start, size] : llvm::zip_equal(starts, x.shape())) {
    if (start.rank() != 0 || !is_integer(start.dtype())) {
      fail(ErrorKind::dtype_mismatch, "a start must be an integer scalar, not {}", start.spec());
    }
    if (is_literal(start) && start.item<std::int64_t>() >= 0) {
      all.push_back(value_as(start, i64));
      continue;
    }
    const Array wide = convert(start, i64);
    all.push_back(value(where(wide < 0, wide + size, wide)));
  }
  return all;
}

ir::Combiner combiner_of(ScatterMode mode) {
  constexpr ir::Combiner combiners[] = {ir::Combiner::set, ir::Combiner::add, ir::Combiner::mul,
                                        ir::Combiner::min, ir::Combiner::max};
  return combiners[static_cast<int>(mode)];
}

} // namespace

Array slice(const Operand& x, const Shape& starts, const Shape& limits, const Axes& strides) {
  return operation("slice", x.where(), [&]() -> Array {
    const ir::Axes steps = strides.empty() ? ir::Axes(x.rank(), 1) : copy(strides);
    if (starts.size() != x.rank() || limits.size() != x.rank() || steps.size() != x.rank()) {
      fail(ErrorKind::rank_mismatch, "{} needs a start, a limit and a stride for each axis",
           x.spec());
    }
    Shape sizes;
    for (auto [size, start, limit, step] : llvm::zip_equal(x.shape(), starts, limits, steps)) {
      if (start < 0 || limit < start || size < limit || step < 1) {
        fail(ErrorKind::shape_mismatch, "cannot take from {} to {} by [{}] in {}", starts, limits,
             fmt::join(steps, ","), x.spec());
      }
      sizes.push_back(Dim::ceil_div(limit - start, step));
    }
    if (sizes == x.shape()) return x;
    if (!is_eager(x) || is_quantized(x.dtype()))
      return wrap(builder().slice(value(x), starts, limits, steps), x.is_weak());
    return Access::with_weak(Array(host::slice(Access::buffer(x), starts, sizes, steps)),
                             x.is_weak());
  });
}

Array dynamic_slice(const Operand& x, const std::vector<Operand>& starts, const Shape& sizes) {
  return operation("dynamic_slice", x.where(), [&] {
    const ir::Val input = value(x);
    return wrap(builder().dynamicSlice(input, starts_of(x, starts), sizes), x.is_weak());
  });
}

Array dynamic_update_slice(const Operand& x, const Operand& update,
                           const std::vector<Operand>& starts) {
  return operation("dynamic_update_slice", x.where(), [&] {
    check_storable(update, x.dtype());
    const ir::Val input = value(x), window = value_as(update, x.dtype());
    return wrap(builder().dynamicUpdateSlice(input, window, starts_of(x, starts)));
  });
}

Array gather(const Operand& x, const Operand& indices, const GatherDims& dims,
             const Shape& slice_sizes) {
  return operation("gather", x.where(), [&] {
    const ir::Indexing indexing{copy(dims.offset_dims), copy(dims.collapsed_slice_dims),
                                copy(dims.operand_batching_dims),
                                copy(dims.start_indices_batching_dims), copy(dims.start_index_map)};
    const ir::Val input = value(x);
    return wrap(builder().gather(input, value(indices), indexing, slice_sizes), x.is_weak());
  });
}

Array scatter(const Operand& x, const Operand& indices, const Operand& updates,
              const ScatterDims& dims, ScatterMode mode) {
  return operation("scatter", x.where(), [&] {
    check_storable(updates, x.dtype());
    const ir::Indexing indexing{copy(dims.update_window_dims), copy(dims.inserted_window_dims),
                                copy(dims.operand_batching_dims),
                                copy(dims.scatter_indices_batching_dims),
                                copy(dims.scatter_dims_to_operand_dims)};
    const ir::Val input = value(x), places = value(indices);
    return wrap(builder().scatter(combiner_of(mode), input, places, value_as(updates, x.dtype()),
                                  indexing));
  });
}

Array scatter_add(const Operand& x, const Operand& indices, const Operand& updates,
                  const ScatterDims& dims) {
  return scatter(x, indices, updates, dims, ScatterMode::add);
}

Array take(const Operand& x, const Operand& indices, std::int64_t axis) {
  return operation("take", x.where(), [&] {
    std::vector<Index> index(axis_of(axis, rank_of(x)), all);
    index.emplace_back(Array(indices));
    return ArrayAt(x, std::move(index)).get();
  });
}

Array take(const Operand& x, const Operand& indices) {
  return operation("take", x.where(), [&] { return take(flatten(x), indices, 0); });
}

Array take_along_axis(const Operand& x, const Operand& indices, std::int64_t axis) {
  return operation("take_along_axis", x.where(), [&] {
    if (x.rank() != indices.rank()) {
      fail(ErrorKind::rank_mismatch, "{} and its indices {} differ in rank", x.spec(),
           indices.spec());
    }
    if (!is_integer(indices.dtype())) {
      fail(ErrorKind::dtype_mismatch, "indices must be integers, not {}", indices.spec());
    }
    axis = axis_of(axis, rank_of(x));
    Shape shape = x.shape(), picked = indices.shape();
    const Dim size = std::exchange(shape[axis], picked[axis]);
    shape = picked = broadcast_shapes(shape, picked);
    shape[axis] = size;

    Axes batch = all_axes(rank_of(x));
    batch.erase(batch.begin() + axis);
    Shape window;
    for (const Dim each : shape) window.emplace_back(each == 0 ? 0 : 1);
    const Array wide = convert(indices, i64);
    const Array places = expand_dims(broadcast_to(where(wide < 0, wide + size, wide), picked), -1);
    return gather(broadcast_to(x, shape), places, {{}, axis, axis, batch, batch}, window);
  });
}

} // namespace top

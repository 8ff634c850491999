#include "core/operation.h"

#include <numeric>

namespace top::detail {

Arrays operations(const char* name, Where where, llvm::function_ref<Arrays()> body) {
  const Call call(name, where);
  try {
    return staged(Sizes::any, body);
  } catch (const Error& error) {
    if (Call::depth() > 1) throw;
    throw Call::attribute(error);
  }
}

Array operation(const char* name, Where where, llvm::function_ref<Array()> body) {
  return std::move(operations(name, where, [&] { return Arrays{body()}; }).front());
}

bool is_eager(const Array& x) {
  return Access::buffer(x) && !Access::buffer(x).memory() && Scope::current()->settings().eager;
}

std::int64_t axis_of(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorKind::rank_mismatch, "axis {} is out of range for rank {}", axis, rank);
  }
  return axis < 0 ? axis + rank : axis;
}

ir::Axes axes_of(const Axes& axes, std::int64_t rank) {
  ir::Axes checked;
  for (const std::int64_t given : axes) {
    const std::int64_t axis = axis_of(given, rank);
    if (llvm::is_contained(checked, axis)) {
      fail(ErrorKind::invalid_argument, "axis {} is repeated", axis);
    }
    checked.push_back(axis);
  }
  return checked;
}

Axes all_axes(std::int64_t rank) {
  Axes axes;
  axes.resize(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

void check_shape(const Shape& shape) {
  for (const Dim size : shape) {
    if (size < 0) fail(ErrorKind::invalid_argument, "the shape {} has a negative size", shape);
    if (!size.is_static() && Scope::current()->settings().eager &&
        !llvm::all_of(size.symbols(), Scope::is_data_size)) {
      fail(ErrorKind::invalid_argument, "the shape {} is symbolic, which it can be only in a trace",
           shape);
    }
  }
}

} // namespace top::detail

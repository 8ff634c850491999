/// @file
/// Batching: a function of one example as a function of many.
#pragma once

#include <top/tree.h>

namespace top {

/// The axis along which the leaves of a tree hold their examples, or `top::none`.
struct MappedAxis {
  /// Not mapped: all examples share the value.
  MappedAxis(None) {}
  /// Mapped along this axis. A negative one counts from the last.
  template <std::integral T>
  MappedAxis(T axis) : axis(static_cast<std::int64_t>(axis)) {}

  std::optional<std::int64_t> axis; ///< Empty if not mapped.
};

/// Where the arguments of a `vmap` have their batch. `in_axes` makes one.
struct InAxes {
  std::vector<MappedAxis> axes; ///< One for each argument, or one for all.
};
/// Where the result of a `vmap` gets its batch. `out_axes` makes one.
struct OutAxes {
  std::vector<MappedAxis> axes; ///< One for each member of the result, or one for all.
};

/// An axis for each argument, or one for all. An argument with `top::none` is not mapped.
template <class... Each>
[[nodiscard]] InAxes in_axes(Each... axes) {
  return {{MappedAxis(axes)...}};
}
/// An axis for each member of the result, or one for all. `top::none` is for a result that does
/// not depend on the example.
template <class... Each>
[[nodiscard]] OutAxes out_axes(Each... axes) {
  return {{MappedAxis(axes)...}};
}

namespace detail {
Tree vmap(const TreeFunction& f, TreeViews args, const InAxes& in, const OutAxes& out, Where where);

template <class F>
struct Mapped {
  template <class... Args>
  auto operator()(const Args&... args) const {
    return vmap(erased<Args...>(f), views(args...), in, out, where)
        .template take<Result<F, Args...>>();
  }

  mutable F f;
  InAxes in;
  OutAxes out;
  Where where;
};
} // namespace detail

/// `f`, applied to each slice of its arguments at once, with the results stacked.
template <class F = detail::Unary>
[[nodiscard]] auto vmap(F f, InAxes in = in_axes(0), OutAxes out = out_axes(0),
                        Where where = Where::current()) {
  return detail::Mapped<F>{std::move(f), std::move(in), std::move(out), where};
}
/// The same, with every argument mapped along axis 0.
template <class F = detail::Unary>
[[nodiscard]] auto vmap(F f, OutAxes out, Where where = Where::current()) {
  return detail::Mapped<F>{std::move(f), in_axes(0), std::move(out), where};
}

} // namespace top

/// @file
/// Changing how a function is differentiated.
///
/// A rule is traced only when its function is called under a differentiation, so it may call that
/// function. Both may capture arrays, but not ones that are being differentiated.
#pragma once

#include <top/elementwise.h>
#include <top/tree.h>

namespace top {

namespace detail {

/// `rule` maps the arguments, then their tangents, to a result and its tangent.
Tree custom_jvp(const TreeFunction& f, const TreeFunction& rule, TreeViews args, Where where);
Tree custom_vjp(const TreeFunction& f, const TreeFunction& forward, const TreeFunction& backward,
                TreeViews args, Where where);
Tree checkpoint(const TreeFunction& f, TreeViews args, Where where);
Tree stop_gradient(TreeView tree, Where where);

template <class F, class Rule>
struct CustomJvp {
  template <class... Args>
  [[nodiscard]] auto operator()(const Args&... args) const {
    return call(traceable(args)...);
  }

  template <class... Args>
  auto call(const Args&... args) const {
    using Tuple = std::tuple<Args...>;
    auto flat = [this](const Args&... primals, const Args&... tangents) {
      if constexpr (std::is_invocable_v<Rule&, const Tuple&, const Tuple&>) {
        return result_of(rule, Tuple(primals...), Tuple(tangents...));
      } else {
        return result_of(rule, primals..., tangents...);
      }
    };
    return custom_jvp(erased<Args...>(f), erased_pair<Args..., Args...>(flat), views(args...),
                      where)
        .template take<Result<F, Args...>>();
  }

  mutable F f;
  mutable Rule rule;
  Where where;
};

template <class F, class Forward, class Backward>
struct CustomVjp {
  template <class... Args>
  [[nodiscard]] auto operator()(const Args&... args) const {
    return call(traceable(args)...);
  }

  template <class... Args>
  auto call(const Args&... args) const {
    using Out = Result<F, Args...>;
    using Residuals = Halves<Forward, Args...>::second_type;
    return custom_vjp(erased<Args...>(f), erased_pair<Args...>(forward),
                      erased<Residuals, Out>(backward), views(args...), where)
        .template take<Out>();
  }

  mutable F f;
  mutable Forward forward;
  mutable Backward backward;
  Where where;
};

template <class F>
struct Checkpoint {
  template <class... Args>
  [[nodiscard]] auto operator()(const Args&... args) const {
    return checkpoint(erased<Args...>(f), views(args...), where)
        .template take<Result<F, Args...>>();
  }

  mutable F f;
  Where where;
};

} // namespace detail

/// `f`, differentiated in both modes by `rule`, which returns `{result, tangent}` and is linear in
/// the tangents. It takes two tuples, `(primals, tangents)`, or all their elements in that order.
template <class F = detail::Unary, class Rule>
[[nodiscard]] auto custom_jvp(F f, Rule rule, Where where = Where::current()) {
  return detail::CustomJvp<F, Rule>{std::move(f), std::move(rule), where};
}

/// `f`, differentiated in reverse mode by two rules. `forward(args...)` returns
/// `{result, residuals}`, and `backward(residuals, cotangent)` a tuple with a cotangent for each
/// argument that has arrays, or just the one. In a tuple with an entry for every argument,
/// `top::none` stands for zeros.
template <class F = detail::Unary, class Forward, class Backward>
[[nodiscard]] auto custom_vjp(F f, Forward forward, Backward backward,
                              Where where = Where::current()) {
  return detail::CustomVjp<F, Forward, Backward>{std::move(f), std::move(forward),
                                                 std::move(backward), where};
}

/// `f`, of which the backward pass stores only the inputs, and computes the rest again.
template <class F = detail::Unary>
[[nodiscard]] auto checkpoint(F f, Where where = Where::current()) {
  return detail::Checkpoint<F>{std::move(f), where};
}

/// `stop_gradient` of each leaf.
template <class T>
  requires(!std::is_convertible_v<T, Operand>)
[[nodiscard]] T stop_gradient(const T& tree, Where where = Where::current()) {
  return detail::stop_gradient(detail::TreeView::of(tree), where).template take<T>();
}

} // namespace top

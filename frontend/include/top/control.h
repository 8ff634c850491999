/// @file
/// Loops and branches that stay loops and branches in compiled code. Their functions are traced,
/// may capture any arrays, and can be differentiated in both modes.
///
/// A carry is a tree that keeps its structure, shapes and dtypes from step to step. A weakly typed
/// first value takes the dtype that the body gives it, and no carry is ever narrowed.
#pragma once

#include <top/tree.h>

#include <functional>

namespace top {

/// The length and the direction of a `scan`.
struct ScanOptions {
  /// The number of steps, if there are no arrays in `xs` to give it.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Slice::End length = {};
  /// Visits the slices from last to first. Each y stays beside its x.
  bool reverse = false;
};

/// The direction and the axis of an `associative_scan`.
struct AssociativeScanOptions {
  /// Combines from the last element to the first.
  bool reverse = false;
  /// The axis of each leaf along which the elements lie.
  std::int64_t axis = 0;
};

/// What an iteration does when it ends short of its goal.
enum class OnFailure : std::uint8_t {
  /// Throws an `Error` of kind `check_failed`. StableHLO has no errors, so there it is `nan`.
  error,
  /// Makes the floating-point results NaN. Under `vmap`, the other examples keep theirs.
  nan,
  /// Returns what it has, for a caller who finds out whether that is the answer.
  keep,
};

/// A limit on the steps of a `while_loop`.
struct WhileOptions {
  /// The loop fails if its test is still true after this many steps. Its gradient then needs a
  /// fixed amount of memory, that of all these steps, and can be exported or run without
  /// allocating.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Slice::End max_steps = {};
  /// What happens if the loop is cut short at `max_steps`.
  OnFailure on_failure = OnFailure::error;
};

namespace detail {
Trees scan(const TreeFunction& f, TreeView init, TreeView xs, const ScanOptions& options,
           Where where);
Tree associative_scan(const TreeFunction& f, TreeView xs, const AssociativeScanOptions& options,
                      Where where);
Tree fori_loop(const Operand& low, const Operand& high, const TreeFunction& f, TreeView init);
Tree while_loop(const TreeFunction& test, const TreeFunction& f, TreeView init,
                const WhileOptions& options, Where where);
using Branch = std::function<Tree()>;
Tree cond(const Operand& predicate, const Branch& if_true, const Branch& if_false);
Tree switch_(const Operand& index, const std::vector<Branch>& branches);

/// `f(args...)`, for later.
template <class F, class... Args>
Branch deferred(F& f, const Args&... args) {
  return [&] { return Tree::make(result_of(f, args...)); };
}
} // namespace detail

/// Loops over the first axis of the leaves of `xs`. `f` maps `(carry, x)` to `{carry, y}`, and the
/// result is `{the last carry, the ys stacked}`. Either `xs` or `y` may be `top::none`.
template <class F, class Init, class Xs>
[[nodiscard]] auto scan(F f, const Init& init, const Xs& xs, const ScanOptions& options = {},
                        Where where = Where::current()) {
  using namespace detail;
  using Carry = Traceable<Init>;
  using Y = Halves<F, Carry, Xs>::second_type;
  Trees both = detail::scan(erased_pair<Carry, Xs>(f), TreeView::of(traceable(init)),
                            TreeView::of(xs), options, where);
  return std::pair<Carry, Y>(both[0].take<Carry>(), both[1].take<Y>());
}

/// The running results of the associative function `f(earlier, later)`, in logarithmic depth. `f`
/// gets and returns trees like `xs`, with many elements along the axis.
template <class F = Array (*)(const Operand&, const Operand&), class Xs>
[[nodiscard]] Xs associative_scan(F f, const Xs& xs, const AssociativeScanOptions& options = {},
                                  Where where = Where::current()) {
  using namespace detail;
  return detail::associative_scan(erased<Xs, Xs>(f), TreeView::of(xs), options, where)
      .template take<Xs>();
}

/// `carry = f(i, carry)` for each integer `i` from `low` up to but not including `high`.
template <class F, class Init>
[[nodiscard]] auto fori_loop(const Operand& low, const Operand& high, F f, const Init& init) {
  using namespace detail;
  using Carry = Traceable<Init>;
  return detail::fori_loop(low, high, erased<Array, Carry>(f), TreeView::of(traceable(init)))
      .template take<Carry>();
}

/// `carry = f(carry)` for as long as `test(carry)` is true.
template <class Test, class F = detail::Unary, class Init>
[[nodiscard]] auto while_loop(Test test, F f, const Init& init, const WhileOptions& options = {},
                              Where where = Where::current()) {
  using namespace detail;
  using Carry = Traceable<Init>;
  static_assert(std::is_same_v<Result<Test, Carry>, Array>, "the test must return an Array");
  return detail::while_loop(erased<Carry>(test), erased<Carry>(f), TreeView::of(traceable(init)),
                            options, where)
      .template take<Carry>();
}

/// `predicate ? if_true(args...) : if_false(args...)`. Both are traced, and only one runs.
template <class IfTrue = detail::Unary, class IfFalse = detail::Unary, class... Args>
auto cond(const Operand& predicate, IfTrue if_true, IfFalse if_false, const Args&... args) {
  using namespace detail;
  return detail::cond(predicate, deferred(if_true, args...), deferred(if_false, args...))
      .template take<Result<IfTrue, Args...>>();
}

/// `branches[index](args...)` for a tuple of functions, with the index clamped.
template <class First, class... Rest, class... Args>
auto switch_(const Operand& index, std::tuple<First, Rest...> branches, const Args&... args) {
  const auto choose = [&](auto&... each) {
    return detail::switch_(index, {detail::deferred(each, args...)...});
  };
  return std::apply(choose, branches).template take<detail::Result<First, Args...>>();
}
/// The same for a container of functions, or a braced list of ones that return an `Array`.
template <class... Args,
          class Branches = std::vector<std::function<Array(const detail::Traceable<Args>&...)>>>
  requires requires(Branches branches) { branches.begin(); }
auto switch_(const Operand& index, Branches branches, const Args&... args) {
  std::vector<detail::Branch> each;
  each.reserve(branches.size());
  for (auto& branch : branches) each.push_back(detail::deferred(branch, args...));
  return detail::switch_(index, each)
      .template take<detail::Result<typename Branches::value_type, Args...>>();
}

} // namespace top

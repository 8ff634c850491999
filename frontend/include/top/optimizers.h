/// @file
/// Gradient descent on trees. An optimiser is its settings, and its state is a tree of its own:
///
///     const top::Adam adam{.learning_rate = 1e-2};
///     auto state = adam.init(params);
///     std::tie(params, state) = adam.step(params, grads, state);
///
/// Leaves keep their dtypes, and integer leaves are left as they are.
#pragma once

#include <top/tree.h>

namespace top {

/// What `Sgd` carries from step to step, for parameters of type `T`.
template <class T>
struct SgdState {
  T velocity; ///< The sum of past gradients, each decayed by `momentum` at every step.
};

/// What `Adam` carries from step to step, for parameters of type `T`.
template <class T>
struct AdamState {
  Array count; ///< The steps taken.
  T mean;      ///< The moving average of the gradients, without bias correction.
  T variance;  ///< Likewise of their squared magnitudes.
};

struct Sgd;
struct Adam;

namespace detail {
/// Zeros for each leaf, in at least single precision.
Tree zero_moments(TreeView params, Where where);
Array zero_count();
/// The new parameters, then the new trees of the state.
Trees sgd_step(const Sgd& settings, TreeViews trees, Where where);
Trees adam_step(const Adam& settings, TreeViews trees, const Array& count, Where where);
Array global_norm(TreeView tree, Where where);
Tree clip_by_global_norm(TreeView tree, const Operand& limit);
} // namespace detail

/// Stochastic gradient descent, with optional momentum.
struct Sgd {
  /// A number, or for a schedule a traced scalar.
  Operand learning_rate = 1e-2;
  /// Each step sets `velocity = momentum * velocity + gradient`, and moves against that.
  double momentum = 0;
  /// Moves against `momentum * velocity + gradient` instead, with the new velocity.
  bool nesterov = false;

  /// A velocity of zeros, in at least single precision.
  template <class T>
  [[nodiscard]] SgdState<T> init(const T& params, Where where = Where::current()) const {
    return {detail::zero_moments(detail::TreeView::of(params), where).template take<T>()};
  }
  /// The next parameters and state. Gradients are used as given, so conjugate complex ones.
  template <class T>
  [[nodiscard]] std::pair<T, SgdState<T>> step(const T& params, const T& grads,
                                               const SgdState<T>& state,
                                               Where where = Where::current()) const {
    detail::Trees next =
        detail::sgd_step(*this, detail::views(params, grads, state.velocity), where);
    return {next[0].take<T>(), {next[1].take<T>()}};
  }
};

/// Kingma and Ba's optimiser, with bias correction and optional weight decay.
struct Adam {
  /// A number, or for a schedule a traced scalar.
  Operand learning_rate = 1e-3;
  /// How much of the gradients' moving average each step keeps.
  double b1 = 0.9;
  /// The same for the average of their squares.
  double b2 = 0.999;
  /// Added to the root of that average before dividing by it.
  double epsilon = 1e-8;
  /// Each step also subtracts `learning_rate * weight_decay` times the parameter, as in AdamW.
  double weight_decay = 0;

  /// A count of 0 and moments of zeros, in at least single precision.
  template <class T>
  [[nodiscard]] AdamState<T> init(const T& params, Where where = Where::current()) const {
    const T zeros = detail::zero_moments(detail::TreeView::of(params), where).template take<T>();
    return {detail::zero_count(), zeros, zeros};
  }
  /// The next parameters and state. Gradients are used as given, so conjugate complex ones.
  template <class T>
  [[nodiscard]] std::pair<T, AdamState<T>> step(const T& params, const T& grads,
                                                const AdamState<T>& state,
                                                Where where = Where::current()) const {
    detail::Trees next = detail::adam_step(
        *this, detail::views(params, grads, state.mean, state.variance), state.count, where);
    return {next[0].take<T>(), {next[3].take<Array>(), next[1].take<T>(), next[2].take<T>()}};
  }
};

/// The Euclidean norm of all elements of all leaves.
template <class T>
Array global_norm(const T& tree, Where where = Where::current()) {
  return detail::global_norm(detail::TreeView::of(tree), where);
}

/// `tree`, scaled down if its `global_norm` is above `limit`.
template <class T>
[[nodiscard]] T clip_by_global_norm(const T& tree, const Operand& limit) {
  return detail::clip_by_global_norm(detail::TreeView::of(tree), limit).template take<T>();
}

} // namespace top

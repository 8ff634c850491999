/// @file
/// Ordinary differential equations. The state is a tree, and a solution is differentiable in both
/// modes: in its start, its times, and all that its functions capture. docs/solvers.md is the
/// reference.
#pragma once

#include <top/implicit.h>

namespace top {

/// How `odeint` takes its steps.
enum class OdeMethod : std::uint8_t {
  automatic, ///< `nonstiff`, and for up to 100 unknowns `stiff` from where the equation shows
             ///< itself so.
  nonstiff,  ///< Dormand and Prince's explicit method of order 5.
  stiff, ///< The Rosenbrock method RODAS of order 4, which factors the dense Jacobian in each step.
};

/// The accuracy and the method of `odeint`.
struct OdeOptions {
  // NOLINTBEGIN(readability-redundant-member-init): spares users a warning for what they leave out.
  /// A step's error is at most `absolute_tolerance + tolerance |y|`. By default these are about
  /// 4e-11 and 1e-8 in `f64`, and both 2e-5 in `f32`. The first shrinks with a solution
  /// that has so far been smaller than 1. @{
  std::optional<double> tolerance = {}, absolute_tolerance = {};
  /// @}
  // NOLINTEND(readability-redundant-member-init)
  /// The kind of step.
  OdeMethod method = OdeMethod::automatic;
  /// The longest step. Set it if the equation has pulses or events that a long one could pass over.
  double max_step_size = std::numeric_limits<double>::infinity();
  /// The most steps, counting those that are rejected.
  std::int64_t max_steps = 1'000'000;
  /// With `nan` or `keep`, the states at the times that it did not reach are NaN.
  OnFailure on_failure = OnFailure::error;
};

/// What `odeint_until` returns.
template <class T>
struct OdeSolution {
  T states;    ///< At each of the times, or at the event for those after it.
  T state;     ///< At `time`.
  Array time;  ///< Of the event, or else the last of the times.
  Array event; ///< Which element of the event's function reached zero, or -1 if none did.
  Array steps; ///< How many it took, with those that were rejected.
};

namespace detail {
using OdeFunction = std::function<Tree(const Tree&, const Array&)>;
/// `event` may be empty.
OdeSolution<Tree> odeint(const OdeFunction& f, const OdeFunction& event, TreeView y0,
                         const Operand& times, const OdeOptions& options);

template <class T, class F>
OdeFunction erased_field(F& f) {
  return [&f](const Tree& y, const Array& t) { return Tree::make(result_of(f, y.get<T>(), t)); };
}
} // namespace detail

/// The solution of dy/dt = `f(y, t)` that is `y0` at `times[0]`, with each leaf stacked over the
/// times. Those ascend or descend, and do not affect the steps, between which it interpolates.
template <class F, class T, class Y = detail::Traceable<T>>
[[nodiscard]] Y odeint(F f, const T& y0, const Operand& times, const OdeOptions& options = {}) {
  using namespace detail;
  return detail::odeint(erased_field<Y>(f), {}, TreeView::of(traceable(y0)), times, options)
      .states.template take<Y>();
}

/// `odeint` that stops where an element of `event(y, t)` first changes its sign. One that starts at
/// zero has not changed it, so a solution can go on from its event.
template <class F, class T, class Event, class Y = detail::Traceable<T>>
[[nodiscard]] OdeSolution<Y> odeint_until(F f, const T& y0, const Operand& times, Event event,
                                          const OdeOptions& options = {}) {
  using namespace detail;
  OdeSolution<Tree> all = detail::odeint(erased_field<Y>(f), erased_field<Y>(event),
                                         TreeView::of(traceable(y0)), times, options);
  return {all.states.take<Y>(), all.state.take<Y>(), all.time, all.event, all.steps};
}

} // namespace top

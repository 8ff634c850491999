/// @file
/// Nonlinear least squares, and minimisation with bounds and constraints. The unknown is a tree. As
/// in implicit.h, a solution is differentiable in all that its functions capture, and in its
/// bounds.
#pragma once

#include <top/implicit.h>

namespace top {

/// What a squared residual s counts as in a fit, with SciPy's names.
enum class Loss : std::uint8_t {
  linear,  ///< s
  huber,   ///< s up to 1, and then 2 sqrt(s) - 1
  soft_l1, ///< 2 (sqrt(1 + s) - 1)
  cauchy,  ///< log(1 + s)
  arctan,  ///< atan(s)
};

/// The residuals, shortened so that their squares sum to the loss. Those beyond about `scale` are
/// outliers. The elements along `axes` count as one residual, as the parts of an error in space do.
Array robust(const Operand& residuals, Loss loss, const Operand& scale = 1, const Axes& axes = {});

// NOLINTBEGIN(readability-redundant-member-init): spares users a warning for what they leave out.
/// The bounds and the loss of `least_squares`, and when it stops.
template <class T>
struct LeastSquaresOptions {
  /// Bounds for each leaf, which broadcast to it and may be infinite. @{
  std::optional<T> lower = {}, upper = {};
  /// @}
  /// Applies `robust` to each residual by itself. @{
  Loss loss = Loss::linear;
  double loss_scale = 1;
  /// @}
  /// Stops at a step that changes `x` by at most this part, or the sum of squares by its square. By
  /// default, the square root of epsilon.
  std::optional<double> tolerance = {};
  /// The most evaluations of the residuals.
  std::int64_t max_steps = 5000;
  /// Whether to treat the Jacobian as sparse. By default it is from 200 unknowns on, if at most a
  /// tenth of it can be other than zero.
  std::optional<bool> sparse = {};
  /// Prints a line for each step.
  bool progress = false;
  /// What happens if it finds no minimum.
  OnFailure on_failure = OnFailure::error;
};

/// The bounds and the constraints of `minimize`, and when it stops.
template <class T>
struct MinimizeOptions {
  /// Bounds for each leaf, which broadcast to it and may be infinite. @{
  std::optional<T> lower = {}, upper = {};
  /// @}
  /// Each element of this must be zero at the solution.
  std::function<Array(const T&)> equalities = {};
  /// Each element of this must be zero or more.
  std::function<Array(const T&)> inequalities = {};
  /// Stops once the steps change each unknown by at most this part. By default, the square root of
  /// epsilon.
  std::optional<double> tolerance = {};
  /// The most steps, each of which is a line search.
  std::int64_t max_steps = 20000;
  /// How many steps L-BFGS remembers.
  std::int64_t history = 10;
  /// Prints a line for each step.
  bool progress = false;
  /// What happens if it finds no minimum.
  OnFailure on_failure = OnFailure::error;
};
// NOLINTEND(readability-redundant-member-init)

namespace detail {
Solution<Tree> least_squares(const TreeMap<Tree>& f, TreeView guess,
                             const LeastSquaresOptions<Tree>& options, Where where);
Solution<Tree> minimize(const TreeMap<Tree>& f, TreeView guess,
                        const MinimizeOptions<Tree>& options, Where where);
Array covariance(const TreeMap<Tree>& f, TreeView x, Where where);
Tree standard_errors(const TreeMap<Tree>& f, TreeView x, Where where);
} // namespace detail

/// The `x` near `guess` with the least sum of squares of `f(x)`, which is any tree of residuals. It
/// uses the method of Levenberg and Marquardt, whose steps do not depend on the units of the
/// unknowns.
template <class F, class T, class X = detail::Traceable<T>>
[[nodiscard]] Solution<X>
least_squares(F f, const T& guess, const LeastSquaresOptions<std::type_identity_t<X>>& options = {},
              Where where = Where::current()) {
  using namespace detail;
  const LeastSquaresOptions<Tree> plain{
      erased_tree(options.lower), erased_tree(options.upper), options.loss,   options.loss_scale,
      options.tolerance,          options.max_steps,          options.sparse, options.progress,
      options.on_failure};
  auto [x, info] =
      detail::least_squares(erased_function<X>(f), TreeView::of(traceable(guess)), plain, where);
  return {x.template take<X>(), std::move(info)};
}

/// The covariance of a least-squares fit `x` of the residuals `f`, in the order of `ravel`. That is
/// the inverse of JᵀJ, times the variance that the residuals show. It is NaN if the data do not
/// determine every unknown, or leave no degree of freedom.
template <class F, class T>
Array covariance(F f, const T& x, Where where = Where::current()) {
  using namespace detail;
  return detail::covariance(erased_function<Traceable<T>>(f), TreeView::of(traceable(x)), where);
}

/// The roots of the diagonal of `covariance`, as a tree like `x`.
template <class F, class T, class X = detail::Traceable<T>>
[[nodiscard]] X standard_errors(F f, const T& x, Where where = Where::current()) {
  using namespace detail;
  return detail::standard_errors(erased_function<X>(f), TreeView::of(traceable(x)), where)
      .template take<X>();
}

/// A local minimum of the smooth scalar function `f`, by L-BFGS, and with constraints an augmented
/// Lagrangian. `info.residual` is the norm of the gradient that bounds and constraints do not
/// balance.
template <class F, class T, class X = detail::Traceable<T>>
[[nodiscard]] Solution<X> minimize(F f, const T& guess,
                                   const MinimizeOptions<std::type_identity_t<X>>& options = {},
                                   Where where = Where::current()) {
  using namespace detail;
  const auto erase = [](const auto& constraints) -> std::function<Array(const Tree&)> {
    if (!constraints) return {};
    return [&constraints](const Tree& x) { return constraints(x.get<X>()); };
  };
  const MinimizeOptions<Tree> plain{erased_tree(options.lower),
                                    erased_tree(options.upper),
                                    erase(options.equalities),
                                    erase(options.inequalities),
                                    options.tolerance,
                                    options.max_steps,
                                    options.history,
                                    options.progress,
                                    options.on_failure};
  auto [x, info] =
      detail::minimize(erased_function<X>(f), TreeView::of(traceable(guess)), plain, where);
  return {x.template take<X>(), std::move(info)};
}

} // namespace top

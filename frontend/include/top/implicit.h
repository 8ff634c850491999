/// @file
/// Solving equations. Derivatives come from the equation, by the implicit function theorem, so the
/// solver's steps are neither stored nor differentiated. They exist in both modes and to any order.
///
/// The unknown is a tree `T`. The equation's function maps `T` to `T`, and derivatives are taken in
/// whatever it captures.
#pragma once

#include <top/control.h>
#include <top/tree.h>

#include <functional>

namespace top {

/// How a solver receives the equation's function, or a linear map.
template <class T>
using TreeMap = std::function<T(const T&)>;

/// Says that a linear map is its own transpose, without conjugation.
inline constexpr struct Symmetric {
  explicit Symmetric() = default;
} symmetric; ///< Pass it as the `transpose_solve` of `custom_linear_solve`.

/// How an iteration ended. All three are scalars.
struct SolveInfo {
  /// Whether the iteration met its tolerance, and how many steps it took. @{
  Array converged, steps;
  /// @}
  Array residual; ///< The Euclidean norm of the last residual.
};

/// What a solver returns.
template <class T>
struct Solution {
  T x;            ///< The unknown. If the solver failed, `OnFailure` says what it holds.
  SolveInfo info; ///< How the iteration ended.
};

// NOLINTBEGIN(readability-redundant-member-init): spares users a warning for what they leave out.
/// When `cg` stops, where it starts, and how it is preconditioned.
template <class T>
struct CgOptions {
  /// Stops once |b - A x| <= max(tolerance |b|, absolute_tolerance). By default, epsilon^(3/4).
  /// A tangent has no natural size, so the solves of derivatives use `tolerance` alone.
  std::optional<double> tolerance = {};
  /// A residual that is small enough whatever the size of `b`.
  double absolute_tolerance = 0;
  /// By default, ten for each unknown.
  Slice::End max_steps = {};
  /// The first `x`, unless zeros leave a smaller residual.
  std::optional<T> guess = {};
  /// Roughly the inverse of the matrix, and also positive definite.
  TreeMap<T> preconditioner = {};
  /// The solves of derivatives have no `info`, so for them `keep` is `nan`.
  OnFailure on_failure = OnFailure::error;
};

/// When `gmres` stops and restarts, where it starts, and how it is preconditioned.
template <class T>
struct GmresOptions {
  /// As for `cg`. @{
  std::optional<double> tolerance = {};
  double absolute_tolerance = 0;
  /// @}
  /// The most products with the matrix. By default, ten for each unknown.
  Slice::End max_steps = {};
  /// How many vectors it keeps before it restarts from what it has.
  std::int64_t restart = 64;
  /// The first `x`, unless zeros leave a smaller residual.
  std::optional<T> guess = {};
  /// A linear map that is roughly the inverse of the matrix.
  TreeMap<T> preconditioner = {};
  /// The solves of derivatives have no `info`, so for them `keep` is `nan`.
  OnFailure on_failure = OnFailure::error;
};

/// When `newton` stops, and how it solves for each step.
template <class T>
struct NewtonOptions {
  /// Converging takes a step of at most max(tolerance |x|, absolute_tolerance), and a residual in
  /// each equation that shows a root to be there. By default these are the square root of epsilon,
  /// and 16 epsilon. @{
  std::optional<double> tolerance = {}, absolute_tolerance = {};
  /// @}
  /// The solve fails if it has not converged after this many Newton steps.
  std::int64_t max_steps = 100;
  /// Solves for each step, and is the `tangent_solve` of `custom_root`. By default it forms the
  /// Jacobian.
  std::function<T(const TreeMap<T>& jacobian, const T& rhs)> linear_solve = {};
  /// Unless this is `error`, a solver that fails within a derivative gives NaN.
  OnFailure on_failure = OnFailure::error;
};
// NOLINTEND(readability-redundant-member-init)

namespace detail {

using Solver = std::function<Tree(const TreeMap<Tree>&, const Tree&)>;

/// No `transpose_solve` means that the map is symmetric.
Tree custom_linear_solve(const TreeMap<Tree>& matvec, TreeView b, const Solver& solve,
                         const Solver& transpose_solve, Where where);
/// No `tangent_solve` means a dense one.
Tree custom_root(const TreeMap<Tree>& f, TreeView guess, const Solver& solve,
                 const Solver& tangent_solve, Where where);
Solution<Tree> cg(const TreeMap<Tree>& matvec, TreeView b, const CgOptions<Tree>& options,
                  Where where);
Solution<Tree> gmres(const TreeMap<Tree>& matvec, TreeView b, const GmresOptions<Tree>& options,
                     Where where);
Solution<Tree> newton(const TreeMap<Tree>& f, TreeView guess, const NewtonOptions<Tree>& options,
                      Where where);

template <class T, class F>
TreeMap<Tree> erased_map(F& f) {
  static_assert(std::is_convertible_v<Result<F, T>, T>,
                "the function must return the type that it takes");
  return [&f](const Tree& x) { return Tree::make<T>(result_of(f, x.get<T>())); };
}

/// For a function that may return any tree.
template <class T, class F>
TreeMap<Tree> erased_function(F& f) {
  return [&f](const Tree& x) { return Tree::make(result_of(f, x.get<T>())); };
}

template <class T>
std::optional<Tree> erased_tree(const std::optional<T>& tree) {
  return tree ? std::optional(Tree::make(*tree)) : std::nullopt;
}

template <class T, class Solve>
Solver erased_solver(Solve& solve) {
  return [&solve](const TreeMap<Tree>& map, const Tree& rhs) {
    const TreeMap<T> typed = [&](const T& x) { return map(Tree::make(x)).template take<T>(); };
    return Tree::make(result_of(solve, typed, rhs.get<T>()));
  };
}

/// What a solver returns.
template <class Solve, class T>
using Solved = Result<Solve, TreeMap<Traceable<T>>, Traceable<T>>;

} // namespace detail

/// The `x` for which the linear function `matvec` gives `b`. `solve(matvec, b)` finds it, and
/// `transpose_solve(vecmat, b)` does the same for the transposed map. They return `x`, or a tree
/// such as `{x, aux}` that starts with it, and that is the result.
template <class F, class T, class Solve, class TransposeSolve>
[[nodiscard]] auto custom_linear_solve(F matvec, const T& b, Solve solve,
                                       [[maybe_unused]] TransposeSolve transpose_solve,
                                       Where where = Where::current()) {
  using namespace detail;
  using X = Traceable<T>;
  Solver transposed;
  if constexpr (!std::is_same_v<TransposeSolve, Symmetric>) {
    transposed = erased_solver<X>(transpose_solve);
  }
  return detail::custom_linear_solve(erased_map<X>(matvec), TreeView::of(traceable(b)),
                                     erased_solver<X>(solve), transposed, where)
      .template take<Solved<Solve, T>>();
}

/// An `x` for which `f` gives zeros. `solve(f, guess)` returns it, or a tree that starts with it.
/// `tangent_solve(g, y)` returns the `v` for which `g(v) = y`, where `g` is the derivative of `f`
/// at the root. It is itself differentiated and transposed, so if it iterates, it should do so
/// within `custom_linear_solve` or `cg`.
template <class F, class T, class Solve, class TangentSolve>
[[nodiscard]] auto custom_root(F f, const T& guess, Solve solve, TangentSolve tangent_solve,
                               Where where = Where::current()) {
  using namespace detail;
  using X = Traceable<T>;
  return detail::custom_root(erased_map<X>(f), TreeView::of(traceable(guess)),
                             erased_solver<X>(solve), erased_solver<X>(tangent_solve), where)
      .template take<Solved<Solve, T>>();
}
/// With a `tangent_solve` that forms the Jacobian.
template <class F, class T, class Solve>
[[nodiscard]] auto custom_root(F f, const T& guess, Solve solve, Where where = Where::current()) {
  using namespace detail;
  using X = Traceable<T>;
  return detail::custom_root(erased_map<X>(f), TreeView::of(traceable(guess)),
                             erased_solver<X>(solve), {}, where)
      .template take<Solved<Solve, T>>();
}

/// Solves `matvec(x) = b` by conjugate gradients. The map must be Hermitian and positive definite.
template <class F, class T, class X = detail::Traceable<T>>
[[nodiscard]] Solution<X> cg(F matvec, const T& b,
                             const CgOptions<std::type_identity_t<X>>& options = {},
                             Where where = Where::current()) {
  using namespace detail;
  CgOptions<Tree> plain{options.tolerance, options.absolute_tolerance, options.max_steps};
  plain.on_failure = options.on_failure;
  plain.guess = erased_tree(options.guess);
  if (options.preconditioner) plain.preconditioner = erased_map<X>(options.preconditioner);
  auto [x, info] = detail::cg(erased_map<X>(matvec), TreeView::of(traceable(b)), plain, where);
  return {x.template take<X>(), std::move(info)};
}

/// Solves `matvec(x) = b` for any linear map, by restarted GMRES with the preconditioner on the
/// right.
template <class F, class T, class X = detail::Traceable<T>>
[[nodiscard]] Solution<X> gmres(F matvec, const T& b,
                                const GmresOptions<std::type_identity_t<X>>& options = {},
                                Where where = Where::current()) {
  using namespace detail;
  GmresOptions<Tree> plain{options.tolerance, options.absolute_tolerance, options.max_steps,
                           options.restart, erased_tree(options.guess)};
  plain.on_failure = options.on_failure;
  if (options.preconditioner) plain.preconditioner = erased_map<X>(options.preconditioner);
  auto [x, info] = detail::gmres(erased_map<X>(matvec), TreeView::of(traceable(b)), plain, where);
  return {x.template take<X>(), std::move(info)};
}

/// Solves `f(x) = 0` by Newton's method, halving each step until it reduces the residual.
template <class F, class T, class X = detail::Traceable<T>>
[[nodiscard]] Solution<X> newton(F f, const T& guess,
                                 const NewtonOptions<std::type_identity_t<X>>& options = {},
                                 Where where = Where::current()) {
  using namespace detail;
  NewtonOptions<Tree> plain{options.tolerance, options.absolute_tolerance, options.max_steps};
  plain.on_failure = options.on_failure;
  if (options.linear_solve) plain.linear_solve = erased_solver<X>(options.linear_solve);
  auto [x, info] = detail::newton(erased_map<X>(f), TreeView::of(traceable(guess)), plain, where);
  return {x.template take<X>(), std::move(info)};
}

} // namespace top

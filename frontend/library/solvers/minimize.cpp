// Constraints join the function as the augmented Lagrangian of Powell, Hestenes and Rockafellar.
// The derivative of a solution is that of the conditions of Karush, Kuhn and Tucker, multipliers
// included.
#include "core/debug.h"
#include "library/solvers/lbfgs.h"
#include "transform/implicit.h"
#include "transform/staging.h"

#include <top/autodiff.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/jacobian.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/numeric.h>
#include <top/optimize.h>
#include <top/products.h>
#include <top/reductions.h>
#include <top/vmap.h>

#include <cmath>

namespace top::detail {
namespace {

/// The unknown and the multipliers of the constraints.
using Primal = std::pair<Array, Array>;

struct Outer {
  Descent descent;
  Array multipliers, penalty, violation, tolerance, rounds, converged;
};

class Problem {
public:
  Problem(const TreeMap<Tree>& f, const Tree& like, const MinimizeOptions<Tree>& options)
      : options_(options), like_(like), f_(with_inner_failures(OnFailure::nan, f)),
        space_(f_, like), box_(options.lower, options.upper, like), start_(coordinates_of(like)),
        tolerance_(options.tolerance.value_or(std::sqrt(epsilon_of(start_)))),
        equalities_(part(options.equalities, start_).size()),
        count_(equalities_ + part(options.inequalities, start_).size()) {
    check_tolerances(tolerance_, 0);
    if (options.history < 1)
      fail(ErrorKind::invalid_argument, "history must be positive, but is {}", options.history);
    if (count_ != 0 && space_.spans_replicas())
      fail(ErrorKind::unsupported, "a function with collectives cannot have constraints");
  }

  [[nodiscard]] Primal guess() const { return {start_, zeros({count_}, start_.dtype())}; }

  [[nodiscard]] Primal conditions(const Primal& at) const {
    const auto& [x, multipliers] = at;
    Array values;
    const VectorMap gradient = [&](const Array& v) {
      values = constraints(v);
      return top::grad(
          [&](const Array& u) { return objective(u) + dot(multipliers, constraints(u)); })(v);
    };
    const Array balance = box_.optimality(gradient, x);
    return {balance, where(is_equality() | (multipliers > 0), values, multipliers)};
  }

  /// Forms the matrix of the conditions, unless that would be large.
  [[nodiscard]] Primal solve_tangent(const TreeMap<Primal>& map, const Primal& rhs,
                                     OnFailure action) const {
    constexpr std::int64_t most_dense = 500;
    const auto [b, unravel] = top::ravel(rhs);
    const VectorMap flat = [&](const Array& v) { return top::ravel(map(unravel(v))).first; };
    if (b.size() <= most_dense && !space_.spans_replicas())
      return unravel(linalg::solve(jacfwd(flat)(zeros_like(b)), b));
    const OnFailure on_failure = action == OnFailure::error ? action : OnFailure::nan;
    return unravel(count_ == 0
                       ? top::cg(flat, b, {.on_failure = on_failure}).x
                       : top::gmres(flat, b, {.restart = most_dense, .on_failure = on_failure}).x);
  }

  [[nodiscard]] std::pair<Primal, SolveInfo> solve(const Primal& from, OnFailure action) const {
    const Array zero = zeros({}, start_.dtype());
    const VectorMap f = [&](const Array& x) { return objective(x); };
    const Outer end =
        count_ == 0
            ? Outer{descend(f, from.first, box_, space_, inner(zero + tolerance_, zeros({}, i64))),
                    from.second, zero, zero}
            : solve_constrained(box_.clip(from.first));
    const SolveInfo info{count_ == 0 ? end.descent.converged : end.converged, end.descent.steps,
                         space_.length(end.descent.gradient)};
    if (action == OnFailure::error) {
      check_unless_exported(
          info.converged,
          fmt::format("minimize: found no minimum: after {{0}} steps the gradient is {{1:.3g}}{}; "
                      "see that the function is "
                      "finite, smooth and bounded below, start nearer, raise max_steps, or set "
                      "on_failure to handle that yourself",
                      count_ == 0 ? "" : ", and a constraint is off by {2:.3g}"),
          {info.steps, info.residual,
           count_ == 0 ? zero : reduce_max(abs(excess(constraints(end.descent.x), zero)), 0)});
    }
    return {{action == OnFailure::keep ? end.descent.x : where(info.converged, end.descent.x, NAN),
             end.multipliers},
            info};
  }

private:
  [[nodiscard]] Array objective(const Array& x) const {
    const Arrays leaves = call_user(f_, from_coordinates(like_, x)).leaves();
    if (leaves.size() != 1 || leaves[0].rank() != 0 || is_complex(leaves[0].dtype()))
      fail(
          ErrorKind::shape_mismatch,
          "the function must return one real scalar; for a sum of squares, use top::least_squares");
    return to_inexact(leaves[0]);
  }

  [[nodiscard]] Array part(const std::function<Array(const Tree&)>& given, const Array& x) const {
    if (!given) return zeros({0}, x.dtype());
    const TreeMap<Tree> map = [&](const Tree& tree) { return Tree::make(given(tree)); };
    return convert(coordinates_of(call_user(with_inner_failures(OnFailure::nan, map),
                                            from_coordinates(like_, x))),
                   x.dtype());
  }
  /// The equalities, and then the inequalities as what must not be positive.
  [[nodiscard]] Array constraints(const Array& x) const {
    return concatenate({part(options_.equalities, x), -part(options_.inequalities, x)});
  }
  [[nodiscard]] Array is_equality() const { return top::arange(count_) < equalities_; }
  /// The constraints' values, with those of inequalities raised to at least `least`.
  [[nodiscard]] Array excess(const Array& values, const Array& least) const {
    return where(is_equality() | (values > least), values, least);
  }

  [[nodiscard]] DescentOptions inner(const Array& tolerance, const Array& steps) const {
    return {tolerance, steps, options_.max_steps, options_.history, options_.progress};
  }

  [[nodiscard]] Outer solve_constrained(const Array& start) const {
    constexpr int probes = 4, most_rounds = 60;
    // Each function is divided by the size of its gradient, so that all are lengths in the unknown.
    const auto or_one = [](const Array& size) {
      return where((size > 0) & isfinite(size), size, 1);
    };
    const auto c = [&](const Array& x) { return constraints(x); };
    const auto probe = [&](const Array& weights) {
      return top::jvp(c, std::tuple(start), std::tuple(weights)).second;
    };
    Arrays directions;
    for (int seed = 0; seed < probes; ++seed) directions.push_back(2 * scattered(start, seed) - 2);
    const Array units = or_one(linalg::norm(top::vmap(probe)(stack(directions)), 0));
    const Array unit =
        or_one(linalg::norm(top::grad([&](const Array& x) { return objective(x); })(start)));
    const Array zero = zeros_like(unit), none = zeros({}, i64), no = zeros({}, bool_);
    const Array extent = or_one(
        maximum(reduce_max(abs(start), 0), reduce_max(abs(excess(c(start) / units, zero)), 0)));

    const auto round = [&](const Outer& s) {
      const auto shifted = [&](const Array& x) {
        return excess(c(x) / units, -s.multipliers / s.penalty);
      };
      const VectorMap lagrangian = [&](const Array& x) {
        const Array off = shifted(x);
        return objective(x) / unit + dot(off, s.multipliers + s.penalty / 2 * off);
      };
      Descent descent =
          descend(lagrangian, s.descent.x, box_, space_, inner(s.tolerance, s.descent.steps));
      // With too small a penalty there may be no minimum, and then the round starts again.
      const Array found = descent.converged, off = shifted(descent.x),
                  violation = reduce_max(abs(off), 0);
      const Array multipliers = where(is_equality() | (off > -s.multipliers / s.penalty),
                                      s.multipliers + s.penalty * off, 0);
      const Array is_feasible = violation <= tolerance_ * maximum(reduce_max(abs(descent.x), 0),
                                                                  std::sqrt(tolerance_) * extent);
      descent.x = where(found, descent.x, s.descent.x);
      return Outer{
          descent,
          where(found, multipliers, s.multipliers),
          where(found & (is_feasible | (violation <= s.violation / 4)), s.penalty, 10 * s.penalty),
          where(found, violation, s.violation),
          maximum(s.tolerance / 10, tolerance_),
          s.rounds + 1,
          found & is_feasible & (s.tolerance <= tolerance_)};
    };
    Outer end = top::while_loop(
        [&](const Outer& s) {
          return ~s.converged & (s.rounds < most_rounds) & (s.descent.steps < options_.max_steps);
        },
        round,
        Outer{{start, zeros_like(start), none, no},
              zeros_like(units),
              10 / extent,
              zero + INFINITY,
              zero + std::sqrt(tolerance_),
              none,
              no});
    end.multipliers *= unit / units;
    end.descent.gradient *= unit;
    return end;
  }

  const MinimizeOptions<Tree>& options_;
  const Tree& like_;
  TreeMap<Tree> f_;
  Space space_;
  Box box_;
  Array start_;
  double tolerance_;
  Dim equalities_, count_;
};

} // namespace

Solution<Tree> minimize(const TreeMap<Tree>& f, TreeView guess,
                        const MinimizeOptions<Tree>& options, Where where) {
  return solver_call("minimize", guess, where, [&] {
    const Tree like = unknown_like(guess);
    const OnFailure action = action_for(options.on_failure);
    const Problem problem(f, like, options);
    const auto solve = [&](const TreeMap<Primal>&, const Primal& from) {
      const Call inside("minimize", where);
      return problem.solve(from, action);
    };
    const auto [found, info] = top::custom_root(
        [&](const Primal& at) { return problem.conditions(at); }, problem.guess(), solve,
        [&](const TreeMap<Primal>& map, const Primal& rhs) {
          return problem.solve_tangent(map, rhs, action);
        },
        where);
    return Tree::make(join(from_coordinates(like, found.first).leaves(), tree_leaves(info)));
  });
}

} // namespace top::detail

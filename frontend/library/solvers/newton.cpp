// Newton's method, with a line search.
//
// A short step does not show a root: steps are short near a pole of the slope too, and beside a
// much larger unknown. So each equation's residual must also be no more than rounding x would
// leave,
//   |f| <= 4 epsilon |J| |x|,
// which holds whatever the units of the equations and the unknowns. Two kinds of root never get
// there, and are recognised once the iteration has ended: those of a function that is noisier than
// that, and multiple roots.
#include "core/debug.h"
#include "core/floats.h"
#include "library/solvers/solvers.h"
#include "transform/implicit.h"
#include "transform/staging.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/linalg.h>
#include <top/products.h>
#include <top/random.h>

#include <cmath>

namespace top::detail {
namespace {

struct State {
  Array x, value, steps;
  Array step;  ///< The last one, before it was halved.
  Array noise; ///< What rounding accounts for in each equation.
  Array converged;
  Array damped;    ///< The whole step did not reduce the residual.
  Array stuck;     ///< Nor did any part of it.
  Array shrinking; ///< The step was shorter than the one before.
};

struct Trial {
  Array fraction, value;
};

/// The part of each residual that rounding does not account for.
Array excess(const Array& value, const Array& noise) { return maximum(abs(value) - noise, 0); }

/// Estimates |J| |x| from a few Jacobian-vector products with random weights. Terms of opposite
/// signs cancel in each product, so the weights are large to make up for that.
Array estimate_terms(const VectorMap& jacobian, const Array& x) {
  constexpr int probes = 4;
  constexpr double weight = 8;
  const auto probe = [&](const Array& i, const Array& largest) {
    const Array weights =
        random::uniform(random::key(i), x.shape(), real_dtype(x.dtype()), -weight, weight);
    return maximum(largest, abs(jacobian(weights * x)));
  };
  return top::fori_loop(0, probes, probe, zeros_like(abs(x)));
}

class Newton {
public:
  // The loop holds no checks, which would make `vmap` run it once for each example. Where a solver
  // in `f` fails, the NaN makes the line search back off.
  Newton(const TreeMap<Tree>& f, const Tree& guess, const NewtonOptions<Tree>& options)
      : options_(options), like_(guess), f_(with_inner_failures(OnFailure::nan, f)),
        evaluate_(on_vectors(f_, like_)), space_(f_, like_), start_(vector_of(guess)),
        tolerance_(options.tolerance.value_or(std::sqrt(epsilon_of(start_)))),
        absolute_(options.absolute_tolerance.value_or(16 * epsilon_of(start_))),
        // Converging quadratically, a step within the tolerance leaves an error of its square.
        precision_(std::max(4 * epsilon_of(start_), tolerance_ * tolerance_)) {
    check_tolerances(tolerance_, absolute_);
  }

  [[nodiscard]] Tree solve(OnFailure action) const {
    const Array first = evaluate_(start_), no = zeros({}, bool_);
    const State end = top::while_loop(
        [&](const State& s) { return ~s.converged & ~s.stuck & (s.steps < options_.max_steps); },
        [&](const State& s) { return advance(s); },
        State{start_, first, zeros({}, i64), zeros_like(start_), zeros_like(abs(start_)),
              space_.all(first == 0), no, no, no});
    const SolveInfo info{end.converged | is_noisy_root(end) | is_multiple_root(end, first),
                         end.steps, space_.length(end.value)};
    if (action == OnFailure::error) {
      check_unless_exported(
          info.converged,
          "newton: found no root: after {} steps the residual is {:.3g}; start nearer to one, "
          "raise max_steps or the tolerance, or set on_failure to handle that yourself",
          {info.steps, info.residual});
    }
    return packed(like_, end.x, info, action);
  }

private:
  /// The step from `s`, and |J| |x|.
  [[nodiscard]] std::pair<Array, Array> linearize(const State& s) const {
    const TreeMap<Tree> jacobian = derivative_at(f_, unravel(like_, s.x));
    if (!options_.linear_solve) {
      const Array matrix = matrix_of(jacobian, like_);
      const auto in = [&](const Array& v) { return coordinates_of(unravel(like_, v)); };
      const auto out = [&](const Array& v) { return vector_of(from_coordinates(like_, v)); };
      return {out(linalg::solve(matrix, in(-s.value))),
              abs(out(matmul(abs(matrix), abs(in(s.x)))))};
    }
    // A step need not be exact, since it is judged by the residual that it leaves.
    const TreeMap<Tree> invert = [&](const Tree& y) { return options_.linear_solve(jacobian, y); };
    return {vector_of(with_inner_failures(OnFailure::keep, invert)(unravel(like_, -s.value))),
            estimate_terms(on_vectors(jacobian, like_), s.x)};
  }

  [[nodiscard]] Array is_short(const Array& step, const Array& x) const {
    return space_.length(step) <= maximum(tolerance_ * space_.length(x), absolute_);
  }

  /// How far each unknown may be from the root.
  [[nodiscard]] Array leeway(const Array& x) const {
    return maximum(tolerance_ * abs(x), absolute_);
  }

  [[nodiscard]] State advance(const State& s) const {
    constexpr double least_decrease = 1e-4, least_fraction = 1e-9;
    const std::pair<Array, Array> linear = linearize(s);
    const Array& step = linear.first;
    const Array noise = where(isfinite(linear.second), precision_ * linear.second, 0);
    // The line search measures only the residual above each equation's rounding noise, so that a
    // noisy equation cannot hide the progress of another.
    const Array before = space_.length(excess(s.value, noise));
    const auto accepted = [&](const Trial& t) {
      const Array left = space_.length(excess(t.value, noise));
      return (left == 0) | (left < (1 - least_decrease * t.fraction) * before);
    };
    const Trial last = top::while_loop(
        [&](const Trial& t) { return ~accepted(t) & (t.fraction > least_fraction); },
        [&](const Trial& t) {
          return Trial{t.fraction / 2, evaluate_(s.x + t.fraction / 2 * step)};
        },
        Trial{ones({}, real_dtype(step.dtype())), evaluate_(s.x + step)});
    const Array moved = accepted(last), value = where(moved, last.value, s.value);
    const Array settled = is_short(step, s.x) & space_.all(abs(value) <= noise);
    const Array x = where(moved, s.x + last.fraction * step, s.x);
    // A residual of exactly zero may be an underflow, as of exp(-x), and not a root. It counts only
    // if the previous residual was far from underflow, or the step is short.
    const double tiny = std::sqrt(dtypes::limits(real_dtype(step.dtype())).smallest);
    const Array exact =
        space_.all(value == 0) & ((space_.largest(s.value) > tiny) | is_short(step, s.x));
    return {.x = x,
            .value = value,
            .steps = s.steps + 1,
            .step = step,
            .noise = noise,
            .converged = (settled | exact) & space_.all(isfinite(x)),
            .damped = last.fraction < 1,
            .stuck = ~moved,
            .shrinking = space_.length(step) < 0.99 * space_.length(s.step)};
  }

  /// Whether a residual that Newton's step does not reduce changes its sign within the tolerance.
  /// That of a local minimum does not.
  [[nodiscard]] Array is_noisy_root(const State& s) const {
    constexpr double growth = 4, farthest = 1e4;
    const Array candidate = s.damped & ~s.converged & is_short(s.step, s.x);
    const Array unexplained = where(abs(s.value) > s.noise, s.value, 0);
    const Array largest = space_.largest(unexplained);
    const Array direction = unexplained / where(largest > 0, largest, 1);
    using Search = std::pair<Array, Array>; // A multiple of the step, and whether it has crossed.
    const auto look = [&](const Search& search) {
      const Array far = search.first * s.step, room = 2 * leeway(s.x);
      const Array beyond = abs(far) > room;
      const Array within = where(beyond, far / where(beyond, abs(far), 1) * room, far);
      return Search(growth * search.first, space_.dot(direction, evaluate_(s.x + within)) < 0);
    };
    const auto goes_on = [&](const Search& search) {
      return candidate & ~search.second & (search.first < farthest);
    };
    const Search first(2 * ones_like(largest), zeros({}, bool_));
    return top::while_loop(goes_on, look, first).second;
  }

  /// Whether x is still closing in on a root, within the tolerance, and the residual is all but
  /// gone.
  [[nodiscard]] Array is_multiple_root(const State& s, const Array& first) const {
    return s.shrinking & space_.all((abs(s.step) <= leeway(s.x)) &
                                    (abs(s.value) <= maximum(s.noise, precision_ * abs(first))));
  }

  const NewtonOptions<Tree>& options_;
  const Tree& like_;
  TreeMap<Tree> f_;
  VectorMap evaluate_;
  Space space_;
  Array start_;
  double tolerance_, absolute_, precision_;
};

} // namespace

Solution<Tree> newton(const TreeMap<Tree>& f, TreeView guess, const NewtonOptions<Tree>& options,
                      Where where) {
  const Call call("newton", where);
  const OnFailure action = action_for(options.on_failure);
  const Solver solve = [&](const TreeMap<Tree>& equation, const Tree& start) {
    const Call inside("newton", where);
    return Newton(equation, start, options).solve(action);
  };
  if (action == OnFailure::error)
    return unpacked(guess, custom_root(f, guess, solve, options.linear_solve, where));

  // A caller who handles failure gets no error from a derivative either.
  const Solver tangent_solve = [&](const TreeMap<Tree>& jacobian, const Tree& rhs) {
    const TreeMap<Tree> invert = [&](const Tree& y) { return options.linear_solve(jacobian, y); };
    return with_inner_failures(OnFailure::nan, invert)(rhs);
  };
  return unpacked(guess, custom_root(with_inner_failures(OnFailure::nan, f), guess, solve,
                                     options.linear_solve ? tangent_solve : Solver(), where));
}

} // namespace top::detail

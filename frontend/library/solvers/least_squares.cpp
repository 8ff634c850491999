// The method of Levenberg and Marquardt, in unknowns that are scaled by the lengths of the
// Jacobian's columns. The damping follows Nielsen, "Damping parameter in Marquardt's method"
// (1999). Bounds hold the unknowns that the gradient pushes against them, and clip the steps of the
// others.
//
// A dense step also follows the curvature of the residuals along it, which is the geodesic
// acceleration of Transtrum and Sethna (2012). That crosses curved valleys in far fewer steps.
// Refusing a step that bends much keeps an unknown from running off to where the residuals no
// longer depend on it.
//
// A short step shows a minimum only if the damping is not what makes it short. If it is, the
// damping falls, unless longer steps have just failed. Then the gradient has to be as small as
// noise explains.
#include "core/debug.h"
#include "core/floats.h"
#include "library/solvers/linear_model.h"
#include "transform/implicit.h"
#include "transform/staging.h"

#include <top/autodiff.h>
#include <top/creation.h>
#include <top/debug.h>
#include <top/elementwise.h>
#include <top/jacobian.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/numeric.h>
#include <top/optimize.h>
#include <top/products.h>
#include <top/reductions.h>

#include <cmath>

namespace top {
namespace detail {
namespace {

/// Where the iteration stands after a step, whether or not that was taken.
struct State {
  Array x, residuals, steps, damping;
  Array growth; ///< What a failed step multiplies the damping by. It doubles with each.
  Array moved, finished, converged;
};

/// The residuals as a real vector, of the unknown's coordinates.
VectorMap residuals_of(const TreeMap<Tree>& f, const Tree& like) {
  return [&](const Array& x) {
    Arrays leaves = call_user(f, from_coordinates(like, x)).leaves();
    for (Array& leaf : leaves) leaf = to_inexact(leaf);
    return convert(coordinates_of(Tree::make(leaves)), x.dtype());
  };
}

std::optional<Sparsity> pattern_for(const VectorMap& f, const Array& x,
                                    std::optional<bool> sparse) {
  constexpr std::int64_t fewest = 200, sparsity = 10;
  if (!sparse.value_or(x.size().is_static() && x.size() >= fewest && f(x).size().is_static()))
    return std::nullopt;
  Sparsity pattern = jacobian_sparsity(f, x);
  if (sparse || sparsity * pattern.nonzeros() <= pattern.rows() * pattern.columns()) return pattern;
  return std::nullopt;
}

class LevenbergMarquardt {
public:
  LevenbergMarquardt(const VectorMap& f, const Array& guess, const Box& box,
                     std::optional<Sparsity> pattern, const LeastSquaresOptions<Tree>& options)
      : f_(f), box_(box), pattern_(std::move(pattern)), options_(options), start_(box.clip(guess)),
        epsilon_(epsilon_of(guess)), tolerance_(options.tolerance.value_or(std::sqrt(epsilon_))),
        // The normal equations lose what is below epsilon, and a QR factorisation its square.
        least_damping_(pattern_ ? 1e3 * dtypes::limits(f64).epsilon : epsilon_ * epsilon_) {
    check_tolerances(tolerance_, 0);
  }

  [[nodiscard]] std::pair<Array, SolveInfo> solve() const {
    constexpr double first_damping = 1e-4;
    const Array first = f_(start_), no = zeros({}, bool_), one = ones({}, start_.dtype());
    using Scaled = std::pair<State, Array>; // With the longest that each column has lately been.
    const auto iterate = [&](const Scaled& now) {
      const auto& [s, earlier] = now;
      LinearModel model(f_, s.x, pattern_);
      const Array lengths = model.column_lengths(), lately = maximum(earlier / 2, lengths);
      State after = advance(s, model, lengths, lately);
      // A scale that is far beyond its column's length holds that unknown still, as a minimum
      // would.
      const Array is_stale = after.converged & any((lately > 16 * lengths) & (lengths > 0));
      after.finished = after.finished & ~is_stale;
      after.converged = after.converged & ~is_stale;
      return Scaled(after, where(is_stale, 0, lately));
    };
    const State end =
        top::while_loop([&](const Scaled& now) { return goes_on(now.first); }, iterate,
                        Scaled(State{start_, first, zeros({}, i64), first_damping * one, 2 * one,
                                     no, ~top::all(isfinite(first)), no},
                               zeros_like(start_)))
            .first;
    return {end.x, {end.converged, end.steps, linalg::norm(end.residuals)}};
  }

private:
  [[nodiscard]] Array goes_on(const State& s) const {
    return ~s.finished & (s.steps < options_.max_steps);
  }

  /// Tries steps from `from`, until one is taken.
  [[nodiscard]] State advance(State from, LinearModel& model, const Array& lengths,
                              const Array& lately) const {
    constexpr double most_bend = 0.375;
    const Array x = from.x;
    // In this unit no square overflows.
    const Array largest = reduce_max(abs(from.residuals), 0), unit = where(largest > 0, largest, 1);
    const Array r = from.residuals / unit, cost = dot(r, r);
    Array scales = lately;
    // Dividing by the length of a column that is nearly zero would turn a short scaled step into a
    // huge change of its unknown. So a scale is at least what keeps that change near the guess's
    // size.
    if (!model.is_sparse()) {
      const Array guarded = largest / maximum(abs(x), abs(start_));
      scales =
          maximum(scales, where(start_ == 0, 0, minimum(guarded, lengths / std::sqrt(epsilon_))));
    }
    Array weights = where(scales > 0, 1 / scales, 0);
    if (box_.is_bounded()) weights = where(box_.blocks(x, -model.transposed_times(r)), 0, weights);
    model.scale_columns(weights);
    const Array gradient = model.transposed_times(r);
    const Array size = linalg::norm(where(weights > 0, lengths, 0) * x) / unit;
    const Array slope = reduce_max(where(lengths > 0, abs(gradient) * scales / lengths, 0), 0);
    // The slope that noise in the residuals can explain. The powers are loose on purpose, since
    // this is asked only once longer steps have failed.
    const Array is_level =
        slope <= std::pow(tolerance_, 0.4) * sqrt(cost) + std::pow(tolerance_, 0.75) * size;
    // The tolerance is relative to x, which an answer of 0 never meets. So x counts as 0 once it is
    // far below the guess. A singular Jacobian stalls it sooner, with residuals that are all
    // rounding.
    const Array has_vanished =
        top::all(abs(x) <= epsilon_ * epsilon_ * abs(start_)) & any(start_ != 0);
    const Array is_near_zero =
        top::all(abs(x) <= std::sqrt(tolerance_) * reduce_max(abs(start_), 0)) &
        (sqrt(cost) <= epsilon_ * linalg::norm(lengths * start_) / unit);
    const Array is_broken = ~top::all(isfinite(lengths));

    const auto attempt = [&](const State& s) {
      const LinearModel::Step linear = model.step(r, gradient, s.damping);
      const Array step = linear.s, length = dot(step, step);
      const Array damped = s.damping * length, promised = damped - dot(gradient, step);
      Array bend = zeros_like(step);
      if (!model.is_sparse()) {
        constexpr double part = 0.1;
        const Array end = x + step * weights * unit,
                    near = f_(box_.clip(x + part * step * weights * unit)) / unit;
        bend = model.step_like(linear, ((near - r) / part - model.times(step)) / part);
        // For a short step the difference is mostly noise, and a bound bends the step more than
        // this would.
        bend =
            where((length > tolerance_ * size * size) & top::all(box_.clip(end) == end), bend, 0);
      }
      const Array next = box_.clip(x + (step + bend) * weights * unit), residuals = f_(next);
      Array predicted = promised;
      if (box_.is_bounded()) {
        const Array taken = (next - x) * scales / unit - bend, image = model.times(taken);
        predicted = -2 * dot(gradient, taken) - dot(image, image);
      }
      const Array actual = dot(r - residuals / unit, r + residuals / unit);
      // Below the rounding of the residuals, the model is the better judge of a step.
      const Array noise = 8 * epsilon_ * (cost + sqrt(cost) * size);
      const Array ratio =
          where((abs(predicted) <= noise) & (abs(actual) <= noise), 1, actual / predicted);
      const Array moved = (ratio > 1e-3) & (predicted >= -noise) & top::all(isfinite(next)) &
                          (dot(bend, bend) <= most_bend * most_bend * length);

      const Array has_stalled = is_near_zero & (actual < cost / 10);
      const Array is_short = has_stalled | (sqrt(length) <= tolerance_ * size) |
                             (abs(promised) <= tolerance_ * tolerance_ * cost) | has_vanished;
      const Array is_free = (damped <= promised / 100) | (s.damping <= least_damping_);
      const Array has_failed = ~moved | (s.growth > 2);
      const Array shrinking = where(is_short, 1e-3, maximum(1.0 / 3, 1 - pow(2 * ratio - 1, 3)));
      const State after{
          .x = where(moved, next, x),
          .residuals = where(moved, residuals, s.residuals),
          .steps = s.steps + 1,
          .damping = maximum(s.damping * where(moved, shrinking, s.growth), least_damping_),
          .growth = where(moved, 2, 2 * s.growth),
          .moved = moved,
          .finished = (is_short & (is_free | has_failed)) | is_broken | isinf(s.damping),
          .converged = is_short & (is_free | (has_failed & is_level)) & ~is_broken};
      if (options_.progress) {
        debug_print("least_squares: step {}, residual {:.9g}, damping {:.2g}", after.steps,
                    linalg::norm(after.residuals), s.damping);
      }
      return after;
    };
    from.moved = zeros({}, bool_);
    return top::while_loop([&](const State& s) { return ~s.moved & goes_on(s); }, attempt, from);
  }

  const VectorMap& f_;
  const Box& box_;
  std::optional<Sparsity> pattern_;
  const LeastSquaresOptions<Tree>& options_;
  Array start_;
  double epsilon_, tolerance_, least_damping_;
};

/// A matrix C with C Cᵀ for the covariance.
Array covariance_factor(const TreeMap<Tree>& f, const Tree& like) {
  const VectorMap residuals = residuals_of(f, like);
  const Array x = coordinates_of(like), r = residuals(x), jacobian = jacfwd(residuals)(x);
  const Dim n = x.size();
  if (r.size() <= n) return full({n, n}, NAN, x.dtype());
  const Array lengths = stop_gradient(linalg::norm(jacobian, 0)),
              triangle = linalg::qr(jacobian / lengths).r;
  const Array inverse = linalg::triangular_solve(triangle, eye(n, x.dtype()));
  // The columns have length 1, so the size of the inverse is about the condition number.
  const Array is_determined =
      linalg::norm(inverse) * sqrt(Operand(r.size())) * epsilon_of(x) < 0.01;
  const Array deviation = linalg::norm(r) / sqrt(Operand(r.size() - n));
  return inverse / expand_dims(lengths, 1) *
         (deviation * where(is_determined, ones_like(deviation), NAN));
}

} // namespace

Solution<Tree> least_squares(const TreeMap<Tree>& f, TreeView guess,
                             const LeastSquaresOptions<Tree>& options, Where where) {
  return solver_call("least_squares", guess, where, [&] {
    const Tree like = unknown_like(guess);
    const OnFailure action = action_for(options.on_failure);
    // Where a solver in `f` fails, the NaN makes the step shorter.
    const TreeMap<Tree> quiet = with_inner_failures(OnFailure::nan, f);
    if (Space(quiet, like).spans_replicas())
      fail(ErrorKind::unsupported,
           "the residuals cannot have collectives; sum their squares, and use top::minimize");
    const VectorMap plain = residuals_of(quiet, like);
    const VectorMap residuals = [&](const Array& x) {
      return robust(plain(x), options.loss, options.loss_scale);
    };
    const Box box(options.lower, options.upper, like);
    const Array start = coordinates_of(like);
    const std::optional<Sparsity> pattern = pattern_for(residuals, start, options.sparse);

    const VectorMap gradient = [&](const Array& x) {
      const auto [r, pullback] = top::vjp(residuals, x);
      return std::get<0>(pullback(r));
    };
    const auto solve = [&](const VectorMap&, const Array& from) {
      const Call inside("least_squares", where);
      const auto [x, info] = LevenbergMarquardt(residuals, from, box, pattern, options).solve();
      if (action == OnFailure::error) {
        check_unless_exported(info.converged,
                              "least_squares: found no minimum: after {} steps the residual is "
                              "{:.3g}; see that the residuals and their "
                              "derivatives are finite, start nearer, raise max_steps, or set "
                              "on_failure to handle that yourself",
                              {info.steps, info.residual});
      }
      return std::pair(action == OnFailure::keep ? x : top::where(info.converged, x, NAN), info);
    };
    const auto tangent_solve = [&](const VectorMap& hessian, const Array& rhs) {
      const Array origin = zeros_like(rhs);
      return pattern ? linalg::solve(sparse_jacobian(hessian)(origin), rhs)
                     : linalg::solve(jacfwd(hessian)(origin), rhs);
    };
    const auto [x, info] =
        top::custom_root([&](const Array& v) { return box.optimality(gradient, v); }, start, solve,
                         tangent_solve, where);
    return Tree::make(join(from_coordinates(like, x).leaves(), tree_leaves(info)));
  });
}

Array covariance(const TreeMap<Tree>& f, TreeView x, Where where) {
  return transformation("covariance", where,
                        [&] {
                          const Array factor = covariance_factor(f, unknown_like(x));
                          return trees_of(Tree::make(matmul(factor, top::transpose(factor))));
                        })
      .front()
      .take<Array>();
}

Tree standard_errors(const TreeMap<Tree>& f, TreeView x, Where where) {
  return transformation("standard_errors", where,
                        [&] {
                          const Tree like = unknown_like(x);
                          return trees_of(
                              from_coordinates(like, linalg::norm(covariance_factor(f, like), 1)));
                        })
      .front();
}

} // namespace detail

Array robust(const Operand& residuals, Loss loss, const Operand& scale, const Axes& axes) {
  using namespace detail;
  return operation("robust", residuals.where(), [&]() -> Array {
    if (is_literal(scale) && !(scale.item<double>() > 0))
      fail(ErrorKind::invalid_argument, "the scale of a loss must be positive, but is {}",
           scale.item<double>());
    const Array s = sum(squared_magnitude(residuals / scale), axes, true);
    // Near 0 the quotients are 0 / 0, and their series serve.
    const Array is_small = s < std::cbrt(epsilon_of(s));
    switch (loss) {
    case Loss::linear: return residuals;
    case Loss::huber: return residuals * where(s <= 1, 1, sqrt((2 * sqrt(s) - 1) / s));
    case Loss::soft_l1: return residuals * sqrt(2 / (sqrt(1 + s) + 1));
    case Loss::cauchy:
      return residuals * sqrt(where(is_small, 1 - s / 2 + s * s / 3, log1p(s) / s));
    case Loss::arctan: return residuals * sqrt(where(is_small, 1 - s * s / 3, atan(s) / s));
    }
    fail(ErrorKind::invalid_argument, "there is no loss {}", static_cast<int>(loss));
  });
}

} // namespace top

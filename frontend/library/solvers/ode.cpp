// A scan over the times, in each step of which the integrator goes on until it has passed that
// time. Derivatives are those of its steps, whose sizes count as constants. The steps run in
// checkpointed stretches, so a gradient stores one state for each stretch, and the stages of one
// stretch at a time.
//
// Steps that suit the solution need not suit its derivative: at rest, any step has no error. So
// under differentiation a neighbour is integrated too, whose start and parameters differ a little,
// and the error in the difference also limits the steps.
#include "core/debug.h"
#include "library/solvers/ode_steps.h"
#include "library/solvers/solvers.h"
#include "trace/program.h"
#include "transform/implicit.h"
#include "transform/staging.h"

#include <top/creation.h>
#include <top/custom.h>
#include <top/layout.h>
#include <top/ode.h>
#include <top/reductions.h>
#include <top/statistics.h>
#include <top/vmap.h>

#include <cmath>

namespace top::detail {
namespace {

constexpr std::int64_t steps_per_stretch = 256, most_stiff_unknowns = 100, most_unrolled_ops = 100;

/// An equation that is traced once, with all that it captures as parameters.
class Equation {
public:
  Equation(const Field& f, const Array& y, const Array& t) {
    Closure closure = trace_flat([&](const Arrays& at) { return Arrays{f(at[0], at[1])}; }, {y, t},
                                 differentiated())
                          .closure;
    closure.module->walk([&](mlir::Operation* op) {
      ++ops;
      is_plain &= !llvm::isa<mlir::func::CallOp, ir::HostCallOp, ir::CollectiveOp>(op);
    });
    parameters = closure.release_captured();
    program_ = std::make_unique<Program>(closure);
  }

  [[nodiscard]] Field with(Arrays values) const {
    return [this, values = std::move(values)](const Array& y, const Array& t) {
      return program_->splice(join(Arrays{y, t}, values))[0];
    };
  }

  Arrays parameters;
  int ops = 0;
  /// It has no custom rule, which might lack the derivatives that a stiff step takes.
  bool is_plain = true;

private:
  std::unique_ptr<Program> program_;
};

/// Hands `y` on, with a flag that is true only where it or one of `others` is being differentiated.
/// Elsewhere, what needs the flag is dead code.
std::pair<Array, Array> watched(const Array& y, const Arrays& others) {
  const auto plain = [](const Array& x, const Arrays&) { return std::pair(x, zeros({}, bool_)); };
  const auto rule = [](const Array& x, const Arrays&, const Array& dx, const Arrays&) {
    return std::pair(std::pair(x, ones({}, bool_)), std::pair(dx, zeros({}, bool_)));
  };
  return top::custom_jvp(plain, rule)(y, others);
}

struct Point {
  Array y, slope;
};

struct State {
  Point path, neighbour;
  Segment segment; ///< Of the last step that was taken.
  Array from, to;  ///< Its times, as constants.
  Array size;      ///< Of the next step.
  Array peak;      ///< The largest |y| so far.
  Array steps, failed;
  Array stiffness, is_stiff;
  Array signs, crossed; ///< Of the event's elements, at the start of the segment and within it.
};

template <class T>
T choose(const Array& condition, const T& a, const T& b) {
  return top::tree_map([&](const Array& x, const Array& y) { return where(condition, x, y); }, a,
                       b);
}

class Integrator {
public:
  Integrator(const Field& f, Field event, const Space& space, const Array& y0, const Array& times,
             const OdeOptions& options)
      : options_(options), space_(space), event_(std::move(event)), times_(times),
        equation_(f, y0, times[0]), first_(stop_gradient(times[0])),
        last_(stop_gradient(times[-1])), shift_(times[0] - first_),
        direction_(where(last_ < first_, -1, ones_like(last_))),
        span_(where(last_ == first_, 1, abs(last_ - first_))), epsilon_(epsilon_of(y0)),
        finest_(std::pow(epsilon_, 2.0 / 3)), nudge_(std::pow(epsilon_, 0.25)) {
    std::tie(y0_, is_differentiated_) = watched(y0, join(equation_.parameters, Arrays{times}));
    tolerance_ = options.tolerance.value_or(std::max(1e-8, finest_));
    check_tolerances(tolerance_, options.absolute_tolerance.value_or(0));
    if (!(options.max_step_size > 0))
      fail(ErrorKind::invalid_argument, "max_step_size must be positive, but is {}",
           options.max_step_size);
    may_be_stiff_ = options.method == OdeMethod::stiff ||
                    (options.method == OdeMethod::automatic && equation_.is_plain &&
                     y0.size().is_static() && y0.size() <= most_stiff_unknowns);
    if (may_be_stiff_ && space_.spans_replicas())
      fail(ErrorKind::unsupported, "the stiff method cannot take an equation with collectives");

    Arrays nudged = equation_.parameters;
    for (auto [seed, parameter] : llvm::enumerate(nudged)) {
      if (!parameter.is_traced() || !is_inexact(parameter.dtype())) continue;
      const Array value = stop_gradient(parameter);
      parameter = value + nudge_ * scattered(value, static_cast<std::int64_t>(seed) + 1) *
                              where(value == 0, 1, value);
    }
    f_ = equation_.with(equation_.parameters);
    nudged_ = equation_.with(std::move(nudged));
  }

  [[nodiscard]] OdeSolution<Array> solve(OnFailure action) const {
    const auto pass = [&](const State& s, const Array& time) {
      const State after = reach(s, stop_gradient(time));
      const Array y = after.segment.at((time - shift_ - after.from) / length_of(after));
      return std::pair(after,
                       y * where(after.failed & is_before(after.to, time), NAN, ones_like(time)));
    };
    const auto [end, states] = top::scan(pass, start(), times_);
    if (action == OnFailure::error) {
      const char* other_method = may_be_stiff_ ? "" : "try OdeMethod::stiff, ";
      check_unless_exported(is_ordered(), "odeint: the times must be finite, and ascend or descend",
                            {});
      check_unless_exported(
          ~end.failed,
          fmt::format(
              "odeint: stopped at t = {{:.6g}}, after {{}} steps and with one of {{:.3g}}; see "
              "that the solution stays finite, "
              "{}raise max_steps or the tolerance, or set on_failure to handle that yourself",
              options_.method == OdeMethod::stiff ? "as must the Jacobian; " : other_method),
          {end.to, end.steps, end.size});
    }
    const Array valid = where(is_ordered(), ones_like(last_), NAN);
    OdeSolution<Array> solution{states * valid, states[-1] * valid, times_[-1], full({}, -1, i64),
                                end.steps};
    return event_ ? with_event(solution, end) : solution;
  }

private:
  [[nodiscard]] Array is_before(const Array& a, const Array& b) const {
    return direction_ * (b - a) > 0;
  }
  [[nodiscard]] Array is_ordered() const {
    return top::all(isfinite(times_)) & ~any(is_before(times_[slice(1, none)], times_[slice(-1)]));
  }
  /// Before the first step, the segment is the tangent over a unit of time.
  static Array length_of(const State& s) { return where(s.to == s.from, 1, s.to - s.from); }
  [[nodiscard]] Array shortest_step(const Array& t) const {
    return maximum(8 * epsilon_ * abs(t), dtypes::limits(t.dtype()).smallest / epsilon_);
  }
  /// The root mean square, in units of the tolerance.
  [[nodiscard]] Array norm(const Array& x, const Array& allowed) const {
    const Array ratio = where(x == 0, 0, x / allowed);
    return sqrt(space_.dot(ratio, ratio) /
                space_.total(maximum(full({}, Operand(x.size()), x.dtype()), 1)));
  }
  [[nodiscard]] Array absolute_tolerance(const Array& peak) const {
    if (options_.absolute_tolerance) return full_like(peak, *options_.absolute_tolerance);
    const double least = dtypes::limits(peak.dtype()).smallest / (epsilon_ * epsilon_);
    return std::min(tolerance_, finest_) * where(peak > 0, clip(peak, least, 1), 1);
  }
  /// What counts as a large change of each unknown.
  [[nodiscard]] Array scale_of(const Array& y, const Array& absolute) const {
    return abs(y) + absolute / std::max(tolerance_, epsilon_);
  }

  [[nodiscard]] State start() const {
    const Array y = stop_gradient(y0_), slope = f_(y0_, times_[0]), no = zeros({}, bool_);
    const Array peak = space_.largest(y), absolute = absolute_tolerance(peak);
    const Array allowed = absolute + tolerance_ * abs(y),
                natural = norm(y, allowed) / norm(stop_gradient(slope), allowed);
    const Array size =
        maximum(where(natural > 0, minimum(natural / 100, span_ / 1000), 1e-6 * span_),
                16 * shortest_step(first_));
    const Array nearby = y + nudge_ * scattered(y, 0) * scale_of(y, absolute);
    // The signs are those of a moment later, since rounding leaves a start at an event on either
    // side.
    const Array moment =
        direction_ * maximum(std::pow(epsilon_, 0.75) * 100 * size, shortest_step(first_));
    const Array signs = event_ ? sign(stop_gradient(event_(y + moment * slope, first_ + moment)))
                               : zeros({0}, y.dtype());
    return {{y0_, slope},
            {nearby, nudged_(nearby, first_)},
            {y0_, slope, zeros({3, y.size()}, y.dtype())},
            first_,
            first_,
            size,
            peak,
            zeros({}, i64),
            ~is_ordered() | ~space_.all(isfinite(y) & isfinite(slope)),
            zeros_like(size),
            full({}, options_.method == OdeMethod::stiff),
            signs,
            zeros(signs.shape(), bool_)};
  }

  [[nodiscard]] State reach(const State& from, const Array& time) const {
    const auto is_short = [&](const State& s) {
      return is_before(s.to, time) & ~s.failed & ~any(s.crossed);
    };
    const auto stretch = [&](State s) {
      const Array limit = s.steps + steps_per_stretch;
      for (const bool stiff : {false, true}) {
        if (stiff ? !may_be_stiff_ : options_.method == OdeMethod::stiff) continue;
        const auto goes_on = [&](const State& now) {
          return is_short(now) & (now.steps < limit) & (now.is_stiff == stiff);
        };
        s = top::while_loop(
            goes_on, [&](const State& now) { return attempt(now, stiff, goes_on(now)); }, s);
      }
      return s;
    };
    return top::while_loop(is_short, top::checkpoint(stretch), from);
  }

  /// Under `vmap`, an example that is not `active` takes the step too, and must not overflow in it.
  [[nodiscard]] State attempt(const State& s, bool stiff, const Array& active) const {
    constexpr double safety = 0.9, least_factor = 0.2, slack = 100, boundary = 1.5,
                     many_steps = 1000;
    const auto method = stiff ? rodas : dormand_prince;
    // At rest any step has no error, and one that is too long would pass over what happens next.
    const Array longest = maximum(span_ / 16, 16 * shortest_step(s.to));
    const Array left = abs(last_ - s.to),
                size = minimum(minimum(s.size, longest), options_.max_step_size);
    const Array end = where(size >= left, last_, s.to + direction_ * size);
    const Array h = where(active, end - s.to, epsilon_ * span_);
    const Stages form =
        !stiff && equation_.ops <= most_unrolled_ops ? Stages::unrolled : Stages::rolled;
    const OdeStep step = method(f_, s.path.y, s.path.slope, s.to + shift_, h, form);
    const OdeStep beside = method(nudged_, s.neighbour.y, s.neighbour.slope, s.to, h, form);

    const Array y = stop_gradient(step.y), own_error = stop_gradient(step.error);
    const Array reach = maximum(abs(stop_gradient(s.path.y)), abs(y)), apart = beside.y - y;
    // Beside a solution that is just leaving 0, no step's error is small. So the first attempt that
    // leaves it sets the scale, even if that attempt is rejected.
    const Array largest = space_.largest(y),
                peak = where((s.peak == 0) & isfinite(largest), largest, s.peak),
                absolute = absolute_tolerance(peak);
    const Array difference =
        norm(beside.error - own_error, slack * (nudge_ * (absolute + tolerance_ * reach) +
                                                tolerance_ * abs(apart) + epsilon_ * reach));
    // A neighbour that has left the equation's domain has no say.
    const Array error = maximum(norm(own_error, absolute + tolerance_ * reach),
                                where(is_differentiated_ & isfinite(difference), difference, 0));
    const Array is_finite = space_.all(isfinite(y)) & isfinite(error),
                accepted = is_finite & (error <= 1);
    const Array factor = where(
        is_finite, clip(safety * pow(error, stiff ? -0.25 : -0.2), least_factor, stiff ? 6 : 10),
        least_factor);

    // A neighbour that drifts away is pulled back, or it would tell nothing about derivatives.
    const Array pull =
        1 / maximum(space_.largest(where(apart == 0, 0, apart / scale_of(reach, absolute))) /
                        (slack * nudge_),
                    1);
    const auto pulled = [&](const Array& other, const Array& own) {
      return where(isfinite(difference), own + pull * (other - own), own);
    };
    const Point neighbour{pulled(beside.y, y), pulled(beside.slope, stop_gradient(step.slope))};

    State next = s;
    next.path = choose(accepted, Point{step.y, step.slope}, s.path);
    next.neighbour = choose(accepted, neighbour, s.neighbour);
    next.segment = choose(accepted, step.segment, s.segment);
    next.from = where(accepted, s.to, s.from);
    next.to = where(accepted, end, s.to);
    next.size = abs(h) * factor;
    next.peak = where(accepted, maximum(peak, largest), peak);
    next.steps = s.steps + 1;
    if (event_) {
      const Array signs = sign(stop_gradient(event_(y, end)));
      next.crossed = accepted & (s.signs != 0) & ((signs == -s.signs) | (signs == 0));
      next.signs = where(accepted & ~any(next.crossed), signs, s.signs);
    }
    next.failed = is_before(next.to, last_) & ~any(next.crossed) &
                  ((next.steps >= options_.max_steps) | (next.size < shortest_step(next.to)));
    if (may_be_stiff_ && !stiff) {
      // An explicit method is stable up to about 3.3, so steps that stay near that are held back by
      // it.
      const Array stiffness = stop_gradient(step.stiffness);
      next.stiffness = 0.9 * s.stiffness + 0.1 * where(stiffness > 0, minimum(stiffness, 4), 0);
      next.is_stiff = (next.stiffness > boundary) & (left > many_steps * size);
    }
    return next;
  }

  [[nodiscard]] OdeSolution<Array> with_event(OdeSolution<Array> solution, const State& end) const {
    const Array found = any(end.crossed), length = length_of(end);
    const auto time_at = [&](const Array& part) { return end.from + shift_ + part * length; };
    const auto distances = [&](const Array& part) {
      return where(end.crossed, end.signs * event_(end.segment.at(part), time_at(part)), INFINITY);
    };
    const auto nearest = [&](const Array& part) {
      return where(found, reduce_min(distances(part), 0), 1 - part);
    };
    const auto bisect = [&](const VectorMap& distance, const Array& start) {
      const auto halve = [&](const Array& i, const Array& high) {
        const Array middle = high - exp2(-convert(i, high.dtype()));
        return where(distance(middle) <= 0, middle, high);
      };
      return top::fori_loop(1, dtypes::info(start.dtype()).fraction_bits + 12, halve,
                            ones_like(start));
    };
    const Array part = top::custom_root(
        nearest, zeros_like(length), bisect,
        [](const VectorMap& slope, const Array& y) { return y / slope(ones_like(y)); });
    const Array state = end.segment.at(part), time = time_at(part);
    solution.states =
        where(expand_dims(found & is_before(time, times_), 1), state, solution.states);
    solution.state = where(found, state, solution.state);
    solution.time = where(found, time, solution.time * where(end.failed, NAN, ones_like(time)));
    solution.event = where(found, argmin(distances(part)), -1);
    return solution;
  }

  const OdeOptions& options_;
  const Space& space_;
  Field event_;
  Array y0_, times_;
  Equation equation_;
  Array first_, last_;
  Array shift_; ///< Zero, with the derivative of the first time, which all later steps inherit.
  Array direction_, span_;
  double epsilon_, finest_, nudge_;
  Array is_differentiated_;
  double tolerance_;
  bool may_be_stiff_;
  Field f_, nudged_;
};

/// The times in the state's precision, or NaN if that moves them by much of their span.
Array rounded(const Array& times, DType dtype, OnFailure action) {
  Array t = convert(times, dtype);
  if (times.dtype() == dtype) return t;
  const Array exact = stop_gradient(convert(times, f64)), span = abs(exact[-1] - exact[0]);
  const Array moved = reduce_max(abs(convert(stop_gradient(t), f64) - exact), 0);
  const Array is_close = ~(moved > std::sqrt(epsilon_of(t)) * span) | (span == 0);
  if (action == OnFailure::error) {
    check_unless_exported(is_close,
                          "odeint: rounding to the state's precision moves a time by {:.3g}; "
                          "count time from the start, or give the state more precision",
                          {moved});
  }
  return t * where(is_close, ones({}, dtype), NAN);
}

Tree call_at(const OdeFunction& f, const Tree& y, const Array& t) {
  const TreeMap<Tree> at_time = [&](const Tree& state) { return f(state, t); };
  // Where a solver in the equation fails, the NaN makes the step shorter.
  return call_user(with_inner_failures(OnFailure::nan, at_time), y);
}

} // namespace

OdeSolution<Tree> odeint(const OdeFunction& f, const OdeFunction& event, TreeView y0,
                         const Operand& times, const OdeOptions& options) {
  Trees all = transformation("odeint", times.where(), [&] {
    if (times.rank() != 1 || times.size() == 0 || is_complex(times.dtype()))
      fail(ErrorKind::shape_mismatch,
           "the times must be a real vector that is not empty, but are {}", times.spec());
    const Tree like = unknown_like(y0);
    const OnFailure action = action_for(options.on_failure);
    const Array start = coordinates_of(like), t = rounded(times, start.dtype(), action);
    const TreeMap<Tree> at_start = [&](const Tree& y) { return call_at(f, y, t[0]); };
    const Field field = [&](const Array& y, const Array& time) {
      const Tree state = from_coordinates(like, y);
      return coordinates_of(
          Tree(state, conform("the equation's result", call_at(f, state, time), state)));
    };
    const Field event_field = [&](const Array& y, const Array& time) {
      return convert(coordinates_of(call_at(event, from_coordinates(like, y), time)), y.dtype());
    };
    const Space space(at_start, like);
    const OdeSolution<Array> solution =
        Integrator(field, event ? event_field : Field(), space, start, t, options).solve(action);
    const Arrays stacked = top::vmap(
        [&](const Array& y) { return from_coordinates(like, y).leaves(); })(solution.states);
    return Trees{Tree(like, stacked), from_coordinates(like, solution.state),
                 Tree::make(Arrays{solution.time, solution.event, solution.steps})};
  });
  const Arrays rest = all[2].leaves();
  return {std::move(all[0]), std::move(all[1]), rest[0], rest[1], rest[2]};
}

} // namespace top::detail

// The two-loop recursion runs on the unknowns that no bound holds, and the line search follows the
// path that the bounds bend. It takes Wolfe's weak conditions, and where the values differ by no
// more than their rounding, Hager and Zhang's approximate ones, which need only slopes.
//
// Steps dwindle near a minimum, but also elsewhere. In a narrow valley the value still falls, so
// such steps do not count as short. Where the unknowns differ much in size, the large ones hardly
// move, so the last step is a probe: steepest descent in units of each unknown's own size. And at a
// kink or the edge of the domain the gradient stays large, so a minimum counts only if the gradient
// there is far smaller than a short way off.
#include "library/solvers/lbfgs.h"

#include "core/operation.h"

#include <top/autodiff.h>
#include <top/creation.h>
#include <top/debug.h>
#include <top/elementwise.h>

#include <cmath>

namespace top::detail {
namespace {

struct Point {
  Array x, value, gradient;
};

/// The last steps and the changes that they made in the gradient, as rings.
struct History {
  Array steps, changes, count;
};

struct State {
  Point at;
  History history;
  Array steps, ended;
  Array short_steps; ///< In a row.
  Array probes;      ///< Whether the next step is the probe.
  Array idle_steps;  ///< Since the value or the gradient was last lower than ever.
  Array lowest, least_slope, largest_slope, extent; ///< The last is the largest |x| so far.
};

struct Bracket {
  Array low, high, next, tries, found;
  Point best;
};

Point choose(const Array& condition, const Point& a, const Point& b) {
  return top::tree_map([&](const Array& x, const Array& y) { return where(condition, x, y); }, a,
                       b);
}

class Lbfgs {
public:
  Lbfgs(const VectorMap& f, const Box& box, const Space& space, const DescentOptions& options)
      : f_(f), box_(box), space_(space), options_(options) {}

  [[nodiscard]] Descent run(const Array& start) const {
    const Point first = evaluate(box_.clip(start));
    const Array none = zeros({}, i64),
                rings = zeros({options_.history, start.size()}, start.dtype());
    const Array slope = space_.largest(projected(first));
    const State end =
        top::while_loop([&](const State& s) { return ~s.ended & (s.steps < options_.max_steps); },
                        [&](const State& s) { return advance(s); },
                        State{first,
                              {rings, rings, none},
                              options_.steps,
                              ~is_finite(first) | (slope <= 0),
                              none,
                              zeros({}, bool_),
                              none,
                              first.value,
                              slope,
                              slope,
                              space_.largest(first.x)});
    const Array has_run_off = isinf(2 * space_.largest(end.at.x));
    return {end.at.x, projected(end.at), end.steps,
            end.ended & is_finite(end.at) & ~has_run_off & is_minimum(end)};
  }

private:
  [[nodiscard]] Point evaluate(const Array& x) const {
    const auto [value, gradient] = top::value_and_grad(f_)(x);
    return {x, convert(value, x.dtype()), gradient};
  }
  [[nodiscard]] Array projected(const Point& p) const {
    return where(box_.blocks(p.x, -p.gradient), 0, p.gradient);
  }
  [[nodiscard]] Array is_finite(const Point& p) const {
    return isfinite(p.value) & space_.all(isfinite(p.gradient) & isfinite(p.x));
  }

  [[nodiscard]] Array direction(const State& s) const {
    const Array is_held = box_.blocks(s.at.x, -s.at.gradient), gradient = projected(s.at);
    const History& history = s.history;
    struct Pair {
      Array step, change, weight;
    };
    const auto recall = [&](const Array& age) {
      const Array place = (history.count - 1 - age) % options_.history;
      const Array step = where(is_held, 0, history.steps[place]),
                  change = where(is_held, 0, history.changes[place]);
      const Array curvature = space_.dot(step, change);
      return Pair{step, change, where((age < history.count) & (curvature > 0), 1 / curvature, 0)};
    };
    const auto subtract = [&](const Array& q, const Array& age) {
      const Pair pair = recall(age);
      const Array part = pair.weight * space_.dot(pair.step, q);
      return std::pair(q - part * pair.change, std::tuple(age, part, pair.weight));
    };
    const auto add = [&](const Array& r, const std::tuple<Array, Array, Array>& noted) {
      const auto& [age, part, weight] = noted;
      const Pair pair = recall(age);
      return std::pair(r + (part - weight * space_.dot(pair.change, r)) * pair.step, none);
    };
    const auto [q, parts] = top::scan(subtract, gradient, top::arange(options_.history));
    const Pair last = recall(zeros({}, i64));
    // Before any curvature is known, the first try changes the unknowns by a tenth.
    const Array size = space_.largest(s.at.x),
                blind = where(size > 0, size / 10, 1) / space_.largest(gradient);
    const Array scale =
        where(last.weight > 0, 1 / (last.weight * space_.dot(last.change, last.change)), blind);
    const Array d = -top::scan(add, scale * q, parts, {.reverse = true}).first;
    return where(box_.blocks(s.at.x, d), 0, d);
  }

  [[nodiscard]] Array probe(const State& s) const {
    const Array units = abs(s.at.x), slopes = units * projected(s.at);
    return -units * (slopes / space_.largest(slopes)) / 10;
  }

  [[nodiscard]] Bracket search(const Point& from, const Array& d) const {
    constexpr double least_decrease = 1e-4, most_slope = 0.9, growth = 4;
    constexpr int most_tries = 50;
    const Array first_slope = space_.dot(from.gradient, d), zero = zeros_like(from.value);
    const Array noise = std::pow(epsilon_of(d), 2.0 / 3) * abs(from.value);
    const auto attempt = [&](const Bracket& b) {
      const Point p = evaluate(box_.clip(from.x + b.next * d));
      const Array slope = space_.dot(where(box_.blocks(p.x, d), 0, p.gradient), d);
      const Array promised = space_.dot(from.gradient, p.x - from.x), rise = p.value - from.value;
      const Array is_lower = is_finite(p) & (promised <= 0) &
                             where(abs(rise) <= noise, slope <= -most_slope * first_slope,
                                   rise <= least_decrease * promised);
      const Array low = where(is_lower, b.next, b.low), high = where(is_lower, b.high, b.next);
      const Array vertex = -first_slope * b.next / (2 * (rise - first_slope * b.next));
      const Array shorter = b.next * where(vertex > 0.1, minimum(vertex, 0.5), 0.1);
      return Bracket{low,
                     high,
                     where(isinf(high), growth * low, where(low > 0, (low + high) / 2, shorter)),
                     b.tries + 1,
                     is_lower & (slope >= most_slope * first_slope),
                     choose(is_lower, p, b.best)};
    };
    return top::while_loop(
        [&](const Bracket& b) { return ~b.found & (b.tries < most_tries) & (first_slope < 0); },
        attempt, Bracket{zero, zero + INFINITY, zero + 1, zeros({}, i64), zeros({}, bool_), from});
  }

  [[nodiscard]] State advance(const State& s) const {
    constexpr int enough_short_steps = 3, patience = 60;
    const Bracket found = search(s.at, where(s.probes, probe(s), direction(s)));
    const Point& next = found.best;
    const Array step = next.x - s.at.x, change = next.gradient - s.at.gradient;
    const Array is_stuck = space_.all(step == 0), is_curved = space_.dot(step, change) > 0;
    const Array place = s.history.count % options_.history;
    const auto remembered = [&](const Array& ring, const Array& row) {
      return ring.at(place).set(where(is_curved, row, ring[place]));
    };
    // After a failed search, the steepest descent gets one more.
    const History history{remembered(s.history.steps, step), remembered(s.history.changes, change),
                          where(is_stuck, 0, s.history.count + is_curved)};

    const Array slope = space_.largest(projected(next)),
                extent = maximum(s.extent, space_.largest(next.x));
    const Array& tolerance = options_.tolerance;
    const Array is_level = s.at.value - next.value <= square(tolerance) * abs(next.value);
    // At a minimum of 0 the value goes on falling by large parts, so the size of x decides there.
    const Array has_vanished = space_.largest(next.x) <= tolerance * sqrt(tolerance) * extent;
    const Array is_short =
        space_.all(abs(step) <= tolerance * (abs(next.x) + sqrt(tolerance) * extent)) &
        (is_level | has_vanished);
    const Array short_steps = where(is_short, s.short_steps + 1, 0);
    const Array idle_steps =
        where((next.value < s.lowest) | (slope < s.least_slope), 0, s.idle_steps + 1);
    if (options_.progress)
      debug_print("minimize: step {}, value {:.9g}, slope {:.2g}", s.steps + 1, next.value, slope);
    return {next,
            history,
            s.steps + 1,
            (slope <= 0) | (s.probes & is_short) | (idle_steps >= patience),
            short_steps,
            (is_stuck & (s.history.count == 0)) | (short_steps >= enough_short_steps),
            idle_steps,
            minimum(s.lowest, next.value),
            minimum(s.least_slope, slope),
            maximum(s.largest_slope, slope),
            extent};
  }

  [[nodiscard]] Array is_minimum(const State& s) const {
    const Array gradient = projected(s.at), slope = space_.largest(gradient),
                part = sqrt(options_.tolerance);
    const Array size = where(s.extent > 0, maximum(space_.largest(s.at.x), part * s.extent), 1);
    const Point near = evaluate(box_.clip(s.at.x - part * size * gradient / slope));
    const Array change =
        where(box_.blocks(s.at.x, -s.at.gradient), 0, near.gradient - s.at.gradient);
    // The gradient is all rounding, or too small to matter to the value, or smooth about a zero.
    return (slope <= 16 * epsilon_of(slope) * s.largest_slope) |
           (slope * size <= options_.tolerance * abs(s.at.value)) |
           (10 * slope <= space_.largest(change));
  }

  const VectorMap& f_;
  const Box& box_;
  const Space& space_;
  const DescentOptions& options_;
};

} // namespace

Descent descend(const VectorMap& f, const Array& start, const Box& box, const Space& space,
                const DescentOptions& options) {
  return Lbfgs(f, box, space, options).run(start);
}

} // namespace top::detail

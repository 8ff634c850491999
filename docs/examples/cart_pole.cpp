// Model-predictive control: swings a pole up on a cart whose force is limited. The dynamics are
// templated Eigen code, which the controller traces and the simulated plant runs on doubles.
//
//   cart_pole [PLOT.svg]
#include "line_plot.h"

#include <top/eigen.h>
#include <top/top.h>

#include <chrono>
#include <numbers>

using top::Array;
using top::Scalar;

namespace {

constexpr double period = 0.05, most_force = 8;
constexpr int horizon = 30, steps = 120;

/// The cart's position, the pole's angle from upright, and their rates.
template <class T>
using State = Eigen::Vector4<T>;

template <class T>
State<T> rates(const State<T>& x, const T& force) {
  using std::cos, std::sin;
  constexpr double cart = 1, bob = 0.2, length = 0.6, gravity = 9.81;
  const T coupling = bob * length * cos(x[1]);
  const Eigen::Matrix2<T> inertia{{T(cart + bob), coupling}, {coupling, T(bob * length * length)}};
  const Eigen::Vector2<T> forces(force + bob * length * sin(x[1]) * x[3] * x[3],
                                 bob * gravity * length * sin(x[1]));
  State<T> result;
  result << x.template tail<2>(), inertia.llt().solve(forces);
  return result;
}

template <class T>
State<T> advance(const State<T>& x, const T& force) {
  return x + period * rates<T>(x + period / 2 * rates(x, force), force);
}

/// The best forces over the horizon. The last plan, moved on by a step, is the guess.
Array plan(const State<Scalar>& now, const Array& last) {
  const auto step = [](const State<Scalar>& x, const Scalar& force) {
    const State<Scalar> next = advance(x, force);
    return std::pair(
        next, std::tuple(next[0], 4 * sin(next[1] / 2), next[2] / 5, next[3] / 5, force / 10));
  };
  const auto costs = [&](const Array& forces) { return top::scan(step, now, forces).second; };
  // A controller has to act in time, so it takes the best that a few steps find.
  return top::least_squares(costs, top::hstack({last[top::slice(1, top::none)], 0}),
                            {.lower = -most_force,
                             .upper = most_force,
                             .max_steps = 20,
                             .on_failure = top::OnFailure::keep})
      .x;
}

} // namespace

int main(int argc, char** argv) try {
  const auto controller = top::jit(plan);
  State<double> x(0, std::numbers::pi, 0, 0);
  Array forces = controller(x, top::ones({horizon}, top::f64));
  LinePlot::Points position, angle, force;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < steps; ++i) {
    forces = controller(x, forces);
    const auto push = forces[0].item<double>();
    x = advance(x, push);
    for (auto [curve, value] : {std::pair(&position, x[0]), {&angle, x[1]}, {&force, push}}) {
      curve->x.push_back(i * period);
      curve->y.push_back(value);
    }
  }
  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;
  const double tilt = std::remainder(x[1], 2 * std::numbers::pi);
  fmt::print("the pole ends {:.4f} rad from upright; a plan takes {:.2f} ms\n", tilt,
             spent.count() / steps);

  LinePlot figure("Swinging up a pole, over time in seconds", "Metres, radians, newtons", {0, 6, 1},
                  {-8, 8, 4});
  figure.add("Force", "#999", force);
  figure.add("Cart", "#d95f02", position);
  figure.add("Angle", "#1f77b4", angle);
  figure.save(argc > 1 ? argv[1] : "cart_pole.svg");
  return std::abs(tilt) < 0.01 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

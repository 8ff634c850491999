// Differentiates through an ODE solver that chooses its own steps, so that the length of its loop
// is known only when it has run. The equation is the logistic one, whose exact solution checks the
// result.
#include <top/top.h>

#include <cmath>

using top::Array;

namespace {

struct Growth {
  Array rate, capacity, start;
};

struct State {
  Array t, y, dt, steps;
};

/// Integrates y' = f(y) from time 0 to `end`, with the third-order pair of Bogacki and Shampine.
template <class F>
State solve(F f, const Array& start, double end, double tolerance) {
  const auto attempt = [&](const State& s) {
    const Array h = top::minimum(s.dt, end - s.t);
    const Array k1 = f(s.y), k2 = f(s.y + h / 2 * k1), k3 = f(s.y + 3 * h / 4 * k2);
    const Array y = s.y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9;
    const Array error = h * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * f(y)) / 72;
    // The choice of steps is no part of the solution, so it has no derivative.
    const Array excess = top::stop_gradient(top::abs(error) / (tolerance * (1 + top::abs(y))));
    const Array accepted = excess <= 1;
    return State{top::where(accepted, s.t + h, s.t), top::where(accepted, y, s.y),
                 h * top::clip(0.9 / top::cbrt(excess), 0.2, 5), s.steps + 1};
  };
  return top::while_loop([&](const State& s) { return s.t < end; }, attempt,
                         State{0.0, start, 0.1, 0});
}

constexpr double end_time = 4;

std::pair<Array, Array> population(const Growth& g) {
  const auto slope = [&](const Array& y) { return g.rate * y * (1 - y / g.capacity); };
  const State last = solve(slope, g.start, end_time, 1e-9);
  return {last.y, last.steps};
}

Array exact_population(const Growth& g) {
  return g.capacity / (1 + (g.capacity / g.start - 1) * top::exp(-g.rate * end_time));
}

} // namespace

int main() {
  const auto solve_with_gradient = top::jit(top::value_and_grad(population, top::has_aux));
  bool agree = true;
  for (const double rate : {0.2, 1.0, 2.5}) {
    const Growth growth{rate, 10.0, 0.5};
    const auto [result, gradient] = solve_with_gradient(growth);
    const Array found = top::ravel(gradient).first;
    const Array exact = top::ravel(top::grad(exact_population)(growth)).first;
    fmt::print("rate {}: {} steps\n  gradient {}\n  exact    {}\n", rate, result.second, found,
               exact);
    agree = agree && top::allclose(found, exact, 1e-5).item<bool>();
  }
  return agree ? 0 : 1;
}

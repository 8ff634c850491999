// Fits the Lotka-Volterra equations to the lynx and hare pelts that the Hudson's Bay Company
// traded, by differentiating through an RK4 integrator.
//
//   predator_prey [PLOT.svg]
#include "line_plot.h"

#include <top/top.h>

#include <chrono>
#include <cmath>

using top::Array;

namespace {

// In thousands, from 1900 to 1920. The figures are those of Bob Carpenter, "Predator-Prey
// Population Dynamics: the Lotka-Volterra model in Stan" (2018).
constexpr int first_year = 1900, years = 20;
constexpr double hare_pelts[] = {30.0, 47.2, 70.2, 77.4, 36.3, 20.6, 18.1, 21.4, 22.0, 25.4, 27.1,
                                 40.3, 57.0, 76.6, 52.3, 19.5, 11.2, 7.6,  14.6, 16.2, 24.7};
constexpr double lynx_pelts[] = {4.0, 6.1,  9.8,  35.2, 59.4, 41.7, 19.0, 13.0, 8.3,  9.1, 7.4,
                                 8.0, 12.3, 19.5, 45.7, 51.1, 29.7, 15.8, 9.7,  10.1, 8.6};

constexpr int steps_per_year = 20;

struct Populations {
  Array hare, lynx;
};

struct Model {
  Array alpha, beta, gamma, delta;
  Populations start;
};

Populations rates(const Model& m, const Populations& p) {
  return {(m.alpha - m.beta * p.lynx) * p.hare, (m.delta * p.hare - m.gamma) * p.lynx};
}

Populations rk4_step(const Model& m, const Populations& p, double dt) {
  const auto advance = [](const Populations& from, double time, const Populations& rate) {
    return top::tree_map([&](Array x, Array dx) { return x + time * dx; }, from, rate);
  };
  const Populations k1 = rates(m, p);
  const Populations k2 = rates(m, advance(p, dt / 2, k1));
  const Populations k3 = rates(m, advance(p, dt / 2, k2));
  const Populations k4 = rates(m, advance(p, dt, k3));
  const auto blend = [](Array a, Array b, Array c, Array d) { return (a + 2 * (b + c) + d) / 6; };
  return advance(p, dt, top::tree_map(blend, k1, k2, k3, k4));
}

/// The populations at each step, from the first year to the last.
Populations simulate(const Model& m) {
  const auto step = [&](const Populations& p, top::None) {
    return std::pair{rk4_step(m, p, 1.0 / steps_per_year), p};
  };
  return top::scan(step, m.start, top::none, {.length = years * steps_per_year + 1}).second;
}

/// The sum of the squared errors in the logarithms.
Array misfit(const Model& m) {
  const auto error = [](Array path, Array seen) {
    return top::sum(top::square(top::log(path(top::slice({}, {}, steps_per_year)) / seen)));
  };
  const Populations seen{top::array(hare_pelts), top::array(lynx_pelts)};
  const Populations errors = top::tree_map(error, simulate(m), seen);
  return errors.hare + errors.lynx;
}

struct Point {
  Array x, value, gradient;
};

/// BFGS, with a line search that halves the step until the value falls by enough.
template <class Evaluate>
Point minimize(const Evaluate& evaluate, const Array& guess) {
  const auto update = top::jit([](const Array& inverse, const Point& from, const Point& to) {
    const Array s = to.x - from.x, y = to.gradient - from.gradient, curvature = top::dot(s, y);
    const Array away = top::eye(s.size(), top::f64) - top::outer(s, y) / curvature;
    const Array updated =
        top::matmul(away, top::matmul(inverse, away.transpose())) + top::outer(s, s) / curvature;
    return top::where(curvature > 0, updated, inverse);
  });

  Point at = evaluate(guess);
  Array inverse_hessian = top::eye(guess.size(), top::f64) / 100;
  for (int i = 0; i < 200 && top::max(top::abs(at.gradient)).item<double>() > 1e-6; ++i) {
    Array step = -top::matmul(inverse_hessian, at.gradient);
    // A long step could reach a fit with the wrong number of cycles.
    step *= top::minimum(1, 0.2 / top::max(top::abs(step)));
    Point next = evaluate(at.x + step);
    for (int j = 0; j < 30; ++j) {
      if (next.value <= at.value + 1e-4 * top::dot(step, at.gradient)) break;
      step /= 2;
      next = evaluate(at.x + step);
    }
    inverse_hessian = update(inverse_hessian, at, next);
    at = next;
  }
  return at;
}

template <class Work>
double seconds_for(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void plot(const Model& m, const std::string& path) {
  const Populations fit = simulate(m);
  const auto times = [](top::Dim count) {
    return top::linspace(first_year, first_year + years, count).to_vector<double>();
  };
  LinePlot figure("Lynx and hare: Lotka-Volterra fit and data", "Pelts (thousands)",
                  {first_year, first_year + years, 5}, {0, 100, 20});
  figure.add("Hare", "#1f77b4", {times(fit.hare.size()), fit.hare.to_vector<double>()},
             {times(years + 1), {std::begin(hare_pelts), std::end(hare_pelts)}});
  figure.add("Lynx", "#d95f02", {times(fit.lynx.size()), fit.lynx.to_vector<double>()},
             {times(years + 1), {std::begin(lynx_pelts), std::end(lynx_pelts)}});
  figure.save(path);
}

} // namespace

int main(int argc, char** argv) try {
  // Fitting logarithms keeps the parameters positive and alike in scale.
  const Model guess{0.7, 0.03, 0.7, 0.03, {hare_pelts[0], lynx_pelts[0]}};
  const auto flat = top::ravel(guess);
  const auto model_at = [&](const Array& x) { return flat.second(top::exp(x)); };
  const auto evaluate = top::jit([&](const Array& x) {
    auto [value, gradient] = top::value_and_grad([&](Array y) { return misfit(model_at(y)); })(x);
    return Point{x, value, gradient};
  });

  const Array start = top::log(flat.first).astype(top::f64);
  const double compile_time = seconds_for([&] { evaluate(start); });
  constexpr int repeats = 200;
  const double step_time = seconds_for([&] {
    for (int i = 0; i < repeats; ++i) evaluate(start);
  });

  const Point best = minimize(evaluate, start);
  const Model m = model_at(best.x);
  const std::vector<std::string> names = top::tree_paths(m);
  const std::vector<double> values = top::exp(best.x).to_vector<double>();
  for (std::size_t i = 0; i < names.size(); ++i) fmt::print("{:<12}{:.7f}\n", names[i], values[i]);
  fmt::print("{:<12}{:.7f}\n", "misfit", best.value.item<double>());
  fmt::print("\ncompiled in {:.1f} ms; one value and gradient takes {:.1f} us\n",
             compile_time * 1e3, step_time / repeats * 1e6);

  const std::string path = argc > 1 ? argv[1] : "predator_prey.svg";
  plot(m, path);
  fmt::print("wrote {}\n", path);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

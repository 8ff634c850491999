#include "expect.h"

#include <numbers>

using namespace top;
using test::doubles;

namespace {

Array robertson(const Array& y, const Array& k) {
  const Array a = k[0] * y[0], b = k[1] * y[1] * y[1], c = k[2] * y[1] * y[2];
  return stack({c - a, a - b - c, b});
}

struct Ball {
  Array height, speed;
};

} // namespace

TEST_CASE("each method follows a forced oscillator between its steps, in both directions") {
  const OdeMethod method = GENERATE(OdeMethod::nonstiff, OdeMethod::stiff);
  const auto forced = [](const Ball& y, const Array& t) {
    return Ball{y.speed, 3 * sin(t) - 4 * y.height};
  };
  const auto solve = jit(
      [&](const Array& t) { return odeint(forced, Ball{1.0, 1.0}, t, {.method = method}).height; });
  for (const double end : {10.0, -10.0}) {
    const Array t = linspace(0.0, end, 500);
    CHECK(max(abs(solve(t) - cos(2 * t) - sin(t))) < 2e-7);
  }
}

TEST_CASE("each method has its order") {
  for (const auto [method, order] : {std::pair(OdeMethod::nonstiff, 5), {OdeMethod::stiff, 4}}) {
    const auto error = [&](double step) {
      const OdeOptions fixed{
          .tolerance = 1, .absolute_tolerance = 1, .method = method, .max_step_size = step};
      const Array y = odeint([](const Array& v, const Array& t) { return -2 * t * v * v; }, 0.5,
                             doubles({1, 3}), fixed);
      return std::abs(y[1].item<double>() - 0.1);
    };
    CHECK(std::log2(error(0.04) / error(0.02)) > order - 0.4);
  }
}

TEST_CASE("states may be complex or single, and times may repeat") {
  const Array i = complex(0.0, 1.0);
  CHECK_CLOSE(imag(odeint([&](const Array& z, const Array&) { return i * z; }, i * -i,
                          doubles({0, 0, 1, 1}))),
              {0, 0, std::sin(1), std::sin(1)}, 1e-7);
  const auto decay = [](const Array& y, const Array&) { return -y; };
  const Array single = odeint(decay, array({1.0F, 2.0F}), array({0, 1}));
  CHECK(single.dtype() == f32);
  CHECK_CLOSE(single, {1, 2, std::exp(-1), 2 * std::exp(-1)}, 1e-4);
  CHECK_CLOSE(odeint(decay, 3.0, doubles({7})), {3});
  CHECK_CLOSE(odeint(decay, 1e-30, doubles({0, 2})) * 1e30, {1, std::exp(-2)}, 1e-7);
}

TEST_CASE("a solution has derivatives in its start, its parameters and its times") {
  const OdeMethod method = GENERATE(OdeMethod::automatic, OdeMethod::stiff);
  const auto end = [&](const Array& p) {
    return odeint([&](const Array& y, const Array& t) { return -p[1] * t * y; }, p[0],
                  p[slice(2, 4)], {.method = method})[1];
  };
  const auto exact = [](const Array& p) {
    return p[0] * exp(-p[1] * (p[3] * p[3] - p[2] * p[2]) / 2);
  };
  const Array p = doubles({2, 0.7, 0.5, 2}), many = stack({p, p + 0.5, doubles({1, 0.1, 3, -1})});
  CHECK_CLOSE(jacfwd(end)(p), grad(exact)(p), 1e-5);
  CHECK_CLOSE(jit(vmap(grad(end)))(many), vmap(grad(exact))(many), 1e-5);
  CHECK_CLOSE(grad([&](const Array& all) { return sum(vmap(end)(all)); })(many),
              vmap(grad(exact))(many), 1e-5);
  if (method == OdeMethod::automatic) CHECK_CLOSE(hessian(end)(p), hessian(exact)(p), 2e-3);
}

TEST_CASE("a state at rest has the right derivatives") {
  const auto swing = [](const Array& p) {
    const auto pendulum = [&](const Ball& y, const Array& t) {
      return Ball{y.speed, p[1] * sin(5 * t) - sin(y.height)};
    };
    return odeint(pendulum, Ball{p[0], 0.0}, doubles({0, 20})).height[1];
  };
  const auto compiled = jit(swing);
  CHECK_CLOSE(compiled(doubles({0, 0})), {0});
  CHECK_CLOSE(grad(compiled)(doubles({0, 0})),
              {std::cos(20), (5 * std::sin(20) - std::sin(100)) / 24}, 1e-5);
}

TEST_CASE("a stiff equation needs no option") {
  const auto solve = [](const Array& k) {
    return odeint([&](const Array& y, const Array&) { return robertson(y, k); }, doubles({1, 0, 0}),
                  doubles({0, 40, 4e5}));
  };
  const Array k = doubles({0.04, 3e7, 1e4});
  // From SciPy's Radau at a tolerance of 1e-12.
  CHECK_CLOSE(solve(k)[1] * doubles({1, 1e5, 1}), {0.7158270687, 0.9185534765, 0.2841637457}, 1e-6);
  CHECK_CLOSE(solve(k)(2, 0), {4.938274521e-3}, 1e-6);
  const auto left = jit([&](const Array& logs) { return solve(exp(logs))(2, 0); });
  const Array step = doubles({1e-3, 0, 0});
  CHECK_CLOSE(grad(left)(log(k))[0], (left(log(k) + step) - left(log(k) - step)) / 2e-3, 1e-4);
}

TEST_CASE("the memory of a gradient does not grow with each step") {
  const auto last = [](const Array& rate) {
    return sum(odeint([&](const Array& y, const Array& t) { return rate * cos(t) * y; },
                      ones({50}, f64), doubles({0, 100}), {.max_step_size = 0.002})[1]);
  };
  // The 50,000 states alone would take 20 MB.
  PreparedCall call =
      trace(grad(last), spec(f64)).compile().entry().prepare({}, {.loop_bytes = 3'000'000});
  std::array<double, 1> rate{0.5}, slope{};
  CHECK(call.run({rate}, {slope}).message() == std::string());
  CHECK(slope[0] == Approx(50 * std::sin(100) * std::exp(std::sin(100) / 2)).epsilon(1e-7));
}

TEST_CASE("an event stops the solution, at a time that has a derivative") {
  const auto fall = [](const Ball& y, const Array&) { return Ball{y.speed, -2.0}; };
  const auto ground = [](const Ball& y, const Array& t) { return stack({t - 100, y.height}); };
  const auto drop = [&](const Array& height) {
    return odeint_until(fall, Ball{height, 0.0}, doubles({0, 1, 3, 4}), ground);
  };
  const OdeSolution<Ball> first = drop(4.0);
  CHECK_CLOSE(first.states.speed, {0, -2, -4, -4});
  CHECK_CLOSE(first.time, {2});
  CHECK(first.event.item<int>() == 1);
  const auto time = [&](const Array& height) { return drop(height).time; };
  CHECK_CLOSE(jit(vmap(grad(time)))(doubles({4, 9, 25})), {0.25, 1.0 / 6, 0});
  CHECK(drop(25.0).event.item<int>() == -1);
  // It starts at zero, give or take rounding.
  const Ball bounced{first.state.height, -first.state.speed / 2};
  CHECK_CLOSE(odeint_until(fall, bounced, stack({first.time, 9.0}), ground).time, {4});
}

TEST_CASE("an integration that fails says so") {
  const auto blows_up = [](const Array& y, const Array&) { return y * y; };
  CHECK_FAILS(check_failed, "stopped at t = 1,", odeint(blows_up, 1.0, doubles({0, 2})));
  CHECK_FAILS(check_failed, "ascend or descend", odeint(blows_up, 0.0, doubles({0, 2, 1})));
  CHECK_FAILS(check_failed, "after 5 steps",
              odeint(blows_up, 1.0, doubles({0, 0.9}), {.max_steps = 5}));
  CHECK_FAILS(shape_mismatch, "the times must be", odeint(blows_up, 1.0, 2.0));
  const auto longer = [](const Array& y, const Array&) { return stack({y, y}); };
  CHECK_FAILS(shape_mismatch, "must be f64[]", odeint(longer, 1.0, doubles({0, 1})));
  const Array states = odeint(blows_up, 1.0, doubles({0, 0.5, 2}), {.on_failure = OnFailure::nan});
  CHECK_CLOSE(nan_to_num(states, -1), {1, 2, -1}, 1e-7);
}

TEST_CASE("an early event is found however far the end is") {
  const auto falls = [](const Array& y, const Array&) { return -y; };
  const auto level = [](const Array& y, const Array&) { return y - 0.95; };
  CHECK_CLOSE(odeint_until(falls, array({1.0F}), doubles({0, 1e4}), level).time, {0.0512933}, 1e-5);
  CHECK_CLOSE(odeint_until(falls, 1.0, doubles({0, 1e11}), level).time, {0.0512933}, 1e-6);
}

TEST_CASE("a solution that starts at zero is followed at its own scale") {
  const auto faint = [](const Array&, const Array& t) { return 1e-12 * cos(t); };
  CHECK_CLOSE(1e12 * odeint(faint, 0.0, doubles({0, 10}))[1], {std::sin(10.0)}, 1e-7);
  const auto pulse = [](const Array& y, const Array& t) {
    return where((t > 5) & (t < 6), 1, zeros_like(y));
  };
  CHECK_CLOSE(odeint(pulse, 0.0, doubles({0, 10}))[1], {1}, 1e-5);
  CHECK_FAILS(check_failed, "moves a time", odeint(faint, ones({}, f32), 2e9 + doubles({0, 2})));
}

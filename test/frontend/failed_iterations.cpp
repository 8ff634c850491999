// Solvers and bounded loops that end short of their goal.
#include "library/expect.h"

#include <top/runtime.h>

#include <sstream>

using namespace top;
using namespace top::test;
using Catch::Contains;

namespace {

/// Each of these succeeds at 4, with the value 2, and fails at -4.
struct Iteration {
  Array (*run)(const Array& p, OnFailure on_failure);
  double slope;
  const char* message;
};

Array by_newton(const Array& p, OnFailure on_failure) {
  return newton([&](const Array& x) { return x * x - p; }, 0.7, {.on_failure = on_failure}).x;
}

Array by_newton_and_cg(const Array& p, OnFailure on_failure) {
  const auto invert = [](const auto& jacobian, const Array& y) { return cg(jacobian, y).x; };
  return newton([&](const Array& x) { return x * x - p; }, 0.7,
                {.linear_solve = invert, .on_failure = on_failure})
      .x;
}

Array by_cg(const Array& p, OnFailure on_failure) {
  const auto matvec = [&](const Array& v) { return (p + doubles({4, 4})) * v; };
  return sum(cg(matvec, doubles({8, 8}), {.on_failure = on_failure}).x);
}

Array by_loop(const Array& p, OnFailure on_failure) {
  return while_loop([](const Array& y) { return y < 2; }, [](const Array& y) { return 2 * y; },
                    p / 16, {.max_steps = 5, .on_failure = on_failure});
}

Iteration each_iteration() {
  return GENERATE(Iteration{by_newton, 0.25, "newton: found no root"},
                  Iteration{by_newton_and_cg, 0.25, "newton: found no root"},
                  Iteration{by_cg, -0.25, "cg: the solve did not converge"},
                  Iteration{by_loop, 0.5, "still true after max_steps = 5"});
}

auto with(const Iteration& iteration, OnFailure on_failure = OnFailure::error) {
  return [=](const Array& p) { return iteration.run(p, on_failure); };
}

bool is_nan(const Array& x) { return std::isnan(x.item<double>()); }

} // namespace

TEST_CASE("an iteration that fails is an error, under every transformation") {
  const Iteration iteration = each_iteration();
  const auto f = with(iteration);
  const auto says =
      Catch::Matches(fmt::format(".*failed_iterations.cpp:[0-9]+: .*{}.*", iteration.message));
  CHECK_CLOSE(vmap(f)(doubles({4, 4})), {2, 2});
  CHECK_CLOSE(vmap(grad(f))(doubles({4, 4})), {iteration.slope, iteration.slope});
  CHECK_THROWS_WITH(f(scalar(-4.0)), says);
  CHECK_THROWS_WITH(jit(f)(scalar(-4.0)), says);
  CHECK_THROWS_WITH(grad(f)(scalar(-4.0)), says);
  CHECK_THROWS_WITH(jacfwd(f)(scalar(-4.0)), says);
  CHECK_THROWS_WITH(vmap(f)(doubles({4, -4, 4})), says);

  // What an example does not run cannot fail.
  const auto guarded = [&](const Array& p) { return cond(p > 0, f, top::sin, p); };
  CHECK_CLOSE(vmap(grad(guarded))(doubles({4, -4})), {iteration.slope, std::cos(4.0)});
  // A loop that waits for the NaN to pass must end too.
  const auto waiting = [&](const Array& p) {
    return while_loop([](const Array& y) { return !(y > 0); }, f, p);
  };
  CHECK_THROWS_WITH(waiting(scalar(-4.0)), says);
}

TEST_CASE("a failure is a status in a prepared call, and NaN in StableHLO") {
  const Iteration iteration = each_iteration();
  const auto f = with(iteration);
  PreparedCall call = trace(f, spec(f64)).compile().entry().prepare();
  const double bad = -4, good = 4;
  double result = 0;
  CHECK(call.run({{&bad, 1}}, {{&result, 1}}).kind() == ErrorKind::check_failed);
  CHECK(call.run({{&good, 1}}, {{&result, 1}}).ok());
  CHECK(result == Approx(2));

  const auto both = [&](const Array& p) { return stack({vmap(f)(p), vmap(grad(f))(p)}, 1); };
  const Graph text = Graph::parse(trace(both, spec(f64, {2})).to_string());
  const Array exported = Graph::parse(text.to_stablehlo())(doubles({4, -4}))[0];
  CHECK_CLOSE(exported[0], {2, iteration.slope});
  CHECK(all(isnan(exported[1])));
}

TEST_CASE("a caller may ask for NaN, or for what the iteration has") {
  const Iteration iteration = each_iteration();
  const auto [values, slopes] =
      vmap(value_and_grad(with(iteration, OnFailure::nan)))(doubles({4, -4}));
  CHECK_CLOSE(stack({values[0], slopes[0]}), {2, iteration.slope});
  CHECK((is_nan(values[1]) && is_nan(slopes[1])));
  CHECK_THAT(trace(grad(with(iteration, OnFailure::keep)), spec(f64)).to_string(),
             !Contains("host_call"));

  CHECK(by_loop(scalar(-4.0), OnFailure::keep).item<double>() == -8);
  const auto [x, info] =
      newton([](const Array& y) { return y * y + 1; }, 0.5, {.on_failure = OnFailure::keep});
  CHECK(!info.converged.item<bool>());
  CHECK_CLOSE(info.residual, x * x + 1);
}

TEST_CASE("the examples of a batch iterate together") {
  const std::string text = trace(vmap(with(each_iteration())), spec(f64, {77})).to_string();
  // A loop over the examples holds the check, and must hold nothing else.
  std::istringstream lines(text);
  int loops = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.find("top.scan 77") == std::string::npos) continue;
    ++loops;
    std::getline(lines, line);
    CHECK_THAT(line, Contains("top.cond"));
  }
  CHECK(loops == 1);
}

TEST_CASE("Newton's method finds no root where there is none") {
  const auto fails = [](const TreeMap<Array>& f, const Array& guess) {
    return !newton(f, guess, {.on_failure = OnFailure::keep}).info.converged.item<bool>();
  };
  CHECK(fails([](const Array& x) { return sqrt(x) + 2; }, scalar(0.0)));
  CHECK(fails([](const Array& x) { return sqrt(x) + 2; }, scalar(1e-40)));
  CHECK(fails([](const Array& x) { return exp(x); }, scalar(0.0)));
  CHECK(fails([](const Array& x) { return square(x - 1e9) + 1; }, scalar(1e9 + 3)));
  CHECK(fails([](const Array& x) { return abs(x - 1e9) + 1; }, scalar(1e9 + 3)));
  const auto beside_large = [](const Array& x) { return stack({x[0] - 1e15, x[1] * x[1] + 1}); };
  CHECK(fails(beside_large, doubles({1e15, 0.7})));
  const auto logarithm = [](const Array& x) { return log(x); };
  CHECK_FAILS(check_failed, "after 3 steps", newton(logarithm, 1e-18, {.max_steps = 3}));
}

TEST_CASE("conjugate gradients does not solve a singular system") {
  // The differences of a ring have no mean.
  const auto ring = [](const Array& v) { return 0.1 * (2 * v - roll(v, 1) - roll(v, -1)); };
  for (const int n : {3, 7, 10, 50})
    CHECK_FAILS(check_failed, "did not converge", cg(ring, ramp({n}) + 1, {.max_steps = 100'000}));
}

TEST_CASE("the solve inside a derivative is right, or says that it failed") {
  const auto matvec = [](const Array& v) { return doubles({1, 10, 100}) * v; };
  const auto total = [&](const CgOptions<Array>& options) {
    return [=](const Array& b) { return sum(cg(matvec, b, options).x); };
  };
  const Array b = doubles({1, 0, 0});
  CHECK_CLOSE(total({.max_steps = 1})(b), std::vector{1.0});
  const auto says = Contains("the solve for a derivative did not converge");
  CHECK_THROWS_WITH(grad(total({.max_steps = 1}))(b), says);
  CHECK_THROWS_WITH(jvp(total({.max_steps = 1}), std::tuple{b}, std::tuple{ones_like(b)}), says);
  CHECK(all(isnan(grad(total({.max_steps = 1, .on_failure = OnFailure::keep}))(b))));

  const auto tiny = [&](const Array& y) {
    return 1e-12 * total({.tolerance = 0, .absolute_tolerance = 1e-9})(y);
  };
  CHECK_CLOSE(grad(tiny)(b) * 1e12, {1, 0.1, 0.01}, 1e-9);

  // Newton's own steps may be rough, but not the one that gives its derivative.
  const auto roughly = [&](OnFailure on_failure) {
    return [=](const Array& y) {
      const auto invert = [](const auto& g, const Array& r) {
        return cg(g, r, {.max_steps = 2}).x;
      };
      const auto f = [&](const Array& x) { return doubles({1, 2, 3}) * x - y; };
      return sum(newton(f, zeros_like(y), {.linear_solve = invert, .on_failure = on_failure}).x);
    };
  };
  CHECK_CLOSE(roughly(OnFailure::error)(doubles({1, 2, 3})), std::vector{3.0});
  CHECK_THROWS_WITH(grad(roughly(OnFailure::error))(doubles({1, 2, 3})), says);
  CHECK(all(isnan(grad(roughly(OnFailure::keep))(doubles({1, 2, 3})))));
}

TEST_CASE("Newton's method backs away from where a solver within it fails") {
  const auto root = jit([](const Array& p) { return by_newton(p, OnFailure::error); });
  // The first full step is to -7.
  CHECK_CLOSE(newton([&](const Array& p) { return root(p) - 1; }, 14.7).x, std::vector{1.0});
  CHECK_THROWS_WITH(root(scalar(-7.0)), Contains("found no root"));
}

TEST_CASE("a bounded loop that cannot give NaN is not exported") {
  const auto count = [](OnFailure on_failure) {
    return [=](const Array& n) {
      return while_loop([](const Array& i) { return i < 5; }, [](const Array& i) { return i + 1; },
                        n, {.max_steps = 3, .on_failure = on_failure});
    };
  };
  CHECK(count(OnFailure::error)(scalar(2)).item<int>() == 5);
  CHECK_THROWS_WITH(count(OnFailure::error)(scalar(1)), Contains("still true"));
  CHECK_THROWS_WITH(count(OnFailure::nan)(scalar(2)), Contains("needs a floating-point array"));
  CHECK_THROWS_WITH(trace(count(OnFailure::error), spec(i32)).to_stablehlo(),
                    Contains("top.check"));
}

TEST_CASE("a solve of constants can be read while tracing") {
  const auto f = [](const Array& x) {
    return x * by_cg(scalar(4.0), OnFailure::error).item<double>();
  };
  CHECK_CLOSE(jit(f)(scalar(3.0)), std::vector{6.0});
}

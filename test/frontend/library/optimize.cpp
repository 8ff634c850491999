// Least squares and minimisation. The expected values have closed forms.
#include "expect.h"

using namespace top;
using test::doubles;

namespace {

Array valley(const Array& x) {
  const Array head = x[slice(-1)];
  return concatenate({10 * (x[slice(1, none)] - head * head), 1 - head});
}

Array rosenbrock(const Array& x) { return sum(square(valley(x))); }

struct Decay {
  Array size, rate;
};

} // namespace

TEST_CASE("least_squares fits a tree whatever its units") {
  for (const double unit : {1.0, 1e-120, 1e90}) {
    const Array t = linspace(0.0, 3.0, 20) * unit, y = 2 / unit * exp(-1.5 / unit * t);
    const auto misfit = [&](const Decay& d) { return d.size * exp(-d.rate * t) - y; };
    const auto [fit, info] = least_squares(misfit, Decay{1 / unit, 0.1 / unit});
    CHECK_CLOSE(stack({fit.size, fit.rate}) * unit, {2, 1.5}, 1e-10);
    CHECK(info.converged.item<bool>());
  }
  CHECK_CLOSE(least_squares(valley, array({-1.2F, 1.0F})).x, {1, 1}, 1e-5);
  const auto root = [](const Array& z) { return z * z + 4; };
  CHECK_CLOSE(imag(least_squares(root, complex(1.0, 1.0)).x), {2}, 1e-10);
}

TEST_CASE("least_squares does not stop on the floor of a narrow valley") {
  // The first steps are short only because they are damped.
  const auto narrow = [](const Array& x) {
    return stack({x[0] + x[1] - 2, 1e-7 * (x[0] - x[1] - 1)});
  };
  CHECK_CLOSE(least_squares(narrow, doubles({1, 1})).x, {1.5, 0.5}, 1e-7);
  // With fewer residuals than unknowns, any zero will do.
  const auto circle = [](const Array& x) { return sum(square(x)) - 4; };
  CHECK_CLOSE(linalg::norm(least_squares(circle, doubles({1, 1, 0})).x), {2}, 1e-10);
  CHECK_CLOSE(least_squares([](const Array& x) { return x * x; }, 1.0).x, {0}, 1e-9);
}

TEST_CASE("a fit has the derivative of its optimum") {
  const Array t = doubles({1, 2, 3});
  // The best slope through the origin is t·y / t·t, and this fits its logarithm.
  const auto slope = [&](const Array& y) {
    return least_squares([&](const Array& p) { return exp(p) * t - y; }, 0.0).x;
  };
  const auto exact = [&](const Array& y) { return log(dot(t, y) / 14); };
  const Array y = doubles({2, 3, 7});
  CHECK_CLOSE(grad(slope)(y), grad(exact)(y), 1e-8);
  CHECK_CLOSE(jit(hessian(slope))(y), hessian(exact)(y), 1e-8);
  CHECK_CLOSE(jit(vmap(slope))(stack({y, 9 * y, t})), vmap(exact)(stack({y, 9 * y, t})), 1e-8);
}

TEST_CASE("bounds hold, and pass on their derivatives") {
  const auto fitted = [](const Array& top) {
    return least_squares(valley, doubles({-1.2, 1}), {.upper = stack({top, 9})}).x;
  };
  const auto minimized = [](const Array& top) {
    return minimize(rosenbrock, doubles({-1.2, 1}), {.lower = -5, .upper = stack({top, 9})}).x;
  };
  for (const auto solve : {+fitted, +minimized}) {
    const auto [x, slope] = jvp(solve, std::tuple(0.5), std::tuple(1.0));
    CHECK_CLOSE(x, {0.5, 0.25}, 1e-7);
    CHECK_CLOSE(slope, {1, 1}, 1e-7);
  }
  // The guess is outside, where the residual is NaN.
  CHECK_CLOSE(least_squares([](const Array& x) { return log(x); }, -3.0, {.lower = 2}).x, {2});
}

TEST_CASE("a robust loss shrugs off an outlier") {
  const Array y = doubles({0.9, 1, 1.1, 50});
  const auto offsets = [&](const Array& m) { return m - y; };
  // Huber's loss pulls with the scale, which the three others share.
  CHECK_CLOSE(least_squares(offsets, 0.0, {.loss = Loss::huber, .loss_scale = 0.6}).x, {1.2}, 1e-6);
  const Array r = doubles({0, 1e-4, 0.5, -3}), s = r * r;
  CHECK_CLOSE(square(robust(r, Loss::cauchy)), log1p(s));
  CHECK_CLOSE(square(robust(r, Loss::arctan)), atan(s));
  CHECK_CLOSE(square(robust(r, Loss::soft_l1)), 2 * (sqrt(1 + s) - 1));
  CHECK_CLOSE(sum(square(robust(doubles({3, 4}), Loss::huber, 1, 0))), {9});
  CHECK_CLOSE(
      grad([](const Array& x) { return robust(x, Loss::cauchy) + robust(x, Loss::huber); })(0.0),
      {2});
}

TEST_CASE("the covariance is that of linear regression") {
  const Array t = doubles({0, 1, 2, 3}), y = doubles({1, 3, 2, 6});
  const auto line = [&](const Array& p) { return p[0] + p[1] * t - y; };
  const Array best = least_squares(line, doubles({0, 0})).x;
  CHECK_CLOSE(best, {0.9, 1.4}, 1e-9);
  CHECK_CLOSE(covariance(line, best), {1.47, -0.63, -0.63, 0.42}, 1e-9);
  CHECK_CLOSE(square(standard_errors(line, best)), {1.47, 0.42}, 1e-9);
  CHECK(all(isnan(covariance([&](const Array& p) { return (p[0] + 3 * p[1]) * t - y; }, best))));
}

TEST_CASE("a sparse fit agrees with a dense one, and so do their derivatives") {
  constexpr int n = 70;
  const Array from = concatenate({arange(n), arange(n)}),
              to = concatenate({(arange(n) + 1) % n, (7 * arange(n) + 3) % n});
  const auto fit = [&](bool sparse, const Array& offsets) {
    const auto residuals = [&](const Array& x) {
      return std::pair(x[to] - x[from] + sin(x[from](all, slice(1))) / 4 - offsets, x[0]);
    };
    return least_squares(residuals, zeros({n, 3}, f64), {.sparse = sparse}).x;
  };
  const Array offsets = test::ramp({2 * n, 3}) / 4;
  const auto both = [&](bool sparse) {
    return jit(value_and_grad([&](const Array& o) { return sum(square(fit(sparse, o))); }))(
        offsets);
  };
  const auto [dense, sparse] = std::pair(both(false), both(true));
  CHECK_CLOSE(sparse.first, dense.first, 1e-6);
  CHECK(allclose(sparse.second, dense.second, 1e-5, 1e-6));
  // A dense Jacobian of these would not fit in memory.
  const auto chain = [](const Array& x) { return std::pair(diff(x) - 1, 2 * x[0] + sin(x[0])); };
  CHECK_CLOSE(least_squares(chain, zeros({100'000}, f64)).x[-1], {99'999}, 1e-7);
}

TEST_CASE("a fit that fails says so") {
  const auto nowhere = [](const Array& x) { return sqrt(x) + 1; };
  CHECK_FAILS(check_failed, "found no minimum", least_squares(nowhere, -1.0));
  CHECK_FAILS(check_failed, "found no minimum", least_squares(nowhere, 1.0));
  CHECK_FAILS(check_failed, "after 3 steps",
              least_squares(valley, doubles({-9, 1}), {.max_steps = 3}));
  CHECK_FAILS(check_failed, "found no minimum",
              least_squares(nowhere, 1.0, {.lower = 3, .upper = 2}));
  CHECK_FAILS(dtype_mismatch, "cannot solve for i64", least_squares(nowhere, 1));
  const auto root = [](const Array& x) {
    return least_squares([](const Array& v) { return log(v); }, x, {.on_failure = OnFailure::nan})
        .x;
  };
  test::expect(vmap(root)(doubles({3, -1})), "2xf64=1,nan");
}

TEST_CASE("minimize finds the bottom of curved and of badly scaled valleys") {
  CHECK_CLOSE(minimize(rosenbrock, doubles({-1.2, 1})).x, {1, 1}, 1e-8);
  CHECK_CLOSE(minimize(rosenbrock, zeros({100}, f64)).x, ones({100}, f64), 1e-6);
  CHECK_CLOSE(minimize(rosenbrock, array({-1.2F, 1.0F})).x, {1, 1}, 1e-3);
  CHECK_CLOSE(minimize(rosenbrock, doubles({1, 1})).x, {1, 1});
  const auto brown = [](const Array& x) {
    return square(x[0] - 1e6) + square(x[1] - 2e-6) + square(x[0] * x[1] - 2);
  };
  CHECK_CLOSE(minimize(brown, doubles({1, 1})).x * doubles({1e-6, 1e6}), {1, 2}, 1e-6);
  for (const double unit : {1e-20, 1e20})
    CHECK_CLOSE(
        minimize([&](const Array& x) { return unit * (1e6 + rosenbrock(x)); }, doubles({-1.2, 1}))
            .x,
        {1, 1}, 1e-7);
  CHECK(abs(minimize([](const Array& x) { return 1 + pow(x, 4); }, 3.0).x) < 1e-3);
  CHECK_CLOSE(minimize([](const Array& x) { return x - log(x); }, 40.0).x, {1}, 1e-8);
}

TEST_CASE("minimize meets constraints, and differentiates through them") {
  // Problem 71 of Hock and Schittkowski.
  const auto cost = [](const Array& x) { return x[0] * x[3] * sum(x[slice(3)]) + x[2]; };
  const MinimizeOptions<Array> options{.lower = 1,
                                       .upper = 5,
                                       .equalities = [](const Array& x) { return sum(x * x) - 40; },
                                       .inequalities = [](const Array& x) { return prod(x) - 25; }};
  CHECK_CLOSE(minimize(cost, doubles({1, 5, 5, 1}), options).x,
              {1, 4.74299963, 3.82114998, 1.37940829}, 1e-6);

  const auto nearest = [](const Array& p) {
    return minimize([&](const Array& x) { return sum(square(x - p)); }, doubles({0, 0}),
                    {.inequalities = [](const Array& x) { return 1 - sum(x * x); }})
        .x;
  };
  const auto exact = [](const Array& p) { return p / maximum(linalg::norm(p), 1); };
  const Array points = array({{3.0, 4.0}, {0.3, -0.2}});
  CHECK_CLOSE(jit(vmap(nearest))(points), vmap(exact)(points), 1e-6);
  CHECK(allclose(jit(vmap(jacrev(nearest)))(points), vmap(jacrev(exact))(points), 1e-6, 1e-7));
}

TEST_CASE("a large minimum has a derivative without its Hessian") {
  const auto total = [](const Array& b) {
    return sum(
        minimize([&](const Array& x) { return sum(exp(x) - b * x); }, zeros_like(b), {.lower = 0.5})
            .x);
  };
  const Array b = linspace(1.0, 3.0, 2000);
  CHECK_CLOSE(grad(total)(b), where(log(b) > 0.5, 1 / b, 0), 1e-6);
}

TEST_CASE("a minimum that is not found is an error") {
  const auto ridge = [](const Array& x) { return 50 * abs(x[0] - x[1]) + sqrt(x[0] + x[1]); };
  CHECK_FAILS(check_failed, "found no minimum", minimize(ridge, doubles({3, 1})));
  CHECK_FAILS(check_failed, "found no minimum", minimize([](const Array& x) { return x; }, 1.0));
  const MinimizeOptions<Array> impossible{.equalities = [](const Array& x) { return x * x + 1; }};
  CHECK_FAILS(check_failed, "constraint is off by 1", minimize(square, 1.0, impossible));
  CHECK_FAILS(shape_mismatch, "one real scalar", minimize(valley, doubles({0, 0})));
}

TEST_CASE("short steps far from a minimum do not end minimize") {
  const auto lowest = jit([](const Array& x) { return minimize(rosenbrock, x).x; });
  for (const float x : {-5.0F, -2.0F, 4.0F})
    for (const float y : {-5.0F, 8.0F, 10.0F}) CHECK_CLOSE(lowest(array({x, y})), {1, 1}, 1e-3);
  CHECK_CLOSE(lowest(doubles({-1.2e5, 1e5})), {1, 1}, 1e-8);
  const Array units = array({1000.0F, 0.01F});
  const auto bowl = [&](const Array& x) { return sum(square(x / units - 1)); };
  CHECK_CLOSE(minimize(bowl, 2 * units).x / units, {1, 1}, 1e-4);
  CHECK_FAILS(check_failed, "no minimum", minimize([](const Array& x) { return -log(x); }, 1.0));
}

TEST_CASE("least_squares copes with columns that collapse") {
  const Array t = linspace(0.0, 10.0, 20);
  const auto growth = [&](const Array& x) { return x[0] * exp(x[1] * t) - 2 * exp(t / 2); };
  for (const double rate : {4, 8})
    CHECK_CLOSE(least_squares(growth, doubles({1, rate})).x, {2, 0.5}, 1e-8);
  const auto singular = [](const Array& x) {
    return stack({x[0] + 10 * x[1], x[2] - x[3], square(x[1] - 2 * x[2]), square(x[0] - x[3])});
  };
  for (const bool sparse : {false, true}) {
    const auto [x, info] = least_squares(singular, doubles({3, -1, 0, 1}), {.sparse = sparse});
    CHECK(max(abs(x)) < 1e-6);
    CHECK(info.steps < 300);
  }
}

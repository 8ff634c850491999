#include "library/expect.h"

using namespace top;
using namespace top::test;

namespace {

Array positive_definite(Dim n) {
  const Array a = ramp({n, n});
  return matmul(a, a.transpose()) + eye(n, f64);
}

Array cube_root(const Array& p) {
  return newton([&](const Array& x) { return x * x * x - p; }, ones_like(p)).x;
}

} // namespace

TEST_CASE("the derivative of a root is right for a complex function that is not holomorphic") {
  // z + conj(z) / 2 = p (3 + i) has the root p (2 + 2i).
  const auto root = [](const Array& p) {
    const auto f = [&](const Array& z) { return z + conj(z) / 2 - p * std::complex(3.0, 1.0); };
    const Array z = newton(f, zeros({}, c128)).x;
    return stack({real(z), imag(z)});
  };
  CHECK_CLOSE(root(scalar(1.5)), doubles({3, 3}));
  CHECK_CLOSE(jacfwd(root)(scalar(1.5)), doubles({2, 2}));
}

TEST_CASE("a root has the derivatives of its equation, to the third order and in both modes") {
  const Array p = scalar(8.0);
  CHECK_CLOSE(cube_root(p), std::vector{2.0});
  CHECK_CLOSE(grad(cube_root)(p), std::vector{1.0 / 12});
  CHECK_CLOSE(jacfwd(cube_root)(p), std::vector{1.0 / 12});
  CHECK_CLOSE(hessian(cube_root)(p), std::vector{-2.0 / 9 / 32});
  CHECK_CLOSE(grad(grad(grad(cube_root)))(p), std::vector{10.0 / 27 / 256});
  CHECK_CLOSE(vmap(grad(cube_root))(doubles({1, 27})), {1.0 / 3, 1.0 / 27});
  CHECK_CLOSE(grad([](const Array& x) { return sum(vmap(cube_root)(x)); })(doubles({1, 27})),
              {1.0 / 3, 1.0 / 27});
  // A differentiated `while` would need a stack, which StableHLO cannot hold.
  CHECK_NOTHROW(trace(grad(cube_root), p).to_stablehlo());
}

TEST_CASE("custom_root differentiates a solver that has no derivative") {
  const auto bisect = [](const TreeMap<Array>& f, const Array& guess) {
    const auto halve = [&](const Array&, const std::pair<Array, Array>& ends) {
      const Array middle = (ends.first + ends.second) / 2, low = f(middle) < 0;
      return std::pair(where(low, middle, ends.first), where(low, ends.second, middle));
    };
    return fori_loop(0, 60, halve, std::pair(guess * 0, guess * 10));
  };
  const auto divide = [](const TreeMap<Array>& g, const Array& y) { return y / g(ones_like(y)); };
  const auto root = [&](const Array& p) {
    return custom_root([&](const Array& x) { return x * x - p; }, 1.0, bisect, divide).first;
  };
  CHECK_CLOSE(grad(root)(scalar(4.0)), std::vector{0.25});
  CHECK_CLOSE(grad(grad(root))(scalar(4.0)), std::vector{-1.0 / 32});
  CHECK_FAILS(dtype_mismatch, "i64[]", custom_root(top::sin, 1, bisect, divide));
  const auto wider = [](const Array& x) { return stack({x, x}); };
  CHECK_FAILS(shape_mismatch, "must be f64[], but is f64[2]", newton(wider, 1.0));
}

TEST_CASE("Newton's method takes trees, and halves its steps") {
  using Point = std::pair<Array, Array>;
  const auto crossing = [](const Array& radius) {
    const auto f = [&](const Point& p) {
      return Point(square(p.first) + square(p.second) - square(radius), p.first - p.second);
    };
    return newton(f, Point(scalar(3.0), scalar(1.0))).x.second;
  };
  CHECK_CLOSE(grad(crossing)(scalar(2.0)), std::vector{std::sqrt(0.5)});

  // Full steps diverge from here.
  const auto [zero, found] = newton([](const Array& x) { return atan(x); }, 10.0);
  CHECK((found.converged.item<bool>() && std::abs(zero.item<double>()) < 1e-14));

  const auto z = newton([](const Array& x) { return x * x + 1; }, std::complex(0.5, 0.5)).x;
  CHECK(std::abs(z.item<std::complex<double>>() - std::complex(0.0, 1.0)) < 1e-14);
}

TEST_CASE("Newton's method does not take a short step for a root") {
  NewtonOptions<Array> options;
  if (GENERATE(false, true)) {
    // All these Jacobians are diagonal.
    options.linear_solve = [](const auto& g, const Array& y) { return y / g(ones_like(y)); };
  }
  const auto root = [&](const TreeMap<Array>& f, const Array& guess) {
    return newton(f, guess, options).x;
  };
  CHECK_CLOSE(root([](const Array& x) { return log(x); }, scalar(1e-18)), std::vector{1.0});
  CHECK_CLOSE(root([](const Array& x) { return log(x - 1); }, scalar(1 + 1e-12)), std::vector{2.0});
  CHECK_CLOSE(root([](const Array& x) { return 1 / x - 1; }, scalar(1e-18)), std::vector{1.0});
  CHECK_CLOSE(root([](const Array& x) { return exp(x - 1e9) - 1; }, scalar(1e9 + 9)),
              std::vector{1e9}, 1e-14);

  const auto pressure = [](const Array& x) { return stack({x[0] - 101325, exp(x[1]) - 1}); };
  const auto noisy = [](const Array& x) { return stack({x[0] * x[0] - 3e10, exp(x[1]) - 1}); };
  const Array guess = doubles({101325, 5}).astype(f32);
  CHECK(allclose(root(pressure, guess), doubles({101325, 0}), 0, 1e-6));
  CHECK(allclose(root(noisy, guess), doubles({std::sqrt(3e10), 0}), 1e-6, 1e-6));
}

TEST_CASE("Newton's method finds roots that are multiple, at zero, or of a noisy function") {
  const auto error = [](const TreeMap<Array>& f, double guess, double root) {
    return std::abs(newton(f, guess).x.item<double>() - root);
  };
  CHECK(error([](const Array& x) { return x * x; }, 1, 0) < 1e-14);
  CHECK(error([](const Array& x) { return pow(x - 1, 4); }, 2, 1) < 1e-7);
  CHECK(error([](const Array& x) { return (exp(x) - 1) - 1e-10; }, 1, 1e-10) < 1e-15);
  CHECK(error([](const Array& x) { return ((x + 1e4) - 1e4) - 0.3; }, 1, 0.3) < 1e-11);

  // The solution is odd, so its middle is zero, and all that is left there is its neighbours'
  // noise.
  const Array load = sin(linspace(-3.0, 3.0, 201).astype(f64));
  const Array stiffness =
      1e3 * (2 * eye(201, f64) - eye(201, 201, 1, f64) - eye(201, 201, -1, f64));
  const auto force = [&](const Array& u) { return matmul(stiffness, u) + pow(u, 3) - load; };
  NewtonOptions<Array> options;
  if (GENERATE(false, true))
    options.linear_solve = [](const auto& g, const Array& y) { return cg(g, y).x; };
  const auto [u, info] = newton(force, zeros_like(load), options);
  CHECK(max(abs(force(u))).item<double>() < 1e-11);
  CHECK(info.steps.item<int>() <= 6);
}

TEST_CASE("a residual that underflows is no root") {
  using Equation = Array (*)(const Array& x);
  const Equation f = GENERATE(
      as<Equation>(), [](const Array& x) { return x * exp(-x); },
      [](const Array& x) { return x * exp(-x * x); }, [](const Array& x) { return 1 / x; });
  const auto [x, info] = newton(f, scalar(2.0F), {.max_steps = 300, .on_failure = OnFailure::keep});
  CHECK(!info.converged.item<bool>());
  const auto faint = [](const Array& y) { return 1e-30 * (y - 1); };
  CHECK(newton(faint, scalar(5.0F)).x.item<float>() == 1);
}

TEST_CASE("Newton's method converges on thousands of ordinary equations") {
  const DType dtype = GENERATE(f32, f64);
  const double precision = dtype == f32 ? 1e-4 : 1e-12;
  using Equation = Array (*)(const Array& x);
  const Equation g = GENERATE(
      as<Equation>(), [](const Array& x) { return x - 0.9 * sin(x); },
      [](const Array& x) { return exp(x) + x; },
      [](const Array& x) { return tanh(x + 0.3) + x / 7 + 2; },
      [](const Array& x) { return x * x * x + x + 0.3 * flip(x) + 0.1 * sum(cos(x)); });
  const auto solve = [&](const Array& root) {
    // In f32 the equation does not repeat the roundings of its target.
    const Array target = g(root.astype(f64)).astype(dtype);
    return newton([&](const Array& x) { return g(x) - target; }, ones_like(root),
                  {.on_failure = OnFailure::nan})
        .x;
  };
  const Array sizes = exp(random::uniform(random::key(1), {4000, 3}, dtype, -25, 1));
  const Array roots = sizes * random::normal(random::key(2), {4000, 3}, dtype);
  CHECK(sum(~(abs(vmap(solve)(roots) - roots) < precision)).item<int>() == 0);
}

TEST_CASE("solvers that converge pass the checks for NaNs and mixed dtypes, at any size") {
  const auto both = jit(
      [](const Array& p) {
        const auto invert = [](const auto& g, const Array& y) { return cg(g, y).x; };
        const auto f = [&](const Array& x) { return x * x * x - p; };
        return newton(f, ones_like(p)).x + newton(f, ones_like(p), {.linear_solve = invert}).x;
      },
      {.strict_dtypes = true, .check_nans = true});
  CHECK_CLOSE(both(doubles({8, 1}).astype(f32)), {4, 2}, 1e-6);
  CHECK_CLOSE(both(doubles({8, 1}).astype(f16)), {4, 2}, 1e-3);
  CHECK(cube_root(zeros({0})).size() == 0);
  const Graph any_size = trace(
      [](const Array& p) {
        const auto invert = [](const auto& g, const Array& y) { return cg(g, y).x; };
        return newton([&](const Array& x) { return x * x - p; }, p, {.linear_solve = invert}).x;
      },
      spec(f64, {"n"}));
  CHECK_CLOSE(any_size(doubles({4, 9}))[0], {2, 3});
  CHECK_CLOSE(Graph::parse(any_size.to_stablehlo())(doubles({4, 9}))[0], {2, 3});
}

TEST_CASE("Newton's method with conjugate gradients forms no Jacobian") {
  const Array a = positive_definite(5);
  const auto size = [&](const Array& b, bool dense) {
    NewtonOptions<Array> options;
    if (!dense) options.linear_solve = [](const auto& g, const Array& y) { return cg(g, y).x; };
    const auto f = [&](const Array& x) { return matmul(a, x) + pow(x, 3) - b; };
    return sum(square(newton(f, zeros_like(b), options).x));
  };
  CHECK_CLOSE(hessian(size)(ramp({5}), false), hessian(size)(ramp({5}), true), 1e-8);
}

TEST_CASE("conjugate gradients has the derivatives of a direct solve") {
  const auto by = [](bool direct) {
    return [direct](const Array& m, const Array& b) {
      const Array a = matmul(m, conj(m).transpose()) + eye(4, m.dtype());
      const Array x =
          direct ? linalg::solve(a, b) : cg([&](const Array& v) { return matmul(a, v); }, b).x;
      return real(sum(sin(x)));
    };
  };
  const Array m = ramp({4, 4}), b = ramp({4}) + 1;
  const auto both = [](const auto& gradients) { return ravel(gradients).first; };
  CHECK_CLOSE(both(grad<0, 1>(by(false))(m, b)), both(grad<0, 1>(by(true))(m, b)), 1e-9);
  CHECK_CLOSE(hessian(by(false))(m, b), hessian(by(true))(m, b), 1e-8);
  const Array z = complex(m, square(m)), c = complex(b, -square(b));
  CHECK(allclose(both(grad<0, 1>(by(false))(z, c)), both(grad<0, 1>(by(true))(z, c)), 1e-9, 0));
}

TEST_CASE("the options of conjugate gradients") {
  const Array d = exp(arange(6, f64)), b = ones({6}, f64);
  const auto scale = [&](const Array& v) { return d * v; };
  const auto steps = [&](CgOptions<Array> options) {
    options.on_failure = OnFailure::keep;
    const auto [x, info] = cg(scale, b, options);
    CHECK(info.converged.item<bool>() == allclose(x, 1 / d).item<bool>());
    return info.steps.item<int>();
  };
  CHECK(steps({}) >= 6);
  CHECK(steps({.max_steps = 2}) == 2);
  CHECK(steps({.guess = 1 / d}) == 0);
  CHECK(steps({.preconditioner = [&](const Array& v) { return v / d; }}) == 1);
  CHECK_CLOSE(cg(scale, b * 1e-200).x * 1e200, 1 / d, 1e-9);
  CHECK_CLOSE(cg(scale, b * 0).x, b * 0);
  CHECK(all(isnan(cg(scale, b * NAN).x)));
  CHECK_FAILS(invalid_argument, "negative", cg(scale, b, {.tolerance = -1}));
}

TEST_CASE("a complex preconditioner serves the gradient's solve as well") {
  const Array m = complex(ramp({4, 4}), square(ramp({4, 4})));
  const Array a = matmul(m, conj(m).transpose()) + eye(4, c128), inverse = linalg::inv(a);
  const auto exactly = [&](const Array& v) { return matmul(inverse, v); };
  const auto in_one_step = [&](const Array& b) {
    const auto matvec = [&](const Array& v) { return matmul(a, v); };
    return real(sum(cg(matvec, b, {.max_steps = 1, .preconditioner = exactly}).x));
  };
  const auto direct = [&](const Array& b) { return real(sum(exactly(b))); };
  CHECK(allclose(grad(in_one_step)(m[0]), grad(direct)(m[0]), 1e-9, 0));
}

TEST_CASE("custom_linear_solve transposes to the other solver") {
  // (1 - c shift) x = b, by the series, which ends since the shift is nilpotent.
  const auto series = [](const TreeMap<Array>& a, const Array& b) {
    return fori_loop(
        0, 4, [&](const Array&, const Array& x) { return stop_gradient(x + b - a(x)); }, b);
  };
  const Array shift = eye(4, 4, 1, f64), b = doubles({1, 2, 3, 4});
  const auto implicit = [&](const Array& c, const Array& rhs) {
    const auto matvec = [&](const Array& x) { return x - c * matmul(shift, x); };
    return custom_linear_solve(matvec, rhs, series, series);
  };
  const auto direct = [&](const Array& c, const Array& rhs) {
    return linalg::solve(eye(4, f64) - c * shift, rhs);
  };
  const Array c = scalar(0.5);
  CHECK_CLOSE(jacrev<0, 1>(implicit)(c, b).dense(), jacfwd<0, 1>(direct)(c, b).dense());
  CHECK_CLOSE(jacrev(jacrev(implicit))(c, b), jacfwd(jacfwd(direct))(c, b));
  const auto transposed = linear_transpose([&](const Array& y) { return implicit(c, y); }, b);
  CHECK_CLOSE(std::get<0>(transposed(b)), doubles({1, 2.5, 4.25, 6.125}));
}

#include "checks.h"

#include <numbers>

using namespace top;
using test::doubles;
using test::show;

namespace {

struct Affine {
  Array w, b;
};

double number(const Array& x) { return x.item<double>(); }

Array vector_function(const Array& x) { return stack({x[0] * x[1], sin(x[1]), x[0] * x[0]}); }

/// The identity, whose rule says that it doubles, and calls the function itself.
Array doubling(const Array& x) {
  const auto rule = [](Array y, Array dy) { return std::pair{doubling(y), 2 * dy}; };
  return custom_jvp([](Array y) { return y; }, rule)(x);
}

Array clip_gradient(const Array& x, const Array& limit) {
  return custom_vjp([](Array y) { return y; }, [](Array y) { return std::pair{y, none}; },
                    [&](None, Array dy) { return clip(dy, -limit, limit); })(x);
}

Primitive::Definition elementwise(std::string name, double (*f)(std::span<double>, std::size_t)) {
  return {.name = std::move(name),
          .shape = [](const std::vector<Spec>& inputs) { return inputs; },
          .kernel =
              [f](std::span<const Buffer> inputs, std::span<const Buffer> outputs) {
                const std::span out = outputs[0].elements<double>();
                for (std::size_t i = 0; i < out.size(); ++i)
                  out[i] = f(inputs[0].elements<double>(), i);
              }};
}

} // namespace

TEST_CASE("grad takes and returns trees") {
  CHECK(number(grad(top::sin)(0.5)) == Approx(std::cos(0.5)));
  CHECK(number(grad(grad(grad(top::sin)))(0.5)) == Approx(-std::cos(0.5)));
  CHECK(show(grad(top::sum)(ones({2}))) == "f32[2] [1, 1]");

  const auto f = [](const Affine& p, int power, const Array& x) {
    return pow(p.w * x + p.b, power);
  };
  const Affine p{2.0, scalar(1)};
  const auto [dp, dx] = grad<0, 2>(f)(p, 2, 3.0);
  CHECK(show(dp.w) == "f64[] 42");
  CHECK(show(dp.b) == "i32[] 0");
  CHECK(show(dx) == "f64[] 28");
  CHECK(show(grad<2>(f)(p, 1, 3.0)) == "f64[] 2");

  const auto with_aux = [](Array x) { return std::pair{x * x, Affine{x + 1, x > 0}}; };
  const auto [both, slope] = value_and_grad(with_aux, has_aux)(3.0);
  CHECK_CLOSE(stack({both.first, both.second.w, both.second.b, slope}), {9, 4, 1, 6});
  CHECK(number(grad(with_aux, has_aux)(3.0).second.w) == 4);
}

TEST_CASE("nested derivatives do not confuse their variables") {
  const auto outer = [](Array x) { return x * grad([&](Array y) { return x + y; })(x); };
  CHECK(number(grad(outer)(3.0)) == 1);
  CHECK(number(grad([](Array x) { return x * stop_gradient(Affine{x, x}).w; })(3.0)) == 3);
}

TEST_CASE("values that other systems have got wrong") {
  CHECK(number(grad([](Array x) { return sum(pow(x, doubles({0, 1, 2}))); })(0.0)) == 1);
  CHECK(number(grad<1>(grad<0>(top::pow))(23.0, 0.0)) == Approx(1.0 / 23));
  CHECK(number(grad<0>(grad<1>(top::pow))(23.0, 0.0)) == Approx(1.0 / 23));
  CHECK_CLOSE(grad(top::prod)(doubles({0, 3, 4})), {12, 0, 0});
  CHECK(number(grad(top::expm1)(-40.0)) / 4.248e-18 == Approx(1).epsilon(1e-3));
  const auto norm = [](Array v) { return maximum(sqrt(sum(v * v)), 1e-10); };
  CHECK_CLOSE(grad(norm, {.strong_zeros = true})(doubles({0, 0})), {0, 0});
}

TEST_CASE("jvp, vjp, linearize and linear_transpose agree with the Jacobian") {
  const Array x = doubles({2, 3}), v = doubles({1, -1}), w = doubles({1, 2, 3});
  const Array jacobian = array({3.0, 2.0, 0.0, std::cos(3.0), 4.0, 0.0}, {3, 2});
  CHECK_CLOSE(jacfwd(vector_function)(x), jacobian);
  CHECK_CLOSE(jit(jacrev(vector_function))(x), jacobian);
  CHECK_CLOSE(jvp(vector_function, std::tuple{x}, std::tuple{v}).second, matmul(jacobian, v));

  const auto [y, pullback] = vjp(vector_function, x);
  CHECK_CLOSE(y, vector_function(x));
  CHECK_CLOSE(std::get<0>(pullback(w)), matmul(w, jacobian));
  CHECK_CLOSE(std::get<0>(vmap(pullback)(eye(3, f64))), jacobian);

  const auto pushforward = linearize(vector_function, x).second;
  CHECK_CLOSE(pushforward(v), matmul(jacobian, v));
  CHECK_CLOSE(std::get<0>(linear_transpose(pushforward, v)(w)), matmul(w, jacobian));

  CHECK_FAILS(shape_mismatch, "the cotangent must be f64[3], but is f64[2]", pullback(v));
  CHECK_FAILS(dtype_mismatch, "tangent 0", jvp(top::sin, std::tuple{x}, std::tuple{ones({2})}));
  CHECK_THROWS_AS(linear_transpose(top::sin, x), Error);
}

TEST_CASE("Jacobians of trees have blocks") {
  const auto f = [](const Affine& p) { return sum(p.w * p.w) * p.b; };
  const Affine p{doubles({1, 2}), 3.0};
  const Jacobian h = jit(hessian(f))(p);
  CHECK(show(h.block(0, 1)) == "f64[2] [2, 4]");
  CHECK(show(h.dense()) == "f64[3,3] [[6, 0, 2], [0, 6, 4], [2, 4, 0]]");
  CHECK(show(jacrev<0, 1>(top::mul)(p.w, p.b).dense()) == "f64[2,3] [[3, 0, 1], [0, 3, 2]]");
  CHECK(hessian(vector_function)(p.w).shape() == Shape{3, 2, 2});
  CHECK(jacfwd(top::transpose)(ones({2, 3})).shape() == Shape{3, 2, 2, 3});
  CHECK(vmap(jacfwd(f))(Affine{ones({5, 2}), ones({5})}).dense().shape() == Shape{5, 1, 3});
}

TEST_CASE("each derivative hands on an auxiliary result") {
  const auto f = [](Array x) { return std::pair{x * x * x, Affine{x + 1, x > 0}}; };
  const auto all = [](const Array& derivative, const Affine& aux) {
    return stack({derivative, aux.w, aux.b});
  };
  const auto [value, tangent, aux] = jvp(f, std::tuple{2.0}, std::tuple{0.5}, has_aux);
  CHECK(number(value) == 8);
  CHECK_CLOSE(all(tangent, aux), {6, 3, 1});
  const auto pushed = linearize(f, has_aux, 2.0);
  CHECK_CLOSE(all(std::get<1>(pushed)(0.5), std::get<2>(pushed)), {6, 3, 1});
  const auto pulled = vjp(f, has_aux, 2.0);
  CHECK_CLOSE(all(std::get<0>(std::get<1>(pulled)(0.5)), std::get<2>(pulled)), {6, 3, 1});
  CHECK_CLOSE(std::apply(all, jacfwd(f, has_aux)(3.0)), {27, 4, 1});
  CHECK_CLOSE(std::apply(all, jacrev(f, has_aux)(3.0)), {27, 4, 1});
  CHECK_CLOSE(std::apply(all, hessian(f, has_aux)(3.0)), {18, 4, 1});
}

TEST_CASE("a Jacobian never drops an imaginary part") {
  const std::complex<double> i(0, 1);
  const auto rotate = [&](Array x) { return x * i; };
  CHECK(show(jacfwd(rotate)(1.0)) == "c128[] 0+1j");
  CHECK(show(jacrev(rotate, holomorphic)(i)) == "c128[] 0+1j");
  CHECK(show(jacrev(top::imag)(i)) == "c128[] 0-1j");
  CHECK_FAILS(dtype_mismatch, "needs top::jacfwd", jacrev(rotate)(1.0));
  CHECK_FAILS(dtype_mismatch, "needs top::jacrev", jacfwd(top::imag)(i));
}

TEST_CASE("a complex Jacobian needs the promise that the function is holomorphic") {
  const std::complex<double> z(1, 2);
  const auto modulus = [](Array x) { return x * conj(x); };
  CHECK_FAILS(dtype_mismatch, "pass top::holomorphic", jacfwd(modulus)(z));
  CHECK_FAILS(dtype_mismatch, "pass top::holomorphic", jacrev(modulus)(z));
  CHECK_FAILS(dtype_mismatch, "pass top::holomorphic", hessian(modulus)(z));
  CHECK_FAILS(dtype_mismatch, "no complex Hessian", hessian(top::abs, holomorphic)(z));

  const auto cube = [](Array x) { return x * x * x; };
  CHECK(show(jacfwd(cube, holomorphic)(z)) == "c128[] -9+12j");
  CHECK(show(jacrev(cube, holomorphic)(z)) == "c128[] -9+12j");
  CHECK(show(hessian(cube, holomorphic)(z)) == "c128[] 6+12j");
  const auto both = [&](Array x) { return std::pair{cube(x), abs(x)}; };
  CHECK(show(jacfwd(both, has_aux, holomorphic)(z).first) == "c128[] -9+12j");
  CHECK(show(jacrev(both, has_aux, holomorphic)(z).first) == "c128[] -9+12j");
  CHECK(show(hessian(both, has_aux, holomorphic)(z).first) == "c128[] 6+12j");
  // An auxiliary result is not differentiated, and so needs no promise.
  const auto aside = [](Array x) { return std::pair{imag(x), conj(x)}; };
  CHECK(show(jacrev(aside, has_aux)(z).first) == "c128[] 0-1j");
}

TEST_CASE("an argument with nothing floating-point in it is refused") {
  const std::string text = "nothing in the argument is floating-point";
  const Array counts = array({1, 2});
  CHECK_FAILS(dtype_mismatch, text, grad(top::sin)(3));
  CHECK_FAILS(dtype_mismatch, text, value_and_grad(top::sin)(true));
  CHECK_FAILS(dtype_mismatch, text, grad<0, 1>(top::pow)(2.0, 3));
  CHECK_FAILS(dtype_mismatch, text, jacfwd(top::sin)(counts));
  CHECK_FAILS(dtype_mismatch, text, jacrev(top::sin)(counts));
  CHECK_FAILS(dtype_mismatch, text, jit(hessian(top::sin))(3));
  CHECK_FAILS(dtype_mismatch, text, jvp(top::sin, std::tuple{3}, std::tuple{1}));
  CHECK_FAILS(dtype_mismatch, text, vjp(top::sin, 3));
  CHECK_FAILS(dtype_mismatch, text, linearize(top::sin, 3));
  CHECK_FAILS(dtype_mismatch, text, linear_transpose(top::neg, counts));
  const auto product = [](const std::pair<double, double>& p) { return Array(p.first * p.second); };
  CHECK_FAILS(dtype_mismatch, "only static values", grad(product)(std::pair(2.0, 3.0)));
  // `vjp` has no way to leave an argument out.
  CHECK(number(std::get<0>(vjp(top::mul, 2.0, 3).second(1.0))) == 3);
}

TEST_CASE("variadic transformations report the caller's line") {
  CHECK_FAILS(invalid_argument, "argument 0 is a null array", vjp(top::sin, Array()));
  CHECK_FAILS(invalid_argument, "argument 1 is a null array", linearize(top::mul, 1.0, Array()));
  CHECK_FAILS(invalid_argument, "not linear", linear_transpose(top::sin, 1.0));
  CHECK_FAILS(invalid_argument, "argument 2", trace(top::clip, 1.0, 2.0, Array()));
}

TEST_CASE("max_steps bounds a loop and the memory of its gradient") {
  const auto past_ten = [](int max_steps) {
    return [=](Array x) {
      return while_loop([](Array y) { return y < 10; }, [&](Array y) { return y * x; }, 1.0,
                        {.max_steps = max_steps, .on_failure = OnFailure::keep});
    };
  };
  CHECK(number(past_ten(0)(2.0)) == 1);
  CHECK(number(past_ten(3)(2.0)) == 8);
  // Steps that were not taken would overflow.
  CHECK_CLOSE(jit(vmap(grad(past_ten(6))))(doubles({1, 2, 3, 1e200})), {6, 32, 27, 1});
  CHECK(number(grad(grad(past_ten(6)))(2.0)) == 48);
  const Graph exported = Graph::parse(trace(grad(past_ten(6)), spec(f64)).to_stablehlo());
  CHECK(number(exported(scalar(2.0))[0]) == 32);
  CHECK_THROWS_WITH(past_ten(-1)(2.0), Catch::Contains("max_steps = -1 is negative"));
}

TEST_CASE("the slope of erfcx keeps its digits where the two terms of its formula cancel") {
  const Array points = doubles({-3.0, 0.25, 2.125, 4.125, 7.875, 8.5, 30.0, 10000.0});
  // From mpmath.
  const Array exact = doubles({-97237.06150316462, -0.7432058932300142, -0.09703011749173075,
                               -0.03059315435554446, -0.008885896337676107, -0.007652084595846594,
                               -0.0006258354105074841, -5.641895750849127e-09});
  const auto slope = vmap(grad([](const Array& x) { return erfcx(x); }));
  CHECK(number(max(abs(slope(points) / exact - 1))) < 1e-14);
  CHECK(number(max(abs(slope(points.astype(f32)) / exact - 1))) < 2e-6);
}

TEST_CASE("derivatives pass through loops and branches") {
  const auto cube = [](Array x) {
    return fori_loop(0, 3, [&](const Array&, Array y) { return y * x; }, 1.0);
  };
  CHECK(number(grad(grad(cube))(2.0)) == 12);

  const auto past_ten = [](Array x) {
    return while_loop([](Array y) { return y < 10; }, [&](Array y) { return y * x; }, x);
  };
  CHECK_CLOSE(vmap(grad(past_ten))(doubles({2, 3})), {32, 27});
  CHECK(number(hessian(past_ten)(2.0)) == 48);
  CHECK(number(std::get<0>(vjp(past_ten, 2.0).second(1.0))) == 32);
  CHECK(number(linearize(past_ten, 2.0).second(0.5)) == 16);

  const auto branch = [](Array x) { return cond(x > 0, square, top::neg, x); };
  CHECK_CLOSE(jit(vmap(grad(branch)))(doubles({3, -3})), {6, -1});
}

TEST_CASE("gradients outside jit follow captured numbers and arrays") {
  for (const double scale : {1.0, 2.0, 3.0}) {
    const Array weights = full({3000}, scale);
    const auto f = [&](Array x) { return sum(x * x * weights) * scale; };
    CHECK(number(grad(f)(ones({3000}, f64))[2999]) == 2 * scale * scale);
  }
}

TEST_CASE("checkpointing changes no value") {
  const auto layer = [](Array x) { return sin(x) * x; };
  const auto f = [&](Array x) {
    const auto step = [&](Array y, Array t) {
      return std::pair{checkpoint(layer)(y + t) + x, none};
    };
    return sum(scan(step, x, linspace(0.0, 1.0, 10)).first);
  };
  const Array x = doubles({0.1, -0.2}), expected = jacfwd(f)(x);
  int asked = 0;
  const auto keep = [&](std::string_view op, const Spec&) { return ++asked, op == "sin"; };
  for (const GradOptions& options : {GradOptions{}, GradOptions{Checkpointing::disabled},
                                     GradOptions{.keep = keep}, GradOptions{.sqrt_scans = true}}) {
    CHECK_CLOSE(grad(f, options)(x), expected);
  }
  CHECK(number(grad([&](Array y) { return layer(layer(y)); }, {.keep = keep})(0.0)) == 0);
  CHECK(asked > 0);
}

TEST_CASE("custom_jvp") {
  const auto f = [](Array x) { return square(doubling(x)); };
  const auto compiled = jit(f);
  CHECK(number(compiled(3.0)) == 9);
  CHECK(number(grad(compiled)(3.0)) == 12);
  CHECK(number(grad(grad(compiled))(3.0)) == 8);
  CHECK_CLOSE(jacfwd(vmap(f))(doubles({1, 2})), {4, 0, 0, 8});
  const Graph graph = trace(f, spec(f64));
  CHECK(number(grad([&](Array x) { return graph(x)[0]; })(scalar(3.0))) == 12);

  int rules = 0;
  const auto scaled = [&](Array x, Array factor) {
    const auto rule = [&](const auto& primals, const auto& tangents) {
      ++rules;
      return std::pair{std::get<0>(primals) * factor, std::get<0>(tangents) * factor * 10};
    };
    return custom_jvp([&](Array y) { return y * factor; }, rule)(x);
  };
  CHECK(number(jit(scaled)(2.0, 3.0)) == 6);
  CHECK(rules == 0);
  CHECK(number(jit(grad(scaled))(2.0, 3.0)) == 30);
  CHECK_THROWS_AS(grad<1>(scaled)(2.0, 3.0), Error);
}

TEST_CASE("custom_vjp") {
  const auto f = [](Array x, Array limit) { return square(clip_gradient(x, limit)); };
  CHECK(number(f(3.0, 1.0)) == 9);
  CHECK_CLOSE(jit(vmap(grad(f)))(doubles({3, 1}), doubles({1, 5})), {1, 2});
  CHECK_THROWS_AS(jacfwd(f)(3.0, 1.0), Error);

  const auto forward = [](Array a, Array b) { return std::pair{a * b, Affine{a, b}}; };
  const auto backward = [](const Affine& saved, Array d) {
    return std::tuple{d * saved.b, d * saved.w};
  };
  CHECK_CLOSE(hessian<0, 1>(custom_vjp(mul, forward, backward))(2.0, 3.0).dense(), {0, 1, 1, 0});
  const auto first_only = [](const Affine& saved, Array d) {
    return std::tuple{d * saved.b, none};
  };
  const auto [da, db] = grad<0, 1>(custom_vjp(mul, forward, first_only))(2.0, 3.0);
  CHECK_CLOSE(stack({da, db}), {3, 0});
  const auto not_array = [](const Affine&, Array d) { return std::tuple{d, 1.0}; };
  CHECK_THROWS_AS(grad(custom_vjp(mul, forward, not_array))(2.0, 3.0), Error);
  const auto wrong = [](const Affine&, Array d) { return d; };
  CHECK_FAILS(invalid_argument, "must return 2", grad(custom_vjp(mul, forward, wrong))(2.0, 3.0));
}

TEST_CASE("users' primitives") {
  Primitive::Definition definition =
      elementwise("test.exp", [](auto x, std::size_t i) { return std::exp(x[i]); });
  const Primitive bare(definition);
  CHECK_CLOSE(jit(vmap(bare))(doubles({0, 1})), {1, std::numbers::e});
  CHECK_THROWS_WITH(grad(bare)(1.0), Catch::Contains("test.exp"));

  definition.vjp = [](const Arrays&, const Arrays& y, const Arrays& d) {
    return Arrays{y[0] * d[0]};
  };
  CHECK(number(grad(grad(Primitive(definition)))(1.0)) == Approx(std::numbers::e));
  definition.jvp = definition.vjp;
  CHECK(number(jit(hessian(Primitive(definition)))(1.0)) == Approx(std::numbers::e));

  definition = elementwise("test.flip", [](auto x, std::size_t i) { return x[x.size() - 1 - i]; });
  std::optional<Primitive> flipped;
  definition.transpose = [&](const std::vector<Spec>&, const Arrays& d) { return (*flipped)(d); };
  flipped.emplace(definition);
  const auto f = [&](Array x) { return pow((*flipped)(x)[0], 3); };
  CHECK_CLOSE(hessian(f)(doubles({1, 2})), {0, 0, 0, 12});
}

TEST_CASE("vmap") {
  const Array x = arange(6.0).reshape({2, 3});
  CHECK(show(vmap(top::sum)(x)) == "f64[2] [3, 12]");
  CHECK(show(vmap(top::dot, in_axes(0, none))(x, ones({3}))) == "f64[2] [3, 12]");
  CHECK(show(vmap(top::neg, in_axes(-1), out_axes(1))(x + 1)) == show(-x - 1));
  CHECK(show(vmap([&](Array i) { return x(1, i); })(array({2, 0}))) == "f64[2] [5, 3]");
  const auto f = [](const Affine& p, int n) { return std::pair{p.w * p.b, full({}, n)}; };
  const auto [products, same] = vmap(f, out_axes(0, none))(Affine{x, x(all, 0)}, 7);
  CHECK_CLOSE(products, {0, 0, 0, 9, 12, 15});
  CHECK(show(same) == "i32[] 7");
  CHECK_FAILS(shape_mismatch, "has 2 examples", vmap(top::add)(x, ones({3})));
  CHECK_FAILS(rank_mismatch, "no axis 0", vmap(top::add)(x, ones({})));
  CHECK_FAILS(invalid_argument, "in_axes has 2 entries", vmap(top::sin, in_axes(0, 0))(x));
}

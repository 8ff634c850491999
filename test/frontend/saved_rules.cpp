// Derivative rules in files: those that JAX stores, and Top's own in its two kinds of text.
#include "checks.h"

#include <top/runtime/file.h>

using namespace top;
using Catch::Contains;
using test::doubles;

namespace {

std::string saved(std::string_view name) { return fmt::format("{}/{}", TOP_JAX_FILES, name); }

/// The graph's first result, as a function of its one argument.
auto function_of(const Graph& graph) {
  return [graph](const Array& x) -> Array { return graph(x)[0]; };
}

Array number(double value) { return doubles({value})[0]; }

std::string text_of(const Graph& graph, bool stablehlo) {
  return stablehlo ? graph.to_stablehlo() : graph.to_string();
}

/// The identity, whose rule says that it doubles.
Array doubling(const Array& x) {
  const auto rule = [](Array y, Array dy) { return std::pair{doubling(y), 2 * dy}; };
  return custom_jvp([](Array y) { return y; }, rule)(x);
}

Array square_root(const Array& a) {
  return newton([&](const Array& u) { return u * u - a; }, ones_like(a)).x;
}

} // namespace

TEST_CASE("a file from JAX is differentiated by its VJPs") {
  const auto f = function_of(Graph::load(saved("straight_through.jax")));
  const Array x = doubles({0.2, 1.25, 2.75});
  CHECK_CLOSE(grad(f)(x), {0, 2, 6});
  CHECK_CLOSE(jit(grad([&](const Array& y) { return 3 * f(2 * y); }))(x / 2), {0, 12, 36});
  CHECK_CLOSE(jacfwd(f)(x), {0, 2, 6});
  CHECK_CLOSE(vmap(grad(f))(stack({x, x + 1})), {0, 2, 6, 2, 4, 8});
  const auto total = [&](const Array& y) { return sum(vmap(f)(stack({y, y + 1}))); };
  CHECK_CLOSE(grad(total)(x), {2, 6, 14});
  CHECK_THROWS_WITH(hessian(f)(x), Contains("vjp_order=2"));
}

TEST_CASE("stored VJPs serve inside loops, solvers and higher derivatives") {
  const auto root = function_of(Graph::load(saved("bisection.jax")));
  CHECK_CLOSE(hessian(root)(number(4)), number(-1.0 / 32), 1e-10);
  CHECK_CLOSE(grad(grad(root))(number(4)), number(-1.0 / 32), 1e-10);
  const auto twice = [&](const Array& a) {
    return fori_loop(0, 2, [&](const Array&, const Array& y) { return root(y); }, a);
  };
  CHECK_CLOSE(grad(twice)(number(16)), number(1.0 / 32), 1e-10);
  // The inverse of the square root.
  const auto square = [&](const Array& y) {
    return newton([&](const Array& a) { return root(a) - y; }, number(5), {.max_steps = 20}).x;
  };
  CHECK_CLOSE(grad(square)(number(3)), number(6), 1e-9);
}

TEST_CASE("a result that is not differentiated adds nothing to a stored VJP") {
  const auto loss = function_of(Graph::load(saved("with_metric.jax")));
  const Array origin = zeros({3}, f64);
  CHECK_CLOSE(grad(loss)(origin), {1, 1, 1});
  CHECK_CLOSE(grad([&](const Array& x) { return sum(vmap(loss)(stack({x, x}))); })(origin),
              {2, 2, 2});
  // The slope in the exponent has the logarithm of -2.
  const Graph power = Graph::load(saved("power.jax"));
  const auto cube = [&](const Array& x) { return power(x, number(3))[0]; };
  CHECK_CLOSE(grad(grad(cube))(number(-2)), number(-12));
}

TEST_CASE("an argument that all examples share gets the sum of their cotangents") {
  const Graph rollout = Graph::load(saved("rollout.jax"));
  const auto by_top = [](const Array& rate, Array x) {
    for (int step = 0; step < 20; ++step) x = rate * sin(x);
    return x;
  };
  const auto slope = [](const auto& f) {
    return grad([&](const Array& rate) {
      return sum(vmap([&](const Array& x) { return f(rate, x); })(doubles({0.5, -1, 2})) *
                 doubles({1, 2, 4}));
    })(number(1.1));
  };
  CHECK_CLOSE(slope([&](const Array& rate, const Array& x) { return rollout(rate, x)[0]; }),
              slope(by_top));
}

TEST_CASE("JAX's text is differentiated only as written") {
  const Array x = doubles({0.2, 1.25, 2.75});
  const Graph text = Graph::load(saved("straight_through.mlir"));
  CHECK_THROWS_WITH(grad(function_of(text))(x), Contains("vjp_order=1") && Contains("as_written"));
  // Nothing is asked of its rules here.
  CHECK_CLOSE(grad([&](const Array& y) { return y * text(x)[0]; })(number(1)), number(10));
  CHECK(jit([&](const Array& y) { return y * text(x)[0].item<double>(); })(number(2))
            .item<double>() == 20);
  for (const char* name : {"straight_through.mlir", "straight_through.jax"})
    CHECK_CLOSE(grad(function_of(Graph::load(saved(name), {.as_written = true})))(x), {0, 0, 0});
}

TEST_CASE("a file from JAX that is cut short or damaged gives an error with its name") {
  const std::string name = GENERATE("clipped.jax", "versions/1.25.1.mlirbc");
  const std::string whole(read_file(saved(name)).bytes);
  CHECK_NOTHROW(Graph::parse(whole));
  const auto is_refused = [](std::string_view bytes) {
    try {
      (void)Graph::parse(bytes);
      return false;
    } catch (const Error& error) {
      if (!error.where().known() || error.kind() == ErrorKind::internal) FAIL(error.what());
      return true;
    }
  };
  std::size_t accepted = 0;
  for (std::size_t size = 1; size < whole.size(); ++size)
    accepted += is_refused(std::string_view(whole).substr(0, size)) ? 0 : 1;
  CHECK(accepted == 0);
  // Neither format has a checksum, so a changed number or name may go unnoticed.
  std::size_t refused = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x54);
    refused += is_refused(damaged) ? 1 : 0;
  }
  CHECK(refused > 0);
}

TEST_CASE("Top's own rules survive its text and StableHLO") {
  const bool stablehlo = GENERATE(false, true);
  CAPTURE(stablehlo);
  const auto reread = [&](const auto& f, const Spec& argument = spec(f64)) {
    return function_of(Graph::parse(text_of(trace(f, argument), stablehlo)));
  };
  CHECK_CLOSE(grad(reread(square_root))(number(4)), number(0.25));
  CHECK_CLOSE(hessian(reread(square_root))(number(4)), number(-1.0 / 32));
  CHECK_CLOSE(grad(reread(doubling))(number(4)), number(2));
  CHECK_CLOSE(grad(reread([](const Array& x) { return x * stop_gradient(x); }))(number(3)),
              number(3));
  const auto clipped = [](const Array& x) {
    return 5 * custom_vjp([](Array y) { return y; }, [](Array y) { return std::pair{y, none}; },
                          [](None, Array dy) { return clip(dy, -1, 1); })(x);
  };
  CHECK_CLOSE(grad(reread(clipped))(number(3)), number(1));

  const auto batched = [](const Array& x) { return sum(vmap(doubling)(x) * x); };
  for (const Dim size : {Dim(2), Dim::symbol("n")})
    CHECK_CLOSE(grad(reread(batched, {f64, {size}}))(doubles({1, 2})), {3, 6});

  // A pooling gives a tie to the first, and a reduction shares it.
  const auto pooled = [](const Array& x) { return sum(max_pool(x, {2})); };
  CHECK_CLOSE(grad(reread(pooled, {f64, {2}}))(doubles({1, 1})), {1, 0});
  CHECK_CLOSE(grad(reread([](const Array& x) { return max(x); }, {f64, {2}}))(doubles({1, 1})),
              {0.5, 0.5});

  // A graph keeps its rules for two derivatives.
  const auto cube = reread([](const Array& x) { return pow(doubling(x), 3); });
  CHECK_THROWS_WITH(grad(grad(grad(cube)))(number(1)), Contains("custom rule"));
}

TEST_CASE("a rule that StableHLO cannot hold makes differentiating an error") {
  const auto noisy = [](const Array& x) {
    const auto rule = [](Array y, Array dy) {
      debug_print("{}", y);
      return std::pair{y, 2 * dy};
    };
    return custom_jvp([](Array y) { return y; }, rule)(x);
  };
  const auto factored = [](const Array& x) { return sum(linalg::qr(x * eye(2, f64) + 1).r); };
  for (const Graph& graph : {trace(noisy, spec(f64)), trace(factored, spec(f64))}) {
    const auto f = function_of(Graph::parse(graph.to_stablehlo()));
    CHECK_CLOSE(f(number(3)), graph(number(3))[0]);
    CHECK_THROWS_WITH(grad(f)(number(3)), Contains("did not survive the export"));
  }
}

TEST_CASE("a graph's text does not depend on what was traced before it") {
  const std::string first = trace(doubling, spec(f64)).to_string();
  CHECK(trace(doubling, spec(f64)).to_string() == first);
}

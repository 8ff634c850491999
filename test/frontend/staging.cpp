// Trees, jit, control flow and graphs.
#include "checks.h"

using namespace top;
using test::doubles;
using test::show;

namespace {

enum class Activation : std::uint8_t { none, tanh };

struct Layer {
  Array w;
  std::optional<Array> b;
  Activation activation = Activation::none;
};

struct Network {
  std::vector<Layer> layers;
  std::map<std::string, std::pair<Array, int>> extras;
  std::string name;
};

class Opaque {
public:
  explicit Opaque(Array value) : value(std::move(value)) {}
  Array value;
};

struct Config {
  std::vector<int> sizes;
  bool operator==(const Config&) const = default;
};

} // namespace

template <>
struct top::tree_traits<Opaque> {
  static void children(Opaque& opaque, TreeVisitor& visit) { visit("value", opaque.value); }
};

TEST_CASE("leaves are ordered by declaration or key") {
  const Network net{{{ones({2}), scalar(2.0F)}, {full({1}, 3), {}}},
                    {{"z", {scalar(5.0F), 1}}, {"a", {scalar(4.0F), 2}}},
                    "net"};
  CHECK(tree_paths(net) == std::vector<std::string>{"layers.0.w", "layers.0.b", "layers.1.w",
                                                    "extras.a.0", "extras.z.0"});
  CHECK(tree_paths(std::tuple{Opaque(1), std::array<Array, 1>{}}) ==
        std::vector<std::string>{"0.value", "1.0"});

  const auto [vector, unravel] = ravel(net);
  CHECK(show(vector) == "f32[6] [1, 1, 2, 3, 4, 5]");
  const Network sum = tree_map(add, net, unravel(vector * 10));
  CHECK(show(sum.layers[1].w) == "i32[1] [33]");
  CHECK(sum.extras.at("a").second == 2);
  CHECK(sum.name == "net");

  Network other = net;
  other.layers[0].b.reset();
  CHECK_FAILS(invalid_argument, "tree 0 has an array at layers.0.b", tree_map(add, net, other));
  CHECK_FAILS(shape_mismatch, "cannot broadcast", tree_map(add, ones({2}), ones({3})));
}

TEST_CASE("jit traces once for each structure, spec and static value") {
  int traces = 0;
  const auto f = jit([&](const Layer& layer, const Array& scale) {
    ++traces;
    const Array y = layer.w * scale + layer.b.value_or(0);
    return layer.activation == Activation::tanh ? tanh(y) : y;
  });
  CHECK(show(f(Layer{ones({2})}, 2.0)) == "f32[2] [2, 2]");
  const auto copy = f; // NOLINT(performance-unnecessary-copy-initialization)
  CHECK(show(copy(Layer{ones({2})}, 3.0)) == "f32[2] [3, 3]");
  CHECK(traces == 1);
  CHECK(show(f(Layer{ones({2})}, scalar(3.0))) == "f64[2] [3, 3]");
  CHECK(show(f(Layer{ones({1})}, 3.0)) == "f32[1] [3]");
  CHECK(show(f(Layer{ones({1}), 1}, 3.0)) == "f32[1] [4]");
  CHECK(show(f(Layer{ones({1}), {}, Activation::tanh}, 0.0)) == "f32[1] [0]");
  CHECK(show(vmap([&](Array s) { return f(Layer{ones({1})}, s); })(ones({1}) * 0)) ==
        "f32[1,1] [[0]]");
  CHECK(show(grad([&](Array s) { return f(Layer{ones({1})}, s)[0]; })(3.0)) == "f64[] 1");
  CHECK(traces == 6);
  CHECK(f.trace_count() == 6);
}

TEST_CASE("static arguments") {
  const int line = __LINE__ + 1;
  const auto f = jit([](Array x, int n) { return tile(x, {n}); }, {.max_traces = 2});
  CHECK(f(ones({1}), Static{2}).size() == 2);
  CHECK(f(ones({1}), Static{3}).size() == 3);
  CHECK_FAILS_AT(line, invalid_argument, "argument 1 was 3 and is now 4", f(ones({1}), Static{4}));
  CHECK_FAILS_AT(line, invalid_argument, "was f32[1] and is now f32[5]", f(ones({5}), Static{3}));
  CHECK(f(ones({1}), Static{2}).size() == 2);

  const auto g = jit([](const Config& config, const std::string& name) {
    return std::pair{ones({config.sizes.at(0)}), name + "!"};
  });
  CHECK(g(Static{Config{{2}}}, "a").second == "a!");
  CHECK(g(Static{Config{{3}}}, "a").first.size() == 3);
  CHECK(g(Static{Config{{2}}}, "a").first.size() == 2);
  CHECK(g.trace_count() == 2);
}

TEST_CASE("captures are frozen, and can be read while tracing") {
  Array small = ones({}), large = ones({1000});
  const auto f =
      jit([&](Array x) { return sum(large * 2).item<int>() > 0 ? x * small + large : x; });
  CHECK(f(1.0)[999].item<int>() == 2);
  small = large = Array();
  CHECK(f(2.0)[999].item<int>() == 3);

  const auto nested = jit([](Array x) {
    const auto inner = jit([&](Array y) { return x * y; });
    const Array first = inner(2.0);
    return first + inner(3.0);
  });
  CHECK(nested(2.0).item<int>() == 10);
}

TEST_CASE("misuse of tracers is an error at the user's line") {
  const Array x = ones({});
  CHECK_FAILS(tracer_misuse, "instead of `if`", jit([](Array a) { return a > 0 ? a : -a; })(x));
  CHECK_FAILS(tracer_misuse, "no value", grad([](Array a) { return a * a.item<float>(); })(x));
  CHECK_FAILS(shape_mismatch, "top::jacrev", grad(top::sin)(ones({2})));
  CHECK_FAILS(invalid_argument, "argument 0 at w is a null",
              jit([](Layer l) { return l; })(Layer{}));

  Array escaped;
  std::ignore = jit([&](Array a) { return escaped = a * 2; })(x);
  CHECK_FAILS(tracer_misuse, "escaped", escaped + 1);
  CHECK_FAILS(tracer_misuse, "escaped", escaped.item<float>());
  CHECK_FAILS(tracer_misuse, "escaped", jit(top::sin)(escaped));
  CHECK_FAILS(tracer_misuse, "escaped", jit([&](Array a) { return a * escaped; })(x));
}

TEST_CASE("an exception in mid-trace leaves everything usable") {
  const auto fails = [](Array carry, None) -> std::pair<Array, None> {
    throw std::logic_error(to_string(carry * 2));
  };
  const auto f = jit([&](Array x, bool recover) {
    try {
      return scan(fails, x, none, {.length = 3}).first;
    } catch (const std::logic_error&) {
      if (!recover) throw;
      return x + 1;
    }
  });
  CHECK_THROWS_WITH(f(ones({}), Static{false}), "traced f32[]");
  CHECK(show(ones({}) + 1) == "f32[] 2");
  CHECK(show(f(ones({}), Static{true})) == "f32[] 2");
}

TEST_CASE("jit's options") {
  const Array x = ones({2});
  const JitOptions strict{.strict_dtypes = true}, nans{.check_nans = true};
  CHECK_FAILS(dtype_mismatch, "mixing f32 and f64", jit(add, strict)(x, scalar(1.0)));
  CHECK(show(jit([](Array a) { return a[array({0})] * 0.5; }, strict)(x)) == "f32[1] [0.5]");
  CHECK(show(jit(top::sum, {.device = "interp"})(x)) == "f32[] 2");
  CHECK_THROWS_WITH(top::Device("tpu"), Catch::Contains("no device 'tpu'"));
  CHECK_FAILS(check_failed, "log", jit([](Array a) { return log(a - 2) + 1; }, nans)(x));
  CHECK_FAILS(check_failed, "derivative", jit(grad([](Array a) { return sqrt(a); }), nans)(0.0));
  CHECK_FAILS(check_failed, "derivative", grad(jit([](Array a) { return sqrt(a); }, nans))(0.0));
}

TEST_CASE("checks run with the program") {
  const int line = __LINE__ + 2;
  const auto f = [](Array x) {
    check(x > 0, "{:.1f} is not positive", x);
    return log(x);
  };
  CHECK(jit(f)(1.0).item<double>() == 0);
  CHECK(grad(f)(2.0).item<double>() == 0.5);
  CHECK_FAILS_AT(line, check_failed, "-1.0 is not positive", f(-1.0));
  CHECK_FAILS_AT(line, check_failed, "-1.0 is not positive", jit(grad(f))(-1.0));
  CHECK_FAILS_AT(line, check_failed, "-3.0 is not positive", jit(vmap(f))(doubles({1, -3})));
  CHECK_FAILS(invalid_argument, "cannot format", debug_print("{} {}", 1));
}

TEST_CASE("scan") {
  const auto running = [](Array total, Array x) { return std::pair{total + x, total}; };
  const auto [total, before] = scan(running, 0, arange(1.0F, 4.0F));
  CHECK(show(total) == "f32[] 6");
  CHECK(show(before) == "f32[3] [0, 1, 3]");
  CHECK(show(scan(running, 0, arange(1, 4), {.reverse = true}).second) == "i32[3] [5, 3, 0]");
  CHECK(show(scan(running, 1.0, zeros({0})).first) == "f32[] 1");
  CHECK(scan(running, 0.0, ones({5000}, f64)).first.item<int>() == 5000);
  CHECK_FAILS(dtype_mismatch, "the carry starts as f32[]", scan(running, ones({}), ones({2}, f64)));
  CHECK_FAILS(shape_mismatch, "the body returns f32[3]", scan(running, ones({}), ones({2, 3})));

  const auto counts = [](const std::pair<Array, int>& c, Array) {
    return std::pair{std::pair{c.first, c.second + 1}, none};
  };
  CHECK_FAILS(invalid_argument, "only a top::Array", scan(counts, std::pair{total, 0}, before));
}

TEST_CASE("loops and branches") {
  const auto triangle = [](Array n) {
    return fori_loop(1, n + 1, [](Array i, Array s) { return s + i; }, zeros({}));
  };
  CHECK(show(triangle(4)) == "f32[] 10");
  CHECK(show(triangle(-1)) == "f32[] 0");
  CHECK(show(jit(triangle)(100)) == "f32[] 5050");
  CHECK(show(jit([&] { return triangle(3); })()) == "f32[] 6");
  CHECK(show(vmap(triangle)(array({1, 3}))) == "f32[2] [1, 6]");
  CHECK(show(while_loop([](Array x) { return x < 100; }, square, 2)) == "i64[] 256");
  CHECK_FAILS(dtype_mismatch, "must return a bool[]", while_loop(top::sin, top::cos, 1.0));

  const auto relu = jit([](Array x) {
    return cond(x > 0, [](Array y) { return y; }, [](const Array&) { return 0; }, x);
  });
  CHECK(show(relu(scalar(2.0F))) == "f32[] 2");
  CHECK(show(relu(scalar(-2.0F))) == "f32[] 0");
  const auto pick = [](Array i) { return switch_(i, {neg, square, [](Array) { return 7; }}, 3.0); };
  CHECK(show(vmap(pick)(array({-1, 1, 2, 9}))) == "f64[4] [-3, 9, 7, 7]");
  CHECK(show(switch_(1, std::tuple{[] { return ones({}); }, [] { return zeros({}); }})) ==
        "f32[] 0");
  CHECK_FAILS(shape_mismatch, "in one branch", cond(true, top::sum, top::sin, ones({2})));
}

TEST_CASE("a gradient with a symbolic batch is compiled once and run at several sizes") {
  const auto loss = [](const Layer& layer, const Array& x) {
    return mean(square(matmul(x, layer.w) + *layer.b));
  };
  const Layer layer{doubles({1, -2, 3}), scalar(0.5)};
  const Graph graph = trace(value_and_grad(loss), layer, spec(f64, {"batch", 3}));
  CHECK_THAT(graph.to_string(), Catch::Contains("f64[batch,3]"));
  const Entry entry = graph.compile().entry();
  for (const int batch : {1, 7, 1000}) {
    const Array x = random::normal(random::key(batch), {batch, 3}, f64);
    const Arrays expected = tree_leaves(value_and_grad(loss)(layer, x));
    const std::vector<Buffer> results =
        entry(std::vector{layer.w.buffer(), layer.b->buffer(), x.buffer()});
    const Arrays called = graph(layer, x);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      CHECK_CLOSE(Array(results.at(i)), expected[i], 1e-10);
      CHECK_CLOSE(called.at(i), expected[i], 1e-10);
    }
  }
  CHECK_FAILS(shape_mismatch, "argument 2", graph(layer, ones({2, 2}, f64)));
}

TEST_CASE("symbolic sizes in the library") {
  const auto f = [](Array x) {
    const Array steps = x[slice(1, none)] - x[slice(-1)];
    const auto add_index = [](Array i, Array total) { return total + i; };
    return concatenate({steps, x[-1][newaxis]}) * arange(x.size()) +
           fori_loop(0, x.size(), add_index, 0);
  };
  const Graph graph = trace(f, spec(f64, {"n"}));
  const Array x = doubles({1, 4, 9});
  CHECK_CLOSE(graph(x)[0], {3, 8, 21});
  CHECK_CLOSE(jit([&](Array y) { return graph(y)[0]; })(x), {3, 8, 21});
  const Graph doubled = trace([&](Array y) { return graph(tile(y, {2})); }, spec(f64, {"n"}));
  CHECK_CLOSE(doubled(x)[0], f(tile(x, {2})));
}

TEST_CASE("graphs are exported, loaded, and combined with traced code") {
  const Array weights = linspace(0.0, 1.0, 300);
  const auto f = [&](Array x) { return sum(sin(x * weights)); };
  const Graph original = trace(f, spec(f64));
  const auto path = std::filesystem::temp_directory_path() / fmt::format("top_{}.mlir", getpid());
  for (const std::string& text : {original.to_string(), original.to_stablehlo()}) {
    std::ofstream(path) << text;
    const Graph graph = Graph::load(path);
    CHECK_CLOSE(graph({0.5})[0], f(0.5));
    const auto combined = [&](Array x) { return graph({2 * x})[0] * x; };
    const auto expected = [&](Array x) { return f(2 * x) * x; };
    const Array points = doubles({0.1, 0.7});
    CHECK_CLOSE(jit(vmap(grad(combined)))(points), vmap(grad(expected))(points));
    CHECK_FAILS(rank_mismatch, "argument 0", jit([&](Array x) { return graph(x); })(points));
  }
  std::filesystem::remove(path);
  CHECK_THROWS_WITH(Graph::load(path), Catch::Contains(path.filename().string()));
}

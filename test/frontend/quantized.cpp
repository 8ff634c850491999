#include "checks.h"

#include <top/runtime/image.h>

namespace top {
namespace {

Array noise(int seed, const Shape& shape) { return random::normal(random::key(seed), shape); }

double distance(const Array& a, const Array& b) {
  REQUIRE(a.spec() == b.spec());
  return max(abs(a - b)).item<double>();
}

Array linear(const Array& x, const Array& w) { return quantized_matmul(quantize(x, q8_1), w); }

TEST_CASE("products with quantised weights") {
  const Array x = noise(0, {3, 64}), w = quantize(noise(1, {40, 64}), q4_0), real = dequantize(w);
  CHECK(w.buffer().byte_size() == 40 * 2 * 18);
  CHECK(distance(real, noise(1, {40, 64})) < 0.4);
  CHECK(distance(quantized_matmul(x, w), matmul(x, real.transpose())) < 1e-5);
  CHECK(distance(linear(x, w), matmul(dequantize(quantize(x, q8_0)), real.transpose())) < 1e-4);
  CHECK(distance(matmul(x(all, slice(40)), w), matmul(x(all, slice(40)), real)) < 1e-5);
  // A row's result does not depend on which kernel the number of rows picks.
  const Graph graph = trace(linear, spec(f32, {"tokens", 64}), w);
  CHECK(distance(graph(x(slice(1)), w)[0], graph(x, w)[0](slice(1))) == 0);
}

TEST_CASE("layout ops move whole blocks") {
  const Array w = quantize(noise(0, {4, 64}), q8_0);
  const auto moves = [](const Array& a) {
    return Arrays{a[2],
                  a[array({3, 0, 3})],
                  a(slice(1, 4, 2), slice(32, 64)),
                  a.reshape({8, 32}),
                  concatenate({a, zeros({4, 32}, a.dtype())}, 1),
                  transpose(stack({a, flip(a, 0)}), {1, 0, 2}),
                  a.at(1).set(a[0]),
                  a.at(array({0, 2})).set(a(slice(2)))};
  };
  const Arrays expected = moves(dequantize(w));
  for (const Arrays& actual : {moves(w), jit(moves)(w), jit([&] { return moves(w); })()})
    for (std::size_t i = 0; i < expected.size(); ++i)
      CHECK(distance(dequantize(actual[i]), expected[i]) == 0);
  CHECK(bitcast(w, u8).shape() == Shape{4, 68});
  CHECK(to_string(bitcast(bitcast(w, u8), q8_0)) == to_string(dequantize(w)));
}

TEST_CASE("what block types refuse") {
  const Array x = ones({2, 32}), w = quantize(x, q4_0);
  CHECK_FAILS(shape_mismatch, "q8_0[2,33] must be a multiple of", quantize(ones({2, 33}), q8_0));
  CHECK_FAILS(dtype_mismatch, "gives q8_0, q8_1 or q4_0", quantize(ones({256}), q4_k));
  CHECK_FAILS(dtype_mismatch, "floating-point", quantize(ones({32}, i32), q8_0));
  CHECK_FAILS(dtype_mismatch, "f32[2,32] is not quantised", dequantize(x));
  CHECK_FAILS(dtype_mismatch, "must be q8_0 or q8_1", quantized_matmul(w, w));
  CHECK_FAILS(invalid_argument, "must be a quantised matrix", quantized_matmul(x, x));
  CHECK_FAILS(shape_mismatch, "64 != 32", quantized_matmul(quantize(ones({64}), q8_0), w));
  CHECK_FAILS(dtype_mismatch, "dequantize", w + x);
  CHECK_FAILS(dtype_mismatch, "dequantize", exp(w));
  CHECK_FAILS(dtype_mismatch, "dequantize", sum(w));
  CHECK_FAILS(dtype_mismatch, "dequantize", x.astype(q8_0));
  CHECK_FAILS(dtype_mismatch, "dequantize", w.to_vector<float>());
  CHECK_FAILS(unsupported, "would break up the blocks", quantize(ones({32, 32}), q8_0).transpose());
  const Graph any = trace([](const Array& a) { return quantize(a, q8_0); }, spec(f32, {"k"}));
  CHECK(any(ones({96}))[0].spec() == spec(q8_0, {96}));
  CHECK_THROWS_WITH(any(ones({40})), Catch::Contains("32"));
  CHECK_THROWS_WITH(any.to_stablehlo(), Catch::Contains("StableHLO"));
}

TEST_CASE("derivatives pass straight through to the activations") {
  const Array x = noise(0, {5, 64}), w = quantize(noise(1, {32, 64}), q4_0), c = noise(2, {5, 32});
  const Array expected = matmul(c, dequantize(w));
  const auto loss = [&](const Array& a, const Array& weights) {
    return sum(c * linear(a, weights));
  };
  const auto of_both = [&](const std::pair<Array, Array>& p) { return loss(p.first, p.second); };
  const auto [dx, dw] = jit(grad(of_both))(std::pair(x, w));
  CHECK_FAILS(dtype_mismatch, "dequantize it first", grad<1>(loss)(x, w));
  CHECK(distance(dx, expected) < 1e-5);
  CHECK(distance(dequantize(dw), zeros({32, 64})) == 0);
  const auto mapped = [&](const Array& a) {
    return sum(c * vmap([&](const Array& row) { return linear(row, w); })(a));
  };
  CHECK(distance(grad(mapped)(x), expected) < 1e-5);
  const auto in_weights = [&](const Array& real) { return loss(x, quantize(real, q8_0)); };
  CHECK(distance(grad(in_weights)(dequantize(w)),
                 matmul(c.transpose(), dequantize(quantize(x, q8_1)))) < 1e-5);

  const auto carried = [&](const Array& a) {
    const auto turn = [](const Array&, const Array& blocks) { return flip(blocks, 0); };
    return sum(quantized_matmul(fori_loop(0, 2, turn, quantize(a, q8_0)), w));
  };
  CHECK_THROWS_WITH(grad(carried)(x), Catch::Contains("cannot follow q8_0[5,64]"));
  const auto as_bytes = [&](const Array& a) {
    return sum(quantized_matmul(bitcast(bitcast(quantize(a, q8_0), u8) ^ 1, q8_0), w));
  };
  CHECK_THROWS_WITH(grad(as_bytes)(x), Catch::Contains("cannot follow q8_0[5,64]"));
}

TEST_CASE("an adapter learns over frozen quantised layers") {
  struct Adapter {
    Array down, up;
  };
  const Array layers = quantize(noise(0, {2, 32, 32}) / 6, q4_0), x = noise(1, {16, 32});
  const auto model = [&](const Adapter& adapter) {
    const auto layer = [](const Array& h, const Array& w) {
      return std::pair{h + tanh(linear(h, w)), none};
    };
    return scan(layer, x + matmul(matmul(x, adapter.down), adapter.up), layers).first;
  };
  const Array down = noise(2, {32, 2}) / 6, target = jit(model)(Adapter{down, noise(3, {2, 32})});
  const auto step = jit([&](const Adapter& adapter) {
    const auto [value, slope] =
        value_and_grad([&](const Adapter& a) { return mean(square(model(a) - target)); })(adapter);
    return std::pair{value, Adapter{adapter.down, adapter.up - 2 * slope.up}};
  });
  auto [first, adapter] = step(Adapter{down, zeros({2, 32})});
  Array last;
  for (int i = 0; i < 100; ++i) std::tie(last, adapter) = step(adapter);
  CHECK(last.item<double>() < first.item<double>() / 100);
}

TEST_CASE("vmap over weights and over activations") {
  const Array x = noise(0, {2, 3, 32}), w = quantize(noise(1, {2, 5, 32}), q8_0);
  CHECK(distance(vmap(linear)(x, w), linear(x, w)) == 0);
  CHECK(distance(vmap(linear, in_axes(none, 0))(x[0], w)[1], linear(x[0], w[1])) < 1e-5);
  CHECK(distance(vmap(linear, in_axes(1, none))(x, w), transpose(linear(x, w), {1, 0, 2})) < 1e-5);
}

TEST_CASE("no product expands its weights in memory") {
  constexpr int size = 2048, tokens = 8;
  const auto loss = [](const Array& x, const Array& w) {
    const auto step = [&](const Array&, const Array& h) {
      return linear(quantized_matmul(h, w), w);
    };
    return sum(square(fori_loop(0, 3, step, x)));
  };
  const Graph graph = trace(grad(loss), spec(f32, {tokens, size}), spec(q4_0, {size, size}));
  const EntryInfo entry = graph.compile().image().entries.front();
  CHECK((entry.arena_bytes + entry.scratch_bytes).value() < size * size / 2);
}

TEST_CASE("a product in f64 does not expand its weights either") {
  constexpr int size = 2048;
  const auto product = [](const Array& x, const Array& w) { return quantized_matmul(x, w); };
  const Graph graph = trace(product, spec(f64, {8, size}), spec(q4_0, {size, size}));
  const EntryInfo entry = graph.compile().image().entries.front();
  CHECK((entry.arena_bytes + entry.scratch_bytes).value() < size * size / 2);

  const Array x = noise(0, {8, 64}).astype(f64), w = quantize(noise(1, {40, 64}), q4_0);
  CHECK(distance(jit(product)(x, w), matmul(x, dequantize(w).astype(f64).transpose())) < 1e-12);
}

} // namespace
} // namespace top

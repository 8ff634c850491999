// A value has the same bits wherever it is computed.
#include "checks.h"

using namespace top;
using test::doubles;

namespace {

Array number(double value) { return doubles({value})[0]; }
std::vector<double> bits(const Array& x) { return x.to_vector<double>(); }

Array noise(int seed, const Shape& shape) { return random::normal(random::key(seed), shape, f64); }

} // namespace

TEST_CASE("a maximum keeps its gradient when its input is computed again") {
  const auto f = [](const Array& b, const Array& x, const Array& s) {
    const Array t = x * s;
    return max(t + b) + sum(t);
  };
  const auto in_branch = [&](const Array& b, const Array& x, const Array& s) {
    return cond(s > 0, f, [](const Array&, const Array&, const Array& y) { return y; }, b, x, s);
  };
  CHECK_CLOSE(jit(grad(in_branch))(doubles({-0.1, -5}), doubles({0.1, 0}), number(3)), {1, 0});

  const auto in_loop = [&](const Array& bs, const Array& xs) {
    const auto step = [&](const Array& total, const std::pair<Array, Array>& row) {
      return std::pair{total + f(row.first, row.second, number(3)), none};
    };
    return scan(step, number(0), std::pair{bs, xs}).first;
  };
  for (const Checkpointing choice : {Checkpointing::balanced, Checkpointing::disabled}) {
    const Array slopes =
        jit(grad(in_loop, {.checkpointing = choice}))(noise(0, {200, 7}), noise(1, {200, 7}));
    CHECK(bits(sum(slopes, {1})) == std::vector<double>(200, 1));
  }
}

TEST_CASE("equal products cancel") {
  const Array x = noise(2, {1000});
  const std::vector<double> zeros(1000);
  const auto gap = [](const Array& x, const Array& e) {
    const Array y = x * (1 + e);
    return sqrt(y * y - x * x);
  };
  CHECK(bits(jit(gap)(x, number(0))) == zeros);
  const auto both = [](const Array& a, const Array& b, const Array& x) { return a * x + b * x; };
  const Array a = noise(3, {1000});
  CHECK(bits(jit(both)(a, -a, x)) == zeros);
  CHECK(bits(jit(vmap(both))(a, -a, x)) == zeros);
  const auto weighted = [&](const Array& x, const Array& a, const Array& b) {
    return sum(sin(x) * 0 + exp(both(a, b, x) + 0.3));
  };
  CHECK(bits(jit(grad(weighted))(x, a, -a)) == zeros);
}

TEST_CASE("fma rounds once, and so gives the error of a product") {
  const Array x = array({1 + 0x1p-30});
  const auto error = [](const Array& a) { return fma(a, a, -(a * a)); };
  CHECK(bits(error(x)) == std::vector{0x1p-60});
  CHECK(bits(jit(error)(x)) == std::vector{0x1p-60});
  CHECK(grad([](const Array& a) { return fma(a, 3, a); })(2.0).item<double>() == 4);
}

TEST_CASE("a sum of products does not depend on what else uses them") {
  const Array x = noise(4, {8, 300}), y = noise(5, {8, 300});
  const auto alone = jit([](const Array& a, const Array& b) { return sum(a * b, {1}); });
  const auto of_stored = jit([](const Array& t) { return sum(t, {1}); });
  CHECK(bits(alone(x, y)) == bits(of_stored(x * y)));
}

TEST_CASE("a function has the same digits on constants, on few elements and on many") {
  const auto f = [](const Array& x) { return tanh(exp(x) * 0.1) * log1p(x * x) + sin(x); };
  const Array x = noise(6, {4096});
  const Array many = jit(f)(x);
  CHECK(bits(value_and_grad([&](const Array& y) { return f(y)[7]; })(x).first) == bits(many[7]));
  for (std::int64_t first = 0; first < 64; first += 16) {
    const Array few = x[slice(first, first + 16)];
    const std::vector<double> expected = bits(many[slice(first, first + 16)]);
    CHECK(bits(f(few)) == expected);
    CHECK(bits(Graph::parse(trace([&] { return f(few); }).to_string())()[0]) == expected);
  }
}

// C++ numbers and other weak values that their array's dtype cannot hold.
#include "checks.h"

using namespace top;
using test::show;

namespace {

Array bytes() { return array<std::uint8_t>({0, 7, 255}); }

/// `f` with the number as a literal, as an argument of `jit`, and as a value that is computed.
template <class F, class Number>
std::string every_way(F f, const Array& x, Number number) {
  const std::string literal = show(f(x, Array(number)));
  CHECK(show(jit(f)(x, number)) == literal);
  CHECK(show(jit([&](const Array& y, const Array& n) { return f(y, n * 1); })(x, number)) ==
        literal);
  return literal;
}

} // namespace

TEST_CASE("a comparison with any integer is exact") {
  const auto below = [](const Array& x, const Array& n) { return x < n; };
  const auto same = [](const Array& x, const Array& n) { return n == x; };
  CHECK(every_way(below, bytes(), 256) == "bool[3] [true, true, true]");
  CHECK(every_way(below, bytes(), -1) == "bool[3] [false, false, false]");
  CHECK(every_way(below, bytes(), 7) == "bool[3] [true, false, false]");
  CHECK(every_way(same, bytes(), 263) == "bool[3] [false, false, false]");
  CHECK(every_way(below, array({-1, 1}), 1LL << 32) == "bool[2] [true, true]");
  const Array longs = array<std::uint64_t>({0, ~0ULL});
  CHECK(every_way(same, longs, -1) == "bool[2] [false, false]");
  CHECK(every_way(below, longs, -1) == "bool[2] [false, false]");
  CHECK(show(array({-1, 1}) < ~0ULL) == "bool[2] [true, true]");
  CHECK(show(array({(1ULL << 60) + 1}) > array({1LL << 60})) == "bool[1] [true]");
  CHECK(show(searchsorted(bytes(), 256)) == "i64[] 3");
}

TEST_CASE("a bound that is beyond the dtype does nothing") {
  const auto clipped = [](const Array& x, const Array& n) { return clip(x, -n, n); };
  const auto clamped = [](const Array& x, const Array& n) { return clamp(-n, x, n); };
  CHECK(show(clip(bytes(), 0, 256)) == "u8[3] [0, 7, 255]");
  CHECK(every_way(clipped, bytes(), 256) == "u8[3] [0, 7, 255]");
  CHECK(every_way(clamped, bytes(), 300) == "u8[3] [0, 7, 255]");
  CHECK(every_way(clipped, array<std::uint64_t>({0, 9}), 5) == "u64[2] [0, 5]");
  CHECK_FAILS(invalid_argument, "256 does not fit u8", maximum(bytes(), 256));
  CHECK_FAILS(invalid_argument, "-1 does not fit u8", clip(bytes(), -5, -1));
}

TEST_CASE("arithmetic refuses an integer that does not fit") {
  const Array x = bytes();
  CHECK_FAILS(invalid_argument, "multiply: 256 does not fit u8, which holds 0 to 255", x * 256);
  CHECK_FAILS(invalid_argument, "does not fit", x + 256);
  CHECK_FAILS(invalid_argument, "does not fit", x % 256);
  CHECK_FAILS(invalid_argument, "does not fit", x >> 256);
  CHECK_FAILS(invalid_argument, "does not fit", pow(x, 256));
  CHECK_FAILS(invalid_argument, "does not fit i32", array({1}) * 3000000000);
  CHECK_FAILS(invalid_argument, "does not fit", jit([](Array y) { return y * -Array(2); })(x));
  CHECK(show(x / 256) == "f32[3] [0, 0.02734375, 0.99609375]");
  CHECK(show(x[2] + -1) == "u8[] 254");
  CHECK(show(x & ~3) == "u8[3] [0, 4, 252]");
  CHECK(show(x + Array(257).astype(u8)) == "u8[3] [1, 8, 0]");
  const auto computed = [](const Array& y, const Array& n) { return div(y, n + 1); };
  CHECK(show(jit(computed)(x, 256)) == "u8[3] [0, 0, 0]");
}

TEST_CASE("no number is stored in a dtype that cannot hold it") {
  const Array x = bytes();
  CHECK_FAILS(invalid_argument, "300 does not fit", where(x > 0, x, 300));
  CHECK_FAILS(invalid_argument, "300 does not fit", x.at(0).set(300));
  CHECK_FAILS(invalid_argument, "300 does not fit", x.at(0).subtract(300));
  CHECK_FAILS(invalid_argument, "-1 does not fit", pad(x, {{1, 1}}, -1));
  CHECK_FAILS(invalid_argument, "300 does not fit", stack({x[0], 300}));
  CHECK_FAILS(invalid_argument, "300 does not fit", x + where(x > 0, 300, 0));
  CHECK_FAILS(invalid_argument, "300 does not fit", full({2}, 300, u8));
  CHECK_FAILS(invalid_argument, "0.5 does not fit", full_like(x, 0.5));
  CHECK_FAILS(invalid_argument, "does not fit f32", full({2}, std::complex(0.0, 1.0), f32));
  CHECK_FAILS(invalid_argument, "256 does not fit", arange(257, u8));
  CHECK_FAILS(invalid_argument, "-1 does not fit", arange(1, -2, -1, u8));
  CHECK_FAILS(invalid_argument, "does not fit", arange(0.0, 300.0, u8));
  CHECK_FAILS(invalid_argument, "300 does not fit", linspace(0, 300, 4, u8));
  const auto keep = [](const Array&, const Array& carry) { return carry; };
  const auto large = [](const auto&...) { return Array(300); };
  const auto first = [&] { return x[0]; };
  CHECK_FAILS(invalid_argument, "300 does not fit", cond(x[0] > 0, large, first));
  CHECK_FAILS(invalid_argument, "300 does not fit", fori_loop(0, 2, large, x[0]));
  CHECK_FAILS(invalid_argument, "300 does not fit", fori_loop(x[0], 300, keep, x));
  CHECK_FAILS(invalid_argument, "300 does not fit", trace(top::square, spec(u8))(Arrays{300}));
  CHECK(arange(256, u8)[-1].item<int>() == 255);
  CHECK(show(full({1}, 2.0, u8)) == "u8[1] [2]");
  CHECK(show(x.at(1).subtract(2).at(2).add(-1)) == "u8[3] [0, 5, 254]");
  CHECK(show(array({9}).at(0).subtract(x[1])) == "i32[1] [2]");
  const Graph positions = trace([](Array y) { return iota(u8, y.shape()); }, spec(f32, {"n"}));
  CHECK(positions(zeros({256}))[0].size() == 256);
  CHECK_THROWS_AS(positions(zeros({257})), Error);
}

TEST_CASE("each call of jit checks its numbers, with one trace") {
  const int line = __LINE__ + 1;
  const auto scaled = jit([](const Array& x, const Array& n) { return x * n; });
  CHECK(show(scaled(bytes(), 1)) == "u8[3] [0, 7, 255]");
  CHECK_FAILS_AT(line, invalid_argument, "multiply: 256 does not fit u8", scaled(bytes(), 256));
  CHECK(scaled.trace_count() == 1);
  CHECK_FAILS(invalid_argument, "300", jit([](Array n) { return stack({bytes()[0], n}); })(300));
  const auto outer = jit([&](const Array& n) { return scaled(bytes(), n); });
  CHECK(show(outer(0)) == "u8[3] [0, 0, 0]");
  CHECK_FAILS_AT(line, invalid_argument, "-2 does not fit u8", outer(-2));
}

TEST_CASE("a number beyond the range of a float keeps its value in arithmetic") {
  const auto times = [](const Array& x, const Array& n) { return x * n; };
  const auto over = [](const Array& x, const Array& n) { return x / n; };
  const auto above = [](const Array& x, const Array& n) { return x >= n; };
  const Array x = array({0.0, 0.25, 32768.0}).astype(f16);
  CHECK(every_way(over, x, 131072) == show(array({0.0, 0x1p-19, 0.25}).astype(f16)));
  CHECK(every_way(times, x, 0x1p17) == show(array({0.0, 32768.0, HUGE_VAL}).astype(f16)));
  CHECK(every_way(times, x, 0x1p-30) == show(array({0.0, 0.0, 0x1p-15}).astype(f16)));
  CHECK(every_way(above, x, 1e-9) == "bool[3] [false, true, true]");
  CHECK(every_way(above, full({}, 0.1, f16), 0.1) == "bool[] true");
  CHECK_CLOSE(array({1e30F}) * 1e-50, std::vector{static_cast<double>(1e-20F)}, 1e-24);
  CHECK_CLOSE(array({1e38F}) / 1e39, std::vector{0.1}, 1e-7);
  CHECK(show(where(x > 0, x, -1e9)[0]) == "f16[] -inf");
}

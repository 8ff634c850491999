// The floats of 8 bits or fewer and the integers of fewer than 8, from C++.
#include "checks.h"

using namespace top;
using test::show;

// A program that uses the namespace may have names like these.
constexpr int i2 = 1, u2 = 2, i4 = 3, u4 = 4;
static_assert(i2 + u2 + i4 + u4 == 10);

TEST_CASE("astype reaches the narrow dtypes, in a trace or not") {
  const auto both = [](const Array& x, DType dtype) {
    const std::string compiled = show(jit([=](const Array& y) { return y.astype(dtype); })(x));
    std::vector<Array> each;
    for (const Array& element : unstack(x)) each.push_back(element.astype(dtype));
    CHECK(show(stack(each)) == compiled);
    return compiled;
  };
  const Array reals = array({0.3, -1e-9, 464.0, 465.0, -7.9, 1.0625 + 0x1p-40});
  CHECK(both(reals, f8e4m3fn) == "f8e4m3fn[6] [0.3125, -0, 448, nan, -8, 1.125]");
  CHECK(both(reals, f8e4m3fnuz) == "f8e4m3fnuz[6] [0.3125, 0, nan, nan, -8, 1.125]");
  CHECK(both(reals, f8e8m0fnu) == "f8e8m0fnu[6] [0.25, nan, 512, 512, nan, 1]");
  CHECK(both(reals, f4e2m1fn) == "f4e2m1fn[6] [0.5, -0, 6, 6, -6, 1]");
  CHECK(both(reals, DType::i4) == "i4[6] [0, 0, 7, 7, -7, 1]");
  CHECK(both(array({-1, 9, 6}), DType::i4) == "i4[3] [-1, -7, 6]");
  CHECK(both(array({-1, 9, 6}), DType::u2) == "u2[3] [3, 1, 2]");
  // The nearest double is the tie between 2^60 and 2^61.
  CHECK(array({(3LL << 59) - 1})[0].astype(f8e8m0fnu).item<double>() == 0x1p60);
  CHECK(show(bitcast(array<std::uint8_t>({0x9f}), DType::i4)) == "i4[1,2] [[-1, -7]]");
  CHECK_FAILS(dtype_mismatch, "6 and 8 bits", bitcast(ones({4}, f6e2m3fn), u8));
}

TEST_CASE("narrow dtypes promote as in JAX") {
  const Array mini = ones({2}, f8e5m2), nibbles = full({2}, 7, DType::i4);
  CHECK(show(mini * 3 + 0.5) == "f8e5m2[2] [3.5, 3.5]");
  CHECK(show(mini + array({1, 2})) == "f8e5m2[2] [2, 3]");
  CHECK(show(nibbles + 1) == "i4[2] [-8, -8]");
  CHECK(show(nibbles * array({true, false})) == "i4[2] [7, 0]");
  CHECK_FAILS(dtype_mismatch, "no implicit promotion; use astype", mini + ones({2}));
  CHECK_FAILS(dtype_mismatch, "no implicit promotion", ones({2}, f8e4m3fn) * mini);
  CHECK_FAILS(dtype_mismatch, "no implicit promotion", mini + nibbles);
  CHECK_FAILS(dtype_mismatch, "no implicit promotion", nibbles + ones({2}, i8));
  CHECK_FAILS(dtype_mismatch, "no implicit promotion", nibbles * 0.5);
  CHECK_FAILS(invalid_argument, "8 does not fit i4, which holds -8 to 7", nibbles * 8);
}

TEST_CASE("numbers that a minifloat lacks keep their meaning") {
  const Array largest = full({1}, 6, f4e2m1fn), scale = ones({1}, f8e8m0fnu);
  CHECK(show(isinf(largest)) == "bool[1] [false]");
  CHECK(show(largest < 7) == "bool[1] [true]");
  CHECK(show(largest / 12) == "f4e2m1fn[1] [0.5]");
  CHECK(show(jit([](const Array& x, const Array& n) { return x / n; })(largest, 12)) ==
        "f4e2m1fn[1] [0.5]");
  CHECK(show((scale > 0) & (scale > -1)) == "bool[1] [true]");
  CHECK(show(signbit(array({-0.0, 1.0}).astype(f4e2m1fn))) == "bool[2] [true, false]");
}

TEST_CASE("the library and derivatives work on narrow dtypes") {
  const Array x = array({3.0, -1.0, 448.0, 448.0}).astype(f8e4m3fn);
  CHECK(show(mean(x)) == "f8e4m3fn[] 224");
  CHECK(show(max(-abs(x))) == "f8e4m3fn[] -1");
  CHECK(show(sort(x)) == "f8e4m3fn[4] [-1, 3, 448, 448]");
  CHECK(argmin(x).item<int>() == 1);
  CHECK(show(sum(full({5}, 7, DType::i4))) == "i64[] 35");
  const auto loss = [](const Array& y) { return sum(square(y.astype(f32))) / 4; };
  CHECK(show(grad(loss)(x)) == "f8e4m3fn[4] [1.5, -0.5, 224, 224]");
  const Array drawn = random::uniform(random::key(1), {500}, f8e4m3fn);
  CHECK(max(drawn).item<double>() == 0.9375);
  const Array whole = random::randint(random::key(1), {500}, -8, 8, DType::i4);
  CHECK(show(stack({min(whole), max(whole)})) == "i4[2] [-8, 7]");
}

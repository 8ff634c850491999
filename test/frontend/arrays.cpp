#include "checks.h"

#include <list>
#include <sstream>

using namespace top;
using test::doubles;
using test::show;

namespace {

template <class A>
concept AssignsElement =
    requires(A a) { a[0] = 1; } || requires(A a) { a[0] = a; } || requires(A a) { a[0] += 1; };
template <class A>
concept ShortCircuits = requires(A a) { a && a; } || requires(A a) { a || a; } ||
                        requires(A a, bool b) { a && b; } || requires(A a, bool b) { b || a; };
static_assert(!AssignsElement<Array> && !ShortCircuits<Array>);
static_assert(!std::is_convertible_v<Array, bool>);
template <class A>
concept TakesKeepdimsForAxis = requires(A a) { sum(a, keepdims); } || requires(A a) {
  argmax(a, keepdims);
} || requires(A a) { mean(a, true); };
static_assert(!TakesKeepdimsForAxis<Array>);

/// Checks a function outside a trace, and compiled.
template <class F>
std::string both_ways(F f, const Array& x) {
  const std::string eager = show(f(x)), compiled = show(jit(f)(x));
  return eager == compiled ? eager : eager + " but compiled " + compiled;
}

} // namespace

TEST_CASE("arrays are made with the dtype of their arguments") {
  CHECK(show(array({1.5, 2.0})) == "f64[2] [1.5, 2]");
  CHECK(show(array<float>({1, 2, 3, 4}, {2, 2})) == "f32[2,2] [[1, 2], [3, 4]]");
  CHECK(show(array(std::list<std::uint8_t>{1, 2}, {2, 1})) == "u8[2,1] [[1], [2]]");
  CHECK(show(array(std::vector<bool>{true, false})) == "bool[2] [true, false]");
  CHECK(show(array({{1, 2}, {3, 4}})) == "i32[2,2] [[1, 2], [3, 4]]");
  CHECK(show(array<float>({{1}, {2}})) == "f32[2,1] [[1], [2]]");
  CHECK(array<float>({}).shape() == Shape{0});
  CHECK(array<std::complex<float>>({{1, 2}, {3, 4}}).shape() == Shape{2});
  CHECK_FAILS(shape_mismatch, "a row has 1 elements", array({{1, 2}, {3}, {4, 5, 6}}));
  CHECK(show(scalar(2.0)) == "f64[] 2");
  CHECK(show(zeros({})) == "f32[] 0");
  CHECK(zeros({0}).shape() == Shape{0});
  CHECK(show(ones({2}, i64)) == "i64[2] [1, 1]");
  CHECK(show(full({2}, 7)) == "i32[2] [7, 7]");
  CHECK(show(full({2}, 0.5F)) == "f32[2] [0.5, 0.5]");
  CHECK(show(eye(2)) == "f32[2,2] [[1, 0], [0, 1]]");
  CHECK(show(eye(2, 3, 1, i32)) == "i32[2,3] [[0, 1, 0], [0, 0, 1]]");
  CHECK(show(arange(3)) == "i32[3] [0, 1, 2]");
  CHECK(show(arange(5, 0, -2)) == "i32[3] [5, 3, 1]");
  CHECK(show(arange(0, 1, 0.25)) == "f64[4] [0, 0.25, 0.5, 0.75]");
  CHECK(show(linspace(0.0F, 1.0F, 3)) == "f32[3] [0, 0.5, 1]");
  CHECK(show(linspace(0, 1, 2, false)) == "f64[2] [0, 0.5]");
  CHECK(show(linspace(3.0, 4.0, 1)) == "f64[1] [3]");
  CHECK_FAILS(shape_mismatch, "3 elements do not make the shape [2,2]", array({1, 2, 3}, {2, 2}));
  CHECK_FAILS(invalid_argument, "negative", zeros({-1}));
  CHECK_FAILS(invalid_argument, "symbolic", zeros({"n"}));
  CHECK_FAILS(out_of_memory, "", zeros({1LL << 40, 1LL << 20}));
}

TEST_CASE("arrays are read and printed") {
  const Array x = array({1.5F, -2.5F});
  CHECK(x.to_vector<int>() == std::vector{1, -2});
  CHECK(x[1].item<double>() == -2.5);
  CHECK(x.device() == "cpu");
  CHECK(fmt::format("{}", x.to("cpu")) == "[1.5, -2.5]");
  CHECK((std::ostringstream() << x.astype(f16)).str() == "[1.5, -2.5]");
  CHECK(static_cast<bool>(x[0] > 1));
  CHECK_FAILS(shape_mismatch, "f32[2] is not one element", x.item<float>());
  CHECK_FAILS(shape_mismatch, "top::all", static_cast<bool>(x > 0));
  CHECK_FAILS(no_compatible_device, "cuda", x.to("cuda:99"));
  CHECK_FAILS(invalid_argument, "null", Array() + 1);
  CHECK_FAILS(invalid_argument, "null", Array().shape());

  Array y = x;
  y += 1;
  CHECK(show(x) == "f32[2] [1.5, -2.5]");
  CHECK(show(y) == "f32[2] [2.5, -1.5]");
}

TEST_CASE("promotion follows JAX") {
  const auto sum_type = [](DType a, const Operand& b) { return (ones({}, a) + b).dtype(); };
  for (const auto& [a, b, expected] : {std::tuple{u8, i8, i16},
                                       {u32, i32, i64},
                                       {u64, i8, f64},
                                       {u16, i64, i64},
                                       {bool_, u8, u8},
                                       {i64, f16, f16},
                                       {f16, bf16, f32},
                                       {f32, f64, f64},
                                       {f64, c64, c128},
                                       {i64, c64, c64}}) {
    CHECK(sum_type(a, ones({}, b)) == expected);
    CHECK(sum_type(b, ones({}, a)) == expected);
  }
  CHECK(sum_type(f16, 0.1) == f16);
  CHECK(sum_type(u8, 1) == u8);
  CHECK(sum_type(bool_, 1) == i64);
  CHECK(show(Array(std::int8_t{-1})) == "i64[] -1");
  CHECK(show(Array(~0ULL)) == "u64[] 18446744073709551615");
  CHECK(sum_type(i32, 0.5) == f64);
  CHECK(sum_type(f32, std::complex(0.0, 1.0)) == c64);
  CHECK(sum_type(f32, scalar(1.0)) == f64);
  CHECK(sum_type(f32, sin(1.0) * ones({}, i32)) == f32);
  CHECK((ones({}, f64) * 0.1).item<double>() == 0.1);
  CHECK((ones({}, i64) * 9007199254740993).item<std::int64_t>() == 9007199254740993);
  CHECK((arange(2) / 2).dtype() == f32);
  CHECK(sum(ones({2}, u8)).dtype() == u64);
}

TEST_CASE("arithmetic has NumPy's meanings") {
  const Array a = array({7, -7, 7, -7}), b = array({2, 2, -2, -2});
  CHECK(show(a % b) == "i32[4] [1, 1, -1, -1]");
  CHECK(show(rem(a, b)) == "i32[4] [1, -1, 1, -1]");
  CHECK(show(floor_divide(a, b)) == "i32[4] [3, -4, -4, 3]");
  CHECK(show(floor_divide(a * 1.0, b)) == "f64[4] [3, -4, -4, 3]");
  CHECK(show(div(a, b)) == "i32[4] [3, -3, -3, 3]");
  CHECK(show(a >> 1) == "i32[4] [3, -4, 3, -4]");
  CHECK(show(pow(b, 5)) == "i32[4] [32, 32, -32, -32]");
  CHECK(show(pow(b * 1.0F, -2)) == "f32[4] [0.25, 0.25, 0.25, 0.25]");
  CHECK(show((a > 0) & !(b > 0)) == "bool[4] [false, false, true, false]");
  CHECK(show(clip(a, -1, 3)) == "i32[4] [3, -1, 3, -1]");
  CHECK(show(copysign(2.0, doubles({-0.0, 0.0}))) == "f64[2] [-2, 2]");
  CHECK(show(isinf(1 / doubles({0, 1}))) == "bool[2] [true, false]");
  CHECK(show(isnan(sqrt(doubles({-1, 1})))) == "bool[2] [true, false]");
  CHECK_CLOSE(hypot(3e200, 4e200), doubles({5e200})[0]);
  CHECK_CLOSE(angle(std::complex(0.0, 2.0)), std::vector{std::numbers::pi / 2});
  CHECK(show(arange(2)(all, newaxis) * 10 + arange(3)) == "i32[2,3] [[0, 1, 2], [10, 11, 12]]");
  CHECK_FAILS(shape_mismatch, "add: cannot broadcast [2] with [3]", ones({2}) + ones({3}));
  CHECK_FAILS(dtype_mismatch, "not defined for f32", ones({2}) & ones({2}));
}

TEST_CASE("reductions and products") {
  const Array x = arange(6.0).reshape({2, -1});
  CHECK(show(sum(x, -1, keepdims)) == "f64[2,1] [[3], [12]]");
  CHECK(show(mean(x, 0)) == "f64[3] [1.5, 2.5, 3.5]");
  CHECK(show(max(x, {0, 1})) == "f64[] 5");
  CHECK(show(prod(x + 1)) == "f64[] 720");
  CHECK(show(all(x > 0, 1)) == "bool[2] [false, true]");
  CHECK(show(mean(ones({70000}, f16))) == "f16[] 1");
  CHECK(show(reduce_sum_squares(x, 1)) == "f64[2] [5, 50]");
  CHECK(show(matmul(x, transpose(x))) == "f64[2,2] [[5, 14], [14, 50]]");
  CHECK(show(matmul(x[1], x[1])) == "f64[] 50");
  CHECK(show(matmul(ones({2}), x)) == "f64[3] [3, 5, 7]");
  CHECK(matmul(ones({5, 1, 2, 3}), ones({4, 3, 6})).shape() == Shape{5, 4, 2, 6});
  CHECK(matmul(ones({3}), ones({4, 3, 6})).shape() == Shape{4, 6});
  CHECK(show(outer(x[0], x[0])[2]) == "f64[3] [0, 2, 4]");
  const std::string message = "matmul: cannot contract f32[64,3] with f32[4,1]: 3 != 4";
  CHECK_FAILS(shape_mismatch, message, matmul(ones({64, 3}), ones({4, 1})));
  CHECK_FAILS(shape_mismatch, "empty", max(zeros({0})));
  CHECK_FAILS(rank_mismatch, "mean: axis 2 is out of range", mean(x, 2));
}

TEST_CASE("layout functions agree inside and outside jit") {
  const Array x = arange(6).reshape({2, 3});
  const auto check = [&](detail::Unary f, std::string_view expected) {
    CHECK(both_ways(f, x) == expected);
  };
  using X = const Operand&;
  check([](X a) { return concatenate({a, a(all, slice(1))}, 1); },
        "i32[2,4] [[0, 1, 2, 0], [3, 4, 5, 3]]");
  check([](X a) { return stack(unstack(a), -1); }, "i32[3,2] [[0, 3], [1, 4], [2, 5]]");
  check([](X a) { return vstack(split(a[1], {1, 2})); }, "i32[3,1] [[3], [4], [5]]");
  check([](X a) { return roll(a, 1, 1); }, "i32[2,3] [[2, 0, 1], [5, 3, 4]]");
  check([](X a) { return tile(a[0], {1, 2}); }, "i32[1,6] [[0, 1, 2, 0, 1, 2]]");
  check([](X a) { return repeat(flip(a[0]), 2); }, "i32[6] [2, 2, 1, 1, 0, 0]");
  check([](X a) { return pad(a[1], {{1, -1, 1}}, 9); }, "i32[5] [9, 3, 9, 4, 9]");
  check([](X a) { return tril(a) - triu(a, 2); }, "i32[2,3] [[0, 0, -2], [3, 4, 0]]");
  check([](X a) { return diag(diag(a, 1), -1); }, "i32[3,3] [[0, 0, 0], [1, 0, 0], [0, 5, 0]]");
  check([](X a) { return trace(a); }, "i64[] 4");
  check([](X a) { return dynamic_slice(a, {-1, a(1, 2)}, {1, 2}); }, "i32[1,2] [[4, 5]]");
  check([](X a) { return take_along_axis(a, array({-1, 0}, {2, 1}), 1); }, "i32[2,1] [[2], [3]]");
  check([](X a) { return scatter_add(a, array({1, 1}, {2, 1}), a, {1, 0, 0}); },
        "i32[2,3] [[0, 1, 2], [6, 9, 12]]");
  CHECK_FAILS(shape_mismatch, "cannot reshape i32[2,3] to [4,-1]", reshape(x, {4, -1}));
  CHECK_FAILS(shape_mismatch, "cannot join", concatenate({x, transpose(x)}));
}

TEST_CASE("indexing is NumPy's") {
  const Array x = arange(24).reshape({2, 3, 4});
  const auto check = [&](detail::Unary f, std::string_view expected) {
    CHECK(both_ways(f, x) == expected);
  };
  using X = const Operand&;
  check([](X a) { return a(-1, slice(1, -1), all, newaxis); },
        "i32[1,4,1] [[[16], [17], [18], [19]]]");
  check([](X a) { return a(ellipsis, 1, slice(none, none, -3)); }, "i32[2,2] [[7, 4], [19, 16]]");
  check([](X a) { return a(0, slice(-9, 9, 2), slice(1, 4, 2)); }, "i32[2,2] [[1, 3], [9, 11]]");
  check([](X a) { return a(0, 0, slice(3, 1)); }, "i32[0] []");
  check([](X a) { return a(a(0, 0, 1), -a(0, 0, 1), slice({}, {}, -2)); }, "i32[2] [23, 21]");
  check([](X a) { return a(1, array({2, -3, 99}), 0); }, "i32[3] [20, 12, 20]");
  check([](X a) { return a(all, array({0, 2}), array({1, 3})); }, "i32[2,2] [[1, 11], [13, 23]]");
  check([](X a) { return a(0, slice(1, 3), array({3, 0, 1})); },
        "i32[3,2] [[7, 11], [4, 8], [5, 9]]");
  check([](X a) { return a[0](slice({}, {}, -2), array({1})); }, "i32[2,1] [[9], [1]]");
  check([](X a) { return a[0][arange(3) != 1](all, 0); }, "i32[2] [0, 8]");
  CHECK(show(x[x % 10 == 0]) == "i32[3] [0, 10, 20]");
  CHECK_FAILS(invalid_argument, "2 is out of range for axis 0 of i32[2,3,4]", x[2]);
  CHECK_FAILS(rank_mismatch, "too many", x(0, 0, 0, 0));
  CHECK_FAILS(dtype_mismatch, "integers", x[ones({1})]);
  CHECK(test::show(jit([](Array a) { return a[a > 0]; })(x)) == test::show(x[x > 0]));
}

TEST_CASE("updates make copies") {
  const Array x = arange(6.0F).reshape({2, 3});
  const auto check = [&](detail::Unary f, std::string_view expected) {
    CHECK(both_ways(f, x) == fmt::format("f32[2,3] {}", expected));
  };
  using X = const Operand&;
  check([](X a) { return a.at(0, slice(1, none)).set(0.5); }, "[[0, 0.5, 0.5], [3, 4, 5]]");
  check([](X a) { return a.at(all, slice({}, {}, -2)).add(arange(2)); }, "[[1, 1, 2], [4, 4, 5]]");
  check([](X a) { return a.at(1, array({0, 0, -1, 7})).add(1); }, "[[0, 1, 2], [5, 4, 6]]");
  check([](X a) { return a.at(a(0, 1).astype(i32)).multiply(2); }, "[[0, 1, 2], [6, 8, 10]]");
  check([](X a) { return a.at(a(0, 2).astype(i32)).set(9); }, "[[0, 1, 2], [3, 4, 5]]");
  check([](X a) { return a.at(a > 3).set(0); }, "[[0, 1, 2], [3, 0, 0]]");
  check([](X a) { return a.at(array({1}), slice(1, 3)).min(4.5); }, "[[0, 1, 2], [3, 4, 4.5]]");
  CHECK_FAILS(dtype_mismatch, "cannot store f64 in an array of f32", x.at(0).set(scalar(1.0)));
  CHECK_FAILS(dtype_mismatch, "cannot store", arange(3).at(0).set(0.5));
  CHECK_FAILS(shape_mismatch, "cannot broadcast", x.at(0).set(ones({2})));
}

TEST_CASE("large operations outside jit serve every size and scalar") {
  for (const int size : {3000, 3001, 5000}) {
    const Array x = arange(size, f64);
    CHECK(sum(x * size + 1).item<double>() == size * (size - 1.0) / 2 * size + size);
    CHECK(x.at(size - 2).set(-1)[size - 2].item<int>() == -1);
    CHECK(mean(outer(x, ones({20})), 0)[19].item<double>() == (size - 1.0) / 2);
  }
  CHECK_CLOSE(matmul(ones({40, 50}), ones({50, 40}))(39, slice(2)), {50, 50});
  CHECK_CLOSE(matmul(ones({41, 33}), ones({33, 41}))(40, slice(2)), {33, 33});
}

TEST_CASE("random numbers have JAX's bits") {
  const auto check = [&](detail::Unary f, const std::vector<double>& expected, double tolerance) {
    CHECK_CLOSE(f(random::key(42)), expected, tolerance);
    CHECK_CLOSE(jit([&](Array seed) { return f(random::key(seed)); })(42), expected, tolerance);
  };
  using X = const Operand&;
  check([](X k) { return random::split<3>(k)[2]; }, {2465931498, 255383827}, 0);
  check([](X k) { return random::fold_in(k, 7); }, {2547012911, 1371500959}, 0);
  check([](X k) { return random::bits(k, {3}); }, {2098992034, 2919706841, 2646866425}, 0);
  check([](X k) { return random::uniform(k, {2, 1}); }, {0.48870956897735596, 0.6797971725463867},
        0);
  check([](X k) { return random::uniform(k, {}, f64); }, {0.4267275666499091}, 0);
  check([](X k) { return random::normal(k, {2}); }, {-0.028304616, 0.46713185}, 1e-6);
  check([](X k) { return random::normal(k, {2}, f64); }, {-0.18471174528191162, -2.169824560397754},
        1e-14);
  CHECK(show(random::key(-5)) == "u32[2] [4294967295, 4294967291]");
  CHECK_FAILS(dtype_mismatch, "random::normal: a key is", random::normal(42, {2}));
}

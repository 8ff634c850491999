// Results that fit their dtype, from arguments whose squares, sums or products do not.
#include "library/matrices.h"

#include <numbers>

namespace top::test {
namespace {

using std::numbers::sqrt2;

Array floats(const std::vector<double>& elements) { return doubles(elements).astype(f32); }
/// Comparisons have an absolute floor, which would pass any small number.
Array over(const Array& x, double unit) { return x.astype(f64) / unit; }

#define CHECK_NUMBER(actual, expected, tolerance)                                                  \
  CHECK_CLOSE(actual, std::vector<double>(1, expected), tolerance)

TEST_CASE("norms and their gradients are right at every scale") {
  const auto [dtype, unit] = GENERATE(table<DType, double>(
      {{f32, 1e20}, {f32, 6e37}, {f32, 1e-25}, {f32, 0x1p-140}, {f64, 1e300}, {f64, 1e-300}}));
  CAPTURE(dtype, unit);
  const Array x = doubles({3 * unit, -4 * unit}).astype(dtype);
  const double tolerance = dtype == f32 ? 1e-6 : 1e-14;
  const auto euclidean = [](const Array& y) { return la::norm(y); };
  CHECK_NUMBER(over(la::norm(x), unit), 5, tolerance);
  CHECK_CLOSE(grad(euclidean)(x), {0.6, -0.8}, tolerance);
  CHECK_CLOSE(jacfwd(euclidean)(x), {0.6, -0.8}, tolerance);
  CHECK_NUMBER(over(la::norm(complex(x[0], x[1])), unit), 5, tolerance);
  CHECK_NUMBER(over(la::matrix_norm(diag(x)), unit), 5, tolerance);
  CHECK_NUMBER(over(hypot(x[0], x[1]), unit), 5, tolerance);
  CHECK_NUMBER(over(global_norm(std::pair(x[0], x[1])), unit), 5, tolerance);
  CHECK_NUMBER(over(top::std(x), unit), 3.5, tolerance);
  CHECK_CLOSE(grad([](const Array& y) { return top::std(y); })(x), {0.5, -0.5}, tolerance);
  CHECK_CLOSE(corrcoef(stack({x, doubles({1, 2}).astype(dtype)})), {1, -1, -1, 1}, tolerance);
}

TEST_CASE("norms of other orders are right at every scale") {
  const double order = GENERATE(3.0, 400.0, 1.5, -1.0, -6.0);
  const auto both = jit(value_and_grad([&](const Array& y) { return la::vector_norm(y, order); }));
  const double size = 4 * std::pow(1 + std::pow(0.75, order), 1 / order);
  for (const double unit : {1e30, 1.0, 1e-30}) {
    CAPTURE(order, unit);
    const auto [value, gradient] = both(floats({3 * unit, -4 * unit}));
    CHECK_NUMBER(over(value, unit), size, 2e-6);
    CHECK_CLOSE(gradient, {std::pow(3 / size, order - 1), -std::pow(4 / size, order - 1)}, 2e-6);
  }
}

TEST_CASE("each row has its own scale, and zeros, infinities and NaN keep their norms") {
  const Array rows = reshape(floats({1e20, 1e20, 1e-30, 1e-30, 0, 0, INFINITY, 1}), {4, 2});
  const Array units = doubles({1e20, 1e-30, 1, 1});
  CHECK_CLOSE(la::norm(rows, 1).astype(f64) / units, {sqrt2, sqrt2, 0, INFINITY}, 1e-6);
  CHECK_CLOSE(la::vector_norm(rows, -1, 1).astype(f64) / units, {0.5, 0.5, 0, 1}, 1e-6);
  CHECK(isnan(la::norm(floats({NAN, 1e30}))).item<bool>());
  CHECK_NUMBER(la::norm(complex(floats({INFINITY}), floats({1}))), INFINITY, 0);
  CHECK_NUMBER(la::vector_norm(zeros({0}), 3) + la::norm(zeros({0})), 0.0, 0);
}

TEST_CASE("statistics do not overflow on the way") {
  CHECK_NUMBER(var(floats({3e38, 3e38})), 0.0, 0);
  const Array spike = zeros({1000}).at(0).set(1e20);
  CHECK_NUMBER(var(spike), 9.99e36, 1e-5);
  CHECK_CLOSE(cov(stack({spike, spike * -1e-20})), {1e37, -1e17, -1e17, 1e-3}, 1e-5);
  CHECK_NUMBER(nanmean(floats({3e38, NAN, 3e38})), 3e38, 1e-6);
  CHECK_NUMBER(average(floats({1e30, 3e30}), floats({3e38, 3e38})), 2e30, 1e-6);
  CHECK_NUMBER(over(average(floats({1e-30, 3e-30}), floats({1e-30, 1e-30})), 1e-30), 2, 1e-6);
  CHECK_NUMBER(trapezoid(floats({3e38, 3e38})), 3e38, 1e-6);
  const Array halves = array<float>({{1000, -1000}, {-500, 500}}).astype(f16);
  CHECK_CLOSE(corrcoef(halves), {1, -1, -1, 1});
}

TEST_CASE("optimisers take huge gradients") {
  CHECK_CLOSE(clip_by_global_norm(floats({3e20, 4e20}), 1), {0.6, 0.8}, 1e-6);
  // Neither this norm nor the factor is in range.
  CHECK_CLOSE(over(clip_by_global_norm(floats({2.4e38, 3.2e38}), 1e-20), 1e-20), {0.6, 0.8}, 1e-6);
  CHECK_CLOSE(over(clip_by_global_norm(floats({3e-30, 4e-30}), 1e-30), 1e-30), {0.6, 0.8}, 1e-6);
  CHECK_CLOSE(clip_by_global_norm(floats({3e4, 4e4}).astype(f16), 1e-3), {6e-4, 8e-4}, 1e-3);

  const Adam adam{.learning_rate = 1};
  const Array start = zeros({2});
  const Array moved = adam.step(start, floats({1e20, 1e30}), adam.init(start)).first;
  CHECK_NUMBER(moved[0], -1, 1e-6);
  CHECK(isnan(moved[1]).item<bool>());
}

TEST_CASE("determinants and cofactors do not overflow on the way") {
  for (const std::vector<double>& pivots : std::vector<std::vector<double>>{
           {1e30, 1e30, 1e-30, 1e-30}, {1e-30, 1e-30, 1e30, 1e30}, {1e-30, 1e15, 1e15}}) {
    const auto [value, gradient] = value_and_grad(la::det)(diag(floats(pivots)));
    CHECK_NUMBER(value, 1, 1e-6);
    CHECK_CLOSE(extract_diag(gradient) * floats(pivots), std::vector<double>(pivots.size(), 1),
                1e-6);
  }
  CHECK_NUMBER(la::det(diag(floats({1e-30, 1e30, 1e30}))), 1e30, 1e-6);
  CHECK_NUMBER(over(la::det(diag(floats({1e30, 1e-30, 1e-30}))), 1e-30), 1, 1e-6);
  CHECK_NUMBER(la::det(reshape(floats({1, 1, 1, 1 + 0x1p-20}), {2, 2}) * 0x1p70), 0x1p120, 0);
  CHECK_CLOSE(over(grad(la::det)(eye(2) * 1e-30), 1e-30), {1, 0, 0, 1}, 1e-6);
  const Array many = concatenate({full({400}, 1.4F), full({400}, 1 / 1.4F)});
  CHECK_NUMBER(la::det(diag(many)), 1, 1e-4);
  CHECK_NUMBER(la::det(diag(floats({0x1p-10, 0x1p10, 0x1p10})).astype(f16)), 0x1p10, 0);
}

TEST_CASE("factorisations take matrices near the largest number") {
  const Array large = eye(2) * 3e38;
  CHECK_CLOSE(la::eigvalsh(large), {3e38, 3e38}, 1e-6);
  CHECK_CLOSE(la::cholesky(eye(2, f16) * 40000), {200, 0, 0, 200});
  for (const Array& a : {ones({2, 2}) * 3e38, ones({2, 2}, f16) * 40000}) {
    CHECK(la::matrix_rank(a).item<int>() == 1);
    CHECK_CLOSE(la::lstsq(a, a[0] / 2).x, {0.25, 0.25}, 1e-3);
    CHECK_CLOSE(la::pinv(a) * a, {0.25, 0.25, 0.25, 0.25}, 1e-2);
  }
}

TEST_CASE("the exponential of a badly scaled matrix is right in each entry") {
  const auto [dtype, large] =
      GENERATE(table<DType, double>({{f32, 1e9}, {f32, 1e30}, {f64, 1e20}, {f64, 1e250}}));
  CAPTURE(dtype, large);
  const double tolerance = dtype == f32 ? 5e-6 : 1e-13;
  const auto matrix = [&](const std::vector<double>& entries) {
    return reshape(doubles(entries), {2, 2}).astype(dtype);
  };
  const auto expm = jit([](const Array& a) { return la::expm(a); });
  const double e1 = std::exp(-1), e3 = std::exp(-3), corner = large * (e1 - e3) / 2;
  CHECK_CLOSE(expm(matrix({-1, large, 0, -3})), {e1, corner, 0, e3}, tolerance);
  CHECK_CLOSE(expm(matrix({-1, 0, large, -3})), {e1, 0, corner, e3}, tolerance);
  CHECK_CLOSE(expm(matrix({-large, large, 0, -1})), {0, e1, 0, e1}, tolerance);
  CHECK_CLOSE(expm(matrix({0, large, 1 / large, 0})) / matrix({1, large, 1 / large, 1}),
              {std::cosh(1), std::sinh(1), std::sinh(1), std::cosh(1)}, tolerance);
  CHECK_CLOSE(log(extract_diag(expm(matrix({-60, 0, 0, 60})))), {-60, 60}, tolerance);
  const auto first = [](const Array& a) { return la::expm(a)(0, 0); };
  CHECK_NUMBER(grad(first)(matrix({-1, large, 0, -3}))(0, 0), e1, tolerance);
}

} // namespace

TEST_CASE("a mean fits where the sum does not") {
  CHECK_CLOSE(mean(full({10000}, 1e35F)) * 1e-35, scalar(1.0F), 1e-6);
  CHECK_CLOSE(grad([](const Array& x) { return mean(x); })(full({4}, 3e38F)), full({4}, 0.25F), 0);
}

TEST_CASE("derivatives in half precision keep their range and their small terms") {
  const Array slope = grad([](const Array& x) { return 1024 * atan(x); })(full({}, 300, f16));
  CHECK_CLOSE(slope.astype(f32) * 90001 / 1024, scalar(1.0F), 1e-2);

  const auto total = [](const Array& w, const Array& table) {
    const auto step = [&](const Array& state, const Array& i) {
      const Array next = state * 0.5 + w + table[i & 1];
      return std::pair{next, next};
    };
    return sum(scan(step, zeros({}, bf16), arange(5000)).second.astype(f32));
  };
  const auto [in_w, in_table] = grad<0, 1>(total)(ones({}, bf16), zeros({2}, bf16));
  CHECK_CLOSE(in_w.astype(f32) / 9998, scalar(1.0F), 1e-2);
  CHECK_CLOSE(in_table.astype(f32) / 4999, ones({2}), 1e-2);
}

TEST_CASE("an integer is not read into a type that cannot hold it") {
  CHECK_FAILS(dtype_mismatch, "i32 cannot hold", scalar(std::int64_t{5'000'000'000}).item<int>());
  CHECK(scalar(std::int64_t{-5}).item<std::int8_t>() == -5);
}

} // namespace top::test

// Derivatives where finite differences cannot judge: at kinks, poles and far out.
#include "harness.h"

#include <catch2/catch.hpp>

#include <cmath>

namespace top::test {
namespace {

using Catch::Contains;
using E = ir::Elementwise;
using ir::Builder;
using ir::Combiner;
using ir::Val;
using ir::Values;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The sum of what `build` gives.
Sample total(Buffers arguments, const std::function<Val(Builder&, const Vals&)>& build) {
  return {std::move(arguments), [&](Builder& b, const Vals& x) {
            const Val y = build(b, x);
            return Values{b.reduce(Combiner::add, y, ir::otherAxes(y.rank(), {}))};
          }};
}

Sample elementwise(E kind, Buffers arguments) {
  return total(std::move(arguments), [&](Builder& b, const Vals& x) {
    return b.apply(kind, Values(x.begin(), x.end()));
  });
}

Sample scalar(E kind, const std::vector<double>& values) {
  Buffers arguments;
  for (const double value : values) arguments.push_back(doubles({}, {value}));
  return elementwise(kind, arguments);
}

/// The derivative in each of `arguments` in turn.
double derivative(const Sample& sample, llvm::ArrayRef<unsigned> arguments) {
  if (arguments.empty()) return to_doubles(sample.run()[0])[0];
  return derivative(sample.grad(arguments[0]).result(1), arguments.drop_front());
}

Buffer gradient(const Sample& sample, unsigned argument = 0, const DiffOptions& options = {}) {
  return sample.grad(argument, options).run()[1];
}

auto near(double value) { return Catch::WithinRel(value, 1e-13); }

} // namespace

TEST_CASE("powers at zero") {
  const Sample polynomial =
      total({doubles({}, {0}), doubles({4}, {0, 1, 2, 3})},
            [](Builder&, const Vals& x) { return apply(E::pow, x[0], x[1]); });
  CHECK(derivative(polynomial, {0}) == 1);
  CHECK(derivative(polynomial, {0, 0}) == 2);
  CHECK(derivative(polynomial, {0, 0, 0}) == 6);
  CHECK_THAT(derivative(scalar(E::pow, {23, 0}), {0, 1}), near(1.0 / 23));
  CHECK_THAT(derivative(scalar(E::pow, {23, 0}), {1, 0}), near(1.0 / 23));
  CHECK(derivative(scalar(E::pow, {0, 2}), {1}) == 0);
  CHECK(derivative(scalar(E::pow, {1e-320, 0}), {0}) == 0);
  CHECK(derivative(scalar(E::pow, {-3, 2}), {0}) == -6);
}

TEST_CASE("products with zeros") {
  const auto product = [](const std::vector<double>& values) {
    return total({doubles({3}, values)},
                 [](Builder& b, const Vals& x) { return b.reduce(Combiner::mul, x[0], {0}); });
  };
  checkClose(gradient(product({0, 3, 4})), {12, 0, 0});
  checkClose(gradient(product({0, 0, 4})), {0, 0, 0});
  checkClose(gradient(total(
                 {doubles({3}, {2, 0, 4})},
                 [](Builder& b, const Vals& x) { return b.cumulative(Combiner::mul, x[0], 0); })),
             {1, 10, 0});
}

TEST_CASE("small derivatives keep their digits") {
  CHECK_THAT(derivative(scalar(E::expm1, {-40}), {0}), near(std::exp(-40)));
  for (const double side : {-1, 1}) {
    CHECK_THAT(derivative(scalar(E::logistic, {40 * side}), {0}), near(std::exp(-40)));
    CHECK_THAT(derivative(scalar(E::tanh, {20 * side}), {0}), near(4 * std::exp(-40)));
    CHECK(derivative(scalar(E::logistic, {800 * side}), {0, 0}) == 0);
    CHECK(derivative(scalar(E::tanh, {infinity * side}), {0}) == 0);
    CHECK_THAT(derivative(scalar(E::asinh, {1e200 * side}), {0}), near(1e-200));
  }
  CHECK_THAT(derivative(scalar(E::tanh, {1e-10}), {0, 0}), near(-2e-10));
  CHECK_THAT(derivative(scalar(E::atan2, {1e-200, 1e-200}), {0}), near(0.5e200));
  CHECK_THAT(derivative(scalar(E::atan2, {1e200, 1e200}), {1}), near(-0.5e-200));
  CHECK_THAT(derivative(scalar(E::atanh, {1 - 0x1p-40}), {0}), near(0x1p40 / (2 - 0x1p-40)));
  CHECK_THAT(derivative(scalar(E::logaddexp, {1e17, 1e17}), {0}), near(0.5));
  CHECK(derivative(scalar(E::logaddexp, {-infinity, -infinity}), {0}) == 0.5);
  CHECK(derivative(scalar(E::bessel_i1e, {0}), {0}) == 0.5);
}

TEST_CASE("kinks and ties") {
  CHECK(derivative(scalar(E::abs, {0}), {0}) == 1);
  CHECK(derivative(scalar(E::max, {1, 1}), {0}) == 0.5);
  CHECK(derivative(scalar(E::min, {1, 1}), {1}) == 0.5);
  CHECK(derivative(scalar(E::stop_gradient, {1}), {0}) == 0);
  checkClose(gradient(elementwise(E::abs, {Buffer::zeros({c128, {}})})), {0});

  const Buffer ties = doubles({2, 2}, {1, 5, 5, 5});
  for (const bool first : {false, true})
    checkClose(gradient(total({ties},
                              [&](Builder& b, const Vals& x) {
                                return b.reduce(Combiner::max, x[0], {0, 1}, first);
                              })),
               first ? std::vector<double>{0, 1, 0, 0}
                     : std::vector{0.0, 1.0 / 3, 1.0 / 3, 1.0 / 3});
  const Sample scatter =
      total({doubles({2}, {2, 0}), doubles({3}, {2, 2, 1}), integers({3, 1}, {0, 0, 1})},
            [](Builder& b, const Vals& x) {
              return b.scatter(Combiner::max, x[0], x[2], x[1], {.collapsed = {0}, .indexed = {0}});
            });
  checkClose(gradient(scatter, 0), {1.0 / 3, 0});
  checkClose(gradient(scatter, 1), {1.0 / 3, 1.0 / 3, 1});
}

TEST_CASE("strong zeros") {
  const DiffOptions strong{.strongZeros = true};
  const auto cubed = [](Builder&, const Vals& x) {
    const Val size = apply(E::sqrt, x[0].builder().reduce(Combiner::add, x[0] * x[0], {0}));
    return size * size * size;
  };
  const Sample origin = total({doubles({2}, {0, 0})}, cubed);
  CHECK(std::isnan(to_doubles(gradient(origin))[0]));
  checkClose(gradient(origin, 0, strong), {0, 0});
  checkDerivatives(total({reals({2})}, cubed), 0, 2, strong);

  // The second row is never used, and holds a NaN.
  const Sample masked = total({reals({2}), doubles({2, 2}, {1, 2, std::nan(""), infinity})},
                              [](Builder& b, const Vals& x) {
                                return b.sliceAxis(b.dot(x[1], x[0], {{1}, {0}}), 0, 0, 1);
                              });
  checkClose(gradient(masked, 0, strong), {1, 2});

  // A cotangent that is zero still has a derivative.
  const Sample square = total({doubles({}, {0})}, [](Builder&, const Vals& x) {
    const Val y = apply(E::sin, x[0]);
    return y * y;
  });
  checkClose(gradient(square.grad(0, strong).result(1), 0, strong), {2});
}

TEST_CASE("integers and auxiliary results take no part") {
  const Sample sample({reals({}), integers({2}, {1, 2})}, [](Builder& b, const Vals& x) {
    return Values{x[0] * 3, b.apply(E::zeta, {x[0].like(3) + x[0], x[0].like(1)}), x[1]};
  });
  const Buffers results = sample.grad({1, 0}, {.auxiliary = 2}).run();
  REQUIRE(results.size() == 5);
  checkClose(results[3], integers({2}, {0, 0}));
  checkClose(results[4], {3});
}

TEST_CASE("what cannot be differentiated is an error") {
  CHECK(errorOf([] { (void)scalar(E::zeta, {2, 1}).grad(0); }) ==
        "sample.cpp:7: zeta has no JVP rule for its exponent");
  const auto transposed = [](E kind, const std::vector<double>& values,
                             llvm::ArrayRef<unsigned> in) {
    return errorOf(
        [&] { (void)scalar(kind, values).with([&](auto f) { transforms::transpose(f, in); }); });
  };
  CHECK_THAT(transposed(E::sin, {1}, 0), Contains("sin has no transpose rule"));
  CHECK_THAT(transposed(E::mul, {1, 2}, {0, 1}), Contains("not linear"));
  CHECK_THAT(transposed(E::fma, {1, 2, 0}, {0, 1}), Contains("not linear"));
  CHECK_THAT(transposed(E::div, {1, 2}, 1), Contains("not linear"));
  CHECK_THAT(errorOf([] { (void)scalar(E::sin, {1}).grad(1); }),
             Contains("in argument 1: it has 1"));
  CHECK_THAT(errorOf([] { (void)scalar(E::sin, {1}).grad({0, 0}); }), Contains("twice"));
  CHECK_THAT(errorOf([] { (void)scalar(E::complex, {1, 2}).grad(0); }), Contains("not c128[]"));
}

TEST_CASE("fma is linear in one factor and its addend") {
  const unsigned factor = GENERATE(0, 1);
  // The other factor is 5, and the cotangent 7.
  const Sample linear =
      scalar(E::fma, {5, 5, 5}).with([&](auto f) { transforms::transpose(f, {factor, 2}); });
  const Buffers results = linear.run({doubles({}, {5}), doubles({}, {7})});
  REQUIRE(results.size() == 2);
  checkClose(results[0], {35});
  checkClose(results[1], {7});
}

TEST_CASE("vmap puts the batch on any axis") {
  const Sample sample({reals({2}), reals({2})},
                      [](Builder&, const Vals& x) { return Values{x[0] * x[1], -x[1]}; });
  const auto batched = [&](llvm::ArrayRef<transforms::BatchAxis> out) {
    return sample.with([&](auto f) { transforms::vmap(f, "n", {-1, std::nullopt}, out); });
  };
  const Buffers inputs{doubles({2, 3}, {1, 2, 3, 4, 5, 6}), doubles({2}, {1, 10})};
  const Buffers results = batched({0, std::nullopt}).run(inputs);
  checkClose(results[0], doubles({3, 2}, {1, 40, 2, 50, 3, 60}));
  checkClose(results[1], doubles({2}, {-1, -10}));
  checkClose(batched({1, 1}).run(inputs)[1], doubles({2, 3}, {-1, -1, -1, -10, -10, -10}));
  CHECK_THAT(errorOf([&] { (void)batched({std::nullopt, 0}); }),
             Contains("result 0 depends on the batch"));
  CHECK_THAT(errorOf([&] { (void)batched({2, 0}); }), Contains("axis 2 is out of range"));
}

TEST_CASE("checkNans blames the op that made the first one") {
  const auto report = [](const Sample& sample) {
    return errorOf([&] { (void)sample.with(transforms::checkNans).run(); });
  };
  CHECK(report(scalar(E::log, {-1})) == "sample.cpp:7: log made a NaN");
  CHECK(report(scalar(E::log, {0})) == "sample.cpp:7: log made an infinity");
  CHECK(report(scalar(E::sub, {infinity, infinity})) == "sample.cpp:7: sub made a NaN");
  CHECK(report(scalar(E::add, {-infinity, 1})) == "");
  CHECK(report(scalar(E::sqrt, {0})) == "");
  CHECK(report(scalar(E::sqrt, {0}).grad(0)) ==
        "sample.cpp:7: div made an infinity in the derivative of this line");
  CHECK(report(scalar(E::pow, {0, 0}).grad(0)) == "");
  CHECK(report(scalar(E::logaddexp, {-infinity, -infinity}).grad(0)) == "");
  CHECK(report(total({doubles({2}, {1e308, 1e308})}, [](Builder&, const Vals& x) {
          return x[0];
        })) == "sample.cpp:7: reduce made an infinity");
}

} // namespace top::test

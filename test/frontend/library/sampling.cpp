// Samples against the moments and tails of their distributions, which are SciPy's. The keys are
// fixed, and a statistic may be off by four of its standard errors.
#include "library/expect.h"

#include <numbers>

namespace top::test {
namespace {

using std::numbers::pi;
constexpr std::int64_t many = 200000;

// Seeds whose first uniform in f32 is 0, and the largest.
constexpr int lowest_seeds[] = {780233, 3714538, 5067035, 29018832, 31122535};
constexpr int highest_seeds[] = {20192286, 33260437};

/// Checks the mean of `statistic`, whose standard error comes from the sample.
void expect_mean(const std::vector<double>& sample, const std::function<double(double)>& statistic,
                 double expected, Where where = Where::current()) {
  double sum = 0, squares = 0;
  for (const double x : sample) {
    const double deviation = statistic(x) - expected;
    sum += deviation;
    squares += deviation * deviation;
  }
  const auto count = static_cast<double>(sample.size());
  const double error = std::sqrt(squares - sum * sum / count) / count;
  INFO("line " << where.line() << ": " << expected + sum / count << " for " << expected);
  CHECK(std::isfinite(error));
  CHECK(std::abs(sum / count) <= 4 * error);
}

void expect_moments(const Array& x, double mean, double variance, Where where = Where::current()) {
  const std::vector<double> sample = x.to_vector<double>();
  expect_mean(sample, [&](double value) { return value - mean; }, 0, where);
  expect_mean(sample, [&](double value) { return std::pow(value - mean, 2); }, variance, where);
}

void expect_chance(const Array& events, double chance, Where where = Where::current()) {
  const std::vector<bool> sample = events.to_vector<bool>();
  const double expected = chance * static_cast<double>(sample.size());
  const auto found = static_cast<double>(std::ranges::count(sample, true));
  INFO("line " << where.line() << ": " << found << " for " << expected);
  CHECK(std::abs(found - expected) <= 4 * std::sqrt(expected * (1 - chance)));
}

double normal_tail(double x) { return std::erfc(x / std::numbers::sqrt2) / 2; }

} // namespace

TEST_CASE("continuous samplers have their moments and tails in half precision") {
  const DType dtype = GENERATE(bf16, f16);
  CAPTURE(to_string(dtype));
  const Array key = random::key(1);
  const auto drawn = [&](const Array& x) {
    CHECK(x.dtype() == dtype);
    return x.astype(f32);
  };
  const Array uniform = drawn(random::uniform(key, {many}, dtype));
  expect_moments(uniform, 0.5, 1.0 / 12);
  expect_chance(uniform < 1e-3, 1e-3);
  CHECK(max(uniform).item<double>() < 1);
  const Array normal = drawn(random::normal(key, {many}, dtype));
  expect_moments(normal, 0, 1);
  expect_chance(abs(normal) > 3.5, 2 * normal_tail(3.5));
  const Array exponential = drawn(random::exponential(key, {many}, dtype));
  expect_moments(exponential, 1, 1);
  expect_chance(exponential > 8, std::exp(-8));
  const Array gumbel = drawn(random::gumbel(key, {many}, dtype));
  expect_moments(gumbel, std::numbers::egamma, pi * pi / 6);
  expect_chance(gumbel > 8, -std::expm1(-std::exp(-8)));
  const Array laplace = drawn(random::laplace(key, {many}, dtype));
  expect_moments(laplace, 0, 2);
  expect_chance(abs(laplace) > 8, std::exp(-8));
  const Array logistic = drawn(random::logistic(key, {many}, dtype));
  expect_moments(logistic, 0, pi * pi / 3);
  expect_chance(logistic < -8, 1 / (1 + std::exp(8)));
  const Array cauchy = drawn(random::cauchy(key, {many}, dtype));
  expect_chance(cauchy > 0, 0.5);
  expect_chance(abs(cauchy) > 2000, 2 / pi * std::atan(1.0 / 2000));
  const Array lognormal = drawn(random::lognormal(key, 2, {many}, dtype));
  expect_moments(log(lognormal), 0, 4);
  expect_chance(lognormal > std::exp(7), normal_tail(3.5));
  const Array truncated = drawn(random::truncated_normal(key, -1, INFINITY, {many}, dtype));
  expect_moments(truncated, 0.28759997, 0.62968629);
  expect_chance(truncated > 3.5, normal_tail(3.5) / normal_tail(-1));
}

TEST_CASE("the samplers made of gammas have their moments in half precision") {
  const Array key = random::key(2);
  const Array a = array({0.01, 1.0, 100.0});
  const Array gamma = random::gamma(key, a, {many / 4, 3}, bf16);
  CHECK(gamma.dtype() == bf16);
  for (const int i : {0, 1, 2})
    expect_moments(gamma(all, i), a[i].item<double>(), a[i].item<double>());
  expect_chance(gamma(all, 1) > 7, std::exp(-7));
  expect_moments(random::loggamma(key, 0.01, {many / 4}, f16), -100.5608855, 10001.6212135);
  expect_moments(random::beta(key, 200, 600, {many / 4}, bf16), 0.25, 0.1875 / 801);
  const Array alpha = array({0.01, 0.03});
  expect_moments(random::dirichlet(key, alpha, {many / 4}, f16)(all, 0), 0.25, 0.1875 / 1.04);
}

TEST_CASE("gamma and beta keep their shape at extreme parameters") {
  const Array key = random::key(3);
  const Array a = array({1e6F, 1e8F, 1e11F});
  const Array standard = (random::gamma(key, a, {many / 2, 3}).astype(f64) - a) / sqrt(a);
  for (const int i : {0, 1, 2}) {
    expect_moments(standard(all, i), 0, 1);
    expect_chance(abs(standard(all, i)) > 3, 2 * normal_tail(3));
  }
  expect_moments(random::beta(key, 1e11, 1e11, {many / 4}), 0.5, 0.25 / 2e11);
  // a log(x) is the logarithm of a uniform.
  expect_moments(random::loggamma(key, 1e-20, {many / 4}) * 1e-20, -1, 1);
}

TEST_CASE("the first and last uniforms give no outliers") {
  const auto draws = jit([](const Array& key) {
    return stack({random::logistic(key), random::gumbel(key) * 5, random::normal(key),
                  random::truncated_normal(key, -INFINITY, 1),
                  random::truncated_normal(key, 2, INFINITY)});
  });
  const Array lowest = random::key(lowest_seeds[0]), highest = random::key(highest_seeds[0]);
  REQUIRE(random::uniform(lowest).item<double>() == 0);
  REQUIRE(random::uniform(highest).item<double>() == 1 - 0x1p-23);
  CHECK(min(draws(lowest)).item<double>() > -17);
  CHECK(draws(highest)[-1].item<double>() < 6);
  CHECK(random::uniform(highest, {}, f32, 100, 101).item<double>() < 101);
  for (const int seed : lowest_seeds)
    CHECK(!random::bernoulli(random::key(seed), 1e-12F).item<bool>());
  for (const int seed : highest_seeds)
    CHECK(random::bernoulli(random::key(seed), 1.0F).item<bool>());
}

TEST_CASE("uniform stays between any bounds") {
  const Array key = random::key(4);
  expect_moments(random::uniform(key, {many}, f32, -3e38, 3e38).astype(f64) / 3e38, 0, 1.0 / 3);
  expect_moments(random::uniform(key, {many}, f16, -6e4, 6e4), 0, 12e8);
  CHECK(max(random::uniform(key, {1000}, bf16, 100, 102)).item<double>() == 101.5);
  expect(random::uniform(key, {2}, f32, array({3, 2}), 2), "2xf32=nan,2");
  const auto top_end = [&](const Array& high) { return random::uniform(key, {}, f64, 0, high); };
  CHECK_CLOSE(grad(top_end)(2.0), random::uniform(key, {}, f64));
}

TEST_CASE("truncated_normal is the quantile of its uniform, however far out") {
  const Array key = random::key(7);
  const Array low = literal("7xf64=5.5,-inf,2.5,-1,40,-3.0001,1000");
  const Array high = literal("7xf64=50,-9,inf,inf,40.01,-3,inf");
  CHECK_CLOSE(random::truncated_normal(key, low, high, {}, f64),
              {5.818982821623, -9.333424600934, 2.589012065445, -0.7966548904771, 40.00009859345,
               -3.000016572797, 1000.000982529});
  CHECK_CLOSE(random::truncated_normal(key, low, high),
              {5.69443958995, -9.002822289231, 2.625262603046, 0.08074449038643, 40.006892415,
               -3.000036903548, 1000.000595205},
              2e-6);
  const auto total = [&](const Array& a) {
    return sum(random::truncated_normal(key, a, high, {}, f64));
  };
  CHECK_CLOSE(grad(total)(low),
              {0.948091262352, 0, 0.972018273793, 0.779406651937, 0.991965407512, 0.165707227212,
               0.999999628713},
              1e-6);
  expect_moments(random::truncated_normal(key, 5.5, 50, {many}), 5.67141031, 0.02786178);
  expect_moments(random::truncated_normal(key, -INFINITY, -4, {many}, f16), -4.2256071, 0.0466728);
  expect(random::truncated_normal(key, array({1e30, 2.0, 3.0}), array({2e30, 2.0, 1.0})),
         "3xf32=1e30,2,nan");
}

TEST_CASE("bernoulli and categorical have their chances in every dtype") {
  const DType dtype = GENERATE(bf16, f16, f32);
  CAPTURE(to_string(dtype));
  const Array key = random::key(5);
  const Array p = full({}, 1e-4, dtype);
  expect_chance(random::bernoulli(key, p, {5 * many}), p.item<double>());
  // Equal logits are equally likely at any height.
  const Array logits = broadcast_to(array({0.0, 6e4}).astype(dtype)(all, newaxis), {2, 500});
  const Array chosen = random::categorical(key, logits, -1, {4000, 2});
  for (const int i : {0, 1}) expect_moments(chosen(all, i), 249.5, (500.0 * 500 - 1) / 12);
  const Array rare = array({0.0, -8.0, -HUGE_VAL}).astype(dtype);
  const Array picks = random::categorical(key, rare, -1, {many});
  expect_chance(picks == 1, 1 / (1 + std::exp(8)));
  CHECK(max(picks).item<int>() == 1);
}

TEST_CASE("choice gives every weight its due") {
  const Array key = random::key(6);
  const Array equal = ones({1000}, bf16);
  expect_moments(random::choice(key, 1000, {many}, {.p = equal}), 499.5, (1e6 - 1) / 12);
  const Array some = random::choice(key, 4000, {400}, {.replace = false, .p = ones({4000}, bf16)});
  expect_moments(some, 1999.5, (16e6 - 1) / 12);
  // Each small weight is less than half a step of the f32 total before it.
  const Array uneven = full({many + 1}, 2e-8F).at(0).set(1);
  expect_chance(random::choice(key, many + 1, {many}, {.p = uneven}) > 0, 0.004 / 1.004);
  expect_chance(random::categorical(key, full({2}, 1e30F), -1, {many}) == 1, 0.5);
}

TEST_CASE("poisson has its moments and tails at any rate") {
  const Array key = random::key(8);
  const std::vector<double> rates{1e-3, 9.9, 10, 999, 1001.5, 1e5, 3e8, 1e18};
  const Array whole = array(rates).astype(i64);
  const Array excess = random::poisson(key, array(rates), {many / 4, 8}) - whole;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    CAPTURE(rates[i]);
    const Array x = excess(all, i);
    expect_moments(x, rates[i] - std::floor(rates[i]), rates[i]);
    if (rates[i] < 1e5) continue;
    expect_chance(abs(x) > 3 * std::sqrt(rates[i]), 2 * normal_tail(3));
    expect_chance((x & 1) == 1, 0.5);
  }
  expect_moments(random::poisson(key, full({}, 256, bf16), {many / 4}, i16), 256, 256);
  // An exported program cannot throw.
  const auto count = [&](const Array& rate) { return random::poisson(key, rate, {}, i16); };
  const Graph exported = Graph::parse(trace(count, spec(f64, {5})).to_stablehlo());
  expect(exported(literal("5xf64=nan,-1,inf,1e6,0"))[0], "5xi16=-1,-1,-1,-1,0");
}

TEST_CASE("randint is uniform over spans that are most of a word") {
  const Array key = random::key(9);
  const std::int64_t span = std::int64_t{3} << 29;
  const Array narrow = random::randint(key, {many}, 0, span, i32);
  expect_moments(narrow / static_cast<double>(span), 0.5, 1.0 / 12);
  expect_chance(narrow % 3 == 0, 1.0 / 3);
  const Array wide = random::randint(key, {many}, -(span << 31), span << 31);
  expect_moments(wide / static_cast<double>(span << 31), 0, 1.0 / 3);
  expect_chance(wide % 3 == 0, 1.0 / 3);
  // JAX's values, but for the one whose word is past the last whole span.
  const Array kept = random::randint(random::key(7), {4}, 0, 1500000000, i32)[array({0, 2, 3})];
  CHECK_CLOSE(kept, {1399676959, 192160380, 322441453}, 0);
}

TEST_CASE("fold_in uses all of its integer") {
  const Array key = random::key(42);
  const auto eager = [&](const Array& data) { return random::fold_in(key, data); };
  const std::int64_t beyond = (std::int64_t{1} << 32) + 7;
  CHECK(show(eager(beyond)) != show(eager(7)));
  CHECK(show(jit(eager)(beyond)) == show(eager(beyond)));
  CHECK(show(eager(-1)) == "u32[2] [2398536845, 3890976714]");
  CHECK(show(jit(eager)(-1)) == show(eager(-1)));
}

TEST_CASE("discrete samplers refuse parameters that have no distribution") {
  const Array key = random::key(0);
  const Array forbidden = literal("2x2xf32=0,1,-inf,-inf"), one = array({0.0, 1.0, 0.0});
  CHECK_FAILS(invalid_argument, "at least one", random::categorical(key, forbidden));
  CHECK_FAILS(invalid_argument, "NaN", random::categorical(key, array({0.0F, NAN})));
  CHECK_FAILS(invalid_argument, "none negative", random::choice(key, 3, {}, {.p = one - 0.1}));
  CHECK_FAILS(invalid_argument, "2 positive", random::choice(key, 3, {2}, {false, one}));
  CHECK_FAILS(invalid_argument, "rates from 0", random::poisson(key, -1));
  CHECK_FAILS(invalid_argument, "u8 holds the counts", random::poisson(key, 250, {}, u8));
  CHECK_FAILS(invalid_argument, "low <= high", random::randint(key, {}, 5, 3));
  CHECK_FAILS(invalid_argument, "u8 holds 0 to 255", random::randint(key, {}, 0, 257, u8));
  CHECK_FAILS(dtype_mismatch, "holds -1", random::rademacher(key, {}, u8));

  const int line = __LINE__ + 1;
  const auto pick = [&](const Array& logits) { return random::categorical(key, logits); };
  CHECK_FAILS_AT(line, check_failed, "random::categorical: needs logits", jit(pick)(forbidden));
  CHECK_FAILS_AT(line, check_failed, "at least one", jit(vmap(pick))(forbidden));
  CHECK(show(jit(vmap(pick))(log(eye(2)))) == show(arange(2).astype(i64)));
  const auto count = [&](const Array& rate) { return random::poisson(key, rate); };
  CHECK_FAILS_AT(__LINE__ - 1, check_failed, "rates from 0", jit(count)(-1.0));
}

TEST_CASE("bernoulli takes a ratio above 1, as Metropolis's test has it") {
  CHECK(all(random::bernoulli(random::key(0), 1.5, {100})).item<bool>());
}

} // namespace top::test

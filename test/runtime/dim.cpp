#include "helpers.h"
#include "support/buffers.h"

#include <array>

using namespace top;

namespace {

const Dim a = "a", b = "b", i = "i", j = "j", m = "m", n = "n", x = "x";

/// An expression, and its values at some points by plain integer arithmetic.
struct Sample {
  static constexpr int points = 12;
  Dim dim;
  std::array<std::int64_t, points> values{};
};

std::int64_t rounded_down(std::int64_t p, std::int64_t q) {
  return static_cast<std::int64_t>(std::floor(static_cast<double>(p) / static_cast<double>(q)));
}

class Sampler {
public:
  explicit Sampler(std::uint64_t seed) : random_(seed) {
    for (Sample& symbol : symbols_)
      for (std::int64_t& value : symbol.values) value = random_.integer(0, 9);
  }

  Sample make(int depth) {
    if (depth == 0) {
      if (random_.chance(0.6)) return symbols_[random_.integer(0, 2)];
      Sample constant{random_.integer(-4, 8)};
      constant.values.fill(constant.dim.value());
      return constant;
    }
    const Sample p = make(depth - 1);
    const Sample q = make(random_.integer(0, depth - 1));
    const auto zip = [&](Dim dim, auto operation) {
      Sample result{dim};
      std::ranges::transform(p.values, q.values, result.values.begin(), operation);
      return result;
    };
    switch (random_.integer(0, std::ranges::count(q.values, 0) != 0 ? 5 : 11)) {
    case 0:
    case 1: return zip(p.dim + q.dim, std::plus());
    case 2: return zip(p.dim - q.dim, std::minus());
    case 3: return zip(p.dim * q.dim, std::multiplies());
    case 4: return zip(Dim::min(p.dim, q.dim), std::ranges::min);
    case 5: return zip(Dim::max(p.dim, q.dim), std::ranges::max);
    case 6:
    case 7: return zip(p.dim % q.dim, [](auto u, auto v) { return u - v * rounded_down(u, v); });
    default: return zip(p.dim / q.dim, rounded_down);
    }
  }

  [[nodiscard]] Dim at(Dim dim, int point) const {
    return dim.substitute([&](Dim symbol) {
      return std::ranges::find(symbols_, symbol, &Sample::dim)->values[point];
    });
  }

private:
  test::Random random_;
  std::array<Sample, 3> symbols_{{{a}, {b}, {n}}};
};

} // namespace

TEST_CASE("equal polynomials are the same Dim") {
  CHECK((n + 1) * (n - 1) == n * n - 1);
  CHECK(m * n + a == a + n * m);
  CHECK((n + 3 - n).value() == 3);
  CHECK((2 * n - n).name() == "n");
  CHECK_FALSE((n + 1).name());
  CHECK((n * m + n / 2).symbols() == std::vector{m, n});
  CHECK((n - 2 * m).substitute([](Dim symbol) { return symbol == n ? m : n; }) == m - 2 * n);
  CHECK_ERROR(n.value(), invalid_argument, "n is symbolic");
  CHECK_ERROR(n * (1LL << 62) * 4, invalid_argument, "overflows");
  CHECK_ERROR(Dim(INT64_MIN) / -1, invalid_argument, "overflows");
}

TEST_CASE("division simplifies") {
  CHECK((4 * a + b + 9) / 4 == a + 2 + (b + 1) / 4);
  CHECK((n * i + j) / n == i + j / n);
  CHECK((2 * n + 2) / (n + 1) == 2);
  CHECK((n * n - 1) / (n - 1) == n + 1);
  CHECK(((n + 1) * i + j) / (n + 1) == i + j / (n + 1));
  CHECK(((n - 2) * (m - 2) * i + j) / (n - 2) == (m - 2) * i + j / (n - 2));
  CHECK(x / 4 / 8 == x / 32);
  CHECK(x / a / b == x / (a * b));
  CHECK((x / 4 + 1) / 2 == (x + 4) / 8);
  CHECK((6 * x + 5) / 4 == (3 * x + 2) / 2);
  CHECK((n * x) / (n * m) == x / m);
  CHECK((x * (n + 1)) / (m * (n + 1)) == x / m);
  CHECK(n / (n + 1) == 0);
  CHECK(x % 4 / 8 == 0);
  CHECK(x % 12 % 4 == x % 4);
  CHECK(x / n * n + x % n == x);
  CHECK(Dim::ceil_div(8 * n, 4) == 2 * n);
}

TEST_CASE("division rounds down, and gives zero for a zero divisor") {
  CHECK(Dim(-7) / 2 == -4);
  CHECK(Dim(7) / -2 == -4);
  CHECK(Dim(-7) % 2 == 1);
  CHECK((x / n).substitute([](Dim symbol) { return symbol == n ? 0 : 5; }) == 0);
}

TEST_CASE("order is what can be proved") {
  CHECK(0 <= n);
  CHECK(n < n + 1);
  CHECK_FALSE(0 < n);
  CHECK_FALSE(n <= m);
  CHECK_FALSE(n >= m);
  CHECK((n <=> m) == std::partial_ordering::unordered);
  CHECK(n / 2 <= n);
  CHECK(n / m <= n);
  CHECK(0 <= x % n);
  CHECK(0 <= x % (n + 1));
  CHECK(n <= 32 * Dim::ceil_div(n, 32));
  CHECK((x / 4 % 8).lower_bound() == 0);
  CHECK((x / 4 % 8).upper_bound() == 7);
  CHECK((Dim::min(n, 10) * Dim::min(m, 3) / 4).upper_bound() == 7);
  CHECK_FALSE((n - m).lower_bound());
  CHECK(Dim::min(n, n + m) == n);
  CHECK(Dim::max(n, 0) == n);
  CHECK(Dim::min(n, m) == Dim::min(m, n));
  CHECK(Dim::max(Dim::max(n, m), n) == Dim::max(n, m));
}

TEST_CASE("random expressions agree with integer arithmetic") {
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    Sampler sampler(seed);
    const Sample sample = sampler.make(4);
    const auto [least, most] = std::ranges::minmax(sample.values);
    CAPTURE(seed, sample.dim);
    Sample substituted;
    for (int point = 0; point < Sample::points; ++point)
      substituted.values[point] = sampler.at(sample.dim, point).value();
    REQUIRE(substituted.values == sample.values);
    REQUIRE(sample.dim.lower_bound().value_or(least) <= least);
    REQUIRE(sample.dim.upper_bound().value_or(most) >= most);
    REQUIRE(Dim::parse(to_string(sample.dim)) == sample.dim);
  }
}

TEST_CASE("sizes as text") {
  CHECK(to_string(1 + n * 2) == "2*n + 1");
  CHECK(to_string(n / 32) == "n floordiv 32");
  CHECK(to_string(-(n / 2)) == "-(n floordiv 2)");
  CHECK(to_string(n % 4) == "n - 4*(n floordiv 4)");
  // The order follows the names, not the order in which they were first seen.
  CHECK(to_string(Dim::symbol("late") * Dim::symbol("early") - Dim("$0")) == "early*late - $0");
  CHECK(fmt::format("{}", spec(f32, {"batch", 3})) == "f32[batch,3]");
  CHECK(Dim("max(n, m) - 2 * -(n + 1) mod 3") == Dim::max(n, m) - (-2 * (n + 1)) % 3);
  for (const char* name : {"it's", "2d", "mod", "a b", " a", "\\"})
    CHECK(Dim::parse(to_string(Dim::symbol(name))).name() == name);

  for (const char* text : {"", "n +", "(n", "n m", "min(n)", "n / 2", "''", "'n", "n mod 0", "mod",
                           "9223372036854775808"})
    CHECK_ERROR(Dim::parse(text), invalid_argument, "cannot read the size");
  CHECK_ERROR(Dim::parse(std::string(100000, '(')), invalid_argument, "too deep");
  std::string power = "1";
  for (int k = 0; k < 40; ++k) power += "*(a+b+i+j+m+n)";
  CHECK_ERROR(Dim::parse(power), invalid_argument, "more than 4096 terms");
}

TEST_CASE("threads intern the same expressions") {
  std::array<Dim, 4> sums;
  {
    std::vector<std::jthread> threads;
    threads.reserve(sums.size());
    for (Dim& sum : sums) {
      threads.emplace_back([&sum] {
        for (int k = 0; k < 20; ++k) sum += Dim::symbol("t" + std::to_string(k)) % 3;
      });
    }
  }
  CHECK(std::ranges::count(sums, sums[0]) == 4);
}

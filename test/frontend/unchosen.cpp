// What a function does not choose adds nothing to its gradient.
#include "checks.h"

#include <cmath>

using namespace top;
using test::doubles;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double missing = std::numeric_limits<double>::quiet_NaN();

Array number(double value) { return doubles({value})[0]; }

Array root_or_line(const Array& x) { return where(x > 0, sqrt(x), 3 * x); }

} // namespace

TEST_CASE("the other side of a where has no slope") {
  CHECK_CLOSE(grad(root_or_line)(number(-4)), number(3));
  CHECK_CLOSE(grad([](const Array& x) { return where(x == 0, 1, sin(x) / x); })(number(0)),
              number(0));
  const Array x = doubles({-4, 4, 0});
  const auto total = [](const Array& y) { return sum(square(root_or_line(y)) * y); };
  CHECK_CLOSE(jit(grad(total))(x), {432, 8, 0});
  CHECK_CLOSE(vmap(grad(root_or_line))(x), {3, 0.25, 3});
  CHECK_CLOSE(grad(checkpoint(total))(x), {432, 8, 0});
  const Array curvature = diag(doubles({-216, 2, 0}));
  CHECK_CLOSE(hessian(total)(x), curvature);
  CHECK_CLOSE(jacrev(grad(total))(x), curvature);
}

TEST_CASE("nor has what a maximum, a bound or an index passes over") {
  const Array origin = doubles({0, 0});
  CHECK_CLOSE(grad([](const Array& v) { return maximum(sqrt(sum(v * v)), 1e-10); })(origin),
              {0, 0});
  CHECK_CLOSE(grad([](const Array& v) { return sum(clip(log(v), -5, 5)); })(doubles({0, 2})),
              {0, 0.5});
  CHECK_CLOSE(grad([](const Array& v) { return max(log(v)); })(doubles({0, 2})), {0, 0.5});
  CHECK_CLOSE(grad([](const Array& v) { return sqrt(v)[1]; })(doubles({-1, 4})), {0, 0.25});
  const auto picked = [](const Array& p, const Array& labels) { return sum(take(log(p), labels)); };
  CHECK_CLOSE(jit(grad(picked))(doubles({0.5, 0, 0.25}), array({0, 2, 2})), {2, 0, 8});
}

TEST_CASE("a zero from arithmetic does not hide an infinite slope") {
  const auto is_one_or_nan = [](const Array& slope) {
    return std::isnan(slope.item<double>()) || slope.item<double>() == 1;
  };
  const auto cubed = [](const Array& x) { return pow(cbrt(x), 3); };
  CHECK(is_one_or_nan(grad(cubed)(number(0))));
  CHECK(is_one_or_nan(grad([&](const Array& x) { return where(x < 1, cubed(x), x); })(number(0))));
  CHECK(is_one_or_nan(grad([](const Array& x) { return logsumexp(log(x)); })(doubles({0, 1}))[0]));
  // An element that one use passes over still counts if another takes it.
  const auto twice = [](const Array& x) {
    const Array y = sqrt(x);
    return where(x > 0, y, 0) + where(x < 1, y, 0);
  };
  CHECK(grad(twice)(number(0)).item<double>() == infinity);
}

TEST_CASE("rows that are masked out may hold anything") {
  const Array x = reshape(doubles({1, 2, missing, missing, 3, -1}), {3, 2});
  const Array valid = array({true, false, true});
  const auto loss = [](const std::pair<Array, Array>& w, const Array& rows, const Array& mask) {
    const Array scores = matmul(tanh(matmul(rows, w.first)), w.second);
    return sum(where(mask, square(scores - 1), 0));
  };
  const std::pair weights{reshape(doubles({0.1, 0.2, -0.3, 0.4}), {2, 2}), doubles({0.5, -2})};
  const auto slopes = jit(grad(loss))(weights, x, valid);
  const auto expected = grad(loss)(weights, take(x, array({0, 2}), 0), array({true, true}));
  CHECK_CLOSE(slopes.first, expected.first);
  CHECK_CLOSE(slopes.second, expected.second);
}

TEST_CASE("choices hold across the edges of loops and branches") {
  const auto by_cond = [](const Array& x) {
    const Array y = sqrt(x);
    return cond(x > 0, [&] { return Array(y); }, [&] { return 3 * x; });
  };
  CHECK_CLOSE(jit(grad(by_cond))(number(-4)), number(3));
  CHECK_CLOSE(jit(grad(by_cond))(number(4)), number(0.25));

  // The square root is the same at each step, so it leaves the loop.
  const auto inside = [](const Array& p) {
    const auto step = [&](const Array& total, const Array& t) {
      return std::pair{total + sum(where(p > t, sqrt(p), p)), none};
    };
    return scan(step, number(0), doubles({0, 1, 9})).first;
  };
  CHECK_CLOSE(jit(grad(inside))(doubles({-1, 4})), {3, 1.5});

  const auto roots = [](const Array& x) {
    return fori_loop(0, 2, [](const Array&, const Array& y) { return sqrt(y); }, x);
  };
  const auto outside = [&](const Array& x) { return sum(where(x > 0, roots(x), x)); };
  CHECK_CLOSE(jit(grad(outside))(doubles({-1, 16})), {1, 1.0 / 32});
  const auto until = [](const Array& x) {
    const auto test = [](const std::pair<Array, Array>& s) { return s.first < 2; };
    const auto step = [](const std::pair<Array, Array>& s) {
      return std::pair{s.first + 1, sqrt(s.second)};
    };
    return sum(where(x > 0, while_loop(test, step, std::pair{number(0), x}).second, x));
  };
  CHECK_CLOSE(jit(grad(until))(doubles({-1, 16})), {1, 1.0 / 32});

  // The steps after the first make NaN, and only the first is kept.
  const auto early = [](const Array& x) {
    const auto step = [](const Array& y, const Array&) { return std::pair{log(y), log(y)}; };
    const Array ys = scan(step, x, zeros({3})).second;
    return sum(where(isnan(ys), 0, ys));
  };
  CHECK_CLOSE(jit(grad(early))(number(0.5)), number(2));

  const auto solved = [](const Array& x) {
    return where(x != 0, sum(linalg::solve(x * eye(2, f64), doubles({1, 1}))), 5 * x);
  };
  CHECK_CLOSE(jit(grad(solved))(number(0)), number(5));
}

TEST_CASE("a hidden Markov model with forbidden moves has a gradient") {
  // State 2 cannot be reached before the third step.
  const Array allowed =
      reshape(doubles({0, 0, -infinity, -infinity, 0, 0, -infinity, -infinity, 0}), {3, 3});
  const Array emitted =
      reshape(log(doubles({0.5, 0.2, 0.1, 0.3, 0.6, 0.2, 0.1, 0.4, 0.7})), {3, 3});
  const auto likelihood = [&](const Array& moves, double impossible) {
    const Array log_moves = maximum(allowed, impossible) + moves;
    const auto step = [&](const Array& alpha, const Array& row) {
      return std::pair{logsumexp(expand_dims(alpha, 1) + log_moves, {0}) + row, none};
    };
    return logsumexp(scan(step, doubles({0, impossible, impossible}), emitted).first);
  };
  const Array moves = zeros({3, 3}, f64);
  CHECK_CLOSE(jit(grad([&](const Array& m) { return likelihood(m, -infinity); }))(moves),
              grad([&](const Array& m) { return likelihood(m, -1e4); })(moves));
  CHECK(logsumexp(doubles({-infinity, -infinity})).item<double>() == -infinity);
}

TEST_CASE("an element that is overwritten has no slope") {
  const auto ends_fixed = [](const Array& x) { return sum(sqrt(x).at(0).set(0).at(-1).set(0)); };
  CHECK_CLOSE(grad(ends_fixed)(doubles({-4, 4, -1})), doubles({0, 0.25, 0}));
  const auto by_indices = [](const Array& x, const Array& i) { return sum(sqrt(x).at(i).set(0)); };
  CHECK_CLOSE(jit(grad(by_indices))(doubles({-4, 4, -1}), array({0, 2})), doubles({0, 0.25, 0}));
}

TEST_CASE("a choice over a whole large carry is followed element by element") {
  const auto picked = [](const Array& x) {
    const auto step = [](const Array& carry, const Array& i) {
      return std::pair(4 * carry, where(carry >= 0, sqrt(carry), carry)[i + 1]);
    };
    return sum(scan(step, x, arange(2)).second);
  };
  const Array x = full({600}, 4.0, f64).at(0).set(0);
  CHECK_CLOSE(jit(grad(picked))(x), zeros({600}, f64).at(1).set(0.25).at(2).set(0.5));
}

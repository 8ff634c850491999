#include "library/expect.h"

#include <random>

using namespace top;
using namespace top::test;

namespace {

using Labels = Subscripts::Labels;

struct Network {
  std::vector<Labels> labels;
  std::vector<Shape> shapes;
  Labels result;

  [[nodiscard]] Subscripts subscripts() const { return {labels, result}; }
};

/// The fewest operations of any order that starts with `order`.
double cheapest(const Network& network, ContractionOrder& order) {
  const std::int64_t left = std::ssize(network.labels) - std::ssize(order);
  if (left == 1) return einsum_path(network.subscripts(), network.shapes, order).operations;
  double least = INFINITY;
  for (std::int64_t j = 1; j < left; ++j) {
    for (std::int64_t i = 0; i < j; ++i) {
      order.emplace_back(i, j);
      least = std::min(least, cheapest(network, order));
      order.pop_back();
    }
  }
  return least;
}

} // namespace

TEST_CASE("einsum takes Unicode and integer labels, and an order") {
  const Array a = ramp({2, 3}), b = ramp({3, 4}), c = ramp({4, 2});
  const Array expected = matmul(matmul(a, b), c);
  CHECK_CLOSE(einsum("αβ,β字,字𝛿", a, b, c), expected);
  CHECK_CLOSE(einsum({{{-1, 7}, {7, 1000}, {1000, 0}}, {-1, 0}}, a, b, c), expected);
  CHECK_CLOSE(einsum("ij,jk,kl->il", {a, b, c}, {{2, 0}, {0, 1}}), expected);

  const EinsumPath path = einsum_path("ij,jk,kl->il", {{100, 2}, {2, 100}, {100, 3}});
  CHECK(fmt::format("{}", path) == "2400 operations, and 300 elements in the largest product\n"
                                   "(1, 2)            1200  jk,kl->jl\n"
                                   "(0, 1)            1200  ij,jl->il");

  CHECK_FAILS(shape_mismatch, "'β' is 2", einsum("αβ,βγ", a, a));
  CHECK_FAILS(invalid_argument, "UTF-8", einsum("a\xff", a));
  CHECK_FAILS(invalid_argument, "'5' is in no operand", einsum({{{0, 1}}, {5}}, a));
  CHECK_FAILS(invalid_argument, "take 2 steps", einsum("ij,jk,kl", {a, b, c}, {{0, 1}}));
  CHECK_FAILS(invalid_argument, "step 1", einsum("ij,jk,kl", {a, b, c}, {{0, 1}, {0, 2}}));
}

TEST_CASE("few operands are contracted in the cheapest order") {
  std::mt19937 random(Catch::rngSeed());
  for (int trial = 0; trial < 20; ++trial) {
    Network network{std::vector<Labels>(5), std::vector<Shape>(5), {0, 1}};
    for (int label = 0; label < 7; ++label) {
      const int size = 2 + static_cast<int>(random() % 9);
      for (int holder = 0; holder < 2 + label % 2; ++holder) {
        const std::size_t operand = random() % 5;
        network.labels[operand].push_back(label);
        network.shapes[operand].emplace_back(size);
      }
    }
    ContractionOrder order;
    CHECK(einsum_path(network.subscripts(), network.shapes).operations == cheapest(network, order));
  }
}

TEST_CASE("a chain of 150 matrices costs what the textbook's recurrence gives") {
  constexpr int count = 150;
  const auto size = [](int i) { return 2 + (i * i * 37 + i * 11) % 59; };
  Network chain{.result = {0, count}};
  std::vector<std::vector<double>> least(count, std::vector<double>(count));
  for (int last = 0; last < count; ++last) {
    chain.labels.push_back({last, last + 1});
    chain.shapes.push_back({size(last), size(last + 1)});
    for (int first = last - 1; first >= 0; --first) {
      least[first][last] = INFINITY;
      for (int split = first + 1; split <= last; ++split) {
        least[first][last] =
            std::min(least[first][last], least[first][split - 1] + least[split][last] +
                                             2.0 * size(first) * size(split) * size(last + 1));
      }
    }
  }
  CHECK(einsum_path(chain.subscripts(), chain.shapes).operations <= least[0][count - 1]);
}

TEST_CASE("a network of 210 tensors counts the colourings of a ring of rungs") {
  // Each edge of a prism says that its two ends differ, and each end's label is in three tensors.
  constexpr int rungs = 70;
  std::vector<Labels> edges;
  for (int i = 0; i < rungs; ++i) {
    const int next = (i + 1) % rungs;
    edges.insert(edges.end(), {{i, next}, {rungs + i, rungs + next}, {i, rungs + i}});
  }
  const auto count = [&](const Array& edge) {
    return einsum({edges, {}}, Arrays(edges.size(), edge));
  };
  const Array differ = 1 - eye(3, f64);
  const auto [ways, slope] = value_and_grad(count)(differ);
  // The prism's chromatic polynomial at 3.
  CHECK_CLOSE(ways, std::vector{std::pow(3, rungs) + 2 * std::pow(2, rungs) + 1});
  CHECK_CLOSE(sum(slope * differ), ways * 3 * rungs);
}

// Few operands get the best order, by dynamic programming over their subsets. For many, greedy
// searches with noise propose trees, and the best of those are improved by solving small parts
// exactly, and by finding the best tree that keeps their leaves in the same sequence.
#include "library/linalg/contraction_order.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <queue>
#include <random>
#include <span>

namespace top::detail {
namespace {

constexpr int max_exact = 14;     // Operands; the search takes 3^n steps.
constexpr int max_in_part = 8;    // Subtrees that one local improvement rearranges.
constexpr int max_sequence = 400; // Operands; the search takes n^3 / 6 steps.
constexpr int greedy_trials = 32;
constexpr int improved_trials = 3;
constexpr int max_sweeps = 6;
constexpr double infinity = std::numeric_limits<double>::infinity();

/// A label of a tensor, and how many of the operands behind the tensor have it.
struct Leg {
  int label, count;
};

struct Node {
  std::vector<Leg> legs;
  double size = 1;
  double cost = 0; ///< Of its own step.
  int left = -1, right = -1;
};

/// The cost of a step, from the size of its result and the number of terms in each element.
double step_cost(double size, double terms) { return terms > 1.5 ? 2 * size * terms : size; }

/// A binary tree over the operands, which are its first nodes. Nodes that are replaced stay unused.
class Order {
public:
  explicit Order(const Network& network)
      : network_(&network), uses_(network.in_result.begin(), network.in_result.end()) {
    for (const std::vector<int>& labels : network.operands) {
      Node& leaf = nodes_.emplace_back();
      for (const int label : labels) {
        leaf.legs.push_back({label, 1});
        leaf.size *= network.sizes[label];
        ++uses_[label];
      }
    }
  }

  [[nodiscard]] double cost() const {
    double total = 0;
    for (const int node : below(root_)) total += nodes_[node].cost;
    return total;
  }

  [[nodiscard]] Steps steps() const {
    Steps all;
    std::vector<int> numbers(nodes_.size());
    for (const int node : below(root_)) {
      numbers[node] = is_leaf(node) ? node : operand_count() + static_cast<int>(all.size());
      if (!is_leaf(node)) all.emplace_back(numbers[nodes_[node].left], numbers[nodes_[node].right]);
    }
    return all;
  }

  void build_exactly() { root_ = best_of(operands()); }
  void build_in_sequence() { root_ = best_in_sequence(operands()); }

  /// Greedy search: each step contracts the two tensors with a common label that minimise
  /// size(result) - `weight` * (size(a) + size(b)), with Gumbel noise scaled by `temperature`.
  void build_greedily(double weight, double temperature, std::mt19937_64& random) {
    using Candidate = std::tuple<double, int, int>;
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    std::vector<std::vector<int>> holders(uses_.size());
    std::vector<bool> live(2 * nodes_.size());
    const auto enter = [&](int node) {
      // Where many tensors share a label, only the most recent are candidates for a new one.
      constexpr std::size_t max_neighbours = 24;
      for (const Leg leg : nodes_[node].legs) {
        if (network_->in_result[leg.label]) continue;
        std::vector<int>& others = holders[leg.label];
        std::erase_if(others, [&](int other) { return !live[other]; });
        for (const int other : std::span(others).last(std::min(others.size(), max_neighbours))) {
          const double growth =
              joined(other, node).size - weight * (nodes_[other].size + nodes_[node].size);
          const double uniform = (static_cast<double>(random() >> 12) + 0.5) * 0x1p-52;
          const double score = std::copysign(std::log1p(std::abs(growth)), growth);
          candidates.emplace(score + temperature * std::log(-std::log(uniform)), other, node);
        }
        others.push_back(node);
      }
      live[node] = true;
    };
    for (const int operand : operands()) enter(operand);
    while (!candidates.empty()) {
      const auto [score, a, b] = candidates.top();
      candidates.pop();
      if (!live[a] || !live[b]) continue;
      live[a] = live[b] = false;
      enter(add(a, b));
    }
    // The remaining tensors form outer products, which are cheapest from the smallest up.
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      if (live[node]) candidates.emplace(nodes_[node].size, node, 0);
    }
    while (true) {
      root_ = std::get<1>(candidates.top());
      candidates.pop();
      if (candidates.empty()) return;
      const int product = add(root_, std::get<1>(candidates.top()));
      candidates.pop();
      candidates.emplace(nodes_[product].size, product, 0);
    }
  }

  void improve() {
    for (int sweep = 0; sweep < max_sweeps; ++sweep) {
      const double before = cost();
      improve_parts(before);
      if (operand_count() <= max_sequence) {
        std::vector<int> leaves = below(root_);
        std::erase_if(leaves, [&](int node) { return !is_leaf(node); });
        const double old_cost = cost();
        const int old_root = std::exchange(root_, best_in_sequence(leaves));
        if (!(cost() < old_cost)) root_ = old_root;
      }
      if (cost() > 0.99 * before) return;
    }
  }

private:
  [[nodiscard]] int operand_count() const { return static_cast<int>(network_->operands.size()); }
  [[nodiscard]] bool is_leaf(int node) const { return node < operand_count(); }
  [[nodiscard]] std::vector<int> operands() const {
    std::vector<int> all(operand_count());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  /// The nodes of a subtree, each after its children, and the leaves from left to right.
  [[nodiscard]] std::vector<int> below(int root) const {
    std::vector<int> all;
    for (std::vector<int> pending{root}; !pending.empty();) {
      const int node = all.emplace_back(pending.back());
      pending.pop_back();
      if (!is_leaf(node)) pending.insert(pending.end(), {nodes_[node].left, nodes_[node].right});
    }
    std::ranges::reverse(all);
    return all;
  }

  [[nodiscard]] Node joined(int a, int b) const {
    std::vector<Leg> both;
    both.reserve(nodes_[a].legs.size() + nodes_[b].legs.size());
    std::ranges::merge(nodes_[a].legs, nodes_[b].legs, std::back_inserter(both), {}, &Leg::label,
                       &Leg::label);
    Node node{.left = a, .right = b};
    double terms = 1;
    for (std::size_t i = 0; i < both.size(); ++i) {
      Leg leg = both[i];
      if (i + 1 < both.size() && both[i + 1].label == leg.label) leg.count += both[++i].count;
      const bool stays = leg.count < uses_[leg.label];
      (stays ? node.size : terms) *= network_->sizes[leg.label];
      if (stays) node.legs.push_back(leg);
    }
    node.cost = step_cost(node.size, terms);
    return node;
  }

  int add(int a, int b) {
    nodes_.push_back(joined(a, b));
    return static_cast<int>(nodes_.size()) - 1;
  }

  /// Builds the cheapest tree over a few nodes, by dynamic programming over their subsets. A step's
  /// contracted size is the product of the sizes summed within its subset, divided by those that
  /// its two halves have already summed.
  int best_of(const std::vector<int>& parts) {
    struct Subset {
      double size = 1, summed = 1, cost = 0;
      unsigned half = 0;
    };
    struct Holders {
      unsigned parts = 0;
      int count = 0;
    };
    std::vector<int> labels;
    std::vector<Holders> holders(uses_.size());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      for (const Leg leg : nodes_[parts[i]].legs) {
        if (holders[leg.label].count == 0) labels.push_back(leg.label);
        holders[leg.label].parts |= 1U << i;
        holders[leg.label].count += leg.count;
      }
    }
    std::vector<Subset> subsets(std::size_t{1} << parts.size());
    for (unsigned set = 1; set < subsets.size(); ++set) {
      Subset& own = subsets[set];
      for (const int label : labels) {
        const auto [in, count] = holders[label];
        if ((in & set) == 0) continue;
        (count == uses_[label] && (in & ~set) == 0 ? own.summed : own.size) *=
            network_->sizes[label];
      }
      const unsigned rest = set & (set - 1);
      for (unsigned half = rest; half != 0; half = (half - 1) & rest) {
        const Subset &a = subsets[half], &b = subsets[set ^ half];
        if (own.half != 0 && a.cost + b.cost >= own.cost) continue;
        const double cost = a.cost + b.cost + step_cost(own.size, own.summed / a.summed / b.summed);
        if (own.half != 0 && !(cost < own.cost)) continue;
        own.cost = cost;
        own.half = half;
      }
    }
    const std::function<int(unsigned)> build = [&](unsigned set) {
      const unsigned half = subsets[set].half;
      if (half == 0) return parts[std::countr_zero(set)];
      const int first = build(set ^ half);
      return add(first, build(half));
    };
    return build(static_cast<unsigned>(subsets.size()) - 1);
  }

  /// Builds the cheapest tree whose leaves are in this sequence, which is exact for a matrix chain.
  int best_in_sequence(const std::vector<int>& leaves) {
    struct Stretch {
      double size = 1, log_summed = 0, cost = 0;
      int split = 0; ///< Where its right half starts.
    };
    const int count = static_cast<int>(leaves.size());
    std::vector<std::vector<Stretch>> stretches(count, std::vector<Stretch>(count));
    for (int first = count - 1; first >= 0; --first) {
      std::vector<int> seen(uses_.size());
      double log_touched = 0, log_summed = 0;
      for (int last = first; last < count; ++last) {
        for (const Leg leg : nodes_[leaves[last]].legs) {
          const double log_size = std::log(network_->sizes[leg.label]);
          if (seen[leg.label]++ == 0) log_touched += log_size;
          if (seen[leg.label] == uses_[leg.label]) log_summed += log_size;
        }
        Stretch& own = stretches[first][last];
        own = {std::exp(log_touched - log_summed), log_summed, last == first ? 0 : infinity, last};
        for (int split = last; split > first; --split) {
          const Stretch &a = stretches[first][split - 1], &b = stretches[split][last];
          if (a.cost + b.cost + own.size >= own.cost) continue;
          const double terms = std::exp(log_summed - a.log_summed - b.log_summed);
          const double cost = a.cost + b.cost + step_cost(own.size, terms);
          if (cost >= own.cost) continue;
          own.cost = cost;
          own.split = split;
        }
      }
    }
    const std::function<int(int, int)> build = [&](int first, int last) {
      if (first == last) return leaves[first];
      const int split = stretches[first][last].split;
      const int left = build(first, split - 1);
      return add(left, build(split, last));
    };
    return build(0, count - 1);
  }

  /// Rearranges the costliest steps under each node in the best way.
  void improve_parts(double total) {
    for (const int top : below(root_)) {
      if (is_leaf(top)) continue;
      std::vector<int> parts{top};
      double cost = 0;
      while (std::ssize(parts) < max_in_part) {
        int& next = *std::ranges::max_element(parts, {}, [&](int n) { return nodes_[n].cost; });
        if (is_leaf(next)) break;
        const Node& opened = nodes_[next];
        cost += opened.cost;
        next = opened.left;
        parts.push_back(opened.right);
      }
      if (parts.size() < 3 || cost < 1e-5 * total) continue;
      const int best = best_of(parts);
      nodes_[top] = nodes_[best];
    }
  }

  const Network* network_;
  std::vector<int> uses_; ///< For each label, the operands that have it, and one for the result.
  std::vector<Node> nodes_;
  int root_ = 0;
};

} // namespace

Steps choose_order(const Network& network) {
  const Order empty(network);
  std::vector<Order> orders(1, empty);
  if (std::ssize(network.operands) <= max_exact) {
    orders[0].build_exactly();
    return orders[0].steps();
  }
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a program must compile the same each time.
  std::mt19937_64 random(0);
  orders[0].build_greedily(1, 0, random);
  for (int trial = 1; trial < greedy_trials; ++trial) {
    const double weight = std::ldexp(0.5, trial % 4), temperature = std::ldexp(1, -trial / 4);
    orders.emplace_back(empty).build_greedily(weight, temperature, random);
  }
  if (std::ssize(network.operands) <= max_sequence) orders.emplace_back(empty).build_in_sequence();

  std::vector<std::pair<double, std::size_t>> ranking;
  ranking.reserve(orders.size());
  for (const Order& order : orders) ranking.emplace_back(order.cost(), ranking.size());
  std::ranges::sort(ranking);
  ranking.resize(improved_trials);
  for (auto& [cost, index] : ranking) {
    orders[index].improve();
    cost = orders[index].cost();
  }
  return orders[std::ranges::min(ranking).second].steps();
}

} // namespace top::detail

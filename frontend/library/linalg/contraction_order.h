// Choosing the order in which to contract a network of tensors, two at a time.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace top::detail {

/// Labels are numbered from zero. A label that is not in the result is in several operands.
struct Network {
  std::vector<std::vector<int>> operands; ///< The labels of each, ascending.
  std::vector<double> sizes;              ///< Of each label, and at least 1.
  std::vector<bool> in_result;
};

/// Each step contracts two tensors. They are numbered as the operands, then as the steps' results.
using Steps = std::vector<std::pair<int, int>>;

/// The same for the same network. It minimises the operations: for each step the product of the
/// sizes of its labels, doubled if it sums over any.
Steps choose_order(const Network& network);

} // namespace top::detail

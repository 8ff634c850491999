#include "kernel/kernel.h"

namespace top::codegen {

std::vector<const Node*> nodesOf(const NodePool& pool, llvm::ArrayRef<const Node*> roots,
                                 const Forwarded& forwarded) {
  std::vector<const Node*> order;
  llvm::DenseSet<const Node*> seen;
  // The flag is set once the node's operands are on the stack above it.
  llvm::SmallVector<std::pair<const Node*, bool>> stack;
  for (const Node* root : llvm::reverse(roots))
    if (root != nullptr) stack.emplace_back(root, false);
  while (!stack.empty()) {
    const auto [node, expanded] = stack.pop_back_val();
    if (expanded) {
      order.push_back(node);
    } else if (const Node* source = forwarded.lookup(node)) {
      stack.emplace_back(source, false);
    } else if (seen.insert(node).second) {
      stack.emplace_back(node, true);
      for (const Node* data : pool.nodesIn(node->index)) stack.emplace_back(data, false);
      for (const Node* operand : llvm::reverse(node->operands)) stack.emplace_back(operand, false);
    }
  }
  return order;
}

std::vector<const Node*> Nest::nodes(const NodePool& pool) const {
  llvm::SmallVector<const Node*> roots;
  if (const auto* ordering = std::get_if<Ordering>(&structure)) roots.push_back(ordering->less);
  roots.push_back(runKey);
  for (const Output& output : outputs) {
    roots.append({output.guard, output.value});
    roots.append(pool.nodesIn(output.index));
  }
  return nodesOf(pool, roots, forwarded);
}

LoopSet reducedLoops(const Nest& nest, const Output& output, const NodePool& pool) {
  if (output.kind != Output::Kind::reduce) return 0;
  return (only(nest.extents.size()) - 1) & ~pool.loopsOf(output.index);
}

} // namespace top::codegen

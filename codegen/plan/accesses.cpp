#include "plan/accesses.h"

namespace top::codegen {

void AxisLoops::add(llvm::ArrayRef<Dim> index) {
  AxisLoops access;
  access.seen_ = true;
  for (const Dim subscript : index)
    access.loops_.push_back(numberOf(Family::loop, subscript).value_or(none));
  add(access);
}

void AxisLoops::add(const AxisLoops& other) {
  if (!seen_) {
    *this = other;
    return;
  }
  for (auto [mine, theirs] : llvm::zip(loops_, other.loops_))
    if (mine != theirs) mine = none;
}

llvm::SmallVector<unsigned, 4> AxisLoops::leadingAxes() const {
  llvm::SmallVector<unsigned, 4> axes;
  for (;;) {
    const unsigned* found = llvm::find(loops_, axes.size());
    if (found == loops_.end()) return axes;
    axes.push_back(found - loops_.begin());
  }
}

Accesses accessesOf(const Kernel& kernel, const NodePool& pool) {
  Accesses accesses;
  for (const Nest& nest : kernel.nests) {
    for (const Output& output : nest.outputs) accesses[output.array].add(output.index);
    for (const Node* node : nest.nodes(pool))
      if (node->isLoad()) accesses[node->array].add(node->index);
  }
  return accesses;
}

} // namespace top::codegen

// Nests of one kernel that have the same loops become one, whose values pass in registers. Its size
// is limited, since registers run out, and LLVM's time on a block grows faster than its length.
#include "plan/accesses.h"
#include "plan/plan.h"
#include "plan/reuse.h"

namespace top::codegen {
namespace {

struct Merged {
  Nest nest;
  size_t size = 0;
};

/// Whether an iteration writes only elements of its own, or combines in any order.
bool isMergeable(const Nest& nest, llvm::ArrayRef<const Node*> nodes) {
  return nest.isPlain() && !nest.blocks && nest.sequential == 0 &&
         llvm::none_of(nodes, [](const Node* node) { return node->kind == Node::Kind::reload; }) &&
         llvm::none_of(nest.outputs, [](const Output& output) { return output.guard != nullptr; });
}

void mergeWithin(Kernel& kernel, const NodePool& pool, size_t mostNodes) {
  std::vector<Merged> merged;
  for (Nest& nest : kernel.nests) {
    const std::vector<const Node*> nodes = nest.nodes(pool);
    const bool mergeable = isMergeable(nest, nodes);
    // The earliest nest that this one may run with, looking back until one that it must follow.
    Merged* host = nullptr;
    llvm::SmallVector<std::pair<const Node*, const Node*>> forwarded;
    for (Merged& earlier : llvm::reverse(merged)) {
      if (!mergeable) break;
      bool follows = false, blocked = false;
      llvm::SmallVector<std::pair<const Node*, const Node*>> passed;
      for (const Output& output : earlier.nest.outputs) {
        if (!output.array.getDefiningOp<ir::ConcatenateOp>())
          blocked |=
              llvm::any_of(nest.outputs, [&](auto& own) { return own.array == output.array; });
        for (const Node* node : nodes) {
          if (node->array != output.array) continue;
          follows = true;
          blocked |= !output.definesArray || node->index != output.index;
          passed.emplace_back(node, output.value);
        }
      }
      if (!blocked && earlier.nest.extents == nest.extents &&
          earlier.size + nodes.size() <= mostNodes) {
        host = &earlier;
        forwarded = passed;
      }
      if (follows || blocked) break;
    }
    if (host == nullptr) {
      merged.push_back({std::move(nest), mergeable ? nodes.size() : mostNodes + 1});
      continue;
    }
    host->size += nodes.size();
    host->nest.forwarded.insert_range(forwarded);
    llvm::append_range(host->nest.outputs, nest.outputs);
  }
  kernel.nests.clear();
  for (Merged& each : merged) kernel.nests.push_back(std::move(each.nest));
}

void findLocals(Step& step, const llvm::DenseMap<mlir::Value, int>& users, const NodePool& pool) {
  Kernel& kernel = step.kernel;
  llvm::DenseSet<mlir::Value> loaded;
  for (const Nest& nest : kernel.nests)
    for (const Node* node : nest.nodes(pool))
      if (node->isLoad()) loaded.insert(node->array);
  const Accesses accesses = accessesOf(kernel, pool);

  step.captures.remove_if([&](mlir::Value array) { return step.writes.contains(array); });
  step.writes.remove_if([&](mlir::Value array) {
    if (users.lookup(array) > 1) return false;
    llvm::SmallVector<unsigned, 4> axes = accesses.lookup(array).leadingAxes();
    if (axes.size() < kernel.tiledLoops || kernel.nests.empty()) return false;
    if (!loaded.contains(array))
      for (Nest& nest : kernel.nests)
        for (Output& output : nest.outputs)
          if (output.array == array && output.definesArray) {
            output.kind = Output::Kind::temporary;
            output.definesArray = false;
            return true;
          }
    axes.truncate(kernel.tiledLoops);
    kernel.locals.push_back({array, std::move(axes)});
    return true;
  });
}

} // namespace

void mergeNests(BlockPlan& plan, const NodePool& pool, const Machine& machine) {
  llvm::DenseMap<mlir::Value, int> users;
  for (const Step& step : plan.steps) {
    llvm::SmallSetVector<mlir::Value, 4> touched = step.writes;
    touched.insert_range(step.reads());
    for (const mlir::Value array : touched) ++users[array];
  }
  for (const mlir::Value array : plan.block->getTerminator()->getOperands()) ++users[array];

  for (Step& step : plan.steps) {
    for (BlockPlan& region : step.regions) mergeNests(region, pool, machine);
    if (step.kind != Step::Kind::kernel) continue;
    if (step.kernel.nests.size() > 1) mergeWithin(step.kernel, pool, machine.maxMergedNodes);
    findLocals(step, users, pool);
    findReuse(step, pool);
  }
}

} // namespace top::codegen

#include "plan/plan.h"

#include "kernel/elements.h"
#include "kernel/nests.h"
#include "plan/group.h"
#include "plan/merge.h"
#include "plan/stored.h"

namespace top::codegen {
namespace {

/// LLVM's time on a function grows faster than its length, so long blocks are cut into parts.
constexpr double longestPart = 3000;
/// No larger nest becomes part of the host function.
constexpr double mostInlinedElements = 1000;

class Planner {
public:
  Planner(mlir::func::FuncOp function, NodePool& pool, bool forGpu)
      : pool_(pool), forGpu_(forGpu), stored_(chooseStored(function, forGpu)) {}

  BlockPlan plan(mlir::Block& block) {
    std::vector<Step> steps;
    for (mlir::Operation& op : block.without_terminator())
      if (op.getNumResults() == 0 || stored_.contains(op.getResult(0))) addSteps(&op, steps);
    BlockPlan result{&block, groupIntoKernels(std::move(steps), pool_, forGpu_)};
    finishKernels(result, pool_);
    divide(result);
    return result;
  }

private:
  [[nodiscard]] double sizeOf(const Step& step) const {
    constexpr double callSize = 8, unrolled = 8;
    double size = callSize;
    for (const BlockPlan& region : step.regions) size += region.size;
    for (const Nest& nest : step.kernel.nests) {
      const double elements = estimate(product(nest.extents));
      if (elements > mostInlinedElements) continue;
      for (const Node* node : nest.nodes(pool_))
        size += costOf(*node) * std::min(elements, unrolled);
    }
    return size;
  }

  void divide(BlockPlan& plan) const {
    double partSize = 0;
    for (const Step& step : plan.steps) {
      const double size = sizeOf(step);
      if (plan.parts.empty() || partSize + size > longestPart) {
        plan.parts.push_back(0);
        partSize = 0;
      }
      ++plan.parts.back();
      partSize += size;
      plan.size += size;
    }
    if (plan.size <= 2 * longestPart)
      plan.parts.clear();
    else
      plan.size = static_cast<double>(plan.parts.size());
  }

  [[nodiscard]] bool isAlias(mlir::Operation* op) const {
    if (llvm::isa<ir::BarrierOp>(op)) return true;
    return llvm::isa<ir::ReshapeOp, ir::BitcastOp>(op) && stored_.contains(op->getOperand(0)) &&
           itemsize(storageDtype(op->getResult(0))) <= itemsize(storageDtype(op->getOperand(0)));
  }

  void addSteps(mlir::Operation* op, std::vector<Step>& steps) {
    if (isAlias(op) || ir::has<ir::trait::RunsOnHost>(op) ||
        (llvm::isa<ir::ConstantOp>(op) && !isInlinable(op))) {
      Step step{.kind = isAlias(op) ? Step::Kind::alias : Step::Kind::host, .op = op};
      step.writes.insert_range(op->getResults());
      for (mlir::Region& region : op->getRegions()) {
        step.regions.push_back(plan(region.front()));
        addCaptures(step, step.regions.back());
      }
      steps.push_back(std::move(step));
      return;
    }

    std::vector<Nest> nests = nestsOf(op, pool_, stored_, forGpu_);
    const bool inPlace = llvm::any_of(updatedOperands(op),
                                      [&](mlir::Value array) { return stored_.contains(array); });
    // Results that no nest writes are empty, but still need an address.
    if (inPlace || nests.empty()) {
      Step step{.kind = inPlace ? Step::Kind::update : Step::Kind::kernel, .op = op};
      step.writes.insert_range(op->getResults());
      for (const mlir::Value array : updatedOperands(op))
        step.updated.push_back(stored_.contains(array) ? array : nullptr);
      // With one nest the kernel can be tiled as that nest allows.
      step.kernel.depth = nests.size() == 1 ? nests[0].parallelDepth : 0;
      for (Nest& nest : nests) addNest(step, std::move(nest));
      steps.push_back(std::move(step));
      return;
    }
    for (Nest& nest : nests) {
      steps.emplace_back().kernel.depth = nest.parallelDepth;
      addNest(steps.back(), std::move(nest));
    }
  }

  void addNest(Step& step, Nest nest) {
    for (const Output& output : nest.outputs) step.writes.insert(output.array);
    for (const Node* node : nest.nodes(pool_))
      if (node->kind == Node::Kind::load) step.captures.insert(node->array);
    step.kernel.nests.push_back(std::move(nest));
  }

  static void addCaptures(Step& step, const BlockPlan& region) {
    const auto add = [&](mlir::Value value) {
      if (value.getParentBlock() != region.block) step.captures.insert(value);
    };
    for (const Step& inner : region.steps) llvm::for_each(inner.reads(), add);
    llvm::for_each(region.block->getTerminator()->getOperands(), add);
  }

  NodePool& pool_;
  bool forGpu_;
  llvm::DenseSet<mlir::Value> stored_;
};

} // namespace

llvm::SmallVector<mlir::Value> Step::reads() const {
  llvm::SmallVector<mlir::Value> values(captures.getArrayRef());
  if (kind == Kind::alias || kind == Kind::host) llvm::append_range(values, op->getOperands());
  for (const mlir::Value array : updated)
    if (array) values.push_back(array);
  return values;
}

BlockPlan planFunction(mlir::func::FuncOp function, NodePool& pool, const GpuTarget* gpu) {
  return Planner(function, pool, gpu != nullptr).plan(function.front());
}

} // namespace top::codegen

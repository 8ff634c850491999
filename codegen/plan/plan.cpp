#include "plan/plan.h"

#include "kernel/elements.h"
#include "kernel/nests.h"
#include "plan/materialize.h"
#include "plan/order.h"

namespace top::codegen {
namespace {

class Planner {
public:
  Planner(mlir::func::FuncOp function, NodePool& pool, const Machine& machine)
      : pool_(pool), machine_(machine), materialized_(chooseMaterialized(function, machine)) {}

  BlockPlan plan(mlir::Block& block) {
    std::vector<Step> steps;
    for (mlir::Operation& op : block.without_terminator())
      if (op.getNumResults() == 0 || materialized_.contains(op.getResult(0))) addSteps(&op, steps);
    readBeforeOverwriting(steps, machine_);
    return {&block, std::move(steps)};
  }

private:
  [[nodiscard]] bool isAlias(mlir::Operation* op) const {
    if (llvm::isa<ir::BarrierOp>(op)) return true;
    if (!llvm::isa<ir::ReshapeOp, ir::BitcastOp>(op) || !materialized_.contains(op->getOperand(0)))
      return false;
    // Parts of a byte each need a byte of their own.
    const int from = dtypes::bits(storageDtype(op->getOperand(0)));
    const int to = dtypes::bits(storageDtype(op->getResult(0)));
    return to == from || (to >= 8 && to < from);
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

    std::vector<Nest> nests = nestsOf(op, pool_, materialized_, machine_);
    const bool inPlace = llvm::any_of(
        updatedOperands(op), [&](mlir::Value array) { return materialized_.contains(array); });
    // Results that no nest writes are empty, but still need an address.
    if (inPlace || nests.empty()) {
      Step step{.kind = inPlace ? Step::Kind::update : Step::Kind::kernel, .op = op};
      step.writes.insert_range(op->getResults());
      for (const mlir::Value array : updatedOperands(op))
        step.updated.push_back(materialized_.contains(array) ? array : nullptr);
      // With one nest the kernel can be tiled as that nest allows.
      step.kernel.tiledLoops = nests.size() == 1 ? nests[0].parallelLoops : 0;
      for (Nest& nest : nests) addNest(step, std::move(nest));
      steps.push_back(std::move(step));
      return;
    }
    for (Nest& nest : nests) {
      steps.emplace_back().kernel.tiledLoops = nest.parallelLoops;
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
  const Machine& machine_;
  llvm::DenseSet<mlir::Value> materialized_;
};

} // namespace

llvm::SmallVector<mlir::Value> Step::reads() const {
  llvm::SmallVector<mlir::Value> values(captures.getArrayRef());
  if (kind == Kind::alias || kind == Kind::host) llvm::append_range(values, op->getOperands());
  for (const mlir::Value array : updated)
    if (array) values.push_back(array);
  return values;
}

BlockPlan materialize(mlir::func::FuncOp function, NodePool& pool, const Machine& machine) {
  return Planner(function, pool, machine).plan(function.front());
}

void numberKernels(BlockPlan& plan, std::vector<const Kernel*>& kernels) {
  for (Step& step : plan.steps) {
    if (!step.kernel.isEmpty()) {
      step.kernel.number = kernels.size();
      kernels.push_back(&step.kernel);
    }
    for (BlockPlan& region : step.regions) numberKernels(region, kernels);
  }
}

} // namespace top::codegen

// Brings collectives into the forms that StableHLO has.
#include "stablehlo/export/export.h"
#include "stablehlo/support.h"

#include <top/ir/collectives.h>
#include <top/ir/diagnostics.h>

#include <llvm/ADT/DenseSet.h>

namespace top::ir::hlo {
namespace {

using Kind = CollectiveKind;

/// The number of replicas that the ops ask for, or that their groups imply, or 0.
int64_t replicasOf(llvm::ArrayRef<CollectiveOp> ops) {
  int64_t stated = 0, implied = 0;
  for (CollectiveOp op : ops) {
    const Collective collective = Collective::of(op);
    if (collective.replicas > maxDevices ||
        (stated > 0 && collective.replicas > 0 && collective.replicas != stated))
      fail(op.getLoc(), ErrorKind::unsupported,
           "StableHLO cannot run this op on {} replicas, beside the others", collective.replicas);
    stated = std::max(stated, collective.replicas);
    for (const AxesRef group : collective.groups)
      implied = std::max(implied, *llvm::max_element(group) + 1);
  }
  return stated > 0 ? stated : implied;
}

/// StableHLO's `all_reduce` leaves no replica out, so those get groups of their own, and zeros.
Values lower(Builder& b, CollectiveOp op, int64_t replicas) {
  Collective collective = Collective::of(op);
  if (collective.kind == Kind::replicated) return op.getInputs();
  if (collective.groups.empty() && collective.kind != Kind::permute && replicas > 0)
    collective.groups = {axesBetween(0, replicas)};
  Axes outside;
  if (collective.kind == Kind::all_reduce) {
    llvm::DenseSet<int64_t> inside;
    for (const AxesRef group : collective.groups) inside.insert_range(group);
    for (int64_t id = 0; id < std::min(replicas, maxDevices); ++id)
      if (!inside.contains(id)) outside.push_back(id);
    for (const int64_t id : outside) collective.groups.push_back({id});
  }
  // Its variadic ops need a single dtype, and XLA merges them again.
  Values results;
  for (const mlir::Value input : op.getInputs()) {
    const Val result = b(collective.build(b, input).front());
    results.push_back(
        outside.empty() ? result : b.select(isReplicaAmong(b, outside), result.like(0), result));
  }
  return results;
}

std::string matrixOf(const Collective& collective) {
  if (collective.groups.empty())
    return fmt::format("dense<> : tensor<0x{}xi64>", collective.kind == Kind::permute ? 2 : 0);
  size_t width = 0;
  for (const AxesRef group : collective.groups) width = std::max(width, group.size());
  const auto rows = llvm::map_to_vector(collective.groups, [&](Axes group) {
    group.resize(width, -1);
    return fmt::format("[{}]", fmt::join(group, ", "));
  });
  return fmt::format("dense<[{}]> : tensor<{}x{}xi64>", llvm::join(rows, ", "), rows.size(), width);
}

} // namespace

void restrictCollectives(mlir::ModuleOp module) {
  llvm::SmallVector<CollectiveOp> ops;
  module.walk([&](CollectiveOp op) { ops.push_back(op); });
  const int64_t replicas = replicasOf(ops);
  for (CollectiveOp op : ops) {
    Builder b(op.getLoc(), op);
    op->replaceAllUsesWith(lower(b, op, replicas));
    op.erase();
  }
  if (replicas > 0)
    module->setAttr(replicasAttribute,
                    mlir::Builder(module.getContext()).getI64IntegerAttr(replicas));
}

std::string propertiesOf(CollectiveOp op) {
  const Collective collective = Collective::of(op);
  if (collective.kind == Kind::permute) return "source_target_pairs = " + matrixOf(collective);
  std::string groups = "replica_groups = " + matrixOf(collective);
  if (collective.kind == Kind::all_gather) return "all_gather_dim = 0 : i64, " + groups;
  if (collective.kind == Kind::reduce_scatter) return groups + ", scatter_dimension = 0 : i64";
  if (collective.kind != Kind::all_to_all) return groups;
  return fmt::format("concat_dimension = 0 : i64, {}, split_count = {} : i64, "
                     "split_dimension = 0 : i64",
                     groups, collective.groupSize());
}

} // namespace top::ir::hlo

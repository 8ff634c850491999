// Everything under a trace is recorded, so that it can be fused. An array that depends on no
// parameter can still be read: the ops behind it are copied out and run.
#include "trace/execute.h"

#include <top/ir/custom.h>

#include <llvm/ADT/SetVector.h>
#include <mlir/IR/IRMapping.h>

namespace top::detail {
namespace {

bool is_unknown_while_tracing(mlir::Operation* op) {
  if (auto size = llvm::dyn_cast<ir::SizeOp>(op)) return !size.getValue().is_static();
  // All replicas share one trace, so it cannot read the replica's id. Evaluating a collective here
  // would run it twice.
  if (llvm::isa<ir::CollectiveOp, ir::ReplicaIdOp, ir::DistributeOp>(op)) return true;
  return llvm::any_of(op->getResultTypes(), [](mlir::Type type) {
    auto result = llvm::dyn_cast<ir::ArrayType>(type);
    return result && !result.isStatic();
  });
}

} // namespace

Buffer try_evaluate(const Array& array) {
  const Tracer* tracer = Access::tracer(array);
  if (!tracer) return Access::buffer(array);
  const Scope& home = Scope::of(*tracer);
  mlir::Value root = tracer->value;
  mlir::Block* block = root.getParentBlock();

  std::vector<mlir::Operation*> ops;
  std::vector<std::pair<mlir::Value, Buffer>> inputs;
  llvm::DenseSet<const void*> seen;
  bool unknown = !is_static(tracer->spec.shape);
  llvm::SetVector<mlir::Operation*> callees;
  const auto look_at = [&](mlir::Operation* op) {
    unknown |= is_unknown_while_tracing(op);
    if (auto call = llvm::dyn_cast<mlir::func::CallOp>(op))
      callees.insert(mlir::SymbolTable::lookupNearestSymbolFrom(op, call.getCalleeAttr()));
  };
  for (ir::Values pending{root}; !pending.empty() && !unknown;) {
    const mlir::Value next = pending.pop_back_val();
    mlir::Operation* op = next.getDefiningOp();
    if (!seen.insert(op ? op : next.getAsOpaquePointer()).second) continue;
    if (!op) {
      const Array* captured = home.captured(llvm::cast<mlir::BlockArgument>(next));
      Buffer buffer = captured ? try_evaluate(*captured) : Buffer();
      if (!buffer) return {};
      inputs.emplace_back(next, std::move(buffer));
      continue;
    }
    ops.push_back(op);
    op->walk([&](mlir::Operation* inner) {
      for (mlir::Value operand : inner->getOperands()) {
        if (operand.getParentBlock() == block) pending.push_back(operand);
      }
      look_at(inner);
    });
  }
  for (std::size_t i = 0; i < callees.size() && !unknown; ++i) {
    callees[i]->walk([&](mlir::Operation* inner) {
      look_at(inner);
      // Evaluating a call runs its whole callee, so its side effects would happen twice. That is
      // harmless only for a solver's convergence check.
      if (auto host = llvm::dyn_cast<ir::HostCallOp>(inner))
        unknown |= !host.getPure() && !host->hasAttr(ir::optionalCheckAttribute);
    });
  }
  if (unknown) return {};

  llvm::sort(ops, [](mlir::Operation* a, mlir::Operation* b) { return a->isBeforeInBlock(b); });
  Closure closure = [&] {
    Scope scope;
    mlir::IRMapping copies;
    for (auto& [input, buffer] : inputs) copies.map(input, mlir::Value(scope.value(Array(buffer))));
    for (mlir::Operation* op : ops) scope.builder().clone(*op, copies);
    const Array result = scope.wrap(copies.lookup(root), false);
    return scope.close({&result, 1});
  }();
  for (mlir::Operation* callee : callees) closure.module->push_back(callee->clone());
  return execute(std::move(closure), Sizes::fixed).front();
}

} // namespace top::detail

#include "differentiate/zeros.h"

#include "common/dependence.h"

#include <top/ir/constants.h>

namespace top::transforms {
namespace {

using E = ir::Elementwise;

/// Finds the values that are zero if some arguments are. It starts from all of them, so that a
/// carry which begins as zero and stays so is found too, and strikes out those that do not follow.
class ZeroAnalysis {
public:
  ZeroAnalysis(Block& body, ValueRange zeros) : absent_(zeros.begin(), zeros.end()) {
    Values pending(body.getArguments());
    body.walk([&](Operation* op) {
      llvm::append_range(pending, op->getResults());
      for (mlir::Region& region : op->getRegions())
        llvm::append_range(pending, region.getArguments());
    });
    std::ranges::reverse(pending);
    while (!pending.empty()) {
      const Value value = pending.pop_back_val();
      if (!isZero(value) || follows(value)) continue;
      others_.insert(value);
      for (mlir::OpOperand& use : value.getUses()) appendAffected(pending, use);
    }
  }

  [[nodiscard]] bool isZero(Value value) const { return !others_.contains(value); }

private:
  static void appendAffected(Values& pending, mlir::OpOperand& use) {
    const bool yields = isa<ir::YieldOp>(use.getOwner());
    Operation* op = yields ? use.getOwner()->getParentOp() : use.getOwner();
    if (!isControlFlow(op)) return llvm::append_range(pending, op->getResults());
    const unsigned i = use.getOperandNumber();
    if (i < op->getNumResults()) pending.push_back(op->getResult(i));
    for (mlir::Region& region : op->getRegions())
      if (i < region.getNumArguments()) pending.push_back(region.getArgument(i));
  }

  [[nodiscard]] bool all(ValueRange values) const {
    return llvm::all_of(values, [&](Value value) { return isZero(value); });
  }
  [[nodiscard]] bool any(ValueRange values) const {
    return llvm::any_of(values, [&](Value value) { return isZero(value); });
  }

  [[nodiscard]] bool follows(Value value) const {
    if (absent_.contains(value)) return true;
    if (isStack(value) || !is_inexact(typeOf(value).getDtype())) return false;
    Operation* op = value.getDefiningOp();
    if (isControlFlow(op != nullptr ? op : value.getParentBlock()->getParentOp()))
      return all(directSourcesOf(value));
    if (op == nullptr) return false;
    const ValueRange x = op->getOperands();
    if (auto row = dyn_cast<ir::ElementwiseOp>(op)) return follows(row.getKind(), x);
    if (isa<ir::ConstantOp>(op)) return ir::splatValue(value) == 0.0;
    if (isa<ir::DotOp, ir::ConvolutionOp>(op)) return any(x);
    if (isa<ir::TriangularSolveOp>(op)) return isZero(x[1]);
    if (auto move = dyn_cast<ir::MoveOp>(op)) return all(move.getSources());
    if (auto scatter = dyn_cast<ir::ScatterOp>(op))
      return scatter.getCombiner() != ir::Combiner::logaddexp && isZero(x[0]) && isZero(x[2]);
    if (auto sum = dyn_cast<ir::ReduceOp>(op))
      return sum.getCombiner() == ir::Combiner::add && isZero(x[0]);
    if (auto sums = dyn_cast<ir::CumulativeOp>(op))
      return sums.getCombiner() == ir::Combiner::add && isZero(x[0]);
    return has<trait::Linear>(op) && isZero(x[0]);
  }

  [[nodiscard]] bool follows(E kind, ValueRange x) const {
    switch (kind) {
    case E::mul: return any(x);
    case E::fma: return any(x.take_front(2)) && isZero(x[2]);
    case E::div: return isZero(x[0]);
    case E::select: return all(x.drop_front());
    case E::add:
    case E::sub:
    case E::neg:
    case E::real:
    case E::imag:
    case E::conj:
    case E::complex:
    case E::stop_gradient: return all(x);
    default: return false;
    }
  }

  ValueSet absent_;
  ValueSet others_;
};

} // namespace

FuncOp withZeroArguments(Functions& functions, FuncOp rule, ArrayRef<unsigned> arguments) {
  FuncOp copy = functions.copy(rule, "zeros");
  functions.inlinePlainCalls(copy);
  Block& body = copy.front();
  const Values absent = pick(body.getArguments(), arguments);
  const ZeroAnalysis analysis(body, absent);
  // The rule's own work on its other arguments stays as it is, literal zeros included.
  const ValueSet affected = dependentsOf(absent);
  const auto isAbsent = [&](Value x) { return affected.contains(x) && analysis.isZero(x); };

  SmallVector<mlir::OpOperand*> uses;
  SmallVector<std::pair<CallOp, Positions>> calls;
  SmallVector<Operation*> products;
  body.walk([&](Operation* op) {
    Positions positions;
    for (mlir::OpOperand& use : op->getOpOperands()) {
      if (!isAbsent(use.get())) continue;
      uses.push_back(&use);
      positions.push_back(use.getOperandNumber());
    }
    if (positions.empty()) return;
    if (auto call = dyn_cast<CallOp>(op)) calls.emplace_back(call, positions);
    if (auto row = dyn_cast<ir::ElementwiseOp>(op);
        row && row.getKind() == E::fma && positions.front() < 2)
      products.push_back(op);
  });
  for (mlir::OpOperand* use : uses) {
    Builder b(use->getOwner()->getLoc(), use->getOwner());
    use->set(b.zeros(use->get().getType()));
  }
  for (Operation* op : products) op->getResult(0).replaceAllUsesWith(op->getOperand(2));
  for (auto& [call, positions] : calls)
    call.setCallee(withZeroArguments(functions, functions.calleeOf(call), positions).getName());
  functions.eraseDeadOps(body);
  return copy;
}

bool givesOnlyZeros(Functions& functions, FuncOp rule) {
  return llvm::all_of(yieldedBy(rule.front()), [&](Value value) {
    // A stored VJP is a call, whose results may be summed over a batch.
    while (true) {
      if (auto sum = value.getDefiningOp<ir::ReduceOp>();
          sum && sum.getCombiner() == ir::Combiner::add)
        value = sum.getInput();
      else if (auto call = value.getDefiningOp<CallOp>())
        value = yieldedBy(
            functions.calleeOf(call).front())[cast<mlir::OpResult>(value).getResultNumber()];
      else
        return ir::splatValue(value) == 0.0;
    }
  });
}

} // namespace top::transforms

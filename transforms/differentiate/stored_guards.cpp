#include "differentiate/stored_guards.h"

#include "common/dependence.h"
#include "rules/formulas.h"

#include <top/ir/constants.h>

#include <cmath>

namespace top::transforms {
namespace {

using E = ir::Elementwise;

constexpr llvm::StringLiteral guardedAttribute = "top.guarded";

Operation* madeBy(Value value, E kind) {
  auto op = value.getDefiningOp<ir::ElementwiseOp>();
  return op && op.getKind() == kind ? op.getOperation() : nullptr;
}

bool isRelabelling(Operation* op) {
  return llvm::isa_and_present<ir::BroadcastOp, ir::ReshapeOp, ir::TransposeOp, ir::ConvertOp>(op);
}

/// The exponentials that `value` is the sum of, or null.
Value summedExponentials(Value value) {
  while (isRelabelling(value.getDefiningOp()) || madeBy(value, E::abs) != nullptr)
    value = value.getDefiningOp()->getOperand(0);
  auto sum = value.getDefiningOp<ir::ReduceOp>();
  if (!sum || sum.getCombiner() != ir::Combiner::add) return {};
  Operation* terms = madeBy(sum.getInput(), E::exp);
  return terms != nullptr ? terms->getResult(0) : Value();
}

class Guards {
public:
  explicit Guards(ValueRange cotangents) : linear_(dependentsOf(cotangents)) {}

  [[nodiscard]] const ValueSet& linear() const { return linear_; }

  void visit(Operation* op) {
    if (op->getNumResults() != 1 || !isa<ir::ElementwiseOp, ir::ConvertOp, ir::ReduceOp>(op))
      return;
    const Value result = op->getResult(0);
    if (!is_inexact(typeOf(result).getDtype())) return;
    Builder b(op->getLoc(), op);
    if (!linear_.contains(result))
      tameLogsumexp(b, op);
    else if (const Value mask = followChoice(b, op))
      chosen_[result] = mask;
  }

private:
  /// A mask outside of which a `select` has zeroed the cotangent that `op` computes, or null if
  /// none is known.
  Value followChoice(Builder& b, Operation* op) {
    const Value result = op->getResult(0), first = op->getOperand(0);
    if (madeBy(result, E::select) != nullptr) {
      if (linear_.contains(first)) return {};
      if (ir::splatValue(op->getOperand(2)) == 0.0) return first;
      return ir::splatValue(op->getOperand(1)) == 0.0 ? ~b(first) : Value();
    }
    if (isa<ir::ConvertOp>(op) || madeBy(result, E::neg) != nullptr) return chosen_.lookup(first);
    if (madeBy(result, E::add) != nullptr || madeBy(result, E::sub) != nullptr) {
      const Value left = chosen_.lookup(first), right = chosen_.lookup(op->getOperand(1));
      if (!left || !right) return {};
      return left == right ? left : b(left) | b(right);
    }
    for (mlir::OpOperand& slope : op->getOpOperands()) {
      if (!scalesCotangent(slope)) continue;
      const Value mask = chosen_.lookup(op->getOperand(1 - slope.getOperandNumber()));
      if (mask && !std::isnormal(ir::splatValue(slope.get()).value_or(0)))
        slope.set(b.select(mask, slope.get(), b(slope.get()).like(1)));
      return mask;
    }
    return {};
  }

  /// JAX's slopes are exp(x - max) / sum, either as one quotient or with the cotangent divided.
  void tameLogsumexp(Builder& b, Operation* op) {
    const Val result = b(op->getResult(0));
    if (!is_floating(result.dtype())) return;
    b.setInsertionPointAfter(op);
    if (isa<ir::ReduceOp>(op) && summedExponentials(result))
      return replaceSlopes(result, [&] { return select(isZero(result), result.like(1), result); });

    if (madeBy(result, E::div) == nullptr ||
        summedExponentials(op->getOperand(1)) != op->getOperand(0))
      return;
    Operation* shift = madeBy(op->getOperand(0).getDefiningOp()->getOperand(0), E::sub);
    if (shift == nullptr) return;
    const Val largest = b(shift->getOperand(1));
    replaceSlopes(result, [&] {
      return select(eq(largest, largest.like(-HUGE_VAL)), result.like(0), result);
    });
  }

  /// Gives `tamed()` to the uses of `value` that do nothing but scale cotangents.
  void replaceSlopes(Value value, function_ref<Val()> tamed) {
    SmallVector<mlir::OpOperand*> uses;
    for (mlir::OpOperand& use : value.getUses())
      if (onlyScales(use)) uses.push_back(&use);
    if (uses.empty()) return;
    const Val replacement = tamed();
    for (mlir::OpOperand* use : uses) use->set(replacement);
  }

  [[nodiscard]] bool scalesCotangent(mlir::OpOperand& use) const {
    auto op = dyn_cast<ir::ElementwiseOp>(use.getOwner());
    const unsigned side = use.getOperandNumber();
    return op && (op.getKind() == E::mul || (op.getKind() == E::div && side == 1)) &&
           !linear_.contains(use.get()) && linear_.contains(op->getOperand(1 - side));
  }

  /// Follows a value through the residuals that one scan stacks for another.
  [[nodiscard]] bool onlyScales(mlir::OpOperand& use) const {
    Operation* user = use.getOwner();
    const unsigned position = use.getOperandNumber();
    const bool yields = isa<ir::YieldOp>(user);
    Value next;
    if (auto scan = dyn_cast<ir::ScanOp>(yields ? user->getParentOp() : user)) {
      if (position < scan.getNumCarries()) return false;
      next = yields ? scan.getResult(position) : Value(scan.getBlock().getArgument(position));
    } else if (isRelabelling(user)) {
      next = user->getResult(0);
    } else {
      return scalesCotangent(use);
    }
    return llvm::all_of(next.getUses(), [&](mlir::OpOperand& each) { return onlyScales(each); });
  }

  const ValueSet linear_;
  llvm::DenseMap<Value, Value> chosen_;
};

void guard(Functions& functions, FuncOp function, ValueRange cotangents) {
  if (cotangents.empty() || function->hasAttr(guardedAttribute)) return;
  function->setAttr(guardedAttribute, mlir::UnitAttr::get(function.getContext()));
  SmallVector<Operation*> ops;
  function.front().walk([&](Operation* op) { ops.push_back(op); });
  Guards guards(cotangents);
  for (Operation* op : ops) {
    guards.visit(op);
    if (auto call = dyn_cast<CallOp>(op)) {
      FuncOp callee = functions.calleeOf(call);
      guard(functions, callee,
            pick(callee.getArguments(), positionsIn(guards.linear(), call.getOperands())));
    }
  }
}

} // namespace

void guardStoredRule(Functions& functions, FuncOp rule, size_t firstCotangent) {
  guard(functions, rule, ValueRange(rule.getArguments()).drop_front(firstCotangent));
}

} // namespace top::transforms

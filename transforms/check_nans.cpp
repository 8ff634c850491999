// Follows each op that can make a NaN or an infinity with a test, and a host call that throws.
//   y = op(x)   becomes   y = op(x); cond any(y is worse than x) { report }
// A NaN is worse than an infinity, which is worse than a number. So an op is blamed only for what
// it makes: not for a NaN that it was given, nor for a mask of -inf that it passes on.
#include "common/functions.h"
#include "rules/formulas.h"
#include "simplify/inline.h"

#include <top/runtime/reports.h>
#include <top/transforms/transforms.h>

namespace top::transforms {
namespace {

std::string describe(Operation* op) {
  auto host = dyn_cast<ir::HostCallOp>(op);
  return reports::placed(
      ir::sourceOf(op->getLoc()),
      fmt::format("{} made {{}}{}", (host ? host.getCallee() : op->getName().stripDialect()).str(),
                  isDerivative(op->getLoc()) ? " in the derivative of this line" : ""));
}

bool isInexact(Value value) { return !isStack(value) && is_inexact(typeOf(value).getDtype()); }

bool onlyMovesValues(Operation* op) {
  return isa<ir::MoveOp, ir::ConstantOp, ir::SortOp, ir::TopKOp>(op) ||
         (has<trait::RunsOnHost>(op) && !isa<ir::HostCallOp>(op));
}

Val any(Val flags) {
  return flags.builder().reduce(ir::Combiner::any, flags, axisRange(0, flags.shape().size()));
}

/// Whether a result of `op` has the `property` where no operand has it.
Val makes(Builder& b, Operation* op, function_ref<Val(Val)> property) {
  const bool byElement = isa<ir::ElementwiseOp, ir::ConvertOp>(op);
  const auto anyOf = [&](ValueRange values) {
    Val found = b.scalar(bool_, 0);
    for (const Value value : llvm::make_filter_range(values, isInexact))
      found = found | (byElement ? property(b(value)) : any(property(b(value))));
    return found;
  };
  const Val inResults = anyOf(op->getResults());
  return any(inResults & ~anyOf(op->getOperands()));
}

void instrument(Block& block) {
  for (Operation& op : llvm::make_early_inc_range(block.without_terminator())) {
    if (isControlFlow(&op))
      for (mlir::Region& region : op.getRegions()) instrument(region.front());
    if (onlyMovesValues(&op) || llvm::none_of(op.getResults(), isInexact)) continue;
    Builder b(op.getLoc(), op.getNextNode());
    const Val nan = makes(b, &op, isNan);
    const Val failed = nan | makes(b, &op, [](Val x) { return ~isFinite(x); });
    b.cond(failed, 2, [&](size_t branch) {
      return branch == 0 ? Values() : b.hostCall(reports::nan, describe(&op), nan, {}, false);
    });
  }
}

} // namespace

void checkNans(FuncOp function) {
  Functions functions(function);
  bool hadRules = false;
  functions.open(function);
  function.walk([&](Operation* op) { hadRules |= ir::hasCustomRule(op); });
  functions.close(function);
  inlineInto(function, mlir::SymbolTable(function->getParentOp()));
  functions.eraseDeadOps(function.front());
  instrument(function.front());
  if (!hadRules) return;

  const FuncOp checked = functions.copy(function, "checked");
  rebuild(function, function.getArgumentTypes(), [&](Builder& b, ValueRange arguments) -> Values {
    auto call = CallOp::create(b, checked, arguments);
    call->setAttr(
        ir::noDerivativeAttribute,
        b.getStringAttr("this program lost its derivative rules when checks for NaNs were "
                        "put into it; differentiate it first, and check the result"));
    return call.getResults();
  });
}

} // namespace top::transforms

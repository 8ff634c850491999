#include "stablehlo/raise/raise.h"
#include "stablehlo/support.h"

namespace top::ir::hlo {
namespace {

using mlir::Operation;
using mlir::Value;
using Kind = Elementwise;

/// The `x` of `value = kinds[0](kinds[1](...(x)))`, or null.
Value under(Value value, std::initializer_list<Elementwise> kinds) {
  for (const Elementwise kind : kinds) {
    Operation* op = definedBy(value, kind);
    if (op == nullptr) return {};
    value = op->getOperand(0);
  }
  return value;
}

/// JAX broadcasts a constant anew for each use.
bool same(Value a, Value b) {
  if (a == b) return true;
  auto first = a.getDefiningOp<BroadcastOp>();
  auto second = b.getDefiningOp<BroadcastOp>();
  if (first && second && first.getInput() == second.getInput())
    return first.getAxes() == second.getAxes();
  const std::optional<double> constant = splatValue(a);
  return constant && constant == splatValue(b);
}

/// True if `value` is `kind(x, y)` or `kind(y, x)`.
bool combines(Value value, Elementwise kind, Value x, Value y) {
  Operation* op = definedBy(value, kind);
  if (op == nullptr) return false;
  const Value first = op->getOperand(0);
  const Value second = op->getOperand(1);
  return (same(first, x) && same(second, y)) || (same(first, y) && same(second, x));
}

/// 1 / (1 + exp(-x))
Value asLogistic(Builder& b, Operation* quotient) {
  Operation* sum = definedBy(quotient->getOperand(1), Kind::add);
  if (sum == nullptr) return {};
  for (const unsigned side : {0U, 1U}) {
    const Value exponent = under(sum->getOperand(side), {Kind::exp});
    if (!exponent || splatValue(sum->getOperand(1 - side)) != 1.0 ||
        splatValue(quotient->getOperand(0)) != 1.0)
      continue;
    const Value x = under(exponent, {Kind::neg});
    return apply(Kind::logistic, x ? b(x) : -b(exponent));
  }
  return {};
}

/// select(d != d, x + y, max(x, y) + log1p(exp(-abs(d)))), where d = x - y
Value asLogaddexp(Builder& b, Operation* choice) {
  Operation* sum = definedBy(choice->getOperand(2), Kind::add);
  const Value gap = sum != nullptr
                        ? under(sum->getOperand(1), {Kind::log1p, Kind::exp, Kind::neg, Kind::abs})
                        : nullptr;
  Operation* difference = gap ? definedBy(gap, Kind::sub) : nullptr;
  if (difference == nullptr) return {};
  const Value x = difference->getOperand(0);
  const Value y = difference->getOperand(1);
  if (!is_floating(typeOf(x).getDtype()) || !combines(sum->getOperand(0), Kind::max, x, y) ||
      !combines(choice->getOperand(0), Kind::ne, gap, gap) ||
      !combines(choice->getOperand(1), Kind::add, x, y))
    return {};
  return apply(Kind::logaddexp, b(x), y);
}

} // namespace

void raiseFormulas(mlir::Block& block) {
  llvm::SmallVector<ElementwiseOp> roots;
  block.walk([&](ElementwiseOp op) {
    if (op.getKind() != Kind::div && op.getKind() != Kind::select) return;
    if (is_floating(typeOf(op->getResult(0)).getDtype())) roots.push_back(op);
  });
  for (ElementwiseOp root : roots) {
    Builder b(root.getLoc(), root);
    if (const Value raised =
            root.getKind() == Kind::div ? asLogistic(b, root) : asLogaddexp(b, root))
      root->getResult(0).replaceAllUsesWith(raised);
  }
  eraseDeadOps(block);
}

} // namespace top::ir::hlo

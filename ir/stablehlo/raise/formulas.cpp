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

/// True if both choose by the same conditions among positive constants whose products are 1.
bool areReciprocal(Value a, Value b) {
  const auto constants = [](Value x, Value y) {
    const double first = splatValue(x).value_or(0);
    return first > 0 && first * splatValue(y).value_or(0) == 1;
  };
  while (!constants(a, b)) {
    Operation* first = definedBy(a, Kind::select);
    Operation* second = definedBy(b, Kind::select);
    if (first == nullptr || second == nullptr || first->getOperand(0) != second->getOperand(0) ||
        !constants(first->getOperand(1), second->getOperand(1)))
      return false;
    a = first->getOperand(2);
    b = second->getOperand(2);
  }
  return true;
}

/// select(abs(x) == inf | abs(y) == inf, inf, sqrt((x s)^2 + (y s)^2) t), where s t = 1, and x and
/// y are the parts of one complex number
Value asMagnitude(Builder& b, Operation* choice) {
  Operation* either = definedBy(choice->getOperand(0), Kind::or_);
  Operation* product = definedBy(choice->getOperand(2), Kind::mul);
  const Value radicand = product != nullptr ? under(product->getOperand(0), {Kind::sqrt}) : nullptr;
  Operation* sum = radicand ? definedBy(radicand, Kind::add) : nullptr;
  const auto isInfinity = [](Value x) {
    return splatValue(x) == std::numeric_limits<double>::infinity();
  };
  if (either == nullptr || sum == nullptr || !isInfinity(choice->getOperand(1))) return {};

  const auto sourceOfPart = [&](unsigned side, Kind kind) -> Value {
    Operation* test = definedBy(either->getOperand(side), Kind::eq);
    Operation* square = definedBy(sum->getOperand(side), Kind::mul);
    if (test == nullptr || square == nullptr || square->getOperand(0) != square->getOperand(1))
      return {};
    const Value part = under(test->getOperand(0), {Kind::abs});
    Operation* scaled = definedBy(square->getOperand(0), Kind::mul);
    if (!isInfinity(test->getOperand(1)) || scaled == nullptr || scaled->getOperand(0) != part ||
        !areReciprocal(scaled->getOperand(1), product->getOperand(1)))
      return {};
    return under(part, {kind});
  };
  const Value z = sourceOfPart(0, Kind::real);
  return z && z == sourceOfPart(1, Kind::imag) ? apply(Kind::abs, b(z)) : Value();
}

Value asOneOp(ElementwiseOp root) {
  Builder b(root.getLoc(), root);
  if (root.getKind() == Kind::div) return asLogistic(b, root);
  const Value sum = asLogaddexp(b, root);
  return sum ? sum : asMagnitude(b, root);
}

} // namespace

void raiseFormulas(mlir::Block& block) {
  llvm::SmallVector<ElementwiseOp> roots;
  block.walk([&](ElementwiseOp op) {
    if (op.getKind() != Kind::div && op.getKind() != Kind::select) return;
    // The steps of a formula on minifloats may saturate or become NaN, which one op would not.
    const DType dtype = typeOf(op->getResult(0)).getDtype();
    if (is_floating(dtype) && !dtypes::is_minifloat(dtype)) roots.push_back(op);
  });
  for (ElementwiseOp root : roots)
    if (const Value raised = asOneOp(root)) root->getResult(0).replaceAllUsesWith(raised);
  eraseDeadOps(block);
}

} // namespace top::ir::hlo

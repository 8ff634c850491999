#include "rules/rules.h"

namespace top::transforms {
namespace {

std::string describe(Operation* op) {
  if (auto host = dyn_cast<ir::HostCallOp>(op))
    return fmt::format("the primitive \"{}\"", host.getCallee().str());
  return op->getName().stripDialect().str();
}

Operation* cloneWith(Builder& b, Operation* op, ValueRange operands) {
  Operation* copy = b.clone(*op);
  copy->setOperands(operands);
  copy->setLoc(b.getLoc());
  return copy;
}

} // namespace

Val Batch::operator()(Value value) const {
  if (varies(value)) return get(value);
  // Of the stacks that do not vary, only empty ones come here.
  if (isStack(value)) return b.zeros(batchedType(value.getType(), size));
  return b.broadcastTo(get(value), shapeOf(value));
}

Values Batch::all(ValueRange values) const {
  return llvm::map_to_vector(values, [&](Value value) -> Value { return (*this)(value); });
}

Type batchedType(Type example, Dim size) {
  if (auto stack = dyn_cast<ir::StackType>(example))
    return ir::StackType::get(example.getContext(), batchedType(stack.getElement(), size));
  const auto array = cast<ir::ArrayType>(example);
  return array.withShape(prepend(size, array.getShape()));
}

const RulesInterface::Concept& RulesInterface::of(Operation* op) {
  static constexpr Concept none;
  const Concept* rules = getInterfaceFor(op);
  return rules != nullptr ? *rules : none;
}

void loadRules(mlir::MLIRContext* context) {
  if (mlir::OperationName(ir::DotOp::getOperationName(), context).hasInterface<RulesInterface>())
    return;
  loadElementwiseRules(context);
  loadLayoutRules(context);
  loadIndexingRules(context);
  loadReductionRules(context);
  loadLinearAlgebraRules(context);
  loadQuantizedRules(context);
  loadFactorizationRules(context);
  loadCollectiveRules(context);
  loadStackRules(context);
}

bool isDifferentiable(Type type) {
  if (auto stack = dyn_cast<ir::StackType>(type)) return isDifferentiable(stack.getElement());
  return is_inexact(cast<ir::ArrayType>(type).getDtype()) && !isEmpty(type);
}

void failMissingRule(Operation* op, std::string_view rule) {
  ir::fail(op->getLoc(), ErrorKind::unsupported, "{} has no {}", describe(op), rule);
}

void failNotLinear(Operation* op) {
  ir::fail(op->getLoc(), ErrorKind::invalid_argument,
           "{} has no transpose rule here: the function is not linear", describe(op));
}

Tangents Linear::jvp(Jvp& d, Operation* op) {
  if (llvm::none_of(op->getOperands(), [&](Value x) { return static_cast<bool>(d(x)); }))
    return Tangents(op->getNumResults());
  const Values operands = llvm::map_to_vector(op->getOperands(), [&](Value x) -> Value {
    return isStack(x) || is_inexact(typeOf(x).getDtype()) ? d.orZeros(x) : x;
  });
  return llvm::map_to_vector<2>(cloneWith(d.b, op, operands)->getResults(),
                                [&](Value result) { return Tangent(d.b(result)); });
}

Tangent Bilinear::jvp(Jvp& d, Operation* op) {
  const Value x = op->getOperand(0);
  const Value y = op->getOperand(1);
  const auto product = [&](Value lhs, Value rhs) {
    return d.b(cloneWith(d.b, op, {lhs, rhs})->getResult(0));
  };
  const Tangent left = d(x).map([&](Val dx) { return product(dx, y); });
  return left + d(y).map([&](Val dy) { return product(x, dy); });
}

} // namespace top::transforms

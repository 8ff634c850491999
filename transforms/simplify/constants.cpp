// Rules for values that are known: constants, and arrays with no elements.
#include "simplify/rules.h"

#include <top/ir/constants.h>
#include <top/ir/interpreter.h>

namespace top::transforms {
namespace {

using mlir::Operation;
using mlir::Value;

/// Folding may always make a literal of this many elements. It makes a larger one only in place of
/// constants of as many elements.
constexpr int64_t smallLiteral = 64;
/// The interpreter is slow, so anything larger is left to the compiled code.
constexpr int64_t largestFold = 1024;

bool hasAtMost(Value value, int64_t limit) {
  auto type = llvm::dyn_cast<ir::ArrayType>(value.getType());
  return type && type.isStatic() && type.getNumElements() <= limit;
}

bool isKnown(Value value, int64_t limit) {
  Operation* op = value.getDefiningOp();
  if (auto broadcast = llvm::dyn_cast_if_present<ir::BroadcastOp>(op))
    op = broadcast.getInput().getDefiningOp();
  return llvm::isa_and_present<ir::ConstantOp, ir::IotaOp>(op) && hasAtMost(value, limit) &&
         hasAtMost(op->getResult(0), limit);
}

} // namespace

Buffer knownElements(Value value, int64_t limit) {
  if (!isKnown(value, limit)) return {};
  Operation* op = value.getDefiningOp();
  if (auto constant = llvm::dyn_cast<ir::ConstantOp>(op)) return ir::toBuffer(constant.getValue());
  std::vector<Buffer> operands;
  for (const Value operand : op->getOperands()) operands.push_back(knownElements(operand, limit));
  return ir::evaluate(op, operands)[0];
}

std::optional<double> knownNumber(Value value) {
  if (auto broadcast = value.getDefiningOp<ir::BroadcastOp>()) value = broadcast.getInput();
  return value.getDefiningOp<ir::ConstantOp>() ? ir::splatValue(value) : std::nullopt;
}

Value foldConstants(ir::Builder& builder, Operation* op) {
  if (auto size = llvm::dyn_cast<ir::SizeOp>(op); size && size.getValue().is_static())
    return builder.fullInteger(size.getType(), size.getValue().value());
  // The other rules see through a broadcast scalar, which is what the builder makes of a splat.
  if (auto constant = llvm::dyn_cast<ir::ConstantOp>(op);
      constant && constant.getValue().isSplat() && constant.getType().getRank() > 0)
    return builder.constant(llvm::cast<mlir::DenseElementsAttr>(constant.getValue()));
  if (op->getNumOperands() == 0 || op->getNumRegions() > 0 ||
      llvm::isa<ir::BroadcastOp, ir::HostCallOp, ir::CollectiveOp, ir::DistributeOp, ir::PartOp,
                ir::AssembleOp>(op) ||
      ir::isApproximated(op))
    return {};

  int64_t literals = 0;
  for (const Value operand : op->getOperands()) {
    if (!isKnown(operand, largestFold)) return {};
    if (operand.getDefiningOp<ir::ConstantOp>())
      literals += ir::typeOf(operand).getNumElements().value();
  }
  const Value result = op->getResult(0);
  if (is_quantized(ir::typeOf(result).getDtype())) return {};
  if (isEmpty(result) || !hasAtMost(result, std::max(smallLiteral, literals))) return {};

  std::vector<Buffer> operands;
  for (const Value operand : op->getOperands())
    operands.push_back(knownElements(operand, largestFold));
  return builder.constant(ir::evaluate(op, operands)[0]);
}

Value simplifyEmpty(ir::Builder& builder, Operation* op) {
  const ir::ArrayType type = ir::typeOf(op->getResult(0));
  if (is_quantized(type.getDtype())) return {};
  if (isEmpty(op->getResult(0))) {
    auto broadcast = llvm::dyn_cast<ir::BroadcastOp>(op);
    const bool isSimplest = broadcast ? ir::typeOf(broadcast.getInput()).getRank() == 0 &&
                                            broadcast.getInput().getDefiningOp<ir::ConstantOp>()
                                      : llvm::isa<ir::ConstantOp>(op);
    return isSimplest ? Value() : builder.zeros(type);
  }
  if (llvm::none_of(op->getOperands(), isEmpty)) return {};

  const auto fill = [&](Value scalar) { return builder.broadcastTo(scalar, type.getShape()); };
  return llvm::TypeSwitch<Operation*, Value>(op)
      .Case([&](ir::PadOp pad) { return fill(pad.getFill()); })
      .Case([&](ir::ReduceOp reduce) {
        return fill(builder.identity(reduce.getCombiner(), type.getDtype()));
      })
      .Case([&](ir::ReduceWithOp reduce) { return fill(reduce.getInits()[0]); })
      .Case([&](ir::ConcatenateOp concatenate) {
        ir::Values inputs(concatenate.getInputs());
        llvm::erase_if(inputs, isEmpty);
        return builder.concatenate(inputs, concatenate.getAxis());
      })
      .Case([](ir::DynamicUpdateSliceOp update) { return update.getInput(); })
      // Empty indices may still place windows, if the index vector has no components.
      .Case([](ir::ScatterOp scatter) {
        return isEmpty(scatter.getUpdates()) ? scatter.getInput() : Value();
      })
      .Case<ir::DotOp, ir::QuantizedDotOp, ir::ConvolutionOp, ir::OverlapAddOp>(
          [&](auto) { return builder.zeros(type); })
      .Default(Value());
}

} // namespace top::transforms

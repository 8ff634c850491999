// Folders: rewrites that need no new op but a constant, and change no bit of any result.
#include "dialect/hooks.h"
#include "interpreter/pointwise.h"

#include <top/ir/builder.h>
#include <top/ir/constants.h>
#include <top/ir/diagnostics.h>
#include <top/ir/interpreter.h>

namespace top::ir {
namespace {

using mlir::OpFoldResult;
using mlir::Value;

/// The most elements that folding reads from one operand, or writes.
constexpr int64_t maxFoldedElements = 256;

bool isSmall(Value value) {
  return typeOf(value).isStatic() && typeOf(value).getNumElements() <= maxFoldedElements;
}

mlir::DenseElementsAttr repeat(const Buffer& element, ArrayType type) {
  mlir::DenseElementsAttr scalar = toAttribute(type.getContext(), element);
  Axes sizes;
  for (const Dim size : type.getShape()) sizes.push_back(size.value());
  return scalar.resizeSplat(scalar.getType().clone(sizes));
}

/// The result, if it is one element throughout.
Buffer splatResult(mlir::Operation* op) {
  const ArrayType type = typeOf(op->getResult(0));
  const auto pointwise = interpreter::Pointwise::of(op);
  if (!pointwise) return splatElement(op->getResult(0));
  std::vector<Buffer> elements;
  for (const Value operand : op->getOperands()) {
    elements.push_back(splatElement(operand));
    if (!elements.back() || typeOf(operand).getShape() != type.getShape()) return {};
  }
  return pointwise->run(elements, spec(type.getDtype()));
}

Buffer smallConstant(Value value) {
  if (!isSmall(value)) return {};
  if (auto constant = value.getDefiningOp<ConstantOp>()) return toBuffer(constant.getValue());
  const Buffer element = splatElement(value);
  return element && typeOf(value).getNumElements() != 0 ? toBuffer(repeat(element, typeOf(value)))
                                                        : Buffer();
}

OpFoldResult foldConstants(mlir::Operation* op) {
  const ArrayType type = typeOf(op->getResult(0));
  // Looking no further than a broadcast keeps a long chain of layout ops from taking quadratic
  // time.
  const auto isConstant = [](Value value) {
    if (auto broadcast = value.getDefiningOp<BroadcastOp>()) value = broadcast.getInput();
    return value.getDefiningOp<ConstantOp>() != nullptr;
  };
  if (!type.isStatic() || type.getNumElements() == 0 || is_quantized(type.getDtype()) ||
      !llvm::all_of(op->getOperands(), isConstant))
    return {};
  OpFoldResult result;
  (void)guarded(op->getLoc(), [&] {
    if (const Buffer element = splatResult(op)) {
      result = repeat(element, type);
    } else if (isSmall(op->getResult(0))) {
      const auto operands = llvm::map_to_vector(op->getOperands(), smallConstant);
      if (llvm::all_of(operands, [](const Buffer& operand) { return bool{operand}; }))
        result = toAttribute(op->getContext(), evaluate(op, operands)[0]);
    }
  });
  return result;
}

/// Gives the input if `identity`, and otherwise a constant if it can.
OpFoldResult foldUnless(bool identity, mlir::Operation* op) {
  return identity ? op->getOperand(0) : foldConstants(op);
}

bool keepsType(mlir::Operation* op) {
  return op->getOperand(0).getType() == op->getResult(0).getType();
}

/// Makes `op` read the input of the op that feeds it.
OpFoldResult bypass(mlir::Operation* op) {
  op->setOperand(0, op->getOperand(0).getDefiningOp()->getOperand(0));
  return op->getResult(0);
}

/// Element i is `values[indices[i]]`.
Axes pick(AxesRef values, AxesRef indices) {
  return llvm::map_to_vector<4>(indices, [&](int64_t i) { return values[i]; });
}

} // namespace

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

OpFoldResult SizeOp::fold(FoldAdaptor) {
  return getValue().is_static() ? foldConstants(*this) : OpFoldResult();
}

OpFoldResult ConvertOp::fold(FoldAdaptor) {
  if (auto inner = getInput().getDefiningOp<ConvertOp>()) {
    const DType from = inner.getInput().getType().getDtype();
    const DType middle = inner.getType().getDtype();
    // An integer wraps into a narrower one, but saturates by way of a float.
    const bool saturates =
        is_integer(from) && is_inexact(middle) && is_integer(getType().getDtype());
    if (holds(middle, from) && !saturates) return bypass(*this);
  }
  return foldUnless(keepsType(*this), *this);
}

OpFoldResult BitcastOp::fold(FoldAdaptor) {
  if (auto inner = getInput().getDefiningOp<BitcastOp>())
    if (inner.getInput().getType() == getType()) return inner.getInput();
  return foldUnless(keepsType(*this), *this);
}

// A broadcast constant stays as it is, since that is the smaller form.
OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  if (keepsType(*this) && llvm::is_sorted(getAxes())) return getInput();
  auto inner = getInput().getDefiningOp<BroadcastOp>();
  if (!inner) return {};
  setAxes(pick(getAxes(), inner.getAxes()));
  return bypass(*this);
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (getInput().getDefiningOp<ReshapeOp>()) return bypass(*this);
  return foldUnless(keepsType(*this), *this);
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (auto inner = getInput().getDefiningOp<TransposeOp>()) {
    setPermutation(pick(inner.getPermutation(), getPermutation()));
    return bypass(*this);
  }
  return foldUnless(llvm::is_sorted(getPermutation()), *this);
}

OpFoldResult ReverseOp::fold(FoldAdaptor) {
  if (auto inner = getInput().getDefiningOp<ReverseOp>(); inner && inner.getAxes() == getAxes())
    return inner.getInput();
  const auto isTrivial = [&](int64_t axis) { return getType().getShape()[axis] <= 1; };
  return foldUnless(llvm::all_of(getAxes(), isTrivial), *this);
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  if (!is_static(getStarts())) return {};
  const auto isZero = [](Dim start) { return start == 0; };
  return foldUnless(keepsType(*this) && llvm::all_of(getStarts(), isZero), *this);
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  if (!is_static(getLow())) return {};
  const auto isZero = [](Dim edge) { return edge == 0; };
  return foldUnless(
      keepsType(*this) && llvm::all_of(getLow(), isZero) && llvm::all_of(getHigh(), isZero), *this);
}

OpFoldResult ConcatenateOp::fold(FoldAdaptor) {
  // If one input has the result's type, the others are empty.
  for (const Value input : getInputs())
    if (input.getType() == getType()) return input;
  return foldConstants(*this);
}

OpFoldResult ReduceOp::fold(FoldAdaptor) { return foldUnless(getAxes().empty(), *this); }

OpFoldResult foldElementwise(mlir::Operation* op, llvm::ArrayRef<mlir::Attribute>) {
  return foldConstants(op);
}

} // namespace top::ir

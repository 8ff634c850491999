// The type rules and builders of the ops on block types, and layout ops by way of their bytes.
#include "dialect/inference.h"

#include <top/blocks.h>
#include <top/ir/quantized.h>

#include <llvm/ADT/TypeSwitch.h>

namespace top::ir {
namespace {

using enum ErrorKind;

Dim lengthOf(mlir::Value array) { return typeOf(array).getShape().back(); }

/// Whether each block of the result is a block of an operand.
bool keepsBlocks(mlir::Operation* op) {
  const ArrayType type = typeOf(op->getResult(0));
  const int64_t last = type.getRank() - 1, size = block_size(type.getDtype());
  const bool wholeRows = lengthOf(op->getOperand(0)) == type.getShape().back();
  const auto takesRows = [&](IndexingAttr indexing, mlir::Value windows) {
    const ArrayType input = typeOf(op->getOperand(0));
    return llvm::is_contained(indexing.getWindow(), typeOf(windows).getRank() - 1) &&
           !llvm::is_contained(indexing.getIndexed(), input.getRank() - 1) &&
           sliceSizesOf(indexing, input.getRank(), typeOf(windows).getShape()).back() ==
               input.getShape().back();
  };
  return llvm::TypeSwitch<mlir::Operation*, bool>(op)
      .Case([&](BroadcastOp spread) { return spread.getAxes().back() == last; })
      .Case([&](TransposeOp transpose) { return transpose.getPermutation().back() == last; })
      .Case([&](ReverseOp reverse) { return !llvm::is_contained(reverse.getAxes(), last); })
      .Case([&](SliceOp slice) {
        return slice.getStrides().back() == 1 && slice.getStarts().back() % size == 0 &&
               (wholeRows || slice.getLimits().back() % size == 0);
      })
      .Case([&](DynamicSliceOp) { return wholeRows; })
      .Case([&](DynamicUpdateSliceOp update) {
        return lengthOf(update.getUpdate()) == type.getShape().back();
      })
      .Case([&](GatherOp gather) { return takesRows(gather.getIndexing(), gather); })
      .Case(
          [&](ScatterOp scatter) { return takesRows(scatter.getIndexing(), scatter.getUpdates()); })
      .Case([&](ReshapeOp) { return wholeRows || type.getShape().back() % size == 0; })
      .Default(true);
}

} // namespace

void Inference::refuseBlocks(mlir::Type type) const {
  if (isQuantized(type))
    reject(dtype_mismatch, "cannot take or give the quantised {}; use quantize and dequantize",
           type);
}

ArrayType Inference::bitcastBlocks(ArrayType input, DType dtype) {
  if (isQuantized(input) && dtype == u8) return byteTypeOf(input);
  if (input.getDtype() != u8)
    reject(dtype_mismatch, "cannot reinterpret {} as {}: blocks go only to and from u8", input,
           dtype);
  Shape shape = input.getShape().vec();
  if (shape.empty() || !mayBeEqual(shape.back() % itemsize(dtype), 0))
    reject(shape_mismatch, "the last axis of {} must be a multiple of {}, the bytes of a {} block",
           input, itemsize(dtype), dtype);
  shape.back() = shape.back() / itemsize(dtype) * block_size(dtype);
  return input.withDtype(dtype).withShape(shape);
}

ArrayType Inference::quantize(ArrayType input, DType dtype) {
  if (input.getDtype() != f32)
    reject(dtype_mismatch, "takes floating-point arrays, as f32, but got {}", input);
  if (!can_quantize_to(dtype))
    reject(dtype_mismatch, "gives q8_0, q8_1 or q4_0, but was asked for {}", dtype);
  const ArrayType result = shaped(input.withDtype(dtype), input.getShape());
  mayBeOrdered(input.getShape().back() % block_size(dtype), 0);
  return result;
}

ArrayType Inference::dequantize(ArrayType input) const {
  if (!isQuantized(input)) reject(dtype_mismatch, "{} is not quantised", input);
  return input.withDtype(f32);
}

ArrayType Inference::quantizedDot(ArrayType input, ArrayType weights) {
  if (!isQuantized(weights)) reject(dtype_mismatch, "the weights, {}, are not quantised", weights);
  if (input.getDtype() != q8_0 && input.getDtype() != q8_1)
    reject(dtype_mismatch, "the activations must be q8_0 or q8_1, but are {}", input);
  const int64_t batch = weights.getRank() - 2;
  if (batch < 0) reject(rank_mismatch, "the weights must be a matrix, but are {}", weights);
  if (input.getRank() <= batch ||
      input.getShape().take_front(batch) != weights.getShape().take_front(batch))
    reject(shape_mismatch, "{} must start with the batch axes of {}, and have one more", input,
           weights);
  const Dim depth = weights.getShape().back();
  Shape shape = input.getShape().vec();
  if (shape.back() != depth)
    reject(shape_mismatch, "cannot contract {} with {}: {} != {}", input, weights, shape.back(),
           depth);
  shape.back() = weights.getShape()[batch];
  return shaped(input.withDtype(f32), shape);
}

Val quantize(Val input, DType dtype) {
  Builder& b = input.builder();
  if (is_floating(input.dtype())) input = b.convert(input, f32);
  const ArrayType type = Inference("quantize", b.getLoc()).quantize(input.type(), dtype);
  return b(QuantizeOp::create(b, type, input));
}

Val dequantize(Val input) {
  Builder& b = input.builder();
  return b(
      DequantizeOp::create(b, Inference("dequantize", b.getLoc()).dequantize(input.type()), input));
}

Val quantizedDot(Val input, Val weights) {
  Builder& b = input.builder();
  const ArrayType type =
      Inference("quantized_dot", b.getLoc()).quantizedDot(input.type(), weights.type());
  return b(QuantizedDotOp::create(b, type, input, weights));
}

ArrayType byteTypeOf(ArrayType blocks) {
  return ArrayType::of(blocks.getContext(), as_bytes(blocks.getSpec()));
}

Val fromBytes(Val bytes, ArrayType blocks) {
  return bytes.builder()(BitcastOp::create(bytes.builder(), blocks, bytes));
}

Val movingBlocks(Builder& builder, mlir::Operation* op) {
  mlir::Value result = op->getResult(0);
  const ArrayType type = typeOf(result);
  if (!isQuantized(type)) return builder(result);
  if (type.getRank() == 0 || !keepsBlocks(op)) {
    const Inference rules(op->getName().stripDialect(), op->getLoc());
    const ArrayType input = typeOf(op->getOperand(0));
    op->erase();
    rules.reject(unsupported,
                 "would break up the blocks of {} along the last axis of {}; dequantize it first",
                 block_size(type.getDtype()), input);
  }

  auto blocks = llvm::make_filter_range(
      op->getOpOperands(), [](mlir::OpOperand& use) { return isQuantized(use.get().getType()); });
  // Moving values before they are quantised gives the same blocks, and lets gradients through.
  if (llvm::all_of(blocks,
                   [](mlir::OpOperand& use) { return use.get().getDefiningOp<QuantizeOp>(); })) {
    for (mlir::OpOperand& use : blocks) use.set(use.get().getDefiningOp()->getOperand(0));
    result.setType(type.withDtype(f32));
    return quantize(builder(result), type.getDtype());
  }

  Builder before(op->getLoc(), op);
  for (mlir::OpOperand& use : blocks) use.set(before.bitcast(use.get(), u8));
  if (auto slice = llvm::dyn_cast<SliceOp>(op)) {
    slice.setStarts(as_bytes({type.getDtype(), slice.getStarts().vec()}).shape);
    slice.setLimits(as_bytes({type.getDtype(), slice.getLimits().vec()}).shape);
  }
  result.setType(byteTypeOf(type));
  return fromBytes(builder(result), type);
}

} // namespace top::ir

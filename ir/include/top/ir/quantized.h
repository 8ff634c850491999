// Builds the ops on block-quantised arrays. ops.td gives their meanings.
#pragma once

#include <top/ir/builder.h>

namespace top::ir {

inline bool isQuantized(mlir::Type type) {
  const auto array = llvm::dyn_cast<ArrayType>(type);
  return array && is_quantized(array.getDtype());
}

/// Takes any floating-point array, by way of `f32`.
Val quantize(Val input, DType dtype);
Val dequantize(Val input);
Val quantizedDot(Val input, Val weights);

/// The `u8` array with the memory of a block type, and back.
ArrayType byteTypeOf(ArrayType blocks);
Val fromBytes(Val bytes, ArrayType blocks);

/// The result of a layout op that was just built. Such ops take no block types, so one that has
/// them is changed to move their bytes. Throws if it would cut a block.
Val movingBlocks(Builder& builder, mlir::Operation* op);

} // namespace top::ir

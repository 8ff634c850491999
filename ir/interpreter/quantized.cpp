// The ops on block types.
#include "interpreter/kernels.h"

#include <top/blocks.h>

namespace top::ir::interpreter {

Buffer run(BitcastOp, const Call& call) {
  return Buffer::copy_of(call.result, call.operands[0].data());
}

Buffer run(QuantizeOp, const Call& call) {
  return encode_blocks(call.operands[0], call.result.dtype);
}

Buffer run(DequantizeOp, const Call& call) { return decode_blocks(call.operands[0]); }

Buffer run(QuantizedDotOp, const Call& call) {
  const Buffer input = decode_blocks(call.operands[0]), weights = decode_blocks(call.operands[1]);
  Buffer result = Buffer::allocate(call.result);
  const int64_t depth = input.shape().back().value(), columns = result.shape().back().value();
  const int64_t batches = element_count(ShapeRef(weights.shape()).drop_back(2)).value();
  const int64_t rows = result.size() / columns;
  float* next = result.elements<float>().data();
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = input.elements<float>().data() + (row * depth);
    const float* w = weights.elements<float>().data() + (row / (rows / batches) * depth * columns);
    for (int64_t column = 0; column < columns; ++column) {
      long double sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += static_cast<long double>(x[k]) * w[(column * depth) + k];
      *next++ = static_cast<float>(sum);
    }
  }
  return result;
}

} // namespace top::ir::interpreter

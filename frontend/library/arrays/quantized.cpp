#include "core/operation.h"

#include <top/ir/quantized.h>
#include <top/products.h>
#include <top/quantized.h>

namespace top {
using namespace detail;

Array quantize(const Operand& x, DType dtype) {
  return operation("quantize", x.where(), [&] { return wrap(ir::quantize(value(x), dtype)); });
}

Array dequantize(const Operand& x) {
  return operation("dequantize", x.where(), [&] { return wrap(ir::dequantize(value(x))); });
}

Array quantized_matmul(const Operand& x, const Operand& weights) {
  return operation("quantized_matmul", x.where(), [&] {
    if (!is_quantized(weights.dtype()) || weights.rank() < 2) {
      fail(ErrorKind::invalid_argument, "the weights must be a quantised matrix, but are {}",
           weights.spec());
    }
    if (!is_quantized(x.dtype())) {
      const Axes batch = all_axes(rank_of(weights) - 2);
      return dot_general(x, weights, {-1, -1, batch, batch});
    }
    const ir::Val input = value(x);
    return wrap(ir::quantizedDot(input, value(weights)));
  });
}

} // namespace top

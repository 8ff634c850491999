// The rules of the ops on block types. Derivatives pass straight through the rounding: the tangent
// of `quantize(x)` is that of `x`, and each product is differentiated as one of real numbers.
#include "rules/rules.h"

#include <top/ir/quantized.h>

namespace top::transforms {
namespace {

struct QuantizeRules {
  using Op = ir::QuantizeOp;

  static Tangent jvp(Jvp& d, Op op) { return d(op.getInput()); }
  static Val batch(Batch& v, Op op) {
    return ir::quantize(v(op.getInput()), op.getType().getDtype());
  }
};

struct DequantizeRules {
  using Op = ir::DequantizeOp;

  static Tangent jvp(Jvp& d, Op op) { return d(op.getInput()); }
  static Val batch(Batch& v, Op op) { return ir::dequantize(v(op.getInput())); }
};

struct QuantizedDotRules {
  using Op = ir::QuantizedDotOp;

  static int64_t batchRank(Op op) { return op.getWeights().getType().getRank() - 2; }

  static Tangent jvp(Jvp& d, Op op) {
    const Val x = d.b(op.getInput()), w = d.b(op.getWeights());
    const Axes batch = axisRange(0, batchRank(op));
    const ir::DotAxes axes{{x.rank() - 1}, {w.rank() - 1}, batch, batch};
    const Tangent left = d(x).map([&](Val dx) { return d.b.dot(dx, ir::dequantize(w), axes); });
    return left + d(w).map([&](Val dw) { return d.b.dot(ir::dequantize(x), dw, axes); });
  }

  static Val batch(Batch& v, Op op) {
    const Val x = v(op.getInput()), w = v.get(op.getWeights());
    if (v.varies(op.getWeights())) return ir::quantizedDot(x, w);
    return v.b.moveAxis(ir::quantizedDot(v.b.moveAxis(x, 0, batchRank(op)), w), batchRank(op), 0);
  }
};

} // namespace

void loadQuantizedRules(mlir::MLIRContext* context) {
  attachRules<QuantizeRules, DequantizeRules, QuantizedDotRules>(context);
}

} // namespace top::transforms

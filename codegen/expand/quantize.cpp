// `quantize` as plain ops that make the bytes of each block. Every step rounds as GGML's does.
#include "expand/expand.h"

#include <top/ir/quantized.h>

namespace top::codegen {
namespace {

using ir::Combiner;
using ir::Elementwise;
using ir::Val;

/// Works on `[..., blocks, 32]`.
class Encoder {
public:
  explicit Encoder(Val values) : b_(values.builder()), values_(values), last_(values.rank() - 1) {}

  Val bytes(DType dtype) {
    const Val magnitudes = ir::apply(Elementwise::abs, values_);
    const Val largest = b_.reduce(Combiner::max, magnitudes, last_);
    if (dtype == q4_0) return nibbles(withSignOfFirst(largest, magnitudes) / -8);
    const Val scale = largest / 127;
    const Val quants = b_.convert(ir::apply(Elementwise::round_away, dividedBy(scale)), i8);
    ir::Values parts{half(scale)};
    if (dtype == q8_1)
      parts.push_back(
          half(scale * b_.convert(b_.reduce(Combiner::add, b_.convert(quants, i32), last_), f32)));
    parts.push_back(b_.bitcast(quants, u8));
    return b_.concatenate(parts, last_);
  }

private:
  Val spread(Val each) { return b_.broadcast(each, values_.shape(), ir::otherAxes(last_, {})); }

  Val dividedBy(Val scale) {
    return values_ * spread(b_.select(eq(scale, scale.like(0)), scale.like(0), 1 / scale));
  }

  /// All NaNs get the same bits.
  Val half(Val value) {
    const Val bits = b_.bitcast(b_.convert(value, f16), u16);
    return b_.bitcast(b_.select(ne(value, value), bits.like(0x7e00), bits), u8);
  }

  Val withSignOfFirst(Val largest, Val magnitudes) {
    const Val keys = 2 * b_.iota(i32, values_.shape(), last_) + b_.convert(values_ < 0, i32);
    const Val first = b_.reduce(
        Combiner::min, b_.select(eq(magnitudes, spread(largest)), keys, keys.like(64)), last_);
    return b_.select((first & 1) > 0, -largest, largest);
  }

  Val nibbles(Val scale) {
    // Limiting the product, and not the sum, also keeps the two from fusing into one rounding.
    const Val limited = ir::apply(Elementwise::min, dividedBy(scale), values_.like(7));
    const Val quants = b_.convert(limited + 8.5, u8);
    const Val low = b_.sliceAxis(quants, last_, 0, 16), high = b_.sliceAxis(quants, last_, 16, 32);
    return b_.concatenate(ir::Values{half(scale), low + 16 * high}, last_);
  }

  ir::Builder& b_;
  Val values_;
  int64_t last_;
};

} // namespace

void expandQuantize(mlir::func::FuncOp function) {
  function.walk([](ir::QuantizeOp op) {
    ir::Builder builder(op.getLoc(), op);
    const ir::ArrayType type = op.getType();
    Shape shape = type.getShape().vec();
    shape.back() = shape.back() / block_size(type.getDtype());
    shape.emplace_back(block_size(type.getDtype()));
    const Val bytes = Encoder(builder.reshape(op.getInput(), shape)).bytes(type.getDtype());
    op.getResult().replaceAllUsesWith(
        ir::fromBytes(builder.reshape(bytes, ir::byteTypeOf(type).getShape()), type));
    op.erase();
  });
}

} // namespace top::codegen

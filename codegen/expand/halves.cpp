// Moves arithmetic on halves and minifloats to `f32`, and on integers of fewer than 8 bits to
// bytes.
//   add(a, b) : f16   becomes   convert(add(convert(a), convert(b)) : f32) : f16
#include "expand/expand.h"

#include <top/ir/builder.h>
#include <top/ir/constants.h>

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Elementwise;
using ir::Val;
using mlir::Operation;

bool isNarrow(mlir::Type type) {
  auto array = llvm::dyn_cast<ir::ArrayType>(type);
  return array && dtypes::is_narrow(array.getDtype());
}

bool computesOnNarrow(Operation* op) {
  if (llvm::none_of(op->getOperandTypes(), isNarrow) &&
      llvm::none_of(op->getResultTypes(), isNarrow))
    return false;
  if (auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op))
    return elementwise.getKind() != Elementwise::select;
  if (auto scatter = llvm::dyn_cast<ir::ScatterOp>(op))
    return scatter.getCombiner() != ir::Combiner::set;
  return ir::has<ir::trait::Accumulates>(op) ||
         llvm::isa<ir::IotaOp, ir::ReducePrecisionOp, ir::DefineSizeOp>(op);
}

/// The neighbour in `f32` would round back to where it started, so this steps the bits.
Val stepBits(Val from, Val to, Val x, Val y) {
  Builder& builder = from.builder();
  const Val bits = builder.bitcast(from, is_half(from.dtype()) ? u16 : u8);
  const int sign = 1 << (dtypes::bits(from.dtype()) - 1);
  const Val smallest = (builder.bitcast(to, bits.dtype()) & sign) | 1;
  const Val stepped = builder.select(eq(x < y, x > 0), bits + 1, bits - 1);
  return builder.bitcast(builder.select(eq(x, x.like(0)), smallest, stepped), from.dtype());
}

/// For the floats without infinities, whose bits may have no sign, no -0 or no integer of their
/// width. A step of 5/8 of the relative spacing rounds to the neighbour on either side.
Val stepValue(Val x, Val y, DType dtype) {
  const dtypes::Limits limits = dtypes::limits(dtype);
  const Val least = x.like(dtypes::has_zero(dtype) ? limits.smallest * limits.epsilon : 0);
  const Val step =
      ir::apply(Elementwise::max, ir::apply(Elementwise::abs, x) * (0.625 * limits.epsilon), least);
  // The negations give the zero above a negative number its sign.
  const Val up = -(-x - step);
  return x.builder().convert(x.builder().select(x < y, up, x - step), dtype);
}

Val nextAfter(Val from, Val to) {
  Builder& builder = from.builder();
  const Val x = builder.convert(from, f32);
  const Val y = builder.convert(to, f32);
  const Val next =
      dtypes::has_infinity(from.dtype()) ? stepBits(from, to, x, y) : stepValue(x, y, from.dtype());
  return builder.select(ne(x, x), from, builder.select((x < y) | (x > y), next, to));
}

/// The rounding is of the half's own bits, which differs from that of an `f32` for subnormals.
Val reducePrecision(Val input, int64_t exponentBits, int64_t mantissaBits) {
  Builder& builder = input.builder();
  // As in XLA, a minifloat is rounded as the `f16` that it equals, or failing that the `f32`.
  if (dtypes::is_minifloat(input.dtype())) {
    // A format of the same widths may have less range, but `jax.checkpoint` relies on the identity.
    const dtypes::Info& own = dtypes::info(input.dtype());
    if (own.exponent_bits <= exponentBits && own.fraction_bits <= mantissaBits) return input;
    const Val rounded =
        ir::holds(f16, input.dtype())
            ? reducePrecision(builder.convert(input, f16), exponentBits, mantissaBits)
            : builder.reducePrecision(builder.convert(input, f32), exponentBits, mantissaBits);
    return builder.convert(rounded, input.dtype());
  }
  const bool isF16 = input.dtype() == f16;
  Val result = input;
  if (const int64_t dropped = (isF16 ? 10 : 7) - mantissaBits; dropped > 0) {
    const int unit = 1 << dropped;
    const Val bits = builder.bitcast(input, u16);
    const Val odd = ir::apply(Elementwise::lshr, bits, bits.like(static_cast<double>(dropped))) & 1;
    const int belowHalf = unit / 2 - 1;
    result = builder.bitcast((bits + odd + belowHalf) & (0x10000 - unit), input.dtype());
    const Val wide = builder.convert(input, f32);
    result = builder.select(ne(wide, wide), input, result);
  }
  if (exponentBits >= (isF16 ? 5 : 8)) return result;
  return builder.convert(builder.reducePrecision(builder.convert(result, f32), exponentBits, 23),
                         input.dtype());
}

Val widened(Val x) { return x.builder().convert(x, dtypes::widened(x.dtype())); }

/// The ops that see the bits above a narrow integer's own, which must be zeros, or for `ashr`
/// copies of the highest, whatever the dtype's sign.
Val onBits(Builder& builder, ir::ElementwiseOp op) {
  const Elementwise kind = op.getKind();
  const DType dtype = ir::typeOf(op->getResult(0)).getDtype();
  const auto extension =
      kind == Elementwise::ashr ? dtypes::Kind::signed_ : dtypes::Kind::unsigned_;
  const DType sameBits = dtypes::with_bits(extension, dtypes::bits(dtype)).value();
  ir::Values operands;
  for (const mlir::Value operand : op->getOperands())
    operands.push_back(widened(builder.convert(operand, sameBits)));
  const Val result = builder.apply(kind, operands);
  return builder.convert(kind == Elementwise::clz ? result - (8 - dtypes::bits(dtype)) : result,
                         dtype);
}

/// The value of the result, if the op has one.
mlir::Value widen(Builder& builder, Operation* op) {
  const auto operand = [&](unsigned index) { return builder(op->getOperand(index)); };
  if (auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op)) {
    switch (elementwise.getKind()) {
    case Elementwise::stop_gradient: return operand(0);
    case Elementwise::next_after: return nextAfter(operand(0), operand(1));
    case Elementwise::lshr:
    case Elementwise::ashr:
    case Elementwise::popcount:
    case Elementwise::clz: return onBits(builder, elementwise);
    default: break;
    }
  }
  if (auto reduce = llvm::dyn_cast<ir::ReducePrecisionOp>(op))
    return reducePrecision(operand(0), reduce.getExponentBits(), reduce.getMantissaBits());

  mlir::IRMapping wider;
  for (const mlir::Value value : op->getOperands())
    if (isNarrow(value.getType())) wider.map(value, widened(builder(value)));
  Operation* wide = builder.clone(*op, wider);
  if (wide->getNumResults() == 0) return {};
  Val result = builder(wide->getResult(0));
  const DType dtype = result.dtype();
  result.setType(result.type().withDtype(dtypes::widened(dtype)));
  // The extreme of no elements is the narrow dtype's own, which the wide one's does not convert to.
  auto reduce = llvm::dyn_cast<ir::ReduceOp>(op);
  if (reduce && (is_integer(dtype) || !dtypes::has_infinity(dtype)) &&
      (reduce.getCombiner() == ir::Combiner::max || reduce.getCombiner() == ir::Combiner::min))
    result = builder.combine(reduce.getCombiner(), result,
                             widened(builder.identity(reduce.getCombiner(), dtype)));
  return builder.convert(result, dtype);
}

} // namespace

void widenHalves(mlir::func::FuncOp function) {
  function.walk([](Operation* op) {
    if (!computesOnNarrow(op)) return;
    Builder builder(op->getLoc(), op);
    if (const mlir::Value result = widen(builder, op)) op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  });
}

} // namespace top::codegen

// Moves arithmetic on `f16` and `bf16` to `f32`.
//   add(a, b) : f16   becomes   convert(add(convert(a), convert(b)) : f32) : f16
#include "expand/expand.h"

#include <top/ir/builder.h>

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Elementwise;
using ir::Val;
using mlir::Operation;

bool isHalf(mlir::Type type) {
  auto array = llvm::dyn_cast<ir::ArrayType>(type);
  return array && is_half(array.getDtype());
}

bool computesOnHalves(Operation* op) {
  if (llvm::none_of(op->getOperandTypes(), isHalf) && llvm::none_of(op->getResultTypes(), isHalf))
    return false;
  if (auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op))
    return elementwise.getKind() != Elementwise::select;
  if (auto scatter = llvm::dyn_cast<ir::ScatterOp>(op))
    return scatter.getCombiner() != ir::Combiner::set;
  return ir::has<ir::trait::Accumulates>(op) || llvm::isa<ir::IotaOp, ir::ReducePrecisionOp>(op);
}

/// The neighbour in `f32` would round back to where it started, so this steps the bits.
Val nextAfter(Val from, Val to) {
  Builder& builder = from.builder();
  const Val x = builder.convert(from, f32);
  const Val y = builder.convert(to, f32);
  const Val bits = builder.bitcast(from, u16);
  const Val smallest = (builder.bitcast(to, u16) & 0x8000) | 1;
  const Val stepped = builder.select(eq(x < y, x > 0), bits + 1, bits - 1);
  const Val next =
      builder.bitcast(builder.select(eq(x, x.like(0)), smallest, stepped), from.dtype());
  return builder.select(ne(x, x), from, builder.select((x < y) | (x > y), next, to));
}

/// The rounding is of the half's own bits, which differs from that of an `f32` for subnormals.
Val reducePrecision(Val input, int64_t exponentBits, int64_t mantissaBits) {
  Builder& builder = input.builder();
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

mlir::Value widen(Builder& builder, Operation* op) {
  const auto operand = [&](unsigned index) { return builder(op->getOperand(index)); };
  if (auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op)) {
    if (elementwise.getKind() == Elementwise::stop_gradient) return operand(0);
    if (elementwise.getKind() == Elementwise::next_after) return nextAfter(operand(0), operand(1));
  }
  if (auto reduce = llvm::dyn_cast<ir::ReducePrecisionOp>(op))
    return reducePrecision(operand(0), reduce.getExponentBits(), reduce.getMantissaBits());

  mlir::IRMapping wider;
  for (const mlir::Value value : op->getOperands())
    if (isHalf(value.getType())) wider.map(value, builder.convert(value, f32));
  mlir::Value result = builder.clone(*op, wider)->getResult(0);
  const ir::ArrayType type = ir::typeOf(result);
  if (isHalf(type)) result.setType(type.withDtype(f32));
  return builder.convert(result, type.getDtype());
}

} // namespace

void widenHalves(mlir::func::FuncOp function) {
  function.walk([](Operation* op) {
    if (!computesOnHalves(op)) return;
    Builder builder(op->getLoc(), op);
    op->getResult(0).replaceAllUsesWith(widen(builder, op));
    op->erase();
  });
}

} // namespace top::codegen

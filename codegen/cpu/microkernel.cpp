#include "cpu/microkernel.h"

#include <top/format.h>

namespace top::codegen::cpu {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
using ir::Elementwise;

/// The body of a `TileProduct`'s function.
class TileFunction {
public:
  TileFunction(Emitter& emitter, const TileProduct& kind)
      : emitter_(emitter), kind_(kind), tile_(kind.tile), dtype_(kind.dtype),
        vectors_(tile_.columns / tile_.lanes) {}

  void emit(const TileProduct::Operands& given) {
    // A tile at an edge goes through a whole one in the frame.
    const auto bytes = static_cast<int64_t>(itemsize(dtype_));
    const mlir::Value edge = emitter_.allocateInFrame(tile_.rows * tile_.columns * bytes);
    const mlir::Value partial =
        emitter_.isNonNegative(tile_.rows + tile_.columns - 1 - given.rows - given.columns);
    const auto copyEdge = [&](bool inward) {
      emitter_.loop(given.rows, [&](Dim row) {
        const mlir::Value outside = emitter_.address(given.c, row * given.cStride, dtype_);
        const mlir::Value inside = emitter_.address(edge, row * tile_.columns, dtype_);
        emitter_.copy(inward ? inside : outside, inward ? outside : inside, given.columns * bytes);
      });
    };
    mlir::ImplicitLocOpBuilder& builder = emitter_.builder;
    emitter_.when(arith::AndIOp::create(builder, partial, given.accumulate),
                  [&] { copyEdge(true); });
    const mlir::Value c = LLVM::SelectOp::create(builder, partial, edge, given.c);
    const mlir::Value stride = arith::SelectOp::create(
        builder, partial, emitter_.integer(tile_.columns), emitter_.index(given.cStride));
    const Dim cStride = emitter_.name(stride, std::nullopt);

    // The result is needed only at the end, and by then it has arrived.
    for (int64_t row = 0; row < tile_.rows; ++row)
      LLVM::Prefetch::create(
          builder, emitter_.address(c, row * cStride + tile_.columns - 1, dtype_), 1, 3, 1);
    lane_ = emitter_.openLanes(tile_.lanes);
    const Values sums = multiply(given);
    emitter_.when(given.accumulate, [&] { write(c, cStride, sums, true); });
    emitter_.when(arith::XOrIOp::create(builder, given.accumulate, emitter_.integer(1, 1)),
                  [&] { write(c, cStride, sums, false); });
    emitter_.when(partial, [&] { copyEdge(false); });
  }

private:
  mlir::Value apply(Elementwise op, mlir::Value a, mlir::Value b) {
    return emitter_.unit.scalar.apply(emitter_.builder, op, dtype_, {a, b});
  }

  Values multiply(const TileProduct::Operands& given) {
    const auto step = [&](Dim k, Values sums) {
      Values columns;
      for (int64_t vector = 0; vector < vectors_; ++vector)
        columns.push_back(
            emitter_.load(given.b, k * given.bStride + vector * tile_.lanes + lane_, dtype_));
      mlir::Value* sum = sums.begin();
      for (int64_t row = 0; row < tile_.rows; ++row) {
        const mlir::Value a = emitter_.spread(
            emitter_.load(given.a, row * kind_.rowStride + k * kind_.depthStride, dtype_),
            tile_.lanes);
        for (const mlir::Value b : columns) {
          *sum = is_floating(dtype_)
                     ? emitter_.unit.scalar.multiplyAdd(emitter_.builder, a, b, *sum)
                     : apply(Elementwise::add, *sum, apply(Elementwise::mul, a, b));
          ++sum;
        }
      }
      return sums;
    };
    const mlir::Type element = registerType(emitter_.builder.getContext(), dtype_);
    const mlir::Value zero = emitter_.constant(emitter_.builder.getZeroAttr(element));
    const Values zeros(tile_.rows * vectors_, emitter_.spread(zero, tile_.lanes));
    return emitter_.loop(given.depth, zeros,
                         [&](Dim k, mlir::ValueRange sums) { return step(k, sums); });
  }

  void write(mlir::Value c, Dim stride, const Values& sums, bool add) {
    const mlir::Value* sum = sums.begin();
    for (int64_t row = 0; row < tile_.rows; ++row)
      for (int64_t vector = 0; vector < vectors_; ++vector, ++sum) {
        const Dim offset = row * stride + vector * tile_.lanes + lane_;
        emitter_.store(c, offset, dtype_,
                       add ? apply(Elementwise::add, emitter_.load(c, offset, dtype_), *sum)
                           : *sum);
      }
  }

  Emitter& emitter_;
  const TileProduct& kind_;
  RegisterTile tile_;
  DType dtype_;
  int64_t vectors_;
  Dim lane_;
};

} // namespace

void TileProduct::emit(Emitter& emitter, const Operands& operands) const {
  Values arguments{operands.a, operands.b, operands.c};
  for (const Dim size :
       {operands.depth, operands.bStride, operands.cStride, operands.rows, operands.columns})
    arguments.push_back(emitter.index(size));
  arguments.push_back(operands.accumulate);

  const std::string name =
      fmt::format("tile_{}_{}x{}_{}_{}", dtype, tile.rows, tile.columns, rowStride, depthStride);
  LLVM::LLVMFuncOp function = emitter.unit.functions.lookup(name);
  if (!function) {
    Emitter callee(emitter.unit, name, mlir::ValueRange(arguments).getTypes());
    const auto size = [&](unsigned number) {
      return callee.name(callee.argument(number), std::nullopt);
    };
    TileFunction(callee, *this)
        .emit({callee.argument(0), callee.argument(1), callee.argument(2), size(3), size(4),
               size(5), size(6), size(7), callee.argument(8)});
    function = callee.finish();
  }
  LLVM::CallOp::create(emitter.builder, function, arguments);
}

} // namespace top::codegen::cpu

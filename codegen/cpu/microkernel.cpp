#include "cpu/microkernel.h"

#include <top/format.h>

namespace top::codegen::cpu {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
using ir::Elementwise;

/// The body of a tile's function. Rows beyond the edge repeat the last one, and are not stored.
class TileFunction {
public:
  TileFunction(Emitter& emitter, DType dtype, RegisterTile tile, const TileProduct& given)
      : emitter_(emitter), builder_(emitter.builder), dtype_(dtype), tile_(tile), given_(given),
        vectors_(Dim::ceil_div(tile.columns, tile.lanes).value()) {}

  void emit() {
    const mlir::Value sink =
        emitter_.allocateInFrame(vectors_ * tile_.lanes * static_cast<int64_t>(itemsize(dtype_)));
    Values rows;
    for (int64_t row = 0; row < tile_.rows; ++row) {
      rows.push_back(
          emitter_.address(given_.a, Dim::min(row, given_.rows - 1) * given_.aRowStride, dtype_));
      // The result is needed only at the end, and by then it has arrived.
      const Dim last = row * given_.cStride + tile_.columns - 1;
      LLVM::Prefetch::create(builder_, emitter_.address(given_.c, last, dtype_), 1, 3, 1);
    }
    const Values sums = multiply(rows);
    for (const bool add : {true, false})
      emitter_.when(
          arith::XOrIOp::create(builder_, given_.accumulate, emitter_.integer(add ? 0 : 1, 1)),
          [&] {
            for (int64_t row = 0; row < tile_.rows; ++row) {
              const mlir::Value target = LLVM::SelectOp::create(
                  builder_, emitter_.isNonNegative(given_.rows - 1 - row),
                  emitter_.address(given_.c, row * given_.cStride, dtype_), sink);
              for (int64_t vector = 0; vector < vectors_; ++vector)
                write(target, vector * tile_.lanes, sums[row * vectors_ + vector], add);
            }
          });
  }

private:
  mlir::Value apply(Elementwise op, mlir::Value a, mlir::Value b) {
    return emitter_.unit.scalar.apply(builder_, op, dtype_, {a, b});
  }

  Values multiply(const Values& rows) {
    const auto step = [&](Dim inK, mlir::ValueRange carried) {
      const Dim lane = emitter_.openLanes(tile_.lanes);
      Values columns, sums(carried);
      for (int64_t vector = 0; vector < vectors_; ++vector)
        columns.push_back(
            emitter_.load(given_.b, inK * given_.bStride + vector * tile_.lanes + lane, dtype_));
      mlir::Value* sum = sums.begin();
      for (const mlir::Value row : rows) {
        const mlir::Value a =
            emitter_.spread(emitter_.load(row, inK * given_.aKStride, dtype_), tile_.lanes);
        for (const mlir::Value b : columns) {
          *sum = is_floating(dtype_) ? emitter_.unit.scalar.multiplyAdd(builder_, a, b, *sum)
                                     : apply(Elementwise::add, *sum, apply(Elementwise::mul, a, b));
          ++sum;
        }
      }
      return sums;
    };
    const mlir::Value zero =
        emitter_.constant(builder_.getZeroAttr(registerType(builder_.getContext(), dtype_)));
    return emitter_.loop(given_.k,
                         Values(tile_.rows * vectors_, emitter_.spread(zero, tile_.lanes)), step);
  }

  void write(mlir::Value row, int64_t first, mlir::Value sum, bool add) {
    const int64_t lanes = std::min<int64_t>(tile_.lanes, tile_.columns - first);
    if (lanes == 1)
      sum = mlir::vector::ExtractOp::create(builder_, sum, int64_t{0});
    else if (lanes < tile_.lanes)
      sum = emitter_.shuffle(sum, sum, llvm::to_vector(llvm::seq(lanes)));
    emitter_.isolated([&] {
      const Dim column = first + emitter_.openLanes(static_cast<int>(lanes));
      const mlir::Value wanted = emitter_.isNonNegative(given_.columns - 1 - column);
      if (add) sum = apply(Elementwise::add, emitter_.load(row, column, dtype_, wanted), sum);
      emitter_.store(row, column, dtype_, sum, wanted);
    });
  }

  Emitter& emitter_;
  mlir::ImplicitLocOpBuilder& builder_;
  DType dtype_;
  RegisterTile tile_;
  const TileProduct& given_;
  int64_t vectors_;
};

} // namespace

void emitTileProduct(Emitter& emitter, DType dtype, RegisterTile tile, const TileProduct& product) {
  constexpr std::array sizes{&TileProduct::k,        &TileProduct::rows,
                             &TileProduct::columns,  &TileProduct::aRowStride,
                             &TileProduct::aKStride, &TileProduct::bStride,
                             &TileProduct::cStride};
  Values arguments{product.a, product.b, product.c, product.accumulate};
  const auto firstSize = static_cast<unsigned>(arguments.size());
  for (const auto size : sizes) arguments.push_back(emitter.index(product.*size));

  // A known width needs no masks, which are slow to store through.
  const Dim columns = emitter.resolve(product.columns);
  if (columns.is_static()) tile.columns = columns.value();
  const std::string name = fmt::format("tile_{}_{}x{}{}", dtype, tile.rows, tile.columns,
                                       columns.is_static() ? "" : "_masked");
  LLVM::LLVMFuncOp function = emitter.unit.functions.lookup(name);
  if (!function) {
    Emitter callee(emitter.unit, name, mlir::ValueRange(arguments).getTypes());
    TileProduct given{.a = callee.argument(0),
                      .b = callee.argument(1),
                      .c = callee.argument(2),
                      .accumulate = callee.argument(3)};
    for (auto [number, size] : llvm::enumerate(sizes))
      given.*size = callee.name(callee.argument(firstSize + number),
                                size == &TileProduct::rows ? std::optional(Range{1, tile.rows})
                                                           : std::nullopt);
    if (columns.is_static()) given.columns = columns;
    TileFunction(callee, dtype, tile, given).emit();
    function = callee.finish();
  }
  LLVM::CallOp::create(emitter.builder, function, arguments);
}

} // namespace top::codegen::cpu

#include "cpu/microkernel.h"

#include "cpu/integer_dot.h"

#include <top/format.h>
#include <top/runtime/abi.h>

namespace top::codegen::cpu {
namespace {

namespace LLVM = mlir::LLVM;
using ir::Elementwise;

/// The locality that makes a prefetch stop at the second-level cache.
constexpr int secondLevel = 2;

/// The body of a tile's function. Rows beyond the edge repeat the last one, and are not stored.
class TileFunction {
public:
  TileFunction(Emitter& emitter, DType dtype, RegisterTile tile, const TileProduct& given)
      : emitter_(emitter), builder_(emitter.builder), dtype_(dtype), tile_(tile), given_(given),
        vectors_(Dim::ceil_div(tile.columns, tile.lanes).value()) {}

  void emit() {
    const auto bytes = static_cast<int64_t>(itemsize(dtype_));
    const mlir::Value sink = emitter_.allocateInFrame(vectors_ * tile_.lanes * bytes);
    // Rows beyond the edge are added to the sink, where stray subnormals would be slow.
    if (!given_.onlyStores) emitter_.clear(sink, vectors_ * tile_.lanes * bytes);
    Values rows;
    for (int64_t row = 0; row < tile_.rows; ++row) {
      const Dim offset = Dim::min(row, given_.rows - 1) * given_.aRowStride;
      rows.push_back(given_.hasRowTable ? emitter_.loadPointer(given_.a, row)
                                        : emitter_.address(given_.a, offset, dtype_));
      // The result is needed only at the end, and by then it has arrived.
      for (int64_t column = tile_.columns - 1; column >= 0 && !given_.onlyStores;
           column -= abi::alignment / bytes)
        LLVM::Prefetch::create(
            builder_, emitter_.address(given_.c, row * given_.cStride + column, dtype_), 1, 3, 1);
    }
    const Values sums = multiply(rows);
    for (int64_t row = 0; row < tile_.rows; ++row) {
      const mlir::Value target =
          LLVM::SelectOp::create(builder_, emitter_.isNonNegative(given_.rows - 1 - row),
                                 emitter_.address(given_.c, row * given_.cStride, dtype_), sink);
      const mlir::Value before =
          LLVM::SelectOp::create(builder_, given_.accumulate, target, emitter_.zeroPage());
      for (int64_t vector = 0; vector < vectors_; ++vector)
        write(target, before, vector * tile_.lanes, sums[row * vectors_ + vector]);
    }
  }

private:
  mlir::Value apply(Elementwise op, mlir::Value a, mlir::Value b) {
    return emitter_.unit.scalar.apply(builder_, op, dtype_, {a, b});
  }

  mlir::Value multiplyAdd(mlir::Value a, mlir::Value b, mlir::Value sum) {
    if (is_floating(dtype_)) return emitter_.unit.scalar.multiplyAdd(builder_, a, b, sum);
    if (!given_.onWords) return apply(Elementwise::add, sum, apply(Elementwise::mul, a, b));
    IntegerDot::Sum total{.words = sum};
    IntegerDot(emitter_.unit.target, 8).add(emitter_, total, b, a);
    return total.words;
  }

  Values multiply(const Values& rows) {
    const auto step = [&](Dim inK, mlir::ValueRange carried) {
      const Dim lane = emitter_.openLanes(tile_.lanes);
      Values columns, sums(carried);
      for (int64_t vector = 0; vector < vectors_; ++vector)
        columns.push_back(
            emitter_.load(given_.b, inK * given_.bStride + vector * tile_.lanes + lane, dtype_));
      if (given_.ahead)
        LLVM::Prefetch::create(builder_, emitter_.address(given_.ahead, inK * given_.aheadStride),
                               0, secondLevel, 1);
      mlir::Value* sum = sums.begin();
      for (const mlir::Value row : rows) {
        const mlir::Value a =
            emitter_.spread(emitter_.load(row, inK * given_.aKStride, dtype_), tile_.lanes);
        for (const mlir::Value b : columns) {
          *sum = multiplyAdd(a, b, *sum);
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

  void write(mlir::Value row, mlir::Value before, int64_t first, mlir::Value sum) {
    const int64_t lanes = std::min<int64_t>(tile_.lanes, tile_.columns - first);
    if (lanes == 1)
      sum = mlir::vector::ExtractOp::create(builder_, sum, int64_t{0});
    else if (lanes < tile_.lanes)
      sum = emitter_.shuffle(sum, sum, llvm::to_vector(llvm::seq(lanes)));
    emitter_.isolated([&] {
      const Dim column = first + emitter_.openLanes(static_cast<int>(lanes));
      const mlir::Value wanted = emitter_.isNonNegative(given_.columns - 1 - column);
      if (!given_.onlyStores)
        sum = apply(Elementwise::add, emitter_.load(before, column, dtype_, wanted), sum);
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
                             &TileProduct::cStride,  &TileProduct::aheadStride};
  Values arguments{product.a, product.b, product.c, product.accumulate};
  const auto firstSize = static_cast<unsigned>(arguments.size());
  for (const auto size : sizes) arguments.push_back(emitter.index(product.*size));

  if (product.ahead) arguments.push_back(product.ahead);
  // A known width needs no masks, which are slow to store through.
  const Dim columns = emitter.resolve(product.columns);
  if (columns.is_static()) tile.columns = columns.value();
  std::string name = fmt::format("tile_{}_{}x{}", dtype, tile.rows, tile.columns);
  for (const auto& [has, word] : {std::pair(!columns.is_static(), "_masked"),
                                  {product.onWords, "_words"},
                                  {product.ahead != nullptr, "_ahead"},
                                  {product.hasRowTable, "_table"},
                                  {product.onlyStores, "_store"}})
    if (has) name += word;
  LLVM::LLVMFuncOp function = emitter.unit.functions.lookup(name);
  if (!function) {
    Emitter callee(emitter.unit, name, mlir::ValueRange(arguments).getTypes());
    TileProduct given{.a = callee.argument(0),
                      .b = callee.argument(1),
                      .c = callee.argument(2),
                      .accumulate = callee.argument(3),
                      .ahead = product.ahead ? callee.argument(arguments.size() - 1) : nullptr,
                      .hasRowTable = product.hasRowTable,
                      .onlyStores = product.onlyStores,
                      .onWords = product.onWords};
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

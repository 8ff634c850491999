// The loops of a matrix product around its microkernel. `ProductSchedule` has an outline of them.
#include "cpu/matmul.h"

#include "cpu/microkernel.h"

#include <top/runtime/abi.h>

namespace top::codegen::cpu {
namespace {

class ProductEmitter {
public:
  ProductEmitter(const Nest& nest, const ProductSchedule& schedule, Body& body)
      : schedule_(schedule), tile_(schedule.registers), columns_(schedule.columnBlocks),
        body_(body), emitter_(body.emitter), dtype_(nest.contraction()->lhs->dtype),
        bytes_(static_cast<int64_t>(itemsize(dtype_))), onWords_(nest.contraction()->onWords),
        result_(body.layouts.at(nest.outputs[0].array).base) {}

  void run(const Scratch& scratch) {
    emitOuterLoop(schedule_.batches, emitter_, [&] {
      emitOuterLoop(columns_.loop, emitter_, [&] {
        if (!schedule_.continues && !schedule_.k.is_static())
          emitter_.when(emitter_.isNonNegative(-schedule_.k), [&] { clearResult(); });
        emitOuterLoop(schedule_.kBlocks, emitter_, [&] { multiplyBlock(scratch); });
      });
    });
  }

private:
  [[nodiscard]] mlir::Value resultAt(Dim row, Dim column) const {
    const Dim offset = row * schedule_.resultStride + columns_.begin + column;
    return emitter_.address(result_, schedule_.resultOrigin + offset, dtype_);
  }

  void clearResult() {
    emitter_.loop(schedule_.rows,
                  [&](Dim row) { emitter_.clear(resultAt(row, 0), columns_.size * bytes_); });
  }

  mlir::Value baseOf(const ProductSchedule::Operand& operand, Scratch& scratch) const {
    return operand.array ? body_.layouts.at(operand.array).base : scratch.take(operand.packedBytes);
  }

  /// Whether the block of columns ends in a panel that is not whole.
  mlir::Value hasLastPanel() { return emitter_.isNonNegative(columns_.size % tile_.columns - 1); }

  void multiplyBlock(Scratch scratch) {
    const mlir::Value accumulate =
        emitter_.isNonNegative(schedule_.continues ? 0 : schedule_.kBlocks.counter - 1);
    const mlir::Value rhs = baseOf(schedule_.rhs, scratch);
    if (schedule_.clearsLastPanel)
      emitter_.when(hasLastPanel(), [&] {
        const int64_t size = schedule_.mostKOfBlock * tile_.columns;
        emitter_.clear(emitter_.address(rhs, columns_.size / tile_.columns * size, dtype_),
                       size * bytes_);
      });
    if (schedule_.rhs.packing) emitLoops(*schedule_.rhs.packing, rhs, body_);

    const mlir::Value lhs = baseOf(schedule_.lhs, scratch);
    emitOuterLoop(schedule_.rowBlocks.loop, emitter_, [&] {
      if (schedule_.lhs.packing) emitLoops(*schedule_.lhs.packing, lhs, body_);
      emitOuterLoop(schedule_.strips.loop, emitter_, [&] { multiplyStrip(lhs, rhs, accumulate); });
    });
  }

  /// What the current register tile prefetches: an address, and the bytes by which
  /// it moves. The strips share the work, so that memory is read at an even rate.
  std::pair<mlir::Value, Dim> shareAhead(Dim column) {
    const Dim strip = (schedule_.rowBlocks.begin + schedule_.strips.begin) / tile_.rows;
    if (const std::optional<ProductSchedule::Stream>& stream = schedule_.stream) {
      const Dim panels = Dim::ceil_div(schedule_.columns, tile_.columns);
      const Dim steps = Dim::ceil_div(schedule_.rows, tile_.rows) * panels * schedule_.k;
      const Dim step = Dim::min(Dim::ceil_div(stream->bytes, Dim::max(steps, 1)), abi::alignment);
      const Dim done = (strip * panels + (columns_.begin + column) / tile_.columns) * schedule_.k +
                       schedule_.kBlocks.counter * schedule_.mostKOfBlock;
      const mlir::Value begin = emitter_.address(body_.layouts.at(stream->array).base,
                                                 stream->begin, storageDtype(stream->array));
      return {emitter_.address(begin, done * step), step};
    }
    if (!schedule_.ahead) return {};
    const ProductSchedule::Operand& next = *schedule_.ahead;
    const mlir::Value panel = emitter_.address(body_.layouts.at(next.array).base,
                                               next.origin + column * next.stride, dtype_);
    const int64_t width = tile_.columns * bytes_,
                  lines = Dim::ceil_div(width, abi::alignment).value();
    // A strip takes a stretch of a contiguous panel. Of any other it takes a line of each row.
    if (next.kStride != tile_.columns)
      return {emitter_.address(panel, Dim::min(strip, lines - 1) * abi::alignment),
              Dim::min(Dim::max(lines - strip, 0), 1) * next.kStride * bytes_};
    const Dim step =
        Dim::min(Dim::ceil_div(width, Dim::ceil_div(schedule_.rows, tile_.rows)), abi::alignment);
    return {emitter_.address(panel, strip * step * schedule_.kOfBlock), step};
  }

  /// The addresses of the strip's rows. Those beyond the edge repeat the last.
  mlir::Value tableOfRows(mlir::Value lhs, Dim row) {
    const mlir::Value table = emitter_.allocateInFrame(tile_.rows * int64_t{sizeof(void*)});
    emitter_.loop(tile_.rows, [&](Dim number) {
      const Dim position = Dim::min(schedule_.strips.begin + number, schedule_.rows - 1);
      emitter_.define(
          row, emitter_.name(emitter_.index(position), Range{0, emitter_.resolve(schedule_.rows)}));
      emitter_.storePointer(table, number, emitter_.address(lhs, schedule_.lhs.origin, dtype_));
    });
    return table;
  }

  void multiplyStrip(mlir::Value lhs, mlir::Value rhs, mlir::Value accumulate) {
    const ProductSchedule::Operand &left = schedule_.lhs, &right = schedule_.rhs;
    const Dim row = schedule_.strips.begin;
    const mlir::Value rows = left.row
                                 ? tableOfRows(lhs, *left.row)
                                 : emitter_.address(lhs, left.origin + row * left.stride, dtype_);
    const auto panel = [&](Dim column, Dim columns) {
      const auto [ahead, aheadStride] = shareAhead(column);
      emitTileProduct(emitter_, dtype_, tile_,
                      {.a = rows,
                       .b = emitter_.address(rhs, right.origin + column * right.stride, dtype_),
                       .c = resultAt(schedule_.rowBlocks.begin + row, column),
                       .k = schedule_.kOfBlock,
                       .rows = schedule_.strips.size,
                       .columns = columns,
                       .aRowStride = left.stride,
                       .aKStride = left.kStride,
                       .bStride = right.kStride,
                       .cStride = schedule_.resultStride,
                       .accumulate = accumulate,
                       .ahead = ahead,
                       .aheadStride = aheadStride,
                       .hasRowTable = left.row.has_value(),
                       .onlyStores = schedule_.onlyStores,
                       .onWords = onWords_});
    };
    const Dim whole = columns_.size / tile_.columns;
    emitter_.loop(whole, [&](Dim number) { panel(number * tile_.columns, tile_.columns); });
    if (schedule_.lastPanelWidth != 0)
      emitter_.when(hasLastPanel(),
                    [&] { panel(whole * tile_.columns, schedule_.lastPanelWidth); });
  }

  const ProductSchedule& schedule_;
  RegisterTile tile_;
  const Blocks& columns_;
  Body& body_;
  Emitter& emitter_;
  DType dtype_;
  int64_t bytes_;
  bool onWords_;
  mlir::Value result_;
};

} // namespace

void emitProduct(const Nest& nest, const ProductSchedule& schedule, Body& body,
                 const Scratch& scratch) {
  ProductEmitter(nest, schedule, body).run(scratch);
}

} // namespace top::codegen::cpu

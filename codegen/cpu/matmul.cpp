// A packed matrix product:
//
//   for each batch, block of columns and block of the depth
//     pack the right operand into panels as wide as a register tile   (second-level cache)
//     for each strip of rows as tall as a register tile
//       pack the strip of the left operand                            (first-level cache)
//       for each panel: one register tile
//
// Packing is an ordinary loop nest over the operand's node, so transposes, windows and other
// layout ops cost nothing beyond it.
#include "cpu/matmul.h"

#include "cpu/tiling.h"

#include <cmath>

namespace top::codegen::cpu {
namespace {

constexpr int64_t depthBlock = 256;
/// Half of a small second-level cache.
constexpr int64_t packedBytes = 256 << 10;
/// With no more strips than this, packing a right operand costs more than it saves.
constexpr double fewStrips = 4;

Dim sizeOf(llvm::ArrayRef<Dim> sizes, unsigned from, unsigned to) {
  return product(sizes.slice(from, to - from));
}

double tripsOf(const Box& box, unsigned from, unsigned to) {
  return std::accumulate(box.trips.begin() + from, box.trips.begin() + to, 1.0, std::multiplies());
}

class ProductEmitter {
public:
  ProductEmitter(const Nest& nest, const Box& box, Body& body, Scratch& scratch)
      : nest_(nest), form_(*nest.contraction()), box_(box), body_(body), emitter_(body.emitter),
        dtype_(form_.lhs->dtype), bytes_(static_cast<int64_t>(itemsize(dtype_))),
        tile_(chooseRegisterTile(nest, emitter_.unit.target)),
        depths_(llvm::ArrayRef(nest.extents).drop_front(form_.firstDepth)),
        blocks_(cutLeading(depths_, depths_.size(), depthBlock, 16)),
        variables_(nest.extents.size()),
        rows_(emitter_.resolve(sizeOf(box.counts, form_.firstRow, form_.firstColumn))),
        columns_(emitter_.resolve(sizeOf(box.counts, form_.firstColumn, form_.firstDepth))) {
    // A static block keeps the strides of the packed operands constant.
    const auto blockDepth = [&] {
      return product(blocks_.sizes) * product(depths_.drop_front(blocks_.sizes.size()));
    };
    if (!blockDepth().is_static()) {
      blocks_ = {.extents = Index(depths_), .sizes = Index(depths_.size(), 1)};
      blocks_.sizes.back() =
          depths_.back().is_static() ? Dim::min(depths_.back(), depthBlock) : depthBlock;
    }
    depth_ = blockDepth().value();
    const int64_t panels = std::max<int64_t>(1, packedBytes / (depth_ * tile_.columns * bytes_));
    width_ = panels * tile_.columns;
    if (const auto range = emitter_.ranges().of(columns_);
        range && range->high <= width_ + width_ / 2)
      width_ = roundUp(range->high.upper_bound().value_or(width_), tile_.columns).value();

    const bool alongRows = form_.firstRow < form_.firstColumn && !depths_.empty() &&
                           strideOf(*form_.lhs, form_.firstColumn - 1) == Dim(1);
    // One spare vector in each row keeps the rows out of each other's cache sets.
    product_ = {.dtype = dtype_,
                .tile = tile_,
                .rowStride = alongRows ? 1 : std::max(depth_, depthBlock) + tile_.lanes,
                .depthStride = alongRows ? tile_.rows : 1};
    strip_ = scratch.take(stripSize() * bytes_);
    directStride_ = directStride();
    if (!directStride_) panels_ = scratch.take(depth_ * width_ * bytes_);
  }

  void run() {
    const llvm::ArrayRef<Dim> batches = llvm::ArrayRef(box_.counts).take_front(form_.firstRow);
    // What lies beyond an edge is multiplied too, and stray subnormals there would be slow.
    if (rows_ % tile_.rows != 0) emitter_.clear(strip_, stripSize() * bytes_);
    if (panels_ && columns_ % tile_.columns != 0) emitter_.clear(panels_, depth_ * width_ * bytes_);
    emitter_.loop(product(batches), [&](Dim batch) {
      place(variables_, 0, form_.firstRow, batch);
      inPieces(columns_, width_, [&](Dim column, Dim width) {
        if (!product(depths_).is_static())
          emitter_.when(emitter_.isNonNegative(-product(depths_)),
                        [&] { clearResult(column, width); });
        emitter_.loop(blocks_.tileCount(), [&](Dim block) { multiplyBlock(block, column, width); });
      });
    });
  }

private:
  [[nodiscard]] int64_t stripSize() const {
    return std::max(tile_.rows * product_.rowStride, depth_ * product_.depthStride);
  }

  void inPieces(Dim total, int64_t size, llvm::function_ref<void(Dim begin, Dim count)> body) {
    if (emitter_.ranges().isNonNegative(size - total) == true) return body(0, total);
    emitter_.loop(Dim::ceil_div(total, size), [&](Dim piece) {
      body(piece * size, total % size == 0 ? Dim(size) : Dim::min(size, total - piece * size));
    });
  }

  /// Sets the variables of some loops to their values at `position` of the box, in row-major order.
  void place(Index& variables, unsigned from, unsigned to, Dim position) const {
    const Index index = delinearize(position, llvm::ArrayRef(box_.counts).slice(from, to - from));
    for (unsigned loop = from; loop < to; ++loop)
      variables[loop] = box_.begins[loop] + index[loop - from];
  }

  [[nodiscard]] Dim offsetOf(const Layout& layout, const Index& index,
                             const Index& variables) const {
    return layout.offsetOf(index).substitute([&](Dim symbol) {
      const std::optional<unsigned> loop = numberOf(Family::loop, symbol);
      return loop ? variables[*loop] : symbol;
    });
  }

  /// How far the operand's first load moves with a loop.
  [[nodiscard]] std::optional<Dim> strideOf(const Node& operand, unsigned loop) const {
    for (const Node* node : nodesOf(emitter_.unit.pool, &operand))
      if (node->isLoad() && contains(node->loops, loop))
        return strideAlong(body_.layouts.at(node->array).offsetOf(node->index), loopSymbol(loop));
    return std::nullopt;
  }

  /// The stride of the right operand's rows, if it is better read where it is.
  [[nodiscard]] std::optional<Dim> directStride() const {
    const Node& rhs = *form_.rhs;
    if (!rhs.isLoad() || rhs.guard() != nullptr || !emitter_.unit.pool.nodesIn(rhs.index).empty() ||
        depths_.size() != 1 || form_.firstDepth != form_.firstColumn + 1 ||
        columns_ % tile_.columns != 0 || strideOf(rhs, form_.firstColumn) != Dim(1) ||
        tripsOf(box_, form_.firstRow, form_.firstColumn) >
            fewStrips * static_cast<double>(tile_.rows))
      return std::nullopt;
    const std::optional<Dim> stride = strideOf(rhs, form_.firstDepth);
    return stride && stride->is_static() ? stride : std::nullopt;
  }

  /// The offset of the result's element at a row and column of the box.
  [[nodiscard]] Dim resultOffset(Dim row, Dim column) const {
    Index variables = variables_;
    for (unsigned loop = form_.firstRow; loop < form_.firstDepth; ++loop)
      variables[loop] = box_.begins[loop];
    return offsetOf(result(), nest_.outputs[0].index, variables) + row * resultStride() + column;
  }
  [[nodiscard]] const Layout& result() const { return body_.layouts.at(nest_.outputs[0].array); }
  [[nodiscard]] Dim resultStride() const {
    if (form_.firstRow == form_.firstColumn) return 0;
    const Dim offset = result().offsetOf(nest_.outputs[0].index);
    return strideAlong(offset, loopSymbol(form_.firstColumn - 1)).value_or(0);
  }

  void clearResult(Dim column, Dim width) {
    emitter_.loop(rows_, [&](Dim row) {
      emitter_.clear(emitter_.address(result().base, resultOffset(row, column), dtype_),
                     width * bytes_);
    });
  }

  /// Loops over a block of the depth and `count` positions of some other loops. `store` maps a
  /// position among those and a step of the depth to the statement that packs the element.
  void pack(const Box& block, unsigned from, unsigned to, Dim begin, Dim count, double trips,
            llvm::function_ref<Statement(Dim position, Dim step)> store) {
    Loops loops{.variables = variables_};
    const Dim position = loops.add(count, trips);
    place(loops.variables, from, to, begin + position);
    Index steps;
    for (auto [number, first] : llvm::enumerate(block.begins)) {
      steps.push_back(loops.add(block.counts[number], block.trips[number]));
      loops.variables[form_.firstDepth + number] = first + steps.back();
    }
    loops.statements = {store(position, linearize(steps, block.counts))};
    emitLoops(loops, body_);
  }

  void multiplyBlock(Dim number, Dim firstColumn, Dim width) {
    const Box block = blocks_.box(emitter_, number).extended(depths_);
    const int64_t panelSize = depth_ * tile_.columns;
    if (panels_)
      pack(block, form_.firstColumn, form_.firstDepth, firstColumn, width,
           std::min(estimate(width_), tripsOf(box_, form_.firstColumn, form_.firstDepth)),
           [&](Dim column, Dim step) -> Statement {
             return {panels_,
                     column / tile_.columns * panelSize + step * tile_.columns +
                         column % tile_.columns,
                     form_.rhs};
           });

    inPieces(rows_, tile_.rows, [&](Dim firstRow, Dim height) {
      const auto packStrip = [&](Dim count) {
        pack(block, form_.firstRow, form_.firstColumn, firstRow, count, estimate(tile_.rows),
             [&](Dim row, Dim step) -> Statement {
               return {strip_, row * product_.rowStride + step * product_.depthStride, form_.lhs};
             });
      };
      if (product_.rowStride == 1 && !height.is_static()) {
        // The rows are the vector here, and a full strip has a known number of them.
        emitter_.when(emitter_.isNonNegative(height - tile_.rows), [&] { packStrip(tile_.rows); });
        emitter_.when(emitter_.isNonNegative(tile_.rows - 1 - height), [&] { packStrip(height); });
      } else {
        packStrip(height);
      }

      inPieces(width, tile_.columns, [&](Dim column, Dim count) {
        product_.emit(emitter_,
                      {.a = strip_,
                       .b = panels_ ? emitter_.address(panels_, column * depth_, dtype_)
                                    : unpacked(block, firstColumn + column),
                       .c = emitter_.address(result().base,
                                             resultOffset(firstRow, firstColumn + column), dtype_),
                       .depth = product(block.counts),
                       .bStride = directStride_.value_or(tile_.columns),
                       .cStride = resultStride(),
                       .rows = height,
                       .columns = count,
                       .accumulate = emitter_.isNonNegative(number - 1)});
      });
    });
  }

  mlir::Value unpacked(const Box& block, Dim column) {
    Index variables = variables_;
    place(variables, form_.firstColumn, form_.firstDepth, column);
    variables[form_.firstDepth] = block.begins[0];
    const Layout& layout = body_.layouts.at(form_.rhs->array);
    return emitter_.address(layout.base, offsetOf(layout, form_.rhs->index, variables), dtype_);
  }

  const Nest& nest_;
  const Contraction& form_;
  const Box& box_;
  Body& body_;
  Emitter& emitter_;
  DType dtype_;
  int64_t bytes_;
  RegisterTile tile_;
  llvm::ArrayRef<Dim> depths_;
  Grid blocks_;
  Index variables_;
  Dim rows_, columns_;
  /// The most that a block has of the depth and of the columns.
  int64_t depth_ = 0, width_ = 0;
  TileProduct product_;
  mlir::Value strip_, panels_;
  std::optional<Dim> directStride_;
};

} // namespace

RegisterTile chooseRegisterTile(const Nest& nest, const Target& target) {
  const Contraction& form = *nest.contraction();
  const double rows = estimate(sizeOf(nest.extents, form.firstRow, form.firstColumn));
  const double columns = estimate(sizeOf(nest.extents, form.firstColumn, form.firstDepth));
  const int lanes = target.vectorBytes / static_cast<int>(itemsize(form.lhs->dtype));
  constexpr int mostRows = 12, mostVectors = 4;
  RegisterTile best;
  double bestTime = HUGE_VAL;
  for (const int vectors : {2, 1, 3, mostVectors})
    for (int height = mostRows; height > 0; --height) {
      // The sums, one row of the right operand, and an element of the left.
      if ((height + 1) * vectors + (target.hasFma ? 1 : 2) > target.vectorRegisters) continue;
      // Two multiply-adds and two loads in a cycle, with a latency of four; a tile with less
      // slack than that loses a little to each stall.
      const double loads = (height + vectors) / 2.0;
      const double step = std::max({height * vectors / 2.0, loads, 4.0}) + 0.15 * loads + 0.3;
      const double time = step * std::ceil(rows / height) * std::ceil(columns / (vectors * lanes));
      // A tile that products share is compiled once, so a small gain is not worth another.
      if (time >= 0.96 * bestTime) continue;
      bestTime = time;
      best = {.rows = height, .columns = int64_t{vectors} * lanes, .lanes = lanes};
    }
  return best;
}

void emitContraction(const Nest& nest, const Box& box, Body& body, Scratch scratch) {
  ProductEmitter(nest, box, body, scratch).run();
}

} // namespace top::codegen::cpu

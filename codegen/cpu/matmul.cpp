// A packed matrix product:
//
//   for each batch, block of columns and block of the depth
//     pack the right operand into panels as wide as a register tile   (second-level cache)
//     for each strip of rows as tall as a register tile
//       pack the strip of the left operand                            (first-level cache)
//       for each panel: one register tile
//
// Packing is an ordinary loop nest over the operand's node, so transposes, windows and other
// layout ops cost nothing beyond it. An operand that would gain nothing is read where it is.
#include "cpu/matmul.h"

#include "cpu/tiling.h"

#include <cmath>

namespace top::codegen::cpu {
namespace {

constexpr int64_t depthBlock = 256;
/// Half of a small second-level cache.
constexpr int64_t packedBytes = 256 << 10;
/// An operand that this few tiles read is not worth packing.
constexpr double fewTiles = 4;
/// A left operand whose rows are adjacent in memory is packed this many rows at once, in vectors.
constexpr int64_t rowsPackedTogether = 48;

/// Where the tiles find an operand. `along` is the step to the next row or column.
struct Source {
  mlir::Value base;
  Dim origin, along, depthStride;
};

class ProductEmitter {
public:
  ProductEmitter(const Nest& nest, const Box& box, Body& body, const Scratch& scratch)
      : nest_(nest), form_(*nest.contraction()), box_(box), body_(body), emitter_(body.emitter),
        scratch_(scratch), dtype_(form_.lhs->dtype), bytes_(static_cast<int64_t>(itemsize(dtype_))),
        tile_(chooseRegisterTile(nest, emitter_.unit.target)), variables_(box.begins),
        rows_(countOf(form_.rows)), columns_(countOf(form_.columns)) {
    chooseBlocks();
  }

  void run(bool continues) {
    emitter_.loop(countOf(form_.batch), [&](Dim batch) {
      place(variables_, form_.batch, box_.begins, box_.counts, batch);
      inPieces(columns_, width_, [&](Dim column, Dim width) {
        if (const Dim depth = countOf(form_.depths); !continues && !depth.is_static())
          emitter_.when(emitter_.isNonNegative(-depth), [&] { clearResult(column, width); });
        emitter_.loop(blocks_.tileCount(), [&](Dim number) {
          const Box part = blocks_.box(emitter_, number);
          Box block = box_;
          for (auto [position, loop] : llvm::enumerate(form_.depths)) {
            block.begins[loop] += part.begins[position];
            block.counts[loop] = part.counts[position];
            block.trips[loop] = std::min(block.trips[loop], part.trips[position]);
          }
          multiplyBlock(block, column, width, emitter_.isNonNegative(continues ? 0 : number - 1));
        });
      });
    });
  }

private:
  [[nodiscard]] Dim countOf(LoopList loops) const {
    return emitter_.resolve(product(pick(box_.counts, loops)));
  }
  [[nodiscard]] double tripsOf(LoopList loops) const {
    double trips = 1;
    for (const unsigned loop : loops) trips *= box_.trips[loop];
    return trips;
  }
  /// The most that `count` can be, or `count` itself if there is no bound.
  [[nodiscard]] Dim boundOf(Dim count) const {
    const std::optional<Range> range = emitter_.ranges().of(count);
    return range && range->high.is_static() ? range->high : count;
  }

  // Blocks have a static size, so that the strides of the packed operands are constants.
  void chooseBlocks() {
    blocks_ = {.extents = pick(box_.counts, form_.depths), .sizes = Index(form_.depths.size(), 1)};
    for (auto [extent, size] : llvm::reverse(llvm::zip(blocks_.extents, blocks_.sizes))) {
      const Dim bound = boundOf(extent);
      size = evenSize(bound, std::max<int64_t>(depthBlock / depth_, 1), 16);
      depth_ *= size.value();
      if (size != bound) break;
    }
    width_ = tile_.columns * std::max<int64_t>(1, packedBytes / (depth_ * tile_.columns * bytes_));
    if (const Dim bound = boundOf(columns_); bound.is_static() && bound <= width_ + width_ / 2)
      width_ = roundUp(bound, tile_.columns).value();
  }

  void inPieces(Dim total, int64_t size, llvm::function_ref<void(Dim begin, Dim count)> body) {
    const Ranges& ranges = emitter_.ranges();
    if (ranges.isNonNegative(size - total) == true && ranges.isNonNegative(total - 1) == true)
      return body(0, total);
    emitter_.loop(Dim::ceil_div(total, size), [&](Dim piece) {
      body(piece * size, total % size == 0 ? Dim(size) : Dim::min(size, total - piece * size));
    });
  }

  /// Sets the variables of some loops to their values at `position`, in row-major order.
  static void place(Index& variables, LoopList loops, const Index& begins, const Index& counts,
                    Dim position) {
    for (auto [loop, step] : llvm::zip(loops, delinearize(position, pick(counts, loops))))
      variables[loop] = begins[loop] + step;
  }

  [[nodiscard]] Dim offsetOf(mlir::Value array, const Index& index, const Index& variables) const {
    return emitter_.resolve(body_.layouts.at(array).offsetOf(index).substitute([&](Dim symbol) {
      const std::optional<unsigned> loop = numberOf(Family::loop, symbol);
      return loop ? variables[*loop] : symbol;
    }));
  }

  /// An array's elements along `free` and the depth, if they lie at even strides.
  [[nodiscard]] std::optional<Source> evenly(mlir::Value array, const Index& index, LoopList free,
                                             const Box& block) const {
    const Dim position = counterSymbol(0), step = counterSymbol(1);
    Index variables = variables_;
    for (const auto& [loops, counter] :
         {std::pair(free, position), std::pair(LoopList(form_.depths), step)}) {
      const auto varies = [&](unsigned loop) { return block.counts[loop] != 1; };
      for (const unsigned loop : loops) variables[loop] = block.begins[loop];
      place(variables, llvm::filter_to_vector(loops, varies), block.begins, block.counts, counter);
    }
    const Dim offset = offsetOf(array, index, variables);
    const std::optional<Dim> along = strideAlong(offset, position),
                             down = strideAlong(offset, step);
    if (!along || !down) return std::nullopt;
    return Source{body_.layouts.at(array).base, offset - *along * position - *down * step, *along,
                  *down};
  }

  [[nodiscard]] std::optional<Source> unpacked(const Node& operand, LoopList free,
                                               const Box& block) const {
    if (!operand.isLoad() || operand.guard() != nullptr ||
        !emitter_.unit.pool.nodesIn(operand.index).empty())
      return std::nullopt;
    return evenly(operand.array, operand.index, free, block);
  }

  /// The result is dense in its rows and columns, and a tile is a contiguous run of each.
  [[nodiscard]] mlir::Value resultAt(Dim row, Dim column) const {
    const Output& result = nest_.outputs[0];
    const Dim origin = offsetOf(result.array, result.index, variables_);
    return emitter_.address(body_.layouts.at(result.array).base,
                            origin + row * resultStride() + column, dtype_);
  }
  [[nodiscard]] Dim resultStride() const {
    const Output& result = nest_.outputs[0];
    const Dim offset = body_.layouts.at(result.array).offsetOf(result.index);
    return form_.rows.empty() ? 0 : strideAlong(offset, loopSymbol(form_.rows.back())).value_or(0);
  }

  void clearResult(Dim column, Dim width) {
    emitter_.loop(rows_, [&](Dim row) { emitter_.clear(resultAt(row, column), width * bytes_); });
  }

  [[nodiscard]] bool rowsAreAdjacent() const {
    if (form_.rows.empty()) return false;
    const unsigned loop = form_.rows.back();
    return llvm::any_of(nodesOf(emitter_.unit.pool, form_.lhs), [&](const Node* node) {
      return node->isLoad() && strideAlong(body_.layouts.at(node->array).offsetOf(node->index),
                                           loopSymbol(loop)) == Dim(1);
    });
  }

  /// Stores `operand` for a block of the depth and `count` positions along `free`. `offset` maps a
  /// position and a step of the depth to the element's place.
  void pack(const Node* operand, mlir::Value target, const Box& block, LoopList free, Dim begin,
            Dim count, int64_t most, llvm::function_ref<Dim(Dim position, Dim step)> offset) {
    Loops loops{.variables = variables_};
    const Dim position = loops.add(count, std::min(tripsOf(free), static_cast<double>(most)));
    place(loops.variables, free, box_.begins, box_.counts, begin + position);
    Index steps;
    for (const unsigned loop : form_.depths) {
      steps.push_back(loops.add(block.counts[loop], block.trips[loop]));
      loops.variables[loop] = block.begins[loop] + steps.back();
    }
    const Dim step = linearize(steps, pick(block.counts, form_.depths));
    loops.statements = {{target, offset(position, step), operand}};
    emitLoops(loops, body_);
  }

  /// `along` is per column, but holds only at the start of each panel.
  Source rightOperand(const Box& block, Dim firstColumn, Dim width, Scratch& scratch) {
    std::optional<Source> source = unpacked(*form_.rhs, form_.columns, block);
    if (source && source->along == 1 && columns_ % tile_.lanes == 0 &&
        lastPanelWidth().is_static() &&
        (tripsOf(form_.rows) <= fewTiles * estimate(tile_.rows) ||
         source->depthStride <= 2 * tile_.columns)) {
      source->origin += firstColumn;
      return *source;
    }
    const mlir::Value panels = scratch.take(depth_ * width_ * bytes_);
    const int64_t panelSize = depth_ * tile_.columns;
    // Lanes beyond the edge are multiplied too, and stray subnormals there would be slow.
    if (columns_ % tile_.lanes != 0 || !columns_.is_static())
      emitter_.when(emitter_.isNonNegative(width % tile_.columns - 1), [&] {
        emitter_.clear(emitter_.address(panels, width / tile_.columns * panelSize, dtype_),
                       panelSize * bytes_);
      });
    pack(form_.rhs, panels, block, form_.columns, firstColumn, width, width_,
         [&](Dim column, Dim step) {
           return column / tile_.columns * panelSize + step * tile_.columns +
                  column % tile_.columns;
         });
    return {panels, 0, depth_, tile_.columns};
  }

  void multiplyBlock(const Box& block, Dim firstColumn, Dim width, mlir::Value accumulate) {
    Scratch scratch = scratch_;
    const Source right = rightOperand(block, firstColumn, width, scratch);
    const auto multiply = [&](const Source& left, Dim firstRow, Dim height) {
      inPieces(height, tile_.rows, [&](Dim row, Dim rows) {
        const auto panel = [&](Dim column, Dim columns) {
          emitTileProduct(
              emitter_, dtype_, tile_,
              {.a = emitter_.address(left.base, left.origin + row * left.along, dtype_),
               .b = emitter_.address(right.base, right.origin + column * right.along, dtype_),
               .c = resultAt(firstRow + row, firstColumn + column),
               .depth = product(pick(block.counts, form_.depths)),
               .rows = rows,
               .columns = columns,
               .aRowStride = left.along,
               .aDepthStride = left.depthStride,
               .bStride = right.depthStride,
               .cStride = resultStride(),
               .accumulate = accumulate});
        };
        const Dim whole = width / tile_.columns;
        emitter_.loop(whole, [&](Dim number) { panel(number * tile_.columns, tile_.columns); });
        if (const Dim rest = lastPanelWidth(); rest != 0)
          emitter_.when(emitter_.isNonNegative(width % tile_.columns - 1),
                        [&] { panel(whole * tile_.columns, rest); });
      });
    };

    const bool adjacent = rowsAreAdjacent();
    const std::optional<Source> left = unpacked(*form_.lhs, form_.rows, block);
    if (left && (left->depthStride == 1 || left->depthStride <= rowsPackedTogether ||
                 tripsOf(form_.columns) <= fewTiles / 2 * estimate(tile_.columns)))
      return multiply(*left, 0, rows_);

    const int64_t height =
        adjacent ? roundUp(rowsPackedTogether, std::lcm(tile_.rows, tile_.lanes)).value()
                 : tile_.rows;
    // One spare vector in each row keeps the rows out of each other's cache sets.
    Source strip{.along = adjacent ? 1 : depth_ + tile_.lanes,
                 .depthStride = adjacent ? height : 1};
    strip.base = scratch.take(height * (depth_ + tile_.lanes) * bytes_);
    inPieces(rows_, height, [&](Dim firstRow, Dim count) {
      pack(form_.lhs, strip.base, block, form_.rows, firstRow, count, height,
           [&](Dim row, Dim step) { return row * strip.along + step * strip.depthStride; });
      multiply(strip, firstRow, count);
    });
  }

  /// Of the one panel that may not be whole.
  [[nodiscard]] Dim lastPanelWidth() const { return emitter_.resolve(columns_ % tile_.columns); }

  const Nest& nest_;
  const Contraction& form_;
  const Box& box_;
  Body& body_;
  Emitter& emitter_;
  const Scratch& scratch_;
  DType dtype_;
  int64_t bytes_;
  RegisterTile tile_;
  Index variables_;
  Dim rows_, columns_;
  Grid blocks_;
  /// The most that a block has of the depth and of the columns.
  int64_t depth_ = 1, width_ = 0;
};

} // namespace

RegisterTile chooseRegisterTile(const Nest& nest, const Target& target) {
  const Contraction& form = *nest.contraction();
  const double rows = estimate(product(pick(nest.extents, form.rows)));
  const double columns = estimate(product(pick(nest.extents, form.columns)));
  const int lanes = target.vectorBytes / static_cast<int>(itemsize(form.lhs->dtype));
  // Each row takes a register for its address.
  constexpr int mostRows = 8, mostVectors = 4;
  RegisterTile best;
  double bestTime = HUGE_VAL;
  for (const int vectors : {2, 3, mostVectors, 1})
    for (int height = mostRows; height > 0; --height) {
      // The sums, one row of the right operand, and an element of the left.
      if ((height + 1) * vectors + (target.hasFma ? 1 : 2) > target.vectorRegisters) continue;
      // Two multiply-adds and two loads in a cycle, with a latency of four; a tile with less
      // slack than that loses a little to each stall.
      const auto step = [&](double width) {
        const double loads = (height + width) / 2;
        return width == 0 ? 0 : std::max({height * width / 2, loads, 4.0}) + 0.15 * loads + 0.3;
      };
      const double whole = std::floor(columns / (vectors * lanes));
      const double time =
          std::ceil(rows / height) *
          (whole * step(vectors) + step(std::ceil(columns / lanes) - whole * vectors));
      // A tile that products share is compiled once, so a small gain is not worth another.
      if (time >= 0.95 * bestTime) continue;
      bestTime = time;
      best = {.rows = height, .columns = int64_t{vectors} * lanes, .lanes = lanes};
    }
  return best;
}

void emitContraction(const Nest& nest, const Box& box, bool continues, Body& body,
                     const Scratch& scratch) {
  ProductEmitter(nest, box, body, scratch).run(continues);
}

} // namespace top::codegen::cpu

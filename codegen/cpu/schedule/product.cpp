#include "cpu/schedule/product.h"

#include "cpu/schedule/loops.h"
#include "cpu/schedule/tiling.h"

#include <cmath>

namespace top::codegen::cpu {
namespace {

using Operand = ProductSchedule::Operand;

/// An operand that this few register tiles read is not worth packing.
constexpr double fewTiles = 4;
/// A left operand whose rows are adjacent in memory is packed this many rows at once, in vectors.
constexpr int64_t rowsPackedTogether = 48;
/// Up to this K, reading the result takes a register tile so long that one without is worth
/// compiling.
constexpr int64_t shortK = 64;

class ProductScheduler {
public:
  ProductScheduler(const Nest& nest, const Box& box, Context& context, const Layouts& layouts)
      : nest_(nest), dot_(*nest.contraction()), box_(box), context_(context),
        machine_(context.machine), layouts_(layouts),
        bytes_(static_cast<int64_t>(itemsize(dot_.lhs->dtype))),
        tile_(chooseRegisterTile(nest, machine_)), variables_(box.begins), block_(box) {}

  ProductSchedule run(bool continues, bool isLocal) && {
    result_ = {.registers = tile_,
               .batches = context_.loop(countOf(dot_.batch)),
               .rows = countOf(dot_.rows),
               .columns = countOf(dot_.columns),
               .k = countOf(dot_.contracted),
               .continues = continues};
    place(variables_, dot_.batch, box_.begins, box_.counts, result_.batches.counter);
    chooseKBlocks();
    chooseColumnBlocks();
    chooseRhs();
    chooseLhs();
    result_.onlyStores = !continues && result_.kBlocks.count == 1 && result_.k.is_static() &&
                         result_.k <= shortK && isLocal;
    result_.strips = blocksOf(result_.rowBlocks.size, tile_.rows);

    const Output& output = nest_.outputs[0];
    result_.resultOrigin = offsetOf(output.array, output.index, variables_);
    if (!dot_.rows.empty())
      result_.resultStride = strideOf(output.array, output.index, dot_.rows.back()).value_or(0);
    return std::move(result_);
  }

private:
  [[nodiscard]] Dim countOf(LoopList loops) const {
    return context_.simplify(product(pick(box_.counts, loops)));
  }
  [[nodiscard]] double tripsOf(LoopList loops) const {
    double trips = 1;
    for (const unsigned loop : loops) trips *= box_.trips[loop];
    return trips;
  }
  /// A number that `count` does not exceed, or else `count` itself.
  [[nodiscard]] Dim staticBoundOf(Dim count) const {
    const Dim bound = context_.boundOf(count);
    return bound.is_static() ? bound : count;
  }

  // Blocks have a static size, so that the strides of the packed operands are constants.
  void chooseKBlocks() {
    Grid grid{.extents = pick(box_.counts, dot_.contracted),
              .sizes = Index(dot_.contracted.size(), 1)};
    int64_t& most = result_.mostKOfBlock;
    for (auto [extent, size] : llvm::reverse(llvm::zip(grid.extents, grid.sizes))) {
      const Dim bound = staticBoundOf(extent);
      size = evenSize(bound, std::max<int64_t>(machine_.kBlock / most, 1), 16);
      most *= size.value();
      if (size != bound) break;
    }
    result_.kBlocks = context_.loop(grid.tileCount());
    const Box part = grid.box(context_, result_.kBlocks, result_.kBlocks.counter);
    for (auto [position, loop] : llvm::enumerate(dot_.contracted)) {
      block_.begins[loop] += part.begins[position];
      block_.counts[loop] = part.counts[position];
      block_.trips[loop] = std::min(block_.trips[loop], part.trips[position]);
    }
    result_.kOfBlock = product(pick(block_.counts, dot_.contracted));
  }

  void chooseColumnBlocks() {
    const int64_t panelBytes = result_.mostKOfBlock * tile_.columns * bytes_;
    int64_t width = tile_.columns * std::max<int64_t>(1, machine_.packedBytes / panelBytes);
    if (const Dim bound = staticBoundOf(result_.columns);
        bound.is_static() && bound <= width + width / 2)
      width = roundUp(bound, tile_.columns).value();
    result_.mostColumnsOfBlock = width;
    result_.columnBlocks = blocksOf(result_.columns, width);
    result_.lastPanelWidth = context_.simplify(result_.columns % tile_.columns);
  }

  Blocks blocksOf(Dim total, int64_t size) {
    const Ranges& ranges = context_.ranges();
    if (ranges.isNonNegative(size - total) == true && ranges.isNonNegative(total - 1) == true)
      return {.size = total};
    const OuterLoop loop = context_.loop(Dim::ceil_div(total, size));
    const Dim begin = loop.counter * size;
    return {loop, begin, total % size == 0 ? Dim(size) : Dim::min(size, total - begin)};
  }

  /// Sets the variables of some loops to their values at `position`, in row-major order.
  static void place(Index& variables, LoopList loops, const Index& begins, const Index& counts,
                    Dim position) {
    for (auto [loop, step] : llvm::zip(loops, delinearize(position, pick(counts, loops))))
      variables[loop] = begins[loop] + step;
  }

  [[nodiscard]] Dim offsetOf(mlir::Value array, const Index& index, const Index& variables) const {
    return context_.simplify(atPoint(layouts_.at(array).offsetOf(index), variables));
  }

  [[nodiscard]] std::optional<Dim> strideOf(mlir::Value array, const Index& index,
                                            unsigned loop) const {
    return strideAlong(layouts_.at(array).offsetOf(index), loopSymbol(loop));
  }

  /// The operand where it is, if it is an array whose elements lie at even strides along `free`
  /// and along K. With `mayBeUneven`, it is enough that they are contiguous along K.
  [[nodiscard]] std::optional<Operand> inPlace(const Node& operand, LoopList free,
                                               bool mayBeUneven = false) const {
    if (!operand.isLoad() || operand.guard() != nullptr ||
        !context_.pool.nodesIn(operand.index).empty())
      return std::nullopt;
    const Dim position = counterSymbol(0), step = counterSymbol(1);
    Index variables = variables_;
    for (const auto& [loops, counter] :
         {std::pair(free, position), std::pair(LoopList(dot_.contracted), step)}) {
      const auto varies = [&](unsigned loop) { return block_.counts[loop] != 1; };
      for (const unsigned loop : loops) variables[loop] = block_.begins[loop];
      place(variables, llvm::filter_to_vector(loops, varies), block_.begins, block_.counts,
            counter);
    }
    const Dim offset = offsetOf(operand.array, operand.index, variables);
    const std::optional<Dim> along = strideAlong(offset, position),
                             down = strideAlong(offset, step);
    if (!along && down == Dim(1) && mayBeUneven) {
      const Dim row = context_.symbol(Range{0, context_.boundOf(result_.rows)});
      return Operand{.array = operand.array,
                     .origin = replace(offset - step, position, row),
                     .kStride = 1,
                     .row = row};
    }
    if (!along || !down) return std::nullopt;
    return Operand{operand.array, offset - *along * position - *down * step, *along, *down};
  }

  /// Stores `operand` for a block of K and one of at most `most` positions along `free`. `offset`
  /// maps a position and a step along K to the element's place.
  LoopSchedule packing(const Node* operand, LoopList free, const Blocks& blocks, int64_t most,
                       llvm::function_ref<Dim(Dim position, Dim step)> offset) {
    Loops loops{.variables = variables_};
    const Dim position = loops.add(blocks.size, std::min(tripsOf(free), estimate(most)));
    place(loops.variables, free, box_.begins, box_.counts, blocks.begin + position);
    Index steps;
    for (const unsigned loop : dot_.contracted) {
      steps.push_back(loops.add(block_.counts[loop], block_.trips[loop]));
      loops.variables[loop] = block_.begins[loop] + steps.back();
    }
    const Dim step = linearize(steps, pick(block_.counts, dot_.contracted));
    loops.statements = {{0, offset(position, step), operand}};
    return scheduleLoops(loops, context_, layouts_, nest_.forwarded);
  }

  /// The right operand where it is, if it lies in panels of the register tile's width.
  [[nodiscard]] std::optional<Operand> inPanels() const {
    const Node& rhs = *dot_.rhs;
    if (!dot_.hasPanels || rhs.kind != Node::Kind::load || dot_.columns.size() != 1 ||
        storageShape(rhs.array).back() != tile_.columns)
      return std::nullopt;
    const Dim begin = box_.begins[dot_.columns[0]];
    std::optional<Operand> panels = inPlace(rhs, {});
    if (!panels || begin % tile_.columns != 0) return std::nullopt;
    panels->stride = product(pick(nest_.extents, dot_.contracted));
    return panels;
  }

  /// An operand that the caches may not hold is fetched one block ahead, while this one is used.
  void fetchAhead(const Operand& rhs) {
    if (estimate(product(storageShape(rhs.array)) * bytes_) < estimate(2 * machine_.l1Bytes))
      return;
    const Dim isLast = (result_.kBlocks.counter + 1) / Dim::max(result_.kBlocks.count, 1);
    const Dim toNextColumns = result_.columnBlocks.size * rhs.stride - result_.k * rhs.kStride;
    result_.ahead = rhs;
    result_.ahead->origin += result_.kOfBlock * rhs.kStride + isLast * toNextColumns;
  }

  void chooseRhs() {
    const std::optional<Operand> panels = inPanels();
    std::optional<Operand> array = panels ? panels : inPlace(*dot_.rhs, dot_.columns);
    if (!panels && array && array->stride != 1) array.reset();
    if (array) {
      array->origin += result_.columnBlocks.begin * array->stride;
      fetchAhead(*array);
    }
    const bool wholeVectors = result_.columns % tile_.lanes == 0;
    const bool isWorthPacking = array && tripsOf(dot_.rows) > fewTiles * estimate(tile_.rows) &&
                                !(array->kStride <= 2 * tile_.columns);
    if (machine_.packRhs == 0 && array &&
        (panels || (wholeVectors && result_.lastPanelWidth.is_static() && !isWorthPacking))) {
      result_.rhs = *array;
      return;
    }
    const int64_t length = result_.mostKOfBlock, width = result_.mostColumnsOfBlock;
    const auto packed = [&](Dim column, Dim step) {
      return (column / tile_.columns * length + step) * tile_.columns + column % tile_.columns;
    };
    result_.clearsLastPanel = !wholeVectors || !result_.columns.is_static();
    result_.rhs = {.stride = length,
                   .kStride = tile_.columns,
                   .packing = packing(dot_.rhs, dot_.columns, result_.columnBlocks, width, packed),
                   .packedBytes = length * width * bytes_};
  }

  [[nodiscard]] bool rowsAreAdjacent() const {
    return !dot_.rows.empty() &&
           llvm::any_of(nodesOf(context_.pool, dot_.lhs), [&](const Node* node) {
             return node->isLoad() &&
                    strideOf(node->array, node->index, dot_.rows.back()) == Dim(1);
           });
  }

  void chooseLhs() {
    Operand& lhs = result_.lhs;
    if (const std::optional<Operand> array = inPlace(*dot_.lhs, dot_.rows, true);
        machine_.packLhs == 0 && array &&
        (array->kStride <= rowsPackedTogether ||
         tripsOf(dot_.columns) <= fewTiles / 2 * estimate(tile_.columns))) {
      lhs = *array;
      result_.rowBlocks.size = result_.rows;
      return;
    }
    const bool adjacent = rowsAreAdjacent();
    const int64_t height =
        adjacent ? roundUp(rowsPackedTogether, std::lcm(tile_.rows, tile_.lanes)).value()
                 : tile_.rows;
    // One spare vector in each row keeps the rows out of each other's cache sets.
    const int64_t pitch = result_.mostKOfBlock + tile_.lanes;
    result_.rowBlocks = blocksOf(result_.rows, height);
    lhs = {.stride = adjacent ? 1 : pitch,
           .kStride = adjacent ? height : 1,
           .packedBytes = height * pitch * bytes_};
    lhs.packing = packing(dot_.lhs, dot_.rows, result_.rowBlocks, height,
                          [&](Dim row, Dim step) { return row * lhs.stride + step * lhs.kStride; });
  }

  const Nest& nest_;
  const Contraction& dot_;
  const Box& box_;
  Context& context_;
  const Machine& machine_;
  const Layouts& layouts_;
  int64_t bytes_;
  RegisterTile tile_;
  Index variables_;
  Box block_; ///< `box_`, within the current block of K.
  ProductSchedule result_;
};

} // namespace

RegisterTile chooseRegisterTile(const Nest& nest, const Machine& machine) {
  const Contraction& dot = *nest.contraction();
  return chooseRegisterTile(estimate(product(pick(nest.extents, dot.rows))),
                            estimate(product(pick(nest.extents, dot.columns))), dot.lhs->dtype,
                            machine);
}

RegisterTile chooseRegisterTile(double rows, double columns, DType dtype, const Machine& machine) {
  const int lanes = machine.vectorBytes / static_cast<int>(itemsize(dtype));
  // A product that is not fused with its sum needs a register of its own.
  const bool fuses = is_floating(dtype) ? machine.arithmetic.hasFma : machine.byteDot.left == i8;
  const auto isAllowed = [](int64_t size, int64_t tuned) { return tuned == 0 || size == tuned; };
  const bool isFixed = machine.registerRows != 0 && machine.registerVectors != 0;
  RegisterTile best;
  double bestTime = HUGE_VAL;
  for (const int vectors : {2, mostRegisterVectors, 3, 1})
    for (int height = mostRegisterRows; height > 0; --height) {
      if (!isAllowed(height, machine.registerRows) || !isAllowed(vectors, machine.registerVectors))
        continue;
      // Registers hold the sums, one row of the right operand, and an element of the left.
      if (!isFixed && (height + 1) * vectors + (fuses ? 1 : 2) > machine.vectorRegisters) continue;
      // Two multiply-adds and two loads in a cycle, with a latency of four; a tile with less
      // slack than that loses a little to each stall.
      const auto step = [&](double width) {
        const double loads = (height + width) / 2;
        return width == 0 ? 0 : std::max({height * width / 2, loads, 4.0}) + 0.5 * loads + 0.3;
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

ProductSchedule scheduleProduct(const Nest& nest, const Box& box, bool continues, bool isLocal,
                                Context& context, const Layouts& layouts) {
  return ProductScheduler(nest, box, context, layouts).run(continues, isLocal);
}

} // namespace top::codegen::cpu

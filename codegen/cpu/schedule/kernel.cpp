// Puts a kernel's schedule together, from its tiles inwards.
#include "cpu/schedule/loops.h"
#include "cpu/schedule/product.h"
#include "cpu/schedule/tiling.h"

#include <top/runtime/abi.h>

namespace top::codegen::cpu {
namespace {

/// The sums take half of the registers, which leaves room for the operands and their scales.
RegisterTile quantizedRegisters(const Machine& machine) {
  const int lanes = machine.vectorBytes / 4;
  const int64_t vectors = machine.registerVectors != 0 ? machine.registerVectors : 2;
  return {.rows = machine.registerRows != 0 ? machine.registerRows : machine.vectorRegisters / 4,
          .columns = vectors * lanes,
          .lanes = lanes};
}

class KernelScheduler {
public:
  KernelScheduler(const Kernel& kernel, NodePool& pool, const Machine& machine)
      : kernel_(kernel), pool_(pool), machine_(machine), context_(pool, machine),
        tiling_(chooseTiling(kernel, pool, machine)) {}

  KernelSchedule run() && {
    const Box tile = dealTiles();
    findArrays();
    for (const Kernel::Local& local : kernel_.locals) placeLocal(local, tile);
    for (const Output* output : tiling_.split) split(*output);
    for (const Nest& nest : kernel_.nests) scheduleNest(nest, tile.extended(nest.extents));
    if (tile.begins.size() == 1 && !tile.begins[0].is_static()) assignStreams(tile);
    return std::move(result_);
  }

private:
  /// Gives each task a range of the tiles. Returns the tile of the current iteration.
  Box dealTiles() {
    const Grid& grid = tiling_.grid;
    const Dim tasks = tiling_.tasks, tiles = grid.tileCount();
    const Dim task = tasks == 1 ? Dim(0) : context_.symbol(Range{0, tasks - 1});
    const Dim first = task * tiles / tasks;
    result_ = {.extents = grid.extents,
               .tileSizes = grid.sizes,
               .tasks = tasks,
               .task = task,
               .tiles = context_.loop(tiles % tasks == 0 ? tiles / tasks
                                                         : (task + 1) * tiles / tasks - first),
               .inlined = tasks == 1 && tiling_.work <= estimate(machine_.inlineWork)};
    Box tile = grid.box(context_, result_.tiles, first + result_.tiles.counter);
    if (kernel_.nests.front().runKey == nullptr || tiles == 1) return tile;
    const Range within{0, grid.extents[0]};
    const auto& runs = result_.runs.emplace(
        KernelSchedule::Runs{tile.begins[0], tile.begins[0] + tile.counts[0],
                             context_.symbol(within), context_.symbol(within)});
    tile.begins[0] = runs.begin;
    tile.counts[0] = runs.end - runs.begin;
    return tile;
  }

  /// A plain nest that passes over a large array waits for memory, and a product leaves memory
  /// idle. So each product fetches for the nearest such nest after it, or else for the next tile.
  void assignStreams(const Box& tile) {
    const size_t count = kernel_.nests.size();
    llvm::SmallPtrSet<mlir::Value, 4> taken;
    for (const size_t number : llvm::reverse(llvm::seq(count))) {
      auto* product = std::get_if<ProductSchedule>(&result_.nests[number].body);
      if (product == nullptr || product->ahead) continue;
      for (size_t other = number + 1; other < number + count && !product->stream; ++other) {
        const Dim first = tile.begins[0] + (other < count ? 0 : result_.tileSizes[0]);
        const auto consider = [&](mlir::Value array, const Index& index) {
          const Dim offset = linearize(index, storageShape(array));
          const auto size = static_cast<int64_t>(itemsize(storageDtype(array)));
          const std::optional<Dim> stride = strideAlong(offset, loopSymbol(0));
          if (product->stream || kernel_.localFor(array) != nullptr || !stride ||
              !pool_.nodesIn(index).empty() ||
              !(*stride * result_.extents[0] * size >= machine_.l2Bytes) ||
              !(*stride * result_.tileSizes[0] * size <= machine_.l2Bytes / 2) ||
              !taken.insert(array).second)
            return;
          Index point(kernel_.nests[other % count].extents.size());
          point[0] = first;
          product->stream = {array, atPoint(offset, point), *stride * result_.tileSizes[0] * size};
        };
        const Nest& nest = kernel_.nests[other % count];
        if (!nest.isPlain()) continue;
        for (const Output& output : nest.outputs)
          if (output.kind == Output::Kind::store) consider(output.array, output.index);
        for (const Node* node : nest.nodes(pool_))
          if (node->kind == Node::Kind::load) consider(node->array, node->index);
      }
    }
  }

  void findArrays() {
    const auto add = [&](mlir::Value array) {
      if (kernel_.localFor(array) == nullptr &&
          result_.layouts.try_emplace(array, Layout::dense({}, array)).second)
        result_.arrays.push_back(array);
    };
    for (const Nest& nest : kernel_.nests) {
      for (const Node* node : nest.nodes(pool_))
        if (node->isLoad()) add(node->array);
      for (const Output& output : nest.outputs)
        if (output.kind != Output::Kind::temporary) add(output.array);
    }
  }

  void placeLocal(const Kernel::Local& local, const Box& tile) {
    Index shape = storageShape(local.array);
    for (auto [axis, size] : llvm::zip(local.axes, tiling_.grid.sizes)) shape[axis] = size;
    const Dim bytes = product(shape) * itemsize(storageDtype(local.array));
    result_.locals.push_back({bytes, machine_.fitsFrame(bytes)});
    Layout& layout = result_.layouts[local.array] = {.strides = stridesOf(shape)};
    for (auto [axis, begin] : llvm::zip(local.axes, tile.begins))
      layout.origin -= begin * layout.strides[axis];
  }

  void split(const Output& output) {
    const DType dtype = output.value->dtype;
    const Dim size = product(storageShape(output.array));
    // Tasks keep to cache lines of their own.
    const Dim stride = roundUp(size, static_cast<int64_t>(abi::alignment / itemsize(dtype)));

    Loops fill;
    fill.statements = {{0, fill.add(size, estimate(size)), pool_.identity(output.combiner, dtype)}};

    Loops combine;
    const Dim task = combine.add(tiling_.tasks, std::min(estimate(tiling_.tasks), 32.0));
    const Dim element = combine.add(size, estimate(size));
    combine.variables = {task * stride + element};
    combine.statements = {{.target = 0,
                           .offset = element,
                           .value = pool_.load(output.array, {loopSymbol(0)}),
                           .combiner = output.combiner}};
    const Layouts flat{{output.array, {.strides = {1}}}};
    result_.splits.push_back({&output, stride, scheduleLoops(fill, context_, flat),
                              scheduleLoops(combine, context_, flat)});
  }

  [[nodiscard]] bool isSplit(const Output& output) const {
    return llvm::is_contained(tiling_.split, &output);
  }

  void scheduleNest(const Nest& nest, const Box& box) {
    auto& body = result_.nests.emplace_back(NestSchedule{.box = box}).body;
    if (nest.contraction() != nullptr) {
      body = scheduleProduct(nest, box, isSplit(nest.outputs[0]),
                             kernel_.localFor(nest.outputs[0].array) != nullptr, context_,
                             result_.layouts);
    } else if (nest.blocks) {
      const Dim rows = nest.blocks->row ? box.counts[*nest.blocks->row] : 1;
      body = QuantizedSchedule{machine_.quantizedTileRows, context_.boundOf(rows),
                               quantizedRegisters(machine_)};
    } else if (nest.isPlain()) {
      body = schedulePlain(nest, box);
    } else {
      body = SortSchedule();
    }
  }

  PlainSchedule schedulePlain(const Nest& nest, const Box& box) {
    Loops loops = loopsOf(nest, box);
    PlainSchedule plain{scheduleLoops(loops, context_, result_.layouts, nest.forwarded)};
    if (llvm::none_of(nest.outputs, mayBeNarrow)) return plain;
    for (auto [output, statement] : llvm::zip_equal(nest.outputs, loops.statements)) {
      statement.widens = mayBeNarrow(output);
      if (statement.widens) statement.value = output.value->operands[0];
    }
    plain.forShortRows = scheduleLoops(loops, context_, result_.layouts, nest.forwarded);
    return plain;
  }

  static bool mayBeNarrow(const Output& output) {
    return output.mayBeShort && output.value->kind == Node::Kind::convert &&
           output.value->operands[0]->dtype == f32;
  }

  /// A small number that the nest divides its last loop's variable by, as upsampling does, or 1.
  [[nodiscard]] int64_t periodOf(const Nest& nest) const {
    for (const Node* node : nest.nodes(pool_))
      for (const Dim subscript : node->index)
        for (const Dim::Term& term : subscript.terms())
          if (const Dim::Factor& factor = term.factors.back();
              factor.kind == Dim::Factor::Kind::floordiv && factor.rhs.is_static() &&
              factor.rhs <= mostPeriod && factor.lhs == loopSymbol(nest.extents.size() - 1))
            return factor.rhs.value();
    return 1;
  }

  [[nodiscard]] Loops loopsOf(const Nest& nest, const Box& box) const {
    Loops loops;
    for (auto [loop, begin] : llvm::enumerate(box.begins)) {
      const Dim count = box.counts[loop];
      const bool inOrder = contains(nest.sequential, loop);
      // Split in two at the period, the loop needs no division, which would keep it out of vectors.
      const bool mayDivide = loop + 1 == box.begins.size() && !count.is_static() && !inOrder;
      if (const int64_t period = mayDivide ? periodOf(nest) : 1;
          period > 1 && count % period == 0) {
        const auto steps = static_cast<double>(period);
        const Dim outer = loops.add(count / period, box.trips[loop] / steps);
        loops.variables.push_back(begin + period * outer + loops.add(period, steps));
      } else {
        loops.variables.push_back(begin + loops.add(count, box.trips[loop], inOrder));
      }
    }
    for (auto [number, output] : llvm::enumerate(nest.outputs)) {
      Statement& statement = loops.statements.emplace_back(Statement{.value = output.value,
                                                                     .guard = output.guard,
                                                                     .combiner = output.combiner,
                                                                     .continues = isSplit(output),
                                                                     .mayFuse = output.mayFuse});
      if (output.kind == Output::Kind::temporary) continue;
      statement.target = number;
      statement.offset = result_.layouts.at(output.array).offsetOf(output.index);
    }
    return loops;
  }

  const Kernel& kernel_;
  NodePool& pool_;
  const Machine& machine_;
  Context context_;
  Tiling tiling_;
  KernelSchedule result_;
};

} // namespace

KernelSchedule schedule(const Kernel& kernel, NodePool& pool, const Machine& machine) {
  return KernelScheduler(kernel, pool, machine).run();
}

} // namespace top::codegen::cpu

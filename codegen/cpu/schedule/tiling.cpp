#include "cpu/schedule/tiling.h"

#include "cpu/schedule/product.h"

namespace top::codegen::cpu {
namespace {

/// The tasks of a reduction along tiled loops, each of which has a copy of its result.
constexpr int64_t fewestSplitTasks = 8;
/// What the copies of one reduction's result may take together, or else this share of its terms.
constexpr int64_t partialBytes = 1 << 20, termsPerPartial = 32;
/// Likewise for the fewest tasks. Only a symbolic result can turn out so large as to meet this.
constexpr int64_t mostPartialBytes = 4 << 20;
/// A task with a copy of its own adds at least this many terms to each element.
constexpr int64_t fewestSplitTerms = 8;
/// A tile that cuts the contiguous axis spans at least this many elements of it.
constexpr int64_t shortestSpan = 256;
/// A tile that cuts the contiguous axis of a transposed read spans at least a cache line of it.
constexpr int64_t shortestTransposedSpan = 16;
/// A product is cut into smaller tiles than suit the caches only to have this many.
constexpr double enoughProductTiles = 4, enoughQuantizedTiles = 8;

/// `value`, or else the nearest within the limits. Tuning can cross those, and then `most` wins.
template <class T>
T limited(T value, std::type_identity_t<T> least, std::type_identity_t<T> most) {
  return std::min(std::max(value, least), most);
}

Dim extentOf(const Nest& nest, std::optional<unsigned> loop) {
  return loop ? nest.extents[*loop] : 1;
}

/// Tiles of about `target` iterations of the widest of `nests`, each a contiguous range of them, on
/// at most `tiled` loops. The size of the last is a multiple of `unit` where that is worth it.
Grid cutLeading(llvm::ArrayRef<Index> nests, unsigned tiled, int64_t target, int64_t unit) {
  const auto widestBeyond = [&](unsigned loops) {
    Dim widest = 1;
    for (const llvm::ArrayRef<Dim> nest : nests)
      if (const Dim slice = product(nest.drop_front(loops)); estimate(slice) >= estimate(widest))
        widest = slice;
    return widest;
  };
  Grid grid;
  if (const Dim all = widestBeyond(0); all.is_static() && all.value() <= target) return grid;
  for (unsigned loop = 0; loop < tiled; ++loop) {
    const Dim slice = widestBeyond(loop + 1), extent = nests[0][loop];
    grid.extents.push_back(extent);
    if (loop + 1 < tiled && estimate(slice) > static_cast<double>(target)) {
      grid.sizes.push_back(1);
      continue;
    }
    const Dim size = Dim::max(target / Dim::max(slice, 1), 1);
    grid.sizes.push_back(size.is_static() ? evenSize(extent, size.value(), unit) : size);
    break;
  }
  return grid;
}

/// Roughly the scalar instructions of the nest, as a size.
Dim workOf(const Nest& nest, const NodePool& pool) {
  // Reading a block from memory takes as long as multiplying it by several rows.
  if (nest.blocks)
    return ir::typeOf(nest.blocks->weights).getNumElements() / 4 *
           (extentOf(nest, nest.blocks->row) + 8);
  // A product does two multiply-adds in each cycle, where other code does about one thing.
  if (nest.contraction() != nullptr) return product(nest.extents) / 2;
  int64_t cost = std::ssize(nest.outputs);
  for (const Node* node : nest.nodes(pool)) cost += costOf(*node);
  constexpr int64_t sortCost = 100, unvectorised = 4;
  if (!nest.isPlain()) return product(llvm::ArrayRef(nest.extents).drop_back()) * cost * sortCost;
  return product(nest.extents) * cost *
         (contains(nest.sequential, nest.fastest) ? unvectorised : 1);
}

/// The extents of the loops over the largest array that the nest touches.
Index footprintOf(const Nest& nest) {
  const Contraction* dot = nest.contraction();
  if (dot == nullptr) return Index(llvm::drop_end(nest.extents, nest.isPlain() ? 0 : 1));
  Index extents = nest.extents;
  const bool byK = llvm::is_contained(dot->contracted, 0U);
  for (const unsigned loop : byK ? dot->columns : dot->contracted) extents[loop] = 1;
  return extents;
}

/// The most elements that a nest of the kernel has for each iteration of `leading`.
double widthBeyond(const Kernel& kernel, llvm::ArrayRef<Dim> leading) {
  double widest = 1;
  for (const Nest& nest : kernel.nests)
    widest = std::max(widest, estimate(product(footprintOf(nest))) / estimate(product(leading)));
  return widest;
}

Grid gridOnFirstLoop(const Kernel& kernel, const Nest& nest, const Machine& machine) {
  const Contraction& dot = *nest.contraction();
  const Index leading{nest.extents[0]};
  const LoopList role = llvm::is_contained(dot.contracted, 0U) ? dot.contracted : dot.rows;
  const double inner = estimate(product(pick(nest.extents, role.drop_front())));
  const double size = limited(estimate(machine.productElements) / 8 / widthBeyond(kernel, leading),
                              std::ceil(estimate(machine.minProductRows) / inner),
                              std::ceil(estimate(machine.productRows) / inner));
  return cutLeading(leading, kernel.tiledLoops, static_cast<int64_t>(size),
                    chooseRegisterTile(nest, machine).rows);
}

/// The rows and columns of a tile, counted over all the loops of each.
struct Sides {
  int64_t height, width;
};

/// Halves a tile's longer side until there are enough tiles for a large machine, or until packing
/// and loading the operands would take much beside multiplying them.
Sides shrunk(Sides sides, const Nest& nest, bool cutsColumns, double work, const Machine& machine) {
  const Contraction& dot = *nest.contraction();
  const auto sizeOf = [&](LoopList loops) { return estimate(product(pick(nest.extents, loops))); };
  const double rows = sizeOf(dot.rows), columns = sizeOf(dot.columns);
  // Tiles of this much work run at full speed.
  constexpr double tasksOfWork = 5;
  const double wanted =
      std::min(work / tasksOfWork / estimate(machine.taskWork), estimate(machine.busyTasks));
  const bool isLhsPacked = !dot.lhs->isLoad() || dot.lhs->guard() != nullptr ||
                           dot.lhs->index.empty() || dot.contracted.empty() ||
                           dot.lhs->index.back() != loopSymbol(dot.contracted.back());
  const int64_t lowest = (dot.hasPanels && cutsColumns ? 1 : 2) * machine.minProductRows;
  const int64_t narrowest = machine.productColumns / (isLhsPacked ? 2 : 4);
  sides = {std::min<int64_t>(sides.height, std::lround(sizeOf(dot.batch) * rows)),
           std::min<int64_t>(sides.width, std::lround(columns))};
  while (sizeOf(dot.batch) * rows * columns < wanted * estimate(sides.height * sides.width)) {
    const bool lowers = sides.height / 2 >= lowest;
    const bool narrows = cutsColumns && sides.width / 2 >= std::max<int64_t>(narrowest, 1);
    if (!lowers && !narrows) break;
    (narrows && (!lowers || sides.width >= sides.height) ? sides.width : sides.height) /= 2;
  }
  return sides;
}

/// A tile's packed columns stay in the second-level cache while its rows pass.
Grid gridForProducts(const Kernel& kernel, const Nest& nest, const Machine& machine, double work) {
  const int64_t fewestRows = machine.minProductRows;
  const Contraction& dot = *nest.contraction();
  if (!dot.ordered) return gridOnFirstLoop(kernel, nest, machine);
  const RegisterTile registers = chooseRegisterTile(nest, machine);
  const unsigned firstColumn = dot.batch.size() + dot.rows.size();
  const unsigned rowLoops = std::min(kernel.tiledLoops, firstColumn);
  const Index rows(llvm::ArrayRef(nest.extents).take_front(firstColumn));
  const Index columns = pick(nest.extents, dot.columns);
  const double wanted = std::clamp(work / estimate(4 * machine.taskWork), 1.0, enoughProductTiles);
  // A tile must be one range of every product's rows and one of its columns, so it can cut both
  // only where the products agree on which loops are which.
  const bool cutsColumns =
      kernel.tiledLoops > firstColumn && llvm::all_of(kernel.nests, [&](const Nest& other) {
        const Contraction* its = other.contraction();
        return its == nullptr || its->batch.size() + its->rows.size() == firstColumn;
      });
  const auto cutColumns = [&](int64_t width) {
    if (!cutsColumns) return Grid();
    return cutLeading(columns, kernel.tiledLoops - firstColumn, std::max(width, registers.columns),
                      registers.columns);
  };

  // Columns are cut first, since tiles side by side pack nothing twice but a few rows.
  Sides sides{machine.productRows, std::lround(estimate(product(columns)))};
  if (cutsColumns) {
    const double tall = std::ceil(estimate(product(rows)) / estimate(machine.productRows));
    sides.width = limited(static_cast<int64_t>(estimate(sides.width) / std::ceil(wanted / tall)),
                          std::min<int64_t>(2 * registers.columns, 64), machine.productColumns);
  }
  const double wide = estimate(cutColumns(sides.width).tileCount());
  sides.height = std::min(
      {sides.height,
       static_cast<int64_t>(estimate(machine.productElements) * wide / widthBeyond(kernel, rows)),
       static_cast<int64_t>(estimate(product(rows)) / std::ceil(wanted / wide))});
  if (product(nest.extents).is_static()) sides = shrunk(sides, nest, cutsColumns, work, machine);
  const Grid across = cutColumns(sides.width);
  Grid grid = cutLeading(rows, rowLoops, std::max(sides.height, fewestRows), registers.rows);
  // The estimate may have been too high. The call then shares out what rows there are, evenly.
  if (!grid.sizes.empty() && !grid.extents.back().is_static() && grid.sizes.back() > fewestRows) {
    const double others = estimate(grid.tileCount()) / estimate(grid.counts().back()) * wide;
    const Dim extent = grid.extents.back();
    const Dim parts = Dim::max(Dim::ceil_div(extent, grid.sizes.back()),
                               static_cast<int64_t>(std::ceil(wanted / others)));
    grid.sizes.back() = Dim::max(roundUp(Dim::ceil_div(extent, parts), registers.rows),
                                 roundUp(fewestRows, registers.rows));
  }
  if (across.extents.empty()) return grid;
  for (const Dim extent : llvm::drop_begin(rows, grid.extents.size())) {
    grid.extents.push_back(extent);
    grid.sizes.push_back(extent);
  }
  grid.extents.append(across.extents);
  grid.sizes.append(across.sizes);
  return grid;
}

/// The first of the grid's loops along which some nest reads a whole array contiguously, though
/// it has other loops inside.
std::optional<unsigned> transposedLoop(const Kernel& kernel, const Grid& grid,
                                       const NodePool& pool) {
  for (const Nest& nest : kernel.nests)
    for (const Node* node : nest.nodes(pool)) {
      if (node->kind != Node::Kind::load || node->loops != only(nest.extents.size()) - 1) continue;
      const Dim offset = linearize(node->index, storageShape(node->array));
      for (unsigned loop = 0; loop < grid.sizes.size() && loop + 1 < nest.extents.size(); ++loop)
        if (strideAlong(offset, loopSymbol(loop)) == Dim(1) &&
            estimate(nest.extents[loop]) >= shortestTransposedSpan &&
            strideAlong(offset, loopSymbol(nest.fastest)) != Dim(1))
          return loop;
    }
  return std::nullopt;
}

/// A symbolic size also becomes a whole number of vectors.
Dim atLeast(Dim size, int64_t least) {
  return size.is_static() ? Dim::max(size, least) : 16 * Dim::max(size / 16, least / 16);
}

/// A tile prepares its rows once for all its columns, and packs its columns once for all its rows.
Grid gridForQuantized(const Nest& nest, const Machine& machine) {
  const BlockProduct& product = nest.blocks.value();
  Grid grid{.extents = Index(llvm::ArrayRef(nest.extents).take_front(nest.parallelLoops)),
            .sizes = Index(nest.parallelLoops, 1)};
  const Dim rows = extentOf(nest, product.row), columns = extentOf(nest, product.column);
  if (product.row) grid.sizes[*product.row] = evenSize(rows, machine.productRows, 8);
  if (!product.column) return grid;
  // A symbolic number of rows is often 1, so the columns alone must then make enough tiles.
  const double tall =
      rows.is_static() ? std::ceil(estimate(rows) / estimate(machine.productRows)) : 1;
  const auto share = static_cast<int64_t>(estimate(columns) * tall / enoughQuantizedTiles);
  const int64_t most = machine.productColumns;
  grid.sizes.back() = evenSize(columns, limited(share, (most + 3) / 4, most), 32);
  return grid;
}

Grid gridForLoops(const Kernel& kernel, double work, const NodePool& pool, const Machine& machine) {
  // Each tile of runs has to search for its ends.
  if (const Nest& nest = kernel.nests.front(); nest.runKey != nullptr) {
    const double tasks = limited(work / estimate(machine.taskWork), 1, estimate(machine.maxTasks));
    return {{nest.extents[0]}, {Dim::ceil_div(nest.extents[0], std::lround(tasks))}};
  }
  const auto footprints = llvm::map_to_vector(kernel.nests, footprintOf);
  double elements = 1;
  for (const llvm::ArrayRef<Dim> footprint : footprints)
    elements = std::max(elements, estimate(product(footprint)));
  // Costly elements make smaller tiles, so that there are still enough to share.
  const double target =
      limited(estimate(machine.taskWork) * elements / work, 64, estimate(machine.tileElements));
  Grid grid = cutLeading(footprints, kernel.tiledLoops, static_cast<int64_t>(target), 16);
  if (grid.sizes.empty()) return grid;
  if (const std::optional<unsigned> loop = transposedLoop(kernel, grid, pool)) {
    grid.extents.truncate(*loop + 1);
    grid.sizes.truncate(*loop + 1);
    // A loop of unknown length costs more to enter and leave, so it gets more steps.
    Dim& span = grid.sizes.back();
    span = atLeast(span, (span.is_static() ? 1 : 4) * shortestTransposedSpan);
  }
  const unsigned last = grid.sizes.size() - 1;
  // Symbolic rows may be so long that a tile has just one. A column sum would then load and store
  // its totals for every term, so such a tile gets several rows.
  const auto sumsRows = [&](const Nest& nest) {
    return last + 1 < nest.extents.size() && llvm::any_of(nest.outputs, [&](const Output& output) {
             return output.kind == Output::Kind::reduce &&
                    pool.loopsOf(output.index) == only(nest.extents.size() - 1);
           });
  };
  if (!grid.sizes[last].is_static() && llvm::any_of(kernel.nests, sumsRows))
    grid.sizes[last] = Dim::max(grid.sizes[last], fewestSplitTerms);
  const auto cutsContiguous = [&](const Nest& nest) {
    return nest.isPlain() && nest.fastest == last && last + 1 < nest.extents.size();
  };
  if (Dim& size = grid.sizes[last];
      !(size >= shortestSpan) && llvm::any_of(kernel.nests, cutsContiguous))
    size = size.is_static() ? evenSize(grid.extents[last], shortestSpan, 16)
                            : atLeast(size, shortestSpan);
  return grid;
}

} // namespace

int64_t evenSize(Dim extent, int64_t target, int64_t unit) {
  if (target >= unit)
    target -= target % unit;
  else
    unit = 1;
  if (!extent.is_static()) return target;
  const int64_t total = extent.value();
  if (total <= target + target / 2) return total;
  for (int64_t size = target; 2 * size > target; size -= unit)
    if (total % size == 0) return size;
  return roundUp(Dim::ceil_div(total, Dim::ceil_div(total, target)), unit).value();
}

Box Box::extended(llvm::ArrayRef<Dim> extents) const {
  Box box = *this;
  for (const Dim extent : extents.drop_front(begins.size())) {
    box.begins.push_back(0);
    box.counts.push_back(extent);
    box.trips.push_back(estimate(extent));
  }
  return box;
}

Index Grid::counts() const {
  Index counts;
  for (auto [extent, size] : llvm::zip_equal(extents, sizes))
    counts.push_back(extent == size ? Dim(1) : Dim::ceil_div(extent, size));
  return counts;
}

Box Grid::box(Context& context, OuterLoop& over, Dim tile) const {
  const auto named = [&](Dim value, Dim low, Dim high) {
    return context.variable(over, value, {low, high});
  };
  const Index tiles = counts();
  const Index positions = delinearize(tile, tiles);
  Box box = Box().extended(extents);
  for (auto [loop, size] : llvm::enumerate(sizes)) {
    if (tiles[loop] == 1) continue;
    box.begins[loop] = size * named(positions[loop], 0, tiles[loop] - 1);
    const bool even = size.is_static() && extents[loop] % size == 0;
    box.counts[loop] =
        even ? size : named(Dim::min(size, extents[loop] - box.begins[loop]), 1, size);
    box.trips[loop] = std::min(box.trips[loop], estimate(size));
  }
  return box;
}

Tiling chooseTiling(const Kernel& kernel, const NodePool& pool, const Machine& machine) {
  Tiling tiling;
  Dim work;
  const Nest* largestProduct = nullptr;
  for (const Nest& nest : kernel.nests) {
    work += workOf(nest, pool);
    if (nest.contraction() != nullptr &&
        (largestProduct == nullptr ||
         estimate(product(nest.extents)) > estimate(product(largestProduct->extents))))
      largestProduct = &nest;
  }
  tiling.work = std::max(estimate(work), 1.0);
  const auto blocks =
      llvm::find_if(kernel.nests, [](auto& nest) { return nest.blocks.has_value(); });
  if (largestProduct != nullptr)
    tiling.grid = gridForProducts(kernel, *largestProduct, machine, tiling.work);
  else if (blocks != kernel.nests.end())
    tiling.grid = gridForQuantized(*blocks, machine);
  else
    tiling.grid = gridForLoops(kernel, tiling.work, pool, machine);

  LoopSet cut = 0;
  for (auto [loop, count] : llvm::enumerate(tiling.grid.counts()))
    if (count != 1) cut |= only(loop);
  Dim most = machine.maxTasks;
  for (const Nest& nest : kernel.nests)
    for (const Output& output : nest.outputs)
      if (output.kind == Output::Kind::reduce && (cut & ~pool.loopsOf(output.index)) != 0) {
        tiling.split.push_back(&output);
        const Dim bytes = product(storageShape(output.array)) * itemsize(output.value->dtype);
        // The terms of a product are never in memory, so its left operand stands for them.
        const Dim read = product(footprintOf(nest)) * itemsize(output.value->dtype);
        const Dim room =
            read.is_static() ? Dim::max(partialBytes, read / termsPerPartial) : partialBytes;
        most = Dim::min(most, Dim::max(room / Dim::max(bytes, 1), fewestSplitTasks));
        if (!bytes.is_static())
          most = Dim::min(most, Dim::max(mostPartialBytes / Dim::max(bytes, 1), 2));
        const Dim terms = product(nest.extents) / Dim::max(product(storageShape(output.array)), 1);
        most = Dim::min(most, Dim::min(terms / fewestSplitTerms, machine.busyTasks));
        // One thread adds up the copies, which must take little beside making them.
        constexpr int64_t mostCheapTasks = 32, termsPerSum = 64;
        most = Dim::min(most, Dim::max(terms / termsPerSum, mostCheapTasks));
      }
  tiling.tasks =
      Dim::max(Dim::min(Dim::min(work / machine.taskWork, most), tiling.grid.tileCount()), 1);
  return tiling;
}

} // namespace top::codegen::cpu

// A nest that loads along one loop and stores along another passes a tile of each such load
// through shared memory, so that neighbouring threads touch neighbouring elements both times.
#include "gpu/launcher.h"

#include <top/format.h>

namespace top::codegen::gpu {
namespace {

constexpr double fewestAlongSide = 12;
/// The body is repeated for each of a thread's elements unless it is longer than this.
constexpr int mostUnrolledCost = 40;

struct Tiles {
  unsigned stored = 0, loaded = 0; ///< The loops that stores and `loads` run along.
  llvm::SmallVector<const Node*, 2> loads;
  int64_t side = 0;
  /// One more than the side, so that a column's elements lie in different banks.
  int64_t pitch = side + 1;
};

Tiles chooseTiles(const Launcher& launcher, const Nest& nest) {
  const Machine& machine = launcher.machine;
  Tiles tiles{.stored = nest.fastest, .side = powerOfTwoAtMost(estimate(machine.transposeSide))};
  const auto isLong = [&](unsigned loop) {
    return estimate(nest.extents[loop]) >= fewestAlongSide;
  };
  if (nest.sequential != 0 || nest.extents.empty() ||
      estimate(product(nest.extents)) < estimate(machine.minTransposed) || !isLong(tiles.stored) ||
      llvm::any_of(nest.outputs, [](auto& output) { return output.kind == Output::Kind::reduce; }))
    return tiles;
  int64_t room = launcher.target.max_shared_bytes;
  for (const Access& access : accessesOf(nest.nodes(launcher.pool))) {
    const Node* load = access.load;
    const auto bytes = static_cast<int64_t>(tiles.side * tiles.pitch * itemsize(load->dtype));
    if (load->kind != Node::Kind::load || !contains(load->loops, tiles.stored) ||
        !strideAlong(access.offset, loopSymbol(tiles.stored)) ||
        !mentions(access.offset, loopSymbol(tiles.stored)) || access.runsAlong(tiles.stored) ||
        bytes > room)
      continue;
    for (unsigned loop = 0; loop < nest.extents.size(); ++loop)
      if (access.runsAlong(loop) && isLong(loop) && (tiles.loads.empty() || loop == tiles.loaded)) {
        tiles.loaded = loop;
        tiles.loads.push_back(load);
        room -= bytes;
        break;
      }
  }
  return tiles;
}

} // namespace

bool transposeInTiles(Launcher& launcher, const Nest& nest) {
  const Tiles tiles = chooseTiles(launcher, nest);
  if (tiles.loads.empty()) return false;
  const int64_t side = tiles.side, pitch = tiles.pitch;
  Index grid = nest.extents;
  for (const unsigned loop : {tiles.stored, tiles.loaded})
    grid[loop] = Dim::ceil_div(grid[loop], side);
  const int64_t threads = launcher.threadsFor();
  const bool unroll = costOf(nest, launcher.pool) <= mostUnrolledCost;

  const auto transpose = [&](Thread& thread) {
    Index corner = delinearize(thread.block, grid);
    for (auto [place, count] : llvm::zip(corner, grid)) place = thread.bounded(place, count);
    // Calls `body` at each element of the tile, with neighbouring threads along `fast`.
    const auto cover = [&](unsigned fast, unsigned slow,
                           llvm::function_ref<void(const Points&, Dim)> body) {
      const auto step = [&](Dim number, mlir::ValueRange) {
        const Dim element = number * threads + thread.id;
        Index offsets(grid.size());
        offsets[fast] = element % side;
        offsets[slow] = element / side;
        Points points{corner};
        mlir::Value inside;
        for (const unsigned loop : {fast, slow}) {
          points[0][loop] = corner[loop] * side + offsets[loop];
          inside = thread.both(inside, thread.below(points[0][loop], nest.extents[loop]));
        }
        thread.when(inside,
                    [&] { body(points, offsets[tiles.stored] * pitch + offsets[tiles.loaded]); });
        return Values();
      };
      thread.loop(side * side / threads, {}, step, unroll || fast == tiles.loaded);
    };

    Values memory;
    for (const Node* load : tiles.loads) memory.push_back(thread.shared(load->dtype, side * pitch));
    cover(tiles.loaded, tiles.stored, [&](const Points& points, Dim cell) {
      thread.visit(points, tiles.loads, nest.forwarded, Given(), [&](Body& body, size_t) {
        for (auto [load, tile] : llvm::zip_equal(tiles.loads, memory))
          thread.storeVector(tile, cell, load->dtype, body(load));
      });
    });
    thread.barrier();
    cover(tiles.stored, tiles.loaded, [&](const Points& points, Dim cell) {
      Given given;
      for (auto [load, tile] : llvm::zip_equal(tiles.loads, memory))
        given[load] = {thread.load(tile, cell, load->dtype)};
      thread.run(nest, points, given);
    });
  };
  launcher.launch("transpose", threads, product(grid), transpose,
                  fmt::format("tiles of {0} x {0}", side));
  return true;
}

} // namespace top::codegen::gpu

#include "gpu/mapping.h"

#include <top/format.h>

#include <llvm/ADT/SmallSet.h>

namespace top::codegen::gpu {
namespace {

/// Vectors repeat the body, and longer bodies are not waiting for memory anyway.
constexpr int mostVectorCost = 160;

/// The loop that runs along the most memory.
unsigned contiguousLoop(const Nest& nest, llvm::ArrayRef<Access> accesses) {
  const auto bytesAlong = [&](unsigned loop) {
    double bytes = 0;
    for (const Access& access : accesses)
      if (access.runsAlong(loop))
        bytes +=
            estimate(product(storageShape(access.array)) * itemsize(storageDtype(access.array)));
    return bytes;
  };
  unsigned best = nest.fastest;
  for (unsigned loop = 0; loop < nest.extents.size(); ++loop)
    if (bytesAlong(loop) > bytesAlong(best)) best = loop;
  return best;
}

/// How many of `count` iterations of the loops to run at once, so that accesses are whole vectors.
int64_t widthFor(const Launcher& launcher, const Nest& nest, llvm::ArrayRef<Access> accesses,
                 LoopList loops, Dim count) {
  const int cost = costOf(nest, launcher.pool);
  if (loops.empty() || cost > mostVectorCost) return 1;
  Index variables;
  for (const unsigned loop : loops) variables.push_back(loopSymbol(loop));
  const Dim flat = linearize(variables, pick(nest.extents, loops));
  bool isFlat = true, isNarrow = launcher.target.backend != Backend::vulkan;
  for (const Access& access : accesses) {
    const auto follows = [&](Dim offset) {
      return llvm::any_of(variables, [&](Dim variable) { return mentions(offset, variable); });
    };
    if (!follows(access.offset)) continue;
    isFlat &= !follows(access.offset - flat);
    isNarrow &= itemsize(storageDtype(access.array)) <= 2;
  }
  for (int64_t width = isNarrow && 2 * cost <= mostVectorCost ? 8 : 4; width > 1; width /= 2)
    if (count % width == 0 &&
        (isFlat ? iterations(nest, loops) : nest.extents[loops.back()]) % width == 0)
      return width;
  return 1;
}

LoopSet innerLoops(const Nest& nest, const NodePool& pool) {
  LoopSet inner = nest.sequential;
  for (const Output& output : nest.outputs) inner |= reducedLoops(nest, output, pool);
  return inner;
}

/// The outer iterations in each iteration of the first `tiled` loops.
Dim itemsOf(const Nest& nest, unsigned tiled, const NodePool& pool) {
  return iterations(nest, loopsIn(nest, ~(innerLoops(nest, pool) | (only(tiled) - 1))));
}

/// For `threads` in each workgroup, and `wanted` in all, to run `items` outer iterations.
Mapping modelledMapping(const Launcher& launcher, const Nest& nest, int64_t threads, double wanted,
                        Dim items) {
  const LoopSet inner = innerLoops(nest, launcher.pool);
  Mapping mapping{.outer = loopsIn(nest, ~inner), .inner = loopsIn(nest, inner), .items = items};
  if (nest.sequential != 0) return mapping;

  const llvm::SmallVector<Access> accesses = accessesOf(nest, launcher.pool);
  const Dim terms = iterations(nest, mapping.inner);
  unsigned* contiguous = llvm::find(mapping.inner, contiguousLoop(nest, accesses));
  const bool plenty = estimate(items) * estimate(terms) >= 2 * wanted;
  Team& team = mapping.team;
  team.adjacent = contiguous != mapping.inner.end();
  if (team.adjacent) {
    std::rotate(contiguous, contiguous + 1, mapping.inner.end());
    if (plenty) mapping.innerWidth = widthFor(launcher, nest, accesses, mapping.inner, terms);
    // Each member takes several steps, but together they read whole sectors of memory.
    constexpr double steps = 8, wholeSector = 8, fewVectors = 4;
    const double vectors = estimate(terms / mapping.innerWidth);
    const double size =
        std::max({vectors / steps, std::min(vectors / 2, wholeSector), wanted / estimate(items)});
    if (vectors > fewVectors)
      team.size = std::min({powerOfTwoAtMost(size), powerOfTwoAtLeast(vectors), threads});
    return mapping;
  }
  if (plenty) mapping.outerWidth = widthFor(launcher, nest, accesses, mapping.outer, items);
  constexpr int64_t wholeLine = 32, steps = 4, mostSteps = 128;
  const double vectors = estimate(items / mapping.outerWidth);
  const double size =
      std::min(estimate(terms) / steps, std::max(wanted / vectors, estimate(terms) / mostSteps));
  team.size = std::min(powerOfTwoAtMost(size),
                       threads / std::min({powerOfTwoAtLeast(vectors), wholeLine, threads}));
  return mapping;
}

Mapping chooseMapping(const Launcher& launcher, const Nest& nest, int64_t threads, double wanted,
                      Dim items) {
  Mapping mapping = modelledMapping(launcher, nest, threads, wanted, items);
  if (const int64_t tuned = launcher.machine.teamThreads;
      tuned != 0 && nest.sequential == 0 && !mapping.inner.empty())
    mapping.team.size = std::min(powerOfTwoAtMost(estimate(tuned)), threads);
  return mapping;
}

/// How many workgroups share each reduction: enough to fill the device and to keep sums short.
Dim splitsFor(const Nest& nest, const Mapping& mapping, Dim tiles, Launcher& launcher) {
  const Machine& machine = launcher.machine;
  if (reductionsOf(nest).empty()) return 1;
  const Dim steps =
      Dim::ceil_div(iterations(nest, mapping.inner) / mapping.innerWidth, mapping.team.size);
  const int64_t step =
      machine.loadCost + costOf(nest, launcher.pool) * mapping.innerWidth * mapping.outerWidth;
  const int64_t chain = std::max<int64_t>(launcher.chainOf(nest) / mapping.innerWidth, 1);
  if (steps <= std::clamp<int64_t>(machine.launchCost / step, 1, chain)) return 1;
  const int64_t fewestSteps = std::max<int64_t>(machine.launchCost / 4 / step, 1);
  const Dim filling =
      Dim::min(steps / fewestSteps, 2 * machine.busyWorkgroups / Dim::max(tiles, 1));
  // Two parts gain less than their second launch costs.
  const Dim chains = Dim::ceil_div(steps, chain);
  return Dim::max(filling <= 2 ? 1 : Dim::max(filling, 1), chains);
}

/// The shared memory that the locals take for a tile of `rows`.
int64_t bytesFor(llvm::ArrayRef<RowsSchedule::Shared> locals, int64_t rows) {
  constexpr int64_t alignment = 16;
  int64_t bytes = 0;
  for (const RowsSchedule::Shared& each : locals)
    if (each.owner == each.local->array)
      bytes += roundUp(rows * each.rowSize * itemsize(each.dtype), alignment).value();
  return bytes;
}

mlir::Value ownerOf(const RowsSchedule::Shared& shared,
                    llvm::ArrayRef<RowsSchedule::Shared> locals) {
  for (const RowsSchedule::Shared& other : locals)
    if (other.local->array == shared.local->over && other.dtype == shared.dtype)
      return ownerOf(other, locals);
  return shared.local->array;
}

/// The locals of which at least one row fits in `room` bytes.
llvm::SmallVector<RowsSchedule::Shared> chooseShared(const Launcher& launcher,
                                                     llvm::ArrayRef<Nest> nests, int64_t room) {
  llvm::SmallVector<RowsSchedule::Shared> chosen;
  for (const Kernel::Local& local : launcher.kernel.locals) {
    Index shape = storageShape(local.array);
    for (const unsigned axis : local.axes) shape[axis] = 1;
    const Dim size = product(shape);
    if (!size.is_static() || size == 0 || !launcher.isPrivate(local.array, nests)) continue;
    llvm::SmallVector<RowsSchedule::Shared> more = chosen;
    more.push_back({&local, stridesOf(shape), size.value(), storageDtype(local.array)});
    for (RowsSchedule::Shared& each : more) each.owner = ownerOf(each, more);
    if (bytesFor(more, 1) <= room) chosen = std::move(more);
  }
  return chosen;
}

} // namespace

MapReduceSchedule scheduleMapReduce(Launcher& launcher, const Nest& nest, bool maySplit) {
  const int64_t busy = launcher.machine.busyThreads;
  const Dim work = product(nest.extents), items = itemsOf(nest, 0, launcher.pool);
  const int64_t threads = launcher.threadsFor(work.is_static() ? estimate(work) : HUGE_VAL);
  MapReduceSchedule result{threads, chooseMapping(launcher, nest, threads, estimate(busy), items)};
  Mapping& mapping = result.mapping;

  constexpr int64_t strided = 4, mostStridedCost = 40;
  if (mapping.outerWidth == 1 && mapping.inner.empty() && reductionsOf(nest).empty() &&
      !(work <= 2 * strided * busy) && costOf(nest, launcher.pool) <= mostStridedCost) {
    result.stridedElements = strided;
    result.tiles = Dim::ceil_div(work, strided * threads);
    return result;
  }
  result.tiles = Dim::ceil_div(items / mapping.outerWidth, threads / mapping.team.size);
  if (maySplit) mapping.splits = splitsFor(nest, mapping, result.tiles, launcher);
  // A thread that ran for very long could trip a display's watchdog, or a driver's limit on loops.
  if (nest.sequential == 0) return result;
  const Dim steps = iterations(nest, mapping.inner);
  result.chain = launcher.chainOf(nest);
  result.repeats = steps <= result.chain ? 1 : Dim::ceil_div(steps, result.chain);
  return result;
}

Mapping mappingWithin(const Launcher& launcher, const Nest& nest, int64_t threads) {
  Mapping mapping =
      chooseMapping(launcher, nest, threads, estimate(threads), itemsOf(nest, 0, launcher.pool));
  mapping.outerWidth = mapping.innerWidth = 1;
  return mapping;
}

RowsSchedule scheduleRows(const Launcher& launcher, llvm::ArrayRef<Nest> nests, unsigned tiled) {
  const Machine& machine = launcher.machine;
  RowsSchedule result{.rows = product(llvm::ArrayRef(nests.front().extents).take_front(tiled))};
  double rowWork = 1;
  llvm::SmallSet<DType, 4> reduced;
  for (const Nest& nest : nests) {
    rowWork = std::max(rowWork, estimate(product(llvm::ArrayRef(nest.extents).drop_front(tiled))));
    for (const Output& output : reductionsOf(nest)) reduced.insert(output.value->dtype);
  }
  // More shared memory would leave room for too few workgroups on each compute unit.
  int64_t room = std::min(launcher.target.max_shared_bytes, machine.sharedBytes);
  for (const DType dtype : reduced) room -= mailboxBytes(launcher.threadsFor(), dtype);
  result.shared = chooseShared(launcher, nests, room);

  const double share = estimate(result.rows) * rowWork / estimate(machine.busyWorkgroups);
  const double tileWork =
      std::min(std::max(share, estimate(launcher.threadsFor())), estimate(machine.workgroupWork));
  int64_t& tile = result.tileRows;
  tile = std::min(powerOfTwoAtMost(tileWork / rowWork), powerOfTwoAtLeast(estimate(result.rows)));
  while (tile > 1 && bytesFor(result.shared, tile) > room) tile /= 2;
  result.threads = launcher.threadsFor(estimate(tile) * rowWork);
  for (const Nest& nest : nests)
    result.mappings.push_back(chooseMapping(launcher, nest, result.threads,
                                            estimate(result.threads),
                                            tile * itemsOf(nest, tiled, launcher.pool)));
  return result;
}

std::string describe(const Mapping& mapping) {
  std::string text = fmt::format("vectors of {}", mapping.outerWidth * mapping.innerWidth);
  if (mapping.team.size > 1)
    text += fmt::format(", {} teams of {}", mapping.team.adjacent ? "adjacent" : "interleaved",
                        mapping.team.size);
  if (mapping.splits != 1) text += fmt::format(", in {} parts", mapping.splits);
  return text;
}

} // namespace top::codegen::gpu

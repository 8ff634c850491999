// The device functions of plain nests, as gpu/mapping.h lays them on threads.
#include "gpu/teams.h"

#include <top/format.h>

namespace top::codegen::gpu {
namespace {

void mapInStrides(Launcher& launcher, const Nest& nest, const MapReduceSchedule& schedule) {
  const int64_t each = schedule.stridedElements, threads = schedule.threads;
  const Dim count = product(nest.extents);
  const auto body = [&](Thread& thread) {
    const Dim first = thread.block * each * threads + thread.id,
              last = first + (each - 1) * threads;
    const auto pointAt = [&](Dim element) {
      Points points = pointsOf(nest);
      setLoops(points, nest, schedule.mapping.outer, element);
      return points;
    };
    thread.when(thread.below(last, count), [&] {
      Points points;
      for (int64_t number = 0; number < each; ++number)
        points.append(pointAt(thread.bounded(first + number * threads, count)));
      thread.run(nest, points);
    });
    thread.when(thread.isNonNegative(last - count), [&] {
      thread.loop(each - 1, [&](Dim number) {
        thread.within(first + number * threads, count,
                      [&](Dim element) { thread.run(nest, pointAt(element)); });
      });
    });
  };
  launcher.launch("map", threads, schedule.tiles, body, fmt::format("{} elements each", each));
}

void launchAlone(Launcher& launcher, const Nest& nest, bool maySplit) {
  const MapReduceSchedule schedule = scheduleMapReduce(launcher, nest, maySplit);
  if (schedule.stridedElements > 1) return mapInStrides(launcher, nest, schedule);
  const Mapping& mapping = schedule.mapping;
  const Dim tiles = schedule.tiles, repeats = schedule.repeats;
  Values parts;
  if (mapping.splits != 1)
    for (const Output& output : reductionsOf(nest))
      parts.push_back(launcher.temporary(output.value->dtype, {mapping.splits, mapping.items}));

  const char* name = reductionsOf(nest).empty() ? "map" : "reduction";
  Launch launch =
      launcher.build(name, schedule.threads, tiles * mapping.splits, [&](Thread& thread) {
        const int64_t slots = thread.slots(mapping.team);
        TeamEmitter teams(thread, nest, mapping, parts);
        if (repeats != 1)
          teams.limitSteps(thread.read({.kind = Word::Kind::step}, repeats - 1), schedule.chain);
        if (mapping.splits == 1) return teams.run(thread.block * slots, slots);
        const Dim part = thread.bounded(thread.block / tiles, mapping.splits);
        teams.run(thread.bounded(thread.block - part * tiles, tiles) * slots, slots, part);
      });
  launch.repeats = repeats;
  launch.choices = describe(mapping);
  launcher.add(std::move(launch));
  if (!parts.empty())
    launchAlone(launcher, combineParts(nest, mapping.outer, parts, launcher.pool), false);
}

/// `shape` is that of the loops which number the rows.
void placeInSharedMemory(Thread& thread, const RowsSchedule& schedule, llvm::ArrayRef<Dim> shape) {
  // Those that use the memory of another come second.
  for (const bool reusing : {false, true})
    for (const RowsSchedule::Shared& each : schedule.shared) {
      if ((each.owner != each.local->array) != reusing) continue;
      const int64_t tileSize = schedule.tileRows * each.rowSize;
      Layout layout{.base = reusing ? thread.layoutOf(each.owner).base
                                    : thread.shared(each.dtype, tileSize),
                    .strides = each.strides,
                    .origin = -thread.block * tileSize};
      for (auto [axis, stride] : llvm::zip(each.local->axes, stridesOf(shape)))
        layout.strides[axis] = stride * each.rowSize;
      thread.place(each.local->array, layout);
    }
}

} // namespace

void launchMapReduce(Launcher& launcher, const Nest& nest) { launchAlone(launcher, nest, true); }

void launchByRows(Launcher& launcher, llvm::ArrayRef<Nest> nests, unsigned tiled) {
  const RowsSchedule schedule = scheduleRows(launcher, nests, tiled);
  const auto body = [&](Thread& thread) {
    placeInSharedMemory(thread, schedule, llvm::ArrayRef(nests.front().extents).take_front(tiled));
    for (auto [nest, mapping] : llvm::zip_equal(nests, schedule.mappings)) {
      if (&nest != nests.begin()) thread.barrier();
      const Dim vectors = mapping.items / mapping.outerWidth;
      thread.isolated(
          [&] { TeamEmitter(thread, nest, mapping).run(thread.block * vectors, vectors); });
    }
  };
  std::string choices = fmt::format("{} rows each", schedule.tileRows);
  for (const Mapping& mapping : schedule.mappings) choices += "; " + describe(mapping);
  launcher.launch("rows", schedule.threads, Dim::ceil_div(schedule.rows, schedule.tileRows), body,
                  choices);
}

Nest combineParts(const Nest& nest, LoopList kept, mlir::ValueRange parts, NodePool& pool) {
  Nest sum;
  sum.extents = pick(nest.extents, kept);
  Index variables, renamed(nest.extents.size());
  for (const unsigned loop : kept)
    renamed[loop] = variables.emplace_back(loopSymbol(variables.size()));
  const Index element{loopSymbol(kept.size()), linearize(variables, sum.extents)};
  sum.extents.push_back(storageShape(parts.front())[0]);
  for (auto [output, array] : llvm::zip(reductionsOf(nest), parts)) {
    Output& total = sum.outputs.emplace_back(output);
    for (Dim& subscript : total.index) subscript = atPoint(subscript, renamed);
    total.value = pool.load(array, element);
  }
  return sum;
}

} // namespace top::codegen::gpu

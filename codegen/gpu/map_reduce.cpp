// The device functions of plain nests, as gpu/mapping.h lays them on threads.
#include "gpu/mapping.h"

#include <top/format.h>

namespace top::codegen::gpu {
namespace {

/// A short sum waits on its additions, and rounds as the CPU's does if they are plain.
constexpr int64_t shortSum = 32;

/// Runs a nest on some of its vectors of outer iterations.
class TeamEmitter {
public:
  /// If the reductions are split, each leaves its results in one of `parts`.
  TeamEmitter(Thread& thread, const Nest& nest, const Mapping& mapping, mlir::ValueRange parts = {})
      : thread_(thread), nest_(nest), mapping_(mapping), parts_(parts),
        outerVectors_(iterations(nest, mapping.outer) / mapping.outerWidth),
        innerVectors_(iterations(nest, mapping.inner) / mapping.innerWidth) {}

  /// Runs `count` of them from `first`, or as many as there are. `part` is below the splits.
  void run(Dim first, Dim count, Dim part = 0) {
    const int64_t slots = thread_.slots(mapping_.team);
    thread_.loop(Dim::ceil_div(count, slots), [&](Dim step) {
      const Dim local = step * slots + thread_.slotOf(mapping_.team);
      mlir::Value exists = thread_.below(first + local, outerVectors_);
      if (count % slots != 0) exists = thread_.both(exists, thread_.below(local, count));
      runTeam(first + local, exists, part);
    });
  }

  /// Limits sequential loops to `longestChain` steps, from a multiple of that.
  void limitSteps(Dim repeat) { firstStep_ = repeat * longestChain; }

private:
  Points pointsAt(Dim outer, int64_t innerWidth = 1) {
    Points points = pointsOf(nest_, mapping_.outerWidth * innerWidth);
    setLoops(points, nest_, mapping_.outer, outer, mapping_.outerWidth);
    return points;
  }

  void runTeam(Dim outer, mlir::Value exists, Dim part) {
    Values totals;
    for (const Output& output : reductionsOf(nest_))
      totals.append(mapping_.outerWidth, thread_.identity(output.combiner, output.value->dtype));
    totals = thread_.choose(exists, totals, [&] {
      return runInner(thread_.bounded(outer, outerVectors_), part, totals);
    });
    if (totals.empty()) return;

    mlir::Value* total = totals.begin();
    for (const Output& output : reductionsOf(nest_))
      for (int64_t lane = 0; lane < mapping_.outerWidth; ++lane, ++total)
        *total = thread_.reduce(mapping_.team, output.combiner, output.value->dtype, *total);
    const mlir::Value leads = thread_.below(thread_.memberOf(mapping_.team), 1);
    thread_.when(thread_.both(exists, leads),
                 [&] { commit(thread_.bounded(outer, outerVectors_), part, totals); });
  }

  Values runInner(Dim outer, Dim part, const Values& start) {
    const Dim stride = mapping_.splits * mapping_.team.size;
    Dim first = part * mapping_.team.size + thread_.memberOf(mapping_.team);
    Dim steps = innerVectors_ % stride == 0 && stride.is_static()
                    ? innerVectors_ / stride
                    : Dim::ceil_div(innerVectors_ - first, stride);
    if (firstStep_) {
      first = *firstStep_;
      steps = Dim::min(innerVectors_ - first, longestChain);
    }
    return thread_.loop(steps, start, [&](Dim step, mlir::ValueRange carried) {
      Points points = pointsAt(outer, mapping_.innerWidth);
      setLoops(points, nest_, mapping_.inner, thread_.bounded(first + step * stride, innerVectors_),
               mapping_.innerWidth);
      Values totals(carried);
      thread_.run(nest_, points, Given(), [&](Body& body, size_t point) {
        for (auto [number, output] : llvm::enumerate(reductionsOf(nest_))) {
          mlir::Value& total = totals[number * mapping_.outerWidth + point % mapping_.outerWidth];
          total = accumulate(body, output, total);
        }
      });
      return totals;
    });
  }

  mlir::Value accumulate(Body& body, const Output& output, mlir::Value total) {
    const Node& term = *output.value;
    if (output.combiner != ir::Combiner::add || !term.is(ir::Elementwise::mul) || !output.mayFuse ||
        innerVectors_ * mapping_.innerWidth <= shortSum)
      return thread_.combine(output.combiner, term.dtype, total, body(&term));
    const mlir::Value lhs = body(term.operands[0]);
    return thread_.addProduct(term.dtype, lhs, body(term.operands[1]), total);
  }

  void commit(Dim outer, Dim part, mlir::ValueRange totals) {
    const int64_t width = mapping_.outerWidth;
    for (auto [number, output] : llvm::enumerate(reductionsOf(nest_))) {
      const mlir::ValueRange values = totals.slice(number * width, width);
      if (parts_.empty())
        thread_.write(output, pointsAt(outer), values);
      else
        thread_.storeVector(thread_.layoutOf(parts_[number]).base,
                            (part * outerVectors_ + outer) * width, output.value->dtype, values);
    }
  }

  Thread& thread_;
  const Nest& nest_;
  const Mapping& mapping_;
  mlir::ValueRange parts_;
  Dim outerVectors_, innerVectors_;
  std::optional<Dim> firstStep_;
};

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
        if (repeats != 1) teams.limitSteps(thread.read({.kind = Word::Kind::step}, repeats - 1));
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

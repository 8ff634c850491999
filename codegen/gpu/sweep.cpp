// The general schedule. The loops of a nest are either outer, with a result for each iteration, or
// inner: reduced or sequential. A team of threads takes an outer iteration and shares its inner
// ones. Elementwise nests, and row, column and full reductions, differ only in the team's shape.
#include "gpu/launcher.h"

#include <llvm/ADT/SmallSet.h>

namespace top::codegen::gpu {
namespace {

/// Vectors repeat the body, and longer bodies are not waiting for memory anyway.
constexpr int mostVectorCost = 160;
/// What a workgroup does of a nest that shares its launch, if there is enough for all of them.
constexpr double usualTile = 4096;
/// More would leave room for too few workgroups on each of the device's cores.
constexpr int64_t mostSharedBytes = 24 << 10;
/// In instructions: the wait for a step's loads, and what a second launch must spare each thread.
constexpr int64_t loadWait = 16, secondLaunch = 640;
/// A short sum waits on its additions, and rounds as the CPU's does if they are plain.
constexpr int64_t shortSum = 32;

struct Mapping {
  Loops outer, inner;
  /// How many neighbouring iterations a thread runs at once. One of them is 1.
  int64_t outerWidth = 1, innerWidth = 1;
  Team team;
  /// Workgroups that share each reduction, and the arrays that they leave their results in.
  Dim splits = 1;
  Values parts;
};

auto reductionsOf(const Nest& nest) {
  return llvm::make_filter_range(
      nest.outputs, [](const Output& output) { return output.kind == Output::Kind::reduce; });
}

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

/// The outer iterations in each iteration of the first `depth` loops.
Dim itemsOf(const Nest& nest, unsigned depth, const NodePool& pool) {
  return iterations(nest, loopsIn(nest, ~(innerLoops(nest, pool) | (only(depth) - 1))));
}

/// For `threads` in each workgroup, and `wanted` in all, to run `items` outer iterations.
Mapping chooseMapping(const Launcher& launcher, const Nest& nest, int64_t threads, double wanted,
                      Dim items) {
  const LoopSet inner = innerLoops(nest, launcher.pool);
  Mapping mapping{.outer = loopsIn(nest, ~inner), .inner = loopsIn(nest, inner)};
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
    constexpr double steps = 8, wholeSector = 8, fewRuns = 4;
    const double runs = estimate(terms / mapping.innerWidth);
    const double size =
        std::max({runs / steps, std::min(runs / 2, wholeSector), wanted / estimate(items)});
    if (runs > fewRuns)
      team.size = std::min({powerOfTwoAtMost(size), powerOfTwoAtLeast(runs), threads});
    return mapping;
  }
  if (plenty) mapping.outerWidth = widthFor(launcher, nest, accesses, mapping.outer, items);
  constexpr int64_t wholeLine = 32, steps = 4, mostSteps = 128;
  const double runs = estimate(items / mapping.outerWidth);
  const double size =
      std::min(estimate(terms) / steps, std::max(wanted / runs, estimate(terms) / mostSteps));
  team.size = std::min(powerOfTwoAtMost(size),
                       threads / std::min({powerOfTwoAtLeast(runs), wholeLine, threads}));
  return mapping;
}

/// Runs a nest on some of its runs of outer iterations.
class Sweeper {
public:
  Sweeper(Thread& thread, const Nest& nest, const Mapping& mapping)
      : thread_(thread), nest_(nest), mapping_(mapping),
        outerRuns_(iterations(nest, mapping.outer) / mapping.outerWidth),
        innerRuns_(iterations(nest, mapping.inner) / mapping.innerWidth) {}

  /// Runs `count` of them from `first`, or as many as there are. `part` is below the splits.
  void run(Dim first, Dim count, Dim part = 0) {
    const int64_t slots = thread_.slots(mapping_.team);
    thread_.loop(Dim::ceil_div(count, slots), [&](Dim step) {
      const Dim local = step * slots + thread_.slotOf(mapping_.team);
      mlir::Value exists = thread_.below(first + local, outerRuns_);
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
    totals = thread_.choose(
        exists, totals, [&] { return runInner(thread_.bounded(outer, outerRuns_), part, totals); });
    if (totals.empty()) return;

    mlir::Value* total = totals.begin();
    for (const Output& output : reductionsOf(nest_))
      for (int64_t lane = 0; lane < mapping_.outerWidth; ++lane, ++total)
        *total = thread_.reduce(mapping_.team, output.combiner, output.value->dtype, *total);
    const mlir::Value leads = thread_.below(thread_.memberOf(mapping_.team), 1);
    thread_.when(thread_.both(exists, leads),
                 [&] { commit(thread_.bounded(outer, outerRuns_), part, totals); });
  }

  Values runInner(Dim outer, Dim part, const Values& start) {
    const Dim stride = mapping_.splits * mapping_.team.size;
    Dim first = part * mapping_.team.size + thread_.memberOf(mapping_.team);
    Dim steps = innerRuns_ % stride == 0 && stride.is_static()
                    ? innerRuns_ / stride
                    : Dim::ceil_div(innerRuns_ - first, stride);
    if (firstStep_) {
      first = *firstStep_;
      steps = Dim::min(innerRuns_ - first, longestChain);
    }
    return thread_.loop(steps, start, [&](Dim step, mlir::ValueRange carried) {
      Points points = pointsAt(outer, mapping_.innerWidth);
      setLoops(points, nest_, mapping_.inner, thread_.bounded(first + step * stride, innerRuns_),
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
        innerRuns_ * mapping_.innerWidth <= shortSum)
      return thread_.combine(output.combiner, term.dtype, total, body(&term));
    const mlir::Value lhs = body(term.operands[0]);
    return thread_.addProduct(term.dtype, lhs, body(term.operands[1]), total);
  }

  void commit(Dim outer, Dim part, mlir::ValueRange totals) {
    const int64_t width = mapping_.outerWidth;
    for (auto [number, output] : llvm::enumerate(reductionsOf(nest_))) {
      const mlir::ValueRange values = totals.slice(number * width, width);
      if (mapping_.parts.empty())
        thread_.write(output, pointsAt(outer), values);
      else
        thread_.storeRun(thread_.layoutOf(mapping_.parts[number]).base,
                         (part * outerRuns_ + outer) * width, output.value->dtype, values);
    }
  }

  Thread& thread_;
  const Nest& nest_;
  const Mapping& mapping_;
  Dim outerRuns_, innerRuns_;
  std::optional<Dim> firstStep_;
};

/// How many workgroups share each reduction: enough to fill the device and to keep sums short.
Dim splitsFor(const Nest& nest, const Mapping& mapping, Dim tiles, const NodePool& pool) {
  if (reductionsOf(nest).empty()) return 1;
  const Dim steps =
      Dim::ceil_div(iterations(nest, mapping.inner) / mapping.innerWidth, mapping.team.size);
  const int64_t step = loadWait + costOf(nest, pool) * mapping.innerWidth * mapping.outerWidth;
  if (steps <= std::max<int64_t>(secondLaunch / step, 1)) return 1;
  const int64_t fewestSteps = std::max<int64_t>(secondLaunch / 4 / step, 1);
  const Dim filling = Dim::min(steps / fewestSteps, 2 * busyBlocks / Dim::max(tiles, 1));
  // Two parts gain less than their second launch costs.
  const Dim chains = Dim::ceil_div(steps, longestChain / mapping.innerWidth);
  return Dim::max(filling <= 2 ? 1 : Dim::max(filling, 1), chains);
}

/// Without vectors, a thread of a short elementwise nest takes several elements a workgroup apart,
/// so that enough loads are under way to keep the memory busy.
bool mapInStrides(Launcher& launcher, const Nest& nest, const Mapping& mapping, int64_t threads) {
  constexpr int64_t each = 4, mostCost = 40;
  const Dim count = product(nest.extents);
  if (mapping.outerWidth != 1 || !mapping.inner.empty() || !reductionsOf(nest).empty() ||
      count <= 2 * each * busyThreads || costOf(nest, launcher.pool) > mostCost)
    return false;
  launcher.launch("map", threads, Dim::ceil_div(count, each * threads), [&](Thread& thread) {
    const Dim first = thread.block * each * threads + thread.id,
              last = first + (each - 1) * threads;
    const auto pointAt = [&](Dim element) {
      Points points = pointsOf(nest);
      setLoops(points, nest, mapping.outer, element);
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
  });
  return true;
}

void sweepAll(Launcher& launcher, const Nest& nest, bool maySplit) {
  const Dim work = product(nest.extents);
  const int64_t threads =
      work.is_static() ? launcher.threadsFor(estimate(work)) : launcher.threadsFor();
  const Dim items = itemsOf(nest, 0, launcher.pool);
  Mapping mapping = chooseMapping(launcher, nest, threads, busyThreads, items);
  if (mapInStrides(launcher, nest, mapping, threads)) return;
  const int64_t slots = threads / mapping.team.size;
  const Dim tiles = Dim::ceil_div(items / mapping.outerWidth, slots);
  if (maySplit) mapping.splits = splitsFor(nest, mapping, tiles, launcher.pool);
  if (mapping.splits != 1)
    for (const Output& output : reductionsOf(nest))
      mapping.parts.push_back(launcher.temporary(output.value->dtype, {mapping.splits, items}));

  // A thread that ran for very long could trip a display's watchdog, or a driver's limit on loops.
  const Dim steps = nest.sequential != 0 ? iterations(nest, mapping.inner) : 0;
  const Dim repeats = steps <= longestChain ? 1 : Dim::ceil_div(steps, longestChain);
  const char* name = reductionsOf(nest).empty() ? "map" : "reduction";
  Launch launch = launcher.build(name, threads, tiles * mapping.splits, [&](Thread& thread) {
    Sweeper sweeper(thread, nest, mapping);
    if (repeats != 1) sweeper.limitSteps(thread.read({.kind = Word::Kind::step}, repeats - 1));
    if (mapping.splits == 1) return sweeper.run(thread.block * slots, slots);
    const Dim part = thread.bounded(thread.block / tiles, mapping.splits);
    sweeper.run(thread.bounded(thread.block - part * tiles, tiles) * slots, slots, part);
  });
  launch.repeats = repeats;
  launcher.add(std::move(launch));
  if (!mapping.parts.empty())
    sweepAll(launcher, combineParts(nest, mapping.outer, mapping.parts, launcher.pool), false);
}

/// Locals that can lie in shared memory, a few rows at a time.
class SharedRows {
public:
  SharedRows(Launcher& launcher, llvm::ArrayRef<Nest> nests, unsigned depth)
      : shape_(llvm::ArrayRef(nests.front().extents).take_front(depth)) {
    llvm::SmallSet<DType, 4> reduced;
    for (const Nest& nest : nests)
      for (const Output& output : reductionsOf(nest)) reduced.insert(output.value->dtype);
    room_ = std::min(launcher.target.max_shared_bytes, mostSharedBytes);
    for (const DType dtype : reduced) room_ -= mailboxBytes(launcher.threadsFor(), dtype);

    for (const Kernel::Local& local : launcher.kernel.locals) {
      Index shape = storageShape(local.array);
      for (const unsigned axis : local.axes) shape[axis] = 1;
      const Dim size = product(shape);
      if (!size.is_static() || size == 0 || !launcher.isPrivate(local.array, nests)) continue;
      locals_.push_back({&local, stridesOf(shape), size.value(), storageDtype(local.array)});
      if (bytesFor(1) > room_) locals_.pop_back();
    }
  }

  [[nodiscard]] bool fits(int64_t rows) const { return bytesFor(rows) <= room_; }

  void place(Thread& thread, Dim firstRow, int64_t rows) const {
    for (const bool reusing : {false, true})
      for (const Rows& each : locals_) {
        const Rows* source = ownerOf(each);
        if ((source != &each) != reusing) continue;
        Layout layout{.base = reusing ? thread.layoutOf(source->local->array).base
                                      : thread.shared(each.dtype, rows * each.size),
                      .strides = each.strides,
                      .origin = -firstRow * each.size};
        for (auto [axis, stride] : llvm::zip(each.local->axes, stridesOf(shape_)))
          layout.strides[axis] = stride * each.size;
        thread.place(each.local->array, layout);
      }
  }

private:
  struct Rows {
    const Kernel::Local* local;
    Index strides;
    int64_t size; ///< Of one row.
    DType dtype;
  };

  /// The local whose memory this one uses.
  [[nodiscard]] const Rows* ownerOf(const Rows& rows) const {
    for (const Rows& other : locals_)
      if (other.local->array == rows.local->over && other.dtype == rows.dtype)
        return ownerOf(other);
    return &rows;
  }

  [[nodiscard]] int64_t bytesFor(int64_t rows) const {
    constexpr int64_t alignment = 16;
    int64_t bytes = 0;
    for (const Rows& each : locals_)
      if (ownerOf(each) == &each)
        bytes += roundUp(rows * each.size * itemsize(each.dtype), alignment).value();
    return bytes;
  }

  llvm::ArrayRef<Dim> shape_;
  int64_t room_ = 0;
  llvm::SmallVector<Rows> locals_;
};

} // namespace

void sweep(Launcher& launcher, const Nest& nest) { sweepAll(launcher, nest, true); }

void sweepRows(Launcher& launcher, llvm::ArrayRef<Nest> nests, unsigned depth) {
  const Dim rows = product(llvm::ArrayRef(nests.front().extents).take_front(depth));
  double rowWork = 1;
  for (const Nest& nest : nests)
    rowWork = std::max(rowWork, estimate(product(llvm::ArrayRef(nest.extents).drop_front(depth))));
  const double tileWork =
      std::clamp(estimate(rows) * rowWork / busyBlocks, estimate(launcher.threadsFor()), usualTile);
  int64_t tile = std::min(powerOfTwoAtMost(tileWork / rowWork), powerOfTwoAtLeast(estimate(rows)));
  const SharedRows shared(launcher, nests, depth);
  while (tile > 1 && !shared.fits(tile)) tile /= 2;
  const int64_t threads = launcher.threadsFor(estimate(tile) * rowWork);

  launcher.launch("rows", threads, Dim::ceil_div(rows, tile), [&](Thread& thread) {
    shared.place(thread, thread.block * tile, tile);
    for (const Nest& nest : nests) {
      if (&nest != nests.begin()) thread.barrier();
      const Dim items = tile * itemsOf(nest, depth, launcher.pool);
      const Mapping mapping = chooseMapping(launcher, nest, threads, estimate(threads), items);
      const Dim runs = items / mapping.outerWidth;
      thread.isolated([&] { Sweeper(thread, nest, mapping).run(thread.block * runs, runs); });
    }
  });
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

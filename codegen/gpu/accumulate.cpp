// Running totals and scatters, whose loops are sequential in the plan, in parallel.
#include "gpu/launcher.h"

#include <top/format.h>

namespace top::codegen::gpu {
namespace {

namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;
using ir::Combiner;

/// Each team walks through one chunk of a row. If a row has several chunks, a first launch sums
/// each, and then each starts from the sum of those before it.
class RunningTotals {
public:
  RunningTotals(Launcher& launcher, const Nest& nest)
      : launcher_(launcher), nest_(nest), output_(nest.outputs.front()),
        combiner_(nest.accumulation->combiner), term_(nest.accumulation->term),
        along_(loopsIn(nest, nest.sequential)), across_(loopsIn(nest, ~nest.sequential)),
        rows_(iterations(nest, across_)), threads_(launcher.threadsFor()) {
    constexpr double wholeLine = 32;
    constexpr int64_t widest = 4;
    const Dim length = iterations(nest, along_);
    const bool contiguous = along_[0] == nest.fastest;
    if (contiguous && length % widest == 0) width_ = widest;
    vectors_ = length / width_;
    if (contiguous || estimate(rows_) < wholeLine)
      team_.size = std::min(powerOfTwoAtLeast(estimate(vectors_)), threads_);

    const int64_t shortest = (team_.size == 1 ? 8 : 1) * launcher.machine.chunkSteps;
    const Dim steps = Dim::ceil_div(vectors_, team_.size);
    if (!(steps <= 2 * shortest)) {
      const Dim filling = 2 * launcher.machine.busyThreads / Dim::max(rows_ * team_.size, 1);
      chunks_ = Dim::max(Dim::max(Dim::min(Dim::min(steps / shortest, filling), longestChain), 1),
                         Dim::ceil_div(steps, std::clamp<int64_t>(launcher.chainOf(nest) / width_,
                                                                  1, longestChain)));
    }
    steps_ = Dim::ceil_div(steps, chunks_);
  }

  void launch() {
    const Dim blocks = Dim::ceil_div(rows_ * chunks_ * team_.size, threads_);
    if (chunks_ != 1) {
      sums_ = launcher_.temporary(term_->dtype, {chunks_, rows_});
      launcher_.launch("chunk sums", threads_, blocks, [&](Thread& thread) { sumChunk(thread); });
    }
    launcher_.launch(
        "scan", threads_, blocks, [&](Thread& thread) { scanChunk(thread); },
        fmt::format("teams of {}, {} chunks to a row", team_.size, chunks_));
  }

private:
  struct Place {
    mlir::Value exists;
    Dim item, chunk, row, steps;
  };

  Place placeOf(Thread& thread) const {
    Place place{.item = thread.block * thread.slots(team_) + thread.slotOf(team_)};
    place.exists = thread.below(place.item, rows_ * chunks_);
    if (chunks_ != 1) place.chunk = thread.bounded(place.item / rows_, chunks_ + threads_);
    place.row = place.item - place.chunk * rows_;
    place.steps = thread.bounded(steps_, longestChain + 1);
    return place;
  }

  /// What leaves every value as it is, a negative zero included.
  mlir::Value neutral(Thread& thread) const {
    const mlir::Value identity = thread.identity(combiner_, term_->dtype);
    if (combiner_ != Combiner::add || !is_floating(term_->dtype)) return identity;
    return thread.constant(thread.builder.getFloatAttr(identity.getType(), -0.0));
  }

  /// What `body` gives for this thread's elements in a step, if it has any.
  Values atStep(Thread& thread, const Place& place, Dim step, mlir::ValueRange otherwise,
                llvm::function_ref<Values(const Points&)> body) const {
    const Dim vector = (place.chunk * place.steps + step) * team_.size + thread.memberOf(team_);
    return thread.choose(thread.both(place.exists, thread.below(vector, vectors_)), otherwise, [&] {
      Points points = pointsOf(nest_, width_);
      setLoops(points, nest_, across_, thread.bounded(place.row, rows_));
      setLoops(points, nest_, along_, thread.bounded(vector, vectors_), width_);
      return body(points);
    });
  }

  /// The running totals of this thread's own elements in a step.
  Values ownTotals(Thread& thread, const Place& place, Dim step) const {
    return atStep(thread, place, step, Values(width_, neutral(thread)), [&](const Points& points) {
      Values totals = thread.valuesAt(points, term_);
      for (int64_t lane = 1; lane < width_; ++lane)
        totals[lane] = combine(thread, totals[lane - 1], totals[lane]);
      return totals;
    });
  }

  mlir::Value combine(Thread& thread, mlir::Value a, mlir::Value b) const {
    return thread.combine(combiner_, term_->dtype, a, b);
  }

  void sumChunk(Thread& thread) const {
    const Place place = placeOf(thread);
    const Values own =
        thread.loop(place.steps, neutral(thread), [&](Dim step, mlir::ValueRange sum) {
          return Values{combine(thread, sum[0], ownTotals(thread, place, step).back())};
        });
    const mlir::Value sum = thread.reduce(team_, combiner_, term_->dtype, own[0]);
    thread.store(thread.address(thread.layoutOf(sums_).base, place.item, term_->dtype),
                 term_->dtype, sum,
                 thread.both(place.exists, thread.below(thread.memberOf(team_), 1)));
  }

  mlir::Value sumOfEarlierChunks(Thread& thread, const Place& place) const {
    if (!sums_) return neutral(thread);
    const Dim member = thread.memberOf(team_);
    const auto add = [&](Dim step, mlir::ValueRange sum) {
      const Dim element = (step * team_.size + member) * rows_ + place.row;
      return Values{
          combine(thread, sum[0], thread.load(thread.layoutOf(sums_).base, element, term_->dtype))};
    };
    const Values own = thread.choose(place.exists, neutral(thread), [&] {
      return thread.loop(Dim::ceil_div(place.chunk - member, team_.size), neutral(thread), add);
    });
    return thread.reduce(team_, combiner_, term_->dtype, own[0]);
  }

  void scanChunk(Thread& thread) const {
    const Place place = placeOf(thread);
    const mlir::Value start = sumOfEarlierChunks(thread, place);
    // The earlier chunks' total is added last, so that small terms are not rounded against it.
    thread.loop(place.steps, neutral(thread), [&](Dim step, mlir::ValueRange carry) {
      Values totals = ownTotals(thread, place, step);
      const auto [before, all] =
          thread.scan(team_, combiner_, term_->dtype, neutral(thread), totals.back());
      const mlir::Value earlier = combine(thread, carry[0], before);
      for (mlir::Value& total : totals)
        total = combine(thread, start, combine(thread, earlier, total));
      atStep(thread, place, step, {}, [&](const Points& points) {
        thread.write(output_, points, totals);
        return Values();
      });
      return Values{combine(thread, carry[0], all)};
    });
  }

  Launcher& launcher_;
  const Nest& nest_;
  const Output& output_;
  Combiner combiner_;
  const Node* term_;
  Loops along_, across_;
  Dim rows_;
  int64_t threads_, width_ = 1;
  Team team_;
  Dim vectors_, chunks_ = 1, steps_;
  mlir::Value sums_;
};

bool hasAtomics(const GpuTarget& target, DType dtype) {
  return itemsize(dtype) == 4 ||
         (itemsize(dtype) == 8 &&
          (target.backend != Backend::vulkan ||
           llvm::is_contained(target.features, "shaderBufferInt64Atomics")));
}

/// Other devices and the host need not see an update before the launch ends.
llvm::StringRef deviceScope(const GpuTarget& target) {
  if (target.backend == Backend::rocm) return "agent";
  return target.backend == Backend::cuda ? "device" : "";
}

void updateAtomically(Thread& thread, LLVM::AtomicBinOp op, mlir::Value address,
                      mlir::Value value) {
  LLVM::AtomicRMWOp::create(thread.builder, op, address, value, LLVM::AtomicOrdering::monotonic,
                            deviceScope(thread.target));
}

void combineAtomically(Thread& thread, Combiner combiner, DType dtype, mlir::Value address,
                       mlir::Value term) {
  if (combiner == Combiner::add && !is_floating(dtype))
    return updateAtomically(thread, LLVM::AtomicBinOp::add, address, term);
  if (combiner == Combiner::add && thread.target.backend != Backend::vulkan)
    return updateAtomically(thread, LLVM::AtomicBinOp::fadd, address, term);

  // Tries again until no other thread has changed the element in between.
  mlir::ImplicitLocOpBuilder& builder = thread.builder;
  const mlir::Type bits = builder.getIntegerType(8 * itemsize(dtype));
  const auto attempt = [&](mlir::OpBuilder&, mlir::Location, mlir::ValueRange) {};
  const mlir::Value first = thread.load(address, 0, itemsize(dtype) == 4 ? u32 : u64);
  auto loop = scf::WhileOp::create(builder, bits, first, attempt, attempt);
  thread.inside(loop, loop.getBeforeBody(), [&] {
    const mlir::Value old = loop.getBeforeArguments()[0];
    const mlir::Value next =
        thread.combine(combiner, dtype, thread.bitcast(old, term.getType()), term);
    constexpr auto relaxed = LLVM::AtomicOrdering::monotonic;
    const mlir::Value exchange =
        LLVM::AtomicCmpXchgOp::create(builder, address, old, thread.bitcast(next, bits), relaxed,
                                      relaxed, deviceScope(thread.target));
    const mlir::Value seen =
        LLVM::ExtractValueOp::create(builder, exchange, llvm::ArrayRef<int64_t>{0});
    scf::ConditionOp::create(
        builder, mlir::arith::CmpIOp::create(builder, mlir::arith::CmpIPredicate::ne, seen, old),
        seen);
  });
  thread.inside(loop, loop.getAfterBody(),
                [&] { scf::YieldOp::create(builder, loop.getAfterArguments()); });
}

/// A thread for each element of the updates.
class Scatter {
public:
  Scatter(Launcher& launcher, const Nest& nest)
      : launcher_(launcher), nest_(nest), output_(nest.outputs.front()),
        term_(nest.accumulation->term), order_(loopsIn(nest, nest.sequential)) {}

  bool launch() {
    const Combiner combiner = nest_.accumulation->combiner;
    if (combiner == Combiner::set) return setLast();
    if (!hasAtomics(launcher_.target, term_->dtype)) return false;
    forEach("scatter", [&](Thread& thread, Body& body) {
      combineAtomically(thread, combiner, term_->dtype, targetIn(output_.array, thread, body),
                        body(term_));
    });
    return true;
  }

private:
  /// Where several updates set one element the last must win, which an atomic maximum finds.
  bool setLast() {
    const DType dtype =
        iterations(nest_, order_) <= std::numeric_limits<int32_t>::max() ? u32 : u64;
    if (!hasAtomics(launcher_.target, dtype)) return false;
    const mlir::Value winners = launcher_.temporary(dtype, storageShape(output_.array));
    Index variables;
    for (const unsigned loop : order_) variables.push_back(loopSymbol(loop));
    const Node* turn =
        launcher_.pool.index(linearize(variables, pick(nest_.extents, order_)), dtype);

    forEach("scatter's reset", [&](Thread& thread, Body& body) {
      thread.store(targetIn(winners, thread, body), dtype, thread.zero(dtype));
    });
    forEach("scatter's vote", [&](Thread& thread, Body& body) {
      updateAtomically(thread, LLVM::AtomicBinOp::umax, targetIn(winners, thread, body),
                       body(turn));
    });
    forEach("scatter", [&](Thread& thread, Body& body) {
      const mlir::Value winner = thread.load(targetIn(winners, thread, body), 0, dtype);
      const mlir::Value wins = body.apply(ir::Elementwise::eq, dtype, {winner, body(turn)});
      thread.store(targetIn(output_.array, thread, body), term_->dtype, body(term_), wins);
    });
    return true;
  }

  mlir::Value targetIn(mlir::Value array, Thread& thread, Body& body) const {
    const Layout layout = thread.layoutOf(array);
    return thread.address(layout.base, body.withData(layout.offsetOf(output_.index)),
                          storageDtype(array));
  }

  /// Runs `update` for each element of a window that fits.
  void forEach(llvm::StringRef name, llvm::function_ref<void(Thread&, Body&)> update) {
    // Neighbouring threads take neighbouring updates, wherever the plan has put that loop.
    Loops loops = loopsIn(nest_, ~only(nest_.fastest));
    loops.push_back(nest_.fastest);
    launcher_.add(
        launcher_.buildForEach(name, product(nest_.extents), [&](Thread& thread, Dim each) {
          Points points = pointsOf(nest_);
          setLoops(points, nest_, loops, each);
          thread.visit(points, {}, nest_.forwarded, Given(), [&](Body& body, size_t) {
            thread.choose(body(output_.guard), {}, [&] {
              update(thread, body);
              return Values();
            });
          });
        }));
  }

  Launcher& launcher_;
  const Nest& nest_;
  const Output& output_;
  const Node* term_;
  Loops order_;
};

} // namespace

bool accumulateInParallel(Launcher& launcher, const Nest& nest) {
  if (!nest.accumulation || nest.sequential == 0) return false;
  const Dim steps = iterations(nest, loopsIn(nest, nest.sequential));
  const Dim others = iterations(nest, loopsIn(nest, ~nest.sequential));
  const bool coalesced = !contains(nest.sequential, nest.fastest);
  // More steps are quicker one by one if the other loops keep the device busy.
  const int64_t few = launcher.machine.sequentialSteps;
  if (steps <= few || (steps <= 16 * few && coalesced &&
                       estimate(others) >= estimate(launcher.machine.busyThreads)))
    return false;
  if (nest.accumulation->kind == Accumulation::Kind::scattered)
    return Scatter(launcher, nest).launch();
  RunningTotals(launcher, nest).launch();
  return true;
}

} // namespace top::codegen::gpu

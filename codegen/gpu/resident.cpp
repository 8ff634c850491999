// The device function of a whole loop. A long one takes several launches, between which its carries
// wait in scratch memory.
#include "plan/resident.h"

#include "gpu/teams.h"

#include <top/format.h>

namespace top::codegen::gpu {
namespace {

namespace arith = mlir::arith;
namespace scf = mlir::scf;
using mlir::Value;

/// The scratch memory of a loop, which outlives each attempt at its function.
class Scratch {
public:
  Scratch(Launcher& launcher, const ResidentLoop& loop) : launcher_(launcher), loop_(loop) {}

  /// Room for each example's part of `array`, or with `isSpare` for a second copy.
  Value of(Value array, bool isSpare) {
    Value& memory = arrays_[{array, isSpare ? 1 : 0}];
    if (!memory)
      memory = launcher_.temporary(storageDtype(array),
                                   {loop_.exampleCount(), product(loop_.shapeOf(array))});
    return memory;
  }

  Value unfinished() {
    if (!unfinished_) unfinished_ = launcher_.temporary(bool_, {});
    return unfinished_;
  }

private:
  Launcher& launcher_;
  const ResidentLoop& loop_;
  llvm::DenseMap<std::pair<Value, int>, Value> arrays_;
  Value unfinished_;
};

/// Runs one example.
class Example {
public:
  Example(Thread& thread, Launcher& launcher, const ResidentLoop& loop, Scratch& scratch,
          Dim number)
      : thread_(thread), launcher_(launcher), loop_(loop), scratch_(scratch), number_(number) {
    Index sizes;
    for (const ExampleAxis& axis : loop.examples) sizes.push_back(axis.size);
    for (auto [position, size] : llvm::zip_equal(delinearize(number, sizes), sizes))
      position_.push_back(thread.bounded(position, size));
  }

  /// Runs at most `most` iterations. `isAll` says that those are the whole loop, in one launch.
  void run(int64_t most, bool isAll) {
    const Step& step = loop_.step;
    auto scan = llvm::dyn_cast<ir::ScanOp>(step.op);
    const Dim launch =
        isAll ? 0 : thread_.read({.kind = Word::Kind::step}, scan ? scan.getLength() / most : 1);
    const mlir::ValueRange carries = carriesOf(step);
    placeCarries(step);
    thread_.when(thread_.below(launch, 1), [&] { startCarries(step); });
    thread_.when(thread_.isNonNegative(launch - 1), [&] {
      for (const Value carry : carries)
        if (!inScratch_.contains(carry)) copy(scratchFor(carry), thread_.layoutOf(carry), carry);
    });
    sync();
    Value goesOn;
    if (scan) {
      const Dim rest = scan.getLength() - launch * most;
      iterate(step, launch * most, isAll ? rest : Dim::min(rest, most));
      goesOn = isAll ? thread_.integer(0, 1) : thread_.isNonNegative(rest - most - 1);
    } else {
      goesOn = repeat(step, most);
      const Value leads = loop_.hasOneThread ? nullptr : thread_.below(thread_.id, 1);
      thread_.store(thread_.layoutOf(scratch_.unfinished()).base, bool_, thread_.integer(1, 1),
                    thread_.both(goesOn, leads));
    }
    // An example of a `while` that has ended is launched again with the others.
    thread_.when(scan ? goesOn : thread_.integer(1, 1), [&] {
      for (const Value carry : carries)
        if (!inScratch_.contains(carry)) copy(thread_.layoutOf(carry), scratchFor(carry), carry);
    });
    thread_.when(thread_.builder.createOrFold<arith::XOrIOp>(goesOn, thread_.integer(1, 1)), [&] {
      for (auto [carry, result] : llvm::zip(carries, step.op->getResults()))
        thread_.when(writes(result),
                     [&] { copy(thread_.layoutOf(carry), thread_.layoutOf(result), carry); });
    });
  }

private:
  // Memory.

  /// Elements lie `unit` apart, and the axes of examples take no room.
  Layout layoutIn(Value base, Dim origin, Dim unit, Value array) const {
    const Index shape = loop_.shapeOf(array);
    Layout layout{base, stridesOf(shape), origin};
    for (auto [stride, size] : llvm::zip_equal(layout.strides, shape))
      stride *= size == 1 ? 0 : unit;
    return layout;
  }

  /// Threads interleave their examples, so that together they read whole lines of memory.
  [[nodiscard]] Dim scratchUnit() const { return loop_.hasOneThread ? loop_.exampleCount() : 1; }

  Layout scratchFor(Value array, bool isSpare = false) {
    const Dim origin = loop_.hasOneThread ? number_ : number_ * product(loop_.shapeOf(array));
    return layoutIn(thread_.layoutOf(scratch_.of(array, isSpare)).base, origin, scratchUnit(),
                    array);
  }

  /// In the nearest memory that has room.
  Layout allocate(Value array, bool isSpare = false) {
    const int64_t count = std::max<int64_t>(product(loop_.shapeOf(array)).value(), 1);
    const DType dtype = storageDtype(array);
    const Machine& machine = launcher_.machine;
    // The teams of reductions need some too, for each size of element.
    const int64_t room = std::min(machine.sharedBytes, thread_.target.max_shared_bytes -
                                                           4 * mailboxBytes(thread_.threads, f64));
    if (loop_.hasOneThread && count <= machine.threadElements)
      return layoutIn(thread_.own(dtype, count), 0, 1, array);
    if (!loop_.hasOneThread &&
        thread_.sharedBytes + count * static_cast<int64_t>(itemsize(dtype)) <= room)
      return layoutIn(thread_.shared(dtype, count), 0, 1, array);
    if (!isSpare) inScratch_.insert(array);
    return scratchFor(array, isSpare);
  }

  void place(Value array) {
    if (placed_.insert(array).second) thread_.place(array, allocate(array));
  }

  /// Gives `array` memory that lies as that of `source` does.
  void placeAt(Value array, const Layout& layout, Value source) {
    placed_.insert(array);
    if (inScratch_.contains(source)) inScratch_.insert(array);
    thread_.place(array, layout);
  }

  void alias(Value array, Value source) {
    const Layout old = thread_.layoutOf(source);
    placeAt(array,
            layoutIn(old.base, old.origin, inScratch_.contains(source) ? scratchUnit() : 1, array),
            source);
  }

  Layout sliceOf(Value array, Dim position) {
    Layout layout = thread_.layoutOf(array);
    layout.origin += position * layout.strides.front();
    layout.strides.erase(layout.strides.begin());
    return layout;
  }

  /// Whether this example writes its part of a result of the kernel. Of those that share the part,
  /// only the one at position 0 does, and so the one whose positions add up to 0.
  Value writes(Value result) {
    Dim others;
    for (auto [axis, position] : llvm::zip_equal(loop_.examples, position_))
      if (!axis.axes.contains(result)) others += position;
    return thread_.below(others, 1);
  }

  /// This example's elements, of an array like `like`, or of one slice of it.
  void copy(const Layout& from, const Layout& to, Value like, bool isSlice = false) {
    const Index whole = loop_.shapeOf(like);
    const llvm::ArrayRef<Dim> shape = llvm::ArrayRef(whole).drop_front(isSlice ? 1 : 0);
    const DType dtype = storageDtype(like);
    const auto move = [&](Dim element) {
      Index at = delinearize(element, shape);
      for (auto [axis, position] : llvm::zip_equal(loop_.examples, position_))
        if (const auto found = axis.axes.find(like); found != axis.axes.end())
          at[found->second - (isSlice ? 1 : 0)] = position;
      const Value value = thread_.load(from.base, from.offsetOf(at), dtype);
      thread_.store(thread_.address(to.base, to.offsetOf(at), dtype), dtype, value);
    };
    const Dim count = product(shape);
    const int64_t members = loop_.hasOneThread ? 1 : thread_.threads;
    const auto each = [&](Dim step, mlir::ValueRange) {
      thread_.within(step * members + thread_.id % members, count, move);
      return Values();
    };
    thread_.loop(Dim::ceil_div(count, members), {}, each,
                 loop_.hasOneThread && count <= launcher_.machine.threadElements);
  }

  void sync() {
    if (!loop_.hasOneThread) thread_.barrier();
  }

  /// A scalar that the threads of the example all see.
  Value read(Value array) {
    const Layout layout = thread_.layoutOf(array);
    const Value value = thread_.load(layout.base, layout.origin, storageDtype(array));
    sync();
    return value;
  }

  // Steps.

  void run(const Nest& whole) {
    for (const Output& output : whole.outputs)
      if (output.kind != Output::Kind::temporary) place(output.array);
    Nest own = whole;
    own.extents = loop_.extentsOf(whole);
    std::vector<Nest> parts;
    addByPattern(own, thread_.pool, parts);
    for (const Nest& nest : parts) {
      const Mapping mapping =
          mappingWithin(launcher_, nest, loop_.hasOneThread ? 1 : thread_.threads);
      TeamEmitter teams(thread_, nest, mapping);
      for (auto [axis, position] : llvm::zip_equal(loop_.examples, position_))
        if (const auto loop = axis.loops.find(&whole); loop != axis.loops.end())
          teams.fix(loop->second, position);
      // Only constant indices leave a thread's arrays in registers.
      constexpr int64_t mostUnrolledCost = 4096;
      thread_.isolated([&] {
        if (loop_.hasOneThread)
          teams.runAlone(product(nest.extents) * costOf(nest, thread_.pool) <= mostUnrolledCost);
        else
          teams.run(0, mapping.items);
      });
      sync();
    }
  }

  void run(const Step& step) {
    if (step.kind == Step::Kind::alias) return alias(step.op->getResult(0), step.op->getOperand(0));
    for (auto [number, source] : llvm::enumerate(step.updated)) {
      const Value result = step.op->getResult(number);
      if (loop_.homes.contains(result)) {
        alias(result, source);
      } else if (source) {
        place(result);
        copy(thread_.layoutOf(source), thread_.layoutOf(result), result);
        sync();
      }
    }
    for (const Nest& nest : step.kernel.nests) run(nest);
    if (step.regions.empty()) {
      // No nest writes an empty array.
      for (const Value result : step.writes) place(result);
      return;
    }
    if (llvm::isa<ir::CondOp>(step.op)) return choose(step);

    placeCarries(step);
    for (auto [carry, result] : llvm::zip(carriesOf(step), step.op->getResults()))
      alias(result, carry);
    for (const Value result : step.writes) place(result);
    startCarries(step);
    sync();
    if (auto scan = llvm::dyn_cast<ir::ScanOp>(step.op))
      iterate(step, 0, scan.getLength());
    else
      repeat(step, std::nullopt);
  }

  void run(const BlockPlan& block) {
    for (const Step& step : block.steps) run(step);
  }

  void choose(const Step& step) {
    for (const Value result : step.writes) place(result);
    mlir::ImplicitLocOpBuilder& builder = thread_.builder;
    Value index = read(step.op->getOperand(0));
    if (index.getType().isInteger(1))
      index = arith::ExtUIOp::create(builder, builder.getI32Type(), index);
    for (auto [number, branch] : llvm::enumerate(step.regions)) {
      const auto test =
          &branch == &step.regions.back() ? arith::CmpIPredicate::uge : arith::CmpIPredicate::eq;
      thread_.when(arith::CmpIOp::create(builder, test, index,
                                         thread_.integer(static_cast<int64_t>(number), 32)),
                   [&] {
                     run(branch);
                     for (auto [value, result] : llvm::zip_equal(
                              branch.block->getTerminator()->getOperands(), step.op->getResults()))
                       copy(thread_.layoutOf(value), thread_.layoutOf(result), result);
                     sync();
                   });
    }
  }

  // Loops.

  static mlir::ValueRange carriesOf(const Step& step) {
    auto scan = llvm::dyn_cast<ir::ScanOp>(step.op);
    return step.regions.back().block->getArguments().take_front(scan ? scan.getNumCarries()
                                                                     : step.op->getNumResults());
  }

  void placeCarries(const Step& step) {
    for (auto [number, carry] : llvm::enumerate(carriesOf(step))) {
      place(carry);
      alias(step.regions.front().block->getArgument(number), carry);
    }
  }

  void startCarries(const Step& step) {
    for (auto [init, carry] : llvm::zip(step.op->getOperands(), carriesOf(step)))
      copy(thread_.layoutOf(init), thread_.layoutOf(carry), carry);
  }

  /// A value that is in another carry's memory makes a detour, since that is about to change.
  void advanceCarries(const Step& step) {
    const mlir::ValueRange carries = carriesOf(step);
    llvm::SmallVector<std::pair<Layout, Value>> moves;
    for (auto [carry, next] :
         llvm::zip(carries, step.regions.back().block->getTerminator()->getOperands())) {
      const Value home = loop_.homeOf(next);
      if (home == carry) continue;
      const bool detours = llvm::is_contained(carries, home);
      moves.emplace_back(detours ? allocate(carry, true) : thread_.layoutOf(next), carry);
      if (detours) copy(thread_.layoutOf(next), moves.back().first, carry);
    }
    sync();
    for (const auto& [from, carry] : moves) copy(from, thread_.layoutOf(carry), carry);
    sync();
  }

  void iterate(const Step& step, Dim first, Dim count) {
    auto scan = llvm::cast<ir::ScanOp>(step.op);
    thread_.loop(count, [&](Dim counter) {
      const Dim length = scan.getLength();
      const Dim position = thread_.bounded(
          scan.getReverse() ? length - 1 - first - counter : first + counter, length);
      for (auto [slice, xs] : llvm::zip_equal(scan.getSliceArgs(), scan.getXs()))
        placeAt(slice, sliceOf(xs, position), xs);
      run(step.regions[0]);
      for (auto [y, ys] :
           llvm::zip_equal(scan.getYielded().drop_front(scan.getNumCarries()), scan.getYs()))
        thread_.when(&step == &loop_.step ? writes(ys) : thread_.integer(1, 1),
                     [&] { copy(thread_.layoutOf(y), sliceOf(ys, position), ys, true); });
      advanceCarries(step);
    });
  }

  /// Returns whether the last test held, which it can only after the `most` iterations.
  Value repeat(const Step& step, std::optional<int64_t> most) {
    mlir::ImplicitLocOpBuilder& builder = thread_.builder;
    const Values start{thread_.integer(1, 1), thread_.integer(0, 32)};
    const auto empty = [](mlir::OpBuilder&, mlir::Location, mlir::ValueRange) {};
    auto loop =
        scf::WhileOp::create(builder, mlir::ValueRange(start).getTypes(), start, empty, empty);
    if (most) thread_.mostTrips[loop] = *most;
    thread_.inside(loop, loop.getBeforeBody(), [&] {
      const mlir::ValueRange now = loop.getBeforeArguments();
      const Value hasTime = most ? arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, now[1],
                                                         thread_.integer(*most, 32))
                                 : Value();
      scf::ConditionOp::create(builder, thread_.both(hasTime, now[0]), now);
    });
    thread_.inside(loop, loop.getAfterBody(), [&] {
      run(step.regions[0]);
      const Value holds = read(step.regions[0].block->getTerminator()->getOperand(0));
      thread_.when(holds, [&] {
        run(step.regions[1]);
        advanceCarries(step);
      });
      const Value count =
          arith::AddIOp::create(builder, loop.getAfterArguments()[1], thread_.integer(1, 32));
      scf::YieldOp::create(builder, Values{holds, count});
    });
    return loop.getResult(0);
  }

  Thread& thread_;
  Launcher& launcher_;
  const ResidentLoop& loop_;
  Scratch& scratch_;
  Dim number_;
  Index position_; ///< Along each axis of examples.
  llvm::DenseSet<Value> placed_, inScratch_;
};

} // namespace

void launchLoop(Launcher& launcher, const ResidentLoop& loop) {
  const Dim examples = loop.exampleCount();
  // Small workgroups spread a batch that is not huge over all the compute units.
  const int64_t threads = launcher.threadsFor(
      loop.hasOneThread ? estimate(examples) / estimate(launcher.machine.busyWorkgroups)
                        : estimate(loop.widest));
  Scratch scratch(launcher, loop);
  auto scan = llvm::dyn_cast<ir::ScanOp>(loop.step.op);
  int64_t most = scan && scan.getLength().is_static()
                     ? std::clamp<int64_t>(scan.getLength().value(), 1, longestChain)
                     : longestChain;
  const auto isAll = [&] { return scan && scan.getLength() <= most; };
  const auto body = [&](Thread& thread) {
    thread.within(
        loop.hasOneThread ? thread.block * threads + thread.id : thread.block, examples,
        [&](Dim number) { Example(thread, launcher, loop, scratch, number).run(most, isAll()); });
  };
  const Effort effort = launcher.measure(threads, body);
  const double room = std::min(estimate(launcher.machine.launchTrips) / (effort.trips + 1),
                               estimate(launcher.machine.launchWork) / effort.instructions);
  most = static_cast<int64_t>(std::clamp(room * estimate(most), 1.0, 0x1p30));

  Launch launch = launcher.build(
      "loop", threads, loop.hasOneThread ? Dim::ceil_div(examples, threads) : examples, body);
  if (!scan) launch.unfinished = launcher.addressOf(scratch.unfinished());
  if (scan && !isAll()) launch.repeats = Dim::max(Dim::ceil_div(scan.getLength(), most), 1);
  launch.choices = fmt::format("a {} for each of {} examples",
                               loop.hasOneThread ? "thread" : "workgroup", examples);
  launcher.add(std::move(launch));
}

} // namespace top::codegen::gpu

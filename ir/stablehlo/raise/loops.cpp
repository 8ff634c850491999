//   while (i = 0, c, ys) i < n { c, y = f(c, xs[i]); ys[i] = y; ++i }
// becomes
//   c, ys = scan f (c) (xs)
#include "stablehlo/raise/counting.h"
#include "stablehlo/raise/raise.h"

#include <llvm/ADT/BitVector.h>

namespace top::ir::hlo {
namespace {

using mlir::Operation;
using mlir::Value;

Values without(mlir::ValueRange values, const llvm::BitVector& dropped) {
  Values kept;
  for (const auto [index, value] : llvm::enumerate(values))
    if (!dropped.test(index)) kept.push_back(value);
  return kept;
}

/// Carries that never change become captures.
void captureInvariants(WhileOp loop) {
  mlir::Block& test = loop.getTest().front();
  mlir::Block& body = loop.getBody().front();
  Operation* yield = body.getTerminator();
  llvm::BitVector invariant(loop.getNumResults());
  for (const auto [index, init] : llvm::enumerate(loop.getInits())) {
    if (yield->getOperand(index) != body.getArgument(index) && yield->getOperand(index) != init)
      continue;
    invariant.set(index);
    test.getArgument(index).replaceAllUsesWith(init);
    body.getArgument(index).replaceAllUsesWith(init);
    loop.getResult(index).replaceAllUsesWith(init);
  }
  if (invariant.none()) return;
  yield->eraseOperands(invariant);
  test.eraseArguments(invariant);
  body.eraseArguments(invariant);
  Builder b(loop.getLoc(), loop);
  auto smaller = WhileOp::create(b, body.getArgumentTypes(), without(loop.getInits(), invariant));
  smaller.getTest().takeBody(loop.getTest());
  smaller.getBody().takeBody(loop.getBody());
  for (auto [before, after] :
       llvm::zip(without(loop.getResults(), invariant), smaller.getResults()))
    before.replaceAllUsesWith(after);
  loop.erase();
}

/// One slice of an array for each step, evenly spaced along an axis and all within bounds.
struct Sweep {
  int64_t axis = 0;
  int64_t step = 0;
  Dim lowest, limit;

  [[nodiscard]] bool descends() const { return step < 0; }
  [[nodiscard]] int64_t stride() const { return std::abs(step); }
};

Shape withoutAxis(ShapeRef shape, int64_t axis) {
  Shape rest = shape.vec();
  rest.erase(rest.begin() + axis);
  return rest;
}

class ScanRaiser {
public:
  ScanRaiser(WhileOp loop, CountedLoop counted)
      : loop_(loop), counted_(std::move(counted)), body_(loop.getBody().front()),
        b_(loop.getLoc(), loop), dropped_(loop.getNumResults()) {}

  ScanOp run() {
    findAccesses();
    if (!reads_.empty())
      reverse_ = reads_.front().second.descends();
    else if (!writes_.empty())
      reverse_ = writes_.front().sweep.descends();
    for (const auto& [slice, sweep] : reads_) readFromXs(slice, sweep);
    Values ys;
    for (const Write& write : writes_) ys.push_back(takeUpdate(write));
    dropCounters(ys);

    Operation* yield = body_.getTerminator();
    const size_t carryCount = dropped_.size() - dropped_.count();
    llvm::BitVector droppedArguments = dropped_;
    droppedArguments.resize(body_.getNumArguments());
    body_.eraseArguments(droppedArguments);
    yield->eraseOperands(dropped_);
    yield->insertOperands(carryCount, ys);

    b_.setInsertionPoint(loop_);
    Values inputs = without(loop_.getInits(), dropped_);
    auto types = llvm::to_vector(mlir::ValueRange(inputs).getTypes());
    for (const Value y : ys) {
      Shape shape = typeOf(y).getShape().vec();
      shape.insert(shape.begin(), counted_.length());
      types.push_back(typeOf(y).withShape(shape));
    }
    inputs.append(xs_);
    auto scan = ScanOp::create(b_, types, inputs, carryCount, counted_.length(), reverse_);
    scan.getBody().takeBody(loop_.getBody());
    for (auto [before, after] : llvm::zip(without(loop_.getResults(), dropped_), scan.getFinals()))
      before.replaceAllUsesWith(after);
    for (const auto [write, stacked] : llvm::zip(writes_, scan.getYs()))
      loop_.getResult(write.carry).replaceAllUsesWith(place(write, b_(stacked)));
    loop_.erase();
    return scan;
  }

private:
  /// A carry that each step updates one slice of, and that nothing reads.
  struct Write {
    unsigned carry = 0;
    Sweep sweep;
    Combiner combiner = Combiner::set;
  };

  [[nodiscard]] std::optional<Sweep> sweepOf(ArrayType array, int64_t axis, Value start) const {
    const std::optional<Progression> index = counted_.progressionOf(start);
    if (!index || index->step == 0) return {};
    const Facts& facts = counted_.facts();
    const Dim lowest = counted_.lowest(*index);
    const Dim span = facts.max(counted_.highest(*index) + 1 - lowest, 0);
    const Sweep sweep{.axis = axis, .step = index->step, .lowest = lowest, .limit = lowest + span};
    if (!facts.atMost(0, lowest) || !facts.atMost(sweep.limit, array.getShape()[axis]) ||
        Dim::ceil_div(span, sweep.stride()) != counted_.length())
      return {};
    return sweep;
  }

  [[nodiscard]] std::optional<Sweep> sweepOf(ArrayType array, ArrayType window,
                                             mlir::ValueRange starts) const {
    for (const int64_t axis : axesBetween(0, array.getRank()))
      if (window.getShape()[axis] == 1)
        if (const std::optional<Sweep> sweep = sweepOf(array, axis, starts[axis])) return sweep;
    return {};
  }

  /// Where `op` writes whole slices of its first operand.
  [[nodiscard]] std::optional<Sweep> sweepOfWrite(Operation* op) const {
    std::optional<Sweep> sweep;
    const ArrayType array = typeOf(op->getResult(0));
    ArrayType update;
    if (auto slice = llvm::dyn_cast<DynamicUpdateSliceOp>(op)) {
      update = slice.getUpdate().getType();
      sweep = sweepOf(array, update, slice.getStarts());
    } else if (auto scatter = llvm::dyn_cast<ScatterOp>(op)) {
      update = scatter.getUpdates().getType();
      const Indexing indexing = Indexing::of(scatter.getIndexing());
      if (indexing.indexed.size() == 1 && indexing.collapsed == indexing.indexed)
        sweep = sweepOf(array, indexing.indexed[0], scatter.getIndices());
    }
    if (!sweep ||
        update.getNumElements() != element_count(withoutAxis(array.getShape(), sweep->axis)))
      return {};
    return sweep;
  }

  void findAccesses() {
    llvm::SmallVector<DynamicSliceOp> slices;
    body_.walk([&](DynamicSliceOp slice) { slices.push_back(slice); });
    for (DynamicSliceOp slice : slices)
      if (!isInside(slice.getInput(), body_))
        if (const auto sweep =
                sweepOf(slice.getInput().getType(), slice.getType(), slice.getStarts()))
          reads_.emplace_back(slice, *sweep);

    for (const mlir::BlockArgument carry : body_.getArguments()) {
      const Value next = body_.getTerminator()->getOperand(carry.getArgNumber());
      Operation* op = next.getDefiningOp();
      if (!llvm::isa_and_present<DynamicUpdateSliceOp, ScatterOp>(op) || !carry.hasOneUse() ||
          !next.hasOneUse() || op->getOperand(0) != carry)
        continue;
      auto scatter = llvm::dyn_cast<ScatterOp>(op);
      if (const std::optional<Sweep> sweep = sweepOfWrite(op))
        writes_.push_back({.carry = carry.getArgNumber(),
                           .sweep = *sweep,
                           .combiner = scatter ? scatter.getCombiner() : Combiner::set});
    }
  }

  /// The body's argument that holds the slices of `array`.
  Value sliceArgument(Value array, const Sweep& sweep) {
    Value& argument = sliceArguments_[{array, sweep.axis,
                                       DimAttr::get(b_.getContext(), sweep.lowest), sweep.step}];
    if (argument) return argument;
    b_.setInsertionPoint(loop_);
    Val x = b_.sliceAxis(array, sweep.axis, sweep.lowest, sweep.limit, sweep.stride());
    x = b_.moveAxis(x, sweep.axis, 0);
    xs_.push_back(sweep.descends() == reverse_ ? x : b_.reverse(x, {0}));
    argument = body_.addArgument(x.type().withShape(x.shape().drop_front()), loop_.getLoc());
    return argument;
  }

  /// What is left of the slice, along other axes, may be the xs of a loop within this one.
  void readFromXs(DynamicSliceOp slice, const Sweep& sweep) {
    Val part = b_(sliceArgument(slice.getInput(), sweep));
    b_.setInsertionPoint(slice);
    const Shape sizes = withoutAxis(slice.getType().getShape(), sweep.axis);
    Values starts = slice.getStarts();
    starts.erase(starts.begin() + sweep.axis);
    if (part.shape() != ShapeRef(sizes)) part = b_.dynamicSlice(part, starts, sizes);
    for (Operation* user : slice->getUsers())
      if (auto reshape = llvm::dyn_cast<ReshapeOp>(user);
          reshape && reshape.getType() == part.type())
        reshape.getResult().replaceAllUsesWith(part);
    slice.getResult().replaceAllUsesWith(b_.reshape(part, slice.getType().getShape()));
    slice.erase();
  }

  /// Removes the write, and returns the slice that it wrote.
  Value takeUpdate(const Write& write) {
    Operation* yield = body_.getTerminator();
    Operation* op = yield->getOperand(write.carry).getDefiningOp();
    Value update = op->getOperand(llvm::isa<ScatterOp>(op) ? 2 : 1);
    const Shape shape = withoutAxis(typeOf(op->getResult(0)).getShape(), write.sweep.axis);
    Operation* source = update.getDefiningOp();
    auto broadcast = llvm::dyn_cast_if_present<BroadcastOp>(source);
    if (llvm::isa_and_present<ReshapeOp>(source) ||
        (broadcast && llvm::is_sorted(broadcast.getAxes())))
      if (typeOf(source->getOperand(0)).getShape() == ShapeRef(shape))
        update = source->getOperand(0);
    b_.setInsertionPoint(op);
    update = b_.reshape(update, shape);
    drop(write.carry);
    return update;
  }

  /// Erases the op that gives a carry its next value. The yield keeps its place with a stand-in.
  void drop(unsigned carry) {
    Operation* yield = body_.getTerminator();
    Operation* next = yield->getOperand(carry).getDefiningOp();
    yield->setOperand(carry, loop_.getInits()[carry]);
    next->erase();
    dropped_.set(carry);
  }

  void dropCounters(mlir::ValueRange ys) {
    // Yields the ys first, so that erasing dead ops keeps what computes them.
    Operation* yield = body_.getTerminator();
    yield->insertOperands(dropped_.size(), ys);
    eraseDeadOps(body_);
    b_.setInsertionPoint(loop_);
    for (const Counter& counter : counted_.counters()) {
      Value result = loop_.getResult(counter.carry);
      const ArrayType type = typeOf(result);
      const Val last = b_.size(counter.values.at(counted_.length()), type.getDtype());
      result.replaceAllUsesWith(b_.broadcastTo(last, type.getShape()));
      if (body_.getArgument(counter.carry).hasOneUse() &&
          yield->getOperand(counter.carry).hasOneUse())
        drop(counter.carry);
    }
    yield->eraseOperands(dropped_.size(), ys.size());
  }

  /// The carry's last value: its first, with the stacked slices where the loop wrote them.
  Val place(const Write& write, Val stacked) {
    const Sweep& sweep = write.sweep;
    const Val init = b_(loop_.getInits()[write.carry]);
    const Dim length = counted_.length();
    if (sweep.descends() != reverse_) stacked = b_.reverse(stacked, {0});
    if (init.shape()[sweep.axis] == length) {
      const Val whole = b_.moveAxis(stacked, 0, sweep.axis);
      return write.combiner == Combiner::set ? whole : b_.combine(write.combiner, init, whole);
    }
    const Val indices =
        b_.iota(i64, {length, 1}, 0) * b_.size(sweep.stride()) + b_.size(sweep.lowest);
    const Indexing indexing{
        .window = axesBetween(1, init.rank()), .collapsed = {sweep.axis}, .indexed = {sweep.axis}};
    return b_.scatter(write.combiner, init, indices, stacked, indexing, /*unique=*/true);
  }

  WhileOp loop_;
  CountedLoop counted_;
  mlir::Block& body_;
  Builder b_;
  llvm::SmallVector<std::pair<DynamicSliceOp, Sweep>> reads_;
  llvm::SmallVector<Write> writes_;
  bool reverse_ = false;
  Values xs_;
  llvm::DenseMap<std::tuple<Value, int64_t, mlir::Attribute, int64_t>, Value> sliceArguments_;
  llvm::BitVector dropped_;
};

/// Outer loops go first, so that `x[i, j]` becomes a row for the inner loop to slice.
void raiseCounted(mlir::Block& block, const Facts& facts) {
  for (Operation& each : llvm::make_early_inc_range(block)) {
    Operation* op = &each;
    auto loop = llvm::dyn_cast<WhileOp>(op);
    if (std::optional<CountedLoop> counted =
            loop ? CountedLoop::analyse(loop, facts) : std::nullopt) {
      if (counted->length() == 0) {
        loop->replaceAllUsesWith(loop.getInits());
        loop.erase();
        continue;
      }
      op = ScanRaiser(loop, std::move(*counted)).run();
    }
    for (mlir::Region& region : op->getRegions()) raiseCounted(region.front(), facts);
  }
}

} // namespace

void raiseLoops(mlir::Block& block) {
  // Inner loops go first here, since an outer invariant may pass through them.
  llvm::SmallVector<WhileOp> loops;
  block.walk([&](WhileOp loop) { loops.push_back(loop); });
  if (loops.empty()) return;
  for (const WhileOp loop : loops) captureInvariants(loop);
  raiseCounted(block, Facts(block));
  eraseDeadOps(block);
}

} // namespace top::ir::hlo

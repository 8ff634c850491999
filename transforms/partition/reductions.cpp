#include "partition/reductions.h"

namespace top::transforms {
namespace {

using ir::CollectiveOp;
using ir::Combiner;
using Kind = ir::CollectiveKind;

bool areAlike(CollectiveOp a, CollectiveOp b) { return a.getProperties() == b.getProperties(); }

bool isKind(Operation* op, ir::Elementwise kind) {
  auto elementwise = llvm::dyn_cast_if_present<ir::ElementwiseOp>(op);
  return elementwise && elementwise.getKind() == kind;
}

} // namespace

Val Reductions::build(ir::Collective collective, Combiner combiner, Val partial) {
  Builder& b = partial.builder();
  if (combiner == Combiner::logaddexp) {
    const bool scatters = collective.kind == Kind::reduce_scatter;
    collective.kind = scatters ? Kind::all_to_all : Kind::all_gather;
    return b.reduce(combiner, collective.build(b, partial)[0], Axes{0});
  }
  collective.combiner = combiner;
  const Value total = collective.build(b, partial)[0];
  if (collective.kind == Kind::all_reduce) movable_.insert(total.getDefiningOp());
  return b(total);
}

CollectiveOp Reductions::sumBehind(Value value) const {
  auto op = value.getDefiningOp<CollectiveOp>();
  const bool isSum = op && movable_.contains(op) && op.getCombiner() == Combiner::add;
  return isSum && value.hasOneUse() && value.user_begin()->getBlock() == op->getBlock() ? op
                                                                                        : nullptr;
}

Value Reductions::sumLike(Builder& b, CollectiveOp like, Value partial) {
  b.setLoc(like.getLoc());
  return build(ir::Collective::of(like), Combiner::add, b(partial));
}

/// Its users get the partial sum.
void Reductions::erase(CollectiveOp op) {
  movable_.erase(op);
  op->replaceAllUsesWith(op->getOperands());
  op->erase();
}

/// Moves a sum from an operand of a linear op to its result.
void Reductions::sinkThrough(Operation* op) {
  const bool adds = isKind(op, ir::Elementwise::add);
  if (!adds && !isa<ir::TransposeOp, ir::ReshapeOp>(op) && !isKind(op, ir::Elementwise::neg))
    return;
  if (adds && sumBehind(op->getOperand(0)) && !sumBehind(op->getOperand(1)))
    op->setOperands({op->getOperand(1), op->getOperand(0)});
  const CollectiveOp sum = sumBehind(op->getOperands().back());
  if (!sum) return;
  Builder b(op->getLoc(), op);
  const auto isAlike = [&](Value term) {
    return sumBehind(term) && areAlike(sumBehind(term), sum);
  };
  if (const Value other = op->getOperand(0); adds && isAlike(other)) {
    erase(sumBehind(other));
  } else if (adds) {
    // (x + sum(a)) + sum(b) is x + sum(a + b). This has already put such a sum second.
    Operation* inner = other.getDefiningOp();
    if (!isKind(inner, ir::Elementwise::add) || !other.hasOneUse() ||
        inner->getBlock() != op->getBlock() || !isAlike(inner->getOperand(1)))
      return;
    erase(sumBehind(inner->getOperand(1)));
    op->setOperands(
        {inner->getOperand(0), sumLike(b, sum, b(inner->getOperand(1)) + b(sum->getOperand(0)))});
    inner->erase();
    return erase(sum);
  }
  b.setInsertionPointAfter(op);
  const Value total = sumLike(b, sum, op->getResult(0));
  op->getResult(0).replaceAllUsesExcept(total, total.getDefiningOp());
  erase(sum);
}

/// Moves a sum that a loop only stacks, or adds to a carry, to after the loop.
void Reductions::sinkOutOf(Operation* loop) {
  Block& body = loop->getRegions().back().front();
  auto scan = dyn_cast<ir::ScanOp>(loop);
  for (mlir::OpResult result : loop->getResults()) {
    const unsigned number = result.getResultNumber();
    const bool isCarry = !scan || number < scan.getNumCarries();
    Value term = yieldedBy(body)[number];
    if (isCarry) {
      Operation* add = term.getDefiningOp();
      const Value carry = body.getArgument(number);
      if (!isKind(add, ir::Elementwise::add) || !term.hasOneUse() || add->getOperand(0) != carry ||
          !carry.hasOneUse() || (!scan && !loop->getRegion(0).getArgument(number).use_empty()))
        continue;
      term = add->getOperand(1);
    }
    const CollectiveOp sum = sumBehind(term);
    if (!sum) continue;
    const auto uses =
        llvm::map_to_vector(result.getUses(), [](mlir::OpOperand& use) { return &use; });
    Builder b(loop->getLoc(), loop);
    const Value start = isCarry ? loop->getOperand(number) : nullptr;
    if (start) loop->setOperand(number, b.zeros(start.getType()));
    b.setInsertionPointAfter(loop);
    Val total = b(sumLike(b, sum, result));
    if (start) total = b(start) + total;
    for (mlir::OpOperand* use : uses) use->set(total);
    erase(sum);
  }
}

/// Joins `op` to the next one like it. What depends on it in between moves behind both.
bool Reductions::mergeWithNext(CollectiveOp op) {
  llvm::DenseSet<Operation*> dependents;
  const auto addUsers = [&](Operation* source) {
    for (Operation* user : source->getUsers())
      dependents.insert(op->getBlock()->findAncestorOpInBlock(*user));
  };
  addUsers(op);
  SmallVector<Operation*> between;
  for (Operation* next = op->getNextNode(); next != nullptr; next = next->getNextNode()) {
    if (dependents.contains(next)) {
      if (!mlir::isMemoryEffectFree(next)) return false;
      between.push_back(next);
      addUsers(next);
    } else if (movable_.contains(next) && areAlike(op, cast<CollectiveOp>(next))) {
      Builder b(next->getLoc(), next);
      const Values totals =
          ir::Collective::of(op).build(b, join({op.getInputs(), next->getOperands()}));
      for (Operation* dependent : between) moveHere(b, dependent);
      replaceAll(join({op.getResults(), next->getResults()}), totals);
      erase(op);
      erase(cast<CollectiveOp>(next));
      movable_.insert(totals[0].getDefiningOp());
      return true;
    }
  }
  return false;
}

void Reductions::postpone(Block& block) {
  for (Operation* op = &block.front(); op != nullptr; op = op->getNextNode()) {
    if (isControlFlow(op))
      for (mlir::Region& region : op->getRegions()) postpone(region.front());
    if (isa<ir::ScanOp, ir::WhileOp>(op)) sinkOutOf(op);
    sinkThrough(op);
  }
}

void Reductions::merge(Block& block) {
  // Nothing before the op that is being merged changes.
  for (Operation* last = nullptr; last != &block.back();) {
    Operation* op = last != nullptr ? last->getNextNode() : &block.front();
    if (isControlFlow(op))
      for (mlir::Region& region : op->getRegions()) merge(region.front());
    if (!movable_.contains(op) || !mergeWithNext(cast<CollectiveOp>(op))) last = op;
  }
}

} // namespace top::transforms

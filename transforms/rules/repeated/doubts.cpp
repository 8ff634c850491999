#include "rules/repeated/doubts.h"

#include "rules/infinitesimals.h"

#include <numeric>

namespace top::transforms {
namespace {

using ir::Combiner;

Val throughDot(ir::DotOp op, unsigned side, Val doubt) {
  Builder& b = doubt.builder();
  Axes summed;
  Axes kept;
  for (const int64_t axis : llvm::seq(doubt.rank())) {
    const int64_t place = afterDot(op, side, axis);
    if (place < 0)
      summed.push_back(axis);
    else
      kept.push_back(place);
  }
  Axes order = axisRange(0, kept.size());
  llvm::sort(order, [&](int64_t i, int64_t j) { return kept[i] < kept[j]; });
  llvm::sort(kept);
  return b.broadcast(b.transpose(b.reduce(Combiner::max, doubt, summed), order),
                     op.getType().getShape(), kept);
}

Val throughReduction(ir::ReduceOp op, Val doubt) {
  Builder& b = doubt.builder();
  if (op.getCombiner() == Combiner::max || op.getCombiner() == Combiner::min) {
    const Val best = b.broadcast(op, doubt.shape(), ir::otherAxes(doubt.rank(), op.getAxes()));
    doubt = select(eq(b(op.getInput()), best), doubt, doubt.like(0));
  }
  return b.reduce(Combiner::max, doubt, op.getAxes());
}

} // namespace

int64_t afterDot(ir::DotOp op, unsigned side, int64_t axis) {
  const AxesRef batch = side == 0 ? op.getLhsBatch() : op.getRhsBatch();
  if (llvm::is_contained(batch, axis)) return llvm::find(batch, axis) - batch.begin();
  const Axes free = ir::otherAxes(typeOf(op->getOperand(side)).getRank(), batch,
                                  side == 0 ? op.getLhsContracting() : op.getRhsContracting());
  if (!llvm::is_contained(free, axis)) return -1;
  return (llvm::find(free, axis) - free.begin()) +
         (side == 0 ? std::ssize(batch) : op.getType().getRank() - std::ssize(free));
}

Val doubtWhere(Val condition, Unknown order) {
  return condition.builder().convert(condition, i32) * static_cast<int>(order);
}

Doubts::Doubts(Builder& b, Val change) : b_(b) {
  const Val second = unknownProduct(change, change);
  powers_ = {change, second, unknownProduct(second, change)};
}

void Doubts::add(Value value, Val doubt) {
  if (const Val both = worse(of(value), doubt)) levels_[value] = both;
}

Val Doubts::through(Operation* op, ArrayRef<Val> doubts) const {
  if (auto dot = dyn_cast<ir::DotOp>(op)) {
    const Val left = doubts[0] ? throughDot(dot, 0, doubts[0]) : Val();
    return worse(left, doubts[1] ? throughDot(dot, 1, doubts[1]) : Val());
  }
  if (auto reduce = dyn_cast<ir::ReduceOp>(op)) return throughReduction(reduce, doubts[0]);
  auto elementwise = dyn_cast<ir::ElementwiseOp>(op);
  if (elementwise ? elementwise.getKind() != ir::Elementwise::select : isa<ir::ConvertOp>(op))
    return std::accumulate(doubts.begin(), doubts.end(), Val(), worse);
  if (!elementwise && !isa<ir::MoveOp>(op)) return {};

  // The op only moves elements, so it moves their doubts alike.
  Values operands = op->getOperands();
  for (auto [operand, doubt] : llvm::zip_equal(operands, doubts)) {
    const ir::ArrayType type = typeOf(operand);
    if (is_inexact(type.getDtype()))
      operand = doubt ? doubt : b_.zeros(b_.arrayType(i32, type.getShape()));
  }
  Operation* copy = b_.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(b_.arrayType(i32, typeOf(op->getResult(0)).getShape()));
  return b_(copy->getResult(0));
}

Val Doubts::spoiled(Val x, Val doubt) const {
  Val change = x.like(0);
  for (const auto& [order, exponent] :
       {std::pair(Unknown::first, 1), std::pair(Unknown::second, 2), std::pair(Unknown::third, 3)})
    change = select(eq(doubt, doubt.like(static_cast<int>(order))), as(x, power(exponent)), change);
  return x - unknownProduct(change, x.like(1));
}

void Doubts::pass(Operation* op, ArrayRef<Val> doubts) {
  if (llvm::none_of(doubts, [](Val doubt) { return static_cast<bool>(doubt); })) return;
  if (op->getNumResults() == 1) {
    const auto isFlat = RulesInterface::of(op).isFlat;
    const bool isNumeric = isa<ir::ElementwiseOp, ir::ConvertOp, ir::ReduceOp>(op);
    if (isNumeric && (!isDifferentiable(op->getResultTypes()[0]) || (isFlat && isFlat(op)))) return;
    b_.setInsertionPointAfter(op);
    if (const Val doubt = through(op, doubts)) return add(op->getResult(0), doubt);
  }
  b_.setInsertionPoint(op);
  for (auto [use, doubt] : llvm::zip_equal(op->getOpOperands(), doubts))
    if (doubt) use.set(spoiled(b_(use.get()), doubt));
}

} // namespace top::transforms

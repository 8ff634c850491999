#include "stablehlo/raise/counting.h"

namespace top::ir::hlo {
namespace {

using mlir::Operation;
using mlir::Value;

/// What `work` gives, or nothing if its arithmetic overflows.
template <class Work>
auto unlessOverflow(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const Error&) {
    return {};
  }
}

bool isOneInteger(Value value) {
  const auto type = llvm::dyn_cast<ArrayType>(value.getType());
  return type && !is_inexact(type.getDtype()) && type.getNumElements() == 1;
}

std::optional<Dim> sizeOf(Value value, const Facts& facts) {
  return isOneInteger(value) ? SizeValues(facts).scalar(value) : std::nullopt;
}

std::optional<Counter> counterAt(WhileOp loop, unsigned carry, const Facts& facts) {
  mlir::Block& body = loop.getBody().front();
  const Value argument = body.getArgument(carry);
  auto next = body.getTerminator()->getOperand(carry).getDefiningOp<ElementwiseOp>();
  if (!next || !isOneInteger(argument)) return {};
  const bool adds = next.getKind() == Elementwise::add;
  if (!adds && next.getKind() != Elementwise::sub) return {};
  const unsigned side = adds && next->getOperand(1) == argument ? 1 : 0;
  if (next->getOperand(side) != argument) return {};
  const std::optional<Dim> start = sizeOf(loop.getInits()[carry], facts);
  const std::optional<Dim> step = sizeOf(next->getOperand(1 - side), facts);
  if (!start || !step || !step->is_static()) return {};
  return Counter{carry, {*start, adds ? step->value() : -step->value()}};
}

/// How often `gap` can gain `step` while `gap kind 0` holds. Null if that may never end.
std::optional<Dim> stepsWhile(Elementwise kind, Dim gap, int64_t step, const Facts& facts) {
  switch (kind) {
  case Elementwise::lt:
    if (facts.atMost(0, gap)) return 0;
    return step > 0 ? std::optional(facts.max((-1 - gap) / step + 1, 0)) : std::nullopt;
  case Elementwise::le: return stepsWhile(Elementwise::lt, gap - 1, step, facts);
  case Elementwise::gt: return stepsWhile(Elementwise::lt, -gap, -step, facts);
  case Elementwise::ge: return stepsWhile(Elementwise::le, -gap, -step, facts);
  case Elementwise::ne:
    if (step == 0 || gap % step != 0 || !facts.atMost(gap / step, 0)) return {};
    return -gap / step;
  default: return {};
  }
}

/// A symbolic size fits 32 bits, but a large multiple of it may not.
bool staysInRange(DType dtype, Progression x, Dim index, const Facts& facts) {
  constexpr int64_t longestSymbolicStep = 1 << 10;
  const std::optional<Dim> value = unlessOverflow([&] { return std::optional(x.at(index)); });
  return value && fitsDtype(dtype, *value, facts) &&
         (value->is_static() || itemsize(dtype) == 8 || std::abs(x.step) <= longestSymbolicStep);
}

std::optional<Dim> lengthOf(WhileOp loop, const Facts& facts) {
  mlir::Block& test = loop.getTest().front();
  auto comparison = test.getTerminator()->getOperand(0).getDefiningOp<ElementwiseOp>();
  if (!comparison || comparison->getNumOperands() != 2) return {};
  if (!llvm::all_of(test, [](Operation& op) { return mlir::isMemoryEffectFree(&op); })) return {};
  for (const unsigned side : {0U, 1U}) {
    const auto argument = llvm::dyn_cast<mlir::BlockArgument>(comparison->getOperand(side));
    if (!argument || argument.getOwner() != &test) continue;
    const std::optional<Counter> counter = counterAt(loop, argument.getArgNumber(), facts);
    const std::optional<Dim> bound = sizeOf(comparison->getOperand(1 - side), facts);
    if (!counter || !bound) continue;
    const int64_t sign = side == 0 ? 1 : -1;
    const std::optional<Dim> length = unlessOverflow([&] {
      return stepsWhile(comparison.getKind(), sign * (counter->values.first - *bound),
                        sign * counter->values.step, facts);
    });
    if (length && staysInRange(typeOf(argument).getDtype(), counter->values, *length, facts))
      return length;
  }
  return {};
}

} // namespace

std::optional<CountedLoop> CountedLoop::analyse(WhileOp loop, const Facts& facts) {
  const std::optional<Dim> length = lengthOf(loop, facts);
  if (!length) return {};
  CountedLoop counted;
  counted.facts_ = &facts;
  counted.body_ = &loop.getBody().front();
  counted.length_ = *length;
  if (*length == 0) return counted;
  for (const mlir::BlockArgument argument : counted.body_->getArguments()) {
    const std::optional<Counter> counter = counterAt(loop, argument.getArgNumber(), facts);
    if (!counter || !staysInRange(typeOf(argument).getDtype(), counter->values, *length, facts))
      continue;
    counted.counters_.push_back(*counter);
    counted.progressions_[argument] = {counter->values.first,
                                       *length == 1 ? 0 : counter->values.step};
  }
  llvm::SmallVector<Operation*> candidates;
  counted.body_->walk([&](Operation* op) {
    if (op->getNumResults() == 1 && isOneInteger(op->getResult(0))) candidates.push_back(op);
  });
  for (Operation* op : candidates)
    if (const auto progression = unlessOverflow([&] { return counted.follow(op); }))
      counted.progressions_[op->getResult(0)] = *progression;
  return counted;
}

std::optional<Progression> CountedLoop::progressionOf(Value value) const {
  if (const auto found = progressions_.find(value); found != progressions_.end())
    return found->second;
  if (isInside(value, *body_) && !llvm::isa_and_present<ConstantOp, SizeOp>(value.getDefiningOp()))
    return {};
  const std::optional<Dim> size = sizeOf(value, *facts_);
  return size ? std::optional(Progression{*size}) : std::nullopt;
}

std::optional<Progression> CountedLoop::combine(Elementwise kind, Progression x,
                                                Progression y) const {
  const Progression gap{x.first - y.first, (Dim(x.step) - y.step).value()};
  const bool below = facts_->atMost(highest(gap), -1), atMost = facts_->atMost(highest(gap), 0);
  const bool above = facts_->atMost(1, lowest(gap)), atLeast = facts_->atMost(0, lowest(gap));
  const auto either = [&](bool first, Progression a, bool second, Progression b) {
    return first || second ? std::optional(first ? a : b) : std::nullopt;
  };
  const Progression yes{1};
  const Progression no;
  switch (kind) {
  case Elementwise::add: return Progression{x.first + y.first, (Dim(x.step) + y.step).value()};
  case Elementwise::sub: return gap;
  case Elementwise::mul: {
    const Dim step = x.first * y.step + y.first * x.step;
    if ((x.step != 0 && y.step != 0) || !step.is_static()) return {};
    return Progression{x.first * y.first, step.value()};
  }
  case Elementwise::max: return either(atLeast, x, atMost, y);
  case Elementwise::min: return either(atMost, x, atLeast, y);
  case Elementwise::lt: return either(below, yes, atLeast, no);
  case Elementwise::le: return either(atMost, yes, above, no);
  case Elementwise::gt: return either(above, yes, atMost, no);
  case Elementwise::ge: return either(atLeast, yes, below, no);
  default: return {};
  }
}

std::optional<Progression> CountedLoop::follow(Operation* op) const {
  if (!llvm::isa<ElementwiseOp, ConvertOp, BroadcastOp, ReshapeOp>(op)) return {};
  std::optional<Progression> x = progressionOf(op->getOperand(0));
  if (!x) return {};
  if (auto row = llvm::dyn_cast<ElementwiseOp>(op)) {
    if (row.getKind() == Elementwise::select) {
      if (x->step != 0 || !x->first.is_static()) return {};
      return progressionOf(op->getOperand(x->first != 0 ? 1 : 2));
    }
    const std::optional<Progression> y =
        op->getNumOperands() == 2 ? progressionOf(op->getOperand(1)) : std::nullopt;
    if (row.getKind() == Elementwise::neg)
      x = combine(Elementwise::sub, {}, *x);
    else
      x = y ? combine(row.getKind(), *x, *y) : std::nullopt;
  }
  const DType dtype = typeOf(op->getResult(0)).getDtype();
  if (!x || (dtype == bool_ && !is_static(Shape{x->first, x->at(length_ - 1)})) ||
      !staysInRange(dtype, *x, 0, *facts_) || !staysInRange(dtype, *x, length_ - 1, *facts_))
    return {};
  return x;
}

} // namespace top::ir::hlo

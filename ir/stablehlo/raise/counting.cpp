#include "stablehlo/raise/counting.h"

namespace top::ir::hlo {
namespace {

using mlir::Operation;
using mlir::Value;
/// Wide enough that no sum or product of two indices overflows.
using Wide = __int128;

bool holds(DType dtype, Wide value) {
  const auto bits = static_cast<int64_t>(8 * itemsize(dtype));
  if (dtype == bool_) return value == 0 || value == 1;
  if (is_signed(dtype)) return value >= llvm::minIntN(bits) && value <= llvm::maxIntN(bits);
  return value >= 0 && value <= llvm::maxUIntN(std::min<int64_t>(bits, 63));
}

bool isOneInteger(Value value) {
  const auto type = llvm::dyn_cast<ArrayType>(value.getType());
  return type && !is_inexact(type.getDtype()) && type.getNumElements() == 1;
}

std::optional<int64_t> constantOf(Value value) {
  const std::optional<Axes> elements = isOneInteger(value) ? foldIntegers(value) : std::nullopt;
  return elements ? std::optional(elements->front()) : std::nullopt;
}

std::optional<Counter> counterAt(WhileOp loop, unsigned carry) {
  mlir::Block& body = loop.getBody().front();
  const Value argument = body.getArgument(carry);
  auto next = body.getTerminator()->getOperand(carry).getDefiningOp<ElementwiseOp>();
  if (!next || !isOneInteger(argument)) return {};
  const bool adds = next.getKind() == Elementwise::add;
  if (!adds && next.getKind() != Elementwise::sub) return {};
  const unsigned side = adds && next->getOperand(1) == argument ? 1 : 0;
  if (next->getOperand(side) != argument) return {};
  const std::optional<int64_t> start = constantOf(loop.getInits()[carry]);
  const std::optional<int64_t> step = constantOf(next->getOperand(1 - side));
  if (!start || !step || *step == std::numeric_limits<int64_t>::min()) return {};
  return Counter{.carry = carry, .start = *start, .step = adds ? *step : -*step};
}

/// How often `gap` can gain `step` while `gap kind 0` holds. Null if that never ends.
std::optional<Wide> stepsWhile(Elementwise kind, Wide gap, Wide step) {
  switch (kind) {
  case Elementwise::lt:
    if (gap >= 0) return 0;
    return step > 0 ? std::optional((step - 1 - gap) / step) : std::nullopt;
  case Elementwise::le: return stepsWhile(Elementwise::lt, gap - 1, step);
  case Elementwise::gt: return stepsWhile(Elementwise::lt, -gap, -step);
  case Elementwise::ge: return stepsWhile(Elementwise::le, -gap, -step);
  case Elementwise::ne:
    if (step == 0 || gap % step != 0 || gap / step > 0) return {};
    return -gap / step;
  default: return {};
  }
}

bool staysInRange(WhileOp loop, const Counter& counter, Wide length) {
  return holds(typeOf(loop.getResult(counter.carry)).getDtype(),
               counter.start + length * counter.step);
}

std::optional<int64_t> lengthOf(WhileOp loop) {
  mlir::Block& test = loop.getTest().front();
  auto comparison = test.getTerminator()->getOperand(0).getDefiningOp<ElementwiseOp>();
  if (!comparison || comparison->getNumOperands() != 2) return {};
  if (!llvm::all_of(test, [](Operation& op) { return mlir::isMemoryEffectFree(&op); })) return {};
  for (const unsigned side : {0U, 1U}) {
    const auto argument = llvm::dyn_cast<mlir::BlockArgument>(comparison->getOperand(side));
    if (!argument || argument.getOwner() != &test) continue;
    const std::optional<Counter> counter = counterAt(loop, argument.getArgNumber());
    const std::optional<int64_t> bound = constantOf(comparison->getOperand(1 - side));
    if (!counter || !bound) continue;
    const Wide sign = side == 0 ? 1 : -1;
    const std::optional<Wide> length = stepsWhile(
        comparison.getKind(), sign * (Wide{counter->start} - *bound), sign * counter->step);
    if (length && holds(i64, *length) && staysInRange(loop, *counter, *length))
      return static_cast<int64_t>(*length);
  }
  return {};
}

/// The two ends of `kind(x, y)`, if what is between them is evenly spaced too.
std::optional<std::pair<Wide, Wide>> applyToEnds(Elementwise kind, Progression x, Progression y) {
  const std::pair gap{Wide{x.first} - y.first, Wide{x.last} - y.last};
  const bool below = gap.first < 0 && gap.second < 0;
  const bool above = gap.first > 0 && gap.second > 0;
  const bool atMost = gap.first <= 0 && gap.second <= 0;
  const bool atLeast = gap.first >= 0 && gap.second >= 0;
  const auto ends = [](Progression p) { return std::pair<Wide, Wide>(p.first, p.last); };
  const auto either = [&](bool first, Progression a, bool second, Progression b) {
    return first || second ? std::optional(ends(first ? a : b)) : std::nullopt;
  };
  const Progression yes{.first = 1, .last = 1};
  const Progression no;
  switch (kind) {
  case Elementwise::add: return std::pair{Wide{x.first} + y.first, Wide{x.last} + y.last};
  case Elementwise::sub: return gap;
  case Elementwise::mul:
    if (!x.isConstant() && !y.isConstant()) return {};
    return std::pair{Wide{x.first} * y.first, Wide{x.last} * y.last};
  case Elementwise::max: return either(atLeast, x, atMost, y);
  case Elementwise::min: return either(atMost, x, atLeast, y);
  case Elementwise::lt: return either(below, yes, atLeast, no);
  case Elementwise::le: return either(atMost, yes, above, no);
  case Elementwise::gt: return either(above, yes, atMost, no);
  case Elementwise::ge: return either(atLeast, yes, below, no);
  default: return {};
  }
}

} // namespace

std::optional<CountedLoop> CountedLoop::analyse(WhileOp loop) {
  const std::optional<int64_t> length = lengthOf(loop);
  if (!length) return {};
  CountedLoop counted;
  counted.body_ = &loop.getBody().front();
  counted.length_ = *length;
  if (*length == 0) return counted;
  for (const mlir::BlockArgument argument : counted.body_->getArguments()) {
    const std::optional<Counter> counter = counterAt(loop, argument.getArgNumber());
    if (!counter || !staysInRange(loop, *counter, *length)) continue;
    counted.counters_.push_back(*counter);
    counted.progressions_[argument] = {
        .first = counter->start,
        .last = static_cast<int64_t>(counter->start + Wide{*length - 1} * counter->step)};
  }
  llvm::SmallVector<Operation*> candidates;
  counted.body_->walk([&](Operation* op) {
    if (op->getNumResults() == 1 && isOneInteger(op->getResult(0))) candidates.push_back(op);
  });
  for (Operation* op : candidates)
    if (const std::optional<Progression> progression = counted.follow(op))
      counted.progressions_[op->getResult(0)] = *progression;
  return counted;
}

std::optional<Progression> CountedLoop::progressionOf(Value value) const {
  if (const auto found = progressions_.find(value); found != progressions_.end())
    return found->second;
  if (isInside(value, *body_) && !value.getDefiningOp<ConstantOp>()) return {};
  const std::optional<int64_t> constant = constantOf(value);
  if (!constant) return {};
  return Progression{.first = *constant, .last = *constant};
}

std::optional<Progression> CountedLoop::follow(Operation* op) const {
  if (!llvm::isa<ElementwiseOp, ConvertOp, BroadcastOp, ReshapeOp>(op)) return {};
  const std::optional<Progression> x = progressionOf(op->getOperand(0));
  if (!x) return {};
  std::optional<std::pair<Wide, Wide>> ends = std::pair<Wide, Wide>(x->first, x->last);
  if (auto row = llvm::dyn_cast<ElementwiseOp>(op)) {
    if (row.getKind() == Elementwise::select)
      return x->isConstant() ? progressionOf(op->getOperand(x->first != 0 ? 1 : 2)) : std::nullopt;
    const std::optional<Progression> y =
        op->getNumOperands() == 2 ? progressionOf(op->getOperand(1)) : std::nullopt;
    if (row.getKind() == Elementwise::neg)
      ends = applyToEnds(Elementwise::sub, {}, *x);
    else
      ends = y ? applyToEnds(row.getKind(), *x, *y) : std::nullopt;
  }
  const DType dtype = typeOf(op->getResult(0)).getDtype();
  if (!ends || !holds(dtype, ends->first) || !holds(dtype, ends->second)) return {};
  return Progression{.first = static_cast<int64_t>(ends->first),
                     .last = static_cast<int64_t>(ends->second)};
}

} // namespace top::ir::hlo

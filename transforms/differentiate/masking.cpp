#include "differentiate/masking.h"

#include "common/dependence.h"
#include "differentiate/stages.h"
#include "rules/rules.h"

#include <top/ir/constants.h>

namespace top::transforms {
namespace {

using E = ir::Elementwise;

constexpr unsigned mostPicks = 4;

bool is(Operation* op, E kind) {
  auto row = dyn_cast<ir::ElementwiseOp>(op);
  return row && row.getKind() == kind;
}

/// True of constants, and of choices between them, that turn no zero into a NaN.
bool isHarmless(Value slope) {
  Operation* op = slope.getDefiningOp();
  const auto isOrdinary = [](Value x) { return std::isnormal(ir::splatValue(x).value_or(0)); };
  if (op != nullptr && is(op, E::select))
    return llvm::all_of(op->getOperands().drop_front(), isOrdinary);
  return isOrdinary(slope);
}

/// The operand by which a linear op multiplies or divides, if that may not be harmless.
mlir::OpOperand* slopeOf(Operation* op, const Cotangents& t) {
  if (!isa<ir::DotOp>(op) && !is(op, E::mul) && !is(op, E::div) && !is(op, E::fma)) return nullptr;
  const bool first = t.isLinear(op->getOperand(0));
  if (first == t.isLinear(op->getOperand(1))) return nullptr;
  mlir::OpOperand& slope = op->getOpOperand(first ? 1 : 0);
  return isHarmless(slope.get()) ? nullptr : &slope;
}

/// True if each element of the result comes from the same element of each operand.
bool isPointwise(Operation* op) { return has<trait::Pointwise, trait::Identity>(op); }

bool overwrites(Operation* op) {
  auto scatter = llvm::dyn_cast_if_present<ir::ScatterOp>(op);
  return scatter ? scatter.getCombiner() == ir::Combiner::set
                 : llvm::isa_and_present<ir::DynamicUpdateSliceOp>(op);
}

/// True of a slice, gather or overwrite whose operand is worth a mask of the elements that it
/// picks. A mask costs a pass over the whole operand. So none is made for an array from outside the
/// block or a large one that a loop updates, where each step would pay that, nor for one that many
/// ops pick from.
bool picksElements(Operation* op) {
  if (!isa<ir::SliceOp, ir::DynamicSliceOp, ir::GatherOp>(op) && !overwrites(op)) return false;
  if (isLargeCarry(op->getOperand(0))) return false;
  Operation* source = op->getOperand(0).getDefiningOp();
  if (overwrites(op))
    for (unsigned updates = 1; overwrites(source); source = source->getOperand(0).getDefiningOp())
      if (++updates > mostPicks) return false;
  return source != nullptr && source->getBlock() == op->getBlock() &&
         !op->getOperand(0).hasNUsesOrMore(mostPicks + 1);
}

/// True if the support of the result tells those of the operands, element by element.
bool passesMasks(Operation* op) {
  if (isPointwise(op) || picksElements(op) || isa<ir::ReduceOp, ir::CumulativeOp>(op)) return true;
  // For slices, windows and layout ops with other operands, a mask would cost more than the op.
  auto move = dyn_cast<ir::MoveOp>(op);
  return move && move.getSources().size() == op->getNumOperands() &&
         !isa<ir::SliceOp, ir::WindowsOp>(op);
}

/// True of the other ops whose transposes make zeros of zeros.
bool hasNoSlopes(Operation* op) {
  return has<trait::Linear>(op) || isa<ir::ScatterOp, ir::BitcastOp>(op);
}

/// For each axis of the product, its place in one operand, or -1.
Axes axesInOperand(ir::DotOp dot, unsigned side) {
  const Axes rows =
      ir::otherAxes(typeOf(dot.getLhs()).getRank(), dot.getLhsBatch(), dot.getLhsContracting());
  const Axes columns =
      ir::otherAxes(typeOf(dot.getRhs()).getRank(), dot.getRhsBatch(), dot.getRhsContracting());
  return side == 0 ? joinAxes({dot.getLhsBatch(), rows, Axes(columns.size(), -1)})
                   : joinAxes({dot.getRhsBatch(), Axes(rows.size(), -1), columns});
}

/// The axes at both ends that a reshape leaves alone keep their sizes of 1.
Val reshapeTerm(Val term, ShapeRef from, ShapeRef to) {
  const auto front = std::ranges::mismatch(from, to).in1 - from.begin();
  ptrdiff_t back = 0;
  while (front + back < std::min(std::ssize(from), std::ssize(to)) &&
         from.rbegin()[back] == to.rbegin()[back])
    ++back;
  const ShapeRef middle = term.shape().drop_front(front).drop_back(back);
  const bool varies = llvm::any_of(middle, [](Dim size) { return size != 1; });
  const auto around = [&](ShapeRef whole) {
    Shape shape = term.shape().take_front(front).vec();
    for (const Dim size : whole.drop_front(front).drop_back(back))
      shape.push_back(varies ? size : 1);
    llvm::append_range(shape, term.shape().take_back(back));
    return shape;
  };
  Builder& b = term.builder();
  return b.reshape(b.broadcast(term, around(from), axisRange(0, from.size())), around(to));
}

/// An element of a broadcast's input counts if any of its copies does.
Support beforeBroadcast(ir::BroadcastOp op, const Support& support) {
  const ir::ArrayType input = op.getInput().getType();
  Axes places(op.getType().getRank(), -1);
  for (auto [from, to] : llvm::enumerate(op.getAxes()))
    if (input.getShape()[from] != 1) places[to] = static_cast<int64_t>(from);
  const Support merged = support.map([&](Val term) {
    Shape shape = term.shape().vec();
    Axes copies;
    for (auto [axis, place] : llvm::enumerate(places))
      if (place < 0 && std::exchange(shape[axis], 1) != 1)
        copies.push_back(static_cast<int64_t>(axis));
    return term.builder().reshape(term.builder().reduce(ir::Combiner::any, term, copies), shape);
  });
  return merged.moved(places, input.getRank());
}

} // namespace

bool isLargeCarry(Value array) {
  constexpr double mostBytes = 1024;
  return roughBytes(array) > mostBytes && isCarried(array);
}

Masking::Masking(Cotangents& t, Block& body) : t_(t) {
  Values afterSlopes;
  Values usedWhole = yieldedBy(body);
  body.walk([&](Operation* op) {
    const Values results = llvm::filter_to_vector<6>(
        ValueRange(op->getResults()), [&](Value result) { return t.isLinear(result); });
    if (results.empty() || isControlFlow(op)) return;
    const bool isKnownKind = passesMasks(op) || hasNoSlopes(op);
    if (!isKnownKind || slopeOf(op, t) != nullptr) afterSlopes.append(results);
    if (!passesMasks(op)) llvm::append_range(usedWhole, op->getOperands());
  });
  exposed_ = dependentsOf(afterSlopes);
  sourcesOf(usedWhole, [&](Value value) {
    unmasked_.insert(value);
    Operation* op = value.getDefiningOp();
    return t.isLinear(value) && (op == nullptr || !(is(op, E::select) || picksElements(op)));
  });
  hasCollectives_ = body.getParentOp()
                        ->getParentOp()
                        ->walk([](ir::CollectiveOp) { return mlir::WalkResult::interrupt(); })
                        .wasInterrupted();
}

void Masking::around(Operation* op, function_ref<void()> transposeOp) {
  if (!passesMasks(op) && !hasNoSlopes(op) && !isa<ir::DotOp>(op))
    return maskWhole(op, transposeOp);

  const Support support = t_.supportOf(op->getResult(0));
  llvm::SmallMapVector<Value, Support, 2> supports;
  for (mlir::OpOperand& operand : op->getOpOperands()) {
    const Value input = operand.get();
    if (!isExposed(input)) continue;
    const auto* earlier = supports.find(input);
    const bool isFirst = earlier == supports.end() && !t_.has(input);
    const Support before = earlier != supports.end() ? earlier->second : t_.supportOf(input);
    if (isFirst)
      supports[input] = supportOf(operand, support);
    else if (before.isEverywhere() || isLargeCarry(input))
      supports[input] = {};
    else
      supports[input] = before | supportOf(operand, support);
  }
  guardSlopes(op, support);
  transposeOp();
  for (auto& [input, narrowed] : supports) t_.setSupport(input, std::move(narrowed));
}

// The slope is replaced, and not the product, so that higher derivatives are guarded too.
void Masking::guardSlopes(Operation* op, const Support& support) {
  mlir::OpOperand* slope = slopeOf(op, t_);
  if (slope == nullptr) return;
  const Val x = t_.b(slope->get());
  auto dot = dyn_cast<ir::DotOp>(op);
  const Support used =
      dot ? support.moved(axesInOperand(dot, slope->getOperandNumber()), x.rank()) : support;
  if (!used.isEverywhere()) slope->set(select(used.mask(t_.b, x.shape()), x, x.like(1)));
}

Support Masking::supportOf(mlir::OpOperand& operand, const Support& ofResult) {
  Operation* op = operand.getOwner();
  const ir::ArrayType type = typeOf(operand.get());
  if (is(op, E::select)) {
    const Support chosen(t_.b(op->getOperand(0)));
    return ofResult &
           (operand.getOperandNumber() == 1 ? chosen : chosen.map([](Val x) { return ~x; }));
  }
  if (isPointwise(op)) return ofResult;
  if (auto dot = dyn_cast<ir::DotOp>(op))
    return ofResult.moved(axesInOperand(dot, operand.getOperandNumber()), type.getRank());
  if (auto broadcast = dyn_cast<ir::BroadcastOp>(op)) return beforeBroadcast(broadcast, ofResult);
  if (auto transpose = dyn_cast<ir::TransposeOp>(op))
    return ofResult.moved(transpose.getPermutation(), type.getRank());
  if (auto sum = dyn_cast<ir::ReduceOp>(op))
    return ofResult.moved(ir::otherAxes(type.getRank(), sum.getAxes()), type.getRank());
  if (auto reshape = dyn_cast<ir::ReshapeOp>(op))
    return ofResult.map(
        [&](Val term) { return reshapeTerm(term, reshape.getType().getShape(), type.getShape()); });

  // A mask term that is a scalar carries over to the operand, and so does one that varies only
  // along axes that the op leaves unchanged.
  Axes same(typeOf(op->getResult(0)).getRank(), -1);
  if (isa<ir::SliceOp, ir::ConcatenateOp>(op))
    for (auto [axis, size] : llvm::enumerate(typeOf(op->getResult(0)).getShape()))
      if (size == type.getShape()[axis]) same[axis] = static_cast<int64_t>(axis);
  Support kept = ofResult.moved(same, type.getRank());
  if (!passesMasks(op) || (ofResult.isEverywhere() && !picksElements(op))) return kept;
  return kept & probe(op, operand.get(), ofResult);
}

/// The transposes of these ops only move and add, so on an array of ones and zeros they count the
/// elements that reach each place.
Support Masking::probe(Operation* op, Value operand, const Support& ofResult) {
  Builder& b = t_.b;
  const Value result = op->getResult(0);
  const ValueSet linear{result, operand};
  Cotangents counts(b, linear, /*strongZeros=*/false);
  counts.add(result, as(b(result), ofResult.mask(b, typeOf(result).getShape())));
  RulesInterface::of(op).transpose(counts, op);
  return Support(~isZero(counts.takeOrZeros(operand)));
}

/// Masks an op whose inner derivatives are unknown, as a whole: if all its result cotangents are
/// masked out, so are those of its inputs. That does not hold with collectives, through which other
/// replicas may contribute.
void Masking::maskWhole(Operation* op, function_ref<void()> transposeOp) {
  const Values given = llvm::filter_to_vector<6>(ValueRange(op->getResults()),
                                                 [&](Value result) { return t_.has(result); });
  const Values inputs =
      llvm::filter_to_vector<6>(llvm::SetVector<Value>(llvm::from_range, inputsOf(op)),
                                [&](Value x) { return t_.isLinear(x); });
  if (hasCollectives_ || llvm::any_of(inputs, isStack) ||
      !llvm::all_of(given, [&](Value result) { return t_.supportOf(result).hasFlag(); }))
    return transposeOp();

  Val counts = t_.supportOf(given.front()).flag(t_.b);
  for (const Value result : llvm::drop_begin(given))
    counts = counts | t_.supportOf(result).flag(t_.b);
  const auto before = llvm::map_to_vector(inputs, [&](Value x) { return t_.takeSupported(x); });
  transposeOp();
  for (auto [input, earlier] : llvm::zip_equal(inputs, before)) {
    if (const auto [added, support] = t_.takeSupported(input); added)
      t_.add(input, select(counts, added, added.like(0)),
             support & supportIf(counts, added.rank()));
    t_.add(input, earlier.first, earlier.second);
  }
}

Values Masking::pack(ValueRange values, ValueRange like) {
  Values masks;
  for (auto [value, model] : llvm::zip_equal(values, like)) {
    if (!hasMask(model)) continue;
    const ir::ArrayType type = typeOf(value).withDtype(bool_);
    masks.push_back(t_.has(value) ? t_.supportOf(value).mask(t_.b, type.getShape())
                                  : t_.b.zeros(type));
  }
  return join(
      {llvm::map_to_vector(values, [&](Value x) -> Value { return t_.takeOrZeros(x); }), masks});
}

void Masking::unpack(ValueRange values, ValueRange like, ValueRange& packed) {
  const ValueRange cotangents = takeFront(packed, values.size());
  for (auto [value, model, cotangent] : llvm::zip_equal(values, like, cotangents))
    t_.add(value, cotangent, hasMask(model) ? Support(t_.b(takeFront(packed, 1)[0])) : Support());
}

} // namespace top::transforms

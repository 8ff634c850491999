#include "plan/updates.h"

#include "kernel/elements.h"
#include "kernel/nests.h"

#include <top/ir/constants.h>

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Combiner;
using ir::Elementwise;
using ir::Val;
using mlir::Operation;
using mlir::Value;

/// Bounds the search from each op, and so the size of the kernels that read windows through it.
constexpr size_t mostOps = 48;
/// A sum with pieces among zeros fuses with its neighbours, and an update does not. So the pieces
/// become updates only if they would still be a small part at this many times their size.
constexpr double sparsity = 4;

bool is(Operation* op, Elementwise kind) {
  auto elementwise = llvm::dyn_cast_if_present<ir::ElementwiseOp>(op);
  return elementwise && elementwise.getKind() == kind;
}

bool isZero(Value value) { return ir::splatValue(value) == 0.0; }

bool isPositiveZero(Value value) {
  return isZero(value) && !std::signbit(ir::splatValue(value).value_or(0));
}

Value windowsOf(Operation* update) {
  auto scatter = llvm::dyn_cast<ir::ScatterOp>(update);
  return scatter ? scatter.getUpdates() : llvm::cast<ir::DynamicUpdateSliceOp>(update).getUpdate();
}

double elementsOf(Operation* update) {
  return estimate(ir::typeOf(windowsOf(update)).getNumElements());
}

double windowCountOf(Operation* update) {
  auto scatter = llvm::dyn_cast<ir::ScatterOp>(update);
  return scatter ? estimate(product(scatter.getIndices().getType().getShape().drop_back())) : 1;
}

bool isSmallUpdate(Operation* op) {
  return llvm::isa_and_present<ir::DynamicUpdateSliceOp, ir::ScatterOp>(op) &&
         isSmallPart(elementsOf(op), op->getResult(0));
}

/// The elements of `array` at the places that `update` writes.
Val read(Builder& builder, Value array, Operation* update) {
  const ir::ShapeRef shape = ir::typeOf(windowsOf(update)).getShape();
  auto scatter = llvm::dyn_cast<ir::ScatterOp>(update);
  if (!scatter)
    return builder.dynamicSlice(array, llvm::cast<ir::DynamicUpdateSliceOp>(update).getStarts(),
                                shape);
  return builder.gather(
      array, scatter.getIndices(), ir::Indexing::of(scatter.getIndexing()),
      ir::sliceSizesOf(scatter.getIndexing(), scatter.getType().getRank(), shape));
}

/// `array` with `windows` combined into the places that `update` writes.
Val write(Builder& builder, Value array, Value windows, Operation* update,
          Combiner combiner = Combiner::set) {
  auto scatter = llvm::dyn_cast<ir::ScatterOp>(update);
  if (!scatter)
    return builder.dynamicUpdateSlice(array, windows,
                                      llvm::cast<ir::DynamicUpdateSliceOp>(update).getStarts());
  return builder.scatter(combiner, array, scatter.getIndices(), windows,
                         ir::Indexing::of(scatter.getIndexing()), scatter.getUnique());
}

/// The operands that the op passes on unchanged wherever no update writes, if it only chooses,
/// masks or adds. That is how a guarded update looks, and the gradient of one.
llvm::SmallVector<Value, 2> passedOperands(Operation* op) {
  if (isSmallUpdate(op) && canReadThrough(op)) return {op->getOperand(0)};
  if (is(op, Elementwise::select)) return {op->getOperand(1), op->getOperand(2)};
  if (is(op, Elementwise::add) || is(op, Elementwise::or_) || is(op, Elementwise::and_))
    return op->getOperands();
  return {};
}

/// Tells where a value equals `base`, and where it is zero, outside the windows of some updates.
class Comparison {
public:
  /// One bit for each combination of the conditions' truths: 1 where it is `base`, 0 where zero.
  using Table = uint64_t;
  static constexpr Table everywhere = ~Table{0};

  Comparison(Value base, const llvm::SetVector<Value>& reach) : base_(base), reach_(reach) {}

  std::optional<Table> of(Value value) {
    if (value == base_) return everywhere;
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    const std::optional<Table> table = compute(value);
    return known_[value] = table;
  }

  llvm::SetVector<Operation*> updates;

private:
  std::optional<Table> compute(Value value) {
    if (isZero(value)) return 0;
    Operation* op = value.getDefiningOp();
    if (!reach_.contains(value) || passedOperands(op).empty()) return std::nullopt;
    if (isSmallUpdate(op)) {
      updates.insert(op);
      return of(op->getOperand(0));
    }
    if (is(op, Elementwise::select))
      return choice(op->getOperand(0), of(op->getOperand(1)), of(op->getOperand(2)));
    if (is(op, Elementwise::and_)) {
      const bool isFirst = op->getOperand(0).getDefiningOp<ir::BroadcastOp>() != nullptr;
      if (ir::typeOf(value).getDtype() != bool_) return std::nullopt;
      return choice(op->getOperand(isFirst ? 0 : 1), of(op->getOperand(isFirst ? 1 : 0)), 0);
    }
    const std::optional<Table> a = of(op->getOperand(0)), b = of(op->getOperand(1));
    if (!a || !b || (is(op, Elementwise::add) && (*a & *b) != 0)) return std::nullopt;
    return *a | *b;
  }

  std::optional<Table> choice(Value condition, std::optional<Table> ifTrue,
                              std::optional<Table> ifFalse) {
    constexpr Table truths[] = {0xAAAAAAAAAAAAAAAA, 0xCCCCCCCCCCCCCCCC, 0xF0F0F0F0F0F0F0F0,
                                0xFF00FF00FF00FF00, 0xFFFF0000FFFF0000, 0xFFFFFFFF00000000};
    if (!ifTrue || !ifFalse) return std::nullopt;
    if (ifTrue == ifFalse) return ifTrue;
    // A broadcast of `not p` is the opposite of the same broadcast of `p`.
    mlir::Attribute axes;
    if (auto broadcast = condition.getDefiningOp<ir::BroadcastOp>()) {
      axes = broadcast.getAxesAttr();
      condition = broadcast.getInput();
    }
    if (is(condition.getDefiningOp(), Elementwise::not_)) {
      condition = condition.getDefiningOp()->getOperand(0);
      std::swap(ifTrue, ifFalse);
    }
    const size_t number =
        conditions_.try_emplace({condition, axes}, conditions_.size()).first->second;
    if (number >= std::size(truths)) return std::nullopt;
    return (truths[number] & ifTrue.value()) | (~truths[number] & ifFalse.value());
  }

  Value base_;
  const llvm::SetVector<Value>& reach_;
  llvm::DenseMap<Value, std::optional<Table>> known_;
  llvm::SmallDenseMap<std::pair<Value, mlir::Attribute>, size_t> conditions_;
};

/// Each element of each window is tested against all the windows, which for many of them costs more
/// than a pass over the array.
bool repaysReadingThrough(llvm::ArrayRef<Operation*> updates, Value array) {
  constexpr double elementsPerTest = 8;
  double elements = 0, windows = 0;
  for (Operation* update : updates) {
    elements += elementsOf(update);
    windows += windowCountOf(update);
  }
  return windows <= 2 ||
         elementsPerTest * elements * windows <= estimate(ir::typeOf(array).getNumElements());
}

/// The windows are read through the op itself, which `chooseMaterialized` then never computes
/// whole. They are its final values, so they can be written in any order.
Val asPatches(Builder& builder, Operation* op) {
  const Value result = op->getResult(0);
  llvm::SetVector<Value> reach, bases;
  bases.insert(result);
  bool mayMatch = false;
  for (size_t next = 0; next < bases.size() && reach.size() < mostOps; ++next) {
    Operation* inner = bases[next].getDefiningOp();
    if (inner == nullptr || loopAround(inner) != loopAround(op)) continue;
    reach.insert(bases[next]);
    bases.insert_range(passedOperands(inner));
    // With no update at all, `select(p, x, 0) + select(p, 0, x)` still equals `x`.
    mayMatch |= isSmallUpdate(inner) ||
                (bases[next] == op->getOperands().back() && is(inner, Elementwise::select));
  }
  if (!mayMatch) return {};

  // The nearest base leaves the fewest windows to write.
  Value base;
  llvm::SetVector<Operation*> updates;
  for (const Value candidate : llvm::drop_begin(bases)) {
    Comparison comparison(candidate, reach);
    if (comparison.of(result) != Comparison::everywhere || isZero(candidate)) continue;
    if (base && comparison.updates.size() >= updates.size()) continue;
    base = candidate;
    updates = std::move(comparison.updates);
  }
  if (!base || !repaysReadingThrough(updates.getArrayRef(), base)) return {};
  const Value whole = builder.clone(*op)->getResult(0);
  const auto windows =
      llvm::map_to_vector(updates, [&](Operation* update) { return read(builder, whole, update); });
  for (auto [update, window] : llvm::zip_equal(updates, windows))
    base = write(builder, base, window, update);
  return builder(base);
}

/// For a scatter of too many windows to read through, which must be an operand of the op itself.
Val asOneScatter(Builder& builder, Operation* op) {
  const mlir::ValueRange sides = op->getOperands().take_back(2);
  for (const bool isFirst : {true, false}) {
    auto scatter = sides[isFirst ? 0 : 1].getDefiningOp<ir::ScatterOp>();
    const Value other = sides[isFirst ? 1 : 0];
    if (!scatter || !scatter->hasOneUse() || !isSmallUpdate(scatter)) continue;
    const Combiner combiner = scatter.getCombiner();
    const Val updates = builder(scatter.getUpdates());
    if (is(op, Elementwise::add) && combiner == Combiner::add && isZero(scatter.getInput()))
      return write(builder, other, updates, scatter, combiner);
    if (!is(op, Elementwise::select) || scatter.getInput() != other) continue;
    Val unchanged;
    if (combiner == Combiner::set)
      unchanged = read(builder, other, scatter);
    else if (combiner == Combiner::add)
      unchanged = updates.like(-0.0);
    else
      unchanged = builder.identity(combiner, updates.dtype());
    const Val condition = read(builder, op->getOperand(0), scatter);
    return write(builder, other,
                 builder.select(isFirst ? condition : ~condition, updates, unchanged), scatter,
                 combiner);
  }
  return {};
}

/// Writes a choice between an array and a chain of at least `fewest` updates of it as those
/// updates, which are then taken back, the last first, wherever the array was chosen.
Val asUndone(Builder& builder, Operation* op, size_t fewest) {
  if (!is(op, Elementwise::select)) return {};
  for (const bool isFirst : {true, false}) {
    const Value updated = op->getOperand(isFirst ? 1 : 2), other = op->getOperand(isFirst ? 2 : 1);
    llvm::SmallVector<Operation*> chain;
    double elements = 0;
    Value array = updated;
    while (array != other && isSmallUpdate(array.getDefiningOp()) &&
           array.getParentBlock() == op->getBlock()) {
      elements += elementsOf(chain.emplace_back(array.getDefiningOp()));
      array = chain.back()->getOperand(0);
    }
    if (array != other || chain.size() < fewest || !isSmallPart(2 * elements, other)) continue;
    Val result = builder(updated);
    for (Operation* update : chain) {
      Builder before(update->getLoc(), update);
      const Value old = read(before, update->getOperand(0), update);
      const Val condition = read(builder, op->getOperand(0), update);
      const Val kept =
          builder.select(isFirst ? condition : ~condition, read(builder, result, update), old);
      result = write(builder, result, kept, update);
    }
    return result;
  }
  return {};
}

struct Piece {
  Value array;
  Shape start;
  ir::Axes gaps; ///< The zeros between its elements along each axis, if any.

  [[nodiscard]] Dim size() const {
    Dim size = 1;
    for (auto [axis, length] : llvm::enumerate(ir::typeOf(array).getShape()))
      size *= gaps.empty() ? length : ir::dilatedSize(length, gaps[axis] + 1);
    return size;
  }

  [[nodiscard]] Val window(Builder& builder) const {
    const Shape none(start.size());
    return builder.pad(array, builder.scalar(ir::typeOf(array).getDtype(), 0), none, none, gaps);
  }

  [[nodiscard]] ir::Values starts(Builder& builder) const {
    return llvm::map_to_vector(start, [&](Dim at) -> Value {
      return at.is_static() ? builder.fullInteger(builder.arrayType(i64), at.value())
                            : builder.size(at);
    });
  }
};

/// The parts of an array that are not zero, if they are few and small.
llvm::SmallVector<Piece, 1> piecesOf(Value array) {
  constexpr size_t mostInputs = 32;
  llvm::SmallVector<Piece, 1> pieces;
  if (auto pad = array.getDefiningOp<ir::PadOp>()) {
    const auto isEdge = [](Dim width) { return width >= 0; };
    if (isPositiveZero(pad.getFill()) && llvm::all_of(pad.getLow(), isEdge) &&
        llvm::all_of(pad.getHigh(), isEdge))
      pieces.push_back({pad.getInput(), pad.getLow().vec(), ir::Axes(pad.getInterior())});
  } else if (auto joined = array.getDefiningOp<ir::ConcatenateOp>();
             joined && joined.getInputs().size() <= mostInputs) {
    Shape start(joined.getType().getRank());
    for (const Value input : joined.getInputs()) {
      if (!isPositiveZero(input)) pieces.push_back({input, start});
      start[joined.getAxis()] += ir::typeOf(input).getShape()[joined.getAxis()];
    }
  }
  double elements = 0;
  for (const Piece& piece : pieces) elements += estimate(piece.size());
  // Against a size that is only a guess, a piece is small only if it has a known one.
  const bool isKnown =
      llvm::all_of(pieces, [](const Piece& piece) { return ir::typeOf(piece.array).isStatic(); });
  if (pieces.empty() || !isKnown || !isSmallPart(sparsity * elements, array)) pieces.clear();
  return pieces;
}

/// Whether the array, or an update of it, is wanted whole.
bool lasts(Value array) {
  return llvm::any_of(array.getUsers(), [&](Operation* user) {
    if (llvm::is_contained(updatedOperands(user), array)) return lasts(user->getResult(0));
    return ir::has<ir::trait::ControlFlow>(user) || user->hasTrait<mlir::OpTrait::IsTerminator>();
  });
}

bool dependsOn(Operation* op, Operation* earlier) {
  llvm::SetVector<Operation*> sources;
  sources.insert(op);
  for (size_t next = 0; next < sources.size() && next < mostOps; ++next)
    for (const Value operand : sources[next]->getOperands())
      if (Operation* source = operand.getDefiningOp(); source != nullptr &&
                                                       source->getBlock() == earlier->getBlock() &&
                                                       !source->isBeforeInBlock(earlier))
        sources.insert(source);
  return sources.contains(earlier);
}

/// A lasting update of `array` that `reader` cannot be moved ahead of, since it needs the update's
/// result or lies in a later branch or loop.
Operation* updateBefore(Value array, Operation* reader) {
  for (Operation* update : array.getUsers()) {
    if (!isSmallUpdate(update) || !canReadThrough(update) || update->getOperand(0) != array)
      continue;
    Operation* place = update->getBlock()->findAncestorOpInBlock(*reader);
    if (place != nullptr && update->isBeforeInBlock(place) && lasts(update->getResult(0)) &&
        (place != reader || dependsOn(reader, update)))
      return update;
  }
  return nullptr;
}

} // namespace

ir::Values withoutBranching(Builder& builder, ir::CondOp op) {
  constexpr int mostCost = 16;
  constexpr int64_t mostElements = 4;
  if (op.getBranches().size() != 2 || op.getNumResults() == 0 || loopAround(op) == nullptr)
    return {};
  int cost = 0;
  for (mlir::Region& branch : op.getBranches())
    for (Operation& inner : branch.front().without_terminator()) {
      const bool updates = isSmallUpdate(&inner) && canReadThrough(&inner);
      if (!updates && !isInlinable(&inner)) return {};
      const ir::ArrayType type = ir::typeOf(updates ? windowsOf(&inner) : inner.getResult(0));
      if (!(type.getNumElements() <= mostElements)) return {};
      if (auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(inner))
        cost += ir::infoOf(elementwise.getKind()).costIn(storageDtype(inner.getOperands().back()));
      if ((cost += updates ? 2 : 0) > mostCost) return {};
    }
  // Each result is a few elements, or else the same array with other updates.
  const auto baseOf = [&](size_t branch, unsigned number) {
    Value array = op.getBranches()[branch].front().getTerminator()->getOperand(number);
    while (array.getParentRegion()->getParentOp() == op && isSmallUpdate(array.getDefiningOp()))
      array = array.getDefiningOp()->getOperand(0);
    return array;
  };
  bool updatesAny = false;
  for (const mlir::OpResult result : op.getResults()) {
    auto type = llvm::dyn_cast<ir::ArrayType>(result.getType());
    if (!type || storageDtype(result) != type.getDtype()) return {};
    if (type.getNumElements() <= mostElements) continue;
    if (baseOf(0, result.getResultNumber()) != baseOf(1, result.getResultNumber())) return {};
    updatesAny = true;
  }
  if (!updatesAny) return {};

  const Val index = builder(op.getIndex());
  const Val takesSecond = index.dtype() == bool_ ? index : ne(index, index.like(0));
  const ir::Values first = builder.inlineBlock(op.getBranches()[0].front(), {});
  ir::Values results = builder.inlineBlock(op.getBranches()[1].front(), {});
  for (auto [result, other] : llvm::zip_equal(results, first))
    result = builder.select(takesSecond, result, other);
  return results;
}

Val asUpdatedZeros(Builder& builder, Operation* op) {
  const llvm::SmallVector<Piece, 1> pieces = piecesOf(op->getResult(0));
  if (pieces.empty() || loopAround(op) == nullptr) return {};
  Val array = builder.zeros(op->getResult(0).getType());
  for (const Piece& piece : pieces)
    array = builder.dynamicUpdateSlice(array, piece.window(builder), piece.starts(builder));
  return array;
}

void readAfterUpdates(mlir::func::FuncOp function) {
  function.walk([](Operation* reader) {
    if (!llvm::isa<ir::SliceOp, ir::DynamicSliceOp, ir::GatherOp>(reader) ||
        loopAround(reader) == nullptr ||
        !isSmallPart(estimate(ir::typeOf(reader->getResult(0)).getNumElements()),
                     reader->getOperand(0)))
      return;
    Builder builder(reader->getLoc(), reader);
    mlir::OpOperand* source = &reader->getOpOperand(0);
    for (size_t undone = 0; undone < mostOps / 2; ++undone) {
      Operation* update = updateBefore(source->get(), reader);
      if (update == nullptr) return;
      Builder before(update->getLoc(), update);
      const Val restored =
          write(builder, update->getResult(0), read(before, source->get(), update), update);
      source->set(restored);
      source = &restored.getDefiningOp()->getOpOperand(0);
      builder.setInsertionPoint(restored.getDefiningOp());
    }
  });
}

Val asWindowSum(Builder& builder, ir::ElementwiseOp op) {
  if (!is(op, Elementwise::add)) return {};
  for (const unsigned side : {1, 0}) {
    const llvm::SmallVector<Piece, 1> pieces = piecesOf(op->getOperand(side));
    if (pieces.empty()) continue;
    Val array = builder(op->getOperand(1 - side));
    for (const Piece& piece : pieces) {
      const ir::Values starts = piece.starts(builder);
      const Val window = piece.window(builder);
      array = builder.dynamicUpdateSlice(
          array, builder.dynamicSlice(array, starts, window.shape()) + window, starts);
    }
    return array;
  }
  return {};
}

Operation* loopAround(Operation* op) {
  do op = op->getParentOp();
  while (op != nullptr && !llvm::isa<ir::ScanOp, ir::WhileOp>(op));
  return op;
}

bool isSmallPart(double part, Value whole) {
  // A smaller array is a few vectors, and passing over it costs less than finding a window.
  constexpr double fewest = 128, share = 4;
  const double size = estimate(ir::typeOf(whole).getNumElements());
  return size >= fewest && share * part <= size;
}

bool mayBeOverwritten(Value array, Operation* within) {
  return llvm::any_of(array.getUses(), [&](mlir::OpOperand& use) {
    Operation* user = use.getOwner();
    if (within != nullptr && !within->isProperAncestor(user)) return false;
    if (llvm::isa<ir::ReshapeOp>(user)) return mayBeOverwritten(user->getResult(0), within);
    if (auto scan = llvm::dyn_cast<ir::ScanOp>(user))
      return use.getOperandNumber() < scan.getNumCarries();
    if (llvm::isa<ir::YieldOp>(user))
      return llvm::isa<ir::CondOp>(user->getParentOp()) &&
             user->getBlock() != array.getParentBlock();
    return llvm::isa<ir::WhileOp>(user) || use.getOperandNumber() < updatedOperands(user).size();
  });
}

Val asUpdates(Builder& builder, ir::ElementwiseOp op) {
  if (passedOperands(op).empty() || !isSmallPart(1, op->getResult(0)) || loopAround(op) == nullptr)
    return {};
  // Patches write each window once, but their code grows with the square of the updates.
  constexpr size_t longChain = 8;
  if (const Val undone = asUndone(builder, op, longChain)) return undone;
  if (const Val patched = asPatches(builder, op)) return patched;
  if (const Val scattered = asOneScatter(builder, op)) return scattered;
  return asUndone(builder, op, 1);
}

} // namespace top::codegen

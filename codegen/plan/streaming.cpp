// The large values are a product that is far larger than its operands, and what depends on it and
// is as large. A sink is an op that
// makes something small of them, as the row maxima and the result of attention are. Sinks that can
// be cut along one axis share a loop, in which each block of a large value is computed once. A
// later loop, such as a gradient's, computes the blocks that it needs again.
#include "plan/streaming.h"

#include "kernel/index.h"

#include <top/ir/factors.h>
#include <top/transforms/transforms.h>

#include <bit>

namespace top::codegen {
namespace {

using ir::Factor;
using ir::Val;
using mlir::Operation;
using mlir::Value;

/// How many times more elements than its operands a product must have.
constexpr double leastGrowth = 4;

double elementsOf(Value array) { return estimate(ir::typeOf(array).getNumElements()); }
double bytesOf(Value array) { return estimate(byte_count(ir::typeOf(array).getSpec())); }

struct LargeValues {
  llvm::DenseSet<Value> values;
  llvm::SetVector<Operation*> sinks;
  double operandElements = 0; ///< Of the largest operand of one of the products.
};

/// Adds the product and what follows from it, unless any of that is needed whole.
void addProduct(ir::DotOp dot, LargeValues& all) {
  llvm::SetVector<Value> values;
  llvm::SetVector<Operation*> sinks;
  values.insert(dot);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t next = 0; next < values.size(); ++next)
    for (Operation* user : values[next].getUsers()) {
      if (user->getBlock() != dot->getBlock() || user->getNumResults() == 0 ||
          ir::has<ir::trait::RunsOnHost>(user) ||
          !llvm::all_of(user->getResults(),
                        [](Value result) { return ir::typeOf(result).isStatic(); }))
        return;
      if (leastGrowth * elementsOf(user->getResult(0)) > elementsOf(dot))
        values.insert_range(user->getResults());
      else
        sinks.insert(user);
    }
  all.values.insert_range(values);
  all.sinks.insert_range(sinks);
  all.operandElements =
      std::max({all.operandElements, elementsOf(dot.getLhs()), elementsOf(dot.getRhs())});
}

/// One loop, over blocks of `length` rows.
class Stream {
public:
  Stream(const LargeValues& large, Dim length) : large_(large), length_(length) {}

  /// Adds the sink if it can be cut so. Any but the first must share a block with an earlier one.
  bool join(Operation* sink, const Factor& factor) {
    // What uses an earlier sink has to move behind the loop, which an op with side effects may not.
    if (!fits(sink, factor) || llvm::any_of(dependents_, [&](Operation* op) {
          return op->isBeforeInBlock(sink) && !mlir::isMemoryEffectFree(op);
        }))
      return false;
    Cuts fresh;
    bool shares = sinks_.empty();
    if (!canCut(sink, factor, fresh, shares) || !shares) return false;
    cuts_.insert_range(fresh);
    sinks_.emplace_back(sink, factor);
    llvm::SmallVector<Operation*> pending{sink};
    while (!pending.empty())
      if (Operation* op = pending.pop_back_val(); dependents_.insert(op).second)
        for (Operation* user : op->getUsers())
          pending.push_back(sink->getBlock()->findAncestorOpInBlock(*user));
    return true;
  }

  [[nodiscard]] size_t size() const { return sinks_.size(); }

  /// Replaces the sinks.
  void build(int64_t blockBytes) {
    double rowBytes = 1;
    for (const auto& [value, axis] : cuts_)
      rowBytes = std::max(rowBytes, bytesOf(value) / estimate(length_));
    const auto rows = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(
        std::clamp(estimate(blockBytes) / rowBytes, 1.0, estimate(length_) / 2))));
    Operation* last = sinks_.back().first;
    ir::Builder builder(last->getLoc(), last);
    const DType dtype = length_ <= INT32_MAX ? i32 : i64;
    ir::Values state{builder.scalar(dtype, 0)};
    for (const auto& [sink, factor] : sinks_)
      for (const Value result : sink->getResults()) {
        const ir::ArrayType type = ir::typeOf(result);
        state.push_back(factor.reduction ? builder.broadcast(
                                               builder.identity(*factor.reduction, type.getDtype()),
                                               type.getShape(), {})
                                         : builder.zeros(type));
      }
    state = builder.scan(state, {}, length_ / rows, false,
                         [&](mlir::ValueRange carries) { return advance(builder, carries, rows); });
    if (length_ % rows != 0) state = advance(builder, state, length_ % rows);

    auto later = llvm::filter_to_vector(dependents_,
                                        [&](Operation* op) { return op->isBeforeInBlock(last); });
    llvm::sort(later, [](Operation* a, Operation* b) { return a->isBeforeInBlock(b); });
    for (Operation* op : later) op->moveBefore(last);
    const Value* next = state.begin() + 1;
    for (Operation* sink : llvm::make_first_range(sinks_))
      for (Value result : sink->getResults()) result.replaceAllUsesWith(*next++);
  }

private:
  using Cuts = llvm::DenseSet<std::pair<Value, int64_t>>;

  [[nodiscard]] bool fits(Operation* op, const Factor& factor) const {
    const auto isLong = [&](mlir::ValueRange arrays, ir::AxesRef axes) {
      return llvm::all_of(llvm::zip_equal(arrays, axes), [&](auto each) {
        const auto [array, axis] = each;
        return axis < 0 || ir::typeOf(array).getShape()[axis] == length_;
      });
    };
    return factor.size == length_ && isLong(op->getOperands(), factor.operands) &&
           isLong(op->getResults(), factor.results);
  }

  [[nodiscard]] std::optional<Factor> factorFor(Value value, int64_t axis) const {
    const auto result = llvm::cast<mlir::OpResult>(value);
    for (const Factor& factor : ir::factorsOf(result.getOwner()))
      if (factor.results[result.getResultNumber()] == axis && fits(result.getOwner(), factor))
        return factor;
    return std::nullopt;
  }

  /// Whether the value cannot exist whole before the loop.
  [[nodiscard]] bool isInside(Value value) const {
    return large_.values.contains(value) || dependents_.contains(value.getDefiningOp());
  }

  bool canCut(Operation* op, const Factor& factor, Cuts& fresh, bool& shares) const {
    for (auto [operand, axis] : llvm::zip_equal(op->getOperands(), factor.operands)) {
      if (!isInside(operand)) continue;
      if (axis < 0) return false;
      shares |= cuts_.contains({operand, axis});
      if (cuts_.contains({operand, axis}) || !fresh.insert({operand, axis}).second) continue;
      const std::optional<Factor> source = factorFor(operand, axis);
      if (!source || !canCut(operand.getDefiningOp(), *source, fresh, shares)) return false;
    }
    return true;
  }

  /// Runs one block. `state` is where that starts, and then the results so far.
  ir::Values advance(ir::Builder& builder, mlir::ValueRange state, Dim rows) {
    blocks_.clear();
    const Val start = builder(state[0]);
    ir::Values next{start + builder.size(rows, start.dtype())};
    for (const auto& [sink, factor] : sinks_)
      for (auto [part, axis] :
           llvm::zip_equal(blocksOf(sink, factor, start, rows), factor.results)) {
        const Val sofar = builder(state[next.size()]);
        next.push_back(factor.reduction
                           ? builder.combine(*factor.reduction, sofar, part)
                           : builder.dynamicUpdateSlice(sofar, part, startsIn(sofar, axis, start)));
      }
    return next;
  }

  static ir::Values startsIn(Value array, int64_t axis, Val start) {
    ir::Values starts(ir::typeOf(array).getRank(), start.like(0));
    starts[axis] = start;
    return starts;
  }

  ir::Values blocksOf(Operation* op, const Factor& factor, Val start, Dim rows) {
    ir::Values operands;
    for (auto [operand, axis] : llvm::zip_equal(op->getOperands(), factor.operands))
      operands.push_back(axis < 0 ? operand : blockOf(operand, axis, start, rows));
    const ir::Values parts = ir::buildPart(start.builder(), op, operands, {{&factor, rows, start}});
    for (auto [result, axis, part] : llvm::zip_equal(op->getResults(), factor.results, parts))
      blocks_[{result, axis}] = part;
    return parts;
  }

  Value blockOf(Value value, int64_t axis, Val start, Dim rows) {
    if (const Value known = blocks_.lookup({value, axis})) return known;
    // A mask is as large as the product, without depending on it.
    Operation* op = value.getDefiningOp();
    const bool isMask = op != nullptr && elementsOf(value) > large_.operandElements &&
                        ir::has<ir::trait::Fusible>(op);
    if (const std::optional<Factor> factor =
            isInside(value) || isMask ? factorFor(value, axis) : std::nullopt)
      return blocksOf(op, *factor, start,
                      rows)[llvm::cast<mlir::OpResult>(value).getResultNumber()];
    Shape sizes = ir::typeOf(value).getShape().vec();
    sizes[axis] = rows;
    return blocks_[{value, axis}] =
               start.builder().dynamicSlice(value, startsIn(value, axis, start), sizes);
  }

  const LargeValues& large_;
  Dim length_;
  llvm::SmallVector<std::pair<Operation*, Factor>> sinks_;
  Cuts cuts_;
  llvm::DenseSet<Operation*> dependents_; ///< The sinks, and all that waits for them.
  llvm::DenseMap<std::pair<Value, int64_t>, Value> blocks_;
};

/// The loop that starts with the first sink and takes in the most of the others. Of equals it is
/// that of the outermost axis, which is the batch if there is one.
std::optional<Stream> longestStream(const LargeValues& large, llvm::ArrayRef<Operation*> sinks) {
  std::optional<Stream> best;
  for (const Factor& first : ir::factorsOf(sinks.front())) {
    Stream stream(large, first.size);
    if (!first.size.is_static() || !stream.join(sinks.front(), first)) continue;
    for (Operation* sink : sinks.drop_front())
      for (const Factor& factor : ir::factorsOf(sink))
        if (stream.join(sink, factor)) break;
    if (!best || stream.size() > best->size()) best.emplace(std::move(stream));
  }
  return best;
}

/// Builds one loop, and returns whether it has.
bool streamOnce(mlir::Block& block, int64_t blockBytes) {
  LargeValues large;
  for (ir::DotOp dot : block.getOps<ir::DotOp>())
    if (dot.getType().isStatic() && bytesOf(dot) > 4 * estimate(blockBytes) &&
        elementsOf(dot) >= leastGrowth * (elementsOf(dot.getLhs()) + elementsOf(dot.getRhs())))
      addProduct(dot, large);
  auto sinks = llvm::filter_to_vector(
      large.sinks, [&](Operation* op) { return !large.values.contains(op->getResult(0)); });
  llvm::sort(sinks, [](Operation* a, Operation* b) { return a->isBeforeInBlock(b); });
  for (size_t first = 0; first < sinks.size(); ++first)
    if (std::optional<Stream> stream =
            longestStream(large, llvm::ArrayRef(sinks).drop_front(first))) {
      stream->build(blockBytes);
      return true;
    }
  return false;
}

bool streamAll(mlir::Block& block, int64_t blockBytes) {
  bool changed = false;
  for (; streamOnce(block, blockBytes); changed = true)
    for (Operation& op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (mlir::isOpTriviallyDead(&op)) op.erase();
  // A block of one example of a batch may still be too large.
  for (Operation& op : block)
    for (mlir::Region& region : op.getRegions()) changed |= streamAll(region.front(), blockBytes);
  return changed;
}

} // namespace

void streamProducts(mlir::func::FuncOp function, const Machine& machine) {
  if (machine.gpu && streamAll(function.front(), machine.streamedBytes))
    transforms::simplify(function);
}

} // namespace top::codegen

// Joins loops, and branches, that run alike and repeat each other's work.
//   y = scan(f);  y', residuals = scan(f and more)   becomes   y, residuals = scan(f and more)
// A function and its stored VJP have such pairs, since the VJP runs the forward pass again. Equal
// carries become one here, and `simplify` then merges the equal ops of the joint body.
#include "common/rewriting.h"
#include "simplify/value_numbers.h"

#include <top/transforms/transforms.h>

#include <llvm/ADT/TypeSwitch.h>

#include <map>

namespace top::transforms {
namespace {

/// How many earlier ops with the same control each one is compared with, to keep the time linear.
constexpr size_t mostCandidates = 64;

/// A barrier is there to keep repeated work apart and late.
bool canMoveUp(Operation* op) {
  const auto visit = [](Operation* nested) {
    return isa<ir::BarrierOp>(nested) || isSizeOp(nested) ? mlir::WalkResult::interrupt()
                                                          : mlir::WalkResult::advance();
  };
  return mlir::isMemoryEffectFree(op) && !op->walk(visit).wasInterrupted();
}

/// Moves what `later` needs to before `earlier`, if it can all go there.
bool moveInputsUp(Operation* later, Operation* earlier) {
  llvm::SetVector<Operation*> needed;
  needed.insert(later);
  for (size_t i = 0; i < needed.size(); ++i) {
    if (!canMoveUp(needed[i])) return false;
    for (const Value input : inputsOf(needed[i])) {
      Operation* source = input.getDefiningOp();
      if (source == earlier) return false;
      if (source != nullptr && source->getBlock() == earlier->getBlock() &&
          earlier->isBeforeInBlock(source))
        needed.insert(source);
    }
  }
  SmallVector<Operation*> ops;
  for (Operation* op = earlier; op != later; op = op->getNextNode()) {
    // Any op may depend on a size, or on a check that keeps a loop from running for ever.
    if (isSizeOp(op) || (op != earlier && !mlir::isMemoryEffectFree(op))) return false;
    if (needed.contains(op)) ops.push_back(op);
  }
  for (Operation* op : ops) op->moveBefore(earlier);
  return true;
}

bool hasSiblings(Block& block) {
  int count = 0;
  for (Operation& op : block) {
    if (!isControlFlow(&op)) continue;
    if (++count > 1) return true;
    for (mlir::Region& region : op.getRegions())
      if (hasSiblings(region.front())) return true;
  }
  return false;
}

class Merger {
public:
  explicit Merger(ValueNumbers numbers) : numbers_(std::move(numbers)) {}

  bool visit(Block& block) {
    bool changed = false;
    std::map<Control, SmallVector<Candidate>> earlier;
    for (Operation& op : llvm::make_early_inc_range(block)) {
      if (!isControlFlow(&op)) continue;
      SmallVector<Candidate>& alike = earlier[controlOf(&op)];
      Candidate next{&op, workOf(&op)};
      if (mergeIntoAny(llvm::MutableArrayRef(alike).take_back(mostCandidates), next))
        changed = true;
      else
        alike.push_back(std::move(next));
    }
    for (Operation& op : block)
      if (isControlFlow(&op))
        for (mlir::Region& region : op.getRegions()) changed |= visit(region.front());
    return changed;
  }

private:
  /// Ops with the same control take the same steps, or the same branch.
  using Control = std::tuple<const void*, const void*, unsigned, unsigned>;

  /// What stands for the results of each of two ops.
  using Results = std::pair<Values, Values>;

  struct Candidate {
    Operation* op;
    llvm::DenseSet<unsigned> work;
  };

  Control controlOf(Operation* op) const {
    const void* name = op->getName().getAsOpaquePointer();
    if (auto scan = dyn_cast<ir::ScanOp>(op))
      return {name, ir::DimAttr::get(op->getContext(), scan.getLength()).getAsOpaquePointer(),
              scan.getReverse(), 0};
    const Value decides =
        isa<ir::WhileOp>(op) ? yieldedBy(op->getRegion(0).front())[0] : op->getOperand(0);
    return {name, nullptr, numbers_.at(decides), op->getNumRegions()};
  }

  /// The value numbers of the floating-point arithmetic inside `root`. Counters and layout ops are
  /// left out, since even unrelated loops have those in common.
  llvm::DenseSet<unsigned> workOf(Operation* root) const {
    llvm::DenseSet<unsigned> work;
    root->walk([&](Operation* op) {
      if (isa<ir::ElementwiseOp, ir::DotOp, ir::ConvolutionOp>(op) &&
          isControlFlow(op->getParentOp()) && is_inexact(typeOf(op->getResult(0)).getDtype()))
        work.insert(numbers_.at(op->getResult(0)));
    });
    return work;
  }

  bool mergeIntoAny(llvm::MutableArrayRef<Candidate> earlier, const Candidate& later) {
    for (Candidate& candidate : earlier) {
      const auto isShared = [&](unsigned number) { return candidate.work.contains(number); };
      if (llvm::none_of(later.work, isShared) || !moveInputsUp(later.op, candidate.op)) continue;
      candidate.op = merge(candidate.op, later.op);
      candidate.work.insert_range(later.work);
      return true;
    }
    return false;
  }

  /// Returns the joint op, which is where `first` was.
  Operation* merge(Operation* first, Operation* second) {
    Builder b(first->getLoc(), first);
    const Results joined =
        llvm::TypeSwitch<Operation*, Results>(first).Case<ir::ScanOp, ir::WhileOp, ir::CondOp>(
            [&](auto op) { return combine(b, op, cast<decltype(op)>(second)); });
    Operation* joint = first->getPrevNode();
    for (auto [op, results] : {std::pair{first, joined.first}, {second, joined.second}}) {
      inherit(op->getResults(), results);
      op->replaceAllUsesWith(results);
      op->erase();
    }
    return joint;
  }

  void inherit(ValueRange old, ValueRange values) {
    for (auto [before, value] : llvm::zip_equal(old, values)) {
      const unsigned number = numbers_.at(before);
      numbers_[value] = number;
    }
  }

  Values splice(Builder& b, Block& block, ValueRange arguments) {
    inherit(block.getArguments(), arguments);
    return spliceBlock(b, block, arguments);
  }

  /// The carries of a joint loop: the first loop's, then those of the second that equal none.
  struct Carries {
    size_t firstCount;
    Positions added;    ///< Among those of the second loop.
    Positions ofSecond; ///< Where each of the second loop's is.

    [[nodiscard]] Values joined(ValueRange first, ValueRange second) const {
      return join({first.take_front(firstCount), pick(second, added)});
    }
    [[nodiscard]] size_t size() const { return firstCount + added.size(); }
  };

  Carries carriesOf(ValueRange first, ValueRange second) const {
    Carries carries{.firstCount = first.size()};
    llvm::DenseMap<unsigned, unsigned> positions;
    for (auto [i, carry] : llvm::enumerate(first)) positions[numbers_.at(carry)] = i;
    for (auto [i, carry] : llvm::enumerate(second)) {
      const auto [at, isNew] = positions.try_emplace(numbers_.at(carry), carries.size());
      if (isNew) carries.added.push_back(i);
      carries.ofSecond.push_back(at->second);
    }
    return carries;
  }

  Results combine(Builder& b, ir::ScanOp first, ir::ScanOp second) {
    const Carries carries = carriesOf(first.getCarryArgs(), second.getCarryArgs());
    const auto split = [&](ValueRange values, size_t firstArrays) -> Results {
      const ValueRange state = takeFront(values, carries.size());
      const ValueRange arrays = takeFront(values, firstArrays);
      return {join({state.take_front(carries.firstCount), arrays}),
              join({pick(state, carries.ofSecond), values})};
    };
    const auto step = [&](ValueRange arguments) {
      const Results given = split(arguments, first.getXs().size());
      const Values one = splice(b, first.getBlock(), given.first);
      const Values other = splice(b, second.getBlock(), given.second);
      return join({carries.joined(one, other), ValueRange(one).drop_front(first.getNumCarries()),
                   ValueRange(other).drop_front(second.getNumCarries())});
    };
    return split(buildScan(b, carries.joined(first.getInits(), second.getInits()),
                           join({first.getXs(), second.getXs()}), first.getLength(),
                           first.getReverse(), step),
                 first.getYs().size());
  }

  Results combine(Builder& b, ir::WhileOp first, ir::WhileOp second) {
    const Carries carries =
        carriesOf(first.getBody().getArguments(), second.getBody().getArguments());
    const auto split = [&](ValueRange state) -> Results {
      return {state.take_front(carries.firstCount), pick(state, carries.ofSecond)};
    };
    const auto test = [&](ValueRange state) {
      return splice(b, first.getTest().front(), split(state).first);
    };
    const auto step = [&](ValueRange state) {
      const Values one = splice(b, first.getBody().front(), split(state).first);
      return carries.joined(one, splice(b, second.getBody().front(), split(state).second));
    };
    return split(buildWhile(b, carries.joined(first.getInits(), second.getInits()), test, step));
  }

  Results combine(Builder& b, ir::CondOp first, ir::CondOp second) {
    const ValueRange results = buildCond(b, first, first.getIndex(), [&](Block& branch) {
      const Values one = splice(b, branch, {});
      return join(
          {one, splice(b, second->getRegion(branch.getParent()->getRegionNumber()).front(), {})});
    });
    return {results.take_front(first.getNumResults()), results.drop_front(first.getNumResults())};
  }

  ValueNumbers numbers_;
};

} // namespace

void mergeLoops(FuncOp function) {
  if (!hasSiblings(function.front())) return;
  std::optional<ValueNumbers> numbers = numberValues(function);
  if (numbers && Merger(std::move(*numbers)).visit(function.front())) simplify(function);
}

} // namespace top::transforms

// Sweeps a function from top to bottom, rewriting each op and then merging it with an equal one
// that is in scope. Operands are therefore always in their simplest form when a rule sees them.
#include "simplify/rules.h"

#include <top/ir/sizes.h>
#include <top/transforms/transforms.h>

#include <llvm/ADT/ScopedHashTable.h>

namespace top::transforms {
namespace {

using mlir::Operation;
using mlir::OperationEquivalence;

// These bounds keep the time linear. Reaching one only leaves some simplification undone.
constexpr int maxRewritesPerOp = 64;
constexpr int maxSweeps = 6;

struct Equivalence : llvm::DenseMapInfo<Operation*> {
  static unsigned getHashValue(const Operation* key) {
    auto* op = const_cast<Operation*>(key);
    llvm::hash_code hash = OperationEquivalence::computeHash(
        op, OperationEquivalence::directHashValue, OperationEquivalence::ignoreHashValue,
        OperationEquivalence::IgnoreLocations);
    // Many loops and branches may differ only in what they capture.
    for (mlir::Region& region : op->getRegions())
      for (Operation& inner : region.front())
        for (mlir::Value operand : inner.getOperands())
          hash = llvm::hash_combine(hash, inner.getName(),
                                    operand.getParentRegion() == &region ? nullptr : operand);
    return hash;
  }
  static bool isEqual(const Operation* a, const Operation* b) {
    if (a == b) return true;
    for (Operation* marker : {getEmptyKey(), getTombstoneKey()})
      if (a == marker || b == marker) return false;
    return OperationEquivalence::isEquivalentTo(const_cast<Operation*>(a),
                                                const_cast<Operation*>(b),
                                                OperationEquivalence::IgnoreLocations);
  }
};

/// A place in a block that stays valid as the op after it is replaced.
class Mark {
public:
  explicit Mark(Operation* op) : block_(op->getBlock()), previous_(op->getPrevNode()) {}
  [[nodiscard]] Operation* next() const {
    return previous_ != nullptr ? previous_->getNextNode() : &block_->front();
  }

private:
  mlir::Block* block_;
  Operation* previous_;
};

class Sweep {
public:
  explicit Sweep(mlir::func::FuncOp function)
      : builder_(function.getLoc(), function.getContext()) {}

  /// Returns whether it changed some body after passing over it.
  bool run(mlir::Block& block) {
    visit(block);
    return stale_;
  }

private:
  using Table = llvm::ScopedHashTable<Operation*, Operation*, Equivalence>;

  ir::Builder& before(Operation* op) {
    builder_.setInsertionPoint(op);
    builder_.setLoc(op->getLoc());
    return builder_;
  }

  void visit(mlir::Block& block) {
    const Table::ScopeTy scope(available_);
    for (Operation* op = &block.front(); op != &block.back();) {
      const Mark start(op);
      Operation* next = op->getNextNode();
      if (!ir::has<ir::trait::ControlFlow>(op)) {
        // A scalar body may not use the values around it.
        for (mlir::Region& region : op->getRegions())
          Sweep(op->getParentOfType<mlir::func::FuncOp>()).run(region.front());
        settle(op, next);
      } else if (dissolveControlFlow(before(op), op)) {
        next = start.next();
      } else {
        visitControlFlow(op);
      }
      op = next;
    }
  }

  void visitControlFlow(Operation* op) {
    const Mark start(op);
    forwardArguments(before(op), op);
    settle(start.next(), op);
    for (mlir::Region& region : op->getRegions()) visit(region.front());

    const Mark middle(op);
    hoistInvariants(op);
    settle(middle.next(), op);

    const Mark end(op);
    stale_ |= forwardArguments(before(op), op);
    forwardResults(before(op), op);
    settle(end.next(), op->getNextNode());
  }

  /// Simplifies the ops from `first` up to `end`, and those that this makes, but not their regions.
  void settle(Operation* first, Operation* end) {
    int64_t fuel = maxRewritesPerOp * std::distance(first->getIterator(), end->getIterator());
    for (Operation* op = first; op != end;) {
      const Mark mark(op);
      if (fuel > 0 && rewrite(op)) {
        --fuel;
        op = mark.next();
      } else {
        merge(std::exchange(op, op->getNextNode()));
      }
    }
  }

  bool rewrite(Operation* op) {
    if (llvm::isa<ir::BarrierOp>(op) || ir::has<ir::trait::ControlFlow>(op) ||
        !mlir::isMemoryEffectFree(op))
      return false;
    ir::Values replacements = replacementsFor(op);
    if (replacements.empty()) return false;
    op->replaceAllUsesWith(replacements);
    op->erase();
    return true;
  }

  ir::Values replacementsFor(Operation* op) {
    if (auto pop = llvm::dyn_cast<ir::PopOp>(op)) {
      if (auto push = pop.getStack().getDefiningOp<ir::PushOp>())
        return {push.getStack(), push.getElement()};
      if (pop.getStack().getDefiningOp<ir::EmptyStackOp>())
        return {pop.getStack(), before(op).zeros(pop.getElement().getType())};
      return {};
    }
    if (op->getNumResults() > 1 && llvm::all_of(op->getResults(), isEmpty))
      return llvm::map_to_vector<6>(op->getResultTypes(), [&](mlir::Type type) -> mlir::Value {
        return before(op).zeros(type);
      });
    if (op->getNumResults() != 1 || !llvm::isa<ir::ArrayType>(op->getResult(0).getType()))
      return {};

    for (const auto rule :
         {simplifyEmpty, simplifyLayout, simplifyArithmetic, simplifyIndexing, foldConstants})
      if (const mlir::Value value = rule(before(op), op)) return {value};
    return {};
  }

  void merge(Operation* op) {
    // Merging two barriers would share the work that they are there to repeat.
    if (llvm::isa<ir::BarrierOp>(op) || !mlir::isMemoryEffectFree(op)) return;
    if (Operation* equal = available_.lookup(op)) {
      op->replaceAllUsesWith(equal);
      op->erase();
    } else {
      available_.insert(op, op);
    }
  }

  ir::Builder builder_;
  Table available_;
  bool stale_ = false;
};

} // namespace

void simplify(mlir::func::FuncOp function) {
  if (function.isExternal()) return;
  ir::pruneSizeOps(function);
  removeDeadCode(function);
  for (int sweep = 0; sweep < maxSweeps; ++sweep) {
    const bool stale = Sweep(function).run(function.front());
    const bool trimmed = removeDeadCode(function);
    if (!ir::pruneSizeOps(function) && !trimmed && !stale) break;
  }
}

} // namespace top::transforms

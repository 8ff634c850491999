// Finds the values that results and effects depend on, and removes the rest. Everything starts out
// dead, so carries that only feed each other go too.
#include "simplify/rules.h"

#include <llvm/ADT/BitVector.h>

namespace top::transforms {
namespace {

using mlir::Operation;
using mlir::Value;

Value yielded(mlir::Region& region, unsigned index) {
  return region.front().getTerminator()->getOperand(index);
}

unsigned carryCount(Operation* op) {
  if (auto scan = llvm::dyn_cast<ir::ScanOp>(op)) return scan.getNumCarries();
  return llvm::isa<ir::WhileOp>(op) ? op->getNumResults() : 0;
}

class Liveness {
public:
  explicit Liveness(mlir::func::FuncOp function) {
    function.getBody().walk([&](Operation* op) {
      const bool hasEffect = op->getNumRegions() == 0 && !mlir::isMemoryEffectFree(op);
      if (hasEffect || llvm::isa<mlir::func::ReturnOp>(op)) mark(op);
    });
    while (!pending_.empty()) propagate(pending_.pop_back_val());
  }

  [[nodiscard]] bool isLive(Value value) const { return values_.contains(value); }
  [[nodiscard]] bool isLive(Operation* op) const { return ops_.contains(op); }

private:
  void mark(Value value) {
    if (values_.insert(value).second) pending_.push_back(value);
  }

  void mark(Operation* op) {
    if (llvm::isa<mlir::func::FuncOp>(op) || !ops_.insert(op).second) return;
    mark(op->getParentOp());
    if (auto loop = llvm::dyn_cast<ir::WhileOp>(op)) {
      mark(yielded(loop.getTest(), 0));
    } else if (!llvm::isa<ir::ScanOp>(op)) {
      for (const Value operand : op->getOperands()) mark(operand);
    }
    if (ir::has<ir::trait::ControlFlow>(op)) return;
    for (mlir::Region& region : op->getRegions()) mark(region.front().getTerminator());
  }

  /// A carry lives or dies in all of its places at once.
  void markCarry(Operation* loop, unsigned index) {
    mark(loop->getOperand(index));
    mark(loop->getResult(index));
    mark(yielded(loop->getRegions().back(), index));
    for (mlir::Region& region : loop->getRegions()) mark(region.getArgument(index));
  }

  void propagate(Value value) {
    if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(value)) {
      Operation* op = argument.getOwner()->getParentOp();
      const unsigned index = argument.getArgNumber();
      if (index < carryCount(op)) markCarry(op, index);
      if (llvm::isa<ir::ScanOp>(op)) mark(op->getOperand(index));
      return;
    }
    Operation* op = value.getDefiningOp();
    const unsigned index = llvm::cast<mlir::OpResult>(value).getResultNumber();
    mark(op);
    if (index < carryCount(op)) {
      markCarry(op, index);
    } else if (ir::has<ir::trait::ControlFlow>(op)) {
      for (mlir::Region& region : op->getRegions()) mark(yielded(region, index));
    }
  }

  llvm::DenseSet<Value> values_;
  llvm::DenseSet<Operation*> ops_;
  llvm::SmallVector<Value> pending_;
};

template <class Range>
llvm::BitVector deadAmong(const Range& values, const Liveness& liveness) {
  llvm::BitVector dead;
  for (const Value value : values) dead.push_back(!liveness.isLive(value));
  return dead;
}

class Remover {
public:
  explicit Remover(const Liveness& liveness) : liveness_(liveness) {}

  // Users go before what they use, so a dead value has no uses left when its turn comes. Values
  // that are made here are never looked up, since all that remains to visit is older.
  void sweep(mlir::Block& block) {
    for (Operation* next = block.back().getPrevNode(); next != nullptr;) {
      Operation* op = std::exchange(next, next->getPrevNode());
      if (!liveness_.isLive(op)) {
        op->erase();
      } else if (ir::has<ir::trait::ControlFlow>(op)) {
        trim(op);
      } else {
        for (mlir::Region& region : op->getRegions()) sweep(region.front());
      }
    }
  }

  [[nodiscard]] bool trimmedAny() const { return trimmedAny_; }

private:
  void trim(Operation* op) {
    const bool isCond = llvm::isa<ir::CondOp>(op);
    const llvm::BitVector deadResults = deadAmong(op->getResults(), liveness_);
    const llvm::BitVector deadArguments = deadAmong(op->getRegion(0).getArguments(), liveness_);
    for (mlir::Region& region : op->getRegions()) {
      mlir::Block& block = region.front();
      if (isCond || &region == &op->getRegions().back())
        block.getTerminator()->eraseOperands(deadResults);
      sweep(block);
      block.eraseArguments(deadArguments);
    }
    if (deadResults.none() && deadArguments.none()) return;

    trimmedAny_ = true;
    if (!isCond) op->eraseOperands(deadArguments);
    if (auto scan = llvm::dyn_cast<ir::ScanOp>(op)) {
      llvm::BitVector deadCarries = deadResults;
      deadCarries.resize(scan.getNumCarries());
      scan.setNumCarries(deadCarries.size() - deadCarries.count());
    }
    mlir::IRRewriter(op->getContext()).eraseOpResults(op, deadResults);
  }

  const Liveness& liveness_;
  bool trimmedAny_ = false;
};

} // namespace

bool removeDeadCode(mlir::func::FuncOp function) {
  const Liveness liveness(function);
  Remover remover(liveness);
  remover.sweep(function.front());
  return remover.trimmedAny();
}

} // namespace top::transforms

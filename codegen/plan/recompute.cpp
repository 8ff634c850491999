#include "plan/recompute.h"

#include "kernel/kernel.h"
#include "plan/forms.h"

#include <top/ir/builder.h>
#include <top/ir/placement.h>

namespace top::codegen {
namespace {

using mlir::Operation;
using mlir::Value;

double bytesOf(Value value) {
  auto array = llvm::dyn_cast<ir::ArrayType>(value.getType());
  return array ? estimate(byte_count(array.getSpec())) : 0;
}

/// Time is counted in the bytes that the block has had to store so far.
class Recomputer {
public:
  Recomputer(mlir::Block& block, const Machine& machine)
      : block_(block), least_(estimate(2 * machine.l1Bytes)), far_(estimate(2 * machine.l2Bytes)),
        mostCost_(machine.lateRecomputeCost) {
    double now = 0;
    for (Operation& op : block) {
      times_[&op] = now;
      if (ir::has<ir::trait::Fusible>(&op)) continue;
      for (const Value result : op.getResults()) now += bytesOf(result);
    }
  }

  void run() {
    for (Operation* op : llvm::to_vector(llvm::make_pointer_range(block_.without_terminator()))) {
      if (!isRepeatable(op) || llvm::isa<ir::BroadcastOp>(op) || bytesOf(op->getResult(0)) < least_)
        continue;
      Value value = op->getResult(0);
      Operation* first = firstLateUser(value);
      if (first == nullptr) continue;
      Recipe recipe{.user = first};
      add(op, recipe);
      if (recipe.cost > mostCost_ || recipe.keptBytes >= bytesOf(value)) continue;
      const Value copy = repeat(recipe);
      value.replaceUsesWithIf(copy, [&](mlir::OpOperand& use) {
        return !block_.findAncestorOpInBlock(*use.getOwner())->isBeforeInBlock(first);
      });
    }
  }

private:
  /// The ops to repeat for `user`, and the memory that then stays in use for longer.
  struct Recipe {
    Operation* user;
    llvm::SmallSetVector<Operation*, 16> ops;
    llvm::SmallPtrSet<Value, 8> sources;
    int64_t cost = 0;
    double keptBytes = 0;
  };

  static bool isRepeatable(Operation* op) {
    return ir::has<ir::trait::Pointwise>(op) || ir::has<ir::trait::View>(op);
  }

  [[nodiscard]] llvm::SmallVector<Operation*> usersOf(Value value) const {
    auto users = llvm::map_to_vector(
        value.getUsers(), [&](Operation* user) { return block_.findAncestorOpInBlock(*user); });
    llvm::sort(users, [](Operation* a, Operation* b) { return a->isBeforeInBlock(b); });
    return users;
  }

  /// The first user after a long time without any, or null. A result has to be stored in any case.
  [[nodiscard]] Operation* firstLateUser(Value value) const {
    const llvm::SmallVector<Operation*> users = usersOf(value);
    if (users.empty() || users.back() == block_.getTerminator()) return nullptr;
    double before = times_.lookup(value.getDefiningOp());
    for (Operation* user : users)
      if (times_.lookup(user) - std::exchange(before, times_.lookup(user)) >=
          std::max(far_, 2 * bytesOf(value)))
        return user;
    return nullptr;
  }

  [[nodiscard]] bool isKeptUntil(Value value, Operation* user) const {
    if (value.getParentBlock() != &block_ || value.getDefiningOp<ir::ConstantOp>()) return true;
    if (llvm::isa<mlir::BlockArgument>(value))
      return llvm::isa<mlir::func::FuncOp>(block_.getParentOp()) && !isDonated(value);
    return llvm::any_of(value.getUsers(), [&](Operation* other) {
      return times_.lookup(block_.findAncestorOpInBlock(*other)) + far_ > times_.lookup(user);
    });
  }

  static bool isDonated(Value value) {
    const auto argument = llvm::cast<mlir::BlockArgument>(value);
    return llvm::cast<mlir::func::FuncOp>(argument.getOwner()->getParentOp())
               .getArgAttr(argument.getArgNumber(), ir::donateAttribute) != nullptr;
  }

  /// The copy of `value` that an earlier recipe has made shortly before `user`, or null.
  [[nodiscard]] Value copyFor(Value value, Operation* user) const {
    const Value copy = copies_.lookup(value);
    return copy && std::abs(times_.lookup(user) - times_.lookup(copy.getDefiningOp())) < far_ &&
                   copy.getDefiningOp()->isBeforeInBlock(user)
               ? copy
               : Value();
  }

  void add(Operation* op, Recipe& recipe) const {
    if (recipe.cost > mostCost_ || recipe.ops.contains(op)) return;
    auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op);
    recipe.cost +=
        elementwise
            ? ir::infoOf(elementwise.getKind()).costIn(storageDtype(op->getOperands().back()))
            : 1;
    for (const Value operand : op->getOperands()) {
      Operation* source = operand.getDefiningOp();
      if (copyFor(operand, recipe.user)) continue;
      // A broadcast is never stored, and a narrower array is worth keeping in place of a wide one.
      if (llvm::isa_and_present<ir::BroadcastOp>(source))
        keep(source->getOperand(0), recipe);
      else if (isKeptUntil(operand, recipe.user) || source == nullptr || !isRepeatable(source) ||
               bytesOf(operand) < bytesOf(op->getResult(0)))
        keep(operand, recipe);
      else
        add(source, recipe);
    }
    recipe.ops.insert(op);
  }

  void keep(Value value, Recipe& recipe) const {
    if (!isKeptUntil(value, recipe.user) && recipe.sources.insert(value).second)
      recipe.keptBytes += bytesOf(value);
  }

  Value repeat(const Recipe& recipe) {
    mlir::OpBuilder builder(recipe.user);
    mlir::IRMapping mapping;
    Value copy;
    for (Operation* op : recipe.ops) {
      for (const Value operand : op->getOperands())
        if (const Value earlier = copyFor(operand, recipe.user)) mapping.map(operand, earlier);
      copy = builder.clone(*op, mapping)->getResult(0);
      const double now = times_.lookup(recipe.user);
      times_[copy.getDefiningOp()] = now;
      copies_[op->getResult(0)] = copy;
    }
    return copy;
  }

  mlir::Block& block_;
  double least_, far_;
  int64_t mostCost_;
  llvm::DenseMap<Operation*, double> times_;
  llvm::DenseMap<Value, Value> copies_;
};

} // namespace

void recompute(mlir::func::FuncOp function, const Machine& machine) {
  function.walk([&](mlir::Block* block) { Recomputer(*block, machine).run(); });
  eraseUnused(function);
}

} // namespace top::codegen

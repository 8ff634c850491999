// Takes out of `scan`, `while` and `cond` the values that do not depend on them.
#include "simplify/rules.h"

#include <top/ir/sizes.h>

#include <mlir/Transforms/RegionUtils.h>

namespace top::transforms {
namespace {

using ir::Builder;
using mlir::Operation;
using mlir::Value;

/// Redirects the uses of `from`, and returns whether it had any.
bool forward(Value from, Value to) {
  if (from == to || from.use_empty()) return false;
  from.replaceAllUsesWith(to);
  return true;
}

bool isOutside(Value value, Operation* op) {
  return !op->isAncestor(value.getParentRegion()->getParentOp());
}

mlir::OperandRange yieldedBy(mlir::Region& region) {
  return region.front().getTerminator()->getOperands();
}

/// Moves the ops of `region` to just before its op, and returns what it yields.
ir::Values splice(mlir::Region& region, mlir::ValueRange arguments) {
  Operation* op = region.getParentOp();
  mlir::Block& block = region.front();
  ir::renameDefinedSizes(block);
  for (auto [argument, value] : llvm::zip_equal(block.getArguments(), arguments))
    argument.replaceAllUsesWith(value);
  op->getBlock()->getOperations().splice(op->getIterator(), block.getOperations(), block.begin(),
                                         std::prev(block.end()));
  return yieldedBy(region);
}

std::optional<ir::Values> dissolveScan(Builder& builder, ir::ScanOp scan) {
  ir::Values values(scan.getInits());
  if (scan.getLength() == 0) {
    for (const Value y : scan.getYs()) values.push_back(builder.zeros(y.getType()));
    return values;
  }
  if (scan.getLength() != 1) return std::nullopt;
  for (const Value x : scan.getXs())
    values.push_back(builder.reshape(x, ir::typeOf(x).getShape().drop_front()));
  values = splice(scan.getBody(), values);
  for (size_t i = scan.getNumCarries(); i < values.size(); ++i)
    values[i] = builder.reshape(values[i], ir::typeOf(scan.getResult(i)).getShape());
  return values;
}

std::optional<ir::Values> dissolveCond(ir::CondOp cond) {
  const auto count = static_cast<double>(cond.getBranches().size());
  const std::optional<double> index = count == 1 ? 0 : knownNumber(cond.getIndex());
  if (!index) return std::nullopt;
  const double branch = *index >= 0 && *index < count ? *index : count - 1;
  return splice(cond.getBranches()[static_cast<size_t>(branch)], {});
}

std::optional<ir::Values> dissolveWhile(ir::WhileOp loop) {
  if (knownNumber(yieldedBy(loop.getTest())[0]) != 0.0) return std::nullopt;
  splice(loop.getTest(), loop.getInits()); // For its effects.
  return ir::Values(loop.getInits());
}

bool forwardCarries(Operation* loop, unsigned count) {
  mlir::Region& body = loop->getRegions().back();
  bool changed = false;
  llvm::SmallDenseMap<std::pair<Value, Value>, unsigned> firstWith;
  for (unsigned i = 0; i < count; ++i) {
    const Value init = loop->getOperand(i);
    const Value next = yieldedBy(body)[i];
    const bool isInvariant = next == body.getArgument(i) || next == init || isEmpty(init);
    const unsigned twin = firstWith.try_emplace({init, next}, i).first->second;
    for (mlir::Region& region : loop->getRegions())
      changed |= forward(region.getArgument(i), isInvariant ? init : region.getArgument(twin));
    forward(loop->getResult(i), isInvariant ? init : loop->getResult(twin));
  }
  return changed;
}

/// The slice of `x` along its first axis, if all are the same.
Value commonSlice(Builder& builder, Value x) {
  auto broadcast = x.getDefiningOp<ir::BroadcastOp>();
  if (!broadcast) return {};
  Shape kept;
  ir::Axes axes;
  for (auto [size, axis] :
       llvm::zip(ir::typeOf(broadcast.getInput()).getShape(), broadcast.getAxes())) {
    if (axis == 0 && size != 1) return {};
    if (axis == 0) continue;
    kept.push_back(size);
    axes.push_back(axis - 1);
  }
  return builder.broadcast(builder.reshape(broadcast.getInput(), kept),
                           ir::typeOf(x).getShape().drop_front(), axes);
}

bool forwardSlices(Builder& builder, ir::ScanOp scan) {
  bool changed = false;
  llvm::SmallDenseMap<Value, Value> sliceOf;
  for (auto [x, slice] : llvm::zip(scan.getXs(), scan.getSliceArgs())) {
    if (slice.use_empty()) continue;
    const Value common = commonSlice(builder, x);
    changed |= forward(slice, common ? common : sliceOf.try_emplace(x, slice).first->second);
  }
  return changed;
}

void forwardYs(Builder& builder, ir::ScanOp scan) {
  llvm::SmallDenseMap<Value, Value> stackOf;
  for (auto [slice, x] : llvm::zip(scan.getSliceArgs(), scan.getXs())) stackOf[slice] = x;
  for (auto [y, value] :
       llvm::zip(scan.getYs(), scan.getYielded().drop_front(scan.getNumCarries()))) {
    if (y.use_empty()) continue;
    auto broadcast = value.getDefiningOp<ir::BroadcastOp>();
    const ir::ShapeRef shape = ir::typeOf(y).getShape();
    if (isEmpty(y)) {
      forward(y, builder.zeros(y.getType()));
    } else if (isOutside(value, scan)) {
      forward(y, builder.broadcastTo(value, shape));
    } else if (broadcast && isOutside(broadcast.getInput(), scan)) {
      forward(y, builder.broadcastTo(builder.clone(*broadcast)->getResult(0), shape));
    } else {
      forward(y, stackOf.try_emplace(value, y).first->second);
    }
  }
}

void forwardCondResults(ir::CondOp cond) {
  std::map<std::vector<const void*>, Value> resultOf;
  for (mlir::OpResult result : cond.getResults()) {
    std::vector<const void*> values;
    for (mlir::Region& branch : cond.getBranches())
      values.push_back(yieldedBy(branch)[result.getResultNumber()].getAsOpaquePointer());
    const Value first = Value::getFromOpaquePointer(values[0]);
    if (llvm::all_equal(values) && isOutside(first, cond)) {
      forward(result, first);
    } else {
      forward(result, resultOf.try_emplace(values, result).first->second);
    }
  }
}

/// Moves ops out of one block of a loop. An array that is much larger than what it is made from
/// stays, since inside it is fused into its users and outside it would be stored.
class Hoister {
public:
  Hoister(Operation* loop, mlir::Block& block) : loop_(loop), block_(block), local_(block) {}

  void run() {
    // A call may bring a size from data with it.
    for (mlir::func::CallOp call : block_.getOps<mlir::func::CallOp>())
      if (!llvm::all_of(ir::symbolsIn(call.getResultTypes()), [&](Dim symbol) {
            return llvm::is_contained(ir::symbolsIn(call.getOperandTypes()), symbol);
          }))
        return;
    for (Operation& op : llvm::make_early_inc_range(block_.without_terminator())) {
      const llvm::SetVector<Value> inputs = inputsOf(&op);
      const bool isInvariant = llvm::all_of(inputs, [&](Value input) {
        return input.getParentBlock() != &block_ || staying_.contains(input);
      });
      if (!isInvariant || !isSafeToRunEarly(&op) || local_.occurIn(&op)) continue;
      Dim sources = 0;
      Dim largest = 0;
      for (const Value input : inputs) {
        const Dim size = storageOf(input);
        sources += size;
        if (!(size <= largest)) largest = size;
      }
      if (isWorthMaterializing(&op, sources)) {
        hoist(&op);
      } else {
        staying_[op.getResult(0)] = largest;
      }
    }
  }

private:
  static llvm::SetVector<Value> inputsOf(Operation* op) {
    llvm::SetVector<Value> inputs(op->operand_begin(), op->operand_end());
    mlir::getUsedValuesDefinedAbove(op->getRegions(), inputs);
    return inputs;
  }

  /// The loop may run no times, so the op must be sure to end, and unable to fail.
  static bool isSafeToRunEarly(Operation* op) {
    const auto result = op->walk([](Operation* inner) {
      return ir::has<ir::trait::NoSpeculation>(inner) || llvm::isa<mlir::func::CallOp>(inner)
                 ? mlir::WalkResult::interrupt()
                 : mlir::WalkResult::advance();
    });
    return !result.wasInterrupted();
  }

  static bool isWorthMaterializing(Operation* op, Dim sources) {
    if (llvm::isa<ir::BroadcastOp, ir::IotaOp, ir::WindowsOp>(op)) return false;
    if (!ir::has<ir::trait::Fusible>(op)) return true;
    const Dim size = ir::typeOf(op->getResult(0)).getNumElements();
    return size <= 2 * sources + smallArray;
  }

  Dim storageOf(Value value) const {
    if (const auto found = staying_.find(value); found != staying_.end()) return found->second;
    if (auto broadcast = value.getDefiningOp<ir::BroadcastOp>()) value = broadcast.getInput();
    auto type = llvm::dyn_cast<ir::ArrayType>(value.getType());
    return type && !value.getDefiningOp<ir::IotaOp>() ? type.getNumElements() : 0;
  }

  /// Moves `root`, after the ops that it needs from among those that were staying.
  void hoist(Operation* root) {
    llvm::SmallVector<Operation*> stack{root};
    while (!stack.empty()) {
      Operation* op = stack.back();
      const size_t height = stack.size();
      if (op->getBlock() == &block_) {
        for (Value input : inputsOf(op))
          if (input.getParentBlock() == &block_) stack.push_back(input.getDefiningOp());
        if (stack.size() > height) continue;
        op->moveBefore(loop_);
      }
      stack.pop_back();
    }
  }

  static constexpr int64_t smallArray = 4096;

  Operation* loop_;
  mlir::Block& block_;
  ir::DataSizes local_;
  /// The invariant values that were not worth moving, with the size of what they are made from.
  llvm::DenseMap<Value, Dim> staying_;
};

} // namespace

bool dissolveControlFlow(Builder& builder, Operation* op) {
  const std::optional<ir::Values> results =
      llvm::TypeSwitch<Operation*, std::optional<ir::Values>>(op)
          .Case([&](ir::ScanOp scan) { return dissolveScan(builder, scan); })
          .Case([](ir::CondOp cond) { return dissolveCond(cond); })
          .Case([](ir::WhileOp loop) { return dissolveWhile(loop); });
  if (!results) return false;
  op->replaceAllUsesWith(*results);
  op->erase();
  return true;
}

bool forwardArguments(Builder& builder, Operation* op) {
  if (llvm::isa<ir::WhileOp>(op)) return forwardCarries(op, op->getNumResults());
  auto scan = llvm::dyn_cast<ir::ScanOp>(op);
  if (!scan) return false;
  const bool changed = forwardCarries(op, scan.getNumCarries());
  return forwardSlices(builder, scan) || changed;
}

void forwardResults(Builder& builder, Operation* op) {
  if (auto scan = llvm::dyn_cast<ir::ScanOp>(op)) forwardYs(builder, scan);
  if (auto cond = llvm::dyn_cast<ir::CondOp>(op)) forwardCondResults(cond);
}

void hoistInvariants(Operation* op) {
  for (mlir::Region& region : op->getRegions()) {
    if (!llvm::isa<ir::CondOp>(op)) {
      Hoister(op, region.front()).run();
      continue;
    }
    // A branch may not run, so only what is free leaves it.
    for (auto constant : llvm::make_early_inc_range(region.getOps<ir::ConstantOp>()))
      constant->moveBefore(op);
  }
}

} // namespace top::transforms

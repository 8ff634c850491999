// The first half of fusion: which values to compute once, and which wherever they are read.
// Materialising is the cheaper mistake, since grouping often keeps a materialised value in
// registers or in one tile after all. So only a value that is cheaper to compute than to load is
// computed twice.
#include "plan/materialize.h"

#include "kernel/elements.h"
#include "kernel/nests.h"
#include "plan/updates.h"

#include <top/ir/quantized.h>

#include <mlir/IR/Iterators.h>

namespace top::codegen {
namespace {

/// Bounds on one expression. They keep recursion shallow and compile time linear.
constexpr int mostDepth = 40, mostSize = 300;
constexpr size_t mostSources = 16;
/// Where sums over an expression stop, since they count shared parts again.
constexpr int unbounded = 1 << 20;
/// Each multiplies the coefficients of an index, and may add divisions to it.
constexpr int mostRegroupings = 3;

double bytesOf(mlir::Value array) {
  return estimate(product(storageShape(array))) *
         static_cast<double>(itemsize(storageDtype(array)));
}

/// How a value is read, looking through views.
struct Demand {
  int readers = 0;
  bool repeated = false; ///< One reader takes an element many times.
  bool captured = false; ///< By a loop or a branch.
  bool inMemory = false;
};

/// Of a large value of which a loop's step reads only a few windows.
struct Windows {
  double elements = 0;
  int count = 0;
  int depth = 0; ///< The most ops between the value and a window.
};

bool takesWindows(mlir::OpOperand& use) {
  return use.getOperandNumber() == 0 &&
         llvm::isa<ir::SliceOp, ir::DynamicSliceOp, ir::GatherOp>(use.getOwner());
}

bool isPlainBitcast(mlir::Operation* op) {
  return llvm::isa<ir::BitcastOp>(op) && dtypes::bits(storageDtype(op->getOperand(0))) ==
                                             dtypes::bits(storageDtype(op->getResult(0)));
}

double elementsOf(mlir::Value array) { return estimate(ir::typeOf(array).getNumElements()); }

/// What computing one element on the spot takes.
struct Expression {
  int cost = 0, depth = 0, size = 0;
  int regroupings = 0; ///< The most reshapes that split or join axes on one path.
  llvm::SmallSetVector<mlir::Value, 4> sources;
};

bool readsRepeatedly(mlir::OpOperand& use) {
  mlir::Operation* user = use.getOwner();
  const unsigned position = use.getOperandNumber();
  if (llvm::isa<ir::BroadcastOp, ir::WindowsOp>(user))
    return bytesOf(user->getResult(0)) > bytesOf(use.get());
  if (llvm::isa<ir::GatherOp>(user))
    return position == 0 && bytesOf(user->getResult(0)) > bytesOf(use.get());
  if (llvm::isa<ir::PadOp, ir::DynamicSliceOp>(user)) return position > 0;
  if (llvm::isa<ir::DynamicUpdateSliceOp>(user)) return position > 1;
  return llvm::isa<ir::DotOp, ir::SortOp>(user);
}

int costOf(mlir::Operation* op) {
  if (auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op))
    return ir::infoOf(elementwise.getKind()).costIn(storageDtype(op->getOperands().back()));
  if (llvm::isa<ir::PadOp, ir::GatherOp, ir::ReducePrecisionOp>(op)) return 2;
  return llvm::isa<ir::ConvertOp, ir::IotaOp>(op) ? 1 : 0;
}

class Chooser {
public:
  Chooser(mlir::func::FuncOp function, const Machine& machine) : machine_(machine) {
    function.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([&](mlir::Operation* op) {
      if (loopAround(op) != nullptr) findWindows(op);
    });
  }

  void visit(mlir::Block& block) {
    materialized.insert_range(block.getArguments());
    for (mlir::Operation& op : llvm::reverse(block))
      if (isInlinable(&op)) demands_[op.getResult(0)] = demandFor(op.getResult(0));
    for (mlir::Operation& op : block) {
      if (isInlinable(&op) || isReadInWindows(&op)) {
        choose(&op);
        continue;
      }
      materialized.insert_range(op.getResults());
      if (ir::has<ir::trait::RunsOnHost>(&op))
        for (mlir::Region& region : op.getRegions()) visit(region.front());
      protectUpdate(&op);
    }
  }

  llvm::DenseSet<mlir::Value> materialized;

private:
  [[nodiscard]] bool isFree(mlir::Operation* op) const {
    if (ir::has<ir::trait::View>(op)) return true;
    // A GPU has time to spare for widening what it loads, and its products want narrow operands.
    if (machine_.gpu)
      return llvm::isa<ir::ConvertOp>(op) && bytesOf(op->getResult(0)) > bytesOf(op->getOperand(0));
    return llvm::isa<ir::ConvertOp>(op) && op->hasOneUse() &&
           op->user_begin()->hasAttr(wordsAttribute);
  }

  [[nodiscard]] bool isReadInWindows(mlir::Operation* op) const {
    return op->getNumResults() == 1 && windows_.contains(op->getResult(0));
  }

  /// Notes a value that is better computed in each of its windows than once in full. Each window
  /// gets its own copy of the code, so that is only for ops as simple as a choice.
  void findWindows(mlir::Operation* op) {
    constexpr int mostWindows = 256, mostCost = 2;
    if (!canReadThrough(op) && !(ir::has<ir::trait::Pointwise>(op) && costOf(op) <= mostCost))
      return;
    const mlir::Value value = op->getResult(0);
    Windows all;
    for (mlir::OpOperand& use : value.getUses()) {
      mlir::Operation* user = use.getOwner();
      Windows some;
      if (takesWindows(use))
        some = {.elements = elementsOf(user->getResult(0)), .count = 1};
      else if (isReadInWindows(user) && (use.getOperandNumber() == 0 || !canReadThrough(user)))
        some = windows_.at(user->getResult(0));
      if (some.count == 0 || loopAround(user) != loopAround(op)) return;
      all = {all.elements + some.elements, all.count + some.count,
             std::max(all.depth, some.depth + 1)};
    }
    // Paths that meet again read the same windows, so the sums may be far too high.
    if (all.count <= mostWindows && all.depth <= mostDepth &&
        isSmallPart(all.elements / all.count, value) && all.elements <= elementsOf(value))
      windows_[value] = all;
  }

  /// Whether the op takes a small part of an array that a later step may overwrite. Its readers
  /// then need not all come before that step.
  bool outlivesSource(mlir::Operation* op, const Expression& expression) {
    if (op->getNumOperands() == 0 || !takesWindows(op->getOpOperand(0))) return false;
    return llvm::any_of(expression.sources, [&](mlir::Value source) {
      if (!isSmallPart(elementsOf(op->getResult(0)), source)) return false;
      const auto [known, isNew] = overwritten_.try_emplace(source);
      if (isNew) known->second = mayBeOverwritten(source);
      return known->second;
    });
  }

  /// Whether the value is wanted in memory under another shape or dtype.
  [[nodiscard]] bool leadsToMemory(mlir::Value value) const {
    return llvm::any_of(value.getUsers(), [&](mlir::Operation* user) {
      return (llvm::isa<ir::ReshapeOp>(user) || isPlainBitcast(user)) &&
             (demands_.lookup(user->getResult(0)).inMemory || leadsToMemory(user->getResult(0)));
    });
  }

  Demand demandFor(mlir::Value value) {
    Demand demand{.inMemory = storageDtype(value) != ir::typeOf(value).getDtype()};
    llvm::SmallPtrSet<mlir::Operation*, 8> users;
    for (mlir::OpOperand& use : value.getUses()) {
      mlir::Operation* user = use.getOwner();
      demand.inMemory |=
          ir::has<ir::trait::RunsOnHost>(user) || user->hasTrait<mlir::OpTrait::IsTerminator>();
      demand.inMemory |=
          llvm::isa<ir::BitcastOp>(user) && ir::isQuantized(user->getResult(0).getType());
      demand.captured |= user->getBlock() != value.getParentBlock();
      demand.repeated |= readsRepeatedly(use);
      if (!isFree(user)) {
        demand.readers += users.insert(user).second ? 1 : 0;
        continue;
      }
      const Demand beyond = demands_.lookup(user->getResult(0));
      demand.readers = std::min(demand.readers + (beyond.inMemory ? 1 : beyond.readers), mostSize);
      demand.repeated |= beyond.repeated && !beyond.inMemory;
      demand.captured |= beyond.captured && !beyond.inMemory;
    }
    return demand;
  }

  void choose(mlir::Operation* op) {
    const mlir::Value value = op->getResult(0);
    Expression expression{.cost = isFree(op) ? 0 : costOf(op), .depth = 1, .size = 1};
    const llvm::SmallSetVector<mlir::Value, 4> operands(op->operand_begin(), op->operand_end());
    for (const mlir::Value operand : operands) {
      if (materialized.contains(operand)) {
        expression.sources.insert(operand);
        continue;
      }
      const Expression& part = expressions_[operand];
      expression.cost = std::min(expression.cost + part.cost, unbounded);
      expression.size = std::min(expression.size + part.size, unbounded);
      expression.depth = std::max(expression.depth, part.depth + 1);
      expression.regroupings = std::max(expression.regroupings, part.regroupings);
      expression.sources.set_union(part.sources);
    }
    if (llvm::isa<ir::ReshapeOp>(op) && longAxesOf(value) != longAxesOf(op->getOperand(0)))
      ++expression.regroupings;
    if (shouldMaterialize(value, expression))
      materialized.insert(value);
    else
      expressions_[value] = std::move(expression);
  }

  bool shouldMaterialize(mlir::Value value, const Expression& expression) {
    if (windows_.contains(value)) return false;
    mlir::Operation* op = value.getDefiningOp();
    // In memory these are their inputs, which can then be updated or passed on without a copy.
    if ((llvm::isa<ir::ReshapeOp>(op) || isPlainBitcast(op)) &&
        materialized.contains(op->getOperand(0)) &&
        (mayBeOverwritten(value) || leadsToMemory(value)))
      return true;
    if (outlivesSource(op, expression)) return true;
    const Demand demand = demands_.lookup(value);
    if (demand.inMemory || expression.regroupings > mostRegroupings) return true;
    // Materialising a view would only copy, or worse expand, its input.
    if (isFree(op)) return expression.depth > 2 * mostDepth;
    // Quantised weights are never expanded in memory, however often they are read.
    if (expression.depth <= mostDepth && isDequantized(value)) return false;
    if (expression.depth > mostDepth || expression.size > mostSize ||
        expression.sources.size() > mostSources)
      return true;
    if (expression.cost == 0 || (expression.sources.empty() && expression.cost <= 1)) return false;
    double traffic = 0;
    for (const mlir::Value source : expression.sources) traffic += bytesOf(source);
    // A microcontroller keeps narrow weights in flash, and has no RAM for them in a wider dtype.
    if (machine_.isSmall && expression.cost <= machine_.recomputeCost &&
        bytesOf(value) > std::max(1.5 * traffic, estimate(machine_.l1Bytes)))
      return false;
    if (demand.repeated || demand.captured) return true;
    if (demand.readers <= 1) return false;

    // A mask is narrow in memory, but packing and unpacking it costs what a wider array would.
    const double bytes = bytesOf(value) * (storageDtype(value) == bool_ ? 4 : 1);
    if (bytes <= estimate(machine_.cachedBytes) || traffic > 1.25 * bytes) return true;
    return expression.cost >
           (4 * traffic < bytes ? machine_.expansionCost : machine_.recomputeCost);
  }

  // An update can happen in place only if nothing that it computes reads the array being changed.
  void protectUpdate(mlir::Operation* op) {
    const mlir::OperandRange updated = updatedOperands(op);
    if (updated.empty()) return;
    for (const mlir::Value operand : op->getOperands().drop_front(updated.size()))
      if (auto found = expressions_.find(operand); found != expressions_.end())
        if (llvm::any_of(updated,
                         [&](auto array) { return found->second.sources.contains(array); }))
          materialized.insert(operand);
  }

  const Machine& machine_;
  llvm::DenseMap<mlir::Value, Demand> demands_;
  llvm::DenseMap<mlir::Value, Expression> expressions_;
  llvm::DenseMap<mlir::Value, Windows> windows_;
  llvm::DenseMap<mlir::Value, bool> overwritten_;
};

} // namespace

bool isDequantized(mlir::Value array) {
  mlir::Operation* op = array.getDefiningOp();
  while (op != nullptr && (ir::has<ir::trait::View>(op) || llvm::isa<ir::ConvertOp>(op)))
    op = op->getOperand(0).getDefiningOp();
  return llvm::isa_and_present<ir::DequantizeOp>(op);
}

llvm::DenseSet<mlir::Value> chooseMaterialized(mlir::func::FuncOp function,
                                               const Machine& machine) {
  Chooser chooser(function, machine);
  chooser.visit(function.front());
  return std::move(chooser.materialized);
}

} // namespace top::codegen

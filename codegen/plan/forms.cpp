#include "plan/forms.h"

#include "plan/examples.h"
#include "plan/layouts.h"
#include "plan/panels.h"
#include "plan/products.h"
#include "plan/reductions.h"
#include "plan/scatters.h"
#include "plan/sorts.h"
#include "plan/sums.h"
#include "plan/updates.h"

#include <top/ir/builder.h>

#include <mlir/IR/Iterators.h>

namespace top::codegen {
namespace {

using ir::Axes;
using ir::Builder;
using ir::Val;

/// Windows that cover an array exactly once are only a change of layout.
Val asLayout(Builder& builder, ir::OverlapAddOp op) {
  const Val windows = builder(op.getInput());
  const int64_t rank = op.getType().getRank();
  Axes order;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Dim size = windows.shape()[rank + axis];
    if (size != op.getStrides()[axis] || (size != 1 && op.getDilations()[axis] != 1) ||
        size * windows.shape()[axis] != op.getType().getShape()[axis])
      return {};
    order.append({axis, rank + axis});
  }
  const Val joined = builder.reshape(builder.transpose(windows, order), op.getType().getShape());
  // The op adds each element to zero, which makes a negative zero positive.
  return joined + 0;
}

/// Gives each loop and result that needs a constant array in memory one of its own, which it may
/// then overwrite, and which no kernel has to read.
void separateFills(mlir::func::FuncOp function) {
  llvm::SmallVector<mlir::OpOperand*> uses;
  function.walk([&](mlir::Operation* op) {
    if (!ir::has<ir::trait::RunsOnHost>(op) && !op->hasTrait<mlir::OpTrait::IsTerminator>()) return;
    for (mlir::OpOperand& use : op->getOpOperands())
      if (auto fill = use.get().getDefiningOp<ir::BroadcastOp>(); fill && fill.getAxes().empty())
        uses.push_back(&use);
  });
  for (mlir::OpOperand* use : uses)
    use->set(mlir::OpBuilder(use->getOwner()).clone(*use->get().getDefiningOp())->getResult(0));
}

ir::Values valuesOf(Val value) { return value ? ir::Values{value} : ir::Values(); }
ir::Values valuesOf(ir::Values values) { return values; }

/// Replaces each `Op` for which `rewrite` gives values. Those stand for its last results.
template <class Op, class Rewrite>
void rewriteAll(mlir::func::FuncOp function, Rewrite rewrite) {
  llvm::SmallVector<Op> ops;
  function.walk([&](Op op) { ops.push_back(op); });
  for (Op op : ops) {
    Builder builder(op.getLoc(), op);
    if (const ir::Values values = valuesOf(rewrite(builder, op)); !values.empty()) {
      op->getResults().take_back(values.size()).replaceAllUsesWith(values);
      op.erase();
    }
  }
}

} // namespace

void eraseUnused(mlir::func::FuncOp function) {
  function.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([](mlir::Operation* op) {
    if (op->getNumRegions() == 0 && mlir::isOpTriviallyDead(op)) op->erase();
  });
}

void chooseForms(mlir::func::FuncOp function, const Machine& machine) {
  if (machine.gpu) markMaskedLoops(function);
  rewriteAll<ir::CondOp>(function, withoutBranching);
  rewriteAll<ir::PadOp>(function, asUpdatedZeros);
  rewriteAll<ir::ConcatenateOp>(function, asUpdatedZeros);
  rewriteAll<ir::ElementwiseOp>(function, asUpdates);
  eraseUnused(function);
  readAfterUpdates(function);
  rewriteAll<ir::SliceOp>(function, slicedOperands);
  eraseUnused(function);
  rewriteAll<ir::TransposeOp>(function, reorderedRows);
  eraseUnused(function);
  keepLayouts(function, machine);
  const auto onMachine = [&](auto rewrite) {
    return [&, rewrite](Builder& builder, auto op) { return rewrite(builder, op, machine); };
  };
  rewriteAll<ir::DotOp>(function, onMachine(asSumOfProducts));
  rewriteAll<ir::OverlapAddOp>(function, asLayout);
  rewriteAll<ir::ReduceWithOp>(function, asFirstPosition);
  if (machine.gpu) rewriteAll<ir::ReduceWithOp>(function, asTrees);
  // A GPU packs no operands, and its threads share each long sum as a tree, which does not drift.
  if (!machine.gpu) {
    eraseUnused(function);
    rewriteAll<ir::ScatterOp>(function, onMachine(inParallel));
    if (!machine.isObject) rewriteAll<ir::SortOp>(function, sortedByRuntime);
    rewriteAll<ir::DotOp>(function, onMachine(withWords));
    eraseUnused(function);
    rewriteAll<ir::DotOp>(function, onMachine(withSplitK));
    HoistedPanels hoisted;
    rewriteAll<ir::DotOp>(function, [&](Builder& builder, ir::DotOp dot) {
      return withPanels(builder, dot, machine, hoisted);
    });
    rewriteAll<ir::ReduceOp>(function, onMachine(withoutDrift));
    rewriteAll<ir::CumulativeOp>(function, onMachine(inBlocks));
    rewriteAll<ir::CumulativeOp>(function, onMachine(runningWithoutDrift));
  }
  separateFills(function);
  eraseUnused(function);
}

} // namespace top::codegen

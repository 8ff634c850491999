// Threads can share a scatter whose indices ascend, as those of a sparse matrix's rows do, and
// still combine each element's updates in their order. Wide windows repay sorting the indices
// first.
#include "plan/scatters.h"

#include "kernel/kernel.h"

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Val;
using mlir::Operation;
using mlir::Value;

/// The instructions of one update, with its index.
constexpr int64_t workPerWindow = 16;
/// A narrower window is combined in less time than its index is sorted.
constexpr double widthToSort = 64;

/// The fusible ops of its block that only `value` needs, in order.
void collectSources(Value value, mlir::Block* block, llvm::SmallVectorImpl<Operation*>& ops,
                    int depth = 0) {
  constexpr int mostDepth = 8;
  Operation* op = value.getDefiningOp();
  if (depth == mostDepth || !ir::has<ir::trait::Fusible>(op) || op->getBlock() != block ||
      !value.hasOneUse())
    return;
  for (const Value operand : op->getOperands()) collectSources(operand, block, ops, depth + 1);
  ops.push_back(op);
}

Val scatterLike(Builder& b, ir::ScatterOp op, Value indices, Value updates, bool ascends) {
  const Val result = b.scatter(op.getCombiner(), op.getInput(), indices, updates,
                               ir::Indexing::of(op.getIndexing()));
  if (ascends) result.getDefiningOp()->setAttr(ascendingAttribute, b.getUnitAttr());
  return result;
}

Val sortedFirst(Builder& b, ir::ScatterOp op, Builder& early) {
  const Val indices = early(op.getIndices()), updates = b(op.getUpdates());
  const ir::Values sorted =
      early.sort({indices, early.iota(i64, indices.shape(), 0)}, 0, [&](mlir::ValueRange pair) {
        return ir::Values{early(pair[0]) < early(pair[1])};
      });
  Shape sizes = updates.shape().vec();
  sizes[0] = 1;
  const ir::Indexing rows{
      .window = ir::otherAxes(updates.rank(), 0), .collapsed = {0}, .indexed = {0}};
  return scatterLike(b, op, sorted[0], b.gather(updates, sorted[1], rows, sizes), true);
}

Val ifAscending(Builder& b, ir::ScatterOp op, Builder& early) {
  const Val indices = early(op.getIndices());
  const Dim count = indices.shape()[0];
  const Val inOrder =
      early.sliceAxis(indices, 0, 0, count - 1) <= early.sliceAxis(indices, 0, 1, count);
  const auto at = [&](Dim place) {
    return early.convert(early.reshape(early.sliceAxis(indices, 0, place, place + 1), {}), i64);
  };
  const Dim size = op.getType().getShape()[op.getIndexing().getIndexed()[0]];
  const Val ascends = early.reduce(ir::Combiner::all, inOrder, {0, 1});
  // The size may come from data inside the loop, so only the indices' side is computed early.
  const Val first = b(at(0)), last = b(at(count - 1));
  const Val fits = (first >= 0) & (last >= 0) &
                   (last < b.size(Dim::min(size, std::numeric_limits<int32_t>::max())));
  // Branch 0 takes any indices, branch 1 those that ascend, and branch 2 those also in range.
  const Val form = b.convert(ascends, i32) + b.convert(fits & b(ascends), i32);
  // A branch reads what it captures from memory, so each computes the updates for itself.
  llvm::SmallVector<Operation*> sources;
  collectSources(op.getUpdates(), op->getBlock(), sources);
  const ir::Values results = b.cond(form, 3, [&](size_t branch) {
    mlir::IRMapping own;
    for (Operation* source : sources) b.clone(*source, own);
    const Val result =
        scatterLike(b, op, indices, own.lookupOrDefault(Value(op.getUpdates())), branch > 0);
    if (branch == 2) result.getDefiningOp()->setAttr(fittingAttribute, b.getUnitAttr());
    return ir::Values{result};
  });
  return b(results[0]);
}

/// A histogram: each part of the updates is summed into its own copy of a small result.
Val inCopies(Builder& b, ir::ScatterOp op, int64_t copies) {
  const Val indices = b(op.getIndices()), updates = b(op.getUpdates());
  const Dim count = indices.shape()[0], length = count / copies;
  const auto inParts = [&](Val x) {
    Shape shape = x.shape().vec();
    shape[0] = length;
    shape.insert(shape.begin(), copies);
    return b.reshape(b.sliceAxis(x, 0, 0, copies * length), shape);
  };
  ir::Indexing batched = ir::Indexing::of(op.getIndexing());
  for (ir::Axes* axes : {&batched.window, &batched.collapsed, &batched.indexed})
    for (int64_t& axis : *axes) ++axis;
  batched.operandBatch = batched.indexBatch = {0};
  Shape shape = op.getType().getShape().vec();
  shape.insert(shape.begin(), copies);
  const ir::Combiner combiner = op.getCombiner();
  const Val start = b.broadcast(b.identity(combiner, updates.dtype()), shape, {});
  const Val parts = b.scatter(combiner, start, inParts(indices), inParts(updates), batched);
  // The barrier keeps the sum from sharing the scatter's tiles, and so its few tasks.
  const Val most = b.combine(combiner, op.getInput(), b.reduce(combiner, b.barrier(parts), 0));
  if (copies * length == count) return most;
  return b.scatter(combiner, most, b.sliceAxis(indices, 0, copies * length, count),
                   b.sliceAxis(updates, 0, copies * length, count),
                   ir::Indexing::of(op.getIndexing()));
}

} // namespace

Val inParallel(Builder& builder, ir::ScatterOp op, const Machine& machine) {
  const ir::IndexingAttr indexing = op.getIndexing();
  const ir::ShapeRef indices = op.getIndices().getType().getShape();
  if (op.getUnique() || indices.size() != 2 || !indices[0].is_static() || indices[1] != 1 ||
      !indexing.getOperandBatch().empty() || llvm::is_contained(indexing.getWindow(), 0) ||
      !llvm::is_contained(indexing.getCollapsed(), indexing.getIndexed()[0]))
    return {};
  const double count = estimate(indices[0]);
  const double width = estimate(op.getUpdates().getType().getNumElements()) / count;
  const double work = count * (workPerWindow + width), tasks = work / estimate(machine.taskWork);
  constexpr double fewestTasks = 4, updatesPerElement = 16;
  // A few very wide windows are better shared out by their columns.
  constexpr double columnsPerTask = 256;
  if (tasks < fewestTasks ||
      width >= columnsPerTask * std::min({count, tasks, estimate(machine.busyTasks)}) ||
      op.getType().getNumElements() == 0)
    return {};

  const double copies =
      std::min({tasks, estimate(machine.busyTasks),
                count * width / updatesPerElement / estimate(op.getType().getNumElements())});
  if (copies >= fewestTasks && op.getType().isStatic() && op.getCombiner() != ir::Combiner::set)
    return inCopies(builder, op, static_cast<int64_t>(copies));

  // What depends on the indices alone goes outside the loops that do not change them.
  Builder early(op.getLoc(), op);
  for (Operation* outer = op->getParentOp();
       !outer->isAncestor(op.getIndices().getParentBlock()->getParentOp());
       outer = outer->getParentOp())
    early.setInsertionPoint(outer);
  return width >= widthToSort ? sortedFirst(builder, op, early) : ifAscending(builder, op, early);
}

} // namespace top::codegen

#include "batch/divergence.h"

#include "common/dependence.h"
#include "rules/rules.h"

#include <top/ir/constants.h>

namespace top::transforms {
namespace {

bool touchesStacks(Operation* op) {
  return llvm::any_of(join({inputsOf(op), op->getResults()}), isStack);
}

bool holdsWhile(Operation* op) {
  return op->walk([](ir::WhileOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
}

/// `value`, but with no derivative where `taken` is false. What is computed from it there, only to
/// be discarded, cannot put a NaN into its gradient.
Val guard(Val taken, Val value) {
  if (!isDifferentiable(value.getType()) || ir::splatElement(value)) return value;
  return select(taken, value, stopGradient(value));
}

void flatten(ir::CondOp op) {
  Builder b(op.getLoc(), op);
  const Val index = b(op.getIndex());
  const unsigned last = op->getNumRegions() - 1;
  Values results;
  // From the last branch, which takes any index out of range, to the first.
  for (unsigned i = last + 1; i-- > 0;) {
    const auto number = static_cast<double>(i);
    const Val position = b.convert(index, i32);
    const Val taken =
        i == last ? (position < 0) | (position >= number) : eq(position, position.like(number));
    Block& branch = op->getRegion(i).front();
    mlir::IRMapping mapping;
    branch.walk([&](Operation* nested) {
      for (Value input : nested->getOperands())
        if (!op->isAncestor(input.getParentBlock()->getParentOp()) && !mapping.contains(input))
          mapping.map(input, Value(guard(taken, b(input))));
    });
    for (Operation& nested : branch.without_terminator()) b.clone(nested, mapping);
    results.resize(op.getNumResults());
    for (auto [result, yielded] : llvm::zip_equal(results, yieldedBy(branch)))
      result =
          i == last ? mapping.lookup(yielded) : b.select(taken, mapping.lookup(yielded), result);
  }
  replaceAll(op.getResults(), results);
  op.erase();
}

} // namespace

bool diverges(Operation* op, const ValueSet& varying) {
  if (auto cond = dyn_cast<ir::CondOp>(op)) return varying.contains(cond.getIndex());
  auto loop = dyn_cast<ir::WhileOp>(op);
  return loop && varying.contains(yieldedBy(loop.getTest().front())[0]);
}

ValueSet flattenBranches(Functions& functions, FuncOp function, ValueRange seeds) {
  // Repeats to a fixpoint: flattening a `cond` makes more values depend on the batch, and one of
  // them may be the index of a nested `cond`.
  while (true) {
    ValueSet varying = dependentsOf(seeds);
    SmallVector<ir::CondOp> conds;
    function.walk([&](ir::CondOp op) {
      if (diverges(op, varying) && !functions.hasEffects(op) && !holdsWhile(op) &&
          !touchesStacks(op) && ir::DataSizes(op.getOperation()).empty())
        conds.push_back(op);
    });
    if (conds.empty()) return varying;
    llvm::for_each(conds, flatten);
  }
}

bool stacksStayInStep(FuncOp function, const ValueSet& varying) {
  const auto isSharedStack = [&](Value source) {
    return isStack(source) && !varying.contains(source) &&
           !source.getDefiningOp<ir::EmptyStackOp>();
  };
  const auto visit = [&](Operation* op) {
    const bool apart = (diverges(op, varying) && touchesStacks(op)) ||
                       llvm::any_of(op->getResults(), [&](Value result) {
                         return isStack(result) && varying.contains(result) &&
                                llvm::any_of(directSourcesOf(result), isSharedStack);
                       });
    return apart ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return !function.walk(visit).wasInterrupted();
}

bool sizesStayInStep(FuncOp function, const ValueSet& varying) {
  ir::DataSizes apart;
  function.walk([&](ir::DefineSizeOp op) {
    if (varying.contains(op.getValue())) apart.add(op);
  });
  for (const Value result : yieldedBy(function.front()))
    if (apart.occurIn(result.getType()))
      ir::fail(result.getLoc(), ErrorKind::shape_mismatch,
               "vmap cannot stack the result {}, whose size differs from example to example; "
               "pad_to_match an array of a fixed size first",
               typeOf(result).getSpec());
  return apart.empty();
}

Val selectExamples(Val chosen, Val ifChosen, Val otherwise) {
  return select(chosen.builder().broadcast(chosen, ifChosen.shape(), Axes{0}), ifChosen, otherwise);
}

Values borrowFromRunning(Val runs, ValueRange batches) {
  Builder& b = runs.builder();
  const Val places = b.iota(i64, runs.shape(), 0);
  const Val first = b.reduce(ir::Combiner::min,
                             select(runs, places, b.identity(ir::Combiner::min, i64)), Axes{0});
  return llvm::map_to_vector(batches, [&](Value value) -> Value {
    const Val batch = b(value);
    Values starts(batch.rank(), b.scalar(i64, 0));
    starts[0] = first;
    // The padding gives the slice something to read from a batch that is empty.
    const Val padded = padAxis(stopGradient(batch), b.scalar(batch.dtype(), 0), 0, 0, 1);
    const Val example = b.dynamicSlice(padded, starts, prepend(Dim(1), batch.shape().drop_front()));
    return selectExamples(runs, batch, b.broadcastTo(example, batch.shape()));
  });
}

} // namespace top::transforms

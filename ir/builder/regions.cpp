// Builds the ops with regions.
#include "dialect/inference.h"

#include <top/ir/sizes.h>

#include <llvm/ADT/ScopeExit.h>

namespace top::ir {
namespace {

using Types = llvm::SmallVector<mlir::Type>;

/// An op whose regions are being filled, and whose results are not known yet. It stands in the IR,
/// so that callbacks find their surroundings, and takes their ops away with it if one throws.
class Draft {
public:
  /// The draft takes the place of `op`, which has no results and empty regions.
  Draft(Builder& builder, mlir::Operation* op) : builder_(builder), op_(op) {
    if (mlir::Block* block = builder.getInsertionBlock())
      block->getOperations().insert(builder.getInsertionPoint(), op);
  }

  /// Gives region `index` a block, and returns the types that `body` yields from it.
  mlir::TypeRange fill(unsigned index, mlir::TypeRange arguments, Builder::Body body) {
    const mlir::Location location = builder_.getLoc();
    const mlir::OpBuilder::InsertionGuard guard(builder_);
    const llvm::scope_exit restore([&] { builder_.setLoc(location); });
    mlir::Block& block = op_.get()->getRegion(index).emplaceBlock();
    for (const mlir::Type type : arguments) block.addArgument(type, location);
    builder_.setInsertionPointToEnd(&block);
    const Values yielded = body(Values(block.getArguments()));
    builder_.setInsertionPointToEnd(&block);
    return YieldOp::create(builder_, location, yielded)->getOperandTypes();
  }

  /// Fills the one region of a reduction, scatter or sort, with its own copy of each constant.
  void fillScalar(mlir::TypeRange arguments, Builder::Body body) {
    fill(0, arguments, body);
    mlir::Block& block = op_.get()->getRegion(0).front();
    const mlir::OpBuilder::InsertionGuard guard(builder_);
    builder_.setInsertionPointToStart(&block);
    for (mlir::Operation& op : block)
      for (mlir::OpOperand& use : op.getOpOperands())
        if (auto constant = use.get().getDefiningOp<ConstantOp>())
          if (constant->getBlock() != &block) use.set(builder_.clone(*constant)->getResult(0));
  }

  /// Checks the regions, and inserts the finished op.
  Values finish(mlir::TypeRange results) {
    mlir::Operation* draft = op_.get();
    mlir::OwningOpRef<mlir::Operation*> op = mlir::Operation::create(
        draft->getLoc(), draft->getName(), results, draft->getOperands(), mlir::NamedAttrList(),
        draft->getPropertiesStorage(), {}, draft->getNumRegions());
    for (auto [to, from] : llvm::zip(op.get()->getRegions(), draft->getRegions()))
      to.takeBody(from);
    checkOp(op.get());
    return builder_.insert(op.release())->getResults();
  }

private:
  Builder& builder_;
  mlir::OwningOpRef<mlir::Operation*> op_;
};

template <class Op, class... Args>
Draft draftOf(Builder& builder, Args... args) {
  mlir::OpBuilder detached(builder.getContext());
  return {builder, Op::create(detached, builder.getLoc(), mlir::TypeRange(), args...)};
}

Types scalarsOf(const Inference& rules, mlir::ValueRange arrays) {
  Types scalars;
  for (const mlir::Value array : arrays) scalars.push_back(rules.array(array).withShape({}));
  return scalars;
}

Types twice(const Types& types) {
  Types both = types;
  both.append(types);
  return both;
}

} // namespace

Values Builder::scatterWith(ValueRange inputs, Value indices, ValueRange updates,
                            const Indexing& indexing, Body body) {
  const Inference rules("scatter_with", getLoc());
  const Types scalars = scalarsOf(rules, inputs);
  rules.expectTypes("update element", scalarsOf(rules, updates), scalars);
  (void)rules.array(indices);
  Draft draft =
      draftOf<ScatterWithOp>(*this, inputs, indices, updates, indexing.toAttribute(getContext()));
  draft.fillScalar(twice(scalars), body);
  return draft.finish(inputs);
}

Values Builder::reduceWith(ValueRange inputs, ValueRange inits, AxesRef axes, Body body) {
  const Inference rules("reduce_with", getLoc());
  const Types scalars = scalarsOf(rules, inputs);
  rules.expectTypes("init", inits, scalars);
  Axes sorted(axes);
  llvm::sort(sorted);
  Types results;
  for (const Value input : inputs) results.push_back(rules.reduce(typeOf(input), sorted));
  Draft draft = draftOf<ReduceWithOp>(*this, inputs, inits, AxesRef(sorted));
  draft.fillScalar(twice(scalars), body);
  return draft.finish(results);
}

Values Builder::sort(ValueRange inputs, int64_t axis, Body less) {
  Types arguments;
  for (const mlir::Type scalar : scalarsOf(Inference("sort", getLoc()), inputs))
    arguments.append(2, scalar);
  Draft draft = draftOf<SortOp>(*this, inputs, static_cast<uint64_t>(axis));
  draft.fillScalar(arguments, less);
  return draft.finish(inputs);
}

Values Builder::scan(ValueRange inits, ValueRange xs, Dim length, bool reverse, Body body) {
  Inference rules("scan", getLoc());
  const Types arguments = rules.scanArguments(inits, xs, length);
  // The callback may change whatever `inits` refers to.
  const Types carries(inits.getTypes());
  Values operands(inits);
  llvm::append_range(operands, xs);
  Draft draft =
      draftOf<ScanOp>(*this, ValueRange(operands), uint64_t{inits.size()}, length, reverse);
  return draft.finish(rules.scanResults(carries, draft.fill(0, arguments, body), length));
}

Values Builder::whileLoop(ValueRange inits, Body test, Body body) {
  const Types carries(inits.getTypes());
  Draft draft = draftOf<WhileOp>(*this, inits);
  draft.fill(0, carries, test);
  draft.fill(1, carries, body);
  return draft.finish(carries);
}

Values Builder::cond(Value index, size_t branchCount, llvm::function_ref<Values(size_t)> branch) {
  const Inference rules("cond", getLoc());
  rules.expectBranches(rules.array(index), branchCount);
  Draft draft = draftOf<CondOp>(*this, index, static_cast<unsigned>(branchCount));
  const Types results(draft.fill(0, {}, [&](ValueRange) { return branch(0); }));
  for (size_t i = 1; i < branchCount; ++i) draft.fill(i, {}, [&](ValueRange) { return branch(i); });
  return draft.finish(results);
}

Values Builder::inlineBlock(mlir::Block& block, ValueRange arguments) {
  Inference("inline", getLoc()).expectTypes("argument", arguments, block.getArgumentTypes());
  mlir::IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  for (mlir::Operation& op : block.without_terminator()) clone(op, mapping);
  Values yielded;
  for (const Value value : block.getTerminator()->getOperands())
    yielded.push_back(mapping.lookupOrDefault(value));
  if (&block.front() != block.getTerminator())
    renameDefinedSizes({mapping.lookup(&block.front())->getIterator(), getInsertionPoint()},
                       sharedSymbols(block));
  return yielded;
}

} // namespace top::ir

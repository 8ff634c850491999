// Batching: runs a function on many examples at once.
//   f32[3] -> f32[]   becomes   f32[n,3] -> f32[n]
// Every value that varies has the batch as its first axis. That keeps the rules short, and costs
// nothing, since the transposes that it takes are index arithmetic once fused.
#include "batch/batch.h"
#include "batch/divergence.h"
#include "common/dependence.h"
#include "rules/rules.h"

#include <top/ir/custom.h>
#include <top/transforms/vmap.h>

namespace top::transforms {
namespace {

class Batcher {
public:
  Batcher(Builder& b, Functions& functions, Dim size, ValueSet varying)
      : b_(b), v_{b, size, std::move(varying)}, functions_(functions),
        varyingOps_(usersOf(v_.varying)) {}

  /// Batches a block, and returns what it yields. Where `like` varies, that has the batch axis.
  Values run(Block& block, ValueRange arguments, ValueRange like) {
    visit(block, arguments);
    return matching(yieldedBy(block), like);
  }

  Values run(Block& block, ValueRange arguments, ArrayRef<bool> batched) {
    visit(block, arguments);
    Values results;
    for (auto [value, wanted] : llvm::zip_equal(yieldedBy(block), batched))
      results.push_back(wanted ? v_(value) : v_.get(value));
    return results;
  }

  /// The same for a function whose stacks or sizes have no batched form, as a loop over the
  /// examples.
  Values runOneByOne(Block& block, ValueRange arguments, ArrayRef<bool> batched) {
    v_.mapping.map(block.getArguments(), arguments);
    Positions stacked;
    for (auto [i, wanted] : llvm::enumerate(batched))
      if (wanted) stacked.push_back(i);

    // The shared results and sizes are computed again outside the loop, by ops that it is harmless
    // to repeat.
    const auto isMapped = [&](Value value) { return v_.mapping.contains(value); };
    ir::DataSizes apart;
    llvm::DenseSet<Operation*> hoisted;
    for (Operation& op : block.without_terminator()) {
      if (!varyingOps_.contains(&op) && !functions_.hasEffects(&op) &&
          llvm::all_of(inputsOf(&op), isMapped) && !apart.occurIn(&op)) {
        b_.clone(op, v_.mapping);
        if (isSizeOp(&op)) hoisted.insert(&op);
      } else if (auto definition = dyn_cast<ir::DefineSizeOp>(op)) {
        apart.add(definition);
      }
    }
    ValueRange loop = forEachExample(block.getArguments(), [&](mlir::IRMapping& mapping) {
      for (Operation& op : block.without_terminator())
        if (!hoisted.contains(&op)) b_.clone(op, mapping);
      return llvm::map_to_vector(pick(yieldedBy(block), stacked),
                                 [&](Value value) { return mapping.lookup(value); });
    });
    Values results;
    for (auto [value, isBatched] : llvm::zip_equal(yieldedBy(block), batched)) {
      if (!isBatched && !v_.mapping.contains(value))
        ir::fail(value.getLoc(), ErrorKind::unsupported,
                 "vmap runs this function once for each example, so the result needs a batch axis");
      results.push_back(isBatched ? takeFront(loop, 1)[0] : v_.get(value));
    }
    return results;
  }

private:
  Values matching(ValueRange values, ValueRange like) {
    Values matched;
    for (auto [value, model] : llvm::zip_equal(values, like))
      matched.push_back(v_.varies(model) ? v_(value) : v_.get(value));
    return matched;
  }

  void visit(Block& block, ValueRange arguments) {
    v_.mapping.map(block.getArguments(), arguments);
    for (Operation& op : block.without_terminator()) {
      b_.setLoc(op.getLoc());
      if (varyingOps_.contains(&op))
        v_.mapping.map(op.getResults(), batch(&op));
      else
        b_.clone(op, v_.mapping);
    }
  }

  Values batch(Operation* op) {
    if (isa<ir::HostCallOp>(op)) return oneByOne(op);
    if (diverges(op, v_.varying)) {
      if (auto cond = dyn_cast<ir::CondOp>(op); cond && isGuard(cond)) return batchGuard(cond);
      auto loop = dyn_cast<ir::WhileOp>(op);
      return loop && !functions_.hasEffects(op) ? batchDivergent(loop) : oneByOne(op);
    }
    if (auto scan = dyn_cast<ir::ScanOp>(op)) return batch(scan);
    if (auto loop = dyn_cast<ir::WhileOp>(op)) return batch(loop);
    if (auto cond = dyn_cast<ir::CondOp>(op))
      return buildCond(b_, cond, v_.get(cond.getIndex()),
                       [&](Block& branch) { return run(branch, {}, op->getResults()); });
    if (auto call = dyn_cast<CallOp>(op)) return batch(call);
    const auto rule = RulesInterface::of(op).batch;
    if (rule == nullptr) failMissingRule(op, "batching rule");
    return rule(v_, op);
  }

  /// A scan over the batch. `body` gets a mapping from `inputs` to those of one example.
  ValueRange forEachExample(ValueRange inputs, function_ref<Values(mlir::IRMapping&)> body) {
    const Values varying = pick(inputs, positionsIn(v_.varying, inputs));
    const auto requireArrays = [&](ValueRange values) {
      if (llvm::any_of(values, isStack))
        ir::fail(b_.getLoc(), ErrorKind::unsupported,
                 "vmap cannot take or give the stacks of while loops with different numbers of "
                 "steps; put both the forward and the backward pass under it");
    };
    requireArrays(varying);
    return buildScan(b_, {}, v_.all(varying), v_.size, false, [&](ValueRange example) {
      mlir::IRMapping mapping;
      for (const Value input : inputs) mapping.map(input, Value(v_.get(input)));
      mapping.map(varying, example);
      const Values results = body(mapping);
      requireArrays(results);
      return results;
    });
  }

  Values oneByOne(Operation* op) {
    return forEachExample(inputsOf(op), [&](mlir::IRMapping& mapping) -> Values {
      return b_.clone(*op, mapping)->getResults();
    });
  }

  /// Whether the branch for an index of 0 does nothing, as in a check that passes.
  static bool isGuard(ir::CondOp op) {
    return op.getNumResults() == 0 && op->getRegion(0).front().without_terminator().empty();
  }

  /// One test for the whole batch spares the loop over the examples.
  Values batchGuard(ir::CondOp op) {
    const Val acts = b_.convert(v_(op.getIndex()), bool_);
    return b_.cond(b_.reduce(ir::Combiner::any, acts, Axes{0}), 2,
                   [&](size_t branch) { return branch == 0 ? Values() : oneByOne(op); });
  }

  Values batch(ir::ScanOp op) {
    const auto swapLeading = [&](Value x, Value old) -> Value {
      return v_.varies(old) ? b_.moveAxis(x, 0, 1) : x;
    };
    Values xs;
    for (const Value x : op.getXs()) xs.push_back(swapLeading(v_.get(x), x));
    Values results = buildScan(
        b_, matching(op.getInits(), op.getFinals()), xs, op.getLength(), op.getReverse(),
        [&](ValueRange arguments) { return run(op.getBlock(), arguments, op.getResults()); });
    for (const mlir::OpResult y : op.getYs())
      results[y.getResultNumber()] = swapLeading(results[y.getResultNumber()], y);
    return results;
  }

  Values batch(ir::WhileOp op) {
    Block& test = op.getTest().front();
    return buildWhile(
        b_, matching(op.getInits(), op.getResults()),
        [&](ValueRange carries) { return run(test, carries, yieldedBy(test)); },
        [&](ValueRange carries) { return run(op.getBody().front(), carries, op.getResults()); });
  }

  /// Runs while any example does. One that has ended keeps its carries, and meanwhile repeats a
  /// step that did happen, so that it can neither hang nor put a NaN into a shared gradient.
  Values batchDivergent(ir::WhileOp op) {
    Block& test = op.getTest().front();
    const auto withTest = [&](ValueRange carries) {
      return join({run(test, carries, yieldedBy(test)), carries});
    };
    const Values start = withTest(v_.all(op.getInits()));
    const Values allCaptures = capturesOf(op);
    const Values captures = pick(allCaptures, positionsIn(v_.varying, allCaptures));
    const Values ownCaptures = v_.all(captures);
    const Values safeCaptures = borrowFromRunning(b_(start[0]), ownCaptures);
    const Values safeInits = borrowFromRunning(b_(start[0]), ValueRange(start).drop_front());

    const auto anyRuns = [&](ValueRange state) {
      return Values{b_.reduce(ir::Combiner::any, state[0], Axes{0})};
    };
    const auto step = [&](ValueRange state) {
      const Val runs = b_(takeFront(state, 1)[0]);
      Values inputs;
      for (auto [carry, init] : llvm::zip_equal(state, safeInits))
        inputs.push_back(selectExamples(runs, b_(carry), stopGradient(b_(init))));
      v_.mapping.map(captures, safeCaptures);
      Values next = run(op.getBody().front(), inputs, op.getResults());
      v_.mapping.map(captures, ownCaptures);
      for (auto [carry, old] : llvm::zip_equal(next, state))
        carry = selectExamples(runs, b_(carry), b_(old));
      Values tested = withTest(next);
      // This changes no value, but shows a GPU that an example which has stopped stays so.
      tested[0] = runs & b_(tested[0]);
      return tested;
    };
    return buildWhile(b_, start, anyRuns, step).drop_front();
  }

  /// Only calls with custom rules are left by now.
  Values batch(CallOp op) {
    Mask varies;
    Values operands;
    for (const Value operand : op.getOperands()) {
      varies.push_back(v_.varies(operand));
      operands.push_back(v_.get(operand));
    }
    const FuncOp callee = functions_.copy(functions_.calleeOf(op), "vmap");
    batchFunction(functions_, callee, v_.size, varies, Mask(op.getNumResults(), true));

    SmallVector<mlir::Attribute> batches;
    if (const auto earlier = op->getAttrOfType<mlir::ArrayAttr>(ir::batchesAttribute))
      llvm::append_range(batches, earlier);
    batches.push_back(b_.getArrayAttr(
        {ir::DimAttr::get(b_.getContext(), v_.size), b_.getDenseBoolArrayAttr(varies)}));
    auto call = CallOp::create(b_, callee, operands);
    for (const mlir::NamedAttribute attribute : op->getDiscardableAttrs())
      call->setDiscardableAttr(attribute.getName(), attribute.getValue());
    call->setAttr(ir::batchesAttribute, b_.getArrayAttr(batches));
    return call.getResults();
  }

  Builder& b_;
  Batch v_;
  Functions& functions_;
  const llvm::DenseSet<Operation*> varyingOps_;
};

/// `axis` as a position in an array that has it beside those of `example`.
int64_t resolve(FuncOp function, int64_t axis, Type example, std::string_view what, size_t i) {
  const auto array = dyn_cast<ir::ArrayType>(example);
  const int64_t rank = (array ? array.getRank() : 0) + 1;
  if (axis < -rank || axis >= rank)
    ir::fail(function.getLoc(), ErrorKind::invalid_argument,
             "vmap: axis {} is out of range for {} {}, which has rank {} with the batch", axis,
             what, i, rank);
  return axis < 0 ? axis + rank : axis;
}

} // namespace

Mask batchFunction(Functions& functions, FuncOp function, Dim size, ArrayRef<bool> varies,
                   ArrayRef<bool> forced) {
  loadRules(function.getContext());
  functions.open(function);
  Block& body = function.front();
  Values seeds;
  SmallVector<Type> types;
  for (auto [argument, isBatched] : llvm::zip_equal(body.getArguments(), varies)) {
    if (isBatched) seeds.push_back(argument);
    types.push_back(isBatched ? batchedType(argument.getType(), size) : argument.getType());
  }
  ValueSet varying = flattenBranches(functions, function, seeds);
  const bool together = sizesStayInStep(function, varying) && stacksStayInStep(function, varying);
  Mask batched;
  for (auto [result, isForced] : llvm::zip_equal(yieldedBy(body), forced))
    batched.push_back(isForced || varying.contains(result));

  rebuild(function, types, [&](Builder& b, ValueRange arguments) {
    Batcher batcher(b, functions, size, std::move(varying));
    return together ? batcher.run(body, arguments, batched)
                    : batcher.runOneByOne(body, arguments, batched);
  });
  functions.close(function);
  return batched;
}

SmallVector<PendingBatch> pendingBatchesOf(Operation* op) {
  SmallVector<PendingBatch> batches;
  const auto list = op->getAttrOfType<mlir::ArrayAttr>(ir::batchesAttribute);
  for (const mlir::Attribute entry : list ? list.getValue() : ArrayRef<mlir::Attribute>()) {
    const auto pair = dyn_cast<mlir::ArrayAttr>(entry);
    if (!pair || pair.size() != 2 || !isa<ir::DimAttr>(pair[0]) ||
        !isa<mlir::DenseBoolArrayAttr>(pair[1]) ||
        cast<mlir::DenseBoolArrayAttr>(pair[1]).size() != op->getNumOperands())
      ir::fail(op->getLoc(), ErrorKind::invalid_program, "malformed {}",
               ir::batchesAttribute.str());
    batches.push_back({cast<ir::DimAttr>(pair[0]).getValue(),
                       cast<mlir::DenseBoolArrayAttr>(pair[1]).asArrayRef()});
  }
  return batches;
}

Values inlineBatched(Builder& b, Block& body, ValueRange arguments, Dim size) {
  Functions functions(body.getParentOp()->getParentOfType<FuncOp>());
  ValueSet varying = dependentsOf(body.getArguments(),
                                  [&](Value value) { return value.getParentBlock() == &body; });
  return Batcher(b, functions, size, std::move(varying))
      .run(body, arguments, Mask(yieldedBy(body).size(), true));
}

void vmap(FuncOp function, Dim size, ArrayRef<BatchAxis> in, ArrayRef<BatchAxis> out) {
  Functions functions(function);
  if (in.size() != function.getNumArguments() || out.size() != function.getNumResults())
    ir::fail(function.getLoc(), ErrorKind::invalid_argument,
             "vmap: @{} has {} arguments and {} results, but there are axes for {} and {}",
             function.getName().str(), function.getNumArguments(), function.getNumResults(),
             in.size(), out.size());
  // A value without a batch counts as having it at 0, where it needs no move.
  const auto positions = [&](ArrayRef<BatchAxis> axes, TypeRange types, std::string_view what) {
    Axes resolved;
    for (auto [i, axis] : llvm::enumerate(axes))
      resolved.push_back(resolve(function, axis.value_or(0), types[i], what, i));
    return resolved;
  };
  const Axes from = positions(in, function.getArgumentTypes(), "argument");
  const Axes to = positions(out, function.getResultTypes(), "result");
  const auto present = [](BatchAxis axis) { return axis.has_value(); };
  const Mask batched = batchFunction(functions, function, size, llvm::map_to_vector(in, present),
                                     llvm::map_to_vector(out, present));
  for (auto [i, axis] : llvm::enumerate(out))
    if (!axis && batched[i])
      ir::fail(function.getLoc(), ErrorKind::invalid_argument,
               "vmap: result {} depends on the batch, so it needs an axis for it", i);

  SmallVector<Type> types(function.getArgumentTypes());
  for (auto [type, axis] : llvm::zip_equal(types, from)) {
    if (axis == 0) continue;
    Shape shape = cast<ir::ArrayType>(type).getShape().vec();
    std::rotate(shape.begin(), shape.begin() + 1, shape.begin() + axis + 1);
    type = cast<ir::ArrayType>(type).withShape(shape);
  }
  rebuild(function, types, [&](Builder& b, ValueRange inputs) {
    Values arguments = inputs;
    for (auto [argument, axis] : llvm::zip_equal(arguments, from))
      if (axis != 0) argument = b.moveAxis(argument, axis, 0);
    Values results = spliceBlock(b, function.front(), arguments);
    for (auto [result, axis] : llvm::zip_equal(results, to))
      if (axis != 0) result = b.moveAxis(result, 0, axis);
    return results;
  });
}

} // namespace top::transforms

// Runs a linear function backwards.
//   (residuals, dx) -> dy   becomes   (residuals, cotangent of y) -> cotangent of x
// A known op moves to just before its first use, so that recomputed values have short lives.
#include "common/dependence.h"
#include "differentiate/custom_rules.h"
#include "differentiate/masking.h"
#include "differentiate/opaque_calls.h"
#include "differentiate/tape.h"
#include "differentiate/zeros.h"
#include "rules/rules.h"

#include <top/ir/custom.h>

namespace top::transforms {
namespace {

bool holdsArrays(Value value) {
  const auto stack = dyn_cast<ir::StackType>(value.getType());
  return stack && isa<ir::ArrayType>(stack.getElement());
}

class Transposer {
public:
  Transposer(Builder& b, Functions& functions, Block& body, ValueRange arguments,
             const DiffOptions& options)
      : b_(b), functions_(functions), options_(options), linear_(dependentsOf(arguments)),
        linearOps_(usersOf(linear_)), t_(b, linear_, options.strongZeros), masking_(t_, body) {}

  void addAll(ValueRange values, ValueRange cotangents) {
    for (auto [value, cotangent] : llvm::zip_equal(values, cotangents)) t_.add(value, cotangent);
  }

  /// Transposes a block, once what it yields has its cotangents.
  void visit(Block& block) {
    SmallVector<Operation*> linear;
    SmallVector<Operation*> effects;
    for (Operation& op : block.without_terminator()) {
      if (linearOps_.contains(&op))
        linear.push_back(&op);
      else if (isSizeOp(&op) || functions_.hasEffects(&op))
        effects.push_back(&op);
    }
    for (Operation* op : effects) bringHere(op, block);
    for (Operation* op : llvm::reverse(linear)) {
      if (llvm::none_of(op->getResults(), [&](Value result) { return t_.has(result); })) continue;
      for (const Value input : inputsOf(op))
        if (!t_.isLinear(input)) bringHere(input.getDefiningOp(), block);
      b_.setLoc(derivativeOf(op->getLoc()));
      masking_.around(op, [&] { visit(op); });
    }
  }

  Values takeAll(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) -> Value { return t_.takeOrZeros(value); });
  }

private:
  /// Moves a known op that is still in `block`, after those there that it depends on.
  void bringHere(Operation* root, Block& block) {
    const auto isWaiting = [&](Operation* op) { return op != nullptr && op->getBlock() == &block; };
    SmallVector<std::pair<Operation*, bool>> pending{{root, false}};
    while (!pending.empty()) {
      const auto [op, ready] = pending.pop_back_val();
      if (!isWaiting(op)) continue;
      if (ready) {
        moveHere(b_, op);
        continue;
      }
      pending.emplace_back(op, true);
      for (const Value input : inputsOf(op)) pending.emplace_back(input.getDefiningOp(), false);
    }
  }

  Values linearCapturesOf(Operation* op) const {
    const Values captures = capturesOf(op);
    return pick(captures, positionsIn(linear_, captures));
  }

  void visit(Operation* op) {
    if (auto scan = dyn_cast<ir::ScanOp>(op)) return visit(scan);
    if (auto loop = dyn_cast<ir::WhileOp>(op)) return visit(loop);
    if (auto cond = dyn_cast<ir::CondOp>(op)) return visit(cond);
    if (op->hasAttr(ir::transposeAttribute)) return applyCustomRule(op);
    if (auto call = dyn_cast<CallOp>(op); call && ir::isOpaqueCall(op))
      return transposeOpaqueCall(t_, functions_, call, options_);
    const auto transpose = RulesInterface::of(op).transpose;
    if (transpose == nullptr) failMissingRule(op, "transpose rule");
    transpose(t_, op);
  }

  /// A captured value's sum so far becomes a carry, which the steps add to. The only known
  /// carries are tapes, and they come first.
  void visit(ir::ScanOp op) {
    const Positions carries = positionsIn(linear_, op.getCarryArgs());
    const size_t tapeCount = op.getNumCarries() - carries.size();
    const Positions linearXs = positionsIn(linear_, op.getSliceArgs());
    const Positions knownXs = positionsIn(linear_, op.getSliceArgs(), false);
    const Values captures = linearCapturesOf(op);
    Positions ys;
    for (auto [i, y] : llvm::enumerate(op.getYs()))
      if (t_.has(y)) ys.push_back(i);

    const Values state = join({pick(op.getCarryArgs(), carries), captures});
    const Values slices = pick(op.getSliceArgs(), linearXs);
    const Values yieldedYs = pick(op.getYielded().drop_front(op.getNumCarries()), ys);

    const Values tapes = llvm::map_to_vector(op.getInits().take_front(tapeCount), unreversed);
    const Values inits = masking_.pack(join({pick(op.getFinals(), carries), captures}), state);
    const Values ofYs = masking_.pack(pick(op.getYs(), ys), yieldedYs);
    ValueRange results = buildScan(
        b_, join({tapes, inits}), join({pick(op.getXs(), knownXs), ofYs}), op.getLength(),
        !op.getReverse(), [&](ValueRange arguments) {
          Values rests;
          for (const Value old : op.getCarryArgs().take_front(tapeCount)) {
            const auto [rest, element] = b_.pop(takeFront(arguments, 1)[0]);
            poppedFrom(old).replaceAllUsesWith(element);
            rests.push_back(rest);
          }
          ValueRange ofState = takeFront(arguments, inits.size());
          replaceAll(pick(op.getSliceArgs(), knownXs), takeFront(arguments, knownXs.size()));
          masking_.unpack(join({pick(op.getYielded(), carries), captures}), state, ofState);
          masking_.unpack(yieldedYs, yieldedYs, arguments);
          visit(op.getBlock());
          const Values next = masking_.pack(state, state);
          return join({rests, next, masking_.pack(slices, slices)});
        });
    takeFront(results, tapeCount);
    masking_.unpack(join({pick(op.getInits(), carries), captures}), state, results);
    masking_.unpack(pick(op.getXs(), linearXs), slices, results);
  }

  /// A linear `while` is one that `buildReplay` made.
  void visit(ir::WhileOp op) {
    Block& body = op.getBody().front();
    const Positions carries = positionsIn(linear_, op.getResults());
    const size_t tapeCount = op.getNumResults() - carries.size() - 1;
    const Values captures = linearCapturesOf(op);
    const Values tapes = llvm::map_to_vector(op.getInits().slice(1, tapeCount), unreversed);
    const Values state = join({pick(body.getArguments(), carries), captures});
    const Values inits = masking_.pack(join({pick(op.getResults(), carries), captures}), state);
    Values results = buildReplay(b_, op.getInits()[0], tapes, inits, [&](ValueRange arguments) {
      for (const Value old : body.getArguments().slice(1, tapeCount))
        poppedFrom(old).replaceAllUsesWith(takeFront(arguments, 1)[0]);
      masking_.unpack(join({pick(yieldedBy(body), carries), captures}), state, arguments);
      visit(body);
      return masking_.pack(state, state);
    });
    for (auto [i, cotangent] : llvm::zip(carries, results)) {
      const Value init = op.getInits()[i];
      // Adding two tapes needs their depth, which only the loop that replays them knows. So the
      // cotangents of a tape that several loops replay are summed here.
      if (t_.has(init) && holdsArrays(init) && op.getResult(i).use_empty() &&
          isPoppedOnce(body.getArgument(i)))
        cotangent = addTapes(b_, t_.take(init), cotangent, op.getInits()[0]);
    }
    ValueRange packed = results;
    masking_.unpack(join({pick(op.getInits(), carries), captures}), state, packed);
  }

  /// Only the branch that ran adds to the cotangents of captured values. For each that may meet a
  /// non-finite derivative, the branch also yields a flag that says whether it added anything.
  void visit(ir::CondOp op) {
    const Values captures = linearCapturesOf(op);
    const Values flagged = llvm::filter_to_vector<6>(captures, [&](Value value) {
      return masking_.isExposed(value) && !isStack(value) && !isLargeCarry(value);
    });
    const auto given = llvm::map_to_vector(join({captures, op.getResults()}),
                                           [&](Value value) { return t_.takeSupported(value); });
    ValueRange results = buildCond(b_, op, op.getIndex(), [&](Block& branch) {
      for (auto [value, sum] : llvm::zip_equal(join({captures, yieldedBy(branch)}), given))
        t_.add(value, sum.first, sum.second);
      visit(branch);
      const Values flags = llvm::map_to_vector(flagged, [&](Value value) -> Value {
        return t_.has(value) ? t_.supportOf(value).flag(b_) : b_.scalar(bool_, 0);
      });
      return join({masking_.pack(captures, captures), flags});
    });
    masking_.unpack(captures, captures, results);
    for (auto [value, flag] : llvm::zip_equal(flagged, results))
      t_.setSupport(value, t_.supportOf(value) & supportIf(b_(flag), typeOf(value).getRank()));
  }

  void applyCustomRule(Operation* op) {
    auto [rule, covered] = transposeRuleOf(functions_, op, options_);
    const ValueRange others = op->getOperands().drop_back(covered);
    if (!positionsIn(linear_, others).empty()) failNotLinear(op);
    Positions absent;
    for (const mlir::OpResult result : op->getResults())
      if (!t_.has(result) && isDifferentiable(result.getType()))
        absent.push_back(others.size() + result.getResultNumber());
    if (!absent.empty()) rule = withZeroArguments(functions_, rule, absent);
    addAll(op->getOperands().take_back(covered),
           functions_.inlineBody(b_, rule, join({others, takeAll(op->getResults())})));
  }

  Builder& b_;
  Functions& functions_;
  const DiffOptions& options_;
  const ValueSet linear_;
  const llvm::DenseSet<Operation*> linearOps_;
  Cotangents t_;
  Masking masking_;
};

/// The cotangent of what a loop captures is a sum over its steps, which half precision would stop
/// adding to after a few hundred. So the loop captures such a value as f32, and narrows it at each
/// use.
void widenCaptures(Block& body, ValueRange arguments) {
  SmallVector<Operation*> loops;
  body.walk<mlir::WalkOrder::PreOrder>([&](Operation* op) {
    if (isa<ir::ScanOp, ir::WhileOp>(op)) loops.push_back(op);
  });
  std::optional<ValueSet> linear;
  for (Operation* loop : loops)
    for (Value narrow : capturesOf(loop)) {
      if (isStack(narrow)) continue;
      const DType dtype = typeOf(narrow).getDtype();
      if (!is_floating(dtype) || itemsize(dtype) >= 4) continue;
      if (!linear) linear = dependentsOf(arguments);
      if (!linear->contains(narrow)) continue;
      const Value wide = Builder(loop->getLoc(), loop).convert(narrow, f32);
      for (mlir::OpOperand& use : llvm::make_early_inc_range(narrow.getUses())) {
        Operation* user = use.getOwner();
        if (!loop->isProperAncestor(user)) continue;
        Builder b(user->getLoc(), user);
        if (!isa<ir::SliceOp, ir::DynamicSliceOp, ir::GatherOp>(user)) {
          use.set(b.convert(wide, dtype));
          continue;
        }
        // Widens the array before indexing it and narrows the part, so that the transposed step
        // updates only that part and not the whole array.
        use.set(wide);
        Value part = user->getResult(0);
        part.setType(typeOf(part).withDtype(f32));
        b.setInsertionPointAfter(user);
        const Value narrowed = b.convert(part, dtype);
        part.replaceAllUsesExcept(narrowed, narrowed.getDefiningOp());
        linear->insert(narrowed);
      }
    }
}

} // namespace

void transposeUnzipped(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                       const DiffOptions& options) {
  loadRules(function.getContext());
  Block& body = function.front();
  const Values linear = pick(body.getArguments(), arguments);
  widenCaptures(body, linear);
  const ValueSet isLinear(linear.begin(), linear.end());
  const Values others =
      pick(body.getArguments(), positionsIn(isLinear, body.getArguments(), false));
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  rebuild(function, typesOf(join({others, yieldedBy(body)})), [&](Builder& b, ValueRange inputs) {
    replaceAll(others, takeFront(inputs, others.size()));
    Transposer transposer(b, functions, body, linear, options);
    transposer.addAll(yieldedBy(body), inputs);
    transposer.visit(body);
    return transposer.takeAll(linear);
  });
}

void transposeLinear(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                     const DiffOptions& options) {
  // Recomputes the known values inside each linear loop rather than storing them, wherever the
  // reversed loop can compute them.
  const DiffOptions storeLittle{.checkpointing = Checkpointing::custom};
  unzipControlFlow(functions, function, arguments, storeLittle);
  transposeUnzipped(functions, function, arguments, options);
}

} // namespace top::transforms

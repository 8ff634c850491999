// Splits a JVP into the part that needs no tangents and the part that is linear in them.
//   (x, dx) -> (y, dy)   becomes   x -> (y, residuals)   and   (residuals, dx) -> dy
//
// Each loop and branch is first unzipped, from the inside out, into a known op and a linear op with
// its residuals as plain values between them. So every block, when its turn comes, is a flat list
// of ops of the two kinds, and residuals.h cuts them all alike.
#include "common/dependence.h"
#include "differentiate/opaque_calls.h"
#include "differentiate/residuals.h"
#include "differentiate/tape.h"
#include "rules/rules.h"

#include <top/ir/custom.h>

namespace top::transforms {
namespace {

/// Custom rules may call functions with custom rules on tangents, but not without end.
constexpr int deepestRule = 100;

Linearity linearityOf(ValueRange arguments) {
  Linearity linear{.values = dependentsOf(arguments)};
  linear.ops = usersOf(linear.values);
  return linear;
}

/// An op with a body may be linear in only some of its results, as is a pooling that selects a
/// tangent by its primal. As a loop it can be unzipped. True if any op changed.
bool expandLinearBodies(FuncOp function, const Linearity& linear) {
  SmallVector<Operation*> ops;
  function.walk([&](Operation* op) {
    if (linear.ops.contains(op) && isa<ir::ReduceWithOp, ir::ScatterWithOp>(op)) ops.push_back(op);
  });
  for (Operation* op : ops) {
    Builder b(op->getLoc(), op);
    replaceAll(op->getResults(), RulesInterface::of(op).expand(b, op));
    op->erase();
  }
  return !ops.empty();
}

/// A call on tangents is linear code like any other, unless it has a transpose of its own or is
/// opaque.
Linearity inlineLinearCalls(Functions& functions, FuncOp function, ValueRange arguments) {
  loadRules(function.getContext());
  for (int depth = 0;;) {
    Linearity linear = linearityOf(arguments);
    if (expandLinearBodies(function, linear)) continue;
    SmallVector<CallOp> calls;
    bool separated = false;
    function.walk([&](CallOp call) {
      if (!linear.ops.contains(call) || call->hasAttr(ir::transposeAttribute)) return;
      if (ir::isOpaqueCall(call))
        separated |= separateKnownResults(functions, call, linear.values);
      else
        calls.push_back(call);
    });
    if (separated) continue;
    if (calls.empty()) return linear;
    if (depth++ == deepestRule)
      ir::fail(calls[0].getLoc(), ErrorKind::invalid_program,
               "@{} calls itself; recursion is not supported", calls[0].getCallee().str());
    for (CallOp call : calls) {
      Builder b(call.getLoc(), call);
      replaceAll(call.getResults(),
                 functions.inlineBody(b, functions.calleeOf(call), call.getOperands()));
      call.erase();
    }
  }
}

class Unzipper {
public:
  Unzipper(Functions& functions, FuncOp function, ValueRange arguments, const DiffOptions& options)
      : b_(function.getLoc(), function.getContext()), functions_(functions), options_(options),
        linear_(inlineLinearCalls(functions, function, arguments)) {}

  void unzipOps(Block& block) {
    for (Operation& op : llvm::make_early_inc_range(block)) {
      if (!isControlFlow(&op) || !linear_.ops.contains(&op)) continue;
      for (mlir::Region& region : op.getRegions()) unzipOps(region.front());
      b_.setInsertionPoint(&op);
      b_.setLoc(op.getLoc());
      if (auto scan = dyn_cast<ir::ScanOp>(op))
        unzip(scan);
      else if (auto loop = dyn_cast<ir::WhileOp>(op))
        unzip(loop);
      else
        unzip(cast<ir::CondOp>(op));
      erase(&op);
    }
  }

  Cut cut(Block& block, ValueRange outputs) {
    return cutBlock(block, outputs, linear_, functions_, options_);
  }

  void moveKnownOps(Builder& b, Block& block) const {
    for (Operation& op : llvm::make_early_inc_range(block.without_terminator()))
      if (!linear_.ops.contains(&op)) moveHere(b, &op);
  }

  void requireKnown(Operation* op, ValueRange values, std::string_view what) const {
    if (!positionsIn(linear_.values, values).empty())
      ir::fail(op->getLoc(), ErrorKind::invalid_argument,
               "the function is not linear: {} depends on a tangent", what);
  }

private:
  /// The positions of the known values of a list, and of the linear ones.
  struct Sides {
    Positions known, linear;
  };

  Sides sidesOf(ValueRange values) const {
    return {positionsIn(linear_.values, values, false), positionsIn(linear_.values, values)};
  }

  /// The sets must not keep what is erased, since a new op may get its address.
  void erase(Operation* root) {
    root->walk([&](Operation* op) {
      linear_.ops.erase(op);
      for (const Value result : op->getResults()) linear_.values.erase(result);
      for (mlir::Region& region : op->getRegions())
        for (const Value argument : region.getArguments()) linear_.values.erase(argument);
    });
    root->erase();
  }

  /// Marks the op that was built last.
  void markLinear() {
    Operation* op = &*std::prev(b_.getInsertionPoint());
    linear_.ops.insert(op);
    linear_.values.insert_range(op->getResults());
  }

  /// Moves the known ops of a loop's body here, with `arguments` for those at `positions`.
  void moveKnownBody(Block& body, ArrayRef<unsigned> positions, ValueRange arguments) {
    for (auto [old, argument] : llvm::zip_equal(pick(body.getArguments(), positions), arguments))
      moved_.emplace_back(old, argument);
    moveKnownOps(b_, body);
  }

  /// Redirects the uses of a loop body's old arguments to the new ones. This comes last, since the
  /// linear part looks its residuals up by the old values.
  void renameArguments() {
    for (auto [old, argument] : moved_) old.replaceAllUsesWith(argument);
    moved_.clear();
  }

  Values emptyTapes(ValueRange elements) {
    return llvm::map_to_vector(elements, [&](Value element) { return emptyTapeFor(b_, element); });
  }

  Values record(ValueRange tapes, ValueRange elements) {
    Values pushed;
    for (auto [tape, element] : llvm::zip_equal(tapes, elements))
      pushed.push_back(b_.push(tape, element));
    return pushed;
  }

  /// The reversals count as linear, which keeps them out of the primal function.
  Values rewind(ValueRange tapes, Value count) {
    return llvm::map_to_vector(tapes, [&](Value tape) {
      const Value rewound = reversed(b_, tape, count);
      markLinear();
      return rewound;
    });
  }

  /// Slices of xs are read from the xs again, arrays are stacked as ys, and stacks go on tapes.
  void unzip(ir::ScanOp op) {
    const Sides carries = sidesOf(op.getCarryArgs());
    const Sides xs = sidesOf(op.getSliceArgs());
    const Sides ys = sidesOf(op.getYs());
    ValueRange yieldedYs = op.getYielded();
    const ValueRange next = takeFront(yieldedYs, op.getNumCarries());
    const Cut part =
        cut(op.getBlock(), join({pick(next, carries.linear), pick(yieldedYs, ys.linear)}));

    Values slices = pick(op.getSliceArgs(), xs.linear);
    Values sliced = pick(op.getXs(), xs.linear);
    Values stacked;
    Values taped;
    for (const Value residual : part.residuals) {
      const auto argument = dyn_cast<mlir::BlockArgument>(residual);
      if (argument && argument.getArgNumber() >= op.getNumCarries()) {
        slices.push_back(residual);
        sliced.push_back(op.getInputs()[argument.getArgNumber()]);
      } else {
        (isStack(residual) ? taped : stacked).push_back(residual);
      }
    }

    ValueRange known = buildScan(
        b_, join({emptyTapes(taped), pick(op.getInits(), carries.known)}),
        pick(op.getXs(), xs.known), op.getLength(), op.getReverse(), [&](ValueRange arguments) {
          const ValueRange tapes = takeFront(arguments, taped.size());
          moveKnownBody(op.getBlock(), sidesOf(op.getBlock().getArguments()).known, arguments);
          return join({record(tapes, taped), pick(next, carries.known), pick(yieldedYs, ys.known),
                       stacked});
        });
    const Values tapes = rewind(takeFront(known, taped.size()), b_.size(op.getLength()));
    replaceAll(pick(op.getFinals(), carries.known), takeFront(known, carries.known.size()));
    replaceAll(pick(op.getYs(), ys.known), takeFront(known, ys.known.size()));

    const ValueRange results = buildScan(
        b_, join({tapes, pick(op.getInits(), carries.linear)}), join({sliced, known}),
        op.getLength(), op.getReverse(), [&](ValueRange arguments) {
          mlir::IRMapping mapping;
          Values rests;
          for (auto [residual, tape] : llvm::zip_equal(taped, takeFront(arguments, taped.size()))) {
            const auto [rest, element] = b_.pop(tape);
            mapping.map(residual, Value(element));
            rests.push_back(rest);
          }
          mapping.map(join({pick(op.getCarryArgs(), carries.linear), slices, stacked}), arguments);
          return join({rests, part.emit(b_, mapping)});
        });
    markLinear();
    replaceAll(join({pick(op.getFinals(), carries.linear), pick(op.getYs(), ys.linear)}),
               results.drop_front(tapes.size()));
    renameArguments();
  }

  /// The known loop counts its steps and records each residual on a tape.
  void unzip(ir::WhileOp op) {
    Block& test = op.getTest().front();
    Block& body = op.getBody().front();
    requireKnown(op, yieldedBy(test), "the test of a while loop");
    const Sides carries = sidesOf(op.getResults());
    const Cut part = cut(body, pick(yieldedBy(body), carries.linear));
    const size_t tapeCount = part.residuals.size();

    const Value zero = b_.scalar(i64, 0);
    ValueRange known = buildWhile(
        b_, join({zero, emptyTapes(part.residuals), pick(op.getInits(), carries.known)}),
        [&](ValueRange arguments) -> Values {
          moveKnownBody(test, carries.known, arguments.drop_front(1 + tapeCount));
          return yieldedBy(test);
        },
        [&](ValueRange arguments) {
          const Value count = b_(takeFront(arguments, 1)[0]) + 1;
          const ValueRange tapes = takeFront(arguments, tapeCount);
          moveKnownBody(body, carries.known, arguments);
          return join({count, record(tapes, part.residuals), pick(yieldedBy(body), carries.known)});
        });
    const Value count = takeFront(known, 1)[0];
    const Values tapes = rewind(takeFront(known, tapeCount), count);
    replaceAll(pick(op.getResults(), carries.known), known);

    const ValueRange results = buildReplay(
        b_, count, tapes, pick(op.getInits(), carries.linear), [&](ValueRange arguments) {
          mlir::IRMapping mapping;
          mapping.map(join({part.residuals, pick(body.getArguments(), carries.linear)}), arguments);
          return part.emit(b_, mapping);
        });
    markLinear();
    replaceAll(pick(op.getResults(), carries.linear), results);
    renameArguments();
  }

  /// Branches share residual slots of the same type, and fill those that they do not need with
  /// zeros, which only the other branches of the linear op would read.
  void unzip(ir::CondOp op) {
    requireKnown(op, op.getIndex(), "the choice of a branch");
    const Sides sides = sidesOf(op.getResults());
    struct Branch {
      Cut part;
      Positions slots;
    };
    llvm::DenseMap<Block*, Branch> branches;
    SmallVector<Type> slotTypes;
    llvm::DenseMap<Type, Positions> slotsByType;
    for (mlir::Region& region : op.getBranches()) {
      Branch branch{cut(region.front(), pick(yieldedBy(region.front()), sides.linear)), {}};
      llvm::DenseMap<Type, size_t> used;
      for (const Value residual : branch.part.residuals) {
        Positions& slots = slotsByType[residual.getType()];
        const size_t index = used[residual.getType()]++;
        if (index == slots.size()) {
          slots.push_back(slotTypes.size());
          slotTypes.push_back(residual.getType());
        }
        branch.slots.push_back(slots[index]);
      }
      branches[&region.front()] = std::move(branch);
    }

    ValueRange known = buildCond(b_, op, op.getIndex(), [&](Block& block) {
      moveKnownOps(b_, block);
      const Branch& branch = branches[&block];
      Values slots(slotTypes.size());
      for (auto [slot, residual] : llvm::zip_equal(branch.slots, branch.part.residuals))
        slots[slot] = residual;
      for (auto [slot, type] : llvm::zip_equal(slots, slotTypes))
        if (!slot) slot = b_.zeros(type);
      return join({pick(yieldedBy(block), sides.known), slots});
    });
    replaceAll(pick(op.getResults(), sides.known), takeFront(known, sides.known.size()));

    const ValueRange results = buildCond(b_, op, op.getIndex(), [&](Block& block) {
      const Branch& branch = branches[&block];
      mlir::IRMapping mapping;
      mapping.map(branch.part.residuals, pick(known, branch.slots));
      return branch.part.emit(b_, mapping);
    });
    markLinear();
    replaceAll(pick(op.getResults(), sides.linear), results);
  }

  Builder b_;
  Functions& functions_;
  const DiffOptions& options_;
  Linearity linear_;
  SmallVector<std::pair<Value, Value>> moved_;
};

} // namespace

void unzipControlFlow(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                      const DiffOptions& options) {
  Unzipper(functions, function, pick(function.getArguments(), arguments), options)
      .unzipOps(function.front());
}

FuncOp splitTangents(Functions& functions, FuncOp function, size_t tangentArguments,
                     size_t tangentResults, const DiffOptions& options) {
  Block& body = function.front();
  const ValueRange primals = body.getArguments().drop_back(tangentArguments);
  const ValueRange tangents = body.getArguments().take_back(tangentArguments);
  Unzipper unzipper(functions, function, tangents, options);
  unzipper.unzipOps(body);
  unzipper.requireKnown(function, yieldedBy(body).drop_back(tangentResults), "a primal result");
  const Cut part = unzipper.cut(body, yieldedBy(body).take_back(tangentResults));

  const FuncOp linear = functions.declare(function, "linear");
  const Values inputs = join({part.residuals, tangents});
  rebuild(linear, typesOf(inputs), [&](Builder& b, ValueRange arguments) {
    mlir::IRMapping mapping;
    mapping.map(inputs, arguments);
    return part.emit(b, mapping);
  });
  rebuild(function, typesOf(primals), [&](Builder& b, ValueRange arguments) {
    unzipper.moveKnownOps(b, body);
    Operation* terminator = body.getTerminator();
    terminator->setOperands(join({yieldedBy(body).drop_back(tangentResults), part.residuals}));
    replaceAll(primals, arguments);
    return Values(terminator->getOperands());
  });
  return linear;
}

} // namespace top::transforms

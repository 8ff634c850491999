// Forward mode: puts the ops of a value's tangent beside its own.
//   x -> y   becomes   (x, dx) -> (y, dy)
// Only active values get a tangent: those on a differentiable path from an argument that takes part
// to a result that does. The rest, and any for which a rule gives null, have a symbolic zero.
#include "common/dependence.h"
#include "differentiate/custom_rules.h"
#include "differentiate/zeros.h"
#include "rules/rules.h"

#include <top/ir/custom.h>
#include <top/runtime/reports.h>

namespace top::transforms {
namespace {

bool isSloped(Value value) {
  Operation* op = value.getDefiningOp();
  const auto isFlat = op != nullptr ? RulesInterface::of(op).isFlat : nullptr;
  return isFlat == nullptr || !isFlat(op);
}

bool canHaveTangent(Value value) {
  return (isDifferentiable(value.getType()) && isSloped(value)) ||
         value.getDefiningOp<ir::QuantizeOp>();
}

/// A derivative passes from `quantize` only to the ops that read blocks as numbers. Any other use
/// would lose it without a word.
void requireBlocksStayPut(Block& body, ArrayRef<unsigned> arguments, unsigned auxiliary) {
  SmallVector<std::pair<Value, Operation*>> moves;
  body.walk([&](ir::QuantizeOp op) {
    for (Operation* user : op->getUsers())
      if (!isa<ir::DequantizeOp, ir::QuantizedDotOp, mlir::func::ReturnOp>(user))
        moves.emplace_back(op, user);
  });
  if (moves.empty()) return;
  const ValueSet varying = dependentsOf(pick(body.getArguments(), arguments), canHaveTangent);
  const ValueSet useful = sourcesOf(yieldedBy(body).drop_back(auxiliary), [](Value value) {
    return isSloped(value) || value.getDefiningOp<ir::BitcastOp>();
  });
  for (auto [blocks, user] : moves)
    if (varying.contains(blocks) && useful.contains(blocks))
      ir::fail(user->getLoc(), ErrorKind::unsupported,
               "a derivative cannot follow {} through memory or control flow; quantize where it "
               "is multiplied, or quantize a stop_gradient",
               typeOf(blocks).getSpec());
}

ValueSet activeValues(Block& body, ArrayRef<unsigned> arguments, unsigned auxiliary) {
  const ValueSet useful = sourcesOf(yieldedBy(body).drop_back(auxiliary), canHaveTangent);
  return dependentsOf(pick(body.getArguments(), arguments),
                      [&](Value value) { return useful.contains(value); });
}

bool isActive(const ValueSet& active, Operation* op) {
  return llvm::any_of(op->getResults(), [&](Value result) { return active.contains(result); });
}

/// Rewrites the active ops that are differentiated in another form. True if there were any.
bool expandOps(FuncOp function, const ValueSet& active, const DiffOptions& options) {
  SmallVector<Operation*> ops;
  function.walk([&](Operation* op) {
    if (isActive(active, op)) ops.push_back(op);
  });
  bool changed = false;
  for (Operation* op : ops) {
    if (auto scan = dyn_cast<ir::ScanOp>(op); scan && options.sqrtScans) {
      checkpointScan(scan);
      changed = true;
    } else if (const auto expand = RulesInterface::of(op).expand) {
      Builder b(op->getLoc(), op);
      const Values results = expand(b, op);
      if (results.empty()) continue;
      replaceAll(op->getResults(), results);
      op->erase();
      changed = true;
    }
  }
  return changed;
}

class Differentiator {
public:
  Differentiator(Builder& b, Functions& functions, ValueSet active, Direction direction,
                 const DiffOptions& options)
      : b_(b), d_(b), functions_(functions), active_(std::move(active)), direction_(direction),
        options_(options) {}

  Values run(Block& body, ArrayRef<unsigned> positions, ValueRange arguments) {
    d_.replace(body.getArguments(), takeFront(arguments, body.getNumArguments()));
    for (auto [primal, tangent] : llvm::zip_equal(pick(body.getArguments(), positions), arguments))
      if (active_.contains(primal)) d_.tangents[primal] = *(d_(primal) + b_(tangent));
    visit(body);
    return join({yieldedBy(body), tangentsOf(yieldedBy(body).drop_back(options_.auxiliary))});
  }

  /// Applies the recorded replacements in reverse order, since the new value of one may be the old
  /// value of an earlier one.
  void applyReplacements(Values& results) {
    auto holder = ir::YieldOp::create(b_, results);
    for (auto [old, replacement] : llvm::reverse(d_.replacements))
      old.replaceAllUsesWith(replacement);
    results = holder.getValues();
    holder.erase();
  }

private:
  Values tangentsOf(ValueRange primals) {
    return llvm::map_to_vector(primals, [&](Value primal) -> Value { return d_.orZeros(primal); });
  }

  void setTangents(ValueRange primals, ValueRange tangents) {
    for (auto [primal, tangent] : llvm::zip_equal(primals, tangents))
      if (active_.contains(primal)) d_.tangents[primal] = tangent;
  }

  bool anyTangent(ValueRange primals) const {
    return llvm::any_of(primals, [&](Value primal) { return static_cast<bool>(d_(primal)); });
  }

  /// `values`, then the tangents of those at `positions`.
  Values withTangents(ValueRange values, ArrayRef<unsigned> positions) {
    return join({values, tangentsOf(pick(values, positions))});
  }

  /// Takes what `withTangents` gives from the front of `values`, to stand for `old`.
  void bind(ValueRange old, ArrayRef<unsigned> positions, ValueRange& values) {
    d_.replace(old, takeFront(values, old.size()));
    setTangents(pick(old, positions), takeFront(values, positions.size()));
  }

  /// Moves the ops of a block to the insertion point, or leaves those behind that it builds anew.
  void visit(Block& block) {
    for (Operation& op : llvm::make_early_inc_range(block.without_terminator())) {
      b_.setLoc(op.getLoc());
      if (!isActive(active_, &op) || (!isControlFlow(&op) && !anyTangent(op.getOperands())))
        moveHere(b_, &op);
      else if (auto scan = dyn_cast<ir::ScanOp>(op))
        visit(scan);
      else if (auto loop = dyn_cast<ir::WhileOp>(op))
        visit(loop);
      else if (auto cond = dyn_cast<ir::CondOp>(op))
        visit(cond);
      else if (const auto why = op.getAttrOfType<mlir::StringAttr>(ir::noDerivativeAttribute))
        ir::fail(op.getLoc(), ErrorKind::unsupported, "{}", why.str());
      else if (op.hasAttr(ir::vjpAttribute))
        applyStoredVjp(&op);
      else if (op.hasAttr(ir::jvpAttribute))
        applyCustomJvp(&op);
      else if (op.hasAttr(ir::forwardAttribute) || op.hasAttr(ir::backwardAttribute))
        applyCustomVjp(&op);
      else
        applyRule(&op);
    }
  }

  void applyRule(Operation* op) {
    auto jvp = RulesInterface::of(op).jvp;
    moveHere(b_, op);
    b_.setLoc(derivativeOf(op->getLoc()));
    if (op->hasAttr(ir::transposeAttribute)) return applyLinearOp(op);
    if (jvp == nullptr) failMissingRule(op, "JVP rule");
    for (auto [result, tangent] : llvm::zip_equal(op->getResults(), jvp(d_, op)))
      if (tangent) setTangents(result, *tangent);
  }

  void visit(ir::ScanOp op) {
    const Positions carries = positionsIn(active_, op.getFinals());
    const Positions xs = positionsIn(active_, op.getSliceArgs());
    const Positions ys = positionsIn(active_, op.getYs());
    const Values inits = withTangents(op.getInits(), carries);
    ValueRange results = buildScan(b_, inits, withTangents(op.getXs(), xs), op.getLength(),
                                   op.getReverse(), [&](ValueRange arguments) {
                                     bind(op.getCarryArgs(), carries, arguments);
                                     bind(op.getSliceArgs(), xs, arguments);
                                     visit(op.getBlock());
                                     ValueRange yielded = op.getYielded();
                                     const Values next = withTangents(
                                         takeFront(yielded, op.getNumCarries()), carries);
                                     return join({next, withTangents(yielded, ys)});
                                   });
    bind(op.getFinals(), carries, results);
    bind(op.getYs(), ys, results);
  }

  void visit(ir::WhileOp op) {
    const Positions carries = positionsIn(active_, op.getResults());
    Block& test = op.getTest().front();
    Block& body = op.getBody().front();
    ValueRange results = buildWhile(
        b_, withTangents(op.getInits(), carries),
        [&](ValueRange arguments) {
          return spliceBlock(b_, test, arguments.drop_back(carries.size()));
        },
        [&](ValueRange arguments) {
          bind(body.getArguments(), carries, arguments);
          visit(body);
          return withTangents(yieldedBy(body), carries);
        });
    bind(op.getResults(), carries, results);
  }

  void visit(ir::CondOp op) {
    const Positions active = positionsIn(active_, op.getResults());
    ValueRange results = buildCond(b_, op, op.getIndex(), [&](Block& branch) {
      visit(branch);
      return withTangents(yieldedBy(branch), active);
    });
    bind(op.getResults(), active, results);
  }

  void requireConstant(Operation* op, ValueRange uncovered) const {
    if (anyTangent(uncovered))
      ir::fail(op->getLoc(), ErrorKind::invalid_argument,
               "cannot differentiate in a value that a custom rule does not cover, such as one "
               "that its function captures; make it an argument");
  }

  /// The tangents that a custom rule takes.
  Values coveredTangents(Operation* op, size_t covered) {
    requireConstant(op, op->getOperands().drop_front(covered));
    return tangentsOf(op->getOperands().take_front(covered));
  }

  void applyCustomJvp(Operation* op) {
    const auto [rule, covered] = jvpRuleOf(functions_, op, options_);
    const Values results =
        functions_.inlineBody(b_, rule, join({op->getOperands(), coveredTangents(op, covered)}));
    ValueRange rest = results;
    bind(op->getResults(), positionRange(0, op->getNumResults()), rest);
  }

  void applyCustomVjp(Operation* op) {
    auto [forward, backward] = vjpRulesOf(functions_, op, options_);
    const Values outputs = functions_.inlineBody(b_, forward, op->getOperands());
    ValueRange residuals = outputs;
    d_.replace(op->getResults(), takeFront(residuals, op->getNumResults()));
    applyBackward(op, backward, residuals, "custom_vjp transposes its backward rule");
  }

  void applyStoredVjp(Operation* op) {
    const CustomRule rule = storedRuleOf(functions_, op, options_);
    moveHere(b_, op);
    applyBackward(op, rule, op->getOperands(), "stored VJP transposes it");
  }

  /// `backward` maps (residuals..., cotangents...) to the cotangents of the covered operands.
  void applyBackward(Operation* op, CustomRule backward, ValueRange residuals,
                     std::string_view forwardMode) {
    b_.setLoc(derivativeOf(op->getLoc()));
    const Values tangents = coveredTangents(op, backward.covered);
    if (direction_ == Direction::reverse) {
      auto opaque = ir::HostCallOp::create(b_, op->getResultTypes(), join({residuals, tangents}),
                                           "top.custom_vjp", "", /*pure=*/true);
      opaque->setAttr(ir::transposeAttribute, mlir::FlatSymbolRefAttr::get(backward.function));
      return setTangents(op->getResults(), opaque.getResults());
    }
    // Keeps only the backward rule's results for operands that have a tangent. Its derivative in
    // any other may be infinite, or not linear in the cotangents.
    Positions moving;
    for (const unsigned i : positionRange(0, backward.covered))
      if (d_(op->getOperand(i))) moving.push_back(i);
    FuncOp linear = functions_.copy(backward.function, "transposed");
    keepResults(linear, moving);
    requireNoOffset(op, linear, residuals, forwardMode);
    functions_.open(linear);
    functions_.eraseDeadOps(linear.front());
    try {
      transposeLinear(functions_, linear, positionRange(residuals.size(), op->getNumResults()),
                      options_);
    } catch (const Error& error) {
      ir::fail(op->getLoc(), error.kind(),
               "forward mode through a {}, and that failed: {}; use reverse mode", forwardMode,
               error.what());
    }
    setTangents(op->getResults(),
                spliceBlock(b_, linear.front(), join({residuals, pick(tangents, moving)})));
    functions_.erase(linear);
  }

  /// Checks that a backward rule gives zero for zero cotangents. Transposition would silently drop
  /// a constant term, such as added noise. For most rules this is proved here, and for the rest it
  /// is checked at run time.
  void requireNoOffset(Operation* op, FuncOp backward, ValueRange residuals,
                       std::string_view forwardMode) {
    const FuncOp offset = withZeroArguments(functions_, backward,
                                            positionRange(residuals.size(), op->getNumResults()));
    if (givesOnlyZeros(functions_, offset)) return;
    Values operands = residuals;
    for (const Type type : op->getResultTypes()) operands.push_back(b_.zeros(type));
    Val found = b_.scalar(bool_, 0);
    for (const Value term : functions_.inlineBody(b_, offset, operands))
      found = found | b_.reduce(ir::Combiner::any, abs(b_(term)) > 0,
                                axisRange(0, typeOf(term).getShape().size()));
    const std::string message = reports::placed(
        ir::sourceOf(op->getLoc()),
        fmt::format("forward mode through a {}, but that is not linear: it adds a term of its own "
                    "to the cotangent; use reverse mode",
                    forwardMode));
    b_.cond(found, 2, [&](size_t branch) {
      return branch == 0 ? Values() : b_.hostCall(reports::check, message, found, {}, false);
    });
  }

  /// An op with only a transpose rule is its own JVP.
  void applyLinearOp(Operation* op) {
    const size_t covered = transposeRuleOf(functions_, op, options_).covered;
    const ValueRange others = op->getOperands().drop_back(covered);
    requireConstant(op, others);
    const Values operands = join({others, tangentsOf(op->getOperands().take_back(covered))});
    Operation* copy = b_.clone(*op);
    copy->setOperands(operands);
    setTangents(op->getResults(), copy->getResults());
  }

  Builder& b_;
  Jvp d_;
  Functions& functions_;
  ValueSet active_;
  Direction direction_;
  const DiffOptions& options_;
};

} // namespace

void addTangents(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                 Direction direction, const DiffOptions& options) {
  loadRules(function.getContext());
  Block& body = function.front();
  requireBlocksStayPut(body, arguments, options.auxiliary);
  ValueSet active = activeValues(body, arguments, options.auxiliary);
  if (expandOps(function, active, options))
    active = activeValues(body, arguments, options.auxiliary);

  const ValueRange primals = body.getArguments();
  rebuild(function, typesOf(join({primals, pick(primals, arguments)})),
          [&](Builder& b, ValueRange inputs) {
            Differentiator differentiator(b, functions, std::move(active), direction, options);
            Values results = differentiator.run(body, arguments, inputs);
            differentiator.applyReplacements(results);
            return results;
          });
}

} // namespace top::transforms

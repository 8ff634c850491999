#include "differentiate/opaque_calls.h"

#include "common/dependence.h"
#include "differentiate/custom_rules.h"
#include "differentiate/zeros.h"

#include <top/transforms/transforms.h>

namespace top::transforms {
namespace {

/// The transpose T of a call C(r, u) that is linear in u, which satisfies
///   <T(r, w), u> = <w, C(r, u)>.
/// Its operands are those of r that C's rule covers, then w, then the rest of r.
class Transposition {
public:
  Transposition(Cotangents& t, Functions& functions, CallOp call, const DiffOptions& options)
      : functions_(functions), call_(call), options_(options) {
    size_t covered = call.getNumOperands();
    if (!call->hasAttr(ir::noDerivativeAttribute)) {
      const CustomRule stored = storedRuleOf(functions, call, options);
      rule_ = stored.function;
      covered = stored.covered;
    }
    for (auto [i, operand] : llvm::enumerate(call.getOperands())) {
      Positions& known = i < covered ? covered_ : uncovered_;
      (t.isLinear(operand) ? linear_ : known).push_back(i);
    }
    for (auto [i, result] : llvm::enumerate(call.getResults()))
      if (t.has(result)) given_.push_back(i);
  }

  void addCotangents(Cotangents& t) {
    const Values w = llvm::map_to_vector(pick(call_.getResults(), given_),
                                         [&](Value result) -> Value { return t.take(result); });
    const ValueRange r = call_.getOperands();
    const Values operands = join({pick(r, covered_), w, pick(r, uncovered_)});
    auto transposed = CallOp::create(t.b, makeCallee(typesOf(operands)), operands);
    if (rule_)
      transposed->setAttr(ir::vjpAttribute, mlir::FlatSymbolRefAttr::get(makeRule(transposed)));
    else
      transposed->setAttr(ir::noDerivativeAttribute, call_->getAttr(ir::noDerivativeAttribute));
    for (auto [u, cotangent] : llvm::zip_equal(pick(r, linear_), transposed.getResults()))
      t.add(u, cotangent);
  }

private:
  FuncOp makeCallee(TypeRange types) {
    FuncOp callee = functions_.copy(functions_.calleeOf(call_), "transposed");
    keepResults(callee, given_);
    functions_.inlinePlainCalls(callee);
    simplify(callee);
    functions_.open(callee);
    transposeLinear(functions_, callee, linear_, options_);
    rebuild(callee, types, [&](Builder& b, ValueRange arguments) {
      const ValueRange front = takeFront(arguments, covered_.size());
      const ValueRange w = takeFront(arguments, given_.size());
      return spliceBlock(b, callee.front(), join({front, arguments, w}));
    });
    functions_.close(callee);
    return callee;
  }

  /// With u as the cotangent of T's results, the identity above makes the cotangent of w C(r, u),
  /// and that of r what C's rule gives for it at (r, u) and w.
  FuncOp makeRule(CallOp transposed) {
    const FuncOp rule = functions_.declare(rule_, "transposed");
    const Values inputs = join({transposed.getOperands(), transposed.getResults()});
    rebuild(rule, typesOf(inputs), [&](Builder& b, ValueRange arguments) {
      Values operands(call_.getNumOperands());
      Values cotangents = llvm::map_to_vector(call_.getResultTypes(),
                                              [&](Type type) -> Value { return b.zeros(type); });
      const auto fill = [&](Values& values, ArrayRef<unsigned> positions) {
        for (const unsigned i : positions) values[i] = takeFront(arguments, 1)[0];
      };
      fill(operands, covered_);
      fill(cotangents, given_);
      fill(operands, uncovered_);
      fill(operands, linear_);
      Positions absent;
      for (const unsigned i : positionRange(0, cotangents.size()))
        if (!llvm::is_contained(given_, i)) absent.push_back(operands.size() + i);
      const Values ofOperands =
          b.call(withZeroArguments(functions_, rule_, absent), join({operands, cotangents}));
      Operation* again = b.clone(*call_);
      again->setOperands(operands);
      return join({pick(ofOperands, covered_), pick(again->getResults(), given_)});
    });
    return rule;
  }

  Functions& functions_;
  CallOp call_;
  const DiffOptions& options_;
  FuncOp rule_;
  Positions covered_, uncovered_, linear_;
  /// The results that have a cotangent.
  Positions given_;
};

} // namespace

bool separateKnownResults(Functions& functions, CallOp call, const ValueSet& linear) {
  Block& body = functions.calleeOf(call).front();
  const Positions tangents = positionsIn(linear, call.getOperands());
  const Positions known =
      positionsIn(dependentsOf(pick(body.getArguments(), tangents)), yieldedBy(body), false);
  if (llvm::all_of(pick(call.getResults(), known), std::mem_fn(&Value::use_empty))) return false;

  Builder b(call.getLoc(), call);
  Values operands = call.getOperands();
  for (const unsigned i : tangents) operands[i] = b.zeros(operands[i].getType());
  Operation* twin = b.clone(*call);
  twin->setOperands(operands);
  replaceAll(pick(call.getResults(), known), pick(twin->getResults(), known));
  return true;
}

void transposeOpaqueCall(Cotangents& t, Functions& functions, CallOp call,
                         const DiffOptions& options) {
  Transposition(t, functions, call, options).addCotangents(t);
}

} // namespace top::transforms

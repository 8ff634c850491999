#include "differentiate/custom_rules.h"

#include "batch/batch.h"
#include "differentiate/stored_guards.h"
#include "rules/formulas.h"

#include <top/ir/custom.h>

namespace top::transforms {
namespace {

FuncOp define(Functions& functions, Operation* op, llvm::StringRef attribute,
              const DiffOptions& options) {
  const auto name = op->getAttrOfType<mlir::FlatSymbolRefAttr>(attribute);
  if (!name)
    ir::fail(op->getLoc(), ErrorKind::invalid_program, "a custom rule needs a function for {}",
             attribute.str());
  FuncOp rule = functions.find(op, name.getValue());
  if (rule.isDeclaration() && options.defineRule) options.defineRule(rule);
  if (rule.isDeclaration())
    ir::fail(op->getLoc(), ErrorKind::invalid_program, "the custom rule @{} has no body",
             name.getValue().str());
  return rule;
}

std::string describe(TypeRange types) {
  std::string text;
  for (const Type type : types) {
    const auto array = dyn_cast<ir::ArrayType>(type);
    text += (text.empty() ? "" : ", ") + (array ? to_string(array.getSpec()) : "stack");
  }
  return "(" + text + ")";
}

SmallVector<Type> joinTypes(TypeRange first, TypeRange second) {
  SmallVector<Type> types(first);
  llvm::append_range(types, second);
  return types;
}

/// The types of an op's operands and results, before the `vmap`s that its rules have yet to follow.
struct Signature {
  Operation* op;
  SmallVector<PendingBatch> batches;
  SmallVector<Type> operands, results;

  explicit Signature(Operation* op)
      : op(op), batches(pendingBatchesOf(op)), operands(op->getOperandTypes()),
        results(op->getResultTypes()) {
    const auto dropBatch = [](Type& type) {
      const auto array = cast<ir::ArrayType>(type);
      type = array.withShape(array.getShape().drop_front());
    };
    for (const PendingBatch& batch : batches) {
      for (auto [type, varies] : llvm::zip_equal(operands, batch.operands))
        if (varies) dropBatch(type);
      llvm::for_each(results, dropBatch);
    }
  }

  void check(FuncOp rule, std::string_view kind, TypeRange takes, TypeRange gives) const {
    if (TypeRange(rule.getArgumentTypes()) == takes && TypeRange(rule.getResultTypes()) == gives)
      return;
    ir::fail(op->getLoc(), ErrorKind::shape_mismatch,
             "the custom {} rule must map {} to {}, but maps {} to {}", kind, describe(takes),
             describe(gives), describe(rule.getArgumentTypes()), describe(rule.getResultTypes()));
  }
};

Mask joinMasks(ArrayRef<bool> first, ArrayRef<bool> second) {
  Mask mask(first);
  llvm::append_range(mask, second);
  return mask;
}

/// Batches a rule from (others..., cotangents...) to cotangents. What all examples share gets the
/// sum of theirs.
void batchBackward(Functions& functions, FuncOp rule, Dim size, ArrayRef<bool> others,
                   ArrayRef<bool> linear) {
  const Mask cotangents(rule.getNumArguments() - others.size(), true);
  batchFunction(functions, rule, size, joinMasks(others, cotangents), Mask(linear.size(), true));
  rebuild(rule, rule.getArgumentTypes(), [&](Builder& b, ValueRange arguments) {
    Values results = spliceBlock(b, rule.front(), arguments);
    for (auto [result, varies] : llvm::zip_equal(results, linear)) {
      if (varies) continue;
      const ir::ArrayType type = typeOf(result);
      result = is_inexact(type.getDtype()) ? b.reduce(ir::Combiner::add, result, Axes{0})
                                           : b.zeros(type.withShape(type.getShape().drop_front()));
    }
    return results;
  });
}

} // namespace

CustomRule jvpRuleOf(Functions& functions, Operation* op, const DiffOptions& options) {
  FuncOp rule = define(functions, op, ir::jvpAttribute, options);
  const Signature signature(op);
  const size_t count = op->getNumOperands();
  const size_t covered = std::clamp<size_t>(rule.getNumArguments(), count, 2 * count) - count;
  signature.check(rule, "JVP",
                  joinTypes(signature.operands, ArrayRef(signature.operands).take_front(covered)),
                  joinTypes(signature.results, signature.results));

  if (!signature.batches.empty()) rule = functions.copy(rule, "vmap");
  for (const auto& [size, varies] : signature.batches)
    batchFunction(functions, rule, size, joinMasks(varies, varies.take_front(covered)),
                  Mask(rule.getNumResults(), true));
  return {rule, covered};
}

CustomRule transposeRuleOf(Functions& functions, Operation* op, const DiffOptions& options) {
  FuncOp rule = define(functions, op, ir::transposeAttribute, options);
  const Signature signature(op);
  const size_t covered = std::min(rule.getNumResults(), op->getNumOperands());
  const ArrayRef<Type> operands = signature.operands;
  signature.check(rule, "transpose", joinTypes(operands.drop_back(covered), signature.results),
                  operands.take_back(covered));

  if (!signature.batches.empty()) rule = functions.copy(rule, "vmap");
  for (const auto& [size, varies] : signature.batches)
    batchBackward(functions, rule, size, varies.drop_back(covered), varies.take_back(covered));
  return {rule, covered};
}

CustomRule storedRuleOf(Functions& functions, Operation* op, const DiffOptions& options) {
  FuncOp rule = define(functions, op, ir::vjpAttribute, options);
  const Signature signature(op);
  const size_t covered = std::min(rule.getNumResults(), op->getNumOperands());
  signature.check(rule, "VJP", joinTypes(signature.operands, signature.results),
                  ArrayRef(signature.operands).take_front(covered));
  guardStoredRule(functions, rule, op->getNumOperands());

  if (!signature.batches.empty()) rule = functions.copy(rule, "vmap");
  for (const auto& [size, varies] : signature.batches)
    batchBackward(functions, rule, size, varies, varies.take_front(covered));
  return {rule, covered};
}

std::pair<FuncOp, CustomRule> vjpRulesOf(Functions& functions, Operation* op,
                                         const DiffOptions& options) {
  FuncOp forward = define(functions, op, ir::forwardAttribute, options);
  const Signature signature(op);
  const size_t resultCount = op->getNumResults();
  const ArrayRef<Type> residuals =
      forward.getResultTypes().drop_front(std::min<size_t>(resultCount, forward.getNumResults()));
  signature.check(forward, "forward", signature.operands, joinTypes(signature.results, residuals));
  FuncOp backward = define(functions, op, ir::backwardAttribute, options);
  const size_t covered = std::min(backward.getNumResults(), op->getNumOperands());
  signature.check(backward, "backward", joinTypes(residuals, signature.results),
                  ArrayRef(signature.operands).take_front(covered));

  if (!signature.batches.empty()) {
    forward = functions.copy(forward, "vmap");
    backward = functions.copy(backward, "vmap");
  }
  for (const auto& [size, varies] : signature.batches) {
    const Mask out = batchFunction(functions, forward, size, varies,
                                   joinMasks(Mask(resultCount, true), Mask(residuals.size())));
    batchBackward(functions, backward, size, ArrayRef(out).drop_front(resultCount),
                  varies.take_front(covered));
  }
  return {forward, {backward, covered}};
}

} // namespace top::transforms

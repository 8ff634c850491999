// Carries derivative rules through StableHLO, which has no place for them, in attributes that other
// tools ignore. A rule that cannot be carried leaves a refusal, so that no other number results.
#include "stablehlo/export/export.h"

#include <top/ir/custom.h>

#include <fmt/ranges.h>

namespace top::ir::hlo {
namespace {

using mlir::Operation;

void refuse(Operation* op, std::string_view what) {
  const std::string message = fmt::format(
      "{} did not survive the export to StableHLO; differentiate before exporting, or save the "
      "program as top text",
      what);
  op->setAttr(noDerivativeAttribute, mlir::StringAttr::get(op->getContext(), message));
}

void removeRules(Operation* op) {
  for (const llvm::StringRef key : ruleAttributes) op->removeDiscardableAttr(key);
  op->removeDiscardableAttr(batchesAttribute);
}

bool losesDerivative(Operation* op) {
  if (auto collective = llvm::dyn_cast<CollectiveOp>(op))
    return collective.getKind() == CollectiveKind::replicated;
  // The formula for a function that StableHLO lacks approximates only its value, unless import
  // recognises it.
  if (auto row = llvm::dyn_cast<ElementwiseOp>(op))
    return isApproximated(op) && infoOf(row.getKind()).stablehloName.empty() &&
           row.getKind() != Elementwise::logaddexp;
  // A pooling of symbolic size is a custom call, on which XLA allows no mark for how ties are
  // shared.
  if (auto reduce = llvm::dyn_cast<ReduceOp>(op))
    return (reduce.getCombiner() == Combiner::max || reduce.getCombiner() == Combiner::min) &&
           !reduce.getFirstWins() && reduce.getInput().getDefiningOp<WindowsOp>() &&
           !reduce.getInput().getType().isStatic();
  if (auto householder = llvm::dyn_cast<HouseholderOp>(op))
    return householder.getForm() != MatrixForm::triangular;
  return llvm::isa<QrOp, DiagonalSylvesterOp>(op);
}

/// `[["n", [1, 0]]]`
std::string batchesText(mlir::ArrayAttr batches) {
  const auto entries = llvm::map_to_vector(batches.getAsRange<mlir::ArrayAttr>(), [](auto pair) {
    return fmt::format("[\"{}\", [{:d}]]", llvm::cast<DimAttr>(pair[0]).getValue(),
                       fmt::join(llvm::cast<mlir::DenseBoolArrayAttr>(pair[1]).asArrayRef(), ", "));
  });
  return "[" + llvm::join(entries, ", ") + "]";
}

} // namespace

void dropRulesOtherThan(mlir::ModuleOp module, const llvm::DenseSet<mlir::StringAttr>& exportable) {
  module.walk([&](mlir::func::CallOp call) {
    const auto isLost = [&](llvm::StringRef key) {
      const auto rule = call->getAttrOfType<mlir::FlatSymbolRefAttr>(key);
      return call->hasAttr(key) && (!rule || !exportable.contains(rule.getAttr()));
    };
    if (llvm::none_of(ruleAttributes, isLost)) return;
    removeRules(call);
    refuse(call, "a custom rule for this derivative");
  });
}

void dropAllRules(mlir::ModuleOp module) {
  module.walk([&](mlir::func::CallOp call) {
    removeRules(call);
    call->removeDiscardableAttr(noDerivativeAttribute);
  });
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (function.isPublic()) refuse(function, "a custom rule");
}

void markLostDerivatives(mlir::func::FuncOp function) {
  function.walk([&](Operation* op) {
    if (losesDerivative(op))
      refuse(function, "the derivative of " + op->getName().stripDialect().str());
  });
}

std::string marksOf(Operation* op) {
  llvm::SmallVector<std::string> marks;
  for (const mlir::NamedAttribute attribute : op->getDiscardableAttrs()) {
    const llvm::StringRef key = attribute.getName();
    if (!key.starts_with("top.")) continue;
    llvm::raw_string_ostream out(marks.emplace_back(key));
    if (key == checkpointAttribute) continue;
    out << " = ";
    // Other tools would rename or erase a function and leave a reference to it dangling.
    if (const auto rule = llvm::dyn_cast<mlir::FlatSymbolRefAttr>(attribute.getValue()))
      out << rule.getAttr();
    else if (key == batchesAttribute)
      out << batchesText(llvm::cast<mlir::ArrayAttr>(attribute.getValue()));
    else
      out << attribute.getValue();
  }
  return marks.empty() ? "" : " {" + llvm::join(marks, ", ") + "}";
}

} // namespace top::ir::hlo

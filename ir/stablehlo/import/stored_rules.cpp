#include "stablehlo/import/stored_rules.h"

#include "stablehlo/support.h"

#include <top/ir/custom.h>
#include <top/ir/program.h>

namespace top::ir::hlo {
namespace {

using mlir::func::FuncOp;

void retype(FuncOp function) {
  mlir::Block& body = function.front();
  function.setType(mlir::FunctionType::get(function.getContext(), body.getArgumentTypes(),
                                           body.getTerminator()->getOperandTypes()));
}

/// A private function without a body, after `entry` and named after it.
FuncOp declareBeside(FuncOp entry, const std::string& role) {
  auto module = entry->getParentOfType<mlir::ModuleOp>();
  std::string name = entry.getName().str() + "." + role;
  while (module.lookupSymbol(name) != nullptr) name += "_";
  FuncOp function = FuncOp::create(entry.getLoc(), name, entry.getFunctionType());
  function.setPrivate();
  module.push_back(function);
  return function;
}

/// Gives each function an argument for every large constant that any of them has, and returns the
/// constants. They can then stand once in the entry, where a `Graph` shares them between its uses.
llvm::SmallVector<mlir::Attribute> takeLargeConstants(llvm::ArrayRef<FuncOp> functions) {
  llvm::MapVector<mlir::Attribute, llvm::SmallVector<ConstantOp>> found;
  for (FuncOp function : functions)
    function.walk([&](ConstantOp op) {
      if (op.getType().getNumElements() > largestSmallConstant) found[op.getValue()].push_back(op);
    });
  for (auto& [value, ops] : found) {
    for (FuncOp function : functions)
      function.front().addArgument(ops[0].getType(), ops[0].getLoc());
    for (ConstantOp op : ops) {
      op.replaceAllUsesWith(mlir::Value(op->getParentOfType<FuncOp>().getArguments().back()));
      op.erase();
    }
  }
  llvm::for_each(functions, retype);
  return llvm::to_vector(found.keys());
}

} // namespace

void attachStoredRules(FuncOp entry, llvm::ArrayRef<FuncOp> vjps, llvm::StringRef refusal) {
  if (llvm::none_of(entry.getArguments(),
                    [](mlir::Value x) { return is_inexact(typeOf(x).getDtype()); }))
    return;
  llvm::SmallVector<FuncOp> callees{declareBeside(entry, "ops")};
  callees[0].getBody().takeBody(entry.getBody());
  llvm::append_range(callees, vjps);
  const llvm::SmallVector<mlir::Attribute> constants = takeLargeConstants(callees);

  Builder b(entry.getLoc(), entry.getContext());
  b.setInsertionPointToEnd(entry.addEntryBlock());
  Values operands(entry.getArguments());
  for (const mlir::Attribute constant : constants)
    operands.push_back(b.constant(llvm::cast<mlir::DenseElementsAttr>(constant)));
  auto call = mlir::func::CallOp::create(b, callees[0], operands);
  mlir::func::ReturnOp::create(b, call.getResults());

  for (const auto [index, vjp] : llvm::enumerate(vjps)) {
    FuncOp rule = declareBeside(entry, fmt::format("rule{}", index + 1));
    call->setAttr(vjpAttribute, mlir::FlatSymbolRefAttr::get(rule));
    auto types = llvm::to_vector(call.getOperandTypes());
    llvm::append_range(types, call.getResultTypes());
    rule.setType(b.getFunctionType(types, {}));
    b.setInsertionPointToEnd(rule.addEntryBlock());
    // The constants move behind the cotangents, since a rule covers only the first operands.
    operands.assign(rule.args_begin(), rule.args_end());
    const int64_t primals = std::ssize(call.getOperands()) - std::ssize(constants);
    std::rotate(operands.begin() + primals, operands.begin() + call.getNumOperands(),
                operands.end());
    call = mlir::func::CallOp::create(b, vjp, operands);
    mlir::func::ReturnOp::create(b, call.getResults());
    retype(rule);
  }
  call->setAttr(noDerivativeAttribute, b.getStringAttr(refusal));
}

std::string howToSave(size_t order) {
  return fmt::format("open('f.jax', 'wb').write(jax.export.export(jax.jit(f))(*args).serialize("
                     "vjp_order={}))",
                     order);
}

std::string noRulesFromJax() {
  return fmt::format("cannot differentiate a program that JAX saved without its derivative rules: "
                     "stop_gradient and custom rules are lost, so the result could be wrong. Save "
                     "it with {}, {}",
                     howToSave(1), orAsWritten);
}

} // namespace top::ir::hlo

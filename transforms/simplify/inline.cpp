// Replaces calls by the bodies of their functions.
#include "simplify/inline.h"

#include "common/functions.h"

#include <top/ir/diagnostics.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/transforms/transforms.h>

namespace top::transforms {

// From the top down, so that each op is copied once however long the chain of calls.
void inlineInto(FuncOp root, const mlir::SymbolTable& functions) {
  llvm::SmallVector<CallOp> calls;
  const auto collect = [&](CallOp call) { calls.push_back(call); };
  root.walk(collect);
  while (!calls.empty()) {
    CallOp call = calls.pop_back_val();
    mlir::Block& body = functions.lookup<FuncOp>(call.getCalleeAttr().getAttr()).front();
    mlir::OpBuilder builder(call);
    mlir::IRMapping mapping;
    mapping.map(body.getArguments(), call.getOperands());
    for (mlir::Operation& op : body.without_terminator())
      builder.clone(op, mapping)->walk([&](mlir::Operation* copy) {
        ir::placeInlined(copy, call.getLoc());
        if (auto inner = llvm::dyn_cast<CallOp>(copy)) collect(inner);
      });
    if (&body.front() != body.getTerminator())
      ir::renameDefinedSizes({mapping.lookup(&body.front())->getIterator(), call->getIterator()},
                             ir::sharedSymbols(body));
    for (auto [result, value] : llvm::zip(call.getResults(), body.getTerminator()->getOperands()))
      result.replaceAllUsesWith(mapping.lookup(value));
    call.erase();
  }
  // A primitive's rules name private functions, which may be about to go.
  root.walk([](ir::HostCallOp op) {
    for (const llvm::StringRef rule : ir::ruleAttributes) op->removeDiscardableAttr(rule);
  });
}

void inlineCalls(mlir::ModuleOp module) {
  ir::verifyFunctions(module);
  const mlir::SymbolTable symbols(module);
  const auto functions = llvm::to_vector(module.getOps<FuncOp>());
  for (FuncOp function : functions)
    if (function.isPublic()) inlineInto(function, symbols);
  for (FuncOp function : functions)
    if (!function.isPublic()) function.erase();
}

void inlinePlainCalls(mlir::ModuleOp module) {
  ir::verifyFunctions(module);
  ir::keepNeededFunctions(module, [](FuncOp function) {
    Functions functions(function);
    functions.inlinePlainCalls(function);
    functions.eraseDeadOps(function.front());
  });
}

} // namespace top::transforms

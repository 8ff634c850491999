// Chooses the functions to export, and refuses what StableHLO cannot express.
#include "stablehlo/export/export.h"

#include <top/ir/diagnostics.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/ir/stablehlo.h>

namespace top::ir {
namespace {

using mlir::Operation;

void requireExpressible(mlir::Type type, mlir::Location location) {
  const auto arrayType = llvm::dyn_cast<ArrayType>(type);
  if (!arrayType)
    fail(location, ErrorKind::unsupported,
         "StableHLO has no stacks, which the gradient of a loop of unknown length needs; give the "
         "loop max_steps, or write it as a scan");
  if (is_quantized(arrayType.getDtype()))
    fail(location, ErrorKind::unsupported, "StableHLO has no block types, such as {}",
         arrayType.getSpec());
}

void requireExpressible(mlir::func::FuncOp function) {
  if (function.isExternal())
    fail(function.getLoc(), ErrorKind::unsupported, "cannot export @{}, which has no body",
         function.getName().str());
  for (const mlir::Type type : function.getArgumentTypes())
    requireExpressible(type, function.getLoc());
  llvm::SmallVector<Operation*> ops;
  function.walk([&](Operation* op) { ops.push_back(op); });
  for (Operation* op : ops) {
    for (const mlir::Type type : op->getResultTypes()) requireExpressible(type, op->getLoc());
    if (llvm::isa<DefineSizeOp>(op))
      fail(op->getLoc(), ErrorKind::unsupported,
           "cannot export a size that comes from data; mask the elements with `where` instead");
    if (auto fft = llvm::dyn_cast<FftOp>(op); fft && !fft.getType().getShape().back().is_static())
      fail(op->getLoc(), ErrorKind::unsupported,
           "StableHLO needs the length of a Fourier transform as a number; specialize it first");
    if (auto call = llvm::dyn_cast<HostCallOp>(op); call && !call.getCallee().starts_with("check."))
      fail(op->getLoc(), ErrorKind::unsupported,
           "StableHLO cannot call the host function '{}'; export a function that does without it",
           call.getCallee().str());
  }
}

/// Sizes are computed from an entry point's arguments, which what it calls would not see.
void inlineCallsWithSizes(mlir::ModuleOp module) {
  const mlir::SymbolTable symbols(module);
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (!function.isPublic() || symbolsIn(function.getArgumentTypes()).empty()) continue;
    for (bool found = true; found;) {
      llvm::SmallVector<mlir::func::CallOp> calls;
      function.walk([&](mlir::func::CallOp call) { calls.push_back(call); });
      found = !calls.empty();
      for (mlir::func::CallOp call : calls) {
        Builder b(call.getLoc(), call);
        auto callee = symbols.lookup<mlir::func::FuncOp>(call.getCallee());
        call.replaceAllUsesWith(b.inlineBlock(callee.front(), call.getOperands()));
        call.erase();
      }
    }
  }
}

/// Other private functions are derivative rules, for which StableHLO has no place.
void keepCalledFunctions(mlir::ModuleOp module) {
  const mlir::SymbolTable symbols(module);
  llvm::SetVector<Operation*> needed;
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (function.isPublic()) needed.insert(function);
  for (size_t i = 0; i < needed.size(); ++i)
    needed[i]->walk(
        [&](mlir::func::CallOp call) { needed.insert(symbols.lookup(call.getCallee())); });
  for (Operation& op : llvm::make_early_inc_range(*module.getBody()))
    if (!needed.contains(&op)) op.erase();
}

} // namespace

std::string exportStablehlo(mlir::ModuleOp module) {
  const mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  verifyFunctions(*copy);
  inlineCallsWithSizes(*copy);
  keepCalledFunctions(*copy);
  hlo::restrictCollectives(*copy);
  for (auto function : copy.get().getOps<mlir::func::FuncOp>()) {
    requireExpressible(function);
    hlo::lowerForExport(function.getBody().front());
  }
  return hlo::print(*copy);
}

} // namespace top::ir

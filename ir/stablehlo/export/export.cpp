// Chooses the functions to export, and refuses what StableHLO cannot express.
#include "stablehlo/export/export.h"

#include <top/ir/custom.h>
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

/// Sizes are computed from a function's arguments, which may tell more than those of its callees.
void inlineCallsWithSizes(mlir::ModuleOp module) {
  const mlir::SymbolTable symbols(module);
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (symbolsIn(function.getArgumentTypes()).empty()) continue;
    for (bool found = true; found;) {
      llvm::SmallVector<mlir::func::CallOp> calls;
      function.walk([&](mlir::func::CallOp call) {
        if (!hasCustomRule(call)) calls.push_back(call);
      });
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

/// Erases the optional checks, and the branches and loops that are empty without them.
void dropOptionalChecks(mlir::ModuleOp module) {
  module.walk([](Operation* op) {
    const auto isEmpty = [](mlir::Region& region) {
      return region.front().without_terminator().empty();
    };
    if ((llvm::isa<HostCallOp>(op) && op->use_empty() && op->hasAttr(optionalCheckAttribute)) ||
        (llvm::isa<CondOp, ScanOp>(op) && op->getNumResults() == 0 &&
         llvm::all_of(op->getRegions(), isEmpty)))
      op->erase();
  });
}

bool isExpressible(mlir::func::FuncOp function) {
  try {
    requireExpressible(function);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// The functions that StableHLO can express, with all that they call.
llvm::DenseSet<mlir::StringAttr> exportableIn(mlir::ModuleOp module) {
  llvm::DenseMap<mlir::StringAttr, llvm::SmallVector<mlir::StringAttr>> callers;
  llvm::DenseSet<mlir::StringAttr> exportable;
  llvm::SmallVector<mlir::StringAttr> lost;
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    const mlir::StringAttr name = function.getSymNameAttr();
    exportable.insert(name);
    if (!isExpressible(function)) lost.push_back(name);
    function.walk(
        [&](mlir::func::CallOp call) { callers[call.getCalleeAttr().getAttr()].push_back(name); });
  }
  while (!lost.empty())
    if (const mlir::StringAttr name = lost.pop_back_val(); exportable.erase(name))
      lost.append(callers.lookup(name));
  return exportable;
}

std::string write(mlir::ModuleOp module) {
  dropOptionalChecks(module);
  inlineCallsWithSizes(module);
  hlo::dropRulesOtherThan(module, exportableIn(module));
  keepNeededFunctions(module, hlo::markLostDerivatives);
  hlo::restrictCollectives(module);
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    requireExpressible(function);
    hlo::lowerForExport(function.getBody().front());
  }
  return hlo::print(module);
}

} // namespace

std::string exportStablehlo(mlir::ModuleOp module) {
  verifyFunctions(module);
  mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  try {
    return write(*copy);
  } catch (const Error&) {
    // A rule, or a call that stays for its rule's sake, may be what cannot be written.
    bool hasRules = false;
    module.walk([&](Operation* op) { hasRules |= hasCustomRule(op); });
    if (!hasRules) throw;
  }
  copy = module.clone();
  hlo::dropAllRules(*copy);
  return write(*copy);
}

} // namespace top::ir

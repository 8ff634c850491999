// Translates the functions of one StableHLO module.
#pragma once

#include "stablehlo/import/inlining_check.h"
#include "stablehlo/import/symbols.h"

#include <top/ir/program.h>

namespace top::ir::hlo {

class Importer {
public:
  Importer(const Module& module, mlir::ModuleOp into, const ReadOptions& options)
      : module(module), into_(into), options_(options), check_(module) {}

  /// Adds each under its own name, with its plain calls inlined.
  void importPublicFunctions();

  /// Translates a function's body on some values, and returns its results.
  using Body = llvm::function_ref<Values(mlir::ValueRange)>;
  /// Adds a public function `name` that takes the arguments of `symbols` and returns what `adapt`
  /// makes of them with the body of `function`.
  mlir::func::FuncOp importAs(llvm::StringRef name, const Function& function, Symbols& symbols,
                              llvm::function_ref<Values(Builder&, mlir::ValueRange, Body)> adapt);

  /// True if Top has exported the call with what it needs for its derivatives.
  [[nodiscard]] bool keepsCall(const Op& call, const Function& callee) const;
  /// Makes such a call.
  Values call(Builder& b, const Op& call, const Function& callee, mlir::ValueRange operands);

  const Module& module;

private:
  mlir::func::FuncOp imported(const Function& function);

  mlir::ModuleOp into_;
  ReadOptions options_;
  InliningCheck check_;
  llvm::MapVector<const Function*, mlir::func::FuncOp> imported_;
  /// A rule may call the function whose call names it, so it waits until that is done.
  llvm::SmallVector<const Function*> waitingRules_;
};

} // namespace top::ir::hlo

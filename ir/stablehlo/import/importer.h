// Translates the functions of one StableHLO module.
#pragma once

#include "stablehlo/import/inlining_check.h"
#include "stablehlo/import/symbols.h"

#include <top/ir/stablehlo.h>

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

  /// Whether shardings outside the regions of `shard_map` count, here.
  [[nodiscard]] bool partitions() const { return options_.partition && manualDepth == 0; }

  const Module& module;
  /// How many such regions are around the op that is being translated.
  int manualDepth = 0;
  /// The terms of each unreduced array that a device has, where they are known.
  llvm::DenseMap<mlir::Value, mlir::Value> terms;
  /// Those of the last function that was translated. A running JAX has only `main`.
  std::vector<Spread> argumentSpreads, resultSpreads;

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

#pragma once

#include <top/ir/diagnostics.h>
#include <top/ir/ops.h>

#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassRegistry.h>

namespace top::ir {

/// A pass without options that calls `rewrite` on each `Op`, a module or a function.
template <class Op, auto rewrite>
class RewritePass : public mlir::PassWrapper<RewritePass<Op, rewrite>, mlir::OperationPass<Op>> {
public:
  /// Makes the pass known to MLIR's registry.
  static void add(llvm::StringLiteral name, llvm::StringLiteral description) {
    mlir::registerPass([=] { return std::make_unique<RewritePass>(name, description); });
  }

  RewritePass(llvm::StringLiteral name, llvm::StringLiteral description)
      : name_(name), description_(description) {}

  llvm::StringRef getArgument() const override { return name_; }
  llvm::StringRef getDescription() const override { return description_; }

protected:
  void runOnOperation() override {
    Op op = this->getOperation();
    if (op.getRegion().empty()) return;
    if (failed(guarded(op.getLoc(), [&] { rewrite(op); }))) this->signalPassFailure();
  }

private:
  llvm::StringLiteral name_;
  llvm::StringLiteral description_;
};

} // namespace top::ir

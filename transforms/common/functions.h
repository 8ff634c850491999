#pragma once

#include "common/rewriting.h"

#include <llvm/ADT/StringMap.h>

namespace top::transforms {

/// The functions of the module that a transformation works in.
class Functions {
public:
  /// For the module of `member`.
  explicit Functions(FuncOp member);

  /// Throws, at `user`, if there is none of that name.
  FuncOp find(Operation* user, llvm::StringRef name);
  /// Throws if the function has no body.
  FuncOp calleeOf(CallOp call);
  /// A new private declaration, named after `origin` and `role`.
  FuncOp declare(FuncOp origin, llvm::StringRef role);
  FuncOp copy(FuncOp origin, llvm::StringRef role);
  void erase(FuncOp function);

  /// True if running an op does more than give its results.
  bool hasEffects(Operation* op);
  /// Erases unused ops without effects, at any depth. Unused carries are left to `simplify`.
  void eraseDeadOps(Block& block);

  /// Inlines the calls that custom.h does not mark.
  void inlinePlainCalls(FuncOp function);
  /// Does that, and turns checkpointed calls into regions.
  void open(FuncOp function);
  /// Turns those regions back into calls, and erases dead ops.
  void close(FuncOp function);
  /// Copies the body of `callee`, opened, to the insertion point.
  Values inlineBody(Builder& b, FuncOp callee, ValueRange arguments);

private:
  /// Learns of the functions that have been appended, as defining a rule does.
  void refresh();
  /// Whether a result of the call has a data-dependent size that the callee defines. Such a call
  /// cannot become a region, since the ops after it need to see that definition.
  bool returnsDataSize(CallOp call);
  void inlineCallsIn(FuncOp function, bool openCheckpoints);

  mlir::ModuleOp module_;
  llvm::StringMap<FuncOp> byName_;
  llvm::DenseMap<Operation*, bool> effects_;
  unsigned suffix_ = 0;
  bool checked_ = false;
};

} // namespace top::transforms

// Replaces calls by the bodies of their functions.
#include "simplify/inline.h"

#include <top/ir/builder.h>
#include <top/ir/diagnostics.h>
#include <top/transforms/transforms.h>

namespace top::transforms {
namespace {

using mlir::func::CallOp;
using mlir::func::FuncOp;

// A few lines of calls can stand for more ops than memory holds, or nest deeper than the stack.
constexpr int64_t maxOps = 10'000'000;
constexpr int64_t maxDepth = 256;

/// How large a function is with its calls inlined.
struct Extent {
  int64_t ops = 0;
  int64_t depth = 0;
};

int64_t nestingOf(mlir::Operation* op) {
  int64_t depth = 0;
  for (op = op->getParentOp(); !llvm::isa<FuncOp>(op); op = op->getParentOp()) ++depth;
  return depth;
}

class Inliner {
public:
  explicit Inliner(mlir::ModuleOp module) : symbols_(module) {}

  /// Throws unless inlining into `root` comes to an end, within the limits.
  void check(FuncOp root) {
    struct Frame {
      FuncOp function;
      llvm::SmallVector<CallOp> unvisited;
    };
    std::vector<Frame> stack;
    llvm::DenseSet<FuncOp> entered;
    const auto enter = [&](FuncOp function) {
      entered.insert(function);
      stack.push_back({function, {}});
      function.walk([&](CallOp call) { stack.back().unvisited.push_back(call); });
    };
    enter(root);
    while (!stack.empty()) {
      if (stack.back().unvisited.empty()) {
        const Extent extent = measure(stack.back().function);
        extents_[stack.back().function] = extent;
        stack.pop_back();
        continue;
      }
      CallOp call = stack.back().unvisited.pop_back_val();
      const FuncOp callee = calleeOf(call);
      if (extents_.contains(callee)) continue;
      if (entered.contains(callee))
        ir::fail(call.getLoc(), ErrorKind::unsupported,
                 "the call to @{} is recursive; write the recursion as a loop",
                 call.getCallee().str());
      enter(callee);
    }
  }

  // From the top down, so that each op is copied once however long the chain of calls.
  void inlineInto(FuncOp root) {
    llvm::SmallVector<CallOp> calls;
    const auto collect = [&](CallOp call) { calls.push_back(call); };
    root.walk(collect);
    while (!calls.empty()) {
      CallOp call = calls.pop_back_val();
      mlir::Block& body = calleeOf(call).front();
      mlir::OpBuilder builder(call);
      mlir::IRMapping mapping;
      mapping.map(body.getArguments(), call.getOperands());
      for (mlir::Operation& op : body.without_terminator())
        builder.clone(op, mapping)->walk(collect);
      for (auto [result, value] : llvm::zip(call.getResults(), body.getTerminator()->getOperands()))
        result.replaceAllUsesWith(mapping.lookup(value));
      call.erase();
    }
  }

private:
  FuncOp calleeOf(CallOp call) {
    auto callee = symbols_.lookup<FuncOp>(call.getCalleeAttr().getAttr());
    if (!callee || callee.isExternal())
      ir::fail(call.getLoc(), ErrorKind::invalid_program, "@{} is called but has no body",
               call.getCallee().str());
    return callee;
  }

  Extent measure(FuncOp function) {
    Extent total;
    function.getBody().walk([&](mlir::Operation* op) {
      auto call = llvm::dyn_cast<CallOp>(op);
      const Extent inner = call ? extents_.at(calleeOf(call)) : Extent{};
      total.ops += 1 + inner.ops;
      total.depth = std::max(total.depth, nestingOf(op) + inner.depth);
    });
    if (total.ops > maxOps)
      ir::fail(function.getLoc(), ErrorKind::unsupported,
               "@{} has {} ops with its calls inlined, and the limit is {}; use a loop",
               function.getName().str(), total.ops, maxOps);
    if (total.depth > maxDepth)
      ir::fail(function.getLoc(), ErrorKind::unsupported,
               "@{} nests {} regions with its calls inlined, and the limit is {}",
               function.getName().str(), total.depth, maxDepth);
    return total;
  }

  mlir::SymbolTable symbols_;
  llvm::DenseMap<FuncOp, Extent> extents_;
};

} // namespace

void checkCalls(FuncOp function) {
  Inliner(function->getParentOfType<mlir::ModuleOp>()).check(function);
}

void inlineCalls(mlir::ModuleOp module) {
  const auto functions = llvm::to_vector(module.getOps<FuncOp>());
  Inliner inliner(module);
  for (FuncOp function : functions)
    if (function.isPublic()) inliner.check(function);
  for (FuncOp function : functions) {
    if (!function.isPublic()) continue;
    inliner.inlineInto(function);
    // A primitive's rules name functions that are about to go.
    function.walk([](ir::HostCallOp op) {
      for (const llvm::StringRef rule :
           {jvpAttribute, forwardAttribute, backwardAttribute, transposeAttribute})
        op->removeDiscardableAttr(rule);
    });
  }
  for (FuncOp function : functions)
    if (!function.isPublic()) function.erase();
}

} // namespace top::transforms

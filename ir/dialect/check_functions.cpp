// The rules for functions, which no one op's verifier can see.
#include "dialect/inference.h"
#include "dialect/program_checks.h"

#include <top/ir/program.h>

namespace top::ir {
namespace {

using enum ErrorKind;
using mlir::Operation;
using mlir::func::CallOp;
using mlir::func::FuncOp;

/// Regions and calls within each other. Passes recurse this deep.
constexpr int maxNesting = 512;
constexpr int64_t maxInlinedOps = 10'000'000;

/// What a function comes to once its calls are inlined.
struct Extent {
  int nesting = 0;
  int64_t ops = 0;
  bool scalar = true;
};

class CallGraph {
public:
  explicit CallGraph(mlir::ModuleOp module) : symbols_(module) {}

  /// `depth` counts the regions and calls that lead to the function.
  Extent measure(FuncOp function, int depth) {
    if (const auto known = extents_.find(function); known != extents_.end()) return known->second;
    active_.insert(function);
    const Extent extent = measure(function.front(), depth);
    active_.pop_back();
    return extents_[function] = extent;
  }

private:
  [[noreturn]] static void failNesting(Operation& op) {
    fail(op.getLoc(), unsupported, "regions and calls nest more than {} deep", maxNesting);
  }

  Extent measure(mlir::Block& block, int depth) {
    Extent total;
    for (Operation& op : block) {
      const auto add = [&](Extent part) {
        total.nesting = std::max(total.nesting, part.nesting + 1);
        total.ops += part.ops;
        total.scalar &= part.scalar;
      };
      if (depth > maxNesting) failNesting(op);
      for (mlir::Region& region : op.getRegions()) add(measure(region.front(), depth + 1));
      if (auto call = llvm::dyn_cast<CallOp>(op)) add(measure(call, depth + 1));
      total.scalar = total.scalar && isScalarOp(&op);
      if (total.nesting > maxNesting) failNesting(op);
      if (++total.ops > maxInlinedOps)
        fail(op.getLoc(), unsupported,
             "this makes {} ops with its calls inlined, and the limit is {}; use a loop", total.ops,
             maxInlinedOps);
    }
    return total;
  }

  Extent measure(CallOp call, int depth) {
    auto callee = symbols_.lookup<FuncOp>(call.getCalleeAttr().getAttr());
    const std::string name = call.getCallee().str();
    if (callee.isExternal())
      fail(call.getLoc(), invalid_program, "@{} is called but has no body", name);
    if (active_.contains(callee)) {
      std::string cycle;
      for (FuncOp caller : llvm::make_range(llvm::find(active_, callee), active_.end()))
        cycle += "@" + caller.getName().str() + " -> ";
      fail(call.getLoc(), unsupported, "the calls {}@{} are recursive; use a loop", cycle, name);
    }
    const Extent extent = measure(callee, depth);
    if (!extent.scalar && has<trait::ScalarBody>(call->getParentOp()))
      fail(call.getLoc(), unsupported,
           "{}: the body must be elementwise on scalars, but @{} is not",
           call->getParentOp()->getName().stripDialect().str(), name);
    return extent;
  }

  mlir::SymbolTable symbols_;
  llvm::DenseMap<FuncOp, Extent> extents_;
  llvm::SetVector<FuncOp> active_;
};

/// Collects the nested ops, so that a check can throw: an exception must not unwind MLIR's `walk`.
std::vector<Operation*> opsWithin(Operation* root) {
  std::vector<Operation*> ops;
  root->walk<mlir::WalkOrder::PreOrder>([&](Operation* op) {
    if (op != root) ops.push_back(op);
  });
  return ops;
}

void checkForm(FuncOp function) {
  const std::string name = function.getName().str();
  for (const auto types : {function.getArgumentTypes(), function.getResultTypes()})
    for (const mlir::Type type : types)
      if (!llvm::isa<ArrayType, StackType>(type))
        fail(function.getLoc(), invalid_program,
             "@{} takes or returns {}; its types must be such as !top<f32[2,3]>", name, show(type));
  if (!function.getBody().hasOneBlock() ||
      !llvm::isa<mlir::func::ReturnOp>(function.front().back()))
    fail(function.getLoc(), invalid_program, "@{} must be one block that ends with return", name);
}

} // namespace

void checkOpNames(mlir::ModuleOp module) {
  for (Operation* op : opsWithin(module)) {
    const llvm::StringRef name = op->getName().getStringRef();
    if (op->getParentOp() == module) {
      if (!llvm::isa<FuncOp>(op))
        fail(op->getLoc(), invalid_program, "expected func.func, but got {}", name.str());
    } else if (!llvm::isa_and_present<TopDialect>(op->getDialect()) &&
               !llvm::isa<CallOp, mlir::func::ReturnOp>(op)) {
      fail(op->getLoc(), invalid_program, "{} is not an op of the top dialect", name.str());
    }
  }
}

void verifyFunctions(mlir::ModuleOp module) {
  // A derivative rule may stay a declaration until it is needed.
  const auto defined = llvm::to_vector(llvm::make_filter_range(
      module.getOps<FuncOp>(), [](FuncOp function) { return !function.isExternal(); }));
  for (const FuncOp function : defined) checkForm(function);
  CallGraph graph(module);
  for (const FuncOp function : defined) graph.measure(function, 0);
}

void verifyCalls(FuncOp function) {
  CallGraph(function->getParentOfType<mlir::ModuleOp>()).measure(function, 0);
}

} // namespace top::ir

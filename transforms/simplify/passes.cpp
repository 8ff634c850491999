#include "simplify/passes.h"

#include "simplify/rules.h"

#include <top/ir/pass.h>
#include <top/transforms/transforms.h>

namespace top::transforms {

void registerSimplifyPasses() {
  using mlir::func::FuncOp;
  ir::RewritePass<mlir::ModuleOp, inlineCalls>::add(
      "inline", "Inline every call, and erase the private functions");
  ir::RewritePass<FuncOp, simplify>::add(
      "simplify", "Fold constants, apply exact identities, and remove repeated and dead work");
  ir::RewritePass<FuncOp, mergeLoops>::add(
      "merge-loops", "Join loops and branches that run alike and repeat each other's work");
  ir::RewritePass<FuncOp, removeDeadCode>::add("dce", "Remove dead ops, carries and results");
}

} // namespace top::transforms

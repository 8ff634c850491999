#include "expand/expand.h"
#include "plan/forms.h"

#include <top/codegen/compile.h>
#include <top/ir/pass.h>

namespace top::codegen {
namespace {

void expandForCpu(mlir::func::FuncOp function) { expandComposites(function, Machine::of({})); }
void chooseCpuForms(mlir::func::FuncOp function) { chooseForms(function, Machine::of({})); }

} // namespace

void registerPasses() {
  using mlir::func::FuncOp;
  ir::RewritePass<FuncOp, expandForCpu>::add(
      "expand-composites", "Write convolutions, transforms and factorisations with simpler ops");
  ir::RewritePass<FuncOp, splitComplex>::add("split-complex",
                                             "Replace complex arrays by their two parts");
  ir::RewritePass<FuncOp, widenHalves>::add(
      "widen-halves", "Do arithmetic on halves and narrower dtypes in f32 or in bytes");
  ir::RewritePass<FuncOp, chooseCpuForms>::add(
      "choose-forms", "Rewrite products and sums into the forms that kernels compute best");
}

} // namespace top::codegen

#include "expand/expand.h"
#include "plan/forms.h"

#include <top/codegen/compile.h>
#include <top/ir/pass.h>

namespace top::codegen {
namespace {

template <auto Rewrite>
void onThisCpu(mlir::func::FuncOp function) {
  Rewrite(function, Machine::of({}));
}

} // namespace

void registerPasses() {
  using mlir::func::FuncOp;
  ir::RewritePass<FuncOp, onThisCpu<expandComposites>>::add(
      "expand-composites", "Write convolutions, transforms and factorisations with simpler ops");
  ir::RewritePass<FuncOp, onThisCpu<splitComplex>>::add(
      "split-complex", "Replace complex arrays by their two parts");
  ir::RewritePass<FuncOp, widenHalves>::add(
      "widen-halves", "Do arithmetic on halves and narrower dtypes in f32 or in bytes");
  ir::RewritePass<FuncOp, onThisCpu<chooseForms>>::add(
      "choose-forms", "Rewrite products and sums into the forms that kernels compute best");
}

} // namespace top::codegen

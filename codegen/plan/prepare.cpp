#include "plan/prepare.h"

#include "emit/llvm_code.h"
#include "expand/expand.h"

#include <top/ir/collectives.h>
#include <top/ir/program.h>
#include <top/transforms/transforms.h>

namespace top::codegen {

void prepare(mlir::ModuleOp module, const GpuTarget* gpu, bool hasFma) {
  for (const mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>()) {
    ir::lowerCollectives(function);
    expandComposites(function, gpu != nullptr);
    expandQuantize(function);
    splitComplex(function);
    expandFma(function, hasFma);
    widenHalves(function);
    transforms::simplify(function);
    transforms::mergeLoops(function);
    chooseForms(function, gpu);
  }
  if (shouldVerify()) ir::verifyProgram(module);
}

} // namespace top::codegen

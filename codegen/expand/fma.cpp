// Replaces each `fma` for which the target has no instruction.
#include "expand/expand.h"

#include <top/ir/fused.h>

namespace top::codegen {

void expandFma(mlir::func::FuncOp function, const Machine& machine) {
  function.walk([&](ir::ElementwiseOp op) {
    if (op.getKind() != ir::Elementwise::fma) return;
    ir::Builder b(op.getLoc(), op);
    const auto x = llvm::map_to_vector(op->getOperands(), std::ref(b));
    // A half that went through the instruction for f32 would be rounded twice.
    if (const int bits = dtypes::bits(x[0].dtype()); bits >= 32 && machine.arithmetic.fuses(bits))
      return;
    op->getResult(0).replaceAllUsesWith(ir::emulateFma(x[0], x[1], x[2]));
    op->erase();
  });
}

} // namespace top::codegen

#include "expand/composites.h"

#include "expand/expand.h"

namespace top::codegen {
namespace {

using ir::Val;
using mlir::Operation;

bool isEmpty(mlir::Value value) { return llvm::is_contained(ir::typeOf(value).getShape(), Dim(0)); }

Val expand(ir::Builder& builder, Operation* op) {
  const ir::ArrayType type = ir::typeOf(op->getResult(0));
  if (llvm::any_of(op->getOperands(), isEmpty) || isEmpty(op->getResult(0)))
    return builder.zeros(type);
  if (auto convolution = llvm::dyn_cast<ir::ConvolutionOp>(op))
    return ir::convolutionAsDot(builder, convolution);

  const auto operand = [&](unsigned index) {
    const Val value = builder(op->getOperand(index));
    return itemsize(value.dtype()) < 4 ? builder.convert(value, f32) : value;
  };
  const Val result = llvm::TypeSwitch<Operation*, Val>(op)
                         .Case([&](ir::CholeskyOp) { return expandCholesky(operand(0)); })
                         .Case([&](ir::TriangularSolveOp solve) {
                           const Val matrix = operand(0);
                           return expandTriangularSolve(matrix, operand(1), solve.getLower(),
                                                        solve.getUnitDiagonal());
                         })
                         .Case([&](ir::FftOp fft) {
                           const Val input = operand(0);
                           const bool resultTells = fft.getKind() == ir::FftKind::irfft;
                           return expandFft(fft.getKind(), input,
                                            (resultTells ? type : input.type()).getShape().back());
                         });
  return builder.convert(result, type.getDtype());
}

} // namespace

void expandComposites(mlir::func::FuncOp function) {
  function.walk([](Operation* op) {
    if (!llvm::isa<ir::ConvolutionOp, ir::FftOp, ir::CholeskyOp, ir::TriangularSolveOp>(op)) return;
    ir::Builder builder(op->getLoc(), op);
    op->getResult(0).replaceAllUsesWith(expand(builder, op));
    op->erase();
  });
}

} // namespace top::codegen

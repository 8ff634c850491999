#include "expand/composites.h"

#include "expand/expand.h"

namespace top::codegen {
namespace {

using ir::Val;
using mlir::Operation;

// The windows are never stored: the contraction reads them through index arithmetic.
//   [group, batch, position..., in, window...] with [group, window..., in, out]
Val expandConvolution(Val input, Val kernel, ir::AxesRef strides, ir::AxesRef dilations) {
  ir::Builder& builder = input.builder();
  const auto spatial = static_cast<int64_t>(strides.size());
  const ir::ShapeRef window = kernel.shape().slice(1, spatial);
  const auto forEveryAxis = [](auto values) {
    auto all = llvm::to_vector(values);
    all.insert(all.begin(), 2, 1);
    all.push_back(1);
    return all;
  };
  const Val windows =
      builder.windows(input, forEveryAxis(window), forEveryAxis(strides), forEveryAxis(dilations));
  Shape shape = windows.shape().take_front(input.rank());
  llvm::append_range(shape, window);

  ir::DotAxes axes{.lhsBatch = {0}, .rhsBatch = {0}};
  for (int64_t i = 0; i <= spatial; ++i) {
    axes.lhsContracting.push_back(i < spatial ? input.rank() + i : input.rank() - 1);
    axes.rhsContracting.push_back(1 + i);
  }
  return builder.dot(builder.reshape(windows, shape), kernel, axes);
}

bool isEmpty(mlir::Value value) { return llvm::is_contained(ir::typeOf(value).getShape(), Dim(0)); }

Val expand(ir::Builder& builder, Operation* op) {
  const ir::ArrayType type = ir::typeOf(op->getResult(0));
  if (llvm::any_of(op->getOperands(), isEmpty) || isEmpty(op->getResult(0)))
    return builder.zeros(type);
  if (auto convolution = llvm::dyn_cast<ir::ConvolutionOp>(op))
    return expandConvolution(builder(convolution.getInput()), builder(convolution.getKernel()),
                             convolution.getStrides(), convolution.getDilations());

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

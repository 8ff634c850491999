#include <top/ir/rounding.h>

namespace top::ir {

bool isApproximated(mlir::Operation* op) {
  auto row = llvm::dyn_cast<ElementwiseOp>(op);
  if (!row) return false;
  const DType dtype = typeOf(op->getOperands().back()).getDtype();
  if (!is_inexact(dtype) || typeOf(op->getResult(0)).getDtype() == bool_) return false;
  using enum Elementwise;
  static constexpr std::array exact{add,  sub,  neg,  max,     min,          select,
                                    real, imag, conj, complex, stop_gradient};
  static constexpr std::array exactIfReal{
      mul, fma, div, rem, sqrt, abs, sign, clamp, floor, ceil, round_even, round_away, next_after};
  return !llvm::is_contained(exact, row.getKind()) &&
         (is_complex(dtype) || !llvm::is_contained(exactIfReal, row.getKind()));
}

} // namespace top::ir

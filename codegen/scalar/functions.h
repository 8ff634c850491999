// The real functions. docs/numerics.md gives the method and the error of each.
#pragma once

#include "scalar/wide.h"

#include <top/ir/ops.h>

namespace top::codegen::scalar {

/// The expansion of an op on floats that takes more than a few instructions.
using Function = Lanes (*)(llvm::ArrayRef<Lanes> operands);

// Each file has a table of its functions, and gives null for other ops.
Function exponentialFunction(ir::Elementwise kind);
Function trigonometricFunction(ir::Elementwise kind);
Function gammaFunction(ir::Elementwise kind);
Function specialFunction(ir::Elementwise kind);

template <Lanes (*F)(const Lanes&)>
Lanes unary(llvm::ArrayRef<Lanes> x) {
  return F(x[0]);
}
template <Lanes (*F)(const Lanes&, const Lanes&)>
Lanes binary(llvm::ArrayRef<Lanes> x) {
  return F(x[0], x[1]);
}

/// For a function that computes in `Wide`s, and is as accurate as `Emitter::single` asks.
template <Function F>
Lanes wide(llvm::ArrayRef<Lanes> operands) {
  return toFloat(F(llvm::map_to_vector(operands, widened)), operands[0].width());
}

/// Whichever of two constants suits the width of `x`.
inline double byWidth(const Lanes& x, double single, double full) {
  return x.width() == 32 ? single : full;
}

// What the functions of several files are made of.

/// x = mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
struct Decomposed {
  Lanes mantissa;
  Lanes exponent;
};
/// `x` is positive and finite.
Decomposed decompose(const Lanes& x);
/// `log` without its special cases.
Lanes logOfNormal(const Lanes& x);
/// The logarithm of a positive finite number, with 10 bits more than the result.
Wide wideLog(const Wide& x);
/// `factor * exp(x)`, rounded once. `x` may be infinite, and `factor` is of moderate size.
Lanes wideExp(const Wide& x, const std::optional<Wide>& factor = std::nullopt);

} // namespace top::codegen::scalar

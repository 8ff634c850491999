// The expansions behind `expandComposites`. Each takes and gives what the op of its name does, for
// arrays that are not empty and not of half precision.
#pragma once

#include <top/ir/builder.h>

namespace top::codegen {

/// As a product, a sum of products, or smaller convolutions. It takes any dtype.
ir::Val expandConvolution(ir::Builder& builder, ir::ConvolutionOp op);

/// As matrix products, for a static length. A prime factor p up to `largestPrime` takes a table of
/// 4p² floats.
ir::Val expandFft(ir::FftKind kind, ir::Val input, Dim length, int64_t largestPrime);

// As scans over rows, for any size.
ir::Val expandCholesky(ir::Val input);
ir::Val expandTriangularSolve(ir::Val matrix, ir::Val rhs, bool lower, bool unitDiagonal);

// As straight-line code, for small static sizes.
ir::Val unrollCholesky(ir::Val input);
ir::Val unrollTriangularSolve(ir::Val matrix, ir::Val rhs, bool lower, bool unitDiagonal);
std::array<ir::Val, 3> unrollLu(ir::Val input);

// As a loop of such code, for real matrices whose vectors are not wanted.
ir::Val jacobiEigenvalues(ir::Val input);
ir::Val jacobiSingularValues(ir::Val input);

/// A normal power of two near `size`, by which matrices are divided without rounding.
ir::Val exactScale(ir::Val size);

// As loops over pairs of rows, for any size. Vectors that are not wanted are null.
std::array<ir::Val, 2> eighByRotations(ir::Val input, bool wantsVectors);
std::array<ir::Val, 3> svdByRotations(ir::Val input, bool full, bool wantsVectors);

// As calls into the runtime. Vectors that are not wanted are not computed, and are null.
ir::Val callFft(ir::FftKind kind, ir::Val input, ir::ArrayType result);
ir::Val callCholesky(ir::Val input);
ir::Val callTriangularSolve(ir::Val matrix, ir::Val rhs, bool lower, bool unitDiagonal);
std::array<ir::Val, 3> callLu(ir::Val input);
std::array<ir::Val, 2> callQr(ir::Val input, bool full, bool wantsVectors);
std::array<ir::Val, 2> callEigh(ir::Val input, bool wantsVectors);
std::array<ir::Val, 3> callSvd(ir::Val input, bool full, bool wantsVectors);
std::array<ir::Val, 3> callHouseholder(ir::Val input, ir::MatrixForm form);
std::array<ir::Val, 3> callEig(ir::Val input, bool wantsLeft, bool wantsRight);
std::array<ir::Val, 2> callSchur(ir::Val input, bool wantsVectors);

} // namespace top::codegen

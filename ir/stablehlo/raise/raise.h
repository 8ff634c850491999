// Puts back together what JAX takes apart when it prints StableHLO. Each function works on a block
// and all that is nested in it, and leaves no dead ops.
#pragma once

#include <top/ir/ops.h>

namespace top::ir::hlo {

/// The callee of the `host_call` that stands for LAPACK's `orgqr` during import.
inline constexpr llvm::StringLiteral pendingProduct = "lapack.orgqr";

/// `geqrf`, with the `orgqr` and the upper triangle that read it, becomes `qr`, whose derivative
/// exists where a reflection's does not. The factors of `getrf` lose their idle guard.
void raiseFactorizations(mlir::Block& block);

/// `1 / (1 + exp(-x))` becomes `logistic`, and JAX's formulas for `logaddexp` and for the `abs` of
/// a complex number become those ops. As formulas, the derivatives of the first two are NaN far
/// out, the second's is wrong where its arguments tie, and the third's is NaN at zero.
void raiseFormulas(mlir::Block& block);

/// A `while` that counts to a size becomes a `scan`. What it slices by its counter becomes its
/// xs, and what it fills in becomes its ys; otherwise its transpose takes time quadratic in length.
void raiseLoops(mlir::Block& block);

/// Stops the gradient of a maximum that is subtracted only to keep `exp` in range, where the
/// results are the same for any other shift. Its derivative is work that sums to zero.
void raiseShifts(mlir::Block& block);

} // namespace top::ir::hlo

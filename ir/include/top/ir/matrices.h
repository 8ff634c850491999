// Formulas on the matrices in the last two axes of an array, for any leading axes.
#pragma once

#include <top/ir/builder.h>

namespace top::ir::matrices {

inline Dim rowsOf(Val matrix) { return matrix.shape().drop_back().back(); }
inline Dim columnsOf(Val matrix) { return matrix.shape().back(); }
/// The leading axes of `matrix`, then `sizes`.
Shape batched(Val matrix, ShapeRef sizes);

Val conjugate(Val x);
Val realPart(Val x);
Val zeroUnless(Val keep, Val x);
/// NaN, in both parts if `like` is complex.
Val notANumber(Val like);
/// `x`, which has an element for each matrix, along the first axes of `like`.
Val alongBatch(Val x, Val like);
/// `x`, with NaN in place of each matrix or vector that has not `succeeded`.
Val notANumberUnless(Val succeeded, Val x);
/// Whether each matrix is finite.
Val allFinite(Val matrix);

Val transposed(Val matrix);
inline Val adjoint(Val matrix) { return conjugate(transposed(matrix)); }
Val matmul(Val x, Val y);
/// How far below the diagonal each element lies.
Val depthIn(Val matrix);
Val identityLike(Val matrix);
/// The element of each column that lies `depth` below the diagonal, or zero if there is none.
Val diagonalAt(Val matrix, int depth);
/// The Hermitian matrix with this lower triangle.
Val hermitianFromLower(Val matrix);

/// Moves the elements `distance` places along `axis`, and fills in zeros.
Val movedAlong(Val x, int64_t axis, int distance);
Val rowRange(Val matrix, Dim start, Dim limit);
Val columnRange(Val matrix, Dim start, Dim limit);
/// The matrix that has `vector` as each of its rows, or as each of its columns.
Val inEachRow(Val vector, Dim rows);
Val inEachColumn(Val vector, Dim columns);
/// The rows with these numbers, which must be in range.
Val pickRows(Val matrix, Val numbers);
/// The size by which elimination chooses a pivot: |re| + |im|.
Val pivotSize(Val x);

/// Whether the reflections of this form apply from both sides.
inline bool isSimilarity(MatrixForm form) {
  return form == MatrixForm::hessenberg || form == MatrixForm::tridiagonal;
}
/// LAPACK's `ormqr`: Q times `matrix`, or Q^H, for the Q of a triangular `householder`.
Val applyReflections(Val vectors, Val coefficients, Val matrix, bool adjoint);
/// LAPACK's `orgqr`: as many columns of that Q as `vectors` has.
Val multiplyReflections(Val vectors, Val coefficients);

struct TridiagonalSolution {
  Val x;
  Val pivots; ///< One is zero if the matrix is singular.
};
/// Solves for the columns of `rhs` by elimination with row swaps. `lower` and `upper` are one
/// shorter than `diagonal`. With `perturbs`, a pivot that would make the solution overflow is
/// replaced by one of the size of a rounding error, as inverse iteration needs.
TridiagonalSolution solveTridiagonal(Val lower, Val diagonal, Val upper, Val rhs, bool perturbs);

// Factorisations as scans over columns, for wherever LAPACK cannot be called. No size may be 0.

/// What `lu` gives.
std::array<Val, 3> eliminate(Val input);
/// What `householder` gives.
std::array<Val, 3> reflect(Val input, MatrixForm form);
/// What `qr` gives, with `inner` columns in q.
std::array<Val, 2> qrByReflections(Val input, Dim inner);

/// The results of a factorisation whose input is empty.
Values factorsOfEmpty(Builder& builder, mlir::Operation* op);

/// Crops a matrix, or pads it with zeros, at the bottom and on the right.
Val resized(Val matrix, Dim rows, Dim columns);

} // namespace top::ir::matrices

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

Val transposed(Val matrix);
inline Val adjoint(Val matrix) { return conjugate(transposed(matrix)); }
Val matmul(Val x, Val y);
/// How far below the diagonal each element lies.
Val depthIn(Val matrix);
Val identityLike(Val matrix);
/// The Hermitian matrix with this lower triangle.
Val hermitianFromLower(Val matrix);

Val rowRange(Val matrix, Dim start, Dim limit);
Val columnRange(Val matrix, Dim start, Dim limit);
/// The matrix that has `vector` as each of its rows, or as each of its columns.
Val inEachRow(Val vector, Dim rows);
Val inEachColumn(Val vector, Dim columns);
/// The rows with these numbers, which must be in range.
Val pickRows(Val matrix, Val numbers);
/// The size by which elimination chooses a pivot: |re| + |im|.
Val pivotSize(Val x);

// Factorisations as scans over columns, for wherever LAPACK cannot be called. No size may be 0.

/// What `lu` gives.
std::array<Val, 3> eliminate(Val input);
/// LAPACK's `geqrf`: R with the Householder vectors below its diagonal, and their coefficients.
std::array<Val, 2> reflect(Val input);
/// LAPACK's `orgqr`: as many columns of the product of those reflections as `vectors` has.
Val multiplyReflections(Val vectors, Val coefficients);
/// What `qr` gives, with `inner` columns in q.
std::array<Val, 2> qrByReflections(Val input, Dim inner);

/// The results of an `lu`, `qr`, `eigh` or `svd` whose input is empty.
Values factorsOfEmpty(Builder& builder, mlir::Operation* op);

/// Crops a matrix, or pads it with zeros, at the bottom and on the right.
Val resized(Val matrix, Dim rows, Dim columns);

} // namespace top::ir::matrices

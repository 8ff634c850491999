// What the solvers need of sparse matrices, beyond the public calls.
#pragma once

#include <top/sparse.h>

namespace top::detail {

/// The column of each entry.
Array columns_of(const Sparsity& pattern);
/// The rows of `x` at `places`, which are in range.
Array entries_of(const Array& x, const Array& places);
/// x with (AᵀA + damping I) x = b, for a real A. It is NaN unless that is positive definite, and
/// has no derivative.
Array solve_normal_equations(const SparseMatrix& a, const Array& damping, const Array& b);

} // namespace top::detail

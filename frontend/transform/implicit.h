// What `custom_root` and `custom_linear_solve` share with the solvers that are built on them.
#pragma once

#include <top/implicit.h>

namespace top::detail {

/// A copy of the tree, checked to be floating-point or complex, and with no weak leaf.
Tree unknown_like(TreeView tree);
Tree call_user(const TreeMap<Tree>& f, const Tree& x);

/// As `custom_linear_solve`, but a `first_solve` finds the solution itself, and leaves the other
/// two to its derivatives.
Tree linear_solve(const TreeMap<Tree>& matvec, TreeView b, const Solver& first_solve,
                  const Solver& solve, const Solver& transpose_solve, Where where);
/// A tree as one real vector, with the real and imaginary parts of a complex leaf apart.
Array coordinates_of(const Tree& tree);
Tree from_coordinates(const Tree& like, const Array& coordinates);
/// The matrix of a linear map of trees such as `like`, in those coordinates. It is real because the
/// map may be linear over the reals only, as the derivative of conj(z) is.
Array matrix_of(const TreeMap<Tree>& map, const Tree& like);
/// The linear map that `f`, which must outlive it, is near `x`.
TreeMap<Tree> derivative_at(const TreeMap<Tree>& f, const Tree& x);

} // namespace top::detail

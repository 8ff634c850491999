// What `custom_root` shares with the solvers that are built on it.
#pragma once

#include <top/implicit.h>

namespace top::detail {

/// Forms the matrix of a linear map, and factorises it.
const Solver& dense_solver();
/// The linear map that `f`, which must outlive it, is near `x`.
TreeMap<Tree> derivative_at(const TreeMap<Tree>& f, const Tree& x);

} // namespace top::detail

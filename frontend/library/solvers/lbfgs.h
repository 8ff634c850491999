// L-BFGS within bounds.
#pragma once

#include "library/solvers/solvers.h"

namespace top::detail {

struct Descent {
  Array x, gradient; ///< The gradient is zero where a bound holds the unknown.
  Array steps, converged;
};

struct DescentOptions {
  Array tolerance;
  Array steps; ///< Those that are used up already.
  std::int64_t max_steps, history;
  bool progress;
};

/// Minimises the scalar function `f` of a real vector.
Descent descend(const VectorMap& f, const Array& start, const Box& box, const Space& space,
                const DescentOptions& options);

} // namespace top::detail

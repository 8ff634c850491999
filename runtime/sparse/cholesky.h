#pragma once

#include "analysis.h"

namespace top::sparse {

/// Solves (AᵀA + damping I) x = b. Returns false unless that matrix is positive definite.
bool solve_normal_equations(const Analysis& analysis, const Pattern& pattern, const double* values,
                            double damping, const double* b, double* x);

} // namespace top::sparse

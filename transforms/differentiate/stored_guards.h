// A VJP that JAX has stored multiplies zero cotangents by slopes that may be NaN. These guards give
// it what Top's own transposition has, and keep it linear. They change nothing but NaNs.
#pragma once

#include "common/functions.h"

namespace top::transforms {

/// Makes the other side of a `select`, and a `logsumexp` of nothing but -inf, pass 0 in `rule` and
/// in the functions that it calls. Its arguments from `firstCotangent` on are the cotangents.
void guardStoredRule(Functions& functions, FuncOp rule, size_t firstCotangent);

} // namespace top::transforms

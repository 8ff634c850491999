// Specialises a backward rule to cotangents that are absent.
#pragma once

#include "common/functions.h"

namespace top::transforms {

/// A copy of `rule` in which these arguments are symbolic zeros: their products are zero, even with
/// a slope that is infinite or NaN. It keeps the signature, and ignores what is passed for them.
FuncOp withZeroArguments(Functions& functions, FuncOp rule, ArrayRef<unsigned> arguments);

/// True if all that such a copy returns is plainly zero.
bool givesOnlyZeros(Functions& functions, FuncOp rule);

} // namespace top::transforms

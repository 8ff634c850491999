// Calls on tangents that must stay calls, since their callees' ops say nothing of their
// derivatives.
//
// A transpose follows from a function's values alone, so it can be taken from those ops. But it may
// be differentiated in turn, in the operands that are not linear, and that takes the call's rules.
#pragma once

#include "differentiate/stages.h"
#include "rules/cotangents.h"

namespace top::transforms {

/// Takes the results that do not depend on the `linear` operands from a second call, which has
/// zeros for those. Returns whether any such result was in use.
bool separateKnownResults(Functions& functions, CallOp call, const ValueSet& linear);

/// Adds the cotangents of the linear operands, which come from another opaque call.
void transposeOpaqueCall(Cotangents& t, Functions& functions, CallOp call,
                         const DiffOptions& options);

} // namespace top::transforms

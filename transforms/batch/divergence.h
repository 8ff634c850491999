// Control flow diverges where the examples of a batch disagree on a branch or a number of steps.
#pragma once

#include "common/functions.h"

namespace top::transforms {

bool diverges(Operation* op, const ValueSet& varying);

/// True of a divergent op that may do harm where it is run for examples that did not choose it: by
/// its effects, or by a loop that need not end for them.
bool mustSkipExamples(Functions& functions, Operation* op);

/// Replaces each other divergent `cond` by all of its branches and a `select`. Returns the values
/// that depend on `seeds` after that.
ValueSet flattenBranches(Functions& functions, FuncOp function, ValueRange seeds);

/// A batch of stacks is a stack of batches, which needs all to have one depth at all times.
bool stacksStayInStep(FuncOp function, const ValueSet& varying);

/// `value`, but with no derivative where `taken` is false. What is computed from it there, only to
/// be discarded, cannot put a NaN into its gradient.
Val guard(Val taken, Val value);

} // namespace top::transforms

// Control flow diverges where the examples of a batch disagree on a branch or a number of steps.
#pragma once

#include "common/functions.h"

namespace top::transforms {

bool diverges(Operation* op, const ValueSet& varying);

/// Replaces a divergent `cond` by all of its branches and a `select`, unless a branch has effects
/// or a loop that need not end for the examples that skip it. Returns what depends on `seeds` after
/// that.
ValueSet flattenBranches(Functions& functions, FuncOp function, ValueRange seeds);

/// A batch of stacks is a stack of batches, which needs all to have one depth at all times.
bool stacksStayInStep(FuncOp function, const ValueSet& varying);

/// False if examples take different sizes from their data. Throws if a result has such a size.
bool sizesStayInStep(FuncOp function, const ValueSet& varying);

/// `select` by a vector with an element for each example.
Val selectExamples(Val chosen, Val ifChosen, Val otherwise);

/// Replaces the values of each example for which `runs` is false by those of the first example for
/// which it is true.
Values borrowFromRunning(Val runs, ValueRange batches);

} // namespace top::transforms

#pragma once

#include "plan/plan.h"

namespace top::codegen {

/// Delays each step that may overwrite a large array until the array's other readers have run,
/// where they do not need its results. Otherwise it would have to work on a copy.
void readBeforeOverwriting(std::vector<Step>& steps, const Machine& machine);

} // namespace top::codegen

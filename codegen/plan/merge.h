#pragma once

#include "plan/plan.h"

namespace top::codegen {

/// Merges the nests of each kernel that have the same loops, so that values pass between them in
/// registers, and finds the arrays that need not leave the kernel.
void finishKernels(BlockPlan& plan, NodePool& pool);

} // namespace top::codegen

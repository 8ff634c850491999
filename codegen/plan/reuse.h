#pragma once

#include "plan/plan.h"

namespace top::codegen {

/// Finds the arrays that a kernel can write over others that it has finished reading, which keeps
/// more of its work in the cache.
void findReuse(Step& step, const NodePool& pool);

} // namespace top::codegen

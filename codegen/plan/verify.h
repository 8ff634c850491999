// Checks of a plan that share no reasoning with the stages that make it. Each throws an internal
// error at the line of the array at fault.
#pragma once

#include "plan/memory.h"

namespace top::codegen {

/// Checks that each array is complete before it is read, and that no tile of a kernel touches what
/// another writes.
void verifyPlan(const BlockPlan& function, const NodePool& pool);

/// Checks that no array is overwritten while it is live, and that each ends up where it is wanted.
void verifyMemory(const BlockPlan& function, const MemoryPlan& memory);

/// `problem` is the rest of a sentence about the array.
[[noreturn]] void failPlan(mlir::Value array, std::string_view problem);

} // namespace top::codegen

// Forms of long sums, whose rounding errors would otherwise grow with their length. Each function
// gives null where the op is best left as it is.
#pragma once

#include "machine.h"

#include <top/ir/builder.h>

namespace top::codegen {

/// A long sum of `f32` in `f64`, or where the machine stays in `f32`, as sums of short sums.
ir::Val withoutDrift(ir::Builder& builder, ir::ReduceOp sum, const Machine& machine);
/// Likewise.
ir::Val runningWithoutDrift(ir::Builder& builder, ir::CumulativeOp sum, const Machine& machine);
/// A very long running sum or extremum with nothing beside it runs in blocks, which threads can
/// share.
ir::Val inBlocks(ir::Builder& builder, ir::CumulativeOp op, const Machine& machine);

} // namespace top::codegen

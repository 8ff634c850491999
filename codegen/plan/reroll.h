#pragma once

#include <top/ir/ops.h>

namespace top::codegen {

/// Turns a long stretch of a block that repeats the same ops, as a loop in the tracing language
/// leaves it, back into a `scan`. All later stages then take the time of one step.
void rerollLoops(mlir::func::FuncOp function);

} // namespace top::codegen

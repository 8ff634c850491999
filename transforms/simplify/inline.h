#pragma once

#include <top/ir/ops.h>

namespace top::transforms {

/// Throws unless inlining all calls in a function comes to an end, within the limits.
void checkCalls(mlir::func::FuncOp function);

} // namespace top::transforms

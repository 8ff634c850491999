#pragma once

#include "machine.h"

namespace top::codegen {

/// Computes a large array again for its late uses, where that takes only elementwise ops on arrays
/// that are kept in any case. By then it would have left the cache. Those are the residuals of an
/// activation function, which a gradient's backward pass reads.
void recompute(mlir::func::FuncOp function, const Machine& machine);

} // namespace top::codegen

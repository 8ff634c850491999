#pragma once

#include <top/ir/ops.h>

namespace top::ir {

/// True of an elementwise op whose result IEEE 754 does not fix, such as `exp`. The interpreter may
/// round it differently from compiled code, so it must not stand in for that.
bool isApproximated(mlir::Operation* op);

} // namespace top::ir

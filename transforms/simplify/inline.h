#pragma once

#include <top/ir/ops.h>

namespace top::transforms {

/// Inlines every call in `root`, whatever its rules. The calls must have been verified.
void inlineInto(mlir::func::FuncOp root, const mlir::SymbolTable& functions);

} // namespace top::transforms

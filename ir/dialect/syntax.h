#pragma once

#include "dialect/hooks.h"

namespace top::ir {

/// Reads `f32[3]` or `stack<f32[3]>`.
mlir::ParseResult parseOneType(mlir::AsmParser& parser, mlir::Type& type);

} // namespace top::ir

#pragma once

#include "stablehlo/exported/exported.h"

#include <top/ir/program.h>

namespace top::ir::hlo {

/// Adds `@main`, which takes every argument of the function in Python, and has the file's VJPs for
/// its derivatives.
void importExported(const bytecode::Source& source, mlir::ModuleOp into,
                    const ReadOptions& options);

} // namespace top::ir::hlo

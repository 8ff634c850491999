#pragma once

#include "machine.h"

namespace top::codegen {

/// Erases the ops without uses. Unlike `simplify`, it merges none.
void eraseUnused(mlir::func::FuncOp function);

/// Where an op can be written in several ways, rewrites it in the one that
/// the machine's kernels compute best.
void chooseForms(mlir::func::FuncOp function, const Machine& machine);

} // namespace top::codegen

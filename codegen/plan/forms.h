#pragma once

#include "machine.h"

namespace top::codegen {

/// Where a contraction, a sum or a fill can be written in several ways, rewrites it in the one that
/// the machine's kernels compute best.
void chooseForms(mlir::func::FuncOp function, const Machine& machine);

} // namespace top::codegen

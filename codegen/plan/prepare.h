#pragma once

#include <top/ir/ops.h>

namespace top::codegen {

/// Rewrites contractions, sums and fills into the forms that kernels compute best.
void chooseForms(mlir::func::FuncOp function);

/// Rewrites the functions of a module without calls into ones that `planFunction` accepts.
void prepare(mlir::ModuleOp module);

} // namespace top::codegen

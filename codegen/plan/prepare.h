#pragma once

#include <top/ir/ops.h>
#include <top/runtime/target.h>

namespace top::codegen {

/// Rewrites contractions, sums and fills into the forms that kernels compute best, on `gpu` or
/// else on a CPU.
void chooseForms(mlir::func::FuncOp function, const GpuTarget* gpu);

/// Rewrites the functions of a module without calls into ones that `planFunction` accepts.
void prepare(mlir::ModuleOp module, const GpuTarget* gpu, bool hasFma);

} // namespace top::codegen

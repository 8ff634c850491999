// `top` to `top` transformations. Each throws a located `Error`, and each is also a pass.
#pragma once

#include <top/ir/ops.h>

namespace top::transforms {

/// Inlines every call and erases the private functions. Recursion is an error.
void inlineCalls(mlir::ModuleOp module);

/// Folds constants, applies exact algebraic identities, merges equal ops, hoists loop invariants
/// and removes dead ops, carries and results. It keeps the signature.
void simplify(mlir::func::FuncOp function);

/// Replaces a function with one scalar result by its value and gradients.
///   (x0, x1, x2) -> y   becomes, for {0, 2},   (x0, x1, x2) -> (y, dy/dx0, dy/dx2)
void valueAndGrad(mlir::func::FuncOp function, llvm::ArrayRef<unsigned> arguments);

/// Makes the passes known to MLIR's registry by name.
void registerPasses();

} // namespace top::transforms

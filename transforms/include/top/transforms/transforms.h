// `top` to `top` transformations. Each throws a located `Error`, and each is also a pass.
#pragma once

#include <top/ir/custom.h>
#include <top/ir/ops.h>
#include <top/transforms/differentiate.h>
#include <top/transforms/vmap.h>

namespace top::transforms {

/// Inlines every call and erases the private functions. Recursion is an error.
void inlineCalls(mlir::ModuleOp module);
/// Inlines only the calls that custom.h does not mark, and erases the functions that are then
/// neither called nor a rule. The program keeps its derivatives.
void inlinePlainCalls(mlir::ModuleOp module);

/// Folds constants, applies exact algebraic identities, merges equal ops, hoists loop invariants
/// and removes dead ops, carries and results. It keeps the signature.
void simplify(mlir::func::FuncOp function);

/// Joins the loops and branches of a simplified function that run alike and repeat each other's
/// work.
void mergeLoops(mlir::func::FuncOp function);

/// Makes the function throw at the first op that makes a NaN or an infinity from finite operands.
/// The error has the op's line, and says if the op is part of that line's derivative. Calls are
/// inlined for this, so if any had a rule, the function can no longer be differentiated.
void checkNans(mlir::func::FuncOp function);

/// Makes the passes known to MLIR's registry by name.
void registerPasses();

} // namespace top::transforms

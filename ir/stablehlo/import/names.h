// The names of arguments and results.
#pragma once

#include "stablehlo/syntax.h"

namespace top::ir::hlo {

/// One for each array. Those without a name are empty.
using Names = llvm::SmallVector<std::string>;

/// JAX's `params['layers'][0].w` as `params.layers.0.w`, the way that Top names a tree's leaves.
Names argumentNamesOf(const Module& module, const Function& function);

/// These set none if two are the same: such labels are of scopes, as in JAX's helper functions.
void nameArguments(mlir::func::FuncOp function, const Names& names);
void nameResults(mlir::func::FuncOp function, const Names& names);

} // namespace top::ir::hlo

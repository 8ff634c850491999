// Decides where compiled code checks what its ops need of their sizes.
#pragma once

#include <top/ir/ops.h>
#include <top/runtime/image.h>

namespace top::codegen {

/// On a `require`: the name of the op that it stands for.
inline constexpr llvm::StringLiteral neededByAttribute = "top.needed_by";

/// Returns the assumptions that the arguments decide, for the runtime to check before a call. Each
/// other one becomes a `require` straight after the last of its sizes has come from data.
std::vector<Assumption> placeAssumptions(mlir::func::FuncOp function);

/// The signature, with each size from data in a form whose bound the runtime can tell.
Signature boundedSignature(mlir::func::FuncOp function);

} // namespace top::codegen

// Checks on a whole program that keep bad input from exhausting the stack, memory or time.
#pragma once

#include <top/ir/ops.h>

namespace top::ir {

/// Throws for text that MLIR's parser, which recurses, cannot be trusted with.
void checkText(llvm::StringRef text, llvm::StringRef fileName);

/// Throws for any op but functions at the top, and `top` ops and calls within them.
void checkOpNames(mlir::ModuleOp module);

} // namespace top::ir

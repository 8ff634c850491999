// Runs a program as an object file, which it links into a C program, under QEMU for another CPU.
#pragma once

#include "op_batch.h"

#include <top/codegen/compile.h>

namespace top::test {

/// `native`, and each other kind of CPU that this machine has the tools to link and run. The
/// smallest comes last.
std::vector<std::string> objectArchs();

/// Compiles `@main` at each call, for the sizes of its arguments. A call throws the text of a
/// status that is not 0, and if the code writes out of bounds or takes more stack than its header
/// says.
Callable asObject(mlir::ModuleOp module, const codegen::Options& options);

} // namespace top::test

// From upstream MLIR dialects to a shared object, through LLVM and lld.
#pragma once

#include "cpu/target.h"
#include "emit/llvm_code.h"

#include <top/codegen/compile.h>

namespace top::codegen::cpu {

/// Returns optimised LLVM IR, assembly or an ELF shared object. The code is vectorised already.
/// Public functions are exported, and the object needs nothing but the C library's `memcpy`,
/// `memset` and exact rounding functions. `module` is used up. Threads may call this at once.
std::string lowerToNative(mlir::ModuleOp module, const Target& target, Stage stage);

} // namespace top::codegen::cpu

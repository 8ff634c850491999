// From upstream MLIR dialects to LLVM IR for a CPU.
#pragma once

#include "cpu/target.h"
#include "emit/llvm_code.h"

namespace top::codegen::cpu {

/// Returns optimised LLVM IR. The code is vectorised already.
/// Public functions are exported, and the code needs nothing but the C library's `memcpy`,
/// `memmove` and `memset`, and on 32 bits the compiler's helpers. `module` is used up. Threads may
/// call this at once.
std::unique_ptr<LlvmCode> lower(mlir::ModuleOp module, const Target& target);

} // namespace top::codegen::cpu

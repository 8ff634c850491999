#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace top::codegen::spirv {

/// Rewrites the `arith`, `math` and `scf` ops that Vulkan lacks, or that upstream's conversions
/// or a driver would give another meaning.
void legalize(mlir::ModuleOp module);

} // namespace top::codegen::spirv

// The one part of the compiler that sees MLIR's SPIR-V dialect, whose headers are slow to compile.
#pragma once

#include "gpu/schedule.h"

#include <set>

namespace top::codegen::spirv {

/// By Vulkan's names, as in `GpuTarget::features`.
using Features = std::set<std::string>;

struct Shader {
  mlir::OwningOpRef<mlir::Operation*> module; ///< A `spirv.module`.
  Features features;                          ///< Those that it uses.
};

/// Makes each function an entry point. `symbols` has their callees and arrays, all legalized.
/// Throws if one needs a feature that the target lacks.
Shader convert(llvm::ArrayRef<gpu::DeviceFunction> functions, const mlir::SymbolTable& symbols,
               const GpuTarget& target);

std::vector<uint32_t> serialize(const Shader& shader);

} // namespace top::codegen::spirv

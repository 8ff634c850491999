#pragma once

#include <top/codegen/compile.h>

#include <array>

namespace top::codegen::cache {

using Key = std::array<uint8_t, 32>;

/// A hash of all that the result of `compile` depends on.
Key keyOf(mlir::ModuleOp module, const Options& options);

} // namespace top::codegen::cache

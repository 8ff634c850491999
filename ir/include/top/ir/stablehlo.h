// StableHLO text, in and out. docs/jax.md lists the ops.
#pragma once

#include <top/ir/ops.h>

#include <mlir/IR/OwningOpRef.h>

#include <string>
#include <string_view>

namespace top::ir {

/// True of text on StableHLO's `tensor` types, and of bytecode, for which import has advice.
bool isStablehlo(std::string_view text);

/// Translates each public function, with its calls inlined and with the loops and formulas that
/// JAX takes apart put back together. `fileName` is for locations. Throws a located `Error`.
mlir::OwningOpRef<mlir::ModuleOp> importStablehlo(mlir::MLIRContext* context, std::string_view text,
                                                  std::string_view fileName);

/// Throws for what StableHLO cannot express: stacks, symbolic sizes, host calls other than checks.
std::string exportStablehlo(mlir::ModuleOp module);

} // namespace top::ir

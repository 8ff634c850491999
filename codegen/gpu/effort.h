// How long one thread of a device function may run.
#pragma once

#include <top/dim.h>

#include <mlir/IR/BuiltinOps.h>

namespace top::codegen::gpu {

struct Effort {
  double instructions = 0; ///< Roughly.
  double trips = 0;        ///< The most iterations of all loops together.
};

/// `mostTrips` bounds the function's counted loops. Symbolic sizes are estimated.
Effort effortOf(mlir::Operation* function, const llvm::DenseMap<mlir::Operation*, Dim>& mostTrips);

} // namespace top::codegen::gpu

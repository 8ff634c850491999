// Automatic partitioning: from a function on whole arrays to one that each replica runs on its
// parts.
#pragma once

#include <top/ir/sharding.h>

namespace top::transforms {

/// Whether `root` has a `distribute`, `part` or `assemble` op.
bool hasShardings(mlir::Operation* root);

/// Spreads the shardings of those ops through a function without calls, and replaces the ops by
/// collectives. The signature stays, and so do the results, to rounding.
void partition(mlir::func::FuncOp function);

struct Boundary {
  /// Arguments beyond the end are whole.
  std::vector<ir::Sharding> arguments;
  /// A result without one, or beyond the end, stays as the function leaves it.
  std::vector<std::optional<ir::Sharding>> results;
  /// Such a result is whole along an axis that its parts would not divide evenly.
  bool onlyEven = false;
};

struct Parts {
  std::vector<ir::Sharding> results;
  /// The whole arguments that meet split arrays, and so must be equal on all replicas.
  llvm::SmallVector<unsigned> sharedArguments;
};

/// Makes a function without calls take and give each replica's parts, in place of whole arrays.
/// It leaves the rest to `partition`.
Parts takeParts(mlir::func::FuncOp function, const Boundary& boundary);

} // namespace top::transforms

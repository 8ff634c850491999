// A loop that runs within one kernel of a GPU. Each of its examples has a thread or a workgroup,
// which keeps that example's part of each array to itself, and runs the nests one after the other.
#pragma once

#include "plan/examples.h"

namespace top::codegen {

struct ResidentLoop {
  Step step; ///< The `scan` or `while`, without any steps for constants.
  std::vector<ExampleAxis> examples;
  /// The aliases, and the results of updates in place, each with the array whose memory it has.
  llvm::DenseMap<mlir::Value, mlir::Value> homes;
  int64_t widest = 1;        ///< The most iterations of a nest, for one example.
  bool hasOneThread = false; ///< For each example.
  bool isStatic = true;

  [[nodiscard]] mlir::Value homeOf(mlir::Value array) const {
    return homes.lookup_or(array, array);
  }
  [[nodiscard]] Dim exampleCount() const;
  /// With 1 along the axes of examples. @{
  [[nodiscard]] Index shapeOf(mlir::Value array) const;
  [[nodiscard]] Index extentsOf(const Nest& nest) const;
  /// @}
};

} // namespace top::codegen

#pragma once

#include "plan/plan.h"

namespace top::codegen {

/// Joins steps of one nest each into kernels of many, and returns all in an order that can run.
std::vector<Step> groupIntoKernels(std::vector<Step> steps, const NodePool& pool, bool forGpu);

/// Which loop runs along each axis of an array, in every access seen so far.
class AxisLoops {
public:
  void add(llvm::ArrayRef<Dim> index);
  void add(const AxisLoops& other);
  /// The axes of loops 0, 1 and so on, for as long as each has one. Tiles of those loops touch
  /// separate parts of the array.
  [[nodiscard]] llvm::SmallVector<unsigned, 4> leadingAxes() const;

private:
  static constexpr unsigned none = ~0U;
  bool seen_ = false;
  llvm::SmallVector<unsigned, 4> loops_;
};

using Accesses = llvm::SmallMapVector<mlir::Value, AxisLoops, 4>;
Accesses accessesOf(const Kernel& kernel, const NodePool& pool);

} // namespace top::codegen

#pragma once

#include "kernel/kernel.h"

#include <llvm/ADT/MapVector.h>

namespace top::codegen {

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

#pragma once

#include "kernel/kernel.h"

namespace top::codegen {

/// The loops of a contraction, outermost first.
struct DotLoops {
  struct Axis {
    llvm::SmallVector<unsigned, 2> Contraction::* role;
    Dim size;
    /// Its number in each array, or -1.
    int64_t lhs = -1, rhs = -1, result = -1;
  };
  llvm::SmallVector<Axis> axes;
  bool ordered = true;

  static DotLoops of(ir::DotOp op);

  [[nodiscard]] Dim sizeOf(llvm::SmallVector<unsigned, 2> Contraction::* role) const {
    Dim size = 1;
    for (const Axis& axis : axes)
      if (axis.role == role) size *= axis.size;
    return size;
  }
};

} // namespace top::codegen

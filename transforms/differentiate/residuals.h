// Chooses, for one block, which known values the linear part finds stored and which it recomputes.
#pragma once

#include "differentiate/stages.h"

#include <mlir/IR/IRMapping.h>

namespace top::transforms {

/// The linear part of a block.
struct Cut {
  struct Step {
    Operation* op;
    /// An input to read through a barrier, or the recomputed op would merge with its original.
    Value shield;
    /// A value that the op's result stands for: a residual that is stored padded.
    Value restores;
  };
  /// The linear ops and the known ones to repeat, in order.
  SmallVector<Step> steps;
  /// The known values of the block that those use. Values from outside it are left to its parent.
  Values residuals;
  Values outputs;

  /// Copies the steps to the insertion point, and returns the outputs. `mapping` has what stands
  /// for the residuals and the block's linear arguments.
  Values emit(Builder& b, mlir::IRMapping& mapping) const;
};

/// What is linear in a function. No op of a block is both known and linear by the time it is cut.
struct Linearity {
  ValueSet values;
  llvm::DenseSet<Operation*> ops;
};

Cut cutBlock(Block& block, ValueRange outputs, const Linearity& linear, Functions& functions,
             const DiffOptions& options);

} // namespace top::transforms

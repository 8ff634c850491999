#pragma once

#include "common/functions.h"

namespace top::transforms {

using Mask = SmallVector<bool>;

/// Gives a first axis of `size` to the arguments that `varies` marks, and to the results that
/// depend on those or that `forced` marks. Returns which results have it.
Mask batchFunction(Functions& functions, FuncOp function, Dim size, ArrayRef<bool> varies,
                   ArrayRef<bool> forced);

/// A `vmap` that has been applied to a call but not yet to its custom rules, which may not be
/// traced yet. It batched these operands, and all results.
struct PendingBatch {
  Dim size;
  ArrayRef<bool> operands;
};

/// The pending `vmap`s of a call, in the order in which they were applied.
SmallVector<PendingBatch> pendingBatchesOf(Operation* op);

} // namespace top::transforms

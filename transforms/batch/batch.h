#pragma once

#include "common/functions.h"

namespace top::transforms {

using Mask = SmallVector<bool>;

/// Gives a first axis of `size` to the arguments that `varies` marks, and to the results that
/// depend on those or that `forced` marks. Returns which results have it.
Mask batchFunction(Functions& functions, FuncOp function, Dim size, ArrayRef<bool> varies,
                   ArrayRef<bool> forced);

/// A `vmap` of a call that its custom rules have yet to follow, since they may not be traced yet.
/// It batched these operands, and all results.
struct PendingBatch {
  Dim size;
  ArrayRef<bool> operands;
};

/// The first comes first.
SmallVector<PendingBatch> pendingBatchesOf(Operation* op);

} // namespace top::transforms

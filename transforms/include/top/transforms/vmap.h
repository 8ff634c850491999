#pragma once

#include <top/ir/ops.h>

#include <optional>

namespace top::transforms {

/// Where a value has its batch axis, if it has one. A negative axis counts from the end.
using BatchAxis = std::optional<int64_t>;

/// Rewrites a function of one example into a function of `size` examples. `in` and `out` have an
/// entry for each argument and result. It is an error if a result with no axis depends on the
/// batch.
///   (f32[3], f32[3]) -> f32[]   becomes, for {0, none} and {0},   (f32[n,3], f32[3]) -> f32[n]
void vmap(mlir::func::FuncOp function, Dim size, llvm::ArrayRef<BatchAxis> in,
          llvm::ArrayRef<BatchAxis> out);

} // namespace top::transforms

#pragma once

#include <top/ir/builder.h>

namespace top::codegen {

/// If the op is JAX's `argmax` or `argmin` and only the position is used, that position from two
/// plain reductions, which run in vectors and on threads. Otherwise null.
ir::Val asFirstPosition(ir::Builder& builder, ir::ReduceWithOp op);

/// For a GPU, a long reduction as levels of short ones, if its body is known to be associative.
/// Otherwise no values.
ir::Values asTrees(ir::Builder& builder, ir::ReduceWithOp op);

} // namespace top::codegen

// Gathers, scatters and dynamic slices along an axis that is cut.
#pragma once

#include "partition/local_ops.h"

namespace top::transforms {

/// Builds one replica's share of `op`, some of whose `shares` are of links that index. `build`
/// makes the op from operands, which start as `locals`.
Val buildIndexed(Builder& b, Operation* op, ArrayRef<Share> shares, Values locals,
                 function_ref<Val(ValueRange)> build);

} // namespace top::transforms

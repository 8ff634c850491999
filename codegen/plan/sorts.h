#pragma once

#include <top/ir/builder.h>

namespace top::codegen {

/// The results of a sort whose body compares keys, by the runtime's vectorised sort. Empty if the
/// body is of another kind, or if the emitted merge sort is quicker.
ir::Values sortedByRuntime(ir::Builder& builder, ir::SortOp op);

} // namespace top::codegen

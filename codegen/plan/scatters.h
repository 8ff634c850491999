#pragma once

#include "machine.h"

#include <top/ir/builder.h>

namespace top::codegen {

/// Writes a long scatter, whose windows may meet, in a form that threads can share. Otherwise null.
ir::Val inParallel(ir::Builder& builder, ir::ScatterOp op, const Machine& machine);

} // namespace top::codegen

#pragma once

#include "cpu/loops.h"
#include "cpu/scratch.h"

namespace top::codegen::cpu {

/// Computes one tile of a contraction.
void emitProduct(const Nest& nest, const ProductSchedule& schedule, Body& body,
                 const Scratch& scratch);

} // namespace top::codegen::cpu

#pragma once

#include "cpu/loops.h"
#include "cpu/scratch.h"

namespace top::codegen::cpu {

/// Computes one tile of a nest that is a `BlockProduct`.
void emitBlockProduct(const Nest& nest, const Box& box, const QuantizedSchedule& schedule,
                      Body& body, const Scratch& scratch);

} // namespace top::codegen::cpu

#pragma once

#include "cpu/loops.h"
#include "cpu/scratch.h"

namespace top::codegen::cpu {

/// Sorts the rows that `box` covers.
void emitSort(const Nest& nest, const Box& box, Body& body, Scratch scratch);

} // namespace top::codegen::cpu

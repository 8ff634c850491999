#pragma once

#include "cpu/scratch.h"
#include "cpu/tiling.h"

namespace top::codegen::cpu {

/// The tiles of a nest that is a `BlockProduct`, and its work in the units of `Tiling::work`.
Grid gridForBlocks(const Nest& nest);
Dim workOfBlocks(const Nest& nest);

/// Computes one tile of it.
void emitBlockProduct(const Nest& nest, const Box& box, Body& body, const Scratch& scratch);

} // namespace top::codegen::cpu

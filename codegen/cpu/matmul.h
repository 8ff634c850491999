#pragma once

#include "cpu/loops.h"
#include "cpu/microkernel.h"
#include "cpu/scratch.h"

namespace top::codegen::cpu {

/// The register tile that wastes least on the contraction's sizes.
RegisterTile chooseRegisterTile(const Nest& nest, const Target& target);

/// Computes the part of a contraction's result that `box` covers.
void emitContraction(const Nest& nest, const Box& box, Body& body, Scratch scratch);

} // namespace top::codegen::cpu

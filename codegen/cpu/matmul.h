#pragma once

#include "cpu/loops.h"
#include "cpu/microkernel.h"
#include "cpu/scratch.h"

namespace top::codegen::cpu {

/// The register tile that wastes least on the contraction's sizes.
RegisterTile chooseRegisterTile(const Nest& nest, const Target& target);

/// Computes the part of a contraction that `box` covers. If it `continues`, it adds to the result.
void emitContraction(const Nest& nest, const Box& box, bool continues, Body& body,
                     const Scratch& scratch);

} // namespace top::codegen::cpu

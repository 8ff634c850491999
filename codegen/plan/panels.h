// Forms of a product that suit a CPU's register tiles. Each returns the op's replacement, or null
// where it does not apply.
#pragma once

#include "machine.h"

#include <top/ir/builder.h>

#include <map>

namespace top::codegen {

/// The panels that lie before loops, by loop, operand, order of axes, batch and width. Products of
/// the same weight share them.
using HoistedPanels =
    std::map<std::tuple<mlir::Operation*, void*, ir::Axes, double, int64_t>, mlir::Value>;

/// Lays the right operand out in panels as wide as a register tile, so that no tile has to pack it:
/// while compiling if it is a constant, before a loop that does not change it, or else once for all
/// the tiles.
ir::Val withPanels(ir::Builder& builder, ir::DotOp dot, const Machine& machine,
                   HoistedPanels& hoisted);

/// Groups the bytes of an 8-bit product into the words that the CPU's dot instruction takes.
ir::Val withWords(ir::Builder& builder, ir::DotOp dot, const Machine& machine);

/// Cuts a K that is far longer than the result is wide into a batch of products, and adds those up.
/// The result alone has too few tiles for many cores.
ir::Val withSplitK(ir::Builder& builder, ir::DotOp dot, const Machine& machine);

} // namespace top::codegen

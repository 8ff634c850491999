#pragma once

#include "cpu/schedule/context.h"

namespace top::codegen::cpu {

/// The register tile that wastes least on the contraction's sizes.
RegisterTile chooseRegisterTile(double rows, double columns, DType dtype, const Machine& machine);
RegisterTile chooseRegisterTile(const Nest& nest, const Machine& machine);

/// For the part of a contraction that `box` covers. If it `continues`, it adds to the result.
/// `isLocal` says that the result is one of the kernel's locals.
ProductSchedule scheduleProduct(const Nest& nest, const Box& box, bool continues, bool isLocal,
                                Context& context, const Layouts& layouts);

} // namespace top::codegen::cpu

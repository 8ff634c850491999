// Which nests can share one launch on a GPU. The planner groups by these rules, and the schedules
// cut a kernel by them.
#pragma once

#include "kernel/kernel.h"
#include "machine.h"

namespace top::codegen {

/// Whether one workgroup can run all of the nest for an iteration of its first `tiled` loops, and
/// the device would still be well used.
bool runsByRows(const Nest& nest, unsigned tiled, const NodePool& pool, const Machine& machine);

/// 1 if that is still so at the sizes of a call, and else 0.
Dim rowsAreShort(llvm::ArrayRef<Nest> nests, unsigned tiled, const Machine& machine);

/// Whether the nest only stores, in an iteration for each element of the product's result.
bool isEpilogue(const Nest& nest, const Nest& product, unsigned tiled);

/// Whether two kernels whose first `tiled` loops agree are better as one launch.
bool sharesLaunch(const Kernel& first, const Kernel& second, unsigned tiled, const NodePool& pool,
                  const Machine& machine);

} // namespace top::codegen

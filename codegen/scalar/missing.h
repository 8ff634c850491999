// Stand-ins for instructions that some CPUs lack, where LLVM would call the C library or give up.
// Each gives the same bits as the instruction.
#pragma once

#include "scalar/lanes.h"

namespace top::codegen::scalar {

Lanes roundByAdding(const Lanes& x);
Lanes floorByAdding(const Lanes& x);
/// For an `f64`.
Lanes sqrtByDigits(const Lanes& x);
Lanes maximumByComparing(const Lanes& x, const Lanes& y);

} // namespace top::codegen::scalar

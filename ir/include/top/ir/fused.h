// The fused multiply-add, for the machines and the versions of StableHLO that lack it.
#pragma once

#include <top/ir/builder.h>

namespace top::ir {

/// `a * b + c` rounded once, made of ops other than `fma`. Each product that meets a sum is exact,
/// so the result is the same whether or not a compiler contracts the two.
Val emulateFma(Val a, Val b, Val c);

} // namespace top::ir

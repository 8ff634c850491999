// The names that import and export share, beyond those in elementwise.td.
#pragma once

#include <top/ir/ops.h>

#include <array>

namespace top::ir::hlo {

// Attributes that Top writes for itself, about derivatives that StableHLO's ops leave open.

/// Marks an identity `convert` as a `stop_gradient`.
inline constexpr llvm::StringLiteral stopGradientAttribute = "top.stop_gradient";
/// On a reduction by `max` or `min`. Without it, the first of a tie wins in a pooling alone.
inline constexpr llvm::StringLiteral firstWinsAttribute = "top.first_wins";

struct Spelling {
  Elementwise kind;
  llvm::StringLiteral name;
};

/// The directions of `stablehlo.compare`.
inline constexpr auto comparisonNames = std::to_array<Spelling>({
    {Elementwise::eq, "EQ"},
    {Elementwise::ne, "NE"},
    {Elementwise::lt, "LT"},
    {Elementwise::le, "LE"},
    {Elementwise::gt, "GT"},
    {Elementwise::ge, "GE"},
});

} // namespace top::ir::hlo

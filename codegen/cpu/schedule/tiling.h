// How a kernel is cut into tiles, and its tiles dealt out to tasks.
#pragma once

#include "cpu/schedule/context.h"

namespace top::codegen::cpu {

/// Tiles of the first loops of some nests, numbered in row-major order.
struct Grid {
  Index extents, sizes;

  [[nodiscard]] Index counts() const;
  [[nodiscard]] Dim tileCount() const { return product(counts()); }
  /// What tile number `tile` covers, in terms of variables that this adds to `over`.
  [[nodiscard]] Box box(Context& context, OuterLoop& over, Dim tile) const;
};

/// A size near `target` that divides the extent if one does, since every tile is then alike.
int64_t evenSize(Dim extent, int64_t target, int64_t unit);

struct Tiling {
  Grid grid;
  Dim tasks = 1;
  /// Reductions along tiled loops.
  llvm::SmallVector<const Output*, 2> split;
  /// Roughly the instructions that a scalar machine would need.
  double work = 0;
};

Tiling chooseTiling(const Kernel& kernel, const NodePool& pool, const Machine& machine);

} // namespace top::codegen::cpu

// How a kernel is cut into tiles, and its tiles dealt out to tasks. It depends on the sizes alone,
// never on the number of threads, so neither do the results.
#pragma once

#include "cpu/loops.h"

namespace top::codegen::cpu {

/// Tiles of the first loops of some nests, numbered in row-major order.
struct Grid {
  Index extents, sizes;

  [[nodiscard]] Index counts() const;
  [[nodiscard]] Dim tileCount() const { return product(counts()); }
  /// What tile number `tile` covers.
  [[nodiscard]] Box box(Emitter& emitter, Dim tile) const;
};

/// A size near `target` that divides the extent if one does, since every tile is then alike.
int64_t evenSize(Dim extent, int64_t target, int64_t unit);

struct Tiling {
  Grid grid;
  Dim tasks = 1;
  /// Reductions along tiled loops. With several tasks, each has a copy of the result.
  llvm::SmallVector<const Output*, 2> split;
  /// Roughly the instructions that a scalar machine would need.
  double work = 0;
};

Tiling chooseTiling(const Kernel& kernel, const Unit& unit);

} // namespace top::codegen::cpu

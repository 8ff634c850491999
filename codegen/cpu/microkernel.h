#pragma once

#include "cpu/emitter.h"
#include "cpu/schedule/schedule.h"

namespace top::codegen::cpu {

/// `c = a * b`, or `c += a * b`, on `rows` by `columns` of one register tile. Strides count
/// elements. `b` must be readable in whole vectors.
struct TileProduct {
  mlir::Value a, b, c;
  Dim k, rows, columns;
  Dim aRowStride, aKStride, bStride, cStride;
  mlir::Value accumulate;
  /// If not null, each step of K prefetches from here on, `aheadStride` bytes further than the
  /// last.
  mlir::Value ahead;
  Dim aheadStride;
  /// Whether `a` points to the addresses of the tile's rows, which then need no stride.
  bool hasRowTable = false;
  /// Whether `accumulate` is false and `c` is in the cache, which saves much of a short product.
  bool onlyStores = false;
  bool onWords = false; ///< As in `Contraction`.
};

/// Calls the module's function for this kind of tile, which it makes on first use.
void emitTileProduct(Emitter& emitter, DType dtype, RegisterTile tile, const TileProduct& product);

} // namespace top::codegen::cpu

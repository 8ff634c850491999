#pragma once

#include "cpu/emitter.h"

namespace top::codegen::cpu {

/// The block of a product that is held in registers.
struct RegisterTile {
  int64_t rows = 1, columns = 1;
  int lanes = 1;
};

/// `c = a * b`, or `c += a * b`, on one register tile.
struct TileProduct {
  DType dtype = f32;
  RegisterTile tile;
  /// Of the packed `a`.
  int64_t rowStride = 0, depthStride = 0;

  /// `a` and `b` hold whole tiles, and `rows` by `columns` of the result are wanted.
  struct Operands {
    mlir::Value a, b, c;
    Dim depth, bStride, cStride, rows, columns;
    mlir::Value accumulate;
  };
  /// Calls the module's function for this kind of tile, which it makes on first use.
  void emit(Emitter& emitter, const Operands& operands) const;
};

} // namespace top::codegen::cpu

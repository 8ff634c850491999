// Where each block type keeps its bits. Dequantising and the products of every target read blocks
// through this one description.
//
// A value is `scale * (quant - zero) - minimum`. Quants are read in sub-blocks of 16, which every
// type keeps in 16 adjacent bytes for each of its fields.
#pragma once

#include "kernel/node.h"

namespace top::codegen {

inline constexpr int64_t subblockLength = 16;

struct BlockFormat {
  int bits = 8; ///< Of a quant. Only quants of 8 bits are signed.
  int zero = 0;
  int64_t subblocksPerScale = 2;
  bool hasMinimum = false;

  static BlockFormat of(DType dtype);
};

/// Some bits of each quant of a sub-block: `(byte >> shift & (2^bits - 1)) << place`.
struct Field {
  Dim offset; ///< Of the sub-block's first byte, within the block.
  Dim shift;
  int bits = 8, place = 0;
};

/// `subblock` counts from the start of the block.
llvm::SmallVector<Field, 2> fieldsOf(DType dtype, Dim subblock);

/// Builds the nodes that read one block of an array.
class BlockReader {
public:
  /// `row` is the index along all axes but the last, and `block` counts along that one.
  BlockReader(NodePool& pool, const Ranges& ranges, mlir::Value array, Index row, Dim block,
              const Node* guard = nullptr);

  const Node* scale(Dim subblock);
  /// Null for a type without one.
  const Node* minimum(Dim subblock);
  const Node* value(Dim position);
  /// Four of a sub-block's `quant - zero`, as the signed bytes of a `u32`.
  const Node* word(Dim subblock, Dim number);

private:
  const Node* load(Dim offset, DType dtype);
  const Node* half(Dim offset);
  const Node* sixBits(Dim subblock, int64_t which);
  /// Joins the fields of the bytes that `read` gives for an offset. `ones` has 1 in each of them.
  const Node* quants(Dim subblock, uint32_t ones, llvm::function_ref<const Node*(Dim)> read);
  const Node* apply(ir::Elementwise op, const Node* a, Dim b);

  NodePool& pool_;
  const Ranges& ranges_;
  mlir::Value array_;
  DType dtype_;
  Index row_;
  Dim start_;
  const Node* guard_;
};

/// The sum of the products of 32 values of `input`, which are a whole block, with the 32 of
/// `weights` from `firstSubblock` on.
const Node* blockProduct(NodePool& pool, BlockReader& input, BlockReader& weights,
                         Dim firstSubblock);

} // namespace top::codegen

// Recognises the body of a sort that compares a key of one element with the same key of the other.
#pragma once

#include <top/ir/builder.h>

namespace top::codegen {

struct SortKey {
  /// The values are the letters of <top/runtime/sort.h>.
  enum class Order : char { integer = 'i', total = 't', nanLast = 'n' };

  mlir::Value value; ///< In the body, of the first element.
  Order order = Order::integer;
  bool descending = false;
};

/// The keys, of which each breaks the ties of those before it. Empty for any other body.
llvm::SmallVector<SortKey, 2> keysOf(ir::SortOp op);

/// The key of every element of the sort's inputs.
ir::Val keysInArray(ir::Builder& builder, ir::SortOp op, const SortKey& key);

} // namespace top::codegen

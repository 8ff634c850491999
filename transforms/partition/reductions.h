// The reductions across replicas that partitioning makes. Unlike a user's, they may be moved.
#pragma once

#include "common/rewriting.h"

#include <top/ir/collectives.h>

namespace top::transforms {

class Reductions {
public:
  /// `collective` is an `all_reduce` or a `reduce_scatter`.
  Val build(ir::Collective collective, ir::Combiner combiner, Val partial);

  /// Sends a sum of such sums only once, after the loop that accumulates it.
  void postpone(Block& block);
  /// Makes one op of the `all_reduce` ops that do not depend on each other. It comes last.
  void merge(Block& block);

private:
  /// The sum that is all that `value` is for, or null.
  [[nodiscard]] ir::CollectiveOp sumBehind(Value value) const;
  Value sumLike(Builder& b, ir::CollectiveOp like, Value partial);
  void erase(ir::CollectiveOp op);
  void sinkThrough(Operation* op);
  void sinkOutOf(Operation* loop);
  bool mergeWithNext(ir::CollectiveOp op);

  llvm::DenseSet<Operation*> movable_;
};

} // namespace top::transforms

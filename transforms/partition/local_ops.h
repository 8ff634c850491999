// Builds one replica's share of an op.
#pragma once

#include "partition/spans.h"

namespace top::transforms {

/// The positions of a link that a replica works on.
struct Share {
  const Link* link;
  Span span;
};

/// The spans of a result that the shares give.
Spans resultSpans(mlir::OpResult result, ArrayRef<Share> shares);

/// Along a reduction the results are partial, and still have to be combined. Those of narrow floats
/// are in f32.
Values buildShares(Builder& b, Operation* op, ArrayRef<Share> shares, Fetch fetch);

/// Any spans of a slice, which need no link.
Val buildSlice(Builder& b, ir::SliceOp op, const Spans& want, Fetch fetch);

} // namespace top::transforms

// What a replica has or wants of an array, and the messages that get one from the other.
#pragma once

#include "partition/propagation.h"

#include <top/ir/collectives.h>

namespace top::transforms {

/// The replica with part i has the `length` elements from `start + i * step` on. They may overlap
/// those of its neighbours. Where they are outside the axis they are padding, which may hold
/// anything.
struct Span {
  ir::Cut cut;
  Dim step, start, length;

  static Span whole(Dim length) { return {.length = length}; }
  static Span of(const Blocks& blocks) {
    return {blocks.cut, blocks.cut ? blocks.size : 0, 0, blocks.size};
  }
  [[nodiscard]] bool isBlock() const { return cut && start == 0 && length == step; }
  /// Where the last part ends.
  [[nodiscard]] Dim end() const { return start + (cut.count() - 1) * step + length; }
  bool operator==(const Span&) const = default;
};
using Spans = SmallVector<Span, 4>;

Spans wholeSpans(ShapeRef shape);
/// Blocks that cover an array of that shape.
Spans spansOf(ArrayRef<Blocks> layout, ShapeRef shape);
ir::Sharding cutsOf(ArrayRef<Span> spans);
Shape shapeOf(ArrayRef<Span> spans);

/// Gives the spans of one of the function's arrays.
using Fetch = function_ref<Val(Value, const Spans&)>;

// These send nothing.

/// Where in the axis this replica's span starts, as an i64 scalar.
Val startOf(Builder& b, const Span& span);
/// Where in the axis each element of `x` is.
Val positionsOf(Val x, int64_t axis, const Span& span);
/// Where i64 `offsets` from the span's start are this replica's to count, since spans may overlap.
Val owns(Val offsets, const Span& span);
/// `x` with the scalar `fill` where it is outside an axis of that `size`.
Val withPadding(Val x, int64_t axis, const Span& span, Dim size, Value fill);
/// The span of an axis that is whole in `x`.
Val narrow(Val x, int64_t axis, const Span& span);

/// Among the replicas that differ in `varying`, and agree in the other `cuts`.
ir::Collective among(ir::CollectiveKind kind, ArrayRef<ir::Cut> varying, ArrayRef<ir::Cut> cuts);

// In these, `x` holds the spans `have`, of which that along `axis` is a block.

/// The whole axis, of that `size`.
Val gatherAxis(Val x, const Spans& have, int64_t axis, Dim size);
/// A window of the axis that is the same for all replicas.
Val pickWindow(Val x, const Spans& have, int64_t axis, const Span& window);
/// The whole axis, for a `block` of the whole axis `other` that has the same cut.
Val moveCut(Val x, const Spans& have, int64_t axis, Dim size, int64_t other, const Span& block);

/// Remembers what has been sent, so that stencils share their halos.
class Halos {
public:
  /// A `span` with the cut and the step of the block.
  Val extend(Val x, const Spans& have, int64_t axis, const Span& span);

private:
  /// By the array, the axis, the distance in parts, and the ends of the piece.
  llvm::DenseMap<std::tuple<Value, int64_t, int64_t, int64_t, int64_t>, Value> pieces_;
};

/// Cuts `axis` into a row for each part of `block`.
Val asRows(Val x, int64_t axis, const Span& block);

} // namespace top::transforms

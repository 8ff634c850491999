#include "partition/spans.h"

namespace top::transforms {
namespace {

using Kind = ir::CollectiveKind;

Val padAxis(Val x, int64_t axis, Dim before, Dim after) {
  Shape low(x.rank()), high(x.rank());
  low[axis] = before;
  high[axis] = after;
  return x.builder().pad(x, x.builder().scalar(x.dtype(), 0), low, high);
}

Val send(const ir::Collective& collective, Val x) {
  return x.builder()(collective.build(x.builder(), x)[0]);
}

/// Calls `piece` with each block that the span meets, and with the ends of what it has there.
Val joinPieces(Builder& b, int64_t axis, int64_t block, const Span& span,
               function_ref<Value(int64_t, int64_t, int64_t)> piece) {
  const int64_t start = span.start.value(), end = start + span.length.value();
  Values pieces;
  for (int64_t number = llvm::divideFloorSigned(start, block); number * block < end; ++number)
    pieces.push_back(piece(number, std::max<int64_t>(start - number * block, 0),
                           std::min(end - number * block, block)));
  return b.concatenate(pieces, axis);
}

} // namespace

Spans wholeSpans(ShapeRef shape) { return llvm::map_to_vector<4>(shape, Span::whole); }

Spans spansOf(ArrayRef<Blocks> layout, ShapeRef shape) {
  Spans spans;
  for (auto [blocks, size] : llvm::zip_equal(layout, shape))
    spans.push_back(blocks.cut ? Span::of(blocks.covering(size)) : Span::whole(size));
  return spans;
}

ir::Sharding cutsOf(ArrayRef<Span> spans) {
  return llvm::map_to_vector<4>(spans, [](const Span& span) { return span.cut; });
}

Shape shapeOf(ArrayRef<Span> spans) {
  Shape shape;
  for (const Span& span : spans) shape.push_back(span.length);
  return shape;
}

Val startOf(Builder& b, const Span& span) {
  return span.cut ? ir::partNumber(b, span.cut) * b.size(span.step) + b.size(span.start)
                  : b.size(span.start);
}

Val positionsOf(Val x, int64_t axis, const Span& span) {
  Builder& b = x.builder();
  // Narrower positions fill more lanes of a vector.
  const DType dtype = span.end() < INT32_MAX && span.start > INT32_MIN ? i32 : i64;
  return b.iota(dtype, x.shape(), axis) + b.convert(startOf(b, span), dtype);
}

Val owns(Val offsets, const Span& span) {
  Builder& b = offsets.builder();
  const Val isLast = ir::partNumber(b, span.cut) >= static_cast<double>(span.cut.count() - 1);
  return (offsets >= 0) & ((offsets < b.size(span.step)) | isLast);
}

Val withPadding(Val x, int64_t axis, const Span& span, Dim size, Value fill) {
  Builder& b = x.builder();
  if (span.start >= 0 && span.end() <= size) return x;
  const Val positions = positionsOf(x, axis, span);
  return b.select((positions >= 0) & (positions < b.size(size, positions.dtype())), x, fill);
}

Val narrow(Val x, int64_t axis, const Span& span) {
  Builder& b = x.builder();
  if (!span.cut) return b.sliceAxis(x, axis, span.start, span.start + span.length);
  // This also crops, so that the first span starts where the array does.
  const Val padded = padAxis(x, axis, -span.start, span.end() - x.shape()[axis]);
  Values starts(x.rank(), b.size(0));
  starts[axis] = ir::partNumber(b, span.cut) * b.size(span.step);
  Shape sizes = x.shape().vec();
  sizes[axis] = span.length;
  return b.dynamicSlice(padded, starts, sizes);
}

ir::Collective among(Kind kind, ArrayRef<ir::Cut> varying, ArrayRef<ir::Cut> cuts) {
  const auto fixed =
      llvm::filter_to_vector(cuts, [&](ir::Cut cut) { return !llvm::is_contained(varying, cut); });
  ir::Collective collective{
      .kind = kind, .groups = ir::groupsAlong(varying, fixed), .replicas = ir::replicasOf(varying)};
  const bool needsList = kind == Kind::permute || kind == Kind::broadcast;
  if (!needsList && collective.groups.size() == 1 &&
      (kind == Kind::all_reduce || llvm::is_sorted(collective.groups[0])))
    collective.groups.clear();
  return collective;
}

Val asRows(Val x, int64_t axis, const Span& block) {
  return ir::splitIntoRows(padAxis(x, axis, 0, block.end() - x.shape()[axis]), axis,
                           block.cut.count());
}

Val gatherAxis(Val x, const Spans& have, int64_t axis, Dim size) {
  const Val all =
      ir::joinRows(send(among(Kind::all_gather, have[axis].cut, cutsOf(have)), x), axis);
  return padAxis(all, axis, 0, size - all.shape()[axis]);
}

Val pickWindow(Val x, const Spans& have, int64_t axis, const Span& window) {
  return joinPieces(x.builder(), axis, have[axis].step.value(), window,
                    [&](int64_t owner, int64_t from, int64_t to) {
                      ir::Collective broadcast =
                          among(Kind::broadcast, have[axis].cut, cutsOf(have));
                      for (Axes& group : broadcast.groups) std::swap(group[0], group[owner]);
                      return send(broadcast, x.builder().sliceAxis(x, axis, from, to));
                    });
}

Val moveCut(Val x, const Spans& have, int64_t axis, Dim size, int64_t other, const Span& block) {
  const Val all = ir::joinRows(
      send(among(Kind::all_to_all, block.cut, cutsOf(have)), asRows(x, other, block)), axis);
  return padAxis(all, axis, 0, size - all.shape()[axis]);
}

Val Halos::extend(Val x, const Spans& have, int64_t axis, const Span& span) {
  Builder& b = x.builder();
  return joinPieces(b, axis, span.step.value(), span,
                    [&](int64_t distance, int64_t from, int64_t to) {
                      Value& piece = pieces_[{x, axis, distance, from, to}];
                      if (piece) return piece;
                      piece = b.sliceAxis(x, axis, from, to);
                      // What is that far away is padding for all.
                      if (distance == 0 || std::abs(distance) >= span.cut.count()) return piece;
                      ir::Collective permute = among(Kind::permute, span.cut, cutsOf(have));
                      for (const Axes& group : std::exchange(permute.groups, {}))
                        for (const auto [part, target] : llvm::enumerate(group))
                          if (const size_t source = part + distance; source < group.size())
                            permute.groups.push_back({group[source], target});
                      return piece = send(permute, b(piece));
                    });
}

} // namespace top::transforms

// Turns indexing by constants into slices, which need no index arithmetic and fuse with anything.
#include "simplify/rules.h"

#include <top/ir/dispatch.h>
#include <top/runtime/elements.h>

namespace top::transforms {
namespace {

using ir::Builder;
using ir::ShapeRef;
using mlir::Operation;
using mlir::Value;

/// The elements of known indices. Those too large for an `int64_t` saturate.
std::optional<ir::Axes> knownIndices(Value indices) {
  constexpr int64_t maxIndices = 4096;
  const Buffer buffer = knownElements(indices, maxIndices);
  if (!buffer) return std::nullopt;
  const size_t width = itemsize(buffer.dtype());
  ir::Axes values;
  for (int64_t i = 0; i < buffer.size(); ++i) {
    const uint64_t bits = dtypes::load_bits(buffer.dtype(), buffer.data() + i * width);
    values.push_back(static_cast<int64_t>(
        is_signed(buffer.dtype()) ? bits : std::min<uint64_t>(bits, INT64_MAX)));
  }
  return values;
}

/// Where a window starts once it is clamped to start no later than `last`, if that is known.
std::optional<Dim> clamped(int64_t index, Dim last) {
  if (index <= 0) return 0;
  if (last.is_static()) return std::min(index, last.value());
  return Dim(index) <= last ? std::optional<Dim>(index) : std::nullopt;
}

std::optional<Shape> knownStarts(mlir::ValueRange starts, ShapeRef shape, ShapeRef window) {
  Shape known;
  for (auto [start, size, length] : llvm::zip(starts, shape, window)) {
    const auto index = size == length ? ir::Axes{0} : knownIndices(start);
    const std::optional<Dim> place = index ? clamped(index->front(), size - length) : std::nullopt;
    if (!place) return std::nullopt;
    known.push_back(*place);
  }
  return known;
}

Value sliceAt(Builder& builder, Value input, ShapeRef starts, ShapeRef sizes) {
  Shape limits;
  for (auto [start, size] : llvm::zip(starts, sizes)) limits.push_back(start + size);
  return builder.slice(input, starts, limits);
}

Value rewrite(Builder& builder, ir::DynamicSliceOp op) {
  const Value input = op.getInput();
  if (auto starts = knownStarts(op.getStarts(), shapeOf(input), shapeOf(op)))
    return sliceAt(builder, input, *starts, shapeOf(op));
  if (auto update = input.getDefiningOp<ir::DynamicUpdateSliceOp>();
      update && update.getUpdate().getType() == op.getType() &&
      llvm::equal(update.getStarts(), op.getStarts()))
    return update.getUpdate();
  if (auto splat = input.getDefiningOp<ir::BroadcastOp>(); splat && splat.getAxes().empty())
    return builder.broadcast(splat.getInput(), shapeOf(op), {});
  return {};
}

Value rewrite(Builder& /*builder*/, ir::DynamicUpdateSliceOp op) {
  return op.getUpdate().getType() == op.getType() ? op.getUpdate() : Value();
}

/// Reads what updates at known indices wrote, or what they left alone. It passes over all of them
/// or none: stopping between two would keep the array of that moment alive, and force a copy.
Value rewrite(Builder& builder, ir::SliceOp op) {
  constexpr int mostUpdates = 32;
  Value array = op.getInput();
  for (int passed = 0; passed < mostUpdates; ++passed) {
    auto update = array.getDefiningOp<ir::DynamicUpdateSliceOp>();
    const ShapeRef window = update ? shapeOf(update.getUpdate()) : ShapeRef();
    const std::optional<Shape> offsets =
        update ? knownStarts(update.getStarts(), shapeOf(update), window) : std::nullopt;
    if (!offsets)
      return passed > 0 ? builder.slice(array, op.getStarts(), op.getLimits(), op.getStrides())
                        : Value();
    Shape starts;
    Shape limits;
    bool inside = true, apart = false;
    for (auto [start, limit, offset, size] :
         llvm::zip(op.getStarts(), op.getLimits(), *offsets, window)) {
      apart |= limit <= offset || start >= offset + size;
      inside &= start >= offset && limit <= offset + size;
      starts.push_back(start - offset);
      limits.push_back(limit - offset);
    }
    // A read of the older array from inside a later branch or loop would force the update to copy
    // it.
    if (apart && update->getBlock() != op->getBlock()) return {};
    if (!apart)
      return inside ? builder.slice(update.getUpdate(), starts, limits, op.getStrides()) : Value();
    array = update.getInput();
  }
  return {};
}

bool placesOneWindow(Value indices) { return element_count(shapeOf(indices).drop_back()) == 1; }

/// A gather of evenly spaced single elements along one axis.
Value gatherProgression(Builder& builder, ir::GatherOp op, ir::AxesRef indices, ShapeRef window) {
  const ir::IndexingAttr indexing = op.getIndexing();
  if (shapeOf(op.getIndices()).size() != 2 || indexing.getIndexed().size() != 1 ||
      indexing.getCollapsed() != indexing.getIndexed() || indices.size() < 2)
    return {};
  const int64_t axis = indexing.getIndexed()[0];
  const auto [low, high] = std::ranges::minmax(indices);
  if (low < 0 || low == high || !(Dim(high) < shapeOf(op.getInput())[axis])) return {};
  const int64_t step = indices[1] - indices[0];
  for (size_t i = 1; i < indices.size(); ++i)
    if (indices[i] - indices[i - 1] != step) return {};

  Shape starts(window.size());
  Shape limits = window;
  ir::Axes strides(window.size(), 1);
  starts[axis] = low;
  limits[axis] = high + 1;
  strides[axis] = std::abs(step);
  Value result = builder.slice(op.getInput(), starts, limits, strides);
  if (step < 0) result = builder.reverse(result, {axis});
  return builder.moveAxis(result, axis,
                          ir::otherAxes(op.getType().getRank(), indexing.getWindow())[0]);
}

Value rewrite(Builder& builder, ir::GatherOp op) {
  const ir::IndexingAttr indexing = op.getIndexing();
  const ShapeRef shape = shapeOf(op.getInput());
  if (!indexing.getOperandBatch().empty() || isEmpty(op.getInput())) return {};
  const std::optional<ir::Axes> indices = knownIndices(op.getIndices());
  if (!indices) return {};
  const Shape window = ir::sliceSizesOf(indexing, static_cast<int64_t>(shape.size()), shapeOf(op));
  if (!placesOneWindow(op.getIndices())) return gatherProgression(builder, op, *indices, window);

  Shape starts(shape.size());
  for (auto [index, axis] : llvm::zip(*indices, indexing.getIndexed())) {
    const std::optional<Dim> start = clamped(index, shape[axis] - window[axis]);
    if (!start) return {};
    starts[axis] = *start;
  }
  return builder.reshape(sliceAt(builder, op.getInput(), starts, window), shapeOf(op));
}

Value rewrite(Builder& builder, ir::ScatterOp op) {
  const ir::IndexingAttr indexing = op.getIndexing();
  const ShapeRef shape = shapeOf(op);
  const ir::Combiner combiner = op.getCombiner();
  if (!indexing.getOperandBatch().empty() || !placesOneWindow(op.getIndices()) ||
      (combiner != ir::Combiner::set && combiner != ir::Combiner::add))
    return {};
  const std::optional<ir::Axes> indices = knownIndices(op.getIndices());
  if (!indices) return {};
  const Shape window = ir::sliceSizesOf(indexing, op.getType().getRank(), shapeOf(op.getUpdates()));

  Shape starts(shape.size());
  for (auto [index, axis] : llvm::zip(*indices, indexing.getIndexed())) starts[axis] = index;
  ir::Values places;
  for (auto [start, size, length] : llvm::zip(starts, shape, window)) {
    if (start < 0 || start > size - length) return op.getInput();
    if (!(start <= size - length)) return {};
  }
  for (const Dim start : starts)
    places.push_back(builder.fullInteger(builder.arrayType(i64), start.value()));
  Value update = builder.reshape(op.getUpdates(), window);
  if (combiner != ir::Combiner::set)
    update = builder.combine(combiner, sliceAt(builder, op.getInput(), starts, window), update);
  return builder.dynamicUpdateSlice(op.getInput(), update, places);
}

} // namespace

Value simplifyIndexing(Builder& builder, Operation* op) {
  return ir::dispatchFor<Value>(
      op, [&](auto typed) -> decltype(rewrite(builder, typed)) { return rewrite(builder, typed); });
}

} // namespace top::transforms

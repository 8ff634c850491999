// The type rules of the ops that index by data.
#include "dialect/inference.h"

namespace top::ir {

using enum ErrorKind;

Indexing Indexing::of(IndexingAttr attr) {
  return {.window = Axes(attr.getWindow()),
          .collapsed = Axes(attr.getCollapsed()),
          .operandBatch = Axes(attr.getOperandBatch()),
          .indexBatch = Axes(attr.getIndexBatch()),
          .indexed = Axes(attr.getIndexed())};
}

Shape sliceSizesOf(IndexingAttr indexing, int64_t inputRank, ShapeRef windowsShape) {
  Shape sizes(inputRank, 1);
  const Axes kept = otherAxes(inputRank, indexing.getCollapsed(), indexing.getOperandBatch());
  for (auto [axis, window] : llvm::zip(kept, indexing.getWindow()))
    sizes[axis] = windowsShape[window];
  return sizes;
}

ArrayType Inference::dynamicSlice(ArrayType input, Types starts, ShapeRef sizes) {
  expectOnePerAxis("starts", starts.size(), input);
  expectOnePerAxis("sizes", sizes.size(), input);
  for (const mlir::Type start : starts) {
    if (array(start).getRank() != 0)
      reject(rank_mismatch, "a start must be a scalar, but got {}", start);
    if (!is_integer(array(start).getDtype()))
      reject(dtype_mismatch, "a start must be an integer, but got {}", start);
  }
  for (auto [size, room] : llvm::zip(sizes, input.getShape()))
    if (!mayBeOrdered(size, room))
      reject(shape_mismatch, "a window of {} does not fit in {}", sizes, input);
  return shaped(input, sizes);
}

ArrayType Inference::dynamicUpdateSlice(ArrayType input, ArrayType update, Types starts) {
  expectSameDtype(input, update);
  if (input.getRank() != update.getRank())
    reject(rank_mismatch, "{} and {} differ in rank", input, update);
  dynamicSlice(input, starts, update.getShape());
  return input;
}

void Inference::expectWindowAxes(ArrayType input, IndexingAttr indexing) const {
  expectAscending("window axes", indexing.getWindow());
  for (const AxesRef others : {indexing.getCollapsed(), indexing.getIndexed()}) {
    Axes axes(others);
    llvm::append_range(axes, indexing.getOperandBatch());
    expectAxes(axes, input);
  }
  expectOnePerAxis("window, collapsed and batch axes",
                   indexing.getWindow().size() + indexing.getCollapsed().size() +
                       indexing.getOperandBatch().size(),
                   input);
}

Shape Inference::sliceSizes(ArrayType input, IndexingAttr indexing, ArrayType windows) const {
  expectWindowAxes(input, indexing);
  expectAxes(indexing.getWindow(), windows);
  return sliceSizesOf(indexing, input.getRank(), windows.getShape());
}

Shape Inference::windowsShape(ArrayType input, ArrayType indices, IndexingAttr indexing,
                              ShapeRef sliceSizes) {
  expectWindowAxes(input, indexing);
  if (!is_integer(indices.getDtype()))
    reject(dtype_mismatch, "indices must be integers, but got {}", indices);
  if (indices.getRank() == 0 || indices.getShape().back() != indexing.getIndexed().size())
    reject(shape_mismatch, "indices into axes {} need a last axis of {}, but got {}",
           indexing.getIndexed(), indexing.getIndexed().size(), indices);
  const ShapeRef places = indices.getShape().drop_back();

  if (indexing.getIndexBatch().size() != indexing.getOperandBatch().size())
    reject(invalid_argument, "batch axes {} and {} do not pair up", indexing.getOperandBatch(),
           indexing.getIndexBatch());
  expectAxes(indexing.getIndexBatch(), indices.withShape(places));
  for (auto [own, other] : llvm::zip(indexing.getOperandBatch(), indexing.getIndexBatch()))
    if (input.getShape()[own] != places[other])
      reject(shape_mismatch, "cannot batch {} with {}: {} != {}", input, indices,
             input.getShape()[own], places[other]);

  const AxesRef window = indexing.getWindow();
  Shape shape(places.size() + window.size());
  const auto rank = static_cast<int64_t>(shape.size());
  if (!window.empty() && (window.front() < 0 || window.back() >= rank))
    reject(invalid_argument, "window axes {} are out of range for rank {}", window, rank);
  const Axes kept = otherAxes(input.getRank(), indexing.getCollapsed(), indexing.getOperandBatch());
  for (auto [axis, target] : llvm::zip(kept, window)) {
    if (!mayBeOrdered(sliceSizes[axis], input.getShape()[axis]))
      reject(shape_mismatch, "a window of {} does not fit in {}", sliceSizes, input);
    shape[target] = sliceSizes[axis];
  }
  const Axes placeAxes = otherAxes(rank, window);
  for (auto [size, target] : llvm::zip(places, placeAxes)) shape[target] = size;
  return shape;
}

ArrayType Inference::gather(ArrayType input, ArrayType indices, IndexingAttr indexing,
                            ShapeRef sliceSizes) {
  expectOnePerAxis("slice sizes", sliceSizes.size(), input);
  const ArrayType result = shaped(input, windowsShape(input, indices, indexing, sliceSizes));
  for (const AxesRef dropped : {indexing.getCollapsed(), indexing.getOperandBatch()})
    for (const int64_t axis : dropped)
      if (sliceSizes[axis] > 1)
        reject(invalid_argument, "a window of {} cannot lose axis {}", sliceSizes, axis);
  for (const int64_t axis : indexing.getCollapsed())
    if (!mayBeOrdered(Dim::min(1, result.getNumElements()), input.getShape()[axis]))
      reject(shape_mismatch, "cannot take an element from the empty axis {} of {}", axis, input);
  return result;
}

ArrayType Inference::scatter(ArrayType input, ArrayType indices, ArrayType updates,
                             IndexingAttr indexing) {
  const Shape shape = windowsShape(input, indices, indexing, sliceSizes(input, indexing, updates));
  expectType("the update", updates, input.withShape(shape));
  return input;
}

} // namespace top::ir

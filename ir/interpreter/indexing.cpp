// The ops that index by data.
#include "interpreter/kernels.h"
#include "interpreter/numbers.h"
#include "interpreter/pointwise.h"

namespace top::ir::interpreter {
namespace {

/// Unsigned indices beyond the signed range stay too large.
Positions readIndices(const Buffer& indices) {
  const Integer most = is_signed(indices.dtype()) ? UINT64_MAX : INT64_MAX;
  Positions values;
  for (const Integer index : widen<Integer>(indices))
    values.push_back(static_cast<int64_t>(std::min(index, most)));
  return values;
}

View clampedWindow(const Shape& shape, std::span<const Buffer> starts, const Shape& window) {
  View view = View::of(shape);
  for (auto [axis, start, size] : llvm::enumerate(starts, window)) {
    const int64_t room = view.sizes[axis] - size.value();
    view.restrict(static_cast<int64_t>(axis), std::clamp<int64_t>(readIndices(start)[0], 0, room),
                  size.value());
  }
  return view;
}

/// Which element of the input goes with which of the windows: a gather's result, or a scatter's
/// updates. The pairs are in the order that a scatter applies them.
struct Pairing {
  Positions inInput, inWindows;
};

enum class Misfit : uint8_t { clamp, drop };

Pairing pairUp(IndexingAttr indexing, const Shape& inputShape, const Buffer& indices,
               const Shape& windowsShape, Misfit misfit) {
  if (element_count(windowsShape) == 0) return {};
  const View input = View::of(inputShape);
  const View windows = View::of(windowsShape);
  const Axes extents =
      sizesOf(sliceSizesOf(indexing, static_cast<int64_t>(inputShape.size()), windowsShape));

  View window = input;
  window.sizes = extents;
  const Positions withinInput = window.positions();
  const Positions withinWindows = windows.only(indexing.getWindow()).positions();

  View places = windows.without(indexing.getWindow());
  const Positions placeInWindows = places.positions();
  // Along a batching axis, a window starts at its own position in the indices' batch.
  llvm::fill(places.strides, 0);
  for (auto [own, other] : llvm::zip(indexing.getOperandBatch(), indexing.getIndexBatch()))
    places.strides[other] = input.strides[own];
  const Positions placeInInput = places.positions();

  const Positions values = readIndices(indices);
  const AxesRef indexed = indexing.getIndexed();
  const bool empty = llvm::is_contained(input.sizes, 0);
  Pairing pairing;
  for (size_t place = 0; place < placeInInput.size(); ++place) {
    int64_t start = placeInInput[place];
    bool fits = !empty;
    for (auto [k, axis] : llvm::enumerate(indexed)) {
      const int64_t wanted = values[(place * indexed.size()) + k];
      const int64_t allowed =
          std::max<int64_t>(0, std::min(wanted, input.sizes[axis] - extents[axis]));
      fits = fits && (allowed == wanted || misfit == Misfit::clamp);
      start += allowed * input.strides[axis];
    }
    for (size_t i = 0; fits && i < withinInput.size(); ++i) {
      pairing.inInput.push_back(start + withinInput[i]);
      pairing.inWindows.push_back(placeInWindows[place] + withinWindows[i]);
    }
  }
  return pairing;
}

Buffer duplicate(const Buffer& buffer) { return Buffer::copy_of(buffer.spec(), buffer.data()); }

} // namespace

Buffer run(DynamicSliceOp, const Call& call) {
  const Buffer& input = call.operands[0];
  return collect(input, clampedWindow(input.shape(), call.operands.subspan(1), call.result.shape),
                 call.result);
}

Buffer run(DynamicUpdateSliceOp, const Call& call) {
  const Buffer& update = call.operands[1];
  Buffer result = duplicate(call.operands[0]);
  copy(update, View::of(update.shape()), result,
       clampedWindow(result.shape(), call.operands.subspan(2), update.shape()));
  return result;
}

Buffer run(GatherOp op, const Call& call) {
  const Buffer& input = call.operands[0];
  Buffer result = Buffer::allocate(call.result);
  const Pairing pairing =
      pairUp(op.getIndexing(), input.shape(), call.operands[1], result.shape(), Misfit::clamp);
  copyEach(input, pairing.inInput, result, pairing.inWindows);
  return result;
}

Buffer run(ScatterOp op, const Call& call) {
  const Buffer& input = call.operands[0];
  const Buffer& updates = call.operands[2];
  const Pairing pairing =
      pairUp(op.getIndexing(), input.shape(), call.operands[1], updates.shape(), Misfit::drop);
  if (op.getCombiner() != Combiner::set)
    return combineInto(input, pairing.inInput, op.getCombiner(), updates, pairing.inWindows);
  Buffer result = duplicate(input);
  copyEach(updates, pairing.inWindows, result, pairing.inInput);
  return result;
}

Buffers run(ScatterWithOp op, const Call& call) {
  const size_t count = op->getNumResults();
  const std::span<const Buffer> updates = call.operands.last(count);
  Buffers results;
  for (const Buffer& input : call.operands.first(count)) results.push_back(duplicate(input));
  const Pairing pairing = pairUp(op.getIndexing(), call.result.shape, call.operands[count],
                                 updates[0].shape(), Misfit::drop);
  ScalarBody body(op.getBody(), call.bindings);
  for (auto [target, source] : llvm::zip(pairing.inInput, pairing.inWindows)) {
    for (size_t k = 0; k < count; ++k) {
      body.setArgument(k, results[k], target);
      body.setArgument(count + k, updates[k], source);
    }
    body.run();
    for (size_t k = 0; k < count; ++k) body.getResult(k, results[k], target);
  }
  return results;
}

} // namespace top::ir::interpreter

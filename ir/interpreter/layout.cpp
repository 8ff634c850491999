// The ops that only move elements, or make them from nothing.
#include "interpreter/kernels.h"
#include "interpreter/numbers.h"

namespace top::ir::interpreter {
namespace {

Buffer spread(const Buffer& input, AxesRef axes, const Spec& result) {
  const View own = View::of(input.shape());
  View view{.sizes = sizesOf(result.shape), .strides = Axes(result.rank(), 0)};
  for (auto [axis, size, stride] : llvm::zip(axes, own.sizes, own.strides))
    if (size != 1) view.strides[axis] = stride;
  return collect(input, view, result);
}

} // namespace

Buffer run(IotaOp op, const Call& call) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  const Dim count = call.result.shape[axis];
  const Buffer line = withNumber(call.result.dtype, [&]<class Number>(Number) {
    std::vector<Number> indices(count.value());
    for (size_t i = 0; i < indices.size(); ++i) indices[i] = static_cast<Number>(i);
    return narrow({call.result.dtype, {count}}, indices);
  });
  return spread(line, axis, call.result);
}

Buffer run(SizeOp op, const Call& call) {
  const int64_t value = call.bindings.evaluate(op.getValue());
  return Buffer::copy_of(call.result, &value);
}

Buffer run(BarrierOp, const Call& call) { return call.operands[0]; }
Buffer run(DistributeOp, const Call& call) { return call.operands[0]; }

Buffer run(BroadcastOp op, const Call& call) {
  if (op.getAxes().empty()) return filled(call.result, call.operands[0]);
  return spread(call.operands[0], op.getAxes(), call.result);
}

Buffer run(ReshapeOp, const Call& call) {
  return Buffer::copy_of(call.result, call.operands[0].data());
}

Buffer run(TransposeOp op, const Call& call) {
  const Buffer& input = call.operands[0];
  return collect(input, View::of(input.shape()).only(op.getPermutation()), call.result);
}

Buffer run(ReverseOp op, const Call& call) {
  View view = View::of(call.result.shape);
  for (const int64_t axis : op.getAxes())
    view.restrict(axis, view.sizes[axis] - 1, view.sizes[axis], -1);
  return collect(call.operands[0], view, call.result);
}

Buffer run(SliceOp op, const Call& call) {
  View view = View::of(call.operands[0].shape());
  for (auto [axis, start, stride] : llvm::enumerate(op.getStarts(), op.getStrides()))
    view.restrict(static_cast<int64_t>(axis), call.bindings.evaluate(start),
                  call.result.shape[axis].value(), stride);
  return collect(call.operands[0], view, call.result);
}

Buffer run(PadOp op, const Call& call) {
  View from = View::of(call.operands[0].shape());
  View to = View::of(call.result.shape);
  for (const int64_t axis : llvm::seq(op.getType().getRank())) {
    // Element i lands at low + i * step, if that is inside the result.
    const int64_t low = call.bindings.evaluate(op.getLow()[axis]);
    const int64_t step = op.getInterior()[axis] + 1;
    const int64_t first = std::max<int64_t>(0, llvm::divideCeilSigned(-low, step));
    const int64_t end =
        std::min(from.sizes[axis], llvm::divideCeilSigned(to.sizes[axis] - low, step));
    const int64_t count = std::max<int64_t>(0, end - first);
    from.restrict(axis, first, count);
    to.restrict(axis, low + (first * step), count, step);
  }
  Buffer result = filled(call.result, call.operands[1]);
  copy(call.operands[0], from, result, to);
  return result;
}

Buffer run(ConcatenateOp op, const Call& call) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  Buffer result = Buffer::allocate(call.result);
  int64_t offset = 0;
  for (const Buffer& input : call.operands) {
    const View from = View::of(input.shape());
    View to = View::of(call.result.shape);
    to.restrict(axis, offset, from.sizes[axis]);
    copy(input, from, result, to);
    offset += from.sizes[axis];
  }
  return result;
}

Buffer run(WindowsOp op, const Call& call) {
  const Buffer& input = call.operands[0];
  const View view = View::of(input.shape())
                        .windows(sizesOf(call.result.shape), op.getStrides(), op.getDilations());
  return collect(input, view, call.result);
}

} // namespace top::ir::interpreter

// How each `DecomposableOp` is written with other ops.
#include <top/ir/builder.h>

namespace top::ir {

Values DiagonalSylvesterOp::decompose(Builder& builder) {
  return {builder(getRhs()) * builder(getScale())};
}

Values DistributeOp::decompose(Builder& /*builder*/) { return {getInput()}; }

// Kernels do not finish a sort of which only a short slice is read.
Values TopKOp::decompose(Builder& builder) {
  const Val input = builder(getInput());
  const auto axis = static_cast<int64_t>(getAxis());
  const DType narrowest = input.shape()[axis] <= std::numeric_limits<int32_t>::max() ? i32 : i64;
  const Values arrays{input, builder.iota(narrowest, input.shape(), axis)};
  Values sorted = builder.sort(arrays, axis, [&](mlir::ValueRange pair) -> Values {
    const Val a = builder(pair[0]), b = builder(pair[1]);
    if (!getTotalOrder() || !is_floating(a.dtype())) return {precedes(b, a)};
    const Val first = totalOrderKey(a);
    return {first > totalOrderKey(b)};
  });
  for (mlir::Value& each : sorted) each = builder.sliceAxis(each, axis, 0, getK());
  return {sorted[0], builder.convert(sorted[1], i64)};
}

} // namespace top::ir

// The forms of a convolution. Most are one product of the input's windows with the kernel.
#include "expand/composites.h"
#include "kernel/elements.h"
#include "kernel/kernel.h"

#include <top/ir/constants.h>

namespace top::codegen {
namespace {

using ir::Axes;
using ir::Builder;
using ir::Val;

/// The axes of the input before those of space: the group and the batch.
constexpr int64_t leadingAxes = 2;
/// With fewer groups, vectors run better along space.
constexpr double fewestChannels = 8;
/// Each phase is a convolution to compile.
constexpr int64_t mostPhases = 16;

/// Whether `array` is made element by element from a product, whose layout is the compiler's
/// choice.
bool followsProduct(mlir::Value array) {
  constexpr size_t mostOps = 32;
  llvm::SmallSetVector<mlir::Value, 8> sources;
  sources.insert(array);
  for (size_t next = 0; next < std::min(sources.size(), mostOps); ++next) {
    mlir::Operation* op = sources[next].getDefiningOp();
    if (llvm::isa_and_present<ir::DotOp, ir::ConvolutionOp>(op)) return true;
    if (ir::has<ir::trait::Fusible>(op)) sources.insert_range(op->getOperands());
  }
  return false;
}

/// Vectors run along the channels, unless that takes a transpose and rows are long enough to fill
/// them.
bool suitsChannelsLast(ir::ConvolutionOp op) {
  constexpr double longRow = 16;
  mlir::Value input = op.getInput();
  if (auto pad = input.getDefiningOp<ir::PadOp>()) input = pad.getInput();
  const ir::ShapeRef shape = op.getType().getShape();
  return estimate(shape.front()) >= fewestChannels &&
         (distancesOf(input).front() == 1 || estimate(shape.drop_back().back()) < longRow ||
          followsProduct(input));
}

/// With one input and one output in each group, there is no matrix to multiply. The groups go last,
/// where the layers around have their channels, and fill the vectors.
Val depthwise(Builder& b, ir::ConvolutionOp op) {
  const Val input = b(op.getInput()), kernel = b(op.getKernel());
  const ir::ShapeRef window = kernel.shape().drop_front().drop_back(2);
  const auto spatial = std::ssize(window), rank = spatial + 2;
  const auto groupsLast = [&](Val x, size_t units) {
    return b.moveAxis(b.reshape(x, x.shape().drop_back(units)), 0, x.rank() - 1 - units);
  };
  const auto inSpace = [](auto values) {
    auto all = llvm::to_vector(values);
    all.insert(all.begin(), 1);
    all.push_back(1);
    return all;
  };
  Val channelsLast = groupsLast(input, 1);
  // The padded array is the one in memory, so it must have the channels last too.
  if (auto pad = input.getDefiningOp<ir::PadOp>();
      pad && pad.getInput().getType().getShape().back() == 1) {
    const auto rotated = [](auto values) {
      auto all = llvm::to_vector(values.drop_front().drop_back());
      all.push_back(values.front());
      return all;
    };
    if (pad.getLow().back() == 0)
      channelsLast = b.pad(groupsLast(b(pad.getInput()), 1), pad.getFill(), rotated(pad.getLow()),
                           rotated(pad.getHigh()), rotated(pad.getInterior()));
  }
  const Val windows = b.windows(channelsLast, inSpace(window), inSpace(op.getStrides()),
                                inSpace(op.getDilations()));
  auto places = llvm::to_vector<4>(llvm::seq(rank + 1, rank + 1 + spatial));
  places.push_back(rank - 1);
  // Without the barrier, every window would read the kernel through its transpose.
  const Val terms =
      windows * b.broadcast(b.barrier(groupsLast(kernel, 2)), windows.shape(), places);
  const Val sums = b.reduce(ir::Combiner::add, terms, llvm::to_vector(llvm::seq(rank, 2 * rank)));
  if (auto sum = sums.getDefiningOp<ir::ReduceOp>())
    sum->setAttr(contractionAttribute, b.getUnitAttr());
  return b.reshape(b.moveAxis(sums, rank - 1, 0), op.getType().getShape());
}

/// The pad that spreads the input of a transposed convolution, if its zeros can be skipped.
ir::PadOp spreadingOf(ir::ConvolutionOp op) {
  auto pad = op.getInput().getDefiningOp<ir::PadOp>();
  if (!pad || ir::splatValue(pad.getFill()) != 0.0) return {};
  const ir::ShapeRef window = op.getKernel().getType().getShape().drop_front().drop_back(2);
  int64_t phases = 1;
  for (auto [axis, gap] : llvm::enumerate(pad.getInterior())) {
    if (gap == 0) continue;
    const int64_t along = static_cast<int64_t>(axis) - leadingAxes;
    if (along < 0 || along >= std::ssize(window) || gap >= mostPhases ||
        op.getStrides()[along] != 1 || op.getDilations()[along] != 1 ||
        !pad.getLow()[axis].is_static() || !window[along].is_static() ||
        !op.getType().getShape()[axis].is_static() || (phases *= gap + 1) > mostPhases)
      return {};
  }
  return phases > 1 ? pad : nullptr;
}

/// Where the input has a value at every s-th place, result `s q + r` meets only every s-th element
/// of the kernel. So each phase r is a plain convolution with a part of the kernel.
Val inPhases(Builder& b, ir::ConvolutionOp op, ir::PadOp pad) {
  const Val input = b(pad.getInput());
  const ir::ShapeRef whole = op.getType().getShape();
  const Index periods =
      llvm::map_to_vector<4>(pad.getInterior(), [](int64_t gap) { return Dim(gap + 1); });
  Shape each;
  for (auto [size, period] : llvm::zip_equal(whole, periods))
    each.push_back(Dim::ceil_div(size, period));
  // The phases are stacked just outside the channels, which keeps the stores contiguous.
  Shape stackable = each;
  stackable.insert(stackable.end() - 1, 1);

  // One padded input serves all phases. Phase 0 starts earliest, and none starts more than 1 later.
  Shape low = pad.getLow().vec(), high = pad.getHigh().vec();
  for (auto [axis, period] : llvm::enumerate(periods)) {
    if (period == 1) continue;
    const Dim taps = Dim::ceil_div(op.getKernel().getType().getShape()[axis - 1], period);
    low[axis] = low[axis] / period;
    high[axis] = each[axis] + taps - low[axis] - input.shape()[axis];
  }
  const Val padded = b.pad(input, pad.getFill(), low, high);

  ir::Values phases;
  for (const int64_t number : llvm::seq(product(periods).value())) {
    Val kernel = b(op.getKernel()), part = padded;
    for (auto [axis, phase, period] : llvm::enumerate(delinearize(number, periods), periods)) {
      if (period == 1) continue;
      const Dim shift = pad.getLow()[axis] - phase, size = kernel.shape()[axis - 1];
      kernel = b.sliceAxis(kernel, axis - 1, Dim::min(shift % period, size), size, period.value());
      const Dim start = low[axis] - shift / period;
      part = b.sliceAxis(part, axis, start, start + each[axis] + kernel.shape()[axis - 1] - 1);
    }
    const Val result = kernel.type().getNumElements() == 0
                           ? b.zeros(op.getType().withShape(each))
                           : b.convolution(part, kernel, op.getStrides(), op.getDilations());
    phases.push_back(b.reshape(result, stackable));
  }

  const auto rank = std::ssize(whole);
  Shape stacked(each.begin(), each.end() - 1), joined;
  Axes order;
  for (const int64_t axis : llvm::seq(rank - 1)) {
    stacked.push_back(periods[axis]);
    order.append({axis, rank - 1 + axis});
    joined.push_back(each[axis] * periods[axis]);
  }
  order.push_back(std::ssize(stacked));
  stacked.push_back(whole.back());
  joined.push_back(whole.back());
  const Val all = b.transpose(b.reshape(b.concatenate(phases, rank - 1), stacked), order);
  return b.slice(b.reshape(all, joined), Shape(rank), whole);
}

} // namespace

Val expandConvolution(Builder& builder, ir::ConvolutionOp op) {
  if (const ir::PadOp pad = spreadingOf(op)) return inPhases(builder, op, pad);
  const ir::ShapeRef kernel = op.getKernel().getType().getShape();
  // A narrow product would be rounded before it is added.
  if (product(kernel.take_back(2)) == 1 && suitsChannelsLast(op) &&
      !dtypes::is_narrow(op.getType().getDtype()))
    return depthwise(builder, op);
  return ir::convolutionAsDot(builder, op);
}

} // namespace top::codegen

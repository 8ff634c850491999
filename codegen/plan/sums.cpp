#include "plan/sums.h"

#include "cpu/schedule/tiling.h"
#include "kernel/kernel.h"

namespace top::codegen {
namespace {

using ir::AxesRef;
using ir::Builder;
using ir::Combiner;
using ir::Val;

/// The most terms that one `f32` accumulator takes.
constexpr int64_t longestSum = 512;
/// The terms of a block, where a sum is made of shorter ones.
constexpr int64_t blockTerms = 128;

bool wouldDrift(Val input, Combiner combiner, AxesRef axes, int64_t longest) {
  return combiner == Combiner::add && input.dtype() == f32 &&
         !(product(pick(input.shape(), axes)) <= longest);
}

/// The last axis as rows of `size` elements, of which the last is filled up.
Val cutUp(Val input, Combiner combiner, int64_t size) {
  Builder& builder = input.builder();
  Shape shape = input.shape(), low(input.rank()), high(input.rank());
  const Dim blocks = Dim::ceil_div(shape.back(), size);
  high.back() = blocks * size - shape.back();
  shape.back() = blocks;
  shape.emplace_back(size);
  return builder.reshape(builder.pad(input, builder.identity(combiner, input.dtype()), low, high),
                         shape);
}

/// Whether an axis of totals is worth cutting up again. A symbolic one is cut only once.
bool isStillLong(Val totals) {
  return totals.shape().back().is_static() && totals.shape().back() > longestSum;
}

Val sumOfSums(Val input) {
  Builder& builder = input.builder();
  const Val totals =
      builder.reduce(Combiner::add, cutUp(input, Combiner::add, blockTerms), input.rank());
  return isStillLong(totals) ? sumOfSums(totals)
                             : builder.reduce(Combiner::add, totals, input.rank() - 1);
}

/// Runs along the last axis in blocks, each of which is then combined with the total of those
/// before it.
Val runInBlocks(llvm::function_ref<Val()> makeInput, Combiner combiner, int64_t size, bool nests) {
  // The blocks' totals and the runs within them each compute the input anew, so that it is never
  // stored.
  const Val input = makeInput(), rows = cutUp(input, combiner, size);
  Builder& builder = input.builder();
  const int64_t axis = input.rank() - 1;
  const Val sums = builder.reduce(combiner, cutUp(makeInput(), combiner, size), axis + 1);
  const Val totals = nests && isStillLong(sums)
                         ? runInBlocks([&] { return sums; }, combiner, size, nests)
                         : builder.cumulative(combiner, sums, axis);
  Shape low(input.rank()), high(input.rank()), flat = input.shape();
  low.back() = 1;
  high.back() = -1;
  flat.back() = totals.shape().back() * size;
  const Val before =
      builder.broadcast(builder.pad(totals, builder.identity(combiner, input.dtype()), low, high),
                        rows.shape(), ir::otherAxes(input.rank(), {}));
  const Val all = builder.combine(combiner, before, builder.cumulative(combiner, rows, axis + 1));
  return builder.sliceAxis(builder.reshape(all, flat), axis, 0, input.shape().back());
}

} // namespace

Val withoutDrift(Builder& builder, ir::ReduceOp sum, const Machine& machine) {
  const Val input = builder(sum.getInput());
  const AxesRef axes = sum.getAxes();
  const bool inLanes = llvm::is_contained(axes, input.rank() - 1) && !machine.is32Bit;
  if (!wouldDrift(input, sum.getCombiner(), axes, inLanes ? longestRowSum : longestSum)) return {};
  if (machine.arithmetic.staysSingle) {
    ir::Axes order = ir::otherAxes(input.rank(), axes);
    llvm::append_range(order, axes);
    Shape shape = sum.getType().getShape().vec();
    shape.push_back(product(pick(input.shape(), axes)));
    return sumOfSums(builder.reshape(builder.transpose(input, order), shape));
  }
  const Val wide = builder.reduce(Combiner::add, builder.convert(input, f64), axes);
  if (inLanes && axes.size() == 1 && input.rank() > 1 && !input.shape().back().is_static())
    wide.getDefiningOp()->setAttr(mayBeShortAttribute, builder.getUnitAttr());
  return builder.convert(wide, f32);
}

Val runningWithoutDrift(Builder& builder, ir::CumulativeOp sum, const Machine& machine) {
  const Val input = builder(sum.getInput());
  const auto axis = static_cast<int64_t>(sum.getAxis());
  if (!wouldDrift(input, sum.getCombiner(), axis, longestSum)) return {};
  if (!machine.arithmetic.staysSingle)
    return builder.convert(
        builder.cumulative(Combiner::add, builder.convert(input, f64), axis, sum.getReverse()),
        f32);
  const auto inOrder = [&](Val x) { return sum.getReverse() ? builder.reverse(x, axis) : x; };
  const int64_t last = input.rank() - 1;
  const Val sums = runInBlocks([&] { return builder.moveAxis(inOrder(input), axis, last); },
                               Combiner::add, blockTerms, /*nests=*/true);
  return inOrder(builder.moveAxis(sums, last, axis));
}

Val inBlocks(Builder& builder, ir::CumulativeOp op, const Machine& machine) {
  const Val input = builder(op.getInput());
  const Combiner combiner = op.getCombiner();
  const Dim length = input.shape()[op.getAxis()];
  const bool isAssociative =
      combiner == Combiner::add || combiner == Combiner::max || combiner == Combiner::min;
  if (!isAssociative || !length.is_static() || length != input.type().getNumElements() ||
      length < 4 * machine.taskWork)
    return {};
  const int64_t size =
      cpu::evenSize(length, std::min<int64_t>(machine.l1Bytes / 8, length.value() / 2), 1);
  const DType dtype = combiner == Combiner::add && input.dtype() == f32 ? f64 : input.dtype();
  const auto inOrder = [&](Val x) { return op.getReverse() ? builder.reverse(x, 0) : x; };
  const auto flat = [&] { return builder.convert(inOrder(builder.reshape(input, length)), dtype); };
  const Val all =
      builder.convert(runInBlocks(flat, combiner, size, /*nests=*/false), input.dtype());
  return builder.reshape(inOrder(all), input.shape());
}

} // namespace top::codegen

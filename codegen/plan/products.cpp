#include "plan/products.h"

#include "kernel/elements.h"
#include "kernel/kernel.h"

#include <top/ir/sizes.h>

namespace top::codegen {
namespace {

using ir::Axes;
using ir::AxesRef;
using ir::Builder;
using ir::Combiner;
using ir::Val;

/// Packing pays only when each packed element is used this often.
constexpr double fewestRows = 4, shortestK = 4;

/// The dot that only `value` uses, through reshapes that add or drop axes of size 1.
ir::DotOp soleProducer(mlir::Value value) {
  if (auto reshape = value.getDefiningOp<ir::ReshapeOp>();
      reshape && value.hasOneUse() && longAxesOf(value) == longAxesOf(reshape.getInput()))
    value = reshape.getInput();
  return value.hasOneUse() ? value.getDefiningOp<ir::DotOp>() : nullptr;
}

/// The axis of the dot's result for each axis of `array`, which has the same long axes, or -1.
Axes axesInResult(mlir::Value array, ir::DotOp dot) {
  Axes axes;
  int64_t next = 0;
  for (const Dim size : ir::typeOf(array).getShape()) {
    while (size != 1 && dot.getType().getShape()[next] == 1) ++next;
    axes.push_back(size == 1 ? -1 : next++);
  }
  return axes;
}

} // namespace

ir::DotAxes axesOf(ir::DotOp dot) {
  return {Axes(dot.getLhsContracting()), Axes(dot.getRhsContracting()), Axes(dot.getLhsBatch()),
          Axes(dot.getRhsBatch())};
}

std::array<Axes, 2> operandAxes(ir::DotOp dot) {
  const ir::DotAxes axes = axesOf(dot);
  Axes left = axes.lhsBatch, right = axes.rhsBatch;
  left.append(
      ir::otherAxes(ir::typeOf(dot.getLhs()).getRank(), axes.lhsBatch, axes.lhsContracting));
  right.resize(left.size(), -1);
  right.append(
      ir::otherAxes(ir::typeOf(dot.getRhs()).getRank(), axes.rhsBatch, axes.rhsContracting));
  left.resize(right.size(), -1);
  return {left, right};
}

mlir::Value beforeViews(mlir::Value array) {
  while (ir::has<ir::trait::View>(array.getDefiningOp()))
    array = array.getDefiningOp()->getOperand(0);
  return array;
}

bool isSameInEachRun(mlir::Value operand, ir::DotOp dot) {
  mlir::Value source = beforeViews(operand);
  return source.getDefiningOp<ir::ConstantOp>() ||
         (llvm::isa<ir::ScanOp, ir::WhileOp>(dot->getParentOp()) &&
          source.getParentBlock() != dot->getBlock() && ir::DataSizes(*dot->getBlock()).empty());
}

Val asSumOfProducts(Builder& builder, ir::DotOp dot, const Machine& machine) {
  const Val lhs = builder(dot.getLhs()), rhs = builder(dot.getRhs());
  const Axes rows = ir::otherAxes(lhs.rank(), dot.getLhsBatch(), dot.getLhsContracting());
  const Axes columns = ir::otherAxes(rhs.rank(), dot.getRhsBatch(), dot.getRhsContracting());
  const Index kSizes = pick(lhs.shape(), dot.getLhsContracting());
  const double m = estimate(product(pick(lhs.shape(), rows))),
               n = estimate(product(pick(rhs.shape(), columns))), k = estimate(product(kSizes));
  if (!machine.is32Bit && std::min(m, n) >= fewestRows && k >= shortestK &&
      m * n * k >= estimate(machine.minProductWork))
    return {};

  // With few rows, their loop goes inside that of the columns, so that a right operand which
  // would fill half the cache as f32 is read only once.
  const double cachedElements = estimate(machine.l2Bytes / 2 / 4);
  if (m > 1 && m < fewestRows && n > m && n * k > cachedElements &&
      llvm::is_contained(dot.getRhsContracting(), rhs.rank() - 1)) {
    const Val swapped = builder.dot(rhs, lhs,
                                    {Axes(dot.getRhsContracting()), Axes(dot.getLhsContracting()),
                                     Axes(dot.getRhsBatch()), Axes(dot.getLhsBatch())});
    auto order = llvm::to_vector<4>(llvm::seq(swapped.rank()));
    std::rotate(order.begin() + std::ssize(dot.getLhsBatch()), order.end() - std::ssize(rows),
                order.end());
    const Val sums = asSumOfProducts(builder, swapped.getDefiningOp<ir::DotOp>(), machine);
    return builder.transpose(sums, order);
  }

  // K goes where the larger operand has it, so that tiles read that one in order.
  const Val larger = m >= n ? lhs : rhs;
  const AxesRef contracted = m >= n ? dot.getLhsContracting() : dot.getRhsContracting();
  const auto batch = static_cast<int64_t>(dot.getLhsBatch().size());
  int64_t firstK = dot.getType().getRank();
  if (!llvm::is_contained(contracted, larger.rank() - 1))
    firstK = batch + (m >= n && rows.size() == 1 && m > 16 * n ? 0 : std::ssize(rows));
  Shape shape = dot.getType().getShape().vec();
  shape.insert(shape.begin() + firstK, kSizes.begin(), kSizes.end());
  const auto summed = llvm::to_vector<4>(llvm::seq(firstK, firstK + std::ssize(kSizes)));
  const Axes kept = ir::otherAxes(std::ssize(shape), summed);

  const auto spread = [&](Val operand, AxesRef batchAxes, AxesRef free, int64_t firstFree,
                          AxesRef kAxes) {
    Axes places(operand.rank());
    for (auto [number, axis] : llvm::enumerate(batchAxes)) places[axis] = kept[number];
    for (auto [number, axis] : llvm::enumerate(free)) places[axis] = kept[firstFree + number];
    for (auto [number, axis] : llvm::enumerate(kAxes)) places[axis] = summed[number];
    return builder.broadcast(operand, shape, places);
  };
  const Val left = spread(lhs, dot.getLhsBatch(), rows, batch, dot.getLhsContracting());
  const Val right =
      spread(rhs, dot.getRhsBatch(), columns, batch + std::ssize(rows), dot.getRhsContracting());
  const Val sums = builder.reduce(Combiner::add, left * right, summed);
  if (auto op = sums.getDefiningOp<ir::ReduceOp>())
    op->setAttr(contractionAttribute, builder.getUnitAttr());
  return sums;
}

Val slicedOperands(Builder& builder, ir::SliceOp slice) {
  ir::DotOp dot = soleProducer(slice.getInput());
  if (!dot || dot->getBlock() != slice->getBlock() || slice.getType().getNumElements() == 0)
    return {};
  std::array operands{builder(dot.getLhs()), builder(dot.getRhs())};
  for (auto [axis, inResult] : llvm::enumerate(axesInResult(slice.getInput(), dot)))
    for (auto [operand, places] : llvm::zip(operands, operandAxes(dot)))
      if (inResult >= 0 && places[inResult] >= 0)
        operand = builder.sliceAxis(operand, places[inResult], slice.getStarts()[axis],
                                    slice.getLimits()[axis], slice.getStrides()[axis]);
  return builder.reshape(builder.dot(operands[0], operands[1], axesOf(dot)),
                         slice.getType().getShape());
}

Val reorderedRows(Builder& builder, ir::TransposeOp transpose) {
  ir::DotOp dot = soleProducer(transpose.getInput());
  if (!dot || dot->getBlock() != transpose->getBlock()) return {};
  const Axes inResult = axesInResult(transpose.getInput(), dot);
  Axes wanted;
  for (const int64_t axis : transpose.getPermutation())
    if (inResult[axis] >= 0) wanted.push_back(inResult[axis]);
  Axes present = wanted;
  llvm::sort(present);

  const auto [left, right] = operandAxes(dot);
  const auto isRow = [&](int64_t axis) { return right[axis] < 0; };
  auto permutation = llvm::to_vector<4>(llvm::seq(ir::typeOf(dot.getLhs()).getRank()));
  for (auto [from, to] : llvm::zip(wanted, present)) {
    if (from == to) continue;
    if (!isRow(from) || !isRow(to)) return {};
    permutation[left[to]] = left[from];
  }
  const Val lhs = builder.transpose(dot.getLhs(), permutation);
  return builder.reshape(builder.dot(lhs, dot.getRhs(), axesOf(dot)),
                         transpose.getType().getShape());
}

} // namespace top::codegen

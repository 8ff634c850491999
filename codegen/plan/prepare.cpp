#include "plan/prepare.h"

#include "expand/expand.h"
#include "kernel/index.h"

#include <top/ir/builder.h>
#include <top/transforms/transforms.h>

namespace top::codegen {
namespace {

using ir::Axes;
using ir::AxesRef;
using ir::Builder;
using ir::Combiner;
using ir::Val;

/// Packing pays only when each packed element is used this often, and there is this much to do.
constexpr double fewestRows = 4, fewestDepth = 4, fewestProducts = 2048;
/// The error of an f32 sum grows with its length. Along the last axis, lanes share that length.
constexpr int64_t longestSum = 512, longestRowSum = 4096;

Shape pick(ir::ShapeRef shape, AxesRef axes) {
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis]);
  return sizes;
}

/// Small products, and those of a matrix and a vector, fuse better as sums of products.
Val asSumOfProducts(Builder& builder, ir::DotOp dot) {
  const Val lhs = builder(dot.getLhs()), rhs = builder(dot.getRhs());
  const Axes rows = ir::otherAxes(lhs.rank(), dot.getLhsBatch(), dot.getLhsContracting());
  const Axes columns = ir::otherAxes(rhs.rank(), dot.getRhsBatch(), dot.getRhsContracting());
  const Shape depths = pick(lhs.shape(), dot.getLhsContracting());
  const double m = estimate(product(pick(lhs.shape(), rows))),
               n = estimate(product(pick(rhs.shape(), columns))), k = estimate(product(depths));
  if (std::min(m, n) >= fewestRows && k >= fewestDepth && m * n * k >= fewestProducts) return {};

  // The depth goes where the larger operand has it, so that tiles read that one in order.
  const Val larger = m >= n ? lhs : rhs;
  const AxesRef contracted = m >= n ? dot.getLhsContracting() : dot.getRhsContracting();
  const auto batch = static_cast<int64_t>(dot.getLhsBatch().size());
  int64_t firstDepth = dot.getType().getRank();
  if (!llvm::is_contained(contracted, larger.rank() - 1))
    firstDepth = batch + (m >= n && rows.size() == 1 && m > 16 * n ? 0 : std::ssize(rows));
  Shape shape = dot.getType().getShape().vec();
  shape.insert(shape.begin() + firstDepth, depths.begin(), depths.end());
  const auto summed = llvm::to_vector<4>(llvm::seq(firstDepth, firstDepth + std::ssize(depths)));
  const Axes kept = ir::otherAxes(std::ssize(shape), summed);

  const auto spread = [&](Val operand, AxesRef batchAxes, AxesRef free, int64_t firstFree,
                          AxesRef depthAxes) {
    Axes places(operand.rank());
    for (auto [number, axis] : llvm::enumerate(batchAxes)) places[axis] = kept[number];
    for (auto [number, axis] : llvm::enumerate(free)) places[axis] = kept[firstFree + number];
    for (auto [number, axis] : llvm::enumerate(depthAxes)) places[axis] = summed[number];
    return builder.broadcast(operand, shape, places);
  };
  const Val left = spread(lhs, dot.getLhsBatch(), rows, batch, dot.getLhsContracting());
  const Val right =
      spread(rhs, dot.getRhsBatch(), columns, batch + std::ssize(rows), dot.getRhsContracting());
  return builder.reduce(Combiner::add, left * right, summed);
}

bool wouldDrift(Val input, Combiner combiner, AxesRef axes, int64_t longest) {
  return combiner == Combiner::add && input.dtype() == f32 &&
         !(product(pick(input.shape(), axes)) <= longest);
}

Val widened(Builder& builder, ir::ReduceOp sum) {
  const Val input = builder(sum.getInput());
  const bool alongRows = llvm::is_contained(sum.getAxes(), input.rank() - 1);
  if (!wouldDrift(input, sum.getCombiner(), sum.getAxes(), alongRows ? longestRowSum : longestSum))
    return {};
  return builder.convert(builder.reduce(Combiner::add, builder.convert(input, f64), sum.getAxes()),
                         f32);
}

Val widened(Builder& builder, ir::CumulativeOp sum) {
  const Val input = builder(sum.getInput());
  const auto axis = static_cast<int64_t>(sum.getAxis());
  if (!wouldDrift(input, sum.getCombiner(), axis, longestSum)) return {};
  return builder.convert(
      builder.cumulative(Combiner::add, builder.convert(input, f64), axis, sum.getReverse()), f32);
}

/// Replaces each `Op` for which `rewrite` gives a value.
template <class Op>
void rewriteAll(mlir::func::FuncOp function, Val (*rewrite)(Builder&, Op)) {
  llvm::SmallVector<Op> ops;
  function.walk([&](Op op) { ops.push_back(op); });
  for (Op op : ops) {
    Builder builder(op.getLoc(), op);
    if (const Val value = rewrite(builder, op)) {
      op.replaceAllUsesWith(value);
      op.erase();
    }
  }
}

} // namespace

void chooseForms(mlir::func::FuncOp function) {
  rewriteAll<ir::DotOp>(function, asSumOfProducts);
  rewriteAll<ir::ReduceOp>(function, widened);
  rewriteAll<ir::CumulativeOp>(function, widened);
}

void prepare(mlir::ModuleOp module) {
  for (const mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>()) {
    expandComposites(function);
    splitComplex(function);
    widenHalves(function);
    transforms::simplify(function);
    chooseForms(function);
  }
}

} // namespace top::codegen

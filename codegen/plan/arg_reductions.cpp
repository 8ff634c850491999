#include "plan/arg_reductions.h"

#include "plan/sizes.h"

#include <top/ir/constants.h>

#include <limits>

namespace top::codegen {
namespace {

using ir::Combiner;
using ir::Elementwise;
using ir::Val;

/// The operands of the op that defines `value`, if it is a `kind`.
mlir::ValueRange operandsOf(mlir::Value value, Elementwise kind) {
  auto op = value.getDefiningOp<ir::ElementwiseOp>();
  return op && op.getKind() == kind ? mlir::ValueRange(op->getOperands()) : mlir::ValueRange();
}

bool is(mlir::Value value, Elementwise kind, std::initializer_list<mlir::Value> operands) {
  return llvm::equal(operandsOf(value, kind), operands);
}

/// Whether the body keeps the old pair when its value is `better`, or NaN, or equal and earlier.
bool keepsFirstBest(mlir::Block& body, Elementwise better) {
  const mlir::Value old = body.getArgument(0), oldAt = body.getArgument(1);
  const mlir::Value next = body.getArgument(2), nextAt = body.getArgument(3);
  const mlir::Operation::operand_range yielded = body.getTerminator()->getOperands();
  const mlir::ValueRange position = operandsOf(yielded[1], Elementwise::select);
  if (position.empty() || position[1] != oldAt || position[2] != nextAt) return false;
  const mlir::ValueRange reasons = operandsOf(position[0], Elementwise::or_);
  if (reasons.empty() || !is(yielded[0], Elementwise::select, {reasons[0], old, next}))
    return false;
  const mlir::ValueRange wins = operandsOf(reasons[0], Elementwise::or_);
  const mlir::ValueRange tie = operandsOf(reasons[1], Elementwise::and_);
  return !wins.empty() && !tie.empty() && is(wins[0], better, {old, next}) &&
         is(wins[1], Elementwise::ne, {old, old}) && is(tie[0], Elementwise::eq, {old, next}) &&
         is(tie[1], Elementwise::lt, {oldAt, nextAt});
}

} // namespace

Val asFirstPosition(ir::Builder& builder, ir::ReduceWithOp op) {
  if (op.getNumResults() != 2 || op.getAxes().size() != 1 || !op.getResult(0).use_empty())
    return {};
  const Val values = builder(op.getInputs()[0]);
  const int64_t axis = op.getAxes()[0];
  const Dim length = values.shape()[axis];
  auto positions = op.getInputs()[1].getDefiningOp<ir::IotaOp>();
  if (!positions || std::cmp_not_equal(positions.getAxis(), axis) || !is_floating(values.dtype()) ||
      length == 0 || !llvm::is_contained({i32, i64}, positions.getType().getDtype()) ||
      ir::splatValue(op.getInits()[1]) != 0)
    return {};

  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::optional<double> start = ir::splatValue(op.getInits()[0]);
  const bool largest = start == -infinity;
  if ((!largest && start != infinity) ||
      !keepsFirstBest(op.getBody().front(), largest ? Elementwise::gt : Elementwise::lt))
    return {};

  const Val best =
      builder.broadcast(builder.reduce(largest ? Combiner::max : Combiner::min, values, axis),
                        values.shape(), ir::otherAxes(values.rank(), axis));
  // Positions of 32 bits are twice as quick, and a call checks that a symbolic length fits them.
  constexpr int64_t longest = std::numeric_limits<int32_t>::max();
  const DType dtype = length > longest ? i64 : i32;
  if (dtype == i32 && !(length <= longest))
    ir::RequireOp::create(builder, Dim(longest), length)
        ->setAttr(neededByAttribute, builder.getStringAttr(largest ? "argmax" : "argmin"));
  const Val candidates = builder.select(eq(values, best) | ne(values, values),
                                        builder.iota(dtype, values.shape(), axis),
                                        builder.identity(Combiner::min, dtype));
  Val first = builder.reduce(Combiner::min, candidates, axis);
  // Of no elements at all, the fold gives its initial position.
  if (!(length >= 1))
    first = apply(Elementwise::min, first, builder.size(Dim::max(length - 1, 0), dtype));
  return builder.convert(first, positions.getType().getDtype());
}

} // namespace top::codegen

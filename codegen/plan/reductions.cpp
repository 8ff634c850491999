#include "plan/reductions.h"

#include "plan/choices.h"
#include "plan/sizes.h"

#include <top/ir/constants.h>

#include <mlir/IR/IRMapping.h>

#include <limits>

namespace top::codegen {
namespace {

using ir::Combiner;
using ir::Val;

/// The elements that one thread combines at each level of a tree.
constexpr int64_t radix = 16;

/// What the body does to operand `number`, if that is one of the combiners and involves no other.
std::optional<Combiner> ownCombiner(mlir::Block& body, unsigned number) {
  auto op = body.getTerminator()->getOperand(number).getDefiningOp<ir::ElementwiseOp>();
  const std::array<mlir::Value, 2> own{body.getArgument(number),
                                       body.getArgument(number + body.getNumArguments() / 2)};
  if (!op || !std::ranges::is_permutation(llvm::to_vector(op->getOperands()), own))
    return std::nullopt;
  for (const Combiner combiner :
       {Combiner::add, Combiner::mul, Combiner::max, Combiner::min, Combiner::all, Combiner::any})
    if (ir::elementwiseOf(combiner) == op.getKind()) return combiner;
  return std::nullopt;
}

/// The body, whose ops are all pointwise, on whole arrays.
ir::Values applyToArrays(ir::Builder& builder, mlir::Block& body, mlir::ValueRange old,
                         mlir::ValueRange next) {
  mlir::IRMapping mapping;
  mapping.map(body.getArguments().take_front(old.size()), old);
  mapping.map(body.getArguments().drop_front(old.size()), next);
  for (mlir::Operation& op : body.without_terminator()) {
    mlir::Value result = builder.clone(op, mapping)->getResult(0);
    result.setType(builder.arrayType(ir::typeOf(result).getDtype(), ir::typeOf(old[0]).getShape()));
  }
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](mlir::Value value) { return mapping.lookup(value); });
}

} // namespace

Val asFirstPosition(ir::Builder& builder, ir::ReduceWithOp op) {
  if (op.getNumResults() != 2 || op.getAxes().size() != 1 || !op.getResult(0).use_empty())
    return {};
  Val values = builder(op.getInputs()[0]);
  const int64_t axis = op.getAxes()[0];
  const Dim length = values.shape()[axis];
  auto positions = op.getInputs()[1].getDefiningOp<ir::IotaOp>();
  if (!positions || std::cmp_not_equal(positions.getAxis(), axis) || length == 0 ||
      !llvm::is_contained({i32, i64}, positions.getType().getDtype()) ||
      ir::splatValue(op.getInits()[1]) != 0)
    return {};

  const auto isBest = [&](Combiner combiner) {
    const Combiner ofTruths = combiner == Combiner::max ? Combiner::any : Combiner::all;
    const Val worst =
        builder.identity(values.dtype() == bool_ ? ofTruths : combiner, values.dtype());
    return choosesFirstBest(op.getBody().front(), combiner == Combiner::max) &&
           ir::splatValue(op.getInits()[0]) == ir::splatValue(worst);
  };
  const bool largest = isBest(Combiner::max);
  if (!largest && !isBest(Combiner::min)) return {};

  if (values.dtype() == bool_) values = builder.convert(values, u8);
  if (is_floating(values.dtype()) && itemsize(values.dtype()) < itemsize(f32))
    values = builder.convert(values, f32);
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
    first = apply(ir::Elementwise::min, first, builder.size(Dim::max(length - 1, 0), dtype));
  return builder.convert(first, positions.getType().getDtype());
}

ir::Values asTrees(ir::Builder& builder, ir::ReduceWithOp op) {
  mlir::Block& body = op.getBody().front();
  const auto numbers = llvm::seq(op.getNumResults());
  const Dim length = element_count(ir::typeOf(op.getInputs()[0]).getShape()) /
                     Dim::max(ir::typeOf(op.getResult(0)).getNumElements(), 1);
  if (length <= 4 * radix) return {};
  if (llvm::all_of(numbers, [&](unsigned number) { return ownCombiner(body, number); }))
    return llvm::map_to_vector(numbers, [&](unsigned number) -> mlir::Value {
      const Combiner combiner = ownCombiner(body, number).value();
      return builder.combine(combiner, op.getInits()[number],
                             builder.reduce(combiner, op.getInputs()[number], op.getAxes()));
    });
  if (!length.is_static() || !isAssociativeChoice(body)) return {};

  const auto each = [&](mlir::ValueRange arrays, auto make) {
    return llvm::map_to_vector(
        arrays, [&](mlir::Value array) -> mlir::Value { return make(builder(array)); });
  };
  Shape shape = ir::typeOf(op.getResult(0)).getShape().vec();
  const int64_t axis = std::ssize(shape);
  shape.push_back(length);
  ir::Axes order = ir::otherAxes(ir::typeOf(op.getInputs()[0]).getRank(), op.getAxes());
  llvm::append_range(order, op.getAxes());
  ir::Values level = each(
      op.getInputs(), [&](Val x) { return builder.reshape(builder.transpose(x, order), shape); });
  // What is left over at the end of each level joins the last, short, reduction.
  llvm::SmallVector<ir::Values> ends(level.size());
  for (int64_t count = length.value(); count > 0; count /= radix) {
    const int64_t whole = count / radix * radix;
    for (auto [list, x] : llvm::zip_equal(ends, level))
      if (whole < count) list.insert(list.begin(), builder.sliceAxis(x, axis, whole, count));
    if (whole == 0) break;
    const auto members = [&](int64_t first) {
      return each(level, [&](Val x) { return builder.sliceAxis(x, axis, first, whole, radix); });
    };
    ir::Values best = members(0);
    for (int64_t member = 1; member < radix; ++member)
      best = applyToArrays(builder, body, best, members(member));
    level = std::move(best);
  }
  const ir::Values rest = llvm::map_to_vector(
      ends, [&](const ir::Values& list) -> mlir::Value { return builder.concatenate(list, axis); });
  return builder.reduceWith(rest, op.getInits(), axis, [&](mlir::ValueRange arguments) {
    return builder.inlineBlock(body, arguments);
  });
}

} // namespace top::codegen

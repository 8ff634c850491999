// Shortens chains of layout ops, and moves broadcasts towards their users.
#include "simplify/rules.h"

#include <top/ir/dispatch.h>

namespace top::transforms {
namespace {

using ir::Axes;
using ir::AxesRef;
using ir::Builder;
using ir::ShapeRef;
using mlir::Operation;
using mlir::Value;

/// The entries of `table` at `indices`.
template <class Table>
auto pick(const Table& table, AxesRef indices) {
  return llvm::map_to_vector<4>(indices, [&](int64_t index) { return table[index]; });
}

Axes inverse(AxesRef permutation) {
  Axes result(permutation.size());
  for (auto [i, axis] : llvm::enumerate(permutation)) result[axis] = static_cast<int64_t>(i);
  return result;
}

/// The axes whose size is not known to be 1.
Axes longAxes(ShapeRef shape) {
  Axes axes;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (size != 1) axes.push_back(static_cast<int64_t>(axis));
  return axes;
}

/// Whether the shapes differ only in axes of size 1.
bool sameLongAxes(ShapeRef a, ShapeRef b) { return pick(a, longAxes(a)) == pick(b, longAxes(b)); }

/// A broadcast whose input has no axes of size 1, which is the form that these rules keep.
ir::BroadcastOp asBroadcast(Value value) {
  auto op = value.getDefiningOp<ir::BroadcastOp>();
  return op && !llvm::is_contained(shapeOf(op.getInput()), Dim(1)) ? op : nullptr;
}

Value rewrite(Builder& builder, ir::BroadcastOp op) {
  const Value input = op.getInput();
  const ShapeRef shape = shapeOf(op);
  const Axes kept = longAxes(shapeOf(input));
  const Axes axes = pick(op.getAxes(), kept);
  const bool isScalar = op.getAxes().empty();
  if (axes == longAxes(shape) && (!isScalar || shape.empty())) return builder.reshape(input, shape);
  if (kept.size() < op.getAxes().size())
    return builder.broadcast(builder.reshape(input, pick(shapeOf(input), kept)), shape, axes);
  if (auto inner = input.getDefiningOp<ir::BroadcastOp>())
    return builder.broadcast(inner.getInput(), shape, pick(axes, inner.getAxes()));
  if (auto inner = input.getDefiningOp<ir::TransposeOp>())
    return builder.broadcast(inner.getInput(), shape, pick(axes, inverse(inner.getPermutation())));
  return {};
}

Value rewrite(Builder& builder, ir::ReshapeOp op) {
  const Value input = op.getInput();
  const ShapeRef shape = shapeOf(op);
  if (shape == shapeOf(input)) return input;
  if (shapeOf(input).empty()) return builder.broadcast(input, shape, {});
  if (auto inner = input.getDefiningOp<ir::ReshapeOp>())
    return builder.reshape(inner.getInput(), shape);
  auto inner = asBroadcast(input);
  if (!inner) return {};
  if (inner.getAxes().empty()) return builder.broadcast(inner.getInput(), shape, {});
  if (!sameLongAxes(shape, shapeOf(input))) return {};
  Axes becomes(shapeOf(input).size());
  for (auto [from, to] : llvm::zip(longAxes(shapeOf(input)), longAxes(shape))) becomes[from] = to;
  return builder.broadcast(inner.getInput(), shape, pick(becomes, inner.getAxes()));
}

ir::DotAxes axesOf(ir::DotOp op) {
  return {Axes(op.getLhsContracting()), Axes(op.getRhsContracting()), Axes(op.getLhsBatch()),
          Axes(op.getRhsBatch())};
}

/// `(a b)ᵀ` as `bᵀ aᵀ`, which needs no transposes at all.
Value swapOperands(Builder& builder, ir::DotOp dot, AxesRef permutation) {
  const ir::DotAxes axes = axesOf(dot);
  const size_t batch = axes.lhsBatch.size();
  const size_t rows = shapeOf(dot.getLhs()).size() - axes.lhsContracting.size() - batch;
  Axes swapped = ir::otherAxes(static_cast<int64_t>(permutation.size()), {});
  std::rotate(swapped.begin() + batch, swapped.begin() + batch + rows, swapped.end());
  if (permutation != AxesRef(swapped)) return {};
  return builder.dot(dot.getRhs(), dot.getLhs(),
                     {axes.rhsContracting, axes.lhsContracting, axes.rhsBatch, axes.lhsBatch});
}

Value rewrite(Builder& builder, ir::TransposeOp op) {
  const Value input = op.getInput();
  const AxesRef permutation = op.getPermutation();
  if (llvm::is_sorted(pick(permutation, longAxes(shapeOf(op)))))
    return builder.reshape(input, shapeOf(op));
  if (auto inner = input.getDefiningOp<ir::TransposeOp>())
    return builder.transpose(inner.getInput(), pick(inner.getPermutation(), permutation));
  if (auto inner = input.getDefiningOp<ir::BroadcastOp>())
    return builder.broadcast(inner.getInput(), shapeOf(op),
                             pick(inverse(permutation), inner.getAxes()));
  if (auto dot = input.getDefiningOp<ir::DotOp>(); dot && dot->hasOneUse())
    return swapOperands(builder, dot, permutation);
  return {};
}

/// Reads an operand of a contraction from before its transpose, if its free axes keep their order.
bool skipTranspose(Value& operand, Axes& contracting, Axes& batch) {
  auto transpose = operand.getDefiningOp<ir::TransposeOp>();
  if (!transpose) return false;
  const AxesRef permutation = transpose.getPermutation();
  const Axes free = ir::otherAxes(ir::typeOf(operand).getRank(), contracting, batch);
  if (!llvm::is_sorted(pick(permutation, free))) return false;
  operand = transpose.getInput();
  contracting = pick(permutation, contracting);
  batch = pick(permutation, batch);
  return true;
}

Value rewrite(Builder& builder, ir::DotOp op) {
  Value lhs = op.getLhs();
  Value rhs = op.getRhs();
  ir::DotAxes axes = axesOf(op);
  const bool left = skipTranspose(lhs, axes.lhsContracting, axes.lhsBatch);
  const bool right = skipTranspose(rhs, axes.rhsContracting, axes.rhsBatch);
  return left || right ? builder.dot(lhs, rhs, axes) : Value();
}

/// A sum of matrix products over their batch is one longer product. That is the gradient of shared
/// weights, where `vmap` has batched a backward rule.
Value rewrite(Builder& builder, ir::ReduceOp op) {
  auto dot = op.getInput().getDefiningOp<ir::DotOp>();
  if (!dot || !dot->hasOneUse() || op.getCombiner() != ir::Combiner::add) return {};
  const ir::DotAxes old = axesOf(dot);
  const size_t bound = old.lhsBatch.size() + old.lhsContracting.size();
  const DType dtype = op.getType().getDtype();
  // Half precision rounds each product, and a plain sum is more accurate than a product's.
  if (!is_inexact(dtype) || itemsize(dtype) < 4 || shapeOf(dot.getLhs()).size() == bound ||
      shapeOf(dot.getRhs()).size() == bound || op.getAxes().empty() ||
      *llvm::max_element(op.getAxes()) >= std::ssize(old.lhsBatch))
    return {};
  const Axes kept = ir::otherAxes(std::ssize(old.lhsBatch), op.getAxes());
  ir::DotAxes axes{pick(old.lhsBatch, op.getAxes()), pick(old.rhsBatch, op.getAxes()),
                   pick(old.lhsBatch, kept), pick(old.rhsBatch, kept)};
  axes.lhsContracting.append(old.lhsContracting);
  axes.rhsContracting.append(old.rhsContracting);
  return builder.dot(dot.getLhs(), dot.getRhs(), axes);
}

Value rewrite(Builder& builder, ir::ReverseOp op) {
  Value input = op.getInput();
  auto inner = input.getDefiningOp<ir::ReverseOp>();
  auto broadcast = asBroadcast(input);
  Axes axes;
  for (const int64_t axis : longAxes(shapeOf(op))) {
    const bool before = inner && llvm::is_contained(inner.getAxes(), axis);
    const bool varies = !broadcast || llvm::is_contained(broadcast.getAxes(), axis);
    if (varies && llvm::is_contained(op.getAxes(), axis) != before) axes.push_back(axis);
  }
  if (inner) input = inner.getInput();
  if (axes.empty()) return input;
  return inner || axes.size() < op.getAxes().size() ? builder.reverse(input, axes) : Value();
}

/// The elements that a slice takes.
struct Box {
  Shape starts, sizes;
  Axes strides;

  explicit Box(ir::SliceOp op)
      : starts(op.getStarts()), sizes(shapeOf(op)), strides(op.getStrides()) {}

  /// Just past the last element along `axis`.
  [[nodiscard]] Dim end(size_t axis) const {
    return starts[axis] + (sizes[axis] - 1) * strides[axis] + 1;
  }
  /// Whether `end` is exact, which it is not for a strided axis that may be empty.
  [[nodiscard]] bool hasEnds() const {
    return llvm::all_of_zip(sizes, strides,
                            [](Dim size, int64_t stride) { return stride == 1 || size >= 1; });
  }
  /// The box in `input`, or null unless it is sure to lie inside.
  Value of(Builder& builder, Value input) const {
    Shape limits;
    for (auto [axis, size] : llvm::enumerate(shapeOf(input))) {
      limits.push_back(end(axis));
      if (!(0 <= starts[axis] && limits.back() <= size)) return {};
    }
    return builder.slice(input, starts, limits, strides);
  }
};

Value sliceOf(Builder& builder, Box box, ir::SliceOp inner) {
  for (auto [start, stride, offset, step] :
       llvm::zip(box.starts, box.strides, inner.getStarts(), inner.getStrides())) {
    start = offset + start * step;
    if (llvm::MulOverflow(stride, step, stride)) return {};
  }
  return box.of(builder, inner.getInput());
}

Value sliceOf(Builder& builder, const Box& box, ir::BroadcastOp inner) {
  Box part = box;
  part.starts = ShapeRef(pick(box.starts, inner.getAxes()));
  part.sizes = ShapeRef(pick(box.sizes, inner.getAxes()));
  part.strides = pick(box.strides, inner.getAxes());
  const Value input = part.of(builder, inner.getInput());
  return input ? builder.broadcast(input, box.sizes, inner.getAxes()) : Value();
}

Value sliceOf(Builder& builder, Box box, ir::ConcatenateOp inner) {
  const size_t axis = inner.getAxis();
  // Searching a long list for each of its slices would take quadratic time.
  constexpr size_t maxSearch = 256;
  const mlir::OperandRange inputs = inner.getInputs();
  for (const Value input : inputs.take_front(maxSearch)) {
    const Dim size = shapeOf(input)[axis];
    if (!(box.starts[axis] >= size)) return box.of(builder, input);
    box.starts[axis] -= size;
  }
  return {};
}

Value sliceOf(Builder& builder, Box box, ir::PadOp inner) {
  if (llvm::any_of(inner.getInterior(), [](int64_t gap) { return gap != 0; })) return {};
  for (auto [axis, size] : llvm::enumerate(shapeOf(inner.getInput()))) {
    box.starts[axis] -= inner.getLow()[axis];
    if (box.end(axis) <= 0 || box.starts[axis] >= size)
      return builder.broadcast(inner.getFill(), box.sizes, {});
  }
  return box.of(builder, inner.getInput());
}

Value rewrite(Builder& builder, ir::SliceOp op) {
  const Value input = op.getInput();
  const Box box(op);
  if (!box.hasEnds()) return {};
  if (shapeOf(op) == shapeOf(input)) return input;
  if (auto inner = input.getDefiningOp<ir::SliceOp>()) return sliceOf(builder, box, inner);
  if (auto inner = asBroadcast(input)) return sliceOf(builder, box, inner);
  if (auto inner = input.getDefiningOp<ir::ConcatenateOp>()) return sliceOf(builder, box, inner);
  if (auto inner = input.getDefiningOp<ir::PadOp>()) return sliceOf(builder, box, inner);
  return {};
}

Value rewrite(Builder& builder, ir::PadOp op) {
  const auto isZero = [](Dim amount) { return amount == 0; };
  const auto crops = [](Dim amount) { return amount <= 0; };
  auto splat = asBroadcast(op.getInput());
  if (op.getInput() == op.getFill() || (splat && splat.getInput() == op.getFill()))
    return builder.broadcast(op.getFill(), shapeOf(op), {});
  if (!llvm::all_of(op.getInterior(), isZero) || !llvm::all_of(op.getLow(), crops) ||
      !llvm::all_of(op.getHigh(), crops))
    return {};
  Shape starts;
  Shape limits;
  for (auto [low, size] : llvm::zip(op.getLow(), shapeOf(op))) {
    starts.push_back(-low);
    limits.push_back(size - low);
  }
  return builder.slice(op.getInput(), starts, limits);
}

/// Puts neighbouring slices of one array together again.
Value rewrite(Builder& builder, ir::ConcatenateOp op) {
  if (op.getInputs().size() == 1) return op.getInputs()[0];
  auto first = op.getInputs()[0].getDefiningOp<ir::SliceOp>();
  if (!first) return {};
  Box whole(first);
  Shape next = whole.starts;
  const size_t axis = op.getAxis();
  for (const Value input : op.getInputs()) {
    auto slice = input.getDefiningOp<ir::SliceOp>();
    if (!slice || slice.getInput() != first.getInput() || slice.getStarts() != ShapeRef(next) ||
        slice.getStrides() != first.getStrides())
      return {};
    next[axis] += shapeOf(input)[axis] * whole.strides[axis];
  }
  whole.sizes = shapeOf(op);
  return whole.hasEnds() ? whole.of(builder, first.getInput()) : Value();
}

/// Does an elementwise op only along the axes in which some operand varies.
Value applyBeforeBroadcast(Builder& builder, Operation* op) {
  const ir::ArrayType type = ir::typeOf(op->getResult(0));
  Axes varying;
  for (const Value operand : op->getOperands()) {
    auto broadcast = asBroadcast(operand);
    if (!broadcast) return {};
    llvm::append_range(varying, broadcast.getAxes());
  }
  llvm::sort(varying);
  varying.erase(llvm::unique(varying), varying.end());
  if (varying.size() == type.getShape().size()) return {};

  const auto shape = pick(type.getShape(), varying);
  ir::Values operands;
  for (const Value operand : op->getOperands()) {
    auto broadcast = asBroadcast(operand);
    const Axes axes = llvm::map_to_vector<4>(broadcast.getAxes(), [&](int64_t axis) -> int64_t {
      return llvm::find(varying, axis) - varying.begin();
    });
    operands.push_back(builder.broadcast(broadcast.getInput(), shape, axes));
  }
  Operation* small = builder.clone(*op);
  small->setOperands(operands);
  small->getResult(0).setType(type.withShape(shape));
  return builder.broadcast(small->getResult(0), type.getShape(), varying);
}

} // namespace

Value simplifyLayout(Builder& builder, Operation* op) {
  if (ir::has<ir::trait::Pointwise>(op)) return applyBeforeBroadcast(builder, op);
  return ir::dispatchFor<Value>(
      op, [&](auto typed) -> decltype(rewrite(builder, typed)) { return rewrite(builder, typed); });
}

} // namespace top::transforms

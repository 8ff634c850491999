#include "partition/local_ops.h"

#include "partition/indexing.h"

#include <top/ir/dispatch.h>

namespace top::transforms {
namespace {

Span mapped(const Span& span, const Link::Map& map) {
  return {span.cut, span.step * map.scale, span.start * map.scale + map.offset,
          (span.length - 1) * map.scale + map.reach + 1};
}

/// Of an operand whose element p is the result's `p * spread + offset` and the `reach` after that:
/// the span that makes a `span` of the result.
Span sourceOf(const Span& span, int64_t spread, Dim offset, Dim reach = 0) {
  const Dim first = (span.start - offset - reach) / spread,
            last = (span.start - offset + span.length - 1) / spread;
  return {span.cut, span.step / spread, first, last - first + 1};
}

/// The ops that put their operands somewhere in a larger result. Each gives the spans `want`.
struct Placing {
  Builder& b;
  const Spans& want;
  Fetch fetch;

  [[nodiscard]] Val build(ir::PadOp op) const {
    const ShapeRef input = op.getInput().getType().getShape();
    Spans spans = wholeSpans(input);
    Shape low = op.getLow().vec(), high = op.getHigh().vec();
    for (const auto [axis, span] : llvm::enumerate(want)) {
      if (!span.cut) continue;
      const int64_t spread = op.getInterior()[axis] + 1;
      spans[axis] = sourceOf(span, spread, low[axis]);
      low[axis] += spans[axis].start * spread - span.start;
      high[axis] = span.length - low[axis] - ((spans[axis].length - 1) * spread + 1);
    }
    const Val fill = fetch(op.getFill(), {});
    return b.pad(filled(op.getInput(), spans, fill), fill, low, high, op.getInterior());
  }

  [[nodiscard]] Val build(ir::OverlapAddOp op) const {
    const ShapeRef input = op.getInput().getType().getShape();
    Spans spans = wholeSpans(input);
    Shape shape = shapeOf(want), low(want.size()), high(want.size());
    for (const auto [axis, span] : llvm::enumerate(want)) {
      if (!span.cut) continue;
      const int64_t stride = op.getStrides()[axis];
      const Dim reach = (input[want.size() + axis] - 1) * op.getDilations()[axis];
      spans[axis] = sourceOf(span, stride, 0, reach);
      shape[axis] = (spans[axis].length - 1) * stride + reach + 1;
      low[axis] = spans[axis].start * stride - span.start;
      high[axis] = span.length - low[axis] - shape[axis];
    }
    const Val zero = b.scalar(op.getType().getDtype(), 0);
    return b.pad(
        b.overlapAdd(filled(op.getInput(), spans, zero), shape, op.getStrides(), op.getDilations()),
        zero, low, high);
  }

  [[nodiscard]] Val build(ir::ConcatenateOp op) const {
    const auto axis = static_cast<int64_t>(op.getAxis());
    Val result;
    Dim offset;
    for (const Value piece : op.getInputs()) {
      Spans spans = want;
      spans[axis].start -= offset;
      const Val own = fetch(piece, spans);
      result = result ? b.select(positionsOf(own, axis, spans[axis]) >= 0, own, result) : own;
      offset += typeOf(piece).getShape()[axis];
    }
    return result;
  }

  [[nodiscard]] Val build(ir::DynamicUpdateSliceOp op) const {
    const ShapeRef sizes = op.getUpdate().getType().getShape();
    Spans spans = wholeSpans(sizes);
    Shape low(want.size()), high(want.size());
    for (const auto [axis, span, start] : llvm::enumerate(want, constantStarts(op).value())) {
      if (span.cut) {
        spans[axis] = sourceOf(span, 1, start);
      } else {
        low[axis] = start;
        high[axis] = span.length - start - sizes[axis];
      }
    }
    const Val update = fetch(op.getUpdate(), spans), no = b.scalar(bool_, 0);
    const Val isNew = filled(b.full(update.type().withDtype(bool_), 1), spans, sizes, no);
    return b.select(b.pad(isNew, no, low, high),
                    b.pad(update, b.scalar(update.dtype(), 0), low, high),
                    fetch(op.getInput(), want));
  }

private:
  static Val filled(Val x, const Spans& spans, ShapeRef sizes, Value fill) {
    for (const auto [axis, span] : llvm::enumerate(spans))
      x = withPadding(x, static_cast<int64_t>(axis), span, sizes[axis], fill);
    return x;
  }
  [[nodiscard]] Val filled(Value array, const Spans& spans, Value fill) const {
    return filled(fetch(array, spans), spans, typeOf(array).getShape(), fill);
  }
};

/// Leaves out of a reduction the padding of `x`, and what the next part has too.
Val withoutExcess(Val x, int64_t axis, const Share& share) {
  Builder& b = x.builder();
  const Span& span = share.span;
  const Val identity = b.identity(share.link->reduction.value(), x.dtype());
  if (span.length != span.step) x = b.select(owns(b.iota(i64, x.shape(), axis), span), x, identity);
  return withPadding(x, axis, span, share.link->size, identity);
}

Val operandFor(mlir::OpOperand& use, ArrayRef<Share> shares, Fetch fetch) {
  const unsigned number = use.getOperandNumber();
  Spans spans = wholeSpans(typeOf(use.get()).getShape());
  for (const auto& [link, span] : shares)
    if (const int64_t axis = link->operands[number]; axis >= 0)
      spans[axis] = mapped(span, link->operandMaps[number]);
  Val x = fetch(use.get(), spans);
  // A scatter may put the identity anywhere.
  if (isa<ir::ScatterOp>(use.getOwner()) && number == 1) return x;
  for (const Share& share : shares) {
    const Link& link = *share.link;
    const int64_t axis = link.operands[number];
    if (axis < 0 || !link.reduction || link.indexes) continue;
    // In a sum of windows the second operand's zeros leave out the excess, if it meets finite
    // numbers.
    x = link.shifts && number == 0
            ? withPadding(x, axis, spans[axis],
                          mapped(Span::whole(link.size), link.operandMaps[0]).length,
                          x.builder().scalar(x.dtype(), 0))
            : withoutExcess(x, axis, share);
  }
  return x;
}

bool isNarrowFloat(Value value) {
  return is_floating(typeOf(value).getDtype()) && itemsize(typeOf(value).getDtype()) < 4;
}

/// A part of a sum may be out of a narrow float's range, or cancel against another.
bool needsWidening(Operation* op, ArrayRef<Share> shares) {
  const auto sums = [](const Share& share) {
    return share.link->reduction && !share.link->indexes;
  };
  return llvm::any_of(shares, sums) && isNarrowFloat(op->getResult(0));
}

} // namespace

Spans resultSpans(mlir::OpResult result, ArrayRef<Share> shares) {
  Spans spans = wholeSpans(typeOf(result).getShape());
  for (const auto& [link, span] : shares)
    if (const int64_t axis = link->results[result.getResultNumber()]; axis >= 0)
      spans[axis] = mapped(span, {.scale = link->resultScale, .reach = link->resultScale - 1});
  return spans;
}

Val buildSlice(Builder& b, ir::SliceOp op, const Spans& want, Fetch fetch) {
  Spans spans;
  for (const auto [span, start, stride] : llvm::zip_equal(want, op.getStarts(), op.getStrides()))
    spans.push_back(mapped(span, {.scale = stride, .offset = start}));
  const Val input = fetch(op.getInput(), spans);
  return b.slice(input, Shape(want.size()), input.shape(), op.getStrides());
}

Values buildShares(Builder& b, Operation* op, ArrayRef<Share> shares, Fetch fetch) {
  if (llvm::any_of(shares, [](const Share& share) { return share.link->shifts; })) {
    const Spans want = resultSpans(op->getResult(0), shares);
    if (auto slice = dyn_cast<ir::SliceOp>(op)) return {buildSlice(b, slice, want, fetch)};
    const Placing placing{b, want, fetch};
    if (const Val placed = ir::dispatchFor<Val>(
            op, [&](auto typed) -> decltype(placing.build(typed)) { return placing.build(typed); }))
      return {placed};
  }
  const bool widens = needsWidening(op, shares);
  Values operands;
  for (mlir::OpOperand& use : op->getOpOperands()) {
    const Val x = operandFor(use, shares, fetch);
    operands.push_back(widens && isNarrowFloat(x) ? b.convert(x, f32) : x);
  }
  SmallVector<ir::Part> parts;
  for (const auto& [link, span] : shares)
    parts.push_back(
        {link, span.length, link->reduction ? ir::partNumber(b, span.cut) : startOf(b, span)});
  const auto build = [&](ValueRange locals) { return b(ir::buildPart(b, op, locals, parts)[0]); };
  const bool indexes = llvm::any_of(shares, [](const Share& share) { return share.link->indexes; });
  Values results = indexes ? Values{buildIndexed(b, op, shares, operands, build)}
                           : ir::buildPart(b, op, operands, parts);
  if (widens) results[0].setType(typeOf(results[0]).withDtype(f32));
  // The indices in the padding may repeat others.
  if (auto scatter = dyn_cast<ir::ScatterOp>(op);
      scatter && llvm::any_of(shares, [](const Share& share) {
        return share.link->reduction &&
               !(share.span.isBlock() && share.span.end() == share.link->size);
      }))
    results[0].getDefiningOp<ir::ScatterOp>().setUnique(false);
  return results;
}

} // namespace top::transforms

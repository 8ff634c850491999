#include "partition/indexing.h"

#include "rules/formulas.h"

namespace top::transforms {
namespace {

/// Beyond any axis, and safe to add an offset to.
constexpr double farthest = 0x1p62;

Val asPosition(Val index) {
  // The largest would turn negative, and be clamped to the wrong end.
  if (index.dtype() == u64) index = min(index, index.like(farthest));
  return index.builder().convert(index, i64);
}

Val clamped(Val position, Dim size) {
  return min(max(position, position.like(0)), position.like(static_cast<double>(size.value() - 1)));
}

} // namespace

Val buildIndexed(Builder& b, Operation* op, ArrayRef<Share> shares, Values locals,
                 function_ref<Val(ValueRange)> build) {
  const auto indexing = op->getAttrOfType<ir::IndexingAttr>("indexing");
  const bool updates = isa<ir::DynamicUpdateSliceOp>(op);
  Val isHere = b.scalar(bool_, 1);
  if (indexing) locals[1] = asPosition(b(locals[1]));
  for (const auto& [link, span] : shares) {
    if (!link->indexes) continue;
    const int64_t axis = link->operands[0];
    Value& index = locals[indexing ? 1 : axis + (updates ? 2 : 1)];
    const Val all = asPosition(b(index)), start = startOf(b, span);
    // A scatter drops what is out of range, and the others clamp it.
    const Val position =
        isa<ir::ScatterOp>(op) ? max(all, all.like(-farthest)) : clamped(all, link->size);
    Val has = updates ? (position >= start) & (position < start + b.size(span.length))
                      : owns(position - start, span);
    if (indexing) {
      const int64_t last = all.rank() - 1, column = llvm::find(indexing.getIndexed(), axis) -
                                                    indexing.getIndexed().begin();
      index = b.select(eq(b.iota(i64, all.shape(), last), all.like(static_cast<double>(column))),
                       position - start, all);
      has = b.reshape(b.sliceAxis(has, last, column, column + 1), all.shape().drop_back());
    } else {
      index = position - start;
    }
    isHere = has & isHere;
  }
  if (isa<ir::ScatterOp>(op)) return build(locals);
  if (updates) {
    const Val kept =
        b.dynamicSlice(locals[0], ValueRange(locals).drop_front(2), typeOf(locals[1]).getShape());
    locals[1] = b.select(b.broadcastTo(isHere, kept.shape()), locals[1], kept);
    return build(locals);
  }
  const Val read = build(locals);
  const Axes placed = indexing ? ir::otherAxes(read.rank(), indexing.getWindow()) : Axes();
  // Only a negative zero leaves a sum with either zero as it is.
  return b.select(b.broadcast(isHere, read.shape(), placed), read,
                  b.full(read.type(), {-0.0, -0.0}));
}

} // namespace top::transforms

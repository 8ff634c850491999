#include "rules/support.h"

#include "rules/formulas.h"

namespace top::transforms {
namespace {

Val expanded(Val term, ShapeRef shape) {
  return term.builder().broadcast(term, shape, axisRange(0, shape.size()));
}

/// Null if the term varies along an axis that becomes -1.
Val withAxes(Val term, AxesRef axes, int64_t rank) {
  Shape sizes;
  Axes places;
  Shape shape(rank, 1);
  for (auto [size, axis] : llvm::zip_equal(term.shape(), axes)) {
    if (size == 1) continue;
    if (axis < 0) return {};
    sizes.push_back(shape[axis] = size);
    places.push_back(axis);
  }
  Builder& b = term.builder();
  return llvm::is_sorted(places) ? b.reshape(term, shape)
                                 : b.broadcast(b.reshape(term, sizes), shape, places);
}

bool isScalar(Val term) { return term.type().getNumElements() == 1; }

bool negates(Val a, Val b) {
  auto op = a.getDefiningOp<ir::ElementwiseOp>();
  return op && op.getKind() == ir::Elementwise::not_ && op->getOperand(0) == b;
}

} // namespace

Support::Support(Val mask) {
  while (auto broadcast = mask.getDefiningOp<ir::BroadcastOp>()) {
    const Val smaller =
        withAxes(mask.builder()(broadcast.getInput()), broadcast.getAxes(), mask.rank());
    if (smaller.shape() == mask.shape()) break;
    mask = smaller;
  }
  terms_.push_back(mask);
}

Val Support::mask(Builder& b, ShapeRef shape) const {
  if (terms_.empty()) return b.full(b.arrayType(bool_, shape), 1);
  Val all = expanded(terms_.front(), shape);
  for (const Val term : llvm::drop_begin(terms_)) all = all & expanded(term, shape);
  return all;
}

bool Support::hasFlag() const { return llvm::any_of(terms_, isScalar); }

Val Support::flag(Builder& b) const {
  return hasFlag() ? b.reshape(*llvm::find_if(terms_, isScalar), {}) : b.scalar(bool_, 1);
}

void Support::restrict(Val term) {
  auto* alike = llvm::find_if(terms_, [&](Val other) { return other.shape() == term.shape(); });
  if (alike == terms_.end())
    terms_.push_back(term);
  else if (*alike != term)
    *alike = *alike & term;
}

Support Support::map(function_ref<Val(Val)> change) const {
  Support changed;
  for (const Val term : terms_)
    if (const Val next = change(term)) changed.restrict(next);
  return changed;
}

Support Support::moved(AxesRef axes, int64_t rank) const {
  return map([&](Val term) { return withAxes(term, axes, rank); });
}

Support operator&(Support a, const Support& b) {
  for (const Val term : b.terms_) a.restrict(term);
  return a;
}

Support operator|(const Support& a, const Support& b) {
  Support either;
  if (a.isEverywhere() || b.isEverywhere()) return either;
  bool paired = false;
  Shape shape(a.terms_.front().rank(), 1);
  for (const Val x : a.terms_) {
    for (const Val y : b.terms_) {
      for (auto [size, one, other] : llvm::zip_equal(shape, x.shape(), y.shape()))
        if (size == 1) size = one == 1 ? other : one;
      if (x.shape() != y.shape()) continue;
      paired = true;
      if (!negates(x, y) && !negates(y, x)) either.restrict(x == y ? x : x | y);
    }
  }
  if (paired) return either;
  Builder& builder = a.terms_.front().builder();
  const Val first = a.mask(builder, shape);
  return Support(first | b.mask(builder, shape));
}

Support supportIf(Val flag, int64_t rank) {
  return Support(flag.builder().reshape(flag, Shape(rank, 1)));
}

} // namespace top::transforms

#include "rules/infinitesimals.h"

#include <top/ir/matrices.h>

namespace top::transforms {
namespace {

constexpr llvm::StringLiteral infinitesimalAttribute = "top.infinitesimal";

/// `value`, with the derivative of `x` alone, or of its unknown product with `y`.
Val infinitesimal(Val value, Val x, Val y) {
  Builder& b = x.builder();
  Shape shape = x.shape().vec();
  shape.resize(shape.size() + 2, 1);
  const Val rhs = b.reshape(value, shape);
  const Val right = b.reshape(x, shape);
  const Val left = y ? b.reshape(y, shape) : Val();
  const Val result = b.diagonalSylvester(rhs, rhs.like(1), right, left);
  result.getDefiningOp()->setAttr(infinitesimalAttribute, b.getUnitAttr());
  return b.reshape(result, x.shape());
}

/// An operand without the two axes that `infinitesimal` added.
Val elementsOf(Val x) { return x.builder().reshape(x, x.shape().drop_back(2)); }

Val productOfSides(Val x, Val y) {
  const Val elements = elementsOf(x);
  return x.builder().reshape(unknownProduct(elements, elementsOf(y)), x.shape());
}

} // namespace

Val changeIn(Val x) { return infinitesimal(x.like(0), x, {}); }

Val unknownProduct(Val x, Val y) {
  const Val value = ir::matrices::zeroUnless(~(isZero(x) | isZero(y)), ir::matrices::notANumber(x));
  return infinitesimal(value, x, y);
}

Val anyChangeIn(Val x, Val watched) {
  const Val changes = real(unknownProduct(changeIn(x), as(x, watched)));
  return x.builder().reduce(ir::Combiner::add, changes, axisRange(0, x.rank()));
}

bool isInfinitesimal(Operation* op) { return op->hasAttr(infinitesimalAttribute); }

Value sourceOfChange(Operation* op) {
  auto carrier = dyn_cast<ir::DiagonalSylvesterOp>(op);
  return carrier && isInfinitesimal(op) && !carrier.getLeft() ? carrier.getRight() : Value();
}

Tangent InfinitesimalRules::jvp(Jvp& d, ir::DiagonalSylvesterOp op) {
  if (!op.getLeft()) return d(op.getRight());
  const auto term = [&](Value moved, Value other) {
    return d(moved).map([&](Val change) { return productOfSides(change, d.b(other)); });
  };
  const Tangent first = term(op.getRight(), op.getLeft());
  return first + term(op.getLeft(), op.getRight());
}

void InfinitesimalRules::transpose(Cotangents& t, ir::DiagonalSylvesterOp op, Val ct) {
  if (!op.getLeft()) return;
  Value linear = op.getRight();
  Value other = op.getLeft();
  if (t.isLinear(other)) std::swap(linear, other);
  if (t.isLinear(other)) failNotLinear(op);
  t.add(linear, productOfSides(ct, t.b(other)));
}

Val InfinitesimalRules::batch(Batch& v, ir::DiagonalSylvesterOp op) {
  const Val right = v(op.getRight());
  if (op.getLeft()) return productOfSides(right, v(op.getLeft()));
  return v.b.reshape(changeIn(elementsOf(right)), right.shape());
}

} // namespace top::transforms

#include "scalar/lanes.h"

#include "scalar/missing.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/TypeUtilities.h>

namespace top::codegen::scalar {

namespace arith = mlir::arith;
namespace math = mlir::math;
using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

namespace {

Lanes typed(const Lanes& a, const Lanes& b) { return a.isLiteral() ? b : a; }

template <class FloatOp, class IntegerOp = FloatOp>
Lanes binary(const Lanes& a, const Lanes& b) {
  const Lanes model = typed(a, b);
  const mlir::Value x = model.like(a).value();
  const mlir::Value y = model.like(b).value();
  return model.isFloat() ? model.emit<FloatOp>(x, y) : model.emit<IntegerOp>(x, y);
}

Lanes compare(FloatTest floats, IntegerTest integers, const Lanes& a, const Lanes& b) {
  const Lanes model = typed(a, b);
  const mlir::Value x = model.like(a).value();
  const mlir::Value y = model.like(b).value();
  return model.isFloat() ? model.emit<arith::CmpFOp>(floats, x, y)
                         : model.emit<arith::CmpIOp>(integers, x, y);
}

template <class Op>
Lanes castTo(const Lanes& x, mlir::Type element) {
  return x.emit<Op>(x.typeWith(element), x.value());
}

mlir::Type floatType(const Lanes& x, int width) {
  mlir::Builder& builder = x.emitter().builder;
  if (width == 16) return builder.getF16Type();
  return width == 32 ? builder.getF32Type() : builder.getF64Type();
}

int widestBits(const Lanes& x) { return x.emitter().pairsSingles() ? 32 : 64; }
bool isNative(const Lanes& x) { return x.width() < 64 || x.emitter().arithmetic.hasDouble; }
bool rounds(const Lanes& x) { return x.emitter().arithmetic.hasRounding; }

Lanes horner(const Lanes& x, llvm::ArrayRef<Lanes> terms, size_t first, size_t stride) {
  size_t index = first + (terms.size() - 1 - first) / stride * stride;
  Lanes sum = terms[index];
  while (index != first) {
    index -= stride;
    sum = mulAdd(sum, x, terms[index]);
  }
  return sum;
}

template <class T>
Lanes extract(llvm::ArrayRef<T> table, mlir::Type element, const Lanes& index) {
  const auto type = mlir::VectorType::get({static_cast<int64_t>(table.size())}, element);
  const Lanes all = index.emit<arith::ConstantOp>(mlir::DenseElementsAttr::get(type, table));
  const Lanes at = castTo<arith::IndexCastOp>(index, index.emitter().builder.getIndexType());
  return index.emit<mlir::vector::ExtractOp>(all.value(), mlir::OpFoldResult(at.value()));
}

} // namespace

mlir::Type Lanes::element() const { return mlir::getElementTypeOrSelf(value_.getType()); }

mlir::Type Lanes::typeWith(mlir::Type element) const {
  if (auto vector = llvm::dyn_cast<mlir::VectorType>(value_.getType()))
    return vector.clone(element);
  return element;
}

Lanes Lanes::like(const Lanes& other) const {
  auto vector = llvm::dyn_cast<mlir::VectorType>(value_.getType());
  if (!other.isLiteral()) {
    if (!vector || llvm::isa<mlir::VectorType>(other.value_.getType())) return other;
    return emit<mlir::vector::BroadcastOp>(typeWith(other.element()), other.value_);
  }
  mlir::TypedAttr constant;
  if (isFloat()) {
    constant = mlir::FloatAttr::get(element(), other.real_);
  } else {
    const llvm::APInt bits(64, static_cast<uint64_t>(other.integer_));
    constant = mlir::IntegerAttr::get(element(), bits.trunc(static_cast<unsigned>(width())));
  }
  if (vector) constant = mlir::DenseElementsAttr::get(vector, mlir::Attribute(constant));
  return emit<arith::ConstantOp>(constant);
}

Lanes operator-(const Lanes& x) {
  if (!x.isLiteral()) return x.isFloat() ? x.emit<arith::NegFOp>(x.value()) : 0 - x;
  Lanes negated(-x.real_);
  negated.integer_ = -x.integer_;
  return negated;
}

Lanes operator+(const Lanes& a, const Lanes& b) {
  return binary<arith::AddFOp, arith::AddIOp>(a, b);
}
Lanes operator-(const Lanes& a, const Lanes& b) {
  return binary<arith::SubFOp, arith::SubIOp>(a, b);
}
Lanes operator*(const Lanes& a, const Lanes& b) {
  return binary<arith::MulFOp, arith::MulIOp>(a, b);
}
Lanes operator/(const Lanes& a, const Lanes& b) {
  return binary<arith::DivFOp, arith::DivSIOp>(a, b);
}
Lanes operator&(const Lanes& a, const Lanes& b) { return binary<arith::AndIOp>(a, b); }
Lanes operator|(const Lanes& a, const Lanes& b) { return binary<arith::OrIOp>(a, b); }
Lanes operator^(const Lanes& a, const Lanes& b) { return binary<arith::XOrIOp>(a, b); }
Lanes operator~(const Lanes& x) { return x ^ -1; }
Lanes operator<<(const Lanes& a, const Lanes& b) { return binary<arith::ShLIOp>(a, b); }
Lanes operator>>(const Lanes& a, const Lanes& b) { return binary<arith::ShRUIOp>(a, b); }
Lanes shiftRightSigned(const Lanes& a, const Lanes& b) { return binary<arith::ShRSIOp>(a, b); }

Lanes operator==(const Lanes& a, const Lanes& b) {
  return compare(FloatTest::OEQ, IntegerTest::eq, a, b);
}
Lanes operator!=(const Lanes& a, const Lanes& b) {
  return compare(FloatTest::UNE, IntegerTest::ne, a, b);
}
Lanes operator<(const Lanes& a, const Lanes& b) {
  return compare(FloatTest::OLT, IntegerTest::slt, a, b);
}
Lanes operator<=(const Lanes& a, const Lanes& b) {
  return compare(FloatTest::OLE, IntegerTest::sle, a, b);
}
Lanes operator>(const Lanes& a, const Lanes& b) { return b < a; }
Lanes operator>=(const Lanes& a, const Lanes& b) { return b <= a; }
Lanes below(const Lanes& a, const Lanes& b) {
  return compare(FloatTest::OLT, IntegerTest::ult, a, b);
}

Lanes select(const Lanes& condition, const Lanes& a, const Lanes& b) {
  Lanes model = typed(a, b);
  if (model.isLiteral()) {
    const mlir::Type type = condition.typeWith(floatType(condition, widestBits(condition)));
    model = condition.emit<arith::ConstantOp>(condition.emitter().builder.getZeroAttr(type));
  }
  const mlir::Value x = model.like(a).value();
  return model.emit<arith::SelectOp>(condition.value(), x, model.like(b).value());
}

Lanes atLeast(const Lanes& x, const Lanes& low) { return select(x < low, low, x); }
Lanes atMost(const Lanes& x, const Lanes& high) { return select(high < x, high, x); }

Lanes mulAdd(const Lanes& a, const Lanes& b, const Lanes& c) {
  const Lanes model = typed(a, typed(b, c));
  const Lanes x = model.like(a);
  const Lanes y = model.like(b);
  if (!model.hasFma()) return x * y + c;
  return model.emit<math::FmaOp>(x.value(), y.value(), model.like(c).value());
}

Lanes abs(const Lanes& x) { return x.emit<math::AbsFOp>(x.value()); }
Lanes sqrt(const Lanes& x) {
  return isNative(x) ? x.emit<math::SqrtOp>(x.value()) : sqrtByDigits(x);
}
Lanes floor(const Lanes& x) {
  return rounds(x) ? x.emit<math::FloorOp>(x.value()) : floorByAdding(x);
}
Lanes ceil(const Lanes& x) { return rounds(x) ? x.emit<math::CeilOp>(x.value()) : -floor(-x); }
Lanes trunc(const Lanes& x) {
  return rounds(x) ? x.emit<math::TruncOp>(x.value()) : flipSign(floor(abs(x)), x);
}
Lanes roundEven(const Lanes& x) {
  return rounds(x) ? x.emit<math::RoundEvenOp>(x.value()) : roundByAdding(x);
}
Lanes isNan(const Lanes& x) { return x != x; } // NOLINT(misc-redundant-expression)
Lanes isFinite(const Lanes& x) { return abs(x) < infinity; }
Lanes isNegative(const Lanes& x) { return bitsOf(x) < 0; }

Lanes flipSign(const Lanes& x, const Lanes& sign) {
  const uint64_t signBit = uint64_t{1} << (x.width() - 1);
  return fromBits(bitsOf(x) ^ (bitsOf(sign) & signBit));
}

Lanes bitsOf(const Lanes& x) {
  if (!x.isFloat()) return x;
  return castTo<arith::BitcastOp>(x, x.emitter().builder.getIntegerType(x.width()));
}

Lanes fromBits(const Lanes& bits) {
  return castTo<arith::BitcastOp>(bits, floatType(bits, bits.width()));
}

Lanes toFloat(const Lanes& x, int width) {
  const mlir::Type element = floatType(x, width);
  if (!x.isFloat()) return castTo<arith::SIToFPOp>(x, element);
  if (width == x.width()) return x;
  return width > x.width() ? castTo<arith::ExtFOp>(x, element)
                           : castTo<arith::TruncFOp>(x, element);
}

Lanes widened(const Lanes& x) { return toFloat(x, widestBits(x)); }

Lanes resize(const Lanes& x, int width, bool isSigned) {
  if (width == x.width()) return x;
  const mlir::Type element = x.emitter().builder.getIntegerType(width);
  if (width < x.width()) return castTo<arith::TruncIOp>(x, element);
  return isSigned ? castTo<arith::ExtSIOp>(x, element) : castTo<arith::ExtUIOp>(x, element);
}

Lanes polynomial(const Lanes& x, llvm::ArrayRef<Lanes> terms) {
  if (terms.size() < 7) return horner(x, terms, 0, 1);
  // Two chains halve the latency. The last steps decide the rounding error, so they stay in one.
  const Lanes square = x * x;
  const Lanes even = horner(square, terms, 2, 2);
  const Lanes rest = mulAdd(horner(square, terms, 3, 2), x, even);
  return mulAdd(mulAdd(rest, x, terms[1]), x, terms[0]);
}

Lanes polynomial(const Lanes& x, const Polynomial& table) {
  const auto& terms = x.emitter().single ? table.single : table.full;
  return polynomial(x, LanesList(terms.begin(), terms.end()));
}

Lanes lookUp(llvm::ArrayRef<double> table, const Lanes& index) {
  if (widestBits(index) == 64) return extract(table, floatType(index, 64), index);
  const auto singles = llvm::map_to_vector(table, [](double x) { return static_cast<float>(x); });
  return extract<float>(singles, floatType(index, 32), index);
}

Lanes lookUp(llvm::ArrayRef<uint64_t> table, const Lanes& index) {
  return extract(table, index.emitter().builder.getI64Type(), index);
}

} // namespace top::codegen::scalar

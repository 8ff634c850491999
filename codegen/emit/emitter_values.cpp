// The emitter's constants and index arithmetic.
#include "emit/emitter.h"

#include <top/error.h>

#include <mlir/IR/TypeUtilities.h>

namespace top::codegen {

namespace arith = mlir::arith;
using Factor = Dim::Factor;

mlir::Value Emitter::constant(mlir::TypedAttr value) {
  mlir::Value& known = constants_[value];
  if (!known) {
    const mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&function_.front());
    known = arith::ConstantOp::create(builder, value);
  }
  return known;
}

mlir::Value Emitter::integer(int64_t value, unsigned bits) {
  return constant(builder.getIntegerAttr(builder.getIntegerType(bits),
                                         llvm::APInt(64, value, true).trunc(bits)));
}

mlir::Value Emitter::laneNumbers(int64_t step, unsigned bits) {
  llvm::SmallVector<llvm::APInt> numbers;
  for (int lane = 0; lane < lanes_; ++lane)
    numbers.push_back(llvm::APInt(64, step, true).trunc(bits) * lane);
  const auto type = mlir::VectorType::get(lanes_, builder.getIntegerType(bits));
  return constant(llvm::cast<mlir::TypedAttr>(mlir::DenseElementsAttr::get(type, numbers)));
}

mlir::Value Emitter::spread(mlir::Value value, int lanes) {
  if (lanes == 1 || lanesOf(value) > 1) return value;
  const auto type = mlir::VectorType::get(lanes, value.getType());
  if (auto scalar = value.getDefiningOp<arith::ConstantOp>())
    return constant(llvm::cast<mlir::TypedAttr>(
        mlir::DenseElementsAttr::get(type, mlir::Attribute(scalar.getValue()))));
  return mlir::vector::BroadcastOp::create(builder, type, value);
}

mlir::Value Emitter::shuffle(mlir::Value a, mlir::Value b, llvm::ArrayRef<int64_t> picks) {
  return mlir::vector::ShuffleOp::create(builder, a, b, picks);
}

template <class Op>
mlir::Value Emitter::combine(mlir::Value a, mlir::Value b) {
  const int lanes = std::max(lanesOf(a), lanesOf(b));
  return Op::create(builder, spread(a, lanes), spread(b, lanes));
}

std::optional<Dim> Emitter::laneStride(Dim resolved) const {
  if (lanes_ == 1) return 0;
  for (const Dim symbol : resolved.symbols())
    if (symbol != lane_ && lanesOf(meanings_.at(symbol).value) > 1) return std::nullopt;
  return strideAlong(resolved, lane_);
}

Dim Emitter::inLane(Dim resolved, int lane) const {
  return ranges_.simplify(replace(resolved, lane_, lane));
}

mlir::Value Emitter::index(Dim expression, unsigned bits) {
  const Dim resolved = resolve(expression);
  if (resolved.is_static() && bits != indexBits) return integer(resolved.value(), bits);
  if (bits >= indexBits) return resized(evaluate(resolved), bits);
  const std::optional<Dim> stride = laneStride(resolved);
  if (stride && stride->is_static() && *stride != 0)
    return combine<arith::AddIOp>(index(inLane(resolved, 0), bits),
                                  laneNumbers(stride->value(), bits));
  return resized(evaluate(resolved), bits);
}

mlir::Value Emitter::resized(mlir::Value value, unsigned bits) {
  const unsigned present = mlir::getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  if (present == bits) return value;
  const mlir::Type type = spread(integer(0, bits), lanesOf(value)).getType();
  if (present < bits) return arith::ExtSIOp::create(builder, type, value);
  return arith::TruncIOp::create(builder, type, value);
}

mlir::Value Emitter::isNonNegative(Dim expression) {
  const Dim resolved = resolve(expression);
  if (const std::optional<bool> truth = ranges_.isNonNegative(resolved))
    return integer(*truth ? 1 : 0, 1);
  mlir::Value value, zero;
  const std::optional<Dim> stride = laneStride(resolved);
  if (stride == Dim(1) || stride == Dim(-1)) {
    // Only whether the first lane is near zero matters, and that fits in 32 bits.
    const Dim first = Dim::max(Dim::min(inLane(resolved, 0), lanes_), -lanes_);
    value = spread(index(first, 32), lanes_);
    zero = laneNumbers(-stride->value(), 32);
  } else {
    value = evaluate(resolved);
    zero = spread(integer(0, indexBits), lanesOf(value));
  }
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::sge, value, zero);
}

void Emitter::checkWidth(Dim resolved) {
  if (indexBits == 64 || mayOverflow_) return;
  const int64_t limit = llvm::maxIntN(indexBits);
  const std::optional<Range> range = ranges_.of(resolved);
  mayOverflow_ = !(range && range->low >= -limit && range->high <= limit);
}

mlir::Value Emitter::evaluate(Dim resolved) {
  checkWidth(resolved);
  if (resolved.is_static()) return integer(resolved.value(), indexBits);
  if (const auto meaning = meanings_.find(resolved); meaning != meanings_.end())
    return meaning->second.value;
  const unsigned scope = std::min(scopeOf(resolved), current_);
  auto& known = scopes_[scope].indices;
  if (const auto found = known.find(resolved); found != known.end()) return found->second;
  mlir::Value value;
  at(scope, [&] { value = evaluateSum(resolved); });
  return known[resolved] = value;
}

mlir::Value Emitter::evaluateSum(Dim resolved) {
  const std::span<const Dim::Term> terms = resolved.terms();
  if (resolved.constant() != 0)
    return combine<arith::AddIOp>(evaluate(resolved - resolved.constant()),
                                  evaluate(resolved.constant()));
  if (terms.size() > 1) {
    // Terms of the innermost loop are added last, so that the sum of the others is hoisted.
    const auto byScope = [&](const Dim::Term& term) { return scopeOf(toDim(term)); };
    const Dim last = toDim(*std::ranges::max_element(terms, {}, byScope));
    const mlir::Value rest = evaluate(resolved - last);
    return combine<arith::AddIOp>(rest, evaluate(last));
  }
  const Dim::Term& term = terms.front();
  if (term.coefficient == 1 && term.factors.size() == 1) return evaluate(term.factors.front());
  const auto last = std::ranges::max_element(
      term.factors, {}, [&](const Factor& factor) { return scopeOf(factor.self); });
  Dim::Term rest = term;
  rest.factors.erase(rest.factors.begin() + (last - term.factors.begin()));
  const mlir::Value scale = evaluate(toDim(rest));
  return combine<arith::MulIOp>(evaluate(last->self), scale);
}

mlir::Value Emitter::unboundSize(Dim symbol) {
  throw Error(ErrorKind::internal, "no value for the symbol " + to_string(symbol));
}

mlir::Value Emitter::evaluate(const Factor& factor) {
  if (factor.kind == Factor::Kind::symbol) return unboundSize(factor.self);
  const mlir::Value lhs = evaluate(factor.lhs);
  mlir::Value rhs = evaluate(factor.rhs);
  if (factor.kind == Factor::Kind::min) return combine<arith::MinSIOp>(lhs, rhs);
  if (factor.kind == Factor::Kind::max) return combine<arith::MaxSIOp>(lhs, rhs);

  // A divisor is a size, which is 0 for an empty array. A hoisted division would trap even so.
  if (!(factor.rhs >= 1)) rhs = combine<arith::MaxSIOp>(rhs, integer(1, indexBits));
  if (ranges_.isNonNegative(factor.lhs) == true) return combine<arith::DivUIOp>(lhs, rhs);
  // Below zero, floor(a / b) is ~(~a / b).
  const mlir::Value sign = combine<arith::ShRSIOp>(lhs, integer(indexBits - 1, indexBits));
  return combine<arith::XOrIOp>(combine<arith::DivUIOp>(combine<arith::XOrIOp>(lhs, sign), rhs),
                                sign);
}

} // namespace top::codegen

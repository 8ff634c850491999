// Identities that hold for NaN, infinity and both zeros. Few of them do on complex numbers, where
// even `z * 1` turns an infinite part into NaN.
#include "simplify/rules.h"

#include <top/ir/constants.h>

#include <cmath>

namespace top::transforms {
namespace {

using ir::Builder;
using ir::Elementwise;
using ir::Val;
using mlir::Operation;
using mlir::Value;

/// The op of that kind that defines `value`, if there is one.
Operation* madeBy(Value value, Elementwise kind) {
  auto op = value.getDefiningOp<ir::ElementwiseOp>();
  return op && op.getKind() == kind ? op.getOperation() : nullptr;
}

bool is(Value value, double number) { return knownNumber(value) == number; }

/// Proves that no element of a value is -0. A sum is -0 only if both of its terms are, so this
/// holds of an accumulator that starts at +0.
class ZeroSignProof {
public:
  bool holdsFor(Value value) {
    if (!is_inexact(ir::typeOf(value).getDtype()) || llvm::is_contained(assumed_, value))
      return true;
    if (--steps_ < 0) return false;
    if (const std::optional<double> number = knownNumber(value))
      return *number != 0 || !std::signbit(*number);
    if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(value)) return holdsForCarry(argument);
    if (Operation* sum = madeBy(value, Elementwise::add))
      return holdsFor(sum->getOperand(0)) || holdsFor(sum->getOperand(1));
    return llvm::TypeSwitch<Operation*, bool>(value.getDefiningOp())
        .Case([&](ir::MoveOp op) {
          return llvm::all_of(op.getSources(), [&](Value source) { return holdsFor(source); });
        })
        .Case([&](ir::ScatterOp op) {
          return op.getCombiner() == ir::Combiner::add && holdsFor(op.getInput());
        })
        .Case<ir::ScanOp, ir::WhileOp>([&](auto loop) {
          const unsigned index = llvm::cast<mlir::OpResult>(value).getResultNumber();
          return index < loop.getInits().size() && holdsFor(loop.getBody().getArgument(index));
        })
        .Default(false);
  }

private:
  // By induction over the steps of the loop.
  bool holdsForCarry(mlir::BlockArgument argument) {
    Operation* loop = argument.getOwner()->getParentOp();
    const unsigned index = argument.getArgNumber();
    auto scan = llvm::dyn_cast<ir::ScanOp>(loop);
    const bool isCarry = scan ? index < scan.getNumCarries() : llvm::isa<ir::WhileOp>(loop);
    if (!isCarry || !holdsFor(loop->getOperand(index))) return false;
    mlir::Block& body = loop->getRegions().back().front();
    assumed_.push_back(body.getArgument(index));
    const bool holds = holdsFor(body.getTerminator()->getOperand(index));
    assumed_.pop_back();
    return holds;
  }

  ir::Values assumed_;
  int steps_ = 48;
};

/// Whether `x + zero` is `x`, where `zero` is negated first if `subtract` is set.
bool leavesUnchanged(Value x, Value zero, bool subtract = false) {
  const std::optional<double> number = knownNumber(zero);
  return number == 0.0 && (std::signbit(*number) != subtract || ZeroSignProof().holdsFor(x));
}

/// `x + y`, where `y` is zero but for a few elements, as in the gradient of indexing. This makes
/// such a sum an update in place, whose cost does not depend on the size of `x`.
Value addSparse(Val x, Value y) {
  Builder& builder = x.builder();
  if (auto scatter = y.getDefiningOp<ir::ScatterOp>(); scatter && scatter->hasOneUse() &&
                                                       scatter.getCombiner() == ir::Combiner::add &&
                                                       leavesUnchanged(x, scatter.getInput()))
    return builder.scatter(ir::Combiner::add, x, scatter.getIndices(), scatter.getUpdates(),
                           ir::Indexing::of(scatter.getIndexing()), scatter.getUnique());
  if (auto update = y.getDefiningOp<ir::DynamicUpdateSliceOp>();
      update && update->hasOneUse() && leavesUnchanged(x, update.getInput())) {
    const Val window = builder(update.getUpdate());
    const Val old = builder.dynamicSlice(x, update.getStarts(), window.shape());
    return builder.dynamicUpdateSlice(x, old + window, update.getStarts());
  }
  return {};
}

Value add(Val x, Val y) {
  if (leavesUnchanged(x, y)) return x;
  if (Operation* negation = madeBy(y, Elementwise::neg))
    return x - x.builder()(negation->getOperand(0));
  return addSparse(x, y);
}

Value subtract(Val x, Val y) {
  if (leavesUnchanged(x, y, /*subtract=*/true)) return x;
  if (is_integer(x.dtype()) && x == y) return x.like(0);
  if (Operation* negation = madeBy(y, Elementwise::neg))
    return x + x.builder()(negation->getOperand(0));
  return {};
}

Value multiply(Val x, Val y) {
  if (is(y, 1)) return x;
  if (is(y, -1)) return -x;
  if (is_integer(x.dtype()) && is(y, 0)) return y;
  return {};
}

Value divide(Val x, Val y) {
  const std::optional<double> divisor = knownNumber(y);
  if (divisor == 1.0) return x;
  if (!divisor || !is_floating(x.dtype())) return {};
  // The reciprocal of a power of two is exact if it is a normal number.
  const int limit = -std::ilogb(dtypes::limits(x.dtype()).smallest);
  int exponent = 0;
  if (std::abs(std::frexp(*divisor, &exponent)) != 0.5 || std::abs(exponent - 1) > limit) return {};
  return x * (1 / *divisor);
}

Val repeatedProduct(Val x, int count) {
  if (count == 1) return x;
  const Val half = repeatedProduct(x, count / 2);
  return count % 2 == 0 ? half * half : half * half * x;
}

Value power(Val x, Val y) {
  const std::optional<double> exponent = knownNumber(y);
  if (!exponent || *exponent != std::trunc(*exponent)) return {};
  if (*exponent == 0) return x.like(1);
  if (*exponent == -1 && is_floating(x.dtype())) return 1 / x;
  // Each rounding adds up to one ULP, and half precision has none to spare.
  double limit = itemsize(x.dtype()) < 4 ? 2 : 4;
  if (is_integer(x.dtype())) limit = 64;
  if (*exponent < 0 || *exponent > limit) return {};
  return repeatedProduct(x, static_cast<int>(*exponent));
}

Value bitwiseAnd(Val x, Val y) {
  if (is(y, 0)) return y;
  return x == y || (x.dtype() == bool_ && is(y, 1)) ? x : Value();
}

Value bitwiseOr(Val x, Val y) {
  if (x.dtype() == bool_ && is(y, 1)) return y;
  return x == y || is(y, 0) ? x : Value();
}

Value select(Val condition, Val ifTrue, Val ifFalse) {
  if (ifTrue == ifFalse || is(condition, 1)) return ifTrue;
  if (is(condition, 0)) return ifFalse;
  if (Operation* negation = madeBy(condition, Elementwise::not_))
    return condition.builder().select(negation->getOperand(0), ifFalse, ifTrue);
  return {};
}

Value simplifyUnary(Elementwise kind, Value x) {
  Operation* inner = x.getDefiningOp<ir::ElementwiseOp>();
  if (inner == nullptr) return {};
  const bool repeats = madeBy(x, kind) != nullptr;
  const bool ofParts = madeBy(x, Elementwise::complex) != nullptr;
  switch (kind) {
  case Elementwise::neg:
  case Elementwise::not_:
  case Elementwise::conj: return repeats ? inner->getOperand(0) : Value();
  case Elementwise::stop_gradient: return repeats ? x : Value();
  case Elementwise::real: return ofParts ? inner->getOperand(0) : Value();
  case Elementwise::imag: return ofParts ? inner->getOperand(1) : Value();
  default: return {};
  }
}

Value simplifyBinary(Elementwise kind, Val x, Val y) {
  const auto eitherWay = [&](Value (*rule)(Val, Val)) {
    const Value result = rule(x, y);
    return result ? result : rule(y, x);
  };
  if (is_complex(x.dtype())) return {};
  switch (kind) {
  case Elementwise::add: return eitherWay(add);
  case Elementwise::sub: return subtract(x, y);
  case Elementwise::mul: return eitherWay(multiply);
  case Elementwise::div: return divide(x, y);
  case Elementwise::pow: return power(x, y);
  case Elementwise::and_: return eitherWay(bitwiseAnd);
  case Elementwise::or_: return eitherWay(bitwiseOr);
  case Elementwise::max:
  case Elementwise::min: return x == y ? x : Value();
  case Elementwise::shl:
  case Elementwise::lshr:
  case Elementwise::ashr: return is(y, 0) ? x : Value();
  default: return {};
  }
}

Value simplifyConversion(Builder& builder, ir::ConvertOp op) {
  const DType dtype = op.getType().getDtype();
  const DType middle = ir::typeOf(op.getInput()).getDtype();
  if (middle == dtype) return op.getInput();
  auto inner = op.getInput().getDefiningOp<ir::ConvertOp>();
  if (!inner) return {};
  // An integer wraps into a narrower one, but saturates by way of a float.
  const DType from = ir::typeOf(inner.getInput()).getDtype();
  if (!ir::holds(middle, from) || is_complex(middle) || (is_integer(from) && !is_integer(middle)))
    return {};
  return builder.convert(inner.getInput(), dtype);
}

} // namespace

Value simplifyArithmetic(Builder& builder, Operation* op) {
  if (auto convert = llvm::dyn_cast<ir::ConvertOp>(op)) return simplifyConversion(builder, convert);
  auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op);
  if (!elementwise) return {};
  const auto operand = [&](unsigned index) { return builder(op->getOperand(index)); };
  const Elementwise kind = elementwise.getKind();
  // A minifloat may lack a sign, or the reciprocal of a power of two. It is simplified once
  // widened.
  if (dtypes::is_minifloat(operand(0).dtype())) return {};
  if (op->getNumOperands() == 1) return simplifyUnary(kind, operand(0));
  if (op->getNumOperands() == 2) return simplifyBinary(kind, operand(0), operand(1));
  return kind == Elementwise::select ? select(operand(0), operand(1), operand(2)) : Value();
}

} // namespace top::transforms

// The lowering of each row of elementwise.td.
#include "scalar/scalar.h"

#include "scalar/exact.h"
#include "scalar/functions.h"
#include "scalar/missing.h"

#include <top/error.h>

#include <fmt/format.h>
#include <llvm/ADT/ScopeExit.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/IR/Matchers.h>

namespace top::codegen {

namespace arith = mlir::arith;
namespace math = mlir::math;
using ir::Elementwise;
using scalar::Lanes;
using Operands = llvm::ArrayRef<Lanes>;

namespace {

/// Beyond this cost, a call is cheap beside the work, and saves compiling the function again.
constexpr int inlineLimit = 60;

scalar::Function functionFor(Elementwise kind, DType dtype) {
  if (!is_floating(dtype)) return nullptr;
  for (const auto table : {scalar::exponentialFunction, scalar::trigonometricFunction,
                           scalar::gammaFunction, scalar::specialFunction})
    if (const scalar::Function function = table(kind)) return function;
  return nullptr;
}

Lanes less(const Lanes& x, const Lanes& y, DType dtype) {
  return is_signed(dtype) ? x < y : below(x, y);
}

Lanes lessOrEqual(const Lanes& x, const Lanes& y, DType dtype) {
  return is_floating(dtype) ? x <= y : ~less(y, x, dtype);
}

Lanes maximum(const Lanes& x, const Lanes& y, DType dtype) {
  if (!is_floating(dtype)) return select(less(x, y, dtype), y, x);
  // With a constant operand, as in max(x, 0), the order of -0 and +0 takes no extra instructions.
  if (mlir::matchPattern(y.value(), mlir::m_PosZeroFloat())) return select(x <= y, y, x);
  if (mlir::matchPattern(x.value(), mlir::m_PosZeroFloat())) return select(y <= x, x, y);
  if (!x.emitter().arithmetic.hasMaximum) return maximumByComparing(x, y);
  return x.emit<arith::MaximumFOp>(x.value(), y.value());
}

Lanes minimum(const Lanes& x, const Lanes& y, DType dtype) {
  if (!is_floating(dtype)) return select(less(y, x, dtype), y, x);
  if (!x.emitter().arithmetic.hasMaximum) return -maximumByComparing(-x, -y);
  return x.emit<arith::MinimumFOp>(x.value(), y.value());
}

Lanes magnitude(const Lanes& x, DType dtype) {
  if (is_floating(dtype)) return abs(x);
  return is_signed(dtype) ? select(x < 0, -x, x) : x;
}

Lanes sign(const Lanes& x, DType dtype) {
  if (is_floating(dtype)) return select(abs(x) > 0, flipSign(x.like(1), x), x);
  return is_signed(dtype) ? atMost(atLeast(x, -1), 1) : resize(x != 0, x.width());
}

/// The ops that take only a few instructions.
std::optional<Lanes> expandSimple(Elementwise kind, DType dtype, Operands operands) {
  const Lanes& x = operands.front();
  const Lanes& y = operands.back();
  const bool isSigned = is_signed(dtype);
  switch (kind) {
  case Elementwise::add: return x + y;
  case Elementwise::sub: return x - y;
  case Elementwise::mul: return x * y;
  case Elementwise::fma:
    // `expandFma` leaves none for a target without the instruction.
    return x.hasFma() ? std::optional(mulAdd(x, operands[1], y)) : std::nullopt;
  case Elementwise::div: return x.isFloat() ? x / y : integerQuotient(x, y, isSigned);
  case Elementwise::rem:
    return x.isFloat() ? floatRemainder(x, y) : integerRemainder(x, y, isSigned);
  case Elementwise::pow: return integerPower(x, y, isSigned);
  case Elementwise::max: return maximum(x, y, dtype);
  case Elementwise::min: return minimum(x, y, dtype);
  case Elementwise::neg: return -x;
  case Elementwise::abs: return magnitude(x, dtype);
  case Elementwise::sign: return sign(x, dtype);
  case Elementwise::clamp: return minimum(maximum(operands[1], x, dtype), y, dtype);
  case Elementwise::select: return select(x, operands[1], y);
  case Elementwise::stop_gradient: return x;

  case Elementwise::eq: return x == y;
  case Elementwise::ne: return x != y;
  case Elementwise::lt: return less(x, y, dtype);
  case Elementwise::le: return lessOrEqual(x, y, dtype);
  case Elementwise::gt: return less(y, x, dtype);
  case Elementwise::ge: return lessOrEqual(y, x, dtype);
  case Elementwise::is_finite: return isFinite(x);

  case Elementwise::and_: return x & y;
  case Elementwise::or_: return x | y;
  case Elementwise::xor_: return x ^ y;
  case Elementwise::not_: return ~x;
  case Elementwise::shl: return select(below(y, x.width()), x << y, 0);
  case Elementwise::lshr: return select(below(y, x.width()), x >> y, 0);
  case Elementwise::ashr: return shiftRightSigned(x, select(below(y, x.width()), y, x.width() - 1));
  case Elementwise::popcount: return x.emit<math::CtPopOp>(x.value());
  case Elementwise::clz: return x.emit<math::CountLeadingZerosOp>(x.value());

  case Elementwise::floor: return floor(x);
  case Elementwise::ceil: return ceil(x);
  case Elementwise::round_even: return roundEven(x);
  case Elementwise::round_away: return roundAway(x);
  case Elementwise::next_after: return nextAfter(x, y);
  case Elementwise::sqrt: return sqrt(x);
  case Elementwise::rsqrt: return 1 / sqrt(x);
  default: return std::nullopt;
  }
}

} // namespace

mlir::Value ScalarLowering::apply(mlir::ImplicitLocOpBuilder& builder, Elementwise kind,
                                  DType dtype, mlir::ValueRange operands) {
  const scalar::Emitter emitter{builder, module_, arithmetic_, dtype == f32};
  scalar::LanesList lanes;
  for (const mlir::Value operand : operands) lanes.emplace_back(emitter, operand);
  const llvm::StringRef name = ir::stringifyElementwise(kind);
  if (const scalar::Function function = functionFor(kind, dtype)) {
    // A device that cannot run a part of the expansion can then name the op.
    const llvm::scope_exit restore([&builder, outer = builder.getLoc()] { builder.setLoc(outer); });
    builder.setLoc(mlir::NameLoc::get(builder.getStringAttr(name)));
    if (callScalarFunctions && !llvm::isa<mlir::VectorType>(operands[0].getType()))
      return outlined(name, lanes, function, scalar::Use::everywhere).value();
    if (ir::infoOf(kind).costIn(dtype) <= inlineLimit) return function(lanes).value();
    return outlined(name, lanes, function).value();
  }
  if (const std::optional<Lanes> result = expandSimple(kind, dtype, lanes)) return result->value();
  throw Error(ErrorKind::internal,
              fmt::format("no lowering of {} on {}", name.str(), to_string(dtype)));
}

mlir::Value ScalarLowering::byteDot(mlir::ImplicitLocOpBuilder& builder, mlir::Value a,
                                    mlir::Value b, mlir::Value c) const {
  if (dotInstruction != nullptr) return dotInstruction(builder, a, b, c);
  const scalar::Emitter emitter{builder, module_, arithmetic_};
  Lanes sum(emitter, c);
  for (const int above : {24, 16, 8, 0}) {
    const auto byte = [&](mlir::Value word) {
      return shiftRightSigned(Lanes(emitter, word) << above, 24);
    };
    const Lanes left = byte(a);
    sum = sum + left * byte(b);
  }
  return sum.value();
}

mlir::Value ScalarLowering::multiplyAdd(mlir::ImplicitLocOpBuilder& builder, mlir::Value a,
                                        mlir::Value b, mlir::Value c) const {
  const scalar::Emitter emitter{builder, module_, arithmetic_};
  return scalar::mulAdd({emitter, a}, {emitter, b}, {emitter, c}).value();
}

} // namespace top::codegen

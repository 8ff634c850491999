// Conversions between dtypes, each rounded once.
#include "scalar/lanes.h"
#include "scalar/scalar.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

#include <cmath>

namespace top::codegen {

namespace arith = mlir::arith;
using scalar::Lanes;

namespace {

int widthOf(DType dtype) { return dtype == bool_ ? 1 : 8 * static_cast<int>(itemsize(dtype)); }

/// Every target with fused multiply-add also converts between `f16` and `f32`.
bool convertsF16(const Lanes& x) { return x.emitter().hasFma; }

/// The difference between the exponent biases of `f32` and `f16`, in place.
constexpr int rebias = (127 - 15) << 23;

Lanes halfToSingle(const Lanes& half, DType dtype) {
  if (dtype == f16 && convertsF16(half)) return toFloat(fromBits(half), 32);
  const Lanes bits = resize(half, 32);
  if (dtype == bf16) return fromBits(bits << 16);
  const Lanes magnitude = bits & 0x7fff;
  const Lanes normal =
      (magnitude << 13) + select(magnitude >= 0x7c00, bits.like(2 * rebias), rebias);
  const Lanes subnormal = toFloat(magnitude, 32) * 0x1p-24;
  return flipSign(select(magnitude < 0x400, subnormal, fromBits(normal)), bits << 16);
}

/// `bits` plus what carries into bit `dropped` if rounding to even should go up.
Lanes withRoundingCarry(const Lanes& bits, int dropped) {
  return bits + ((bits >> dropped) & 1) + ((int64_t{1} << (dropped - 1)) - 1);
}

Lanes singleToHalf(const Lanes& x, DType dtype) {
  if (dtype == f16 && convertsF16(x)) return bitsOf(toFloat(x, 16));
  const Lanes bits = bitsOf(x);
  if (dtype == bf16)
    return resize(select(isNan(x), bits | 0x400000, withRoundingCarry(bits, 16)) >> 16, 16);
  const Lanes a = abs(x);
  const Lanes normal = atMost(withRoundingCarry(bitsOf(a) - rebias, 13) >> 13, 0x7c00);
  // The last place of a number above a half is that of the subnormals.
  const Lanes subnormal = bitsOf(a + 0.5) & 0x7ff;
  const Lanes magnitude = select(isNan(x), 0x7e00, select(a < 0x1p-14, subnormal, normal));
  return resize(magnitude | ((bits >> 16) & 0x8000), 16);
}

// Rounding to odd keeps in the last bit whether anything was lost, so that rounding again to fewer
// bits gives what one rounding would.

Lanes toSingleRoundingToOdd(const Lanes& x) {
  if (x.width() == 32) return x;
  const Lanes nearest = toFloat(x, 32);
  const Lanes back = abs(toFloat(nearest, 64));
  const Lanes above = back > abs(x);
  return fromBits((bitsOf(nearest) - resize(above, 32)) | resize(above | (back < abs(x)), 32));
}

/// A 64-bit integer cut so that an `f64` holds it.
Lanes roundToOdd(const Lanes& x, bool isSigned) {
  constexpr int64_t exact = int64_t{1} << 53;
  const Lanes fits = isSigned ? below(x + exact, 2 * exact) : below(x, exact);
  return select(fits, x, (x | ((x & 0x7ff) + 0x7ff)) & -0x800);
}

Lanes integerToFloat(const Lanes& x, bool isSigned, int width) {
  if (x.width() < 32) return toFloat(resize(x, 32, isSigned), width);
  if (isSigned) return toFloat(x, width);
  mlir::Builder& builder = x.emitter().builder;
  return x.emit<arith::UIToFPOp>(
      x.typeWith(width == 32 ? builder.getF32Type() : builder.getF64Type()), x.value());
}

Lanes floatToInteger(const Lanes& x, DType to) {
  const int width = widthOf(to);
  const int valueBits = is_signed(to) ? width - 1 : width;
  const double end = std::ldexp(1.0, valueBits);
  const Lanes tooLarge = x >= end;
  const Lanes safe = select(x < end, atLeast(x, is_signed(to) ? -end : 0), 0);
  const mlir::Type type = x.typeWith(x.emitter().builder.getIntegerType(std::max(width, 32)));
  const Lanes whole = is_signed(to) || width < 32 ? x.emit<arith::FPToSIOp>(type, safe.value())
                                                  : x.emit<arith::FPToUIOp>(type, safe.value());
  return resize(select(tooLarge, ~uint64_t{0} >> (64 - valueBits), whole), width);
}

Lanes converted(const Lanes& x, DType from, DType to) {
  if (from == to) return x;
  if (is_half(from)) return converted(halfToSingle(x, from), f32, to);
  if (to == bool_) return x != 0;
  if (is_half(to)) {
    if (is_floating(from)) return singleToHalf(toSingleRoundingToOdd(x), to);
    const DType exact = x.width() < 32 ? f32 : f64;
    const Lanes cut = x.width() == 64 ? roundToOdd(x, is_signed(from)) : x;
    return converted(converted(cut, from, exact), exact, to);
  }
  if (is_floating(from)) return is_floating(to) ? toFloat(x, widthOf(to)) : floatToInteger(x, to);
  return is_floating(to) ? integerToFloat(x, is_signed(from), widthOf(to))
                         : resize(x, widthOf(to), is_signed(from));
}

} // namespace

mlir::Type registerType(mlir::MLIRContext* context, DType dtype) {
  mlir::Builder builder(context);
  if (dtype == f32) return builder.getF32Type();
  if (dtype == f64) return builder.getF64Type();
  return builder.getIntegerType(widthOf(dtype));
}

mlir::Value ScalarLowering::convert(mlir::ImplicitLocOpBuilder& builder, mlir::Value input,
                                    DType from, DType to) {
  const scalar::Emitter emitter{builder, module_, hasFma_};
  return converted({emitter, input}, from, to).value();
}

mlir::Value ScalarLowering::reducePrecision(mlir::ImplicitLocOpBuilder& builder, mlir::Value input,
                                            DType dtype, int64_t exponentBits,
                                            int64_t mantissaBits) {
  const scalar::Emitter emitter{builder, module_, hasFma_, dtype == f32};
  const Lanes x(emitter, input);
  Lanes a = abs(x);
  if (mantissaBits < x.mantissaBits()) {
    const int dropped = x.mantissaBits() - static_cast<int>(mantissaBits);
    a = fromBits(withRoundingCarry(bitsOf(a), dropped) & -(int64_t{1} << dropped));
  }
  if (exponentBits < x.width() - 1 - x.mantissaBits()) {
    // The narrower format has no subnormals.
    const int bias = (1 << (exponentBits - 1)) - 1;
    a = select(a >= std::ldexp(2.0, bias), scalar::infinity,
               select(a < std::ldexp(2.0, -bias), 0, a));
  }
  return select(isNan(x), x, flipSign(a, x)).value();
}

} // namespace top::codegen

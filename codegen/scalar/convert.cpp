// Conversions between dtypes, each rounded once.
#include "scalar/lanes.h"
#include "scalar/scalar.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

#include <cmath>

namespace top::codegen {

namespace arith = mlir::arith;
using dtypes::Specials;
using scalar::Lanes;

namespace {

int widthOf(DType dtype) { return dtype == bool_ ? 1 : 8 * static_cast<int>(itemsize(dtype)); }

/// Every target with fused multiply-add also converts between `f16` and `f32`.
bool convertsF16(const Lanes& x) { return x.emitter().arithmetic.hasFma; }

/// `bits` plus what carries into bit `dropped` if rounding to even should go up.
Lanes withRoundingCarry(const Lanes& bits, int dropped) {
  return bits + ((bits >> dropped) & 1) + ((int64_t{1} << (dropped - 1)) - 1);
}

/// How the bits of a narrow float line up with those of an `f32`.
struct Format {
  explicit Format(DType dtype)
      : row(dtypes::info(dtype)), limits(dtypes::limits(dtype)),
        signPlace(row.exponent_bits + row.fraction_bits), sign(1 << signPlace),
        dropped(23 - row.fraction_bits), rebias((127 - row.bias) << 23),
        largest(dtypes::encode(dtype, limits.largest)) {}

  const dtypes::Info& row;
  dtypes::Limits limits;
  int signPlace, sign;
  int dropped; ///< The bits at the end of an `f32` that it lacks.
  int rebias;  ///< The difference between the exponent biases, in place.
  int largest; ///< The bits of the greatest finite number.
};

// `f8e8m0fnu` is the exponent of an `f32`, except that the least stands for 2^-127 and not zero.
constexpr int leastPowerOfTwo = 0x400000;

Lanes narrowToSingle(const Lanes& narrow, DType dtype) {
  if (dtype == f16 && convertsF16(narrow)) return toFloat(fromBits(narrow), 32);
  const Lanes bits = resize(narrow, 32);
  if (dtype == bf16) return fromBits(bits << 16);
  if (dtype == f8e8m0fnu)
    return fromBits((bits << 23) |
                    select((bits == 0) | (bits == 0xff), bits.like(leastPowerOfTwo), 0));
  const Format format(dtype);
  const Lanes magnitude = bits & (format.sign - 1);
  const Lanes inPlace = magnitude << format.dropped;
  const Lanes subnormal = toFloat(magnitude, 32) * (format.limits.smallest * format.limits.epsilon);
  Lanes size = select(magnitude < 1 << format.row.fraction_bits, subnormal,
                      fromBits(inPlace + format.rebias));
  if (format.row.specials == Specials::ieee)
    size = select(magnitude > format.largest, fromBits(inPlace | 0x7f800000), size);
  if (format.row.specials == Specials::one_nan)
    size = select(magnitude > format.largest, scalar::notANumber, size);
  if (!dtypes::has_sign(dtype)) return size;
  const Lanes value = flipSign(size, bits << (31 - format.signPlace));
  if (format.row.specials != Specials::nan_for_minus_zero) return value;
  return select(bits == format.sign, scalar::notANumber, value);
}

/// The bits of the nearest narrow float, in an `i32`.
Lanes singleToNarrow(const Lanes& x, DType dtype) {
  const Lanes bits = bitsOf(x);
  if (dtype == bf16) return select(isNan(x), bits | 0x400000, withRoundingCarry(bits, 16)) >> 16;
  if (dtype == f8e8m0fnu) {
    // Ties go up, and what is not positive is NaN.
    const Lanes nearest = select(bits < leastPowerOfTwo * 3 / 2, 0, (bits + 0x400000) >> 23);
    return select((bits > 0) & (bits < 0x7f800000), nearest, 0xff);
  }
  const Format format(dtype);
  const Lanes a = abs(x);
  const Lanes normal =
      withRoundingCarry(bitsOf(a) - format.rebias, format.dropped) >> format.dropped;
  // The last place of this sum is that of the subnormals.
  const Lanes subnormal = bitsOf(a + std::ldexp(format.limits.smallest, format.dropped)) & 0xffff;
  // What follows the greatest finite number is an infinity or NaN, if there is one.
  const int beyond = format.largest + (format.row.specials == Specials::none ? 0 : 1);
  const Lanes magnitude = select(a < format.limits.smallest, subnormal, atMost(normal, beyond));
  if (!dtypes::has_sign(dtype)) return select(x >= 0, magnitude, beyond);
  const Lanes sign = (bits >> (31 - format.signPlace)) & format.sign;
  const int nan = dtypes::encode(dtype, scalar::notANumber);
  if (format.row.specials == Specials::nan_for_minus_zero)
    return select(isNan(x), nan, select(magnitude == 0, 0, magnitude | sign));
  return select(isNan(x), nan, magnitude) | sign;
}

/// An integer of fewer than 8 bits as the `i8` or `u8` of the same value.
Lanes extended(const Lanes& x, DType dtype) {
  const int spare = 8 - dtypes::bits(dtype);
  return is_signed(dtype) ? shiftRightSigned(x << spare, spare) : x & (0xff >> spare);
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

/// An integer of 32 or 64 bits, cut so that a float of its own width holds it.
Lanes roundToOdd(const Lanes& x, bool isSigned) {
  const int64_t exact = int64_t{2} << x.mantissaBits();
  const int64_t step = int64_t{1} << (x.width() - 1 - x.mantissaBits());
  const Lanes fits = isSigned ? below(x + exact, 2 * exact) : below(x, exact);
  return select(fits, x, (x | ((x & (step - 1)) + (step - 1))) & -step);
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
  const int valueBits = dtypes::bits(to) - (is_signed(to) ? 1 : 0);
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
  if (dtypes::is_narrow(from))
    return converted(is_floating(from) ? narrowToSingle(x, from) : extended(x, from),
                     dtypes::widened(from), to);
  if (to == bool_) return x != 0;
  if (dtypes::is_narrow(to) && is_integer(to))
    return (is_floating(from) ? floatToInteger(x, to) : resize(x, 8)) &
           ((1 << dtypes::bits(to)) - 1);
  if (dtypes::is_narrow(to) && is_floating(from)) {
    const Lanes single = toSingleRoundingToOdd(x);
    if (to == f16 && convertsF16(x)) return bitsOf(toFloat(single, 16));
    return resize(singleToNarrow(single, to), widthOf(to));
  }
  if (dtypes::is_narrow(to)) {
    const DType exact = x.width() < 64 ? f32 : f64;
    const Lanes cut = x.width() >= 32 ? roundToOdd(x, is_signed(from)) : x;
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
  const scalar::Emitter emitter{builder, module_, arithmetic_};
  return converted({emitter, input}, from, to).value();
}

mlir::Value ScalarLowering::reducePrecision(mlir::ImplicitLocOpBuilder& builder, mlir::Value input,
                                            DType dtype, int64_t exponentBits,
                                            int64_t mantissaBits) {
  const scalar::Emitter emitter{builder, module_, arithmetic_, dtype == f32};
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

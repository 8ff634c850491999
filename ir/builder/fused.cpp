// A sum that is rounded to odd keeps in its last bit whether anything was lost, so rounding it
// again to fewer bits gives what one rounding would. See Boldo and Melquiond, "Emulation of a FMA
// and correctly-rounded sums: proved algorithms using rounding to odd" (2008).
#include <top/ir/constants.h>
#include <top/ir/fused.h>

namespace top::ir {
namespace {

using Kind = Elementwise;

Val abs(Val x) { return apply(Kind::abs, x); }
Val isFinite(Val x) { return apply(Kind::is_finite, x); }
Val isZero(Val x) { return eq(x, x.like(0)); }
Val where(Val condition, Val a, Val b) { return a.builder().select(condition, a, b); }
Val clamp(Val x, double low, double high) {
  return apply(Kind::clamp, x.like(low), x, x.like(high));
}

Val bitsOf(Val x) { return x.builder().bitcast(x, x.dtype() == f64 ? i64 : i32); }
Val fromBits(Val bits) { return bits.builder().bitcast(bits, bits.dtype() == i64 ? f64 : f32); }

/// A number as its rounded value and what rounding lost.
struct Exact {
  Val value, error;
};

Exact orderedSum(Val large, Val small) {
  const Val sum = large + small;
  return {sum, small - (sum - large)};
}

// The sum and its rounding error, by ordering the operands first. Knuth's TwoSum needs no
// comparison, but XLA simplifies its error term away when one operand is a constant.
Exact exactSum(Val x, Val y) {
  const Val swap = abs(x) < abs(y);
  const Val large = where(swap, y, x);
  return orderedSum(large, where(swap, x, y));
}

/// `x.value`, except where `wanted` holds and `x` is inexact: there, the adjacent float on the
/// other side of the exact value.
Val otherNeighbour(Exact x, Val wanted) {
  const Val bits = bitsOf(x.value);
  const Val outward = eq(x.value < 0, x.error < 0);
  const Val inexact = abs(x.error) > 0;
  const Val step = where(outward, bits.like(1), bits.like(-1));
  return where(wanted & inexact, fromBits(bits + step), x.value);
}

Val roundedToOdd(Exact x) { return otherNeighbour(x, isZero(bitsOf(x.value) & 1)); }

//===--- f64, which has no wider dtype ---===//

constexpr int fractionBits = 52;
constexpr int bias = 1023;

Val powerOfTwo(Val exponent) {
  return fromBits(apply(Kind::shl, exponent + bias, exponent.like(fractionBits)));
}

/// x = mantissa * 2^exponent, where 1 <= |mantissa| < 2, for a finite x other than zero.
struct Scaled {
  Val mantissa, exponent;
};

Scaled decompose(Val x) {
  const Val subnormal = abs(x) < 0x1p-1022;
  const Val bits = bitsOf(where(subnormal, x * 0x1p64, x));
  const Val places = bits.like(fractionBits);
  const Val exponent = (apply(Kind::lshr, bits, places) & 0x7ff) - bias;
  return {fromBits(bits - apply(Kind::shl, exponent, places)),
          where(subnormal, exponent - 64, exponent)};
}

/// Dekker's product of two mantissas, from halves of 26 bits.
Exact exactProduct(Val x, Val y) {
  const auto halves = [](Val whole) {
    const Val high = fromBits((bitsOf(whole) + 0x1p26) & -0x1p27);
    return std::pair{high, whole - high};
  };
  const auto [xHigh, xLow] = halves(x);
  const auto [yHigh, yLow] = halves(y);
  const Val high = xHigh * yHigh;
  const Val crossed = xHigh * yLow;
  const Exact most = orderedSum(high, crossed + xLow * yHigh);
  return orderedSum(most.value, most.error + xLow * yLow);
}

/// `x * 2^exponent`, for an `x` of moderate size. A subnormal result rounds `x.value` again, and
/// if that is a tie, `x.error` decides it.
Val rescale(Exact x, Val exponent) {
  const Val units = abs(x.value) * powerOfTwo(clamp(exponent + 1074, -200, 200));
  const Val untied = otherNeighbour(x, eq(units - apply(Kind::floor, units), units.like(0.5)));
  const Val whole = clamp(exponent, -1200, 1200);
  const Val half = apply(Kind::ashr, whole, whole.like(1));
  const Val partly = untied * powerOfTwo(half);
  return partly * powerOfTwo(whole - half);
}

Val doubleFma(Val a, Val b, Val c) {
  // All is scaled so that the product is near 1, where nothing overflows or underflows. Of a far
  // smaller addend only the sign counts, and a far larger one is the result.
  const Scaled x = decompose(a);
  const Scaled y = decompose(b);
  const Scaled z = decompose(c);
  const Val exponent = x.exponent + y.exponent;
  const Val lead = z.exponent - exponent;
  const Val noAddend = isZero(c);
  const Val addend = where(noAddend, c, z.mantissa * powerOfTwo(clamp(lead, -200, 60)));
  const Exact product = exactProduct(x.mantissa, y.mantissa);
  const Exact head = exactSum(product.value, addend);
  const Val tail = roundedToOdd(exactSum(head.error, product.error));
  const Val usual = rescale(exactSum(head.value, tail), exponent);

  const auto isOrdinary = [](Val factor) {
    const Val finite = isFinite(factor);
    return finite & ~isZero(factor);
  };
  const Val outweighs = (lead > 60) & ~noAddend;
  const Val result = where(outweighs | ~isFinite(c), c, usual);
  const Val first = isOrdinary(a);
  const Val ordinary = first & isOrdinary(b);
  return where(ordinary, result, a * b + c);
}

} // namespace

Val emulateFma(Val a, Val b, Val c) {
  if (a.dtype() == f64) return doubleFma(a, b, c);
  // The wider dtype holds the product exactly. For bf16, f32 lacks the range.
  Builder& builder = a.builder();
  const DType wide = holds(f16, a.dtype()) ? f32 : f64;
  const Val x = builder.convert(a, wide);
  const Val product = x * builder.convert(b, wide);
  return builder.convert(roundedToOdd(exactSum(product, builder.convert(c, wide))), a.dtype());
}

} // namespace top::ir

// The two orders that floats are sorted in.
#include <top/ir/builder.h>

namespace top::ir {

Val precedes(Val a, Val b) {
  return is_inexact(a.dtype()) ? (a < b) | (eq(a, a) & ne(b, b)) : a < b;
}

Val totalOrderKey(Val x) {
  if (!is_floating(x.dtype())) return x;
  Builder& b = x.builder();
  // A float without infinities has one NaN of each sign at most, and `f32` keeps those apart.
  if (!dtypes::has_infinity(x.dtype())) x = b.convert(x, f32);
  // Floats are in sign and magnitude form, so the bits of negative ones sort in reverse.
  const int width = dtypes::bits(x.dtype());
  const Val bits = b.bitcast(x, dtypes::with_bits(dtypes::Kind::signed_, width).value());
  const Val magnitude = b.fullInteger(bits.type(), llvm::maxIntN(width));
  return b.select(bits < 0, bits ^ magnitude, bits);
}

} // namespace top::ir

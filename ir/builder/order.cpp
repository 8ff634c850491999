// The two orders that floats are sorted in.
#include <top/ir/builder.h>

namespace top::ir {

Val precedes(Val a, Val b) {
  return is_inexact(a.dtype()) ? (a < b) | (eq(a, a) & ne(b, b)) : a < b;
}

Val totalOrderKey(Val x) {
  if (!is_floating(x.dtype())) return x;
  // Floats are in sign and magnitude form, so the bits of negative ones sort in reverse.
  Builder& b = x.builder();
  const size_t bytes = itemsize(x.dtype());
  const Val bits = b.bitcast(x, dtypes::find(dtypes::Kind::signed_, bytes).value());
  const Val magnitude = b.fullInteger(bits.type(), llvm::maxIntN(static_cast<int64_t>(8 * bytes)));
  return b.select(bits < 0, bits ^ magnitude, bits);
}

} // namespace top::ir

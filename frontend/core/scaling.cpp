#include "core/scaling.h"

#include "core/floats.h"
#include "core/operation.h"

#include <top/elementwise.h>
#include <top/layout.h>
#include <top/reductions.h>

namespace top::detail {

Array largest_part(const Array& x, const Axes& axes) {
  const Array fixed = stop_gradient(x);
  const Array sizes =
      is_complex(x.dtype()) ? maximum(abs(real(fixed)), abs(imag(fixed))) : abs(fixed);
  return expand_dims(reduce_max(sizes, axes), axes);
}

Array unit_for(const Array& size) {
  const DType dtype = size.dtype();
  const bool is_double = dtype == f64;
  const Array normal =
      maximum(where(isfinite(size) & (size > 0), size, 1), dtypes::limits(dtype).smallest);
  // Clearing the fraction is far cheaper than a logarithm, which matters for short vectors.
  const int fraction = is_double ? 52 : 23;
  const Array bits = bitcast(normal, is_double ? i64 : i32);
  const Array power = bitcast(left_shift(right_shift(bits, fraction), fraction), dtype);
  // Scales only as far as the edge of the safe range, not to 1. The backward pass multiplies a
  // cotangent by this factor before it divides by it, so a larger one could overflow.
  const double safe = is_double ? 0x1p250 : 0x1p30;
  return power / clip(power, 1 / safe, safe);
}

Array scaled(const Array& x, const Array& factor) {
  return is_complex(x.dtype()) ? complex(real(x) * factor, imag(x) * factor) : x * factor;
}

Array binary_order(const Array& x) {
  const Array size = abs(stop_gradient(x));
  return log2(where(isfinite(size) & (size > 0), size, 1));
}

Array times_power_of_two(const Array& x, const Array& exponent) {
  // 2^exponent may be out of range, so it is applied as three factors, each a normal number.
  // Together they can scale the smallest subnormal past the largest finite number.
  const double most = real_dtype(x.dtype()) == f64 ? 3000 : 360;
  const Array whole = clip(exponent, -most, most);
  const Array third = trunc(whole / 3);
  const Array factor = exp2(third);
  return scaled(scaled(scaled(x, factor), factor), exp2(whole - 2 * third));
}

} // namespace top::detail

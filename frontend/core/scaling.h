// Scaling by powers of two, which is exact, so that a formula neither overflows nor underflows on
// the way to a result that fits. All scales are constants to a derivative, and all of these take
// floats of at least single precision.
#pragma once

#include <top/array.h>

namespace top::detail {

/// The largest real or imaginary part along `axes`, which are kept. Negative if there is none.
Array largest_part(const Array& x, const Axes& axes);

/// What to divide numbers up to `size` by, so that sums of their squares are safely in range. It is
/// 1 if they are already, which leaves ordinary results as the plain formula gives them.
Array unit_for(const Array& size);
/// `x` times a real factor, part by part. A complex multiplication would compute inf * 0, and so
/// turn one part into NaN where the other is infinite.
Array scaled(const Array& x, const Array& factor);

/// log2 |x|, or 0 if that is not finite.
Array binary_order(const Array& x);
/// x 2^exponent, for a whole exponent whose power need not be in range.
Array times_power_of_two(const Array& x, const Array& exponent);

} // namespace top::detail

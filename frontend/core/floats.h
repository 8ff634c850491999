// The precision in which formulas on floats are worked out.
#pragma once

#include <top/array.h>

namespace top::detail {

/// `x` as floats of at least single precision, in which sums and squares do not overflow early.
Array to_single_or_wider(const Array& x);
/// |x|^2, which is real, and smooth at zero.
Array squared_magnitude(const Array& x);

} // namespace top::detail

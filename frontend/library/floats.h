// Facts about floating-point dtypes, and the precision in which formulas on them are worked out.
#pragma once

#include <top/array.h>

namespace top::detail {

struct FloatLimits {
  double epsilon;
  double smallest; ///< Of the normal numbers.
  double largest;
};
/// Throws unless `dtype` is a real floating-point type.
FloatLimits limits_of(DType dtype);

/// `x` as floats of at least single precision, in which sums and squares do not overflow early.
Array to_single_or_wider(const Array& x);
/// |x|^2, which is real, and smooth at zero.
Array squared_magnitude(const Array& x);

} // namespace top::detail

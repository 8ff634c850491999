// What the samplers share.
#pragma once

#include "library/library.h"

namespace top::detail {

/// The shape that was asked for, which the parameters must broadcast to, or else theirs.
Shape sample_shape(const Shape& given, const Shape& parameters);
void check_integer_dtype(DType dtype);

} // namespace top::detail

#include "library/floats.h"

#include "library/library.h"

#include <top/elementwise.h>

#include <cfloat>

namespace top::detail {

FloatLimits limits_of(DType dtype) {
  switch (dtype) {
  case f16: return {0x1p-10, 0x1p-14, 0x1.ffcp15};
  case bf16: return {0x1p-7, FLT_MIN, 0x1.fep127};
  case f32: return {FLT_EPSILON, FLT_MIN, FLT_MAX};
  case f64: return {DBL_EPSILON, DBL_MIN, DBL_MAX};
  default: fail(ErrorKind::dtype_mismatch, "needs a floating-point dtype, but got {}", dtype);
  }
}

Array to_single_or_wider(const Array& x) {
  const Type type = inexact(Type::of(x));
  return cast(x, {promote_types(type.dtype, f32), type.weak});
}

Array squared_magnitude(const Array& x) {
  return is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(x);
}

} // namespace top::detail

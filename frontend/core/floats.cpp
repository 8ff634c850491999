#include "core/floats.h"

#include "core/operation.h"

#include <top/elementwise.h>

namespace top::detail {

Array to_single_or_wider(const Array& x) {
  const Type type = inexact(Type::of(x));
  return cast(x, {dtypes::widened(type.dtype), type.weak});
}

Array squared_magnitude(const Array& x) {
  return is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(x);
}

} // namespace top::detail

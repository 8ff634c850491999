#pragma once

#include <top/top.h>

namespace top::test {

/// Numbers from -1 to 1, which are the same on all replicas.
inline Array counting(const Shape& shape, double scale) {
  return reshape(sin(scale * arange(1.0, static_cast<double>(element_count(shape)) + 1)), shape);
}

} // namespace top::test

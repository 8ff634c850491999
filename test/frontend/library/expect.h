// Compares arrays with literals such as `2x2xf32=1,2,3,4`. Those in this folder are JAX 0.10.2's
// results with 64-bit types on, unless a test says otherwise. Positions and counts are always i64.
#pragma once

#include "checks.h"

#include <top/array_file.h>

#include <cmath>

namespace top::test {

inline Array literal(std::string_view text) { return Array(parse_literal(text)); }

/// Irregular values between -1 and 1.
inline Array ramp(const Shape& shape) {
  return reshape(sin(arange(element_count(shape), f64) * 1.7), shape);
}

/// The dtype and shape must match, and the elements to the digits that are written.
inline void expect(const Array& actual, std::string_view expected, Where where = Where::current()) {
  const double tolerance = actual.dtype() == f64 ? 1e-9 : 4e-6;
  const auto close = [&](double a, double b) {
    if (!std::isfinite(b)) return std::isnan(b) ? std::isnan(a) : a == b;
    return std::abs(a - b) <= tolerance * std::max(std::abs(b), 0.1);
  };
  const Array wanted = literal(expected);
  INFO(where.file_name() << ':' << where.line() << ": " << show(actual) << " for " << expected);
  CHECK(actual.spec() == wanted.spec());
  CHECK(std::ranges::equal(actual.to_vector<double>(), wanted.to_vector<double>(), close));
}

} // namespace top::test

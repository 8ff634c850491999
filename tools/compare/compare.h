// Compares buffers of any dtype, for `toptool check` and for the tests.
#pragma once

#include <top/buffer.h>

#include <complex>
#include <cstdint>
#include <span>
#include <string>

namespace top::compare {

/// 64-bit integers are rounded.
std::complex<double> element(const Buffer& buffer, std::int64_t index);

/// A floating-point or complex element must be within one of these bounds. Integers, infinities
/// and NaN must match exactly, though any NaN matches any other.
struct Tolerance {
  std::uint64_t ulps = 0; ///< For each part of a complex number.
  double absolute = 0;
  double relative = 0; ///< To the magnitude of the expected element.
  /// Whether 0 and -0 differ.
  bool signed_zeros = false;
};

/// Describes the first difference, or is empty: `CHECK(difference(actual, expected) == "")`.
std::string difference(const Buffer& actual, const Buffer& expected, Tolerance tolerance = {});
std::string difference(std::span<const Buffer> actual, std::span<const Buffer> expected,
                       Tolerance tolerance = {});

} // namespace top::compare

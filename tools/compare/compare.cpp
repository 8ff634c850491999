#include "compare.h"

#include <top/blocks.h>
#include <top/format.h>
#include <top/runtime/elements.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace top::compare {
namespace {

/// The bits of the `index`th real number, which may be a part of a complex one.
std::uint64_t load_bits(const Buffer& buffer, std::int64_t index) {
  const DType part = real_dtype(buffer.dtype());
  return dtypes::load_bits(part, buffer.data() + static_cast<std::size_t>(index) * itemsize(part));
}

/// The number of representable values from one float to another.
std::uint64_t ulp_distance(std::uint64_t a, std::uint64_t b, const dtypes::Info& format) {
  const std::uint64_t sign = std::uint64_t{1} << (format.exponent_bits + format.fraction_bits);
  if (((a ^ b) & sign) != 0) return (a & ~sign) + (b & ~sign);
  return a > b ? a - b : b - a;
}

bool matches(const Buffer& actual, const Buffer& expected, std::int64_t index,
             const Tolerance& tolerance) {
  if (!is_inexact(actual.dtype())) return load_bits(actual, index) == load_bits(expected, index);

  const std::complex<double> got = element(actual, index), want = element(expected, index);
  const std::int64_t parts = is_complex(actual.dtype()) ? 2 : 1;
  std::uint64_t ulps = 0;
  double distance = 0, magnitude = 0;
  for (std::int64_t part = 0; part < parts; ++part) {
    const double a = part == 0 ? got.real() : got.imag(), b = part == 0 ? want.real() : want.imag();
    if (std::isnan(a) && std::isnan(b)) continue;
    if (a == b && tolerance.signed_zeros && std::signbit(a) != std::signbit(b)) return false;
    if (!std::isfinite(a) || !std::isfinite(b)) {
      if (a != b) return false;
      continue;
    }
    const std::int64_t place = parts * index + part;
    ulps = std::max(ulps, ulp_distance(load_bits(actual, place), load_bits(expected, place),
                                       dtypes::info(actual.dtype())));
    distance = std::hypot(distance, a - b);
    magnitude = std::hypot(magnitude, b);
  }
  return ulps <= tolerance.ulps ||
         distance <= std::max(tolerance.absolute, tolerance.relative * magnitude);
}

std::string element_text(const Buffer& buffer, std::int64_t index) {
  const DType dtype = buffer.dtype();
  if (is_signed(dtype)) return fmt::to_string(static_cast<std::int64_t>(load_bits(buffer, index)));
  if (!is_inexact(dtype)) return fmt::to_string(load_bits(buffer, index));
  const std::complex<double> value = element(buffer, index);
  if (is_complex(dtype)) return fmt::format("{}{:+}i", value.real(), value.imag());
  if (dtype != f64) return fmt::to_string(static_cast<float>(value.real()));
  return fmt::to_string(value.real());
}

} // namespace

std::complex<double> element(const Buffer& buffer, std::int64_t index) {
  return dtypes::visit(buffer.dtype(), [&]<class T>(T value) -> std::complex<double> {
    std::memcpy(&value, buffer.data() + index * sizeof value, sizeof value);
    if constexpr (std::integral<T>)
      return static_cast<double>(value);
    else if constexpr (Element<T>)
      return value;
    else
      return value.value();
  });
}

std::string difference(const Buffer& actual, const Buffer& expected, Tolerance tolerance) {
  if (actual.spec() != expected.spec())
    return fmt::format("the type is {}, not {}", actual.spec(), expected.spec());
  if (is_quantized(actual.dtype())) {
    const Spec bytes = as_bytes(actual.spec());
    return difference(Buffer::copy_of(bytes, actual.data()),
                      Buffer::copy_of(bytes, expected.data()));
  }
  for (std::int64_t i = 0; i < actual.size(); ++i) {
    if (!matches(actual, expected, i, tolerance))
      return fmt::format("element {} of {} is {}, not {}", i, actual.spec(),
                         element_text(actual, i), element_text(expected, i));
  }
  return "";
}

std::string difference(std::span<const Buffer> actual, std::span<const Buffer> expected,
                       Tolerance tolerance) {
  if (actual.size() != expected.size())
    return fmt::format("there are {} results, not {}", actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::string text = difference(actual[i], expected[i], tolerance); !text.empty())
      return fmt::format("result {}: {}", i, text);
  }
  return "";
}

} // namespace top::compare

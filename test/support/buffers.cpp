#include "support/buffers.h"

#include <top/format.h>

#include <cmath>
#include <cstring>
#include <stdexcept>

namespace top::test {
namespace {

/// The bits of the `index`th number of `size` bytes.
std::uint64_t load_bits(const Buffer& buffer, std::int64_t index, std::size_t size) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, buffer.data() + static_cast<std::size_t>(index) * size, size);
  return bits;
}

std::int64_t load_signed(const Buffer& buffer, std::int64_t index) {
  const std::size_t size = itemsize(buffer.dtype());
  const std::size_t spare = 64 - 8 * size;
  return static_cast<std::int64_t>(load_bits(buffer, index, size) << spare) >> spare;
}

/// The number of representable values from one float of `size` bytes to another.
std::uint64_t ulp_distance(std::uint64_t a, std::uint64_t b, std::size_t size) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * size - 1);
  if (((a ^ b) & sign) != 0) return (a & ~sign) + (b & ~sign);
  return a > b ? a - b : b - a;
}

bool matches(const Buffer& actual, const Buffer& expected, std::int64_t index,
             const Tolerance& tolerance) {
  const std::size_t size = itemsize(real_dtype(actual.dtype()));
  if (!is_inexact(actual.dtype()))
    return load_bits(actual, index, size) == load_bits(expected, index, size);

  const std::complex<double> got = element(actual, index), want = element(expected, index);
  const double magnitude = std::isfinite(std::abs(want)) ? std::abs(want) : 0;
  const auto close = [&](double a, double b, std::int64_t place) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
    if (a == b) return !tolerance.signed_zeros || std::signbit(a) == std::signbit(b);
    if (std::isinf(a) || std::isinf(b)) return false;
    return std::abs(a - b) <= std::max(tolerance.absolute, tolerance.relative * magnitude) ||
           ulp_distance(load_bits(actual, place, size), load_bits(expected, place, size), size) <=
               tolerance.ulps;
  };
  if (!is_complex(actual.dtype())) return close(got.real(), want.real(), index);
  return close(got.real(), want.real(), 2 * index) && close(got.imag(), want.imag(), 2 * index + 1);
}

std::string element_text(const Buffer& buffer, std::int64_t index) {
  const DType dtype = buffer.dtype();
  if (is_signed(dtype)) return fmt::to_string(load_signed(buffer, index));
  if (!is_inexact(dtype)) return fmt::to_string(load_bits(buffer, index, itemsize(dtype)));
  const std::complex<double> value = element(buffer, index);
  if (is_complex(dtype)) return fmt::format("{}{:+}i", value.real(), value.imag());
  return fmt::to_string(value.real());
}

} // namespace

// Steele, Lea and Flood's SplitMix64.
std::uint64_t Random::bits() {
  state_ += 0x9e3779b97f4a7c15;
  std::uint64_t mixed = (state_ ^ (state_ >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

std::int64_t Random::integer(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
}

double Random::real(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
}

std::complex<double> element(const Buffer& buffer, std::int64_t index) {
  const DType dtype = buffer.dtype();
  switch (dtype) {
  case f16:
  case bf16: return half_to_float(dtype, buffer.elements<std::uint16_t>()[index]);
  case f32: return buffer.elements<float>()[index];
  case f64: return buffer.elements<double>()[index];
  case c64: return buffer.elements<std::complex<float>>()[index];
  case c128: return buffer.elements<std::complex<double>>()[index];
  default:
    if (is_signed(dtype)) return static_cast<double>(load_signed(buffer, index));
    return static_cast<double>(load_bits(buffer, index, itemsize(dtype)));
  }
}

void set_element(const Buffer& buffer, std::int64_t index, std::complex<double> value) {
  const DType dtype = buffer.dtype();
  const double real = value.real();
  switch (dtype) {
  case bool_: buffer.elements<bool>()[index] = value != 0.0; break;
  case f16:
  case bf16: buffer.elements<std::uint16_t>()[index] = half_from_double(dtype, real); break;
  case f32: buffer.elements<float>()[index] = static_cast<float>(real); break;
  case f64: buffer.elements<double>()[index] = real; break;
  case c64: buffer.elements<std::complex<float>>()[index] = std::complex<float>(value); break;
  case c128: buffer.elements<std::complex<double>>()[index] = value; break;
  default:
    const auto bits = real < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(real))
                               : static_cast<std::uint64_t>(real);
    const std::size_t size = itemsize(dtype);
    std::memcpy(buffer.data() + static_cast<std::size_t>(index) * size, &bits, size);
  }
}

std::vector<double> to_doubles(const Buffer& buffer) {
  std::vector<double> values(buffer.size());
  for (std::int64_t i = 0; i < buffer.size(); ++i) values[i] = element(buffer, i).real();
  return values;
}

Buffer make_buffer(Spec spec, const std::vector<double>& values) {
  Buffer buffer = Buffer::allocate(std::move(spec));
  if (buffer.size() != std::ssize(values))
    throw std::invalid_argument(fmt::format("{} values for {}", values.size(), buffer.spec()));
  for (std::int64_t i = 0; i < buffer.size(); ++i) set_element(buffer, i, values[i]);
  return buffer;
}

Buffer random_buffer(Random& random, Spec spec, double low, double high) {
  if (!is_inexact(spec.dtype))
    return random_whole_buffer(random, std::move(spec), std::llround(low), std::llround(high));
  Buffer buffer = Buffer::allocate(std::move(spec));
  for (std::int64_t i = 0; i < buffer.size(); ++i)
    set_element(buffer, i, {random.real(low, high), random.real(low, high)});
  return buffer;
}

Buffer random_whole_buffer(Random& random, Spec spec, std::int64_t low, std::int64_t high) {
  if (spec.dtype == bool_) {
    low = 0;
    high = 1;
  }
  const bool complex = is_complex(spec.dtype);
  const auto next = [&] { return static_cast<double>(random.integer(low, high)); };
  Buffer buffer = Buffer::allocate(std::move(spec));
  for (std::int64_t i = 0; i < buffer.size(); ++i)
    set_element(buffer, i, {next(), complex ? next() : 0});
  return buffer;
}

std::string difference(const Buffer& actual, const Buffer& expected, Tolerance tolerance) {
  if (actual.spec() != expected.spec())
    return fmt::format("the type is {}, not {}", actual.spec(), expected.spec());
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

} // namespace top::test

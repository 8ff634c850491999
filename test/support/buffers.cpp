#include "support/buffers.h"

#include <top/format.h>

#include <cmath>
#include <cstring>
#include <stdexcept>

namespace top::test {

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

void set_element(const Buffer& buffer, std::int64_t index, std::complex<double> value) {
  const DType dtype = buffer.dtype();
  const double real = value.real();
  switch (dtype) {
  case bool_: buffer.elements<bool>()[index] = value != 0.0; break;
  case f32: buffer.elements<float>()[index] = static_cast<float>(real); break;
  case f64: buffer.elements<double>()[index] = real; break;
  case c64: buffer.elements<std::complex<float>>()[index] = std::complex<float>(value); break;
  case c128: buffer.elements<std::complex<double>>()[index] = value; break;
  default:
    std::uint64_t bits = 0;
    if (is_floating(dtype))
      bits = dtypes::encode(dtype, real);
    else
      bits = real < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(real))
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

} // namespace top::test

// Makes and compares buffers of any dtype.
#pragma once

#include "compare.h"

#include <top/buffer.h>

#include <complex>
#include <cstdint>
#include <vector>

namespace top::test {

using compare::difference;
using compare::element;
using compare::Tolerance;

/// A generator whose sequence is the same with every standard library.
class Random {
public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits();
  /// From `low` to `high`, both included.
  std::int64_t integer(std::int64_t low, std::int64_t high);
  double real(double low, double high);
  bool chance(double probability) { return real(0, 1) < probability; }

private:
  std::uint64_t state_;
};

/// Rounds to the buffer's dtype. Integers wrap.
void set_element(const Buffer& buffer, std::int64_t index, std::complex<double> value);
/// The real parts.
std::vector<double> to_doubles(const Buffer& buffer);

/// One real value for each element.
Buffer make_buffer(Spec spec, const std::vector<double>& values);
/// Uniform from `low` to `high`, in each part of a complex number. Bools take both values.
Buffer random_buffer(Random& random, Spec spec, double low = -1, double high = 1);
/// Whole numbers in any dtype, on which sums and products are exact.
Buffer random_whole_buffer(Random& random, Spec spec, std::int64_t low, std::int64_t high);

} // namespace top::test

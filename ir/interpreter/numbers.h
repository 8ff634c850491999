// The three kinds of number that the interpreter computes with. It widens each element to one of
// them, which is exact, and rounds once when it stores a result.
#pragma once

#include <top/buffer.h>

#include <complex>
#include <vector>

namespace top::ir::interpreter {

/// A bool or an integer. A signed one is extended with its sign, and arithmetic wraps.
using Integer = uint64_t;
using Real = long double;
using Complex = std::complex<Real>;

/// `Integer` loads and stores only bools and integers. Otherwise these convert as `convert` does.
template <class Number>
void load(DType dtype, const std::byte* elements, Number* numbers, int64_t count);
template <class Number>
void store(DType dtype, const Number* numbers, std::byte* elements, int64_t count);

template <class Number>
std::vector<Number> widen(const Buffer& buffer) {
  std::vector<Number> numbers(buffer.size());
  load(buffer.dtype(), buffer.data(), numbers.data(), buffer.size());
  return numbers;
}

template <class Number>
Buffer narrow(const Spec& spec, const std::vector<Number>& numbers) {
  Buffer buffer = Buffer::allocate(spec);
  store(spec.dtype, numbers.data(), buffer.data(), buffer.size());
  return buffer;
}

/// Calls `work` with a zero of the kind of number that holds `dtype`.
template <class Work>
auto withNumber(DType dtype, Work work) {
  if (is_complex(dtype)) return work(Complex());
  if (is_floating(dtype)) return work(Real());
  return work(Integer());
}

template <class Number>
Number multiply(Number a, Number b) {
  return a * b;
}
/// The schoolbook product, without C's recovery of infinities from NaN.
inline Complex multiply(Complex a, Complex b) {
  return {(a.real() * b.real()) - (a.imag() * b.imag()),
          (a.real() * b.imag()) + (a.imag() * b.real())};
}

} // namespace top::ir::interpreter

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

/// The arithmetic of a sum or product of many terms. A short one rounds at each step, to f32 at
/// least, so that it has the digits that StableHLO's reference and a plain loop give. A long one
/// keeps the full width, so that it does not drift.
class Accumulation {
public:
  Accumulation(DType dtype, size_t terms) : wide_(terms > 32), single_(real_dtype(dtype) != f64) {}

  static Integer add(Integer a, Integer b) { return a + b; }
  static Integer times(Integer a, Integer b) { return a * b; }
  [[nodiscard]] Real add(Real a, Real b) const {
    return wide_ ? a + b : rounded(static_cast<double>(a) + static_cast<double>(b));
  }
  [[nodiscard]] Real times(Real a, Real b) const {
    return wide_ ? a * b : rounded(static_cast<double>(a) * static_cast<double>(b));
  }
  [[nodiscard]] Complex add(Complex a, Complex b) const {
    return {add(a.real(), b.real()), add(a.imag(), b.imag())};
  }
  [[nodiscard]] Complex times(Complex a, Complex b) const {
    return {add(times(a.real(), b.real()), -times(a.imag(), b.imag())),
            add(times(a.real(), b.imag()), times(a.imag(), b.real()))};
  }

private:
  [[nodiscard]] Real rounded(double x) const { return single_ ? static_cast<float>(x) : x; }

  bool wide_, single_;
};

} // namespace top::ir::interpreter

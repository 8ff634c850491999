// The arithmetic of reductions across replicas.
#pragma once

#include <top/runtime/communicator.h>

#include <algorithm>
#include <cmath>
#include <complex>

namespace top::replicas {

using Combiner = Exchange::Combiner;

// The order of the operands must not matter, or replicas could get different results.

template <std::floating_point T>
T extreme(bool largest, T a, T b) {
  if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<T>::quiet_NaN();
  const bool less = a == b ? std::signbit(a) : a < b;
  return less == largest ? b : a;
}

template <class T>
std::complex<T> extreme(bool largest, std::complex<T> a, std::complex<T> b) {
  const T real = extreme(largest, a.real(), b.real());
  if (std::isnan(real)) return {real, real};
  if (a.real() == b.real()) return {real, extreme(largest, a.imag(), b.imag())};
  return real == a.real() ? a : b;
}

template <class T>
T combine(Combiner combiner, T a, T b) {
  if constexpr (std::integral<T>) {
    const auto x = static_cast<std::uint64_t>(+a), y = static_cast<std::uint64_t>(+b);
    switch (combiner) {
    case Combiner::add: return static_cast<T>(x + y);
    case Combiner::mul: return static_cast<T>(x * y);
    case Combiner::max: return std::max(a, b);
    case Combiner::min: return std::min(a, b);
    case Combiner::all: return static_cast<T>(x & y);
    case Combiner::any: break;
    }
    return static_cast<T>(x | y);
  } else {
    if (combiner == Combiner::add) return a + b;
    return combiner == Combiner::mul ? a * b : extreme(combiner == Combiner::max, a, b);
  }
}

} // namespace top::replicas

#include "interpreter/numbers.h"

#include <top/error.h>
#include <top/runtime/elements.h>

#include <bit>
#include <cmath>

namespace top::ir::interpreter {
namespace {

using dtypes::NarrowFloat;
using dtypes::NarrowInteger;

template <class T>
constexpr bool isComplex = requires(T value) { value.imag(); };

template <class T>
T exact(T element) {
  return element;
}
template <DType Type>
float exact(NarrowFloat<Type> element) {
  return element.value();
}
template <DType Type>
int exact(NarrowInteger<Type> element) {
  return element.value();
}

template <class T>
constexpr bool isWhole = std::integral<decltype(exact(T()))>;

template <std::floating_point T>
void assign(T& element, Real value) {
  element = static_cast<T>(value);
}

template <std::integral T>
void assign(T& element, Real value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::same_as<T, bool>)
    element = value != 0;
  else if (std::isnan(value))
    element = 0;
  else
    element = static_cast<T>(std::clamp<Real>(value, Limits::min(), Limits::max()));
}

template <DType Type>
void assign(NarrowFloat<Type>& element, Real value) {
  // Rounding to an odd double first keeps the second rounding from seeing a false tie.
  auto odd = static_cast<double>(value);
  if (std::isfinite(odd) && odd != value && std::bit_cast<uint64_t>(odd) % 2 == 0)
    odd = std::nextafter(odd, value > odd ? HUGE_VAL : -HUGE_VAL);
  element = NarrowFloat<Type>::nearest(odd);
}

template <DType Type>
void assign(NarrowInteger<Type>& element, Real value) {
  using T = NarrowInteger<Type>;
  const Real bounded = std::isnan(value) ? 0 : std::clamp<Real>(value, T::least, T::most);
  element = T::wrapped(static_cast<int>(bounded));
}

template <class T>
void assign(std::complex<T>& element, Real value) {
  element = static_cast<T>(value);
}

template <class T>
void assign(T& element, Complex value) {
  if constexpr (isComplex<T>)
    element = T(value);
  else if constexpr (std::same_as<T, bool>)
    element = value != Complex();
  else
    assign(element, value.real());
}

[[noreturn]] void failKind() {
  throw Error(ErrorKind::internal, "the interpreter chose the wrong kind of number");
}

} // namespace

template <class Number>
void load(DType dtype, const std::byte* elements, Number* numbers, int64_t count) {
  dtypes::visit(dtype, [&]<class T>(T) {
    if constexpr (isWhole<T> || isComplex<Number> ||
                  (std::same_as<Number, Real> && !isComplex<T>)) {
      const auto* typed = reinterpret_cast<const T*>(elements);
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an i8 is a number.
      for (int64_t i = 0; i < count; ++i) numbers[i] = static_cast<Number>(exact(typed[i]));
    } else {
      failKind();
    }
  });
}

template <class Number>
void store(DType dtype, const Number* numbers, std::byte* elements, int64_t count) {
  dtypes::visit(dtype, [&]<class T>(T) {
    auto* typed = reinterpret_cast<T*>(elements);
    if constexpr (!std::same_as<Number, Integer>)
      for (int64_t i = 0; i < count; ++i) assign(typed[i], numbers[i]);
    else if constexpr (std::integral<T>)
      for (int64_t i = 0; i < count; ++i) typed[i] = static_cast<T>(numbers[i]);
    else if constexpr (isWhole<T>)
      for (int64_t i = 0; i < count; ++i) typed[i] = T::wrapped(numbers[i]);
    else
      failKind();
  });
}

template void load(DType, const std::byte*, Integer*, int64_t);
template void load(DType, const std::byte*, Real*, int64_t);
template void load(DType, const std::byte*, Complex*, int64_t);
template void store(DType, const Integer*, std::byte*, int64_t);
template void store(DType, const Real*, std::byte*, int64_t);
template void store(DType, const Complex*, std::byte*, int64_t);

} // namespace top::ir::interpreter

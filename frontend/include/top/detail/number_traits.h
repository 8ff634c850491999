// What generic numerical code, and Eigen above all, is told about `Array`. Left to its defaults, it
// takes a class for an unsigned type whose tolerances are zero. These come with `Array` itself, so
// that no order of includes can miss them, and they are templates so that they need no Eigen.
#pragma once

#include <concepts>
#include <limits>

namespace top {
class Array;

namespace detail {
/// Throws: the constant with this name depends on a dtype, which the C++ type does not tell.
[[noreturn]] void refuse_limit(const char* name);
} // namespace detail
} // namespace top

// NOLINTBEGIN(readability-identifier-naming): the names are those of the libraries.
// NOLINTBEGIN(bugprone-std-namespace-modification): a program may specialise this for its types.
template <std::same_as<top::Array> T>
class std::numeric_limits<T> : public std::numeric_limits<double> {
public:
  static constexpr bool is_iec559 = false;
  static T infinity() { return std::numeric_limits<double>::infinity(); }
  static T quiet_NaN() { return std::numeric_limits<double>::quiet_NaN(); }
  static T epsilon() { top::detail::refuse_limit("epsilon"); }
  static T min() { top::detail::refuse_limit("min"); }
  static T denorm_min() { top::detail::refuse_limit("denorm_min"); }
  static T max() { top::detail::refuse_limit("max"); }
  static T lowest() { top::detail::refuse_limit("lowest"); }
};
// NOLINTEND(bugprone-std-namespace-modification)
namespace Eigen {

template <class T>
struct GenericNumTraits;
template <class T>
struct NumTraits;

template <std::same_as<top::Array> T>
struct NumTraits<T> : GenericNumTraits<T> {
  static T dummy_precision() { top::detail::refuse_limit("dummy_precision"); }
};

namespace internal {

template <class T>
struct abs2_impl;
template <class T>
struct round_impl;

/// Eigen would square a complex element as it does a real one.
template <std::same_as<top::Array> T>
struct abs2_impl<T> {
  static T run(const T& x) { return real(x * conj(x)); }
};

/// Eigen's ties go away from zero, and those of `top::round` to even.
template <std::same_as<top::Array> T>
struct round_impl<T> {
  static T run(const T& x) {
    const T whole = trunc(x);
    return where(abs(x - whole) == 0.5, whole + sign(x), round(x));
  }
};

} // namespace internal
} // namespace Eigen

// NOLINTEND(readability-identifier-naming)

/// @file
/// `Scalar`, a traced real number for code that is a template on its number type. <top/eigen.h>
/// makes it a scalar of Eigen's. docs/eigen.md is the reference.
#pragma once

#include <top/elementwise.h>
#include <top/tree.h>

#include <cmath>
#include <functional>
#include <utility>

namespace top {

namespace detail {

/// An operand of a `Scalar`'s operator, with the place of that operator.
struct Number : Operand {
  Number(double value, Where where = Where::current()) : Operand(value, where) {}
  Number(const Scalar& value, Where where = Where::current());
  Number(Scalar& value, Where where = Where::current());
  Number(const Condition& value, Where where = Where::current());

  Scalar* variable = nullptr; ///< The operand itself, if it may be assigned to.
};

/// The latest line of the user's that has called Top.
Where last_line();
Array as_number(const Operand& array);
Condition compare_numbers(const Number& a, const Number& b, Comparison comparison);
Array round_away(const Operand& x);
Array gamma_function(const Operand& x);
Array ieee_remainder(const Operand& a, const Operand& b);
Tree every_path(const std::function<Tree()>& f, Where where);
Array numbers_as_array(const Arrays& numbers, const Shape& shape, Where where);
Arrays array_as_numbers(const Operand& array, std::int64_t axes);
/// The rows and columns of an array as an Eigen type with these, which are negative if dynamic.
std::pair<std::int64_t, std::int64_t> eigen_size(const Operand& array, bool is_vector, int rows,
                                                 int columns);

/// Builds a `Scalar` without the check that it has rank 0.
struct Unchecked {};

} // namespace detail

/// What comparing two `Scalar`s gives. It may be traced.
class Condition {
public:
  /// A truth value that is known.
  explicit Condition(bool value = false) : flag_(value) {}
  /// A scalar of bools, and the line that an error about a branch on it names.
  explicit Condition(Array flag, Where where = Where::current())
      : flag_(std::move(flag)), where_(where) {}

  /// Throws if the value is traced, except within `branching`. Use `where` instead of `if`.
  operator bool() const;
  /// The scalar of bools. @{
  [[nodiscard]] const Array& array() const { return flag_; }
  operator Array() const { return flag_; }
  /// @}

  /// Logic that needs no branch, and so evaluates both sides. @{
  friend Condition operator!(const Condition& a) {
    return Condition(logical_not({a, a.where_}), a.where_);
  }
  friend Condition operator&&(const Condition& a, const Condition& b) {
    return Condition(logical_and({a, b.where_}, b), b.where_);
  }
  friend Condition operator||(const Condition& a, const Condition& b) {
    return Condition(logical_or({a, b.where_}, b), b.where_);
  }
  friend Condition operator&&(std::same_as<bool> auto a, const Condition& b) {
    return Condition(a) && b;
  }
  friend Condition operator&&(const Condition& a, std::same_as<bool> auto b) { return b && a; }
  friend Condition operator||(std::same_as<bool> auto a, const Condition& b) {
    return Condition(a) || b;
  }
  friend Condition operator||(const Condition& a, std::same_as<bool> auto b) { return b || a; }
  friend Condition operator&(const Condition& a, const Condition& b) { return a && b; }
  friend Condition operator|(const Condition& a, const Condition& b) { return a || b; }
  /// @}

private:
  Array flag_;
  Where where_;
};

/// A real number that may be traced. It is an `Array` of rank 0 that behaves as a `double` does: it
/// starts as 0, and has the functions of `<cmath>`, which argument-dependent lookup finds.
class Scalar {
public:
  /// A weakly typed number, which takes the precision of the arrays that it meets.
  Scalar(double value = 0) : array_(value) {}
  /// Throws unless the array is real and of rank 0. Integers become floats.
  Scalar(Array array, Where where = Where::current())
      : array_(detail::as_number({std::move(array), where})) {}
  /// 1 if the condition holds, and otherwise 0.
  explicit Scalar(const Condition& condition) : array_(where(condition, 1.0, 0.0)) {}
  /// For Top's own use.
  Scalar(detail::Unchecked, Array array) : array_(std::move(array)) {}

  /// The array of rank 0. One that `vmap` takes or returns has the axis of the examples. @{
  [[nodiscard]] const Array& array() const { return array_; }
  operator Array() const { return array_; }
  /// @}
  /// The number. Throws if it is traced. @{
  [[nodiscard]] double value(Where where = Where::current()) const {
    return array_.item<double>(where);
  }
  template <class T>
    requires std::is_arithmetic_v<T>
  explicit operator T() const {
    return static_cast<T>(value(detail::last_line()));
  }
  /// @}

  /// Arithmetic, also with C++ numbers. With an `Array`, the result is an `Array`. @{
  friend Scalar operator+(const Scalar& a) { return a; }
  friend Scalar operator-(const Scalar& a) { return {{}, negative(a)}; }
  friend Scalar operator+(const detail::Number& a, const detail::Number& b) {
    return {{}, add(a, b)};
  }
  friend Scalar operator-(const detail::Number& a, const detail::Number& b) {
    return {{}, subtract(a, b)};
  }
  friend Scalar operator*(const detail::Number& a, const detail::Number& b) {
    return {{}, multiply(a, b)};
  }
  friend Scalar operator/(const detail::Number& a, const detail::Number& b) {
    return {{}, divide(a, b)};
  }
  Scalar& operator+=(const detail::Number& b) {
    return *this = detail::Number(*this, b.where()) + b;
  }
  Scalar& operator-=(const detail::Number& b) {
    return *this = detail::Number(*this, b.where()) - b;
  }
  Scalar& operator*=(const detail::Number& b) {
    return *this = detail::Number(*this, b.where()) * b;
  }
  Scalar& operator/=(const detail::Number& b) {
    return *this = detail::Number(*this, b.where()) / b;
  }
  Scalar& operator++() { return *this += 1; }
  Scalar& operator--() { return *this -= 1; }
  Scalar operator++(int) { return std::exchange(*this, *this + 1); }
  Scalar operator--(int) { return std::exchange(*this, *this - 1); }
  /// @}
  /// Comparisons, also with C++ numbers. @{
  friend Condition operator==(const detail::Number& a, const detail::Number& b) {
    return detail::compare_numbers(a, b, Comparison::eq);
  }
  friend Condition operator!=(const detail::Number& a, const detail::Number& b) {
    return detail::compare_numbers(a, b, Comparison::ne);
  }
  friend Condition operator<(const detail::Number& a, const detail::Number& b) {
    return detail::compare_numbers(a, b, Comparison::lt);
  }
  friend Condition operator<=(const detail::Number& a, const detail::Number& b) {
    return detail::compare_numbers(a, b, Comparison::le);
  }
  friend Condition operator>(const detail::Number& a, const detail::Number& b) {
    return detail::compare_numbers(a, b, Comparison::gt);
  }
  friend Condition operator>=(const detail::Number& a, const detail::Number& b) {
    return detail::compare_numbers(a, b, Comparison::ge);
  }
  /// @}

  /// @cond
#define TOP_UNARY(name, function)                                                                  \
  friend Scalar name(const Scalar& x, Where at = Where::current()) {                               \
    return {{}, function(Operand(x, at))};                                                         \
  }
#define TOP_BINARY_OF(name, function, A, B)                                                        \
  friend Scalar name(A a, B b, Where at = Where::current()) {                                      \
    return {{}, function(Operand(a, at), Operand(b))};                                             \
  }
#define TOP_BINARY(name, function)                                                                 \
  TOP_BINARY_OF(name, function, const Scalar&, const Scalar&)                                      \
  TOP_BINARY_OF(name, function, const Scalar&, double)                                             \
  TOP_BINARY_OF(name, function, double, const Scalar&)
  TOP_UNARY(abs, top::abs)
  TOP_UNARY(sqrt, top::sqrt)
  TOP_UNARY(cbrt, top::cbrt)
  TOP_UNARY(exp, top::exp)
  TOP_UNARY(exp2, top::exp2)
  TOP_UNARY(expm1, top::expm1)
  TOP_UNARY(log, top::log)
  TOP_UNARY(log2, top::log2)
  TOP_UNARY(log10, top::log10)
  TOP_UNARY(log1p, top::log1p)
  TOP_UNARY(sin, top::sin)
  TOP_UNARY(cos, top::cos)
  TOP_UNARY(tan, top::tan)
  TOP_UNARY(asin, top::asin)
  TOP_UNARY(acos, top::acos)
  TOP_UNARY(atan, top::atan)
  TOP_UNARY(sinh, top::sinh)
  TOP_UNARY(cosh, top::cosh)
  TOP_UNARY(tanh, top::tanh)
  TOP_UNARY(asinh, top::asinh)
  TOP_UNARY(acosh, top::acosh)
  TOP_UNARY(atanh, top::atanh)
  TOP_UNARY(erf, top::erf)
  TOP_UNARY(erfc, top::erfc)
  TOP_UNARY(lgamma, top::lgamma)
  TOP_UNARY(floor, top::floor)
  TOP_UNARY(ceil, top::ceil)
  TOP_UNARY(trunc, top::trunc)
  TOP_UNARY(fabs, top::abs)
  TOP_UNARY(rint, top::round)
  TOP_UNARY(nearbyint, top::round)
  TOP_UNARY(round, detail::round_away)
  TOP_UNARY(tgamma, detail::gamma_function)
  TOP_BINARY(pow, top::pow)
  TOP_BINARY(atan2, top::atan2)
  TOP_BINARY(hypot, top::hypot)
  TOP_BINARY(copysign, top::copysign)
  TOP_BINARY(nextafter, top::nextafter)
  TOP_BINARY(fmod, top::rem)
  TOP_BINARY(remainder, detail::ieee_remainder)
  TOP_BINARY(max, larger)
  TOP_BINARY(min, smaller)
  TOP_BINARY(fmax, larger_number)
  TOP_BINARY(fmin, smaller_number)
  TOP_BINARY(fdim, excess)
#undef TOP_BINARY
#undef TOP_BINARY_OF
#undef TOP_UNARY
  friend Scalar hypot(const Scalar& x, const Scalar& y, const Scalar& z) {
    return hypot(hypot(x, y), z);
  }
  friend Scalar clamp(const Scalar& x, const Scalar& low, const Scalar& high) {
    return min(max(x, low), high);
  }
  friend Scalar fma(const Scalar& a, const Scalar& b, const Scalar& c) {
    return {{}, top::fma(a.array_, b.array_, c.array_)};
  }
  friend Scalar ldexp(const Scalar& x, int exponent) {
    return x * std::ldexp(1.0, exponent / 2) * std::ldexp(1.0, exponent - exponent / 2);
  }
  friend Condition isnan(const Scalar& x, Where at = Where::current()) {
    return Condition(top::isnan(Operand(x, at)), at);
  }
  friend Condition isinf(const Scalar& x, Where at = Where::current()) {
    return Condition(top::isinf(Operand(x, at)), at);
  }
  friend Condition isfinite(const Scalar& x, Where at = Where::current()) {
    return Condition(top::isfinite(Operand(x, at)), at);
  }
  friend Condition signbit(const Scalar& x, Where at = Where::current()) {
    return Condition(top::signbit(Operand(x, at)), at);
  }
  friend int fpclassify(const Scalar& x, Where at = Where::current()) { return x.classify(at); }
  /// @endcond

private:
  friend struct tree_traits<Scalar>;

  // As in the standard library, a tie gives the first operand, and so its derivative.
  static Array larger(const Operand& a, const Operand& b) {
    return where((a < b) | top::isnan(b), b, a);
  }
  static Array smaller(const Operand& a, const Operand& b) {
    return where((a > b) | top::isnan(b), b, a);
  }
  static Array larger_number(const Operand& a, const Operand& b) {
    return where((a < b) | top::isnan(a), b, a);
  }
  static Array smaller_number(const Operand& a, const Operand& b) {
    return where((a > b) | top::isnan(a), b, a);
  }
  static Array excess(const Operand& a, const Operand& b) { return where(a <= b, 0, a - b); }
  [[nodiscard]] int classify(Where where) const;

  Array array_;
};

/// `condition ? if_true : if_false`, without a branch.
template <std::same_as<Condition> C, class A, class B>
  requires(std::is_convertible_v<A, detail::Number> && std::is_convertible_v<B, detail::Number>)
Scalar where(const C& condition, const A& if_true, const B& if_false, Where at = Where::current()) {
  return {{}, where(Operand(condition, at), Scalar(if_true).array(), Scalar(if_false).array())};
}

/// Writes the number, or that it is traced.
std::ostream& operator<<(std::ostream& out, const std::same_as<Scalar> auto& x) {
  return out << x.array();
}

/// Makes a `Scalar` a leaf of a tree.
template <>
struct tree_traits<Scalar> {
  /// Visits its array.
  static void children(Scalar& x, TreeVisitor& visit) { visit.leaf(x.array_); }
};

namespace detail {

template <>
struct TracedAs<Condition> {
  using Type = Array;
};

inline Number::Number(const Scalar& value, Where where) : Operand(value, where) {}
inline Number::Number(Scalar& value, Where where) : Operand(value, where), variable(&value) {}
inline Number::Number(const Condition& value, Where where) : Operand(Scalar(value), where) {}

} // namespace detail

/// `f`, in which `if` may test a traced `Condition`. It is traced once for each way through it, up
/// to 256, and the results are joined by `where`. So it must give all that it computes as its
/// result, and have no other effect.
template <class F>
[[nodiscard]] auto branching(F f, Where where = Where::current()) {
  return [f = std::move(f), where](const auto&... args) {
    using Out = decltype(detail::result_of(f, args...));
    const auto run = [&] { return detail::Tree::make(detail::result_of(f, args...)); };
    return detail::every_path(run, where).template take<Out>();
  };
}

/// A functor in the style of Ceres, `bool operator()(const T* x, ..., T* residuals) const`, as a
/// function from an array for each block of parameters to the vector of its `count` residuals. It
/// may branch, as in `branching`. Where it returns false, the residuals are NaN.
template <class Functor>
[[nodiscard]] auto from_functor(Functor functor, std::size_t count,
                                Where where = Where::current()) {
  const auto call = [functor = std::move(functor), count, where](const auto&... blocks) {
    const auto numbers = [&](const Array& block) {
      std::vector<Scalar> all;
      for (Array& each :
           detail::array_as_numbers({block, where}, static_cast<std::int64_t>(block.rank(where))))
        all.emplace_back(std::move(each), where);
      return all;
    };
    std::vector<Scalar> residuals(count, NAN);
    if (!functor(static_cast<const Scalar*>(numbers(blocks).data())..., residuals.data()))
      residuals.assign(count, NAN);
    return detail::numbers_as_array({residuals.begin(), residuals.end()}, {count}, where);
  };
  return branching(call, where);
}

} // namespace top

/// The limits of a `double`, whatever the precision of the array.
template <>
class std::numeric_limits<top::Scalar> : public std::numeric_limits<double> {
public:
  /// The values of a `double`. @{
  // NOLINTBEGIN(readability-identifier-naming): the names are the standard library's.
  static top::Scalar min() { return std::numeric_limits<double>::min(); }
  static top::Scalar max() { return std::numeric_limits<double>::max(); }
  static top::Scalar lowest() { return std::numeric_limits<double>::lowest(); }
  static top::Scalar epsilon() { return std::numeric_limits<double>::epsilon(); }
  static top::Scalar denorm_min() { return std::numeric_limits<double>::denorm_min(); }
  static top::Scalar infinity() { return std::numeric_limits<double>::infinity(); }
  static top::Scalar quiet_NaN() { return std::numeric_limits<double>::quiet_NaN(); }
  // NOLINTEND(readability-identifier-naming)
  /// @}
};

/// Lets fmt print a concrete `Scalar` as it does a `double`.
template <>
struct fmt::formatter<top::Scalar> : fmt::formatter<double> {
  /// Writes the number. Throws if it is traced.
  auto format(const top::Scalar& x, fmt::format_context& context) const {
    return fmt::formatter<double>::format(x.value(), context);
  }
};

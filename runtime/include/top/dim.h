/// @file
/// `Dim`, a size that may be symbolic.
#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace top {

namespace detail {
struct Polynomial;
} // namespace detail

/// A size: an integer, or an expression over named symbols such as `2*n + 1` or `n floordiv 32`.
///
/// Expressions are polynomials in canonical form and are interned, so a `Dim` is trivially
/// copyable and `==` takes constant time. Symbols stand for integers that are not negative.
/// Arithmetic that overflows 64 bits throws.
class Dim {
public:
  /// Zero.
  constexpr Dim() = default;
  /// A static size. It may be negative, as the result of arithmetic may.
  template <std::integral T>
  constexpr Dim(T value) : constant_(static_cast<std::int64_t>(value)) {}
  /// Parses an expression; most often it is one name.
  Dim(const char* expression);
  /// Reads numbers and names joined by `+`, `-`, `*`, `floordiv`, `mod`, `min` and `max`. Throws
  /// for other text.
  static Dim parse(std::string_view expression);
  /// The symbol called `name`, which need not be an identifier.
  static Dim symbol(std::string_view name);

  /// True of an integer, which has no symbols.
  [[nodiscard]] constexpr bool is_static() const { return terms_ == nullptr; }
  /// The integer; throws if the size is symbolic.
  [[nodiscard]] std::int64_t value() const {
    if (!is_static()) throw_symbolic();
    return constant_;
  }
  /// `value()`, cast to a C++ number.
  template <class T>
    requires std::is_arithmetic_v<T>
  explicit operator T() const {
    return static_cast<T>(value());
  }

  struct Factor;
  struct Term;
  /// The expression is `constant()` plus the sum of `terms()`, whose order depends on their
  /// structure alone. @{
  [[nodiscard]] constexpr std::int64_t constant() const { return constant_; }
  [[nodiscard]] std::span<const Term> terms() const;
  /// @}
  /// The symbols in the expression, each once.
  [[nodiscard]] std::vector<Dim> symbols() const;
  /// The name, if the expression is one bare symbol. It lives as long as the process.
  [[nodiscard]] std::optional<std::string_view> name() const;

  /// Replaces each symbol by what `replace` returns for it, all at once.
  [[nodiscard]] Dim substitute(const std::function<Dim(Dim symbol)>& replace) const;
  /// Bounds that hold for all values of the symbols, where some are known. @{
  [[nodiscard]] std::optional<std::int64_t> lower_bound() const;
  [[nodiscard]] std::optional<std::int64_t> upper_bound() const;
  /// @}

  /// The same for equal expressions, within one process.
  [[nodiscard]] std::size_t hash() const;
  /// True if the two are the same expression.
  friend constexpr bool operator==(Dim, Dim) = default;
  /// Unordered when the order depends on the symbols, or cannot be proved. So `a < b` means
  /// "certainly less", and `!(a < b)` does not imply `a >= b`.
  friend std::partial_ordering operator<=>(Dim a, Dim b);
  /// True if the relation holds for all values of the symbols, as `0 <= n` does. @{
  friend bool operator<=(Dim a, Dim b);
  friend bool operator>=(Dim a, Dim b) { return b <= a; }
  /// @}

  /// Arithmetic on polynomials, with the result in canonical form. @{
  friend Dim operator+(Dim a, Dim b);
  friend Dim operator-(Dim a, Dim b);
  friend Dim operator*(Dim a, Dim b);
  friend Dim operator-(Dim a) { return Dim() - a; }
  /// @}
  /// Rounds down. Terms that `b` divides leave the quotient, and nested quotients merge.
  friend Dim operator/(Dim a, Dim b);
  /// Kept as `a - b * (a / b)`, so that splitting an index and joining it again cancels.
  friend Dim operator%(Dim a, Dim b) { return a - b * (a / b); }
  /// `a += b` means `a = a + b`, and so on. @{
  Dim& operator+=(Dim other) { return *this = *this + other; }
  Dim& operator-=(Dim other) { return *this = *this - other; }
  Dim& operator*=(Dim other) { return *this = *this * other; }
  /// @}

  /// One of the two if their order can be proved, and otherwise a symbolic `min` or `max`. @{
  static Dim min(Dim a, Dim b);
  static Dim max(Dim a, Dim b);
  /// @}
  /// `a / b` rounded up, for a positive `b`.
  static Dim ceil_div(Dim a, Dim b) { return (a + b - 1) / b; }

private:
  friend struct detail::Polynomial;
  [[noreturn]] void throw_symbolic() const;

  std::int64_t constant_ = 0;
  const detail::Polynomial* terms_ = nullptr;
};

/// What a polynomial cannot expand: a symbol, or an operation on `lhs` and `rhs`.
struct Dim::Factor {
  /// A symbol, or which operation.
  enum class Kind : std::uint8_t { symbol, floordiv, min, max };
  Kind kind = Kind::symbol; ///< What this factor is.
  Dim self;                 ///< The factor as an expression of its own.

  /// The operands, unless it is a symbol. @{
  Dim lhs, rhs;
  /// @}
};

/// A coefficient times a product of factors, which may repeat.
struct Dim::Term {
  std::int64_t coefficient = 1; ///< The integer that multiplies the factors.
  std::vector<Factor> factors;  ///< A power lists its factor that many times.
};

/// Text that `Dim::parse` reads back.
std::string to_string(Dim dim);

} // namespace top

/// Lets a `Dim` be a key of an unordered container.
template <>
struct std::hash<top::Dim> {
  /// Gives `dim.hash()`.
  std::size_t operator()(top::Dim dim) const { return dim.hash(); }
};

// The interned representation of symbolic sizes, shared by the files that implement `Dim`.
#pragma once

#include <top/dim.h>

#include <atomic>
#include <limits>

namespace top::detail {

/// The extreme values of the type stand for the infinities.
struct Interval {
  static constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  static constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();
  std::int64_t low = lowest, high = highest;
};

/// A sum of terms without the constant. Each exists once, and is never freed.
struct Polynomial {
  /// How deep quotients, minima and maxima may nest; this bounds all recursion over expressions.
  static constexpr std::uint32_t max_depth = 256;
  static constexpr std::size_t max_terms = 4096;
  static constexpr std::size_t max_degree = 64;

  /// In graded lexicographic order, which long division needs.
  std::vector<Dim::Term> terms;
  std::string name; ///< Of a symbol.
  std::size_t hash = 0;
  std::uint32_t depth = 0;
  /// The number of factors in the expression as a tree, so a shared subexpression counts at each
  /// use. The count saturates.
  std::uint32_t weight = 1;
  /// The bounds from interval arithmetic.
  Interval range;
  /// Tighter bounds, found on demand.
  mutable std::atomic<bool> refined = false;
  mutable std::atomic<std::int64_t> refined_low = 0, refined_high = 0;

  static const Polynomial* of(Dim dim) { return dim.terms_; }
  [[nodiscard]] Dim plus(std::int64_t constant) const {
    Dim dim(constant);
    dim.terms_ = this;
    return dim;
  }
};

[[noreturn]] void fail_overflow();

/// Checked addition and multiplication throw on overflow, and on INT64_MIN, which cannot be
/// negated.
inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum) || sum == Interval::lowest) fail_overflow();
  return sum;
}

inline std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product == Interval::lowest) fail_overflow();
  return product;
}

/// Rounds down; a divisor of zero gives zero.
std::int64_t floor_divide(std::int64_t a, std::int64_t b);

/// A total order on structure, which is the same in every run.
std::strong_ordering compare(Dim a, Dim b);
bool factor_less(const Dim::Factor& a, const Dim::Factor& b);

/// The canonical form of a sum of terms in any order. The factors of each must be sorted.
Dim make_sum(std::int64_t constant, std::vector<Dim::Term> terms);
/// The factor `kind(lhs, rhs)`, which the caller has simplified.
Dim make_factor(Dim::Factor::Kind kind, Dim lhs, Dim rhs);
/// The one factor that `dim` consists of apart from its constant, or null.
const Dim::Factor* sole_factor(Dim dim);

/// `a / b` if that leaves no remainder as a polynomial.
std::optional<Dim> divide_exactly(Dim a, Dim b);

Interval range_of_factor(Dim::Factor::Kind kind, Dim lhs, Dim rhs);
Interval range_of_terms(std::span<const Dim::Term> terms);
/// The bounds from interval arithmetic, given each symbol's range by `of_symbol`.
Interval range_where(Dim dim, const std::function<Interval(Dim)>& of_symbol);

} // namespace top::detail

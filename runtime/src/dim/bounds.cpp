// Bounds and order of sizes: interval arithmetic, tightened by eliminating factors one by one.
#include "src/dim/polynomial.h"

#include <top/error.h>

#include <algorithm>

namespace top {
namespace detail {
namespace {

using Factor = Dim::Factor;
using Term = Dim::Term;
using Wide = __int128;

constexpr Wide infinity = Wide{1} << 126;

Wide widen(std::int64_t end) {
  if (end == Interval::lowest) return -infinity;
  return end == Interval::highest ? infinity : end;
}

/// Clamps an interval to 64 bits. A bound that overflows is loosened, to infinity or to the nearest
/// finite value.
Interval narrow(Wide low, Wide high) {
  return {
      static_cast<std::int64_t>(std::clamp<Wide>(low, Interval::lowest, Interval::highest - 1)),
      static_cast<std::int64_t>(std::clamp<Wide>(high, Interval::lowest + 1, Interval::highest))};
}

Interval exactly(std::int64_t value) { return narrow(value, value); }

Interval operator+(Interval a, Interval b) {
  const bool no_low = a.low == Interval::lowest || b.low == Interval::lowest;
  const bool no_high = a.high == Interval::highest || b.high == Interval::highest;
  return narrow(no_low ? -infinity : Wide{a.low} + b.low,
                no_high ? infinity : Wide{a.high} + b.high);
}

Wide multiply_ends(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (widen(a) == a && widen(b) == b) return Wide{a} * b;
  return (a < 0) == (b < 0) ? infinity : -infinity;
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({multiply_ends(a.low, b.low), multiply_ends(a.low, b.high),
                   multiply_ends(a.high, b.low), multiply_ends(a.high, b.high)});
  return narrow(low, high);
}

Interval divide(Interval a, Interval b) {
  if (b.low < 0) {
    const Wide magnitude = std::max(-widen(a.low), widen(a.high));
    return narrow(-magnitude, magnitude);
  }
  const std::int64_t least = std::max<std::int64_t>(b.low, 1);
  const bool bounded = b.low > 0 && b.high != Interval::highest;
  Interval result;
  if (a.low >= 0)
    result.low = bounded ? a.low / b.high : 0;
  else if (a.low != Interval::lowest)
    result.low = floor_divide(a.low, least);
  if (a.high < 0)
    result.high = bounded ? floor_divide(a.high, b.high) : 0;
  else if (a.high != Interval::highest)
    result.high = a.high / least;
  return result;
}

Interval plain_range(Dim dim) {
  const Interval constant = exactly(dim.constant());
  return dim.is_static() ? constant : Polynomial::of(dim)->range + constant;
}

/// An expression as `rest + scale * factor`.
struct Split {
  Dim rest, scale;
};

Split split(Dim dim, const Factor& factor) {
  std::vector<Term> rest;
  std::vector<Term> scale;
  for (Term term : dim.terms()) {
    const auto found = std::ranges::find(term.factors, factor.self, &Factor::self);
    const bool has_factor = found != term.factors.end();
    if (has_factor) term.factors.erase(found);
    (has_factor ? scale : rest).push_back(std::move(term));
  }
  return {make_sum(dim.constant(), std::move(rest)), make_sum(0, std::move(scale))};
}

/// Eliminating the deepest factor first lets its operands cancel against the other terms.
const Factor* deepest_factor(Dim dim) {
  const Factor* deepest = nullptr;
  std::uint32_t depth = 0;
  for (const Term& term : dim.terms()) {
    for (const Factor& factor : term.factors) {
      if (Polynomial::of(factor.self)->depth <= depth) continue;
      deepest = &factor;
      depth = Polynomial::of(factor.self)->depth;
    }
  }
  return deepest;
}

/// Finds lower bounds that intervals miss, as of `n - 4 * (n / 4)` and `n - min(n, m)`.
class LowerBound {
public:
  std::int64_t operator()(Dim dim) {
    const std::int64_t plain = plain_range(dim).low;
    const Factor* factor = deepest_factor(dim);
    if (factor == nullptr || sole_factor(dim) != nullptr || steps_left_ == 0) return plain;
    --steps_left_;
    try {
      const Split parts = split(dim, *factor);
      return std::max(plain, factor->kind == Factor::Kind::floordiv
                                 ? without_quotient(parts, *factor)
                                 : without_choice(parts, *factor));
    } catch (const Error&) {
      return plain; // The relaxed expression is too large, which only means that it proves nothing.
    }
  }

private:
  std::int64_t without_choice(Split parts, const Factor& factor) {
    const std::int64_t first = (*this)(parts.rest + parts.scale * factor.lhs);
    const std::int64_t second = (*this)(parts.rest + parts.scale * factor.rhs);
    const Interval scale = plain_range(parts.scale);
    const bool is_larger = factor.kind == Factor::Kind::max ? scale.low >= 0 : scale.high <= 0;
    return is_larger ? std::max(first, second) : std::min(first, second);
  }

  std::int64_t without_quotient(Split parts, const Factor& factor) {
    const Interval scale = plain_range(parts.scale);
    const Dim x = factor.lhs;
    const Dim d = factor.rhs;
    if (d.is_static() && (scale.low >= 0 || scale.high <= 0)) {
      // x - d + 1 <= d * (x / d) <= x
      const std::int64_t scaled =
          (*this)(d * parts.rest + parts.scale * (scale.low >= 0 ? x - d + 1 : x));
      return scaled == Interval::lowest ? scaled : -floor_divide(-scaled, d.constant());
    }
    if (scale.high <= 0 && 0 <= x && 0 <= d) {
      // Both x / d and d * (x / d) are at most x.
      const std::optional<Dim> multiple = divide_exactly(parts.scale, d);
      const bool is_multiple = multiple && plain_range(*multiple).high <= 0;
      return (*this)(parts.rest + (is_multiple ? *multiple : parts.scale) * x);
    }
    return Interval::lowest;
  }

  int steps_left_ = 24;
};

Interval range_of(Dim dim) {
  const Polynomial* polynomial = Polynomial::of(dim);
  if (polynomial == nullptr || polynomial->depth == 0 || sole_factor(dim) != nullptr)
    return plain_range(dim);
  // Threads that race here store the same values.
  if (!polynomial->refined) {
    polynomial->refined_low = LowerBound()(polynomial->plus(0));
    const std::int64_t negated = LowerBound()(-polynomial->plus(0));
    polynomial->refined_high = narrow(0, -widen(negated)).high;
    polynomial->refined = true;
  }
  return Interval{polynomial->refined_low, polynomial->refined_high} + exactly(dim.constant());
}

Dim make_choice(Factor::Kind kind, Dim a, Dim b) {
  return std::is_lt(compare(a, b)) ? make_factor(kind, a, b) : make_factor(kind, b, a);
}

Interval apply(Factor::Kind kind, Interval a, Interval b) {
  if (kind == Factor::Kind::floordiv) return divide(a, b);
  if (kind == Factor::Kind::min) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  return {std::max(a.low, b.low), std::max(a.high, b.high)};
}

} // namespace

Interval range_of_factor(Factor::Kind kind, Dim lhs, Dim rhs) {
  return apply(kind, range_of(lhs), range_of(rhs));
}

Interval range_where(Dim dim, const std::function<Interval(Dim)>& of_symbol) {
  Interval sum = exactly(dim.constant());
  for (const Term& term : dim.terms()) {
    Interval product = exactly(term.coefficient);
    for (const Factor& factor : term.factors)
      product = product * (factor.kind == Factor::Kind::symbol
                               ? of_symbol(factor.self)
                               : apply(factor.kind, range_where(factor.lhs, of_symbol),
                                       range_where(factor.rhs, of_symbol)));
    sum = sum + product;
  }
  return sum;
}

Interval range_of_terms(std::span<const Term> terms) {
  Interval sum = exactly(0);
  for (const Term& term : terms) {
    Interval product = exactly(term.coefficient);
    for (const Factor& factor : term.factors)
      product = product * Polynomial::of(factor.self)->range;
    sum = sum + product;
  }
  return sum;
}

} // namespace detail

using detail::Interval;

std::optional<std::int64_t> Dim::lower_bound() const {
  if (is_static()) return constant_;
  const std::int64_t low = detail::range_of(*this).low;
  return low == Interval::lowest ? std::nullopt : std::optional(low);
}

std::optional<std::int64_t> Dim::upper_bound() const {
  if (is_static()) return constant_;
  const std::int64_t high = detail::range_of(*this).high;
  return high == Interval::highest ? std::nullopt : std::optional(high);
}

std::partial_ordering operator<=>(Dim a, Dim b) {
  if (a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
  const Interval gap = detail::range_of(b - a);
  if (gap.low > 0) return std::partial_ordering::less;
  return gap.high < 0 ? std::partial_ordering::greater : std::partial_ordering::unordered;
}

bool operator<=(Dim a, Dim b) {
  if (a.terms_ == b.terms_) return a.constant_ <= b.constant_;
  if (b.is_static())
    return detail::range_of(a).high < Interval::highest && detail::range_of(a).high <= b.constant_;
  return detail::range_of(b - a).low >= 0;
}

Dim Dim::min(Dim a, Dim b) {
  if (a <= b) return a;
  return b <= a ? b : detail::make_choice(Factor::Kind::min, a, b);
}

Dim Dim::max(Dim a, Dim b) {
  if (a <= b) return b;
  return b <= a ? a : detail::make_choice(Factor::Kind::max, a, b);
}

} // namespace top

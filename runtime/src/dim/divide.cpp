// Floor division of sizes. Each rule holds wherever the divisor is not zero.
#include "src/dim/polynomial.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace top {
namespace detail {
namespace {

using Factor = Dim::Factor;
using Term = Dim::Term;

/// Long division by a sum gives up after this many steps.
constexpr int max_steps = 64;

/// `dividend == quotient * divisor + remainder`
struct Division {
  Dim quotient, remainder;
};

/// The terms, with the constant as one that has no factors.
std::vector<Term> all_terms(Dim dim) {
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  if (dim.constant() != 0) terms.push_back({dim.constant(), {}});
  return terms;
}

std::size_t term_count(Dim dim) { return dim.terms().size() + (dim.constant() != 0 ? 1 : 0); }

std::optional<Term> divide_term(const Term& a, const Term& b) {
  if (a.coefficient % b.coefficient != 0) return std::nullopt;
  if (!std::ranges::includes(a.factors, b.factors, factor_less)) return std::nullopt;
  Term quotient{a.coefficient / b.coefficient, {}};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(quotient.factors),
                              factor_less);
  return quotient;
}

/// The largest term that divides all of `terms`.
Term common_term(std::span<const Term> terms) {
  Term common{0, terms.front().factors};
  for (const Term& term : terms) {
    std::vector<Factor> shared;
    std::ranges::set_intersection(common.factors, term.factors, std::back_inserter(shared),
                                  factor_less);
    common = {std::gcd(common.coefficient, term.coefficient), std::move(shared)};
  }
  return common;
}

Division divide_by_term(Dim a, const Term& divisor) {
  std::vector<Term> quotient;
  std::vector<Term> remainder;
  for (Term& term : all_terms(a)) {
    if (std::optional<Term> part = divide_term(term, divisor))
      quotient.push_back(std::move(*part));
    else
      remainder.push_back(std::move(term));
  }
  if (quotient.empty()) return {0, a};
  return {make_sum(0, std::move(quotient)), make_sum(0, std::move(remainder))};
}

/// One step of long division, taken only if the remainder has fewer terms than `a`. Other steps
/// would make an expression such as `n / (n + 1)` more complex.
std::optional<Division> shorten(Dim a, Dim b) {
  for (const Term& term : a.terms()) {
    const std::optional<Term> part = divide_term(term, b.terms().front());
    if (!part) continue;
    const Dim quotient = make_sum(0, {*part});
    const Dim remainder = a - quotient * b;
    if (term_count(remainder) < term_count(a)) return Division{quotient, remainder};
  }
  return std::nullopt;
}

/// Takes the evident multiples of `b` out of `a`.
Division extract_multiples(Dim a, Dim b) {
  if (b.is_static()) {
    const auto [quotient, remainder] = divide_by_term(a - a.constant(), {b.constant(), {}});
    const std::int64_t rest = a.constant() % b.constant();
    return {quotient + floor_divide(a.constant(), b.constant()),
            remainder + (rest < 0 ? rest + b.constant() : rest)};
  }
  if (term_count(b) == 1) return divide_by_term(a, b.terms().front());
  if (const std::optional<Dim> quotient = divide_exactly(a, b)) return {*quotient, 0};
  Division division{0, a};
  if (a.terms().size() > max_steps) return division;
  while (const std::optional<Division> step = shorten(division.remainder, b))
    division = {division.quotient + step->quotient, step->remainder};
  return division;
}

/// The quotient with a common factor cancelled, if there is one.
std::optional<Dim> cancel(Dim a, Dim b) {
  const std::vector<Term> divisor = all_terms(b);
  std::vector<Term> terms = all_terms(a);
  terms.insert(terms.end(), divisor.begin(), divisor.end());
  if (const Term common = common_term(terms); common.coefficient > 1 || !common.factors.empty())
    return divide_by_term(a, common).quotient / divide_by_term(b, common).quotient;

  // (2*x + 1) / (2*y) is x / y: the constant may round down first.
  if (a.constant() != 0 && !a.is_static() && 0 <= b) {
    const std::int64_t scale =
        std::gcd(common_term(a.terms()).coefficient, common_term(divisor).coefficient);
    if (scale > 1)
      return extract_multiples(a, scale).quotient / divide_by_term(b, {scale, {}}).quotient;
  }

  // (x * (n + 1)) / (y * (n + 1)) is x / y.
  if (divisor.size() > 1) {
    const Term content = common_term(divisor);
    if (const std::optional<Dim> part = divide_exactly(a, divide_by_term(b, content).quotient))
      return *part / make_sum(0, {content});
  }
  return std::nullopt;
}

/// The quotient, if bounds leave it only one value.
std::optional<Dim> pin_down(Dim a, Dim b) {
  if (!b.is_static()) return 0 <= a && a < b ? std::optional<Dim>(0) : std::nullopt;
  const std::optional<std::int64_t> low = a.lower_bound();
  const std::optional<std::int64_t> high = a.upper_bound();
  if (!low || !high) return std::nullopt;
  const std::int64_t quotient = floor_divide(*low, b.constant());
  if (quotient != floor_divide(*high, b.constant())) return std::nullopt;
  return quotient;
}

/// `a / b`, where no multiple of `b` is left in `a`.
Dim divide_remainder(Dim a, Dim b) {
  if (a == 0) return 0;
  if (const std::optional<Dim> quotient = cancel(a, b)) return *quotient;
  if (const std::optional<Dim> quotient = pin_down(a, b)) return *quotient;
  const Factor* inner = sole_factor(a);
  if (inner != nullptr && inner->kind == Factor::Kind::floordiv && 0 <= b)
    return (inner->lhs + a.constant() * inner->rhs) / (inner->rhs * b);
  return make_factor(Factor::Kind::floordiv, a, b);
}

} // namespace

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return checked_multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::optional<Dim> divide_exactly(Dim a, Dim b) {
  if (term_count(b) == 1) {
    const auto [quotient, remainder] = divide_by_term(a, all_terms(b).front());
    return remainder == 0 ? std::optional(quotient) : std::nullopt;
  }
  // In an exact division, the last term of `b` divides the last term of `a`. Checking that first
  // avoids a futile long division with growing coefficients.
  if (a != 0 && !divide_term(all_terms(a).back(), all_terms(b).back())) return std::nullopt;
  Dim quotient = 0;
  for (int step = 0; step < max_steps && !a.is_static(); ++step) {
    const std::optional<Term> part = divide_term(a.terms().front(), b.terms().front());
    if (!part) return std::nullopt;
    const Dim multiple = make_sum(0, {*part});
    quotient += multiple;
    a -= multiple * b;
  }
  return a == 0 ? std::optional(quotient) : std::nullopt;
}

} // namespace detail

Dim operator/(Dim a, Dim b) {
  if (a.is_static() && b.is_static()) return detail::floor_divide(a.constant(), b.constant());
  if (a == 0 || b == 0) return 0;
  if (b == 1) return a;
  if (b <= 0 && !(0 <= b)) return -a / -b;
  const auto [quotient, remainder] = detail::extract_multiples(a, b);
  return quotient + detail::divide_remainder(remainder, b);
}

} // namespace top

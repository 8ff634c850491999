// Canonical form, interning, sums and products.
#include "src/dim/polynomial.h"

#include "src/locks.h"

#include <top/error.h>

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <unordered_map>
#include <unordered_set>

namespace top {
namespace detail {
namespace {

using Factor = Dim::Factor;
using Term = Dim::Term;

void check_limit(std::size_t count, std::size_t limit, std::string_view what) {
  if (count <= limit) return;
  throw Error(ErrorKind::unsupported,
              fmt::format("a symbolic size has more than {} {}", limit, what));
}

std::size_t mix(std::size_t seed, std::uint64_t value) {
  const std::uint64_t product = (seed ^ value) * 0x9e3779b97f4a7c15 + 1;
  return product ^ (product >> 29);
}

std::uint32_t add_weights(std::uint32_t a, std::uint32_t b) { return std::min(a + b, 1U << 30); }

using Table = std::unordered_multimap<std::size_t, std::unique_ptr<Polynomial>>;

Table& table() {
  // Never destroyed: sizes in static objects may be used until the process ends.
  static auto* const instance = new Table;
  return *instance;
}

/// Returns the polynomial that `matches`, after `fill` has made it if there was none.
template <class Matches, class Fill>
const Polynomial& intern(std::size_t hash, const Matches& matches, const Fill& fill) {
  const std::scoped_lock lock(mutex_of(Shared::sizes));
  Table& entries = table();
  for (auto [it, end] = entries.equal_range(hash); it != end; ++it)
    if (matches(*it->second)) return *it->second;
  auto fresh = std::make_unique<Polynomial>();
  fresh->hash = hash;
  fill(*fresh);
  return *entries.emplace(hash, std::move(fresh))->second;
}

std::strong_ordering compare_factors(const Factor& a, const Factor& b) {
  if (a.self == b.self) return std::strong_ordering::equal;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == Factor::Kind::symbol)
    return Polynomial::of(a.self)->name <=> Polynomial::of(b.self)->name;
  return a.lhs == b.lhs ? compare(a.rhs, b.rhs) : compare(a.lhs, b.lhs);
}

std::strong_ordering compare_monomials(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return b.factors.size() <=> a.factors.size();
  return std::lexicographical_compare_three_way(
      a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(), compare_factors);
}

bool same_term(const Term& a, const Term& b) {
  return a.coefficient == b.coefficient &&
         std::ranges::equal(a.factors, b.factors, {}, &Factor::self, &Factor::self);
}

/// Interns terms that are in canonical form already.
Dim intern_sum(std::int64_t constant, std::vector<Term> terms) {
  if (terms.empty()) return constant;
  if (terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1)
    return Polynomial::of(terms[0].factors[0].self)->plus(constant);
  check_limit(terms.size(), Polynomial::max_terms, "terms");
  check_limit(terms[0].factors.size(), Polynomial::max_degree, "factors in one product");

  std::size_t hash = 0;
  for (const Term& term : terms) {
    hash = mix(hash, term.coefficient);
    for (const Factor& factor : term.factors) hash = mix(hash, Polynomial::of(factor.self)->hash);
  }
  const auto matches = [&](const Polynomial& other) {
    return std::ranges::equal(terms, other.terms, same_term);
  };
  const auto fill = [&](Polynomial& fresh) {
    for (const Term& term : terms) {
      for (const Factor& factor : term.factors) {
        fresh.depth = std::max(fresh.depth, Polynomial::of(factor.self)->depth);
        fresh.weight = add_weights(fresh.weight, Polynomial::of(factor.self)->weight);
      }
    }
    fresh.range = range_of_terms(terms);
    fresh.terms = std::move(terms);
  };
  return intern(hash, matches, fill).plus(constant);
}

void append_scaled(std::vector<Term>& sum, Dim dim, std::int64_t scale) {
  if (scale == 0) return;
  for (const Term& term : dim.terms())
    sum.push_back({checked_multiply(term.coefficient, scale), term.factors});
}

/// `a + scale * b`
Dim add_scaled(Dim a, Dim b, std::int64_t scale) {
  const std::int64_t constant = checked_add(a.constant(), checked_multiply(b.constant(), scale));
  if (b.is_static() || scale == 0)
    return a.is_static() ? Dim(constant) : Polynomial::of(a)->plus(constant);
  if (a.is_static() && scale == 1) return Polynomial::of(b)->plus(constant);
  if (Polynomial::of(a) == Polynomial::of(b) && scale == -1) return constant;
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  append_scaled(terms, a, 1);
  append_scaled(terms, b, scale);
  return a.is_static() ? intern_sum(constant, std::move(terms))
                       : make_sum(constant, std::move(terms));
}

void collect_symbols(Dim dim, std::unordered_set<Dim>& seen, std::vector<Dim>& symbols) {
  for (const Term& term : dim.terms()) {
    for (const Factor& factor : term.factors) {
      if (!seen.insert(factor.self).second) continue;
      if (factor.kind == Factor::Kind::symbol) symbols.push_back(factor.self);
      collect_symbols(factor.lhs, seen, symbols);
      collect_symbols(factor.rhs, seen, symbols);
    }
  }
}

/// Visits each distinct factor once, since remainders make expressions share their parts.
class Substitution {
public:
  explicit Substitution(const std::function<Dim(Dim)>& replace) : replace_(replace) {}

  Dim operator()(Dim dim) {
    const auto changes = [&](const Term& term) {
      return std::ranges::any_of(term.factors, [&](const Factor& f) { return image(f) != f.self; });
    };
    if (std::ranges::none_of(dim.terms(), changes)) return dim;
    std::int64_t constant = dim.constant();
    std::vector<Term> terms;
    for (const Term& term : dim.terms()) {
      Dim product = 1;
      for (const Factor& factor : term.factors) product *= image(factor);
      constant = checked_add(constant, checked_multiply(product.constant(), term.coefficient));
      append_scaled(terms, product, term.coefficient);
    }
    return make_sum(constant, std::move(terms));
  }

private:
  Dim image(const Factor& factor) {
    if (const auto known = images_.find(factor.self); known != images_.end()) return known->second;
    const Dim result = rebuild(factor);
    images_.emplace(factor.self, result);
    return result;
  }

  Dim rebuild(const Factor& factor) {
    if (factor.kind == Factor::Kind::symbol) return replace_(factor.self);
    const Dim lhs = (*this)(factor.lhs);
    const Dim rhs = (*this)(factor.rhs);
    if (lhs == factor.lhs && rhs == factor.rhs) return factor.self;
    if (factor.kind == Factor::Kind::floordiv) return lhs / rhs;
    return factor.kind == Factor::Kind::min ? Dim::min(lhs, rhs) : Dim::max(lhs, rhs);
  }

  const std::function<Dim(Dim)>& replace_;
  std::unordered_map<Dim, Dim> images_;
};

} // namespace

void fail_overflow() { throw Error(ErrorKind::invalid_argument, "a size overflows 64 bits"); }

std::strong_ordering compare(Dim a, Dim b) {
  if (Polynomial::of(a) == Polynomial::of(b)) return a.constant() <=> b.constant();
  if (a.is_static() != b.is_static()) return a.is_static() <=> b.is_static();
  const auto compare_terms = [](const Term& x, const Term& y) {
    const std::strong_ordering order = compare_monomials(x, y);
    return std::is_eq(order) ? x.coefficient <=> y.coefficient : order;
  };
  return std::lexicographical_compare_three_way(a.terms().begin(), a.terms().end(),
                                                b.terms().begin(), b.terms().end(), compare_terms);
}

bool factor_less(const Factor& a, const Factor& b) { return std::is_lt(compare_factors(a, b)); }

Dim make_sum(std::int64_t constant, std::vector<Term> terms) {
  std::ranges::sort(terms, [](auto& a, auto& b) { return std::is_lt(compare_monomials(a, b)); });
  std::vector<Term> merged;
  merged.reserve(terms.size());
  for (Term& term : terms) {
    if (!merged.empty() && std::is_eq(compare_monomials(merged.back(), term)))
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  if (!merged.empty() && merged.back().factors.empty()) {
    constant = checked_add(constant, merged.back().coefficient);
    merged.pop_back();
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  return intern_sum(constant, std::move(merged));
}

Dim make_factor(Factor::Kind kind, Dim lhs, Dim rhs) {
  std::uint32_t depth = 1;
  std::uint32_t weight = 1;
  for (const Polynomial* operand : {Polynomial::of(lhs), Polynomial::of(rhs)}) {
    if (operand == nullptr) continue;
    depth = std::max(depth, operand->depth + 1);
    weight = add_weights(weight, operand->weight);
  }
  check_limit(depth, Polynomial::max_depth, "levels of nesting");
  // Finding bounds interns other expressions, so it cannot happen under the table's lock.
  const Interval range = range_of_factor(kind, lhs, rhs);
  const auto matches = [&](const Polynomial& other) {
    const Factor* factor = sole_factor(other.plus(0));
    return factor != nullptr && factor->kind == kind && factor->lhs == lhs && factor->rhs == rhs;
  };
  const auto fill = [&](Polynomial& fresh) {
    fresh.terms = {{1, {{kind, fresh.plus(0), lhs, rhs}}}};
    fresh.depth = depth;
    fresh.weight = weight;
    fresh.range = range;
  };
  const std::size_t hash = mix(mix(mix(0, static_cast<unsigned>(kind)), lhs.hash()), rhs.hash());
  return intern(hash, matches, fill).plus(0);
}

const Factor* sole_factor(Dim dim) {
  const std::span<const Term> terms = dim.terms();
  const bool sole = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return sole ? terms[0].factors.data() : nullptr;
}

} // namespace detail

using detail::Polynomial;

Dim Dim::symbol(std::string_view name) {
  if (name.empty()) throw Error(ErrorKind::invalid_argument, "a symbol needs a name");
  const auto matches = [&](const Polynomial& other) { return other.name == name; };
  const auto fill = [&](Polynomial& fresh) {
    fresh.terms = {{1, {{.self = fresh.plus(0)}}}};
    fresh.name = name;
    fresh.range.low = 0;
  };
  return detail::intern(std::hash<std::string_view>()(name), matches, fill).plus(0);
}

std::span<const Dim::Term> Dim::terms() const {
  if (is_static()) return {};
  return terms_->terms;
}

std::vector<Dim> Dim::symbols() const {
  std::unordered_set<Dim> seen;
  std::vector<Dim> symbols;
  detail::collect_symbols(*this, seen, symbols);
  return symbols;
}

std::optional<std::string_view> Dim::name() const {
  if (is_static() || constant_ != 0 || terms_->name.empty()) return std::nullopt;
  return terms_->name;
}

Dim Dim::substitute(const std::function<Dim(Dim)>& replace) const {
  if (is_static()) return *this;
  if (!terms_->name.empty()) return replace(terms_->plus(0)) + constant_;
  return detail::Substitution(replace)(*this);
}

std::size_t Dim::hash() const { return detail::mix(is_static() ? 0 : terms_->hash, constant_); }

void Dim::throw_symbolic() const {
  throw Error(ErrorKind::invalid_argument,
              fmt::format("the size {} is symbolic, but a number is needed", to_string(*this)));
}

Dim operator+(Dim a, Dim b) { return detail::add_scaled(a, b, 1); }
Dim operator-(Dim a, Dim b) { return detail::add_scaled(a, b, -1); }

Dim operator*(Dim a, Dim b) {
  if (a.is_static()) return detail::add_scaled(0, b, a.constant());
  if (b.is_static()) return detail::add_scaled(0, a, b.constant());
  detail::check_limit(a.terms().size() * b.terms().size(), Polynomial::max_terms, "terms");
  std::vector<Dim::Term> terms;
  for (const Dim::Term& x : a.terms()) {
    for (const Dim::Term& y : b.terms()) {
      Dim::Term& product = terms.emplace_back();
      product.coefficient = detail::checked_multiply(x.coefficient, y.coefficient);
      product.factors.reserve(x.factors.size() + y.factors.size());
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors),
                         detail::factor_less);
    }
  }
  detail::append_scaled(terms, a, b.constant());
  detail::append_scaled(terms, b, a.constant());
  return detail::make_sum(detail::checked_multiply(a.constant(), b.constant()), std::move(terms));
}

} // namespace top

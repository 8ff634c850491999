#include "kernel/index.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

namespace top::codegen {

using Kind = Dim::Factor::Kind;

bool isReserved(Dim symbol) {
  return llvm::any_of(std::array{Family::loop, Family::data, Family::schedule, Family::emitted},
                      [&](Family family) { return numberOf(family, symbol).has_value(); });
}

Dim symbolOf(Family family, unsigned number) {
  thread_local std::unordered_map<Family, std::vector<Dim>> known;
  std::vector<Dim>& symbols = known[family];
  while (symbols.size() <= number)
    symbols.push_back(Dim::symbol(fmt::format("{}{}", static_cast<char>(family), symbols.size())));
  return symbols[number];
}

std::optional<unsigned> numberOf(Family family, Dim symbol) {
  const std::optional<std::string_view> name = symbol.name();
  if (!name || !name->starts_with(static_cast<char>(family))) return std::nullopt;
  unsigned number = 0;
  std::from_chars(name->data() + 1, name->data() + name->size(), number);
  return number;
}

Dim atPoint(Dim index, llvm::ArrayRef<Dim> point) {
  return index.substitute([&](Dim symbol) {
    const std::optional<unsigned> loop = numberOf(Family::loop, symbol);
    return loop ? point[*loop] : symbol;
  });
}

Index stridesOf(llvm::ArrayRef<Dim> shape) {
  Index strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Dim product(llvm::ArrayRef<Dim> sizes) {
  if (llvm::is_contained(sizes, Dim(0))) return 0;
  return std::accumulate(sizes.begin(), sizes.end(), Dim(1), std::multiplies());
}

Dim linearize(llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> shape) {
  Dim offset;
  for (auto [subscript, size] : llvm::zip_equal(index, shape)) offset = offset * size + subscript;
  return offset;
}

Index delinearize(Dim offset, llvm::ArrayRef<Dim> shape) {
  Index index(shape.size());
  for (size_t axis = shape.size(); axis > 1; --axis) {
    index[axis - 1] = offset % shape[axis - 1];
    offset = offset / shape[axis - 1];
  }
  if (!index.empty()) index[0] = offset;
  return index;
}

Index reshapeIndex(llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> from, llvm::ArrayRef<Dim> to) {
  Index result;
  while (!to.empty()) {
    if (to.front() == 1) {
      result.push_back(0);
      to = to.drop_front();
      continue;
    }
    // Finds the shortest groups of axes in the two shapes that hold the same elements.
    size_t fromCount = from.size(), toCount = to.size();
    for (size_t i = from.size(); i > 0; --i)
      for (size_t j = to.size(); j > 0; --j)
        if (product(from.take_front(i)) == product(to.take_front(j))) fromCount = i, toCount = j;
    const Dim offset = linearize(index.take_front(fromCount), from.take_front(fromCount));
    result.append(delinearize(offset, to.take_front(toCount)));
    index = index.drop_front(fromCount);
    from = from.drop_front(fromCount);
    to = to.drop_front(toCount);
  }
  return result;
}

bool mentions(Dim expression, Dim symbol) {
  for (const Dim::Term& term : expression.terms())
    for (const Dim::Factor& factor : term.factors)
      if (factor.self == symbol || mentions(factor.lhs, symbol) || mentions(factor.rhs, symbol))
        return true;
  return false;
}

Dim replace(Dim expression, Dim symbol, Dim value) {
  if (!mentions(expression, symbol)) return expression;
  return expression.substitute([&](Dim other) { return other == symbol ? value : other; });
}

std::optional<Dim> strideAlong(Dim expression, Dim symbol) {
  Dim stride;
  for (const Dim::Term& term : expression.terms()) {
    int power = 0;
    for (const Dim::Factor& factor : term.factors) {
      if (mentions(factor.lhs, symbol) || mentions(factor.rhs, symbol)) return std::nullopt;
      power += factor.self == symbol ? 1 : 0;
    }
    if (power > 1) return std::nullopt;
    if (power == 0) continue;
    Dim rest = term.coefficient;
    for (const Dim::Factor& factor : term.factors)
      if (factor.self != symbol) rest *= factor.self;
    stride += rest;
  }
  return stride;
}

Dim roundUp(Dim value, int64_t multiple) { return Dim::ceil_div(value, multiple) * multiple; }

double estimate(Dim size) {
  constexpr double typicalSize = 1024;
  auto total = static_cast<double>(size.constant());
  for (const Dim::Term& term : size.terms()) {
    auto value = static_cast<double>(term.coefficient);
    for (const Dim::Factor& factor : term.factors) {
      const double lhs = estimate(factor.lhs), rhs = estimate(factor.rhs);
      switch (factor.kind) {
      case Kind::symbol: value *= typicalSize; break;
      case Kind::floordiv: value *= std::floor(lhs / std::max(rhs, 1.0)); break;
      case Kind::min: value *= std::min(lhs, rhs); break;
      case Kind::max: value *= std::max(lhs, rhs); break;
      }
    }
    total += value;
  }
  // A size without an upper bound is taken to be large, whatever constant is subtracted from it.
  return size.upper_bound() ? total : std::max(total, typicalSize / 4);
}

Dim toDim(const Dim::Term& term) {
  Dim result = term.coefficient;
  for (const Dim::Factor& factor : term.factors) result *= factor.self;
  return result;
}

std::optional<Range> Ranges::of(const Dim::Factor& factor) const {
  if (factor.kind == Kind::symbol) {
    for (const Ranges* ranges = this; ranges != nullptr; ranges = ranges->outer_)
      if (auto found = ranges->ranges_.find(factor.self); found != ranges->ranges_.end())
        return found->second;
    return Range{factor.self, factor.self};
  }
  const std::optional<Range> lhs = of(factor.lhs), rhs = of(factor.rhs);
  if (!lhs || !rhs) return std::nullopt;
  if (factor.kind == Kind::min)
    return Range{Dim::min(lhs->low, rhs->low), Dim::min(lhs->high, rhs->high)};
  if (factor.kind == Kind::max)
    return Range{Dim::max(lhs->low, rhs->low), Dim::max(lhs->high, rhs->high)};
  // Divisors are sizes, so they are positive wherever an index is used.
  if (rhs->low != rhs->high) return std::nullopt;
  return Range{lhs->low / rhs->low, lhs->high / rhs->low};
}

std::optional<Range> Ranges::of(const Dim::Term& term) const {
  Range range{1, 1};
  for (const Dim::Factor& factor : term.factors) {
    const std::optional<Range> next = of(factor);
    if (!next || (term.factors.size() > 1 && !(next->low >= 0))) return std::nullopt;
    range = {range.low * next->low, range.high * next->high};
  }
  if (term.coefficient < 0) std::swap(range.low, range.high);
  return Range{range.low * term.coefficient, range.high * term.coefficient};
}

// `x mod c` is kept as `x - c * (x / c)`, whose two parts move together.
std::optional<Range> Ranges::ofRemainder(Dim expression) const {
  for (const Dim::Term& term : expression.terms()) {
    const Dim::Factor& quotient = term.factors.front();
    if (term.factors.size() != 1 || quotient.kind != Kind::floordiv || !quotient.rhs.is_static() ||
        quotient.rhs.value() <= 0 || term.coefficient % quotient.rhs.value() != 0)
      continue;
    const int64_t scale = -term.coefficient / quotient.rhs.value();
    const Dim rest = expression - scale * (quotient.lhs - quotient.rhs * quotient.self);
    if (rest.terms().size() + 1 >= expression.terms().size()) continue;
    std::optional<Range> range = of(rest);
    if (range) (scale > 0 ? range->high : range->low) += scale * (quotient.rhs - 1);
    return range;
  }
  return std::nullopt;
}

std::optional<Range> Ranges::of(Dim expression) const {
  if (std::optional<Range> range = ofRemainder(expression)) return range;
  Range total{expression.constant(), expression.constant()};
  for (const Dim::Term& term : expression.terms()) {
    const std::optional<Range> range = of(term);
    if (!range) return std::nullopt;
    total = {total.low + range->low, total.high + range->high};
  }
  return total;
}

std::optional<bool> Ranges::isNonNegative(Dim expression) const {
  const std::optional<Range> range = of(expression);
  if (range && range->low >= 0) return true;
  if (range && range->high <= -1) return false;
  return std::nullopt;
}

Dim Ranges::divide(Dim dividend, Dim divisor) const {
  const auto below = [&](Dim value, Dim limit) {
    const std::optional<Range> range = of(value);
    return range && range->low >= 0 && range->high + 1 <= limit;
  };
  if (below(dividend, divisor)) return 0;
  if (!divisor.is_static() || divisor.value() <= 0) return dividend / divisor;
  if (const std::optional<Range> range = of(dividend))
    if (range->low / divisor == range->high / divisor) return range->low / divisor;
  // (g*a + r) / (g*d) is a / d when 0 <= r < g.
  for (const Dim::Term& candidate : dividend.terms()) {
    const int64_t unit = std::gcd(candidate.coefficient, divisor.value());
    if (unit == 1) continue;
    Dim whole = Dim(dividend.constant()) / unit;
    for (const Dim::Term& term : dividend.terms())
      if (term.coefficient % unit == 0) whole += toDim(term) / unit;
    if (below(dividend - whole * unit, unit)) return simplify(whole / (divisor / unit));
  }
  return dividend / divisor;
}

Dim Ranges::simplify(const Dim::Factor& factor) const {
  if (factor.kind == Kind::symbol) return factor.self;
  const Dim lhs = simplify(factor.lhs), rhs = simplify(factor.rhs);
  if (factor.kind == Kind::floordiv) return divide(lhs, rhs);
  const bool isMin = factor.kind == Kind::min;
  if (isNonNegative(rhs - lhs) == true) return isMin ? lhs : rhs;
  if (isNonNegative(lhs - rhs) == true) return isMin ? rhs : lhs;
  return isMin ? Dim::min(lhs, rhs) : Dim::max(lhs, rhs);
}

Dim Ranges::simplify(Dim expression) const {
  const auto isPlain = [](const Dim::Term& term) {
    return llvm::all_of(term.factors, [](auto& factor) { return factor.kind == Kind::symbol; });
  };
  if (llvm::all_of(expression.terms(), isPlain)) return expression;
  Dim result = expression.constant();
  for (const Dim::Term& term : expression.terms()) {
    Dim part = term.coefficient;
    for (const Dim::Factor& factor : term.factors) part *= simplify(factor);
    result += part;
  }
  return result;
}

} // namespace top::codegen

#include "src/dim/polynomial.h"

#include <top/error.h>
#include <top/format.h>
#include <top/signature.h>

#include <algorithm>
#include <utility>

namespace top {
namespace {

[[noreturn]] void fail_argument(ErrorKind kind, const Signature& signature, std::size_t index,
                                const Spec* given, std::string_view reason = {}) {
  throw Error(kind,
              fmt::format("{}: expected {}, given {}{}{}", describe_argument(signature, index),
                          signature.arguments[index].spec,
                          given != nullptr ? to_string(*given) : "a null array",
                          reason.empty() ? "" : ": ", reason));
}

void check_count(const Signature& signature, std::size_t given) {
  const std::size_t count = signature.arguments.size();
  if (given == count) return;
  throw Error(ErrorKind::invalid_argument,
              fmt::format("expected {} argument{}, given {}", count, count == 1 ? "" : "s", given));
}

/// The terms of `dim`, with its constant, whose sign is positive.
Dim positive_part(Dim dim) {
  std::vector<Dim::Term> terms;
  for (const Dim::Term& term : dim.terms())
    if (term.coefficient > 0) terms.push_back(term);
  return detail::make_sum(std::max<std::int64_t>(dim.constant(), 0), std::move(terms));
}

} // namespace

std::string describe_argument(const Signature& signature, std::size_t index) {
  const std::string& name = signature.arguments[index].name;
  return name.empty() ? fmt::format("argument {}", index)
                      : fmt::format("argument {} ({})", index, name);
}

/// Finds the symbols' values. Bare symbols, the usual case, need no algebra.
class Bindings::Solver {
public:
  Solver(Bindings& bindings, const Signature& signature)
      : bindings_(bindings), signature_(signature) {}

  /// `spec` is null for a null array, and must last until `finish` returns.
  void match(std::size_t index, const Spec* spec) {
    if (spec == nullptr) fail_argument(ErrorKind::invalid_argument, signature_, index, spec);
    const Spec& wanted = signature_.arguments[index].spec;
    if (spec->dtype != wanted.dtype)
      fail_argument(ErrorKind::dtype_mismatch, signature_, index, spec);
    if (spec->rank() != wanted.rank())
      fail_argument(ErrorKind::rank_mismatch, signature_, index, spec);
    for (std::size_t i = 0; i < spec->rank(); ++i) {
      const Axis axis{index, i, spec};
      const Dim size = wanted.shape[i];
      if (size == given(axis)) continue;
      if (size.is_static() || given(axis) < 0) fail(axis, {});
      if (size.name())
        bind(axis, size, given(axis));
      else
        pending_.push_back(axis);
    }
  }

  void finish() {
    while (!pending_.empty()) {
      if (std::erase_if(pending_, [&](Axis axis) { return settle(axis); }) != 0) continue;
      fail(pending_.front(), fmt::format("the arguments do not determine the symbols in {}",
                                         expected(pending_.front())));
    }
  }

private:
  struct Axis {
    std::size_t argument, index;
    const Spec* spec;
  };

  [[nodiscard]] Dim expected(Axis axis) const {
    return signature_.arguments[axis.argument].spec.shape[axis.index];
  }
  static std::int64_t given(Axis axis) { return axis.spec->shape[axis.index].value(); }
  [[noreturn]] void fail(Axis axis, std::string_view reason) const {
    fail_argument(ErrorKind::shape_mismatch, signature_, axis.argument, axis.spec, reason);
  }

  void bind(Axis axis, Dim symbol, std::int64_t value) {
    const Binding* known = bindings_.find(symbol);
    if (known == nullptr) {
      bindings_.values_.push_back({symbol, value, axis.argument});
    } else if (known->value != value) {
      fail(axis, fmt::format("{} is {} here, but {} in {}", symbol, value, known->value,
                             describe_argument(signature_, known->argument)));
    }
  }

  /// Checks a size, or solves it for its one unknown symbol. False if it has to wait for others.
  bool settle(Axis axis) {
    const Dim size = expected(axis);
    if (bindings_.determines(size)) {
      const std::int64_t value = bindings_.evaluate(size);
      if (value == given(axis)) return true;
      fail(axis, fmt::format("{} is {} here, but must be {}{}", size, given(axis), value,
                             known_values(size)));
    }
    // Solves with integers rather than `Dim` arithmetic, whose results are interned and never
    // freed.
    std::optional<Dim> unknown;
    std::int64_t slope = 0, excess = detail::checked_add(given(axis), -size.constant());
    for (const Dim::Term& term : size.terms()) {
      std::int64_t product = term.coefficient;
      bool varies = false;
      for (const Dim::Factor& factor : term.factors) {
        if (bindings_.determines(factor.self)) {
          product = detail::checked_multiply(product, bindings_.evaluate(factor));
          continue;
        }
        if (std::exchange(varies, true) || !factor.self.name() ||
            unknown.value_or(factor.self) != factor.self)
          return false;
        unknown = factor.self;
      }
      if (varies)
        slope = detail::checked_add(slope, product);
      else
        excess = detail::checked_add(excess, -product);
    }
    if (!unknown || (slope == 0 && excess == 0)) return false;
    if (slope == 0 || excess % slope != 0 || excess / slope < 0) {
      fail(axis, fmt::format("no value of {} makes {} equal {}{}", *unknown, size, given(axis),
                             known_values(size)));
    }
    bind(axis, *unknown, excess / slope);
    return true;
  }

  [[nodiscard]] std::string known_values(Dim size) const {
    std::string text;
    for (const Dim symbol : size.symbols())
      if (const Binding* known = bindings_.find(symbol))
        text += fmt::format("{} {} = {}", text.empty() ? " with" : ",", symbol, known->value);
    return text;
  }

  Bindings& bindings_;
  const Signature& signature_;
  std::vector<Axis> pending_;
};

Bindings::Bindings(const Signature& signature, std::span<const Buffer> arguments) {
  check_count(signature, arguments.size());
  // An exact match, as with static sizes, leaves nothing to solve.
  const auto is_exact = [](const Buffer& given, const Parameter& wanted) {
    return given && given.spec() == wanted.spec;
  };
  if (std::ranges::equal(arguments, signature.arguments, is_exact)) return;
  Solver solver(*this, signature);
  for (std::size_t i = 0; i < arguments.size(); ++i)
    solver.match(i, arguments[i] ? &arguments[i].spec() : nullptr);
  solver.finish();
}

Bindings::Bindings(const Signature& signature, std::span<const Spec> arguments) {
  check_count(signature, arguments.size());
  Solver solver(*this, signature);
  for (std::size_t i = 0; i < arguments.size(); ++i) solver.match(i, &arguments[i]);
  solver.finish();
}

void Bindings::set(Dim symbol, std::int64_t value) {
  const auto known = std::ranges::find(values_, symbol, &Binding::symbol);
  if (known != values_.end())
    known->value = value;
  else
    values_.push_back({symbol, value, 0});
}

bool Bindings::determines(Dim dim) const {
  for (const Dim::Term& term : dim.terms())
    for (const Dim::Factor& factor : term.factors)
      if (factor.kind == Dim::Factor::Kind::symbol
              ? find(factor.self) == nullptr
              : !determines(factor.lhs) || !determines(factor.rhs))
        return false;
  return true;
}

void Bindings::require(Dim size, std::string_view what) const {
  if (evaluate(size) >= 0) return;
  const Dim left = positive_part(size), right = left - size;
  std::string values;
  for (const Dim side : {left, right})
    if (!side.is_static())
      values +=
          fmt::format("{}{} is {}", values.empty() ? ", but " : " and ", side, evaluate(side));
  const char* separator = " with";
  for (const Dim symbol : size.symbols())
    if (symbol != left && symbol != right)
      values += fmt::format("{} {} = {}", std::exchange(separator, ","), symbol, evaluate(symbol));
  const std::string relation = left.is_static() ? fmt::format("{} <= {}", right, left)
                                                : fmt::format("{} >= {}", left, right);
  throw Error(ErrorKind::shape_mismatch, fmt::format("{}: needs {}{}", what, relation, values));
}

std::int64_t Bindings::bound(Dim dim) const {
  if (determines(dim)) return evaluate(dim);
  const detail::Interval range = detail::range_where(dim, [&](Dim symbol) {
    const Binding* known = find(symbol);
    return known != nullptr ? detail::Interval{known->value, known->value}
                            : detail::Interval{.low = 0};
  });
  return range.high == detail::Interval::highest ? evaluate(dim) : range.high;
}

Spec Bindings::bound(const Spec& spec) const {
  Spec result = spec;
  for (Dim& size : result.shape) size = bound(size);
  return result;
}

const Bindings::Binding* Bindings::find(Dim symbol) const {
  const auto found = std::ranges::find(values_, symbol, &Binding::symbol);
  return found == values_.end() ? nullptr : &*found;
}

std::int64_t Bindings::evaluate(const Dim::Factor& factor) const {
  using enum Dim::Factor::Kind;
  switch (factor.kind) {
  case floordiv: return detail::floor_divide(evaluate(factor.lhs), evaluate(factor.rhs));
  case min: return std::min(evaluate(factor.lhs), evaluate(factor.rhs));
  case max: return std::max(evaluate(factor.lhs), evaluate(factor.rhs));
  case symbol: break;
  }
  if (const Binding* known = find(factor.self)) return known->value;
  throw Error(ErrorKind::invalid_argument,
              fmt::format("no argument determines the size {}", factor.self));
}

std::int64_t Bindings::evaluate(Dim dim) const {
  std::int64_t sum = dim.constant();
  if (dim.is_static()) return sum;
  for (const Dim::Term& term : dim.terms()) {
    std::int64_t product = term.coefficient;
    for (const Dim::Factor& factor : term.factors)
      product = detail::checked_multiply(product, evaluate(factor));
    sum = detail::checked_add(sum, product);
  }
  return sum;
}

Spec Bindings::evaluate(const Spec& spec) const {
  Spec result = spec;
  for (Dim& size : result.shape) size = evaluate(size);
  return result;
}

} // namespace top

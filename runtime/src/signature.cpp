#include "src/dim/polynomial.h"

#include <top/error.h>
#include <top/format.h>
#include <top/signature.h>

#include <algorithm>

namespace top {
namespace {

[[noreturn]] void fail_argument(ErrorKind kind, const Signature& signature, std::size_t index,
                                const Buffer& given, std::string_view reason = {}) {
  throw Error(kind,
              fmt::format("{}: expected {}, given {}{}{}", describe_argument(signature, index),
                          signature.arguments[index].spec,
                          given ? to_string(given.spec()) : "a null array",
                          reason.empty() ? "" : ": ", reason));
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
  Solver(Bindings& bindings, const Signature& signature, std::span<const Buffer> arguments)
      : bindings_(bindings), signature_(signature), arguments_(arguments) {}

  void solve() {
    for (std::size_t i = 0; i < arguments_.size(); ++i) match(i);
    while (!pending_.empty()) {
      if (std::erase_if(pending_, [&](Axis axis) { return settle(axis); }) != 0) continue;
      fail(pending_.front(), fmt::format("the arguments do not determine the symbols in {}",
                                         expected(pending_.front())));
    }
  }

private:
  struct Axis {
    std::size_t argument, index;
  };

  [[nodiscard]] Dim expected(Axis axis) const {
    return signature_.arguments[axis.argument].spec.shape[axis.index];
  }
  [[nodiscard]] std::int64_t given(Axis axis) const {
    return arguments_[axis.argument].shape()[axis.index].constant();
  }
  [[noreturn]] void fail(Axis axis, std::string_view reason) const {
    fail_argument(ErrorKind::shape_mismatch, signature_, axis.argument, arguments_[axis.argument],
                  reason);
  }

  void match(std::size_t index) {
    const Buffer& argument = arguments_[index];
    if (!argument) fail_argument(ErrorKind::invalid_argument, signature_, index, argument);
    const Spec& wanted = signature_.arguments[index].spec;
    const Spec& spec = argument.spec();
    if (spec.dtype != wanted.dtype)
      fail_argument(ErrorKind::dtype_mismatch, signature_, index, argument);
    if (spec.rank() != wanted.rank())
      fail_argument(ErrorKind::rank_mismatch, signature_, index, argument);
    for (std::size_t i = 0; i < spec.rank(); ++i) {
      const Dim size = wanted.shape[i];
      if (size == spec.shape[i]) continue;
      if (size.is_static()) fail({index, i}, {});
      if (size.name())
        bind({index, i}, size, spec.shape[i].constant());
      else
        pending_.push_back({index, i});
    }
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
    const Dim size = expected(axis).substitute([&](Dim symbol) {
      const Binding* known = bindings_.find(symbol);
      return known != nullptr ? known->value : symbol;
    });
    if (size.is_static()) {
      if (size == given(axis)) return true;
      fail(axis, fmt::format("{} is {} here, but must be {}{}", expected(axis), given(axis), size,
                             known_values(expected(axis))));
    }
    const Dim::Term& term = size.terms().front();
    if (size.terms().size() > 1 || term.factors.size() > 1 || !term.factors[0].self.name())
      return false;
    const Dim excess = Dim(given(axis)) - size.constant();
    const Dim value = excess / term.coefficient;
    if (value < 0 || value * term.coefficient != excess) {
      fail(axis, fmt::format("no value of {} makes {} equal {}{}", term.factors[0].self,
                             expected(axis), given(axis), known_values(expected(axis))));
    }
    bind(axis, term.factors[0].self, value.constant());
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
  std::span<const Buffer> arguments_;
  std::vector<Axis> pending_;
};

Bindings::Bindings(const Signature& signature, std::span<const Buffer> arguments) {
  if (const std::size_t count = signature.arguments.size(); arguments.size() != count) {
    throw Error(ErrorKind::invalid_argument, fmt::format("expected {} argument{}, given {}", count,
                                                         count == 1 ? "" : "s", arguments.size()));
  }
  // An exact match, as with static sizes, leaves nothing to solve.
  const auto is_exact = [](const Buffer& given, const Parameter& wanted) {
    return given && given.spec() == wanted.spec;
  };
  if (!std::ranges::equal(arguments, signature.arguments, is_exact))
    Solver(*this, signature, arguments).solve();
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

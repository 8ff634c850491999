#pragma once

#include "cpu/schedule/schedule.h"

namespace top::codegen::cpu {

/// What the parts of a kernel's schedule are chosen with. It hands out the symbols of outer loops,
/// and knows their ranges.
class Context {
public:
  Context(NodePool& pool, const Machine& machine) : pool(pool), machine(machine) {}

  NodePool& pool;
  const Machine& machine;

  [[nodiscard]] const Ranges& ranges() const { return ranges_; }
  [[nodiscard]] Dim simplify(Dim expression) const {
    return expression.is_static() ? expression : ranges_.simplify(expression);
  }
  /// The most that `count` can be, or `count` itself if there is no bound.
  [[nodiscard]] Dim boundOf(Dim count) const {
    return ranges_.of(count).value_or(Range{0, count}).high;
  }

  /// A new symbol that is not negative.
  Dim symbol(std::optional<Range> range) {
    const Dim symbol = Dim::symbol("%tile" + std::to_string(symbols_++));
    ranges_.set(symbol, range.value_or(Range{0, symbol}));
    return symbol;
  }

  OuterLoop loop(Dim count) {
    count = simplify(count);
    if (count.is_static() && count.value() <= 1) return {.count = count};
    const std::optional<Range> counts = ranges_.of(count);
    return {count, symbol(counts ? std::optional(Range{0, counts->high - 1}) : std::nullopt)};
  }

  /// A symbol for `value` in each iteration of the loop.
  Dim variable(OuterLoop& loop, Dim value, Range range) {
    loop.variables.push_back({symbol(range), value, range});
    return loop.variables.back().symbol;
  }

private:
  Ranges ranges_;
  unsigned symbols_ = 0;
};

} // namespace top::codegen::cpu

// Finds how often a `while` runs, and which of its integers move in equal steps.
#pragma once

#include "stablehlo/size_values.h"

namespace top::ir::hlo {

/// An integer that is `first` in the first step of a loop, and gains `step` in each. None of its
/// values has wrapped around.
struct Progression {
  Dim first;
  int64_t step = 0;

  [[nodiscard]] Dim at(Dim index) const { return first + index * step; }
};

/// A carry that starts at a size, and gains a constant in each step.
struct Counter {
  unsigned carry = 0;
  Progression values;
};

class CountedLoop {
public:
  /// Null unless the test compares a counter with a size, and fails before the counter wraps.
  static std::optional<CountedLoop> analyse(WhileOp loop, const Facts& facts);

  [[nodiscard]] Dim length() const { return length_; }
  [[nodiscard]] const Facts& facts() const { return *facts_; }
  /// Those that stay within their dtypes to the end.
  [[nodiscard]] llvm::ArrayRef<Counter> counters() const { return counters_; }
  /// For an array of one element. Ask before changing the loop's body.
  [[nodiscard]] std::optional<Progression> progressionOf(mlir::Value value) const;
  /// The ends of a progression, if the loop runs at all.
  [[nodiscard]] Dim lowest(Progression x) const { return x.at(x.step < 0 ? length_ - 1 : 0); }
  [[nodiscard]] Dim highest(Progression x) const { return x.at(x.step > 0 ? length_ - 1 : 0); }

private:
  [[nodiscard]] std::optional<Progression> follow(mlir::Operation* op) const;
  [[nodiscard]] std::optional<Progression> combine(Elementwise kind, Progression x,
                                                   Progression y) const;

  const Facts* facts_ = nullptr;
  mlir::Block* body_ = nullptr;
  Dim length_;
  llvm::SmallVector<Counter> counters_;
  llvm::DenseMap<mlir::Value, Progression> progressions_;
};

} // namespace top::ir::hlo

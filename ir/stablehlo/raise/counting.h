// Finds how often a `while` runs, and which of its integers move in equal steps.
#pragma once

#include "stablehlo/support.h"

namespace top::ir::hlo {

/// An integer's values in the first and the last step of a loop, with those between evenly spaced.
/// None of them has wrapped around.
struct Progression {
  int64_t first = 0, last = 0;

  [[nodiscard]] bool isConstant() const { return first == last; }
};

/// A carry that starts at a constant, and gains a constant in each step.
struct Counter {
  unsigned carry = 0;
  int64_t start = 0, step = 0;
};

class CountedLoop {
public:
  /// Null unless the test compares a counter with a constant, and fails before the counter wraps.
  static std::optional<CountedLoop> analyse(WhileOp loop);

  [[nodiscard]] int64_t length() const { return length_; }
  /// Those that stay within their dtypes to the end.
  [[nodiscard]] llvm::ArrayRef<Counter> counters() const { return counters_; }
  /// For an array of one element. Ask before changing the loop's body.
  [[nodiscard]] std::optional<Progression> progressionOf(mlir::Value value) const;

private:
  [[nodiscard]] std::optional<Progression> follow(mlir::Operation* op) const;

  mlir::Block* body_ = nullptr;
  int64_t length_ = 0;
  llvm::SmallVector<Counter> counters_;
  llvm::DenseMap<mlir::Value, Progression> progressions_;
};

} // namespace top::ir::hlo

// Makes NaN of the derivatives that a factorisation cannot supply.
//
// A doubt says, for each element of an array, from which order on its derivatives are unknown. It
// follows the elements through the ops behind them, so that it vanishes if a slice or a select
// drops them, and so that a slope of zero on the way does not hide it. It becomes a NaN where the
// array leaves its block, or meets an op that is not followed.
#pragma once

#include "rules/rules.h"

namespace top::transforms {

/// The lowest order of derivative that is unknown. Combining two takes the larger enumerator.
enum class Unknown : std::uint8_t { none, third, second, first };

/// `order` where `condition` holds.
Val doubtWhere(Val condition, Unknown order);

class Doubts {
public:
  /// Derivatives are in doubt along the directions that move `change`, a scalar infinitesimal.
  Doubts(Builder& b, Val change);

  /// `change` to the power of 1, 2 or 3.
  [[nodiscard]] Val power(int exponent) const { return powers_[exponent - 1]; }

  /// Null if there is none.
  [[nodiscard]] Val of(Value value) const { return b_(levels_.lookup(value)); }
  void add(Value value, Val doubt);
  /// Propagates the operands' doubts, of which any may be null, to the result of `op`. If it cannot
  /// follow the op, it makes the operands' doubtful derivatives NaN instead.
  void pass(Operation* op, ArrayRef<Val> doubts);

private:
  /// Null for an op that is not followed.
  [[nodiscard]] Val through(Operation* op, ArrayRef<Val> doubts) const;
  [[nodiscard]] Val spoiled(Val x, Val doubt) const;

  Builder& b_;
  std::array<Val, 3> powers_;
  llvm::DenseMap<Value, Value> levels_;
};

/// The larger of two doubts, of which either may be null.
inline Val worse(Val x, Val y) {
  if (x && y) return max(x, y);
  return x ? x : y;
}

/// The axis of the result for an axis of one operand, or -1 if it is summed over.
int64_t afterDot(ir::DotOp op, unsigned side, int64_t axis);

} // namespace top::transforms

#pragma once

#include "rules/support.h"

#include <map>

namespace top::transforms {

/// What a transpose rule sees: the sum so far of the cotangents of each linear value. A rule may
/// use those operands of its op that are not linear, and only the types of the others.
class Cotangents {
public:
  Cotangents(Builder& builder, const ValueSet& linear, bool strongZeros)
      : b(builder), strongZeros(strongZeros), linear_(linear) {}

  [[nodiscard]] bool isLinear(Value value) const { return linear_.contains(value); }
  [[nodiscard]] bool has(Value value) const { return sums_.contains(value); }

  /// Ignores a null cotangent, and a value that is not linear, which can only stand for zero.
  void add(Value value, Value cotangent, const Support& support = {});
  /// Adds a cotangent for the elements from `start` on along one axis, and all along the others.
  /// Pieces that do not overlap cost one concatenation, where padding each would cost n times that.
  void addPiece(Value value, int64_t axis, int64_t start, Val cotangent);
  /// Removes the sum and returns it, null if it is zero. A rule that adds to only a few elements
  /// takes the sum, updates it and adds it back, so that it can run in place.
  Val take(Value value);
  Val takeOrZeros(Value value);

  /// Rules know nothing of supports, so what they add may be anywhere until the caller narrows it.
  [[nodiscard]] Support supportOf(Value value) const;
  void setSupport(Value value, Support support);
  std::pair<Val, Support> takeSupported(Value value);

  /// product(ct, factor) for a contraction. With strong zeros, a sum in which every non-finite
  /// factor meets a zero leaves those terms out.
  Val contract(Val ct, Val factor, function_ref<Val(Val, Val)> product) const;

  Builder& b;
  const bool strongZeros;

private:
  struct Sum {
    Value whole;
    Support support;
    int64_t axis = 0;
    /// By their first and last places along `axis`.
    std::map<std::pair<int64_t, int64_t>, Value> pieces;
  };

  void addToWhole(Sum& sum, Value cotangent);
  void mergePieces(Sum& sum, ir::ArrayType type);

  const ValueSet& linear_;
  llvm::DenseMap<Value, Sum> sums_;
};

} // namespace top::transforms

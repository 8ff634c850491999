#pragma once

#include "common/rewriting.h"

namespace top::transforms {

/// A tangent or a cotangent. The null one is a symbolic zero, and arithmetic on it emits nothing.
class Tangent {
public:
  Tangent() = default;
  Tangent(Val value) : value_(value) {}

  explicit operator bool() const { return static_cast<bool>(value_); }
  /// Null for a zero.
  Val operator*() const { return value_; }
  /// The value, or zeros of the type of `primal`.
  [[nodiscard]] Val orZerosLike(Val primal) const {
    return value_ ? value_ : primal.builder().zeros(primal.getType());
  }
  /// Applies a linear function.
  [[nodiscard]] Tangent map(function_ref<Val(Val)> linear) const {
    return value_ ? Tangent(linear(value_)) : Tangent();
  }

private:
  Val value_;
};

inline Tangent operator-(Tangent a) { return a ? Tangent(-*a) : a; }
inline Tangent operator+(Tangent a, Tangent b) {
  if (a && b) return *a + *b;
  return a ? a : b;
}
inline Tangent operator-(Tangent a, Tangent b) { return a && b ? Tangent(*a - *b) : a + -b; }
inline Tangent operator*(Tangent a, Val factor) { return a ? Tangent(*a * factor) : a; }
inline Tangent operator/(Tangent a, Val divisor) { return a ? Tangent(*a / divisor) : a; }

/// Unlike a product with a mask, this stops a NaN on the side that is not chosen.
inline Tangent where(Val condition, Tangent ifTrue, Tangent ifFalse = {}) {
  if (!ifTrue && !ifFalse) return {};
  return condition.builder().select(condition, ifTrue.orZerosLike(*ifFalse),
                                    ifFalse.orZerosLike(*ifTrue));
}

} // namespace top::transforms

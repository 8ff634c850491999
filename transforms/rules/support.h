// Where a cotangent can be other than zero, by the choices that the function made.
#pragma once

#include "common/rewriting.h"

namespace top::transforms {

/// A conjunction of bool arrays. Each has the cotangent's rank, and size 1 along the axes on which
/// it does not vary, so that a mask of rows can pass through a matrix product. The cotangent is
/// zero wherever one of them is false. So leaving a term out is always safe, and no terms claim
/// nothing.
class Support {
public:
  Support() = default;
  /// From a bool array that broadcasts to the cotangent's shape, axis by axis.
  explicit Support(Val mask);

  [[nodiscard]] bool isEverywhere() const { return terms_.empty(); }
  /// One bool array of `shape`.
  [[nodiscard]] Val mask(Builder& b, ShapeRef shape) const;
  /// One bool, from the terms that vary along no axis.
  [[nodiscard]] Val flag(Builder& b) const;
  [[nodiscard]] bool hasFlag() const;

  /// Applies `change` to each term, and leaves out those for which it gives null.
  [[nodiscard]] Support map(function_ref<Val(Val)> change) const;
  /// For an array of `rank` axes, where axis i becomes `axes[i]`. A term that varies along an axis
  /// which becomes -1 is left out.
  [[nodiscard]] Support moved(AxesRef axes, int64_t rank) const;

  friend Support operator&(Support a, const Support& b);
  /// The support of a sum. It may be larger than it need be.
  friend Support operator|(const Support& a, const Support& b);

private:
  void restrict(Val term);

  /// No two have the same shape.
  SmallVector<Val, 2> terms_;
};

/// The support of an array of `rank` axes that is all zero unless the scalar `flag` holds.
Support supportIf(Val flag, int64_t rank);

} // namespace top::transforms

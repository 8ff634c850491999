// Keeps what a function did not choose out of its gradient.
//
// The side of a `select` that is not chosen gets a zero cotangent, but on its way back that zero
// may meet a slope that is infinite or NaN. So each cotangent has a support, and outside of that
// the slopes are replaced by harmless ones. A zero that arithmetic makes stays inside the support:
// in pow(cbrt(x), 3) at 0, it meets an infinite slope whose product with it is really 1.
#pragma once

#include "rules/cotangents.h"

namespace top::transforms {

/// True of an array that a loop updates, and that is too large to mask in each step.
bool isLargeCarry(Value array);

class Masking {
public:
  /// For the linear function with this body, before any of it is transposed.
  Masking(Cotangents& t, Block& body);

  /// Runs `transposeOp`, which transposes `op`, with the op's slopes guarded, and gives its inputs
  /// their supports. A loop or a branch passes supports on by itself, through the members below.
  void around(Operation* op, function_ref<void()> transposeOp);

  /// Takes the cotangents of `values`, to pass them into or out of a region. They are followed by a
  /// mask for each of `like` that may need one, where `like` names the same values in the region.
  Values pack(ValueRange values, ValueRange like);
  /// Adds what `pack` gave, from the front of `packed`.
  void unpack(ValueRange values, ValueRange like, ValueRange& packed);

  /// True if the cotangent of `value` may yet meet a slope that is not finite.
  [[nodiscard]] bool isExposed(Value value) const { return exposed_.contains(value); }
  /// True if an elementwise mask for the cotangent of `value` is worth passing into or out of a
  /// region.
  [[nodiscard]] bool hasMask(Value value) const {
    return isExposed(value) && !unmasked_.contains(value) && !isStack(value);
  }

private:
  void guardSlopes(Operation* op, const Support& support);
  Support supportOf(mlir::OpOperand& operand, const Support& ofResult);
  Support probe(Operation* op, Value operand, const Support& ofResult);
  void maskWhole(Operation* op, function_ref<void()> transposeOp);

  Cotangents& t_;
  ValueSet exposed_;
  /// The values with a use that reads every element unconditionally, so that a mask would be all
  /// true.
  ValueSet unmasked_;
  bool hasCollectives_ = false;
};

} // namespace top::transforms

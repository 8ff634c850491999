// What the samplers share.
#pragma once

#include "core/operation.h"

namespace top::detail {

/// The shape that was asked for, which the parameters must broadcast to, or else theirs.
Shape sample_shape(const Shape& given, const Shape& parameters);
void check_integer_dtype(DType dtype);

/// Throws unless all of `valid` is true: now if the parameters that it comes from are concrete, and
/// otherwise when the program runs. An integer sample has no NaN to show the failure by.
void check_parameters(std::initializer_list<Array> parameters, llvm::function_ref<Array()> valid,
                      std::string_view needs);

/// The dtype in which a sample of `dtype` is worked out before it is rounded. Half precision has
/// too few values between 0 and 1 to reach the tails of any distribution.
DType drawn_in(DType dtype);

/// A multiple of the epsilon of `dtype`, which is f32 or f64, from 0 up to but not including 1.
Array unit_uniform(const Array& key, const Shape& shape, DType dtype);
/// `unit_uniform`, with the middle of the first step in the place of 0, which has no logarithm.
Array positive_uniform(const Array& key, const Shape& shape, DType dtype);

/// A uniform sample with extra precision, `coarse + rest`, for probabilities below the spacing of
/// `unit_uniform`. Comparing it with a threshold gives the same answer as `coarse` alone, unless
/// the threshold lies within that one spacing.
struct FineUniform {
  Array coarse; ///< The `unit_uniform` of the same key.
  Array rest;   ///< Above 0, and less than a step.

  /// The logarithm of the sum, which is finite and negative.
  Array log() const;
};
FineUniform fine_uniform(const Array& key, const Shape& shape, DType dtype);

/// `x` in the dtype of the bounds, and between them. Only rounding puts it outside, so its
/// derivative stays that of `x`.
Array confined(const Array& x, const Array& least, const Array& most);

} // namespace top::detail

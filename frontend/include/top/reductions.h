/// @file
/// Reductions, over all axes or some. `top::all` is in array.h, since it is also an index.
#pragma once

#include <top/array.h>

namespace top {

/// For `keepdims`: reduced axes stay, with size 1. It is `true`, but cannot be taken for axis 1.
inline constexpr struct KeepDims {
  /// Converts to `true`, and to no integer.
  template <std::same_as<bool> Bool>
  constexpr operator Bool() const {
    return true;
  }
} keepdims; ///< The value to pass, as in `sum(x, 0, keepdims)`.

/// The sum, which is 0 for no elements. Bools and integers are summed in 64 bits. @{
Array sum(const Operand& x);
Array sum(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}
/// The product, which is 1 for no elements. Bools and integers are multiplied in 64 bits. @{
Array prod(const Operand& x);
Array prod(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}
/// The arithmetic mean. Integers give a float, and no elements give NaN. @{
Array mean(const Operand& x);
Array mean(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}
/// The largest or the smallest element. NaN wins, ties share the derivative evenly, and an empty
/// axis is an error. @{
Array max(const Operand& x);
Array max(const Operand& x, const Axes& axes, bool keepdims = false);
Array min(const Operand& x);
Array min(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}
/// Whether some element is not zero, as bools. @{
Array any(const Operand& x);
Array any(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}

/// Whether the shapes and all elements are equal, as a bool of rank 0.
Array array_equal(const Operand& a, const Operand& b);
/// Whether `|a - b| <= atol + rtol * |b|` everywhere, as a bool of rank 0.
Array allclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8);

/// The primitive behind `sum`. It keeps the dtype, so narrow integers may wrap.
Array reduce_sum(const Operand& x, const Axes& axes);
/// `reduce_sum` of `x * x`, without conjugation.
Array reduce_sum_squares(const Operand& x, const Axes& axes);
/// The primitives behind `prod`, `max` and `min`. They keep the dtype, and give their identity for
/// an empty axis. @{
Array reduce_prod(const Operand& x, const Axes& axes);
Array reduce_max(const Operand& x, const Axes& axes);
Array reduce_min(const Operand& x, const Axes& axes);
/// @}

} // namespace top

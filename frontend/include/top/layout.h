/// @file
/// Functions that rearrange elements. A negative axis counts from the last.
#pragma once

#include <top/array.h>

namespace top {

/// The same elements in row-major order. One size may be -1, for whatever is left.
Array reshape(const Operand& x, const Shape& shape);
/// All elements as a vector, in row-major order.
Array flatten(const Operand& x);
/// Adds axes of size 1, at these places in the result.
Array expand_dims(const Operand& x, const Axes& axes);
/// Removes all axes of size 1, or those given. @{
Array squeeze(const Operand& x);
Array squeeze(const Operand& x, const Axes& axes);
/// @}

/// Reverses the order of the axes, or makes axis `permutation[i]` axis i. @{
Array transpose(const Operand& x);
Array transpose(const Operand& x, const Axes& permutation);
/// @}
/// Exchanges axes `a` and `b`.
Array swapaxes(const Operand& x, std::int64_t a, std::int64_t b);
/// Makes axis `from` axis `to`. The others keep their order.
Array moveaxis(const Operand& x, std::int64_t from, std::int64_t to);
/// Swaps the last two axes.
Array matrix_transpose(const Operand& x);

/// The shape that these two broadcast to.
Shape broadcast_shapes(const Shape& a, const Shape& b, Where where = Where::current());
/// Repeats `x` along new first axes and along those of size 1, by NumPy's rule.
Array broadcast_to(const Operand& x, const Shape& shape);
/// Axis i of `x` becomes axis `axes[i]` of `shape`.
Array broadcast_in_dim(const Operand& x, const Shape& shape, const Axes& axes);

/// Reverses the order of the elements along each of `axes`.
Array reverse(const Operand& x, const Axes& axes);
/// NumPy's name for `reverse`. Without axes, it reverses along all. @{
Array flip(const Operand& x);
Array flip(const Operand& x, const Axes& axes);
/// @}
/// Moves elements `shift` places along an axis, or along the flattened array, wrapping around. @{
Array roll(const Operand& x, std::int64_t shift);
Array roll(const Operand& x, std::int64_t shift, std::int64_t axis);
/// @}
/// Repeats the whole array along each axis.
Array tile(const Operand& x, const Shape& repeats);
/// Repeats each element along an axis, or along the flattened array. @{
Array repeat(const Operand& x, Dim repeats);
Array repeat(const Operand& x, Dim repeats, std::int64_t axis);
/// @}

/// What to put around the elements of one axis, and between them. Negative edges crop.
struct Padding {
  /// How many elements to add before the first, and after the last. @{
  Dim low, high;
  /// @}
  std::int64_t interior = 0; ///< How many to add between each two neighbours.
};
/// Surrounds `x` with `fill`, by default zero. `padding` has an entry for each axis, or one for
/// all.
Array pad(const Operand& x, const std::vector<Padding>& padding, const Operand& fill = false);

/// Joins one or more arrays along an axis, in their common dtype. Their other sizes must agree.
Array concatenate(const Arrays& parts, std::int64_t axis = 0, Where where = Where::current());
/// Joins arrays of one shape along a new axis.
Array stack(const Arrays& parts, std::int64_t axis = 0, Where where = Where::current());
/// Joins along axis 1, or end to end if the parts are vectors or scalars.
Array hstack(const Arrays& parts, Where where = Where::current());
/// Joins along axis 0, taking each vector as a row.
Array vstack(const Arrays& parts, Where where = Where::current());
/// A matrix from rows of blocks. A scalar counts as 1 by 1, and a vector as a row.
Array block(const std::vector<Arrays>& rows, Where where = Where::current());
/// Cuts into `count` equal parts.
[[nodiscard]] Arrays split(const Operand& x, std::int64_t count, std::int64_t axis = 0);
/// Cuts before each of the positions. @{
[[nodiscard]] Arrays split(const Operand& x, std::initializer_list<Dim> positions,
                           std::int64_t axis = 0);
[[nodiscard]] Arrays split(const Operand& x, const std::vector<Dim>& positions,
                           std::int64_t axis = 0);
/// @}
/// The inverse of `stack`.
[[nodiscard]] Arrays unstack(const Operand& x, std::int64_t axis = 0);

/// The matrices in the last two axes, with zeros above a diagonal. That is the main one, or the one
/// `offset` above it. @{
Array tril(const Operand& x);
Array tril(const Operand& x, std::int64_t offset);
/// @}
/// As `tril`, but with zeros below that diagonal. @{
Array triu(const Operand& x);
Array triu(const Operand& x, std::int64_t offset);
/// @}
/// The main diagonal, or the one `offset` above it: `[..., n, m]` to `[..., k]`. @{
Array extract_diag(const Operand& x);
Array extract_diag(const Operand& x, std::int64_t offset);
/// @}
/// NumPy's: the diagonal of two axes, by default the first, as a new last axis.
Array diagonal(const Operand& x, std::int64_t offset = 0, std::int64_t axis1 = 0,
               std::int64_t axis2 = 1);
/// `[..., k]` to square matrices with that as their main diagonal, or as the one `offset` above
/// it. @{
Array embed_diag(const Operand& x);
Array embed_diag(const Operand& x, std::int64_t offset);
/// @}
/// `embed_diag` of a vector, or `extract_diag` of a matrix. @{
Array diag(const Operand& x);
Array diag(const Operand& x, std::int64_t offset);
/// @}
/// The sum of the main diagonal of the last two axes.
Array trace(const Operand& x);

} // namespace top

// Functions that rearrange elements. A negative axis counts from the last.
#pragma once

#include <top/array.h>

namespace top {

/// One size may be -1, for whatever is left.
Array reshape(const Operand& x, const Shape& shape);
Array flatten(const Operand& x);
/// Adds axes of size 1, at these places in the result.
Array expand_dims(const Operand& x, const Axes& axes);
/// Removes all axes of size 1, or those given.
Array squeeze(const Operand& x);
Array squeeze(const Operand& x, const Axes& axes);

/// Reverses the order of the axes, or makes axis `permutation[i]` axis i.
Array transpose(const Operand& x);
Array transpose(const Operand& x, const Axes& permutation);
Array swapaxes(const Operand& x, std::int64_t a, std::int64_t b);
Array moveaxis(const Operand& x, std::int64_t from, std::int64_t to);
/// Swaps the last two axes.
Array matrix_transpose(const Operand& x);

/// The shape that these two broadcast to.
Shape broadcast_shapes(const Shape& a, const Shape& b, Where where = Where::current());
Array broadcast_to(const Operand& x, const Shape& shape);
/// Axis i of `x` becomes axis `axes[i]` of `shape`.
Array broadcast_in_dim(const Operand& x, const Shape& shape, const Axes& axes);

Array reverse(const Operand& x, const Axes& axes);
Array flip(const Operand& x);
Array flip(const Operand& x, const Axes& axes);
/// Moves elements `shift` places along an axis, or along the flattened array, wrapping around.
Array roll(const Operand& x, std::int64_t shift);
Array roll(const Operand& x, std::int64_t shift, std::int64_t axis);
/// Repeats the whole array along each axis.
Array tile(const Operand& x, const Shape& repeats);
/// Repeats each element along an axis, or along the flattened array.
Array repeat(const Operand& x, Dim repeats);
Array repeat(const Operand& x, Dim repeats, std::int64_t axis);

/// What to put around the elements of one axis, and between them. Negative edges crop.
struct Padding {
  Dim low, high;
  std::int64_t interior = 0;
};
/// `padding` has an entry for each axis, or one for all.
Array pad(const Operand& x, const std::vector<Padding>& padding, const Operand& fill = false);

Array concatenate(const Arrays& parts, std::int64_t axis = 0, Where where = Where::current());
/// Joins arrays of one shape along a new axis.
Array stack(const Arrays& parts, std::int64_t axis = 0, Where where = Where::current());
Array hstack(const Arrays& parts, Where where = Where::current());
Array vstack(const Arrays& parts, Where where = Where::current());
/// Cuts into `count` equal parts.
[[nodiscard]] Arrays split(const Operand& x, std::int64_t count, std::int64_t axis = 0);
/// Cuts before each of the positions.
[[nodiscard]] Arrays split(const Operand& x, std::initializer_list<Dim> positions,
                           std::int64_t axis = 0);
[[nodiscard]] Arrays split(const Operand& x, const std::vector<Dim>& positions,
                           std::int64_t axis = 0);
/// The inverse of `stack`.
[[nodiscard]] Arrays unstack(const Operand& x, std::int64_t axis = 0);

// These work on the last two axes. `offset` counts diagonals above the main one.

Array tril(const Operand& x);
Array tril(const Operand& x, std::int64_t offset);
Array triu(const Operand& x);
Array triu(const Operand& x, std::int64_t offset);
/// `[..., n, m]` to `[..., k]`
Array extract_diag(const Operand& x);
Array extract_diag(const Operand& x, std::int64_t offset);
/// `[..., k]` to square matrices with that diagonal.
Array embed_diag(const Operand& x);
Array embed_diag(const Operand& x, std::int64_t offset);
/// `embed_diag` of a vector, or `extract_diag` of a matrix.
Array diag(const Operand& x);
Array diag(const Operand& x, std::int64_t offset);
/// The sum of the main diagonal.
Array trace(const Operand& x);

} // namespace top

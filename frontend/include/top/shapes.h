/// @file
/// Sizes as values, and values as sizes. See docs/shapes.md.
#pragma once

#include <top/indexing.h>

namespace top {

/// The sizes of `x` as an i64 vector, or one of them as a scalar. @{
Array shape_of(const Operand& x);
Array shape_of(const Operand& x, std::int64_t axis);
/// @}

/// An integer scalar as a size, clamped to between 0 and `bound`. If the scalar is traced, that is
/// a symbolic size, the same one each time for the same scalar and bound. Memory is planned for
/// `bound`, and work is done for the size itself.
Dim dynamic_size(const Operand& count, Dim bound);

/// The first `count` elements along `axis`, or all if there are fewer.
Array dynamic_truncate(const Operand& x, const Operand& count, std::int64_t axis = 0);

/// `x` with zeros after it along `axis`, to be as long there as `like`, which may not be shorter.
/// Only the shape of `like` is used.
Array pad_to_match(const Operand& x, const Operand& like, std::int64_t axis = 0);
/// The same along every axis.
Array pad_to_shape(const Operand& x, const Shape& shape);

/// `gather` with the window's sizes in an integer vector, each clamped to its axis of `x`.
Array dynamic_gather(const Operand& x, const Operand& indices, const GatherDims& dims,
                     const Operand& slice_sizes);

} // namespace top

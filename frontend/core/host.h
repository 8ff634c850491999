// Work on concrete buffers that needs no kernel.
#pragma once

#include <top/buffer.h>

namespace top::detail::host {

/// As `top.convert`.
Buffer convert(const Buffer& input, DType dtype);
Buffer fill(const Buffer& element, const Shape& shape);
/// The arguments have been checked.
Buffer slice(const Buffer& input, const Shape& starts, const Shape& sizes,
             std::span<const std::int64_t> strides);
Buffer concatenate(std::span<const Buffer> parts, std::int64_t axis, const Shape& shape);

} // namespace top::detail::host

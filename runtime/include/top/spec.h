/// @file
/// Shapes, and the types of arrays.
#pragma once

#include <top/dim.h>
#include <top/dtype.h>

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace top {

/// The size along each axis, outermost first. A scalar's is empty.
using Shape = std::vector<Dim>;

/// The product of the sizes.
Dim element_count(std::span<const Dim> shape);
/// True if no size is symbolic.
bool is_static(std::span<const Dim> shape);
/// `[batch,3]`
std::string to_string(std::span<const Dim> shape);

/// What is known of an array without its values.
struct Spec {
  DType dtype = f32; ///< The type of the elements.
  Shape shape;       ///< Its sizes may be symbolic.

  /// The number of axes.
  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  /// True for the same dtype, and the same expression for each size.
  friend bool operator==(const Spec&, const Spec&) = default;
};

/// Makes a spec, as in `spec(f32, {"batch", 3})`. Without a shape, it is a scalar's.
inline Spec spec(DType dtype, Shape shape = {}) { return {dtype, std::move(shape)}; }
/// The bytes that such an array takes, whether its sizes are symbolic or not.
Dim byte_count(const Spec& spec);
/// `f32[batch,3]`
std::string to_string(const Spec& spec);

} // namespace top

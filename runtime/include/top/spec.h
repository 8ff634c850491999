#pragma once

#include <top/dim.h>
#include <top/dtype.h>

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace top {

using Shape = std::vector<Dim>;

/// The product of the sizes.
Dim element_count(std::span<const Dim> shape);
bool is_static(std::span<const Dim> shape);
/// `[batch,3]`
std::string to_string(std::span<const Dim> shape);

/// What is known of an array without its values.
struct Spec {
  DType dtype = f32;
  Shape shape;

  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  friend bool operator==(const Spec&, const Spec&) = default;
};

inline Spec spec(DType dtype, Shape shape = {}) { return {dtype, std::move(shape)}; }
/// The bytes that such an array takes, whether its sizes are symbolic or not.
Dim byte_count(const Spec& spec);
/// `f32[batch,3]`
std::string to_string(const Spec& spec);

} // namespace top

#include <top/blocks.h>
#include <top/format.h>
#include <top/spec.h>

#include <algorithm>
#include <ostream>

namespace top {

Dim element_count(std::span<const Dim> shape) {
  // An empty array's other sizes may be too large to multiply.
  if (std::ranges::find(shape, Dim(0)) != shape.end()) return 0;
  Dim count = 1;
  for (const Dim size : shape) count *= size;
  return count;
}

bool is_static(std::span<const Dim> shape) { return std::ranges::all_of(shape, &Dim::is_static); }

std::string to_string(std::span<const Dim> shape) {
  std::string text = "[";
  for (const Dim size : shape) {
    if (text.size() > 1) text += ',';
    text += to_string(size);
  }
  return text + ']';
}

Dim byte_count(const Spec& spec) {
  if (is_quantized(spec.dtype)) return element_count(as_bytes(spec).shape);
  return element_count(spec.shape) * itemsize(spec.dtype);
}

std::string to_string(const Spec& spec) {
  return std::string(to_string(spec.dtype)) + to_string(spec.shape);
}

std::ostream& operator<<(std::ostream& out, DType type) { return out << to_string(type); }
std::ostream& operator<<(std::ostream& out, Dim dim) { return out << to_string(dim); }
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, const Spec& spec) { return out << to_string(spec); }

} // namespace top

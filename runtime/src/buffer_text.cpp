// Arrays as text for people to read.
#include <top/blocks.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <memory>

namespace top {
namespace {

/// Larger arrays show only `edge` entries at each end of each axis.
constexpr std::int64_t max_shown_in_full = 1000;
constexpr std::int64_t edge = 3;

template <class T>
T load(const std::byte* data) {
  T value;
  std::memcpy(&value, data, sizeof value);
  return value;
}

/// The fewest digits that read back as the same number.
template <class T>
std::string float_text(T value) {
  return std::isnan(value) ? "nan" : fmt::format("{}", value);
}

std::string half_text(DType type, std::uint16_t bits) {
  const double exact = half_to_float(type, bits);
  if (!std::isfinite(exact) || (exact == std::trunc(exact) && std::abs(exact) < 1e5))
    return float_text(exact);
  for (int digits = 1;; ++digits) {
    const std::string text = fmt::format("{:.{}g}", exact, digits);
    double rounded = 0;
    std::from_chars(text.data(), std::to_address(text.end()), rounded);
    if (half_from_double(type, rounded) == bits) return float_text(rounded);
  }
}

std::string element_text(DType type, const std::byte* data) {
  switch (type) {
  case bool_: return load<std::uint8_t>(data) != 0 ? "true" : "false";
  case i8: return std::to_string(load<std::int8_t>(data));
  case i16: return std::to_string(load<std::int16_t>(data));
  case i32: return std::to_string(load<std::int32_t>(data));
  case i64: return std::to_string(load<std::int64_t>(data));
  case u8: return std::to_string(load<std::uint8_t>(data));
  case u16: return std::to_string(load<std::uint16_t>(data));
  case u32: return std::to_string(load<std::uint32_t>(data));
  case u64: return std::to_string(load<std::uint64_t>(data));
  case f16:
  case bf16: return half_text(type, load<std::uint16_t>(data));
  case f32: return float_text(load<float>(data));
  case f64: return float_text(load<double>(data));
  default: break;
  }
  const DType part = real_dtype(type);
  const std::string imaginary = element_text(part, data + itemsize(part));
  return fmt::format("{}{}{}j", element_text(part, data), imaginary.starts_with('-') ? "" : "+",
                     imaginary);
}

std::string element_text(const Buffer& buffer, std::int64_t index) {
  const DType type = buffer.dtype();
  const std::byte* data = buffer.data() + index / block_size(type) * itemsize(type);
  if (!is_quantized(type)) return element_text(type, data);
  std::array<float, block_size(q6_k)> values{};
  decode_block(type, data, values.data());
  return float_text(values.at(index % block_size(type)));
}

class Printer {
public:
  explicit Printer(const Buffer& buffer) : buffer_(buffer) {}

  std::string print() {
    // The first pass finds the width that makes columns line up.
    if (buffer_.shape().size() > 1) print_axis(0, 0, buffer_.size());
    text_.clear();
    print_axis(0, 0, buffer_.size());
    return std::move(text_);
  }

private:
  /// Prints the `count` elements from `start` on, which span the axes from `axis` on.
  void print_axis(std::size_t axis, std::int64_t start, std::int64_t count) {
    const std::size_t rank = buffer_.shape().size();
    if (axis == rank) {
      const std::string element = element_text(buffer_, start);
      if (rank > 1) width_ = std::max(width_, element.size());
      text_ += fmt::format("{:>{}}", element, width_);
      return;
    }
    const std::int64_t length = buffer_.shape()[axis].value();
    const bool elide = buffer_.size() > max_shown_in_full && length > 2 * edge;
    const std::string separator =
        axis + 1 == rank ? ", "
                         : ',' + std::string(rank - axis - 1, '\n') + std::string(axis + 1, ' ');
    text_ += '[';
    for (std::int64_t i = 0; i < length; ++i) {
      if (i > 0) text_ += separator;
      if (elide && i == edge) {
        text_ += "..." + separator;
        i = length - edge;
      }
      print_axis(axis + 1, start + i * (count / length), count / length);
    }
    text_ += ']';
  }

  const Buffer& buffer_;
  std::string text_;
  std::size_t width_ = 1;
};

} // namespace

std::string to_string(const Buffer& buffer) {
  if (!buffer) return "null";
  return buffer.size() == 0 ? "[]" : Printer(buffer.to({})).print();
}

} // namespace top

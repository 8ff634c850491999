// Arrays as text for people to read.
#include <top/blocks.h>
#include <top/runtime/elements.h>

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

std::string number_text(bool value) { return value ? "true" : "false"; }
std::string number_text(std::integral auto value) { return std::to_string(value); }

/// The fewest digits that read back as the same number.
std::string number_text(std::floating_point auto value) {
  return std::isnan(value) ? "nan" : fmt::format("{}", value);
}

std::string narrow_text(DType type, double exact) {
  // A minifloat's neighbours are so far off that its shortest text would mislead, as 0.3 for
  // 0.3125.
  if (dtypes::is_minifloat(type) || !std::isfinite(exact) ||
      (exact == std::trunc(exact) && std::abs(exact) < 1e5))
    return number_text(exact);
  for (int digits = 1;; ++digits) {
    const std::string text = fmt::format("{:.{}g}", exact, digits);
    double rounded = 0;
    std::from_chars(text.data(), std::to_address(text.end()), rounded);
    if (dtypes::decode(type, dtypes::encode(type, rounded)) == exact) return number_text(rounded);
  }
}

template <DType Type>
std::string number_text(dtypes::NarrowFloat<Type> number) {
  return narrow_text(Type, number.value());
}

template <DType Type>
std::string number_text(dtypes::NarrowInteger<Type> number) {
  return number_text(number.value());
}

template <class T>
std::string number_text(std::complex<T> value) {
  const std::string imaginary = number_text(value.imag());
  return fmt::format("{}{}{}j", number_text(value.real()), imaginary.starts_with('-') ? "" : "+",
                     imaginary);
}

std::string element_text(DType type, const std::byte* data) {
  return dtypes::visit(type, [&](auto value) {
    std::memcpy(&value, data, sizeof value);
    return number_text(value);
  });
}

std::string element_text(const Buffer& buffer, std::int64_t index) {
  const DType type = buffer.dtype();
  const std::byte* data = buffer.data() + index / block_size(type) * itemsize(type);
  if (!is_quantized(type)) return element_text(type, data);
  std::array<float, block_size(q6_k)> values{};
  decode_block(type, data, values.data());
  return number_text(values.at(index % block_size(type)));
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

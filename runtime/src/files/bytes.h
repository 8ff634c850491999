// Reading and writing binary formats, all of which are little-endian.
#pragma once

#include <top/buffer.h>
#include <top/error.h>

#include <bit>
#include <concepts>
#include <cstring>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace top {

static_assert(std::endian::native == std::endian::little);

/// What messages call the file `-`.
inline constexpr std::string_view standard_input = "<stdin>";

/// Throws an error without the file's name, which a caller adds.
[[noreturn]] void fail_file(std::string message);

/// Continues a CRC-32, as ZIP files use it.
std::uint32_t checksum(std::string_view bytes, std::uint32_t previous = 0);

inline std::string_view bytes_of(const Buffer& buffer) {
  return {reinterpret_cast<const char*>(buffer.data()), buffer.byte_size()};
}

/// The bytes that take `offset` to a multiple of `alignment`.
constexpr std::size_t padding(std::size_t offset, std::size_t alignment) {
  return (alignment - offset % alignment) % alignment;
}

/// A cursor that throws rather than pass the end.
class ByteReader {
public:
  explicit ByteReader(std::string_view bytes, std::uint64_t start = 0) : bytes_(bytes) {
    take(start);
  }

  std::string_view take(std::uint64_t count);
  template <std::integral T>
  T read() {
    T value;
    const std::string_view field = take(sizeof value);
    std::memcpy(&value, field.data(), field.size());
    return value;
  }

  [[nodiscard]] std::size_t position() const { return position_; }
  [[nodiscard]] std::string_view rest() const { return bytes_.substr(position_); }

private:
  std::string_view bytes_;
  std::size_t position_ = 0;
};

template <std::integral T>
void append(std::string& bytes, std::type_identity_t<T> value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// A file to be written, which refers to its large parts and does not copy them.
class Pieces {
public:
  void add(std::string bytes) { refer(owned_.emplace_back(std::move(bytes))); }
  void refer(std::string_view bytes) {
    views_.push_back(bytes);
    size_ += bytes.size();
  }

  [[nodiscard]] std::span<const std::string_view> views() const { return views_; }
  [[nodiscard]] std::size_t size() const { return size_; }

private:
  std::deque<std::string> owned_;
  std::vector<std::string_view> views_;
  std::size_t size_ = 0;
};

} // namespace top

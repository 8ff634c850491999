#include "src/files/bytes.h"

#include <top/runtime/mapping.h>

#include <fmt/core.h>

#include <zlib.h>

namespace top {

void fail_file(std::string message) { throw Error(ErrorKind::file_error, std::move(message)); }

std::uint32_t checksum(std::string_view bytes, std::uint32_t previous) {
  pass_over(bytes, [&](std::string_view some) {
    previous = crc32_z(previous, reinterpret_cast<const Bytef*>(some.data()), some.size());
  });
  return previous;
}

std::string_view ByteReader::take(std::uint64_t count) {
  if (count > rest().size()) {
    fail_file(fmt::format("truncated: {} bytes are needed at offset {}, but {} are left", count,
                          position_, rest().size()));
  }
  position_ += count;
  return bytes_.substr(position_ - count, count);
}

} // namespace top

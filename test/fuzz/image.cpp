// The .topx container. Its size and checksum are repaired, or no mutation would get past them.
#include "fuzz.h"

#include <top/error.h>
#include <top/runtime/image.h>

#include <cstring>
#include <zlib.h>

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::size_t checksum_offset = 12;
  constexpr std::size_t size_offset = 16;
  constexpr std::size_t header_size = 24;
  std::vector<char> bytes(data, data + size);
  if (size >= header_size) {
    const std::uint32_t checksum = crc32_z(0, data + header_size, size - header_size);
    std::memcpy(&bytes[checksum_offset], &checksum, sizeof checksum);
    std::memcpy(&bytes[size_offset], &size, sizeof size);
  }
  try {
    top::read_images({"input", {bytes.data(), size}});
  } catch (const top::Error&) {
    return 0;
  }
  return 0;
}

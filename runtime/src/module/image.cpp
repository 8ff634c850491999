// The `.topx` container. docs/files.md describes its layout.
#include "src/files/formats.h"
#include "src/module/archive.h"

#include <top/runtime/abi.h>

#include <fmt/core.h>

#include <algorithm>

namespace top {
namespace {

/// As in PNG, the non-ASCII byte and the line endings detect corruption by a transfer in text mode.
constexpr std::string_view magic = "\x89TOPX\r\n\x1a";
constexpr std::uint32_t version = 2;
constexpr std::size_t header_size = 24;

/// Returns the version of the format.
std::uint32_t check_header(std::string_view bytes) {
  if (!is_image(bytes)) fail_file("not a Top module; `toptool compile` makes one from a program");
  ByteReader in(bytes, magic.size());
  const auto found = in.read<std::uint32_t>();
  if (found < 1 || found > version) {
    fail_file(fmt::format("the module has format version {}, and this runtime reads 1 to {}; {}",
                          found, version,
                          found > version ? "it needs a newer runtime" : "it is damaged"));
  }
  const auto sum = in.read<std::uint32_t>();
  if (const auto size = in.read<std::uint64_t>(); size != bytes.size()) {
    fail_file(fmt::format("the module is {}: it should have {} bytes, but has {}",
                          size > bytes.size() ? "truncated" : "damaged", size, bytes.size()));
  }
  if (checksum(in.rest()) != sum) fail_file("the module is damaged: its checksum does not match");
  return found;
}

void check_references(const ModuleImage& image) {
  const auto check = [](std::int64_t index, const auto& list) {
    if (index < 0 || index >= std::ssize(list))
      fail_file("the module is damaged: it refers to a part that it does not have");
  };
  for (const EntryInfo& entry : image.entries) {
    for (const Donation& donation : entry.donations) {
      check(donation.argument, entry.signature.arguments);
      if (donation.result != -1) check(donation.result, entry.signature.results);
    }
  }
  if (!image.gpu) return;
  for (const GpuKernel& kernel : image.gpu->kernels) check(kernel.binary, image.gpu->binaries);
}

} // namespace

bool is_image(std::string_view bytes) { return bytes.starts_with(magic); }

std::vector<ModuleImage> read_images(const FileContents& file) {
  try {
    const bool tagged = check_header(file.bytes) > 1;
    Decoder decoder{ByteReader(file.bytes, header_size), tagged};
    std::vector<ModuleImage> images;
    std::vector<std::int64_t> offsets, sizes;
    for (auto count = decoder.read<std::int64_t>(); count > 0; --count) {
      decoder(images.emplace_back());
      check_references(images.back());
      decoder(offsets.emplace_back());
      decoder(sizes.emplace_back());
    }
    if (images.empty()) fail_file("the module has no targets");
    decoder.in.take(padding(decoder.in.position(), abi::alignment));
    for (std::size_t i = 0; i < images.size(); ++i) {
      const std::string_view bytes = ByteReader(decoder.in.rest(), offsets[i]).take(sizes[i]);
      if (!bytes.empty()) images[i].constants = view_array(spec(u8, {sizes[i]}), bytes, file.owner);
    }
    return images;
  } catch (const Error& error) {
    throw Error(ErrorKind::file_error, error.message(), {file.name});
  }
}

Pieces encode_images(std::span<const ModuleImage> images) {
  static constexpr char zeros[abi::alignment] = {};
  Encoder encoder;
  encoder(static_cast<std::int64_t>(images.size()));
  // Targets often have the same constants, and then share them.
  Pieces pools;
  for (const ModuleImage& image : images) {
    const std::string_view constants = image.constants ? bytes_of(image.constants) : "";
    std::int64_t offset = 0;
    const auto is_same = [&](std::string_view pool) {
      const bool same = pool.data() != zeros && pool == constants;
      if (!same) offset += std::ssize(pool);
      return same;
    };
    if (!constants.empty() && std::ranges::none_of(pools.views(), is_same)) {
      pools.refer({zeros, padding(pools.size(), abi::alignment)});
      offset = static_cast<std::int64_t>(pools.size());
      pools.refer(constants);
    }
    encoder(image);
    encoder(offset);
    encoder(static_cast<std::int64_t>(constants.size()));
  }
  std::string& body = encoder.bytes;
  body.append(padding(header_size + body.size(), abi::alignment), '\0');

  std::uint32_t sum = checksum(body);
  for (const std::string_view pool : pools.views()) sum = checksum(pool, sum);
  std::string header(magic);
  append<std::uint32_t>(header, version);
  append<std::uint32_t>(header, sum);
  append<std::uint64_t>(header, header_size + body.size() + pools.size());
  Pieces file;
  file.add(std::move(header));
  file.add(std::move(body));
  for (const std::string_view pool : pools.views()) file.refer(pool);
  return file;
}

std::string serialize_images(std::span<const ModuleImage> images) {
  const Pieces file = encode_images(images);
  std::string bytes;
  bytes.reserve(file.size());
  for (const std::string_view piece : file.views()) bytes += piece;
  return bytes;
}

} // namespace top

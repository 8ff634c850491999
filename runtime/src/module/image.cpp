// The `.topx` container. docs/files.md describes its layout.
#include "src/files/bytes.h"
#include "src/files/formats.h"
#include "src/scanner.h"

#include <top/runtime/abi.h>
#include <top/runtime/image.h>

#include <fmt/core.h>

namespace top {
namespace {

/// The high byte and the line ends show up transfers that took the file for text.
constexpr std::string_view magic = "\x89TOPX\r\n\x1a";
constexpr std::uint32_t version = 1;
constexpr std::size_t header_size = 24;

/// Lists the fields of each record once, for reading and for writing.
template <class Archive, class Record>
void transfer(Archive& archive, Record& record) {
  const auto fields = [&](auto&... field) { (archive(field), ...); };
  using Plain = std::remove_const_t<Record>;
  if constexpr (std::same_as<Plain, Spec>) {
    fields(record.dtype, record.shape);
  } else if constexpr (std::same_as<Plain, Parameter>) {
    fields(record.name, record.spec);
  } else if constexpr (std::same_as<Plain, HostCallInfo>) {
    fields(record.name, record.config, record.inputs, record.outputs);
  } else if constexpr (std::same_as<Plain, Assumption>) {
    fields(record.size, record.op);
  } else if constexpr (std::same_as<Plain, EntryInfo>) {
    fields(record.name, record.function, record.signature.arguments, record.signature.results,
           record.symbols, record.assumptions, record.arena_bytes, record.scratch_bytes,
           record.parallel, record.kernels, record.host_calls);
  } else {
    fields(record.triple, record.cpu, record.features, record.entries, record.library);
  }
}

struct Encoder {
  void operator()(bool flag) { append<std::uint8_t>(bytes, flag); }
  void operator()(const std::string& text) {
    append<std::uint64_t>(bytes, text.size());
    bytes += text;
  }
  void operator()(DType type) { (*this)(std::string(to_string(type))); }
  void operator()(Dim dim) { (*this)(to_string(dim)); }
  template <class T>
  void operator()(const std::vector<T>& list) {
    append<std::uint64_t>(bytes, list.size());
    for (const T& item : list) (*this)(item);
  }
  void operator()(const auto& record) { transfer(*this, record); }

  std::string bytes;
};

struct Decoder {
  std::string_view text() { return in.take(in.read<std::uint64_t>()); }

  void operator()(bool& flag) { flag = in.read<std::uint8_t>() != 0; }
  void operator()(std::string& result) { result = text(); }
  void operator()(DType& type) {
    const std::string_view name = text();
    const std::optional<DType> parsed = parse_dtype(name);
    if (!parsed) fail_file("unknown dtype " + excerpt(name));
    type = *parsed;
  }
  void operator()(Dim& dim) { dim = Dim::parse(text()); }
  // The list grows as items arrive, so a false count cannot make it allocate.
  template <class T>
  void operator()(std::vector<T>& list) {
    for (auto count = in.read<std::uint64_t>(); count > 0; --count) (*this)(list.emplace_back());
  }
  void operator()(auto& record) { transfer(*this, record); }

  ByteReader in;
};

void check_header(std::string_view bytes) {
  if (!is_image(bytes)) fail_file("not a Top module; `toptool compile` makes one from a program");
  ByteReader in(bytes, magic.size());
  if (const auto found = in.read<std::uint32_t>(); found != version) {
    fail_file(fmt::format("the module has format version {}, and this runtime reads version {}; "
                          "compile it again",
                          found, version));
  }
  const auto sum = in.read<std::uint32_t>();
  if (const auto size = in.read<std::uint64_t>(); size != bytes.size()) {
    fail_file(fmt::format("the module is {}: it should have {} bytes, but has {}",
                          size > bytes.size() ? "truncated" : "damaged", size, bytes.size()));
  }
  if (checksum(in.rest()) != sum) fail_file("the module is damaged: its checksum does not match");
}

} // namespace

bool is_image(std::string_view bytes) { return bytes.starts_with(magic); }

ModuleImage read_image(const FileContents& file) {
  try {
    check_header(file.bytes);
    Decoder decoder{ByteReader(file.bytes, header_size)};
    ModuleImage image;
    decoder(image);
    decoder.in.take(padding(decoder.in.position(), abi::alignment));
    if (const std::string_view constants = decoder.in.rest(); !constants.empty())
      image.constants = view_array(spec(u8, {constants.size()}), constants, file.owner);
    return image;
  } catch (const Error& error) {
    throw Error(ErrorKind::file_error, error.message(), {file.name});
  }
}

void write_image(const ModuleImage& image, const std::filesystem::path& path) {
  Encoder encoder;
  encoder(image);
  std::string& body = encoder.bytes;
  body.append(padding(header_size + body.size(), abi::alignment), '\0');
  const std::string_view constants = image.constants ? bytes_of(image.constants) : "";

  std::string header(magic);
  append<std::uint32_t>(header, version);
  append<std::uint32_t>(header, checksum(constants, checksum(body)));
  append<std::uint64_t>(header, header_size + body.size() + constants.size());
  const std::string_view pieces[] = {header, body, constants};
  write_file(path, pieces);
}

} // namespace top

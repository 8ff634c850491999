// The `.gguf` format of GGML: typed metadata, a table of arrays, then their data at aligned
// offsets.
#include "src/files/formats.h"
#include "src/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace top {
namespace {

constexpr std::uint32_t version = 3;
constexpr std::uint32_t default_alignment = 32;
constexpr std::uint32_t u32_value = 4, string_value = 8, list_value = 9;
/// By the code of each type of metadata. Strings and lists have no fixed size.
constexpr std::array<std::uint8_t, 13> value_sizes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
constexpr int max_nesting = 8;

struct Description {
  std::string_view name;
  Shape shape;
  std::uint32_t type = 0;
  std::uint64_t offset = 0;
};

std::string_view read_string(ByteReader& in) { return in.take(in.read<std::uint64_t>()); }

void append_string(std::string& out, std::string_view text) {
  append<std::uint64_t>(out, text.size());
  out += text;
}

/// Every item takes at least a byte, so no count can make the reader outrun the file.
std::uint64_t read_count(ByteReader& in, std::string_view items) {
  const auto count = in.read<std::uint64_t>();
  if (count > in.rest().size())
    fail_file(
        fmt::format("truncated: it claims {} {} in {} bytes", count, items, in.rest().size()));
  return count;
}

void skip_values(ByteReader& in, std::uint32_t type, std::uint64_t count, int nesting = 0) {
  if (type >= value_sizes.size()) fail_file(fmt::format("the type {} is unknown", type));
  if (nesting > max_nesting) fail_file(fmt::format("lists nest over {} deep", max_nesting));
  in.take(count * value_sizes.at(type));
  for (std::uint64_t i = 0; type == string_value && i < count; ++i) read_string(in);
  for (std::uint64_t i = 0; type == list_value && i < count; ++i) {
    const auto inner = in.read<std::uint32_t>();
    skip_values(in, inner, read_count(in, "values"), nesting + 1);
  }
}

/// Runs `work`, and says in its errors what it was reading.
template <class Work>
void about(std::string_view kind, std::string_view name, Work work) {
  try {
    work();
  } catch (const Error& error) {
    fail_file(fmt::format("{} {}: {}", kind, excerpt(name), error.message()));
  }
}

/// Returns the alignment of the data, which is all that the metadata says about the arrays.
std::uint32_t read_metadata(ByteReader& in, std::uint64_t count) {
  std::uint32_t alignment = default_alignment;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view key = read_string(in);
    about("key", key, [&] {
      const auto type = in.read<std::uint32_t>();
      if (key != "general.alignment") return skip_values(in, type, 1);
      if (type == u32_value) alignment = in.read<std::uint32_t>();
      if (type != u32_value || !std::has_single_bit(alignment))
        fail_file("it must be a power of two, as a u32");
    });
  }
  return alignment;
}

Shape read_shape(ByteReader& in) {
  Shape shape;
  for (auto rank = in.read<std::uint32_t>(); rank > 0; --rank)
    append_size(shape, in.read<std::uint64_t>());
  std::ranges::reverse(shape);
  return shape;
}

/// `end` is where the next array's data starts.
StoredArray read_array(const Description& array, std::uint64_t end, ByteReader& data,
                       const FileContents& file) {
  const std::string name(array.name);
  if (const std::optional<DType> type = dtypes::find(&dtypes::Info::gguf, array.type)) {
    const Spec spec{*type, array.shape};
    return {name, view_array(spec, data.take(byte_size(spec)), file.owner)};
  }
  // The size of a type that Top lacks is not known.
  data.take(std::max(end, array.offset) - array.offset);
  return {name,
          {},
          fmt::format("GGML's type {} is not supported; of the block types, Q8_0, Q8_1, Q4_0, Q4_K "
                      "and Q6_K are",
                      array.type)};
}

} // namespace

std::vector<StoredArray> decode_gguf(const FileContents& file) {
  ByteReader in(file.bytes, gguf_magic.size());
  // The last two versions differ only in that a file may be big-endian.
  if (const auto given = in.read<std::uint32_t>(); given != version && given != version - 1) {
    fail_file(given == version << 24 ? "big-endian GGUF is not supported"
                                     : fmt::format("GGUF version {} is not supported", given));
  }
  const std::uint64_t count = read_count(in, "arrays");
  const std::uint32_t alignment = read_metadata(in, read_count(in, "keys"));
  std::vector<Description> table;
  while (table.size() < count) {
    Description& array = table.emplace_back(Description{.name = read_string(in)});
    about("array", array.name, [&] {
      array.shape = read_shape(in);
      array.type = in.read<std::uint32_t>();
      array.offset = in.read<std::uint64_t>();
    });
  }

  if (count != 0) in.take(padding(in.position(), alignment));
  ByteReader data(in.rest());
  std::vector<StoredArray> arrays;
  for (const Description& array : table) {
    about("array", array.name, [&] {
      // As GGML does, this wants the data in the order of the table and without gaps.
      data.take(padding(data.position(), alignment));
      if (array.offset != data.position()) {
        fail_file(fmt::format("its data starts at {}, but should follow the data before it, at {}",
                              array.offset, data.position()));
      }
      const std::uint64_t end = &array == &table.back() ? array.offset : (&array + 1)->offset;
      arrays.push_back(read_array(array, end, data, file));
    });
  }
  return arrays;
}

void encode_gguf(std::span<const NamedArray> arrays, Pieces& out) {
  std::string header(gguf_magic);
  append<std::uint32_t>(header, version);
  append<std::uint64_t>(header, arrays.size());
  append<std::uint64_t>(header, 1);
  // The format wants this key wherever there are blocks.
  append_string(header, "general.quantization_version");
  append<std::uint32_t>(header, u32_value);
  append<std::uint32_t>(header, 2);
  for (std::size_t offset = 0; const auto& [name, buffer] : arrays) {
    append_string(header, name);
    const Shape& shape = buffer.shape();
    append<std::uint32_t>(header, shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0;)
      append<std::uint64_t>(header, shape[axis].value());
    append<std::uint32_t>(header, dtypes::info(buffer.dtype()).gguf.value());
    append<std::uint64_t>(header, offset);
    offset += buffer.byte_size() + padding(buffer.byte_size(), default_alignment);
  }
  const auto align = [&] { out.add(std::string(padding(out.size(), default_alignment), '\0')); };
  out.add(std::move(header));
  align();
  for (const NamedArray& array : arrays) {
    out.refer(bytes_of(array.buffer));
    align();
  }
}

} // namespace top

// Chooses an array file's format, and holds what the formats share.
#include "src/files/formats.h"
#include "src/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace top {
namespace {

constexpr std::size_t max_rank = 64;

template <class Array>
void check_distinct_names(const std::vector<Array>& arrays) {
  std::vector<std::string_view> names;
  names.reserve(arrays.size());
  for (const Array& array : arrays) names.emplace_back(array.name);
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end())
    fail_file("two arrays are named " + excerpt(*twice));
}

std::vector<StoredArray> decode_format(const FileContents& file) {
  switch (format_of_contents(file.bytes)) {
  case ArrayFormat::npz: return decode_npz(file);
  case ArrayFormat::safetensors: return decode_safetensors(file);
  case ArrayFormat::gguf: return decode_gguf(file);
  case ArrayFormat::index: return decode_index(file);
  case ArrayFormat::npy: break;
  }
  return {{"", decode_npy(file.bytes, file.owner)}};
}

} // namespace

ArrayFormat format_of_contents(std::string_view bytes) {
  if (bytes.starts_with(npy_magic)) return ArrayFormat::npy;
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6")) return ArrayFormat::npz;
  if (bytes.starts_with(gguf_magic)) return ArrayFormat::gguf;
  if (looks_like_index(bytes)) return ArrayFormat::index;
  if (bytes.size() > 8 && bytes[8] == '{') return ArrayFormat::safetensors;
  if (bytes.empty()) fail_file("the file is empty");
  if (bytes.starts_with('\x80') && bytes.ends_with('.'))
    fail_file("pickled data is refused, since loading it can run code; use numpy.savez");
  fail_file("not a .npy, .npz, .safetensors or .gguf file");
}

ArrayFormat format_of_path(const std::filesystem::path& path) {
  std::string name = path.string();
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
  if (name.ends_with(".npy")) return ArrayFormat::npy;
  if (name.ends_with(".npz")) return ArrayFormat::npz;
  if (name.ends_with(".safetensors")) return ArrayFormat::safetensors;
  if (name.ends_with(".gguf")) return ArrayFormat::gguf;
  fail_file("the name must end in .npy, .npz, .safetensors or .gguf");
}

void check_format_holds(ArrayFormat format, std::span<const DType> types) {
  if (format == ArrayFormat::npy && types.size() != 1)
    fail_file(fmt::format("a .npy file holds one array, not {}; use .npz", types.size()));
  for (const DType type : types) {
    const dtypes::Info& info = dtypes::info(type);
    if (format == ArrayFormat::gguf) {
      if (!info.gguf) fail_file(fmt::format("a .gguf file cannot hold {}", info.name));
    } else if (is_quantized(type)) {
      fail_file(fmt::format("only a .gguf file can hold {}", info.name));
    } else if (!info.npy && !info.safetensors) {
      fail_file(fmt::format("no file format has {}; convert it to {} first", info.name,
                            to_string(dtypes::widened(type))));
    } else if (format == ArrayFormat::safetensors) {
      if (!info.safetensors)
        fail_file(fmt::format("a .safetensors file cannot hold {}; use .npz", info.name));
    } else if (!info.npy) {
      fail_file(fmt::format("NumPy's files cannot hold {}; use .safetensors", info.name));
    }
  }
}

void append_size(Shape& shape, std::uint64_t size) {
  if (shape.size() == max_rank) fail_file(fmt::format("the rank is over {}", max_rank));
  if (size > std::numeric_limits<std::int64_t>::max()) fail_file("a size overflows 64 bits");
  shape.emplace_back(size);
}

void check_byte_size(const Spec& spec, std::uint64_t bytes) {
  if (const std::size_t needed = byte_size(spec); needed != bytes) {
    fail_file(fmt::format("{}{} needs {} bytes of data, but there are {}",
                          bytes < needed ? "truncated: " : "", to_string(spec), needed, bytes));
  }
}

Buffer view_array(Spec spec, std::string_view bytes, std::shared_ptr<const void> owner) {
  check_byte_size(spec, bytes.size());
  if (spec.dtype == bool_ && std::ranges::any_of(bytes, [](char c) { return (c & ~1) != 0; })) {
    Buffer flags = Buffer::allocate(std::move(spec));
    std::ranges::transform(bytes, flags.elements<bool>().begin(), [](char c) { return c != 0; });
    return flags;
  }
  if (!owner || reinterpret_cast<std::uintptr_t>(bytes.data()) % alignment_of(spec.dtype) != 0)
    return Buffer::copy_of(std::move(spec), bytes.data());
  return Buffer::borrow(std::move(spec), bytes.data(), std::move(owner));
}

std::string about_array(std::string_view name, std::string_view message) {
  return fmt::format("array {}: {}", excerpt(name), message);
}

std::vector<StoredArray> decode_stored(const FileContents& file) {
  try {
    std::vector<StoredArray> arrays = decode_format(file);
    check_distinct_names(arrays);
    return arrays;
  } catch (const Error& error) {
    const bool memory = error.kind() == ErrorKind::out_of_memory;
    throw Error(memory ? error.kind() : ErrorKind::file_error, error.message(), {file.name});
  }
}

std::vector<NamedArray> decode_arrays(const FileContents& file) {
  std::vector<NamedArray> arrays;
  for (auto& [name, buffer, problem] : decode_stored(file)) {
    if (!buffer) throw Error(ErrorKind::file_error, about_array(name, problem), {file.name});
    arrays.push_back({std::move(name), std::move(buffer)});
  }
  return arrays;
}

std::vector<NamedArray> read_arrays(const std::filesystem::path& path, const ReadOptions& options) {
  return decode_arrays(read_file(path, options));
}

void write_arrays(const std::filesystem::path& path, std::span<const NamedArray> arrays) {
  std::vector<NamedArray> named(arrays.begin(), arrays.end());
  std::vector<DType> types;
  for (NamedArray& array : named) {
    if (array.name.empty()) array.name = fmt::format("arr_{}", types.size());
    array.buffer = array.buffer.to({});
    types.push_back(array.buffer.dtype());
  }
  try {
    const ArrayFormat format = format_of_path(path);
    check_format_holds(format, types);
    check_distinct_names(named);
    Pieces pieces;
    switch (format) {
    case ArrayFormat::npy:
      pieces.add(npy_header(named[0].buffer.spec()));
      pieces.refer(bytes_of(named[0].buffer));
      break;
    case ArrayFormat::npz: encode_npz(named, pieces); break;
    case ArrayFormat::safetensors: encode_safetensors(named, pieces); break;
    case ArrayFormat::gguf: encode_gguf(named, pieces); break;
    case ArrayFormat::index: break; // No extension names it.
    }
    write_file(path, pieces.views());
  } catch (const Error& error) {
    throw error.at({path.string()});
  }
}

} // namespace top

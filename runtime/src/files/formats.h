// The array file formats. Their errors do not name the file; the caller adds that.
#pragma once

#include "src/files/bytes.h"

#include <top/array_file.h>

namespace top {

enum class ArrayFormat : std::uint8_t { npy, npz, safetensors, gguf, index };

/// An array in a file. If Top lacks its dtype, that is an error only when the array is used.
struct StoredArray {
  std::string name;
  Buffer buffer;       ///< Null for such a type.
  std::string problem; ///< Why it is null.
};

/// As `decode_arrays`, but with the entries of all types. Its errors do name the file.
std::vector<StoredArray> decode_stored(const FileContents& file);
/// `array 'name': message`
std::string about_array(std::string_view name, std::string_view message);

/// These throw if the contents, or the extension, are of none of the formats.
ArrayFormat format_of_contents(std::string_view bytes);
ArrayFormat format_of_path(const std::filesystem::path& path);
/// Throws unless the format can hold arrays of these types in one file.
void check_format_holds(ArrayFormat format, std::span<const DType> types);

/// Adds a size read from a file, within the limit on rank.
void append_size(Shape& shape, std::uint64_t size);
/// Throws unless `bytes` is the size of an array of `spec`.
void check_byte_size(const Spec& spec, std::uint64_t bytes);
/// The array whose elements are `bytes`. It is a copy if they are misaligned, have no owner, or are
/// bools other than 0 and 1.
Buffer view_array(Spec spec, std::string_view bytes, std::shared_ptr<const void> owner);

inline constexpr std::string_view npy_magic = "\x93NUMPY";
/// A type that Top lacks is an error of the kind `unsupported`.
Buffer decode_npy(std::string_view bytes, std::shared_ptr<const void> owner);
/// All that comes before the elements.
std::string npy_header(const Spec& spec);

std::vector<StoredArray> decode_npz(const FileContents& file);
void encode_npz(std::span<const NamedArray> arrays, Pieces& out);

std::vector<StoredArray> decode_safetensors(const FileContents& file);
void encode_safetensors(std::span<const NamedArray> arrays, Pieces& out);

bool looks_like_index(std::string_view bytes);
/// Reads the shards from the folder in the file's name.
std::vector<StoredArray> decode_index(const FileContents& file);

inline constexpr std::string_view gguf_magic = "GGUF";
std::vector<StoredArray> decode_gguf(const FileContents& file);
void encode_gguf(std::span<const NamedArray> arrays, Pieces& out);

/// Whether the text starts as a literal does, with sizes, a dtype and `=`.
bool looks_like_literal(std::string_view text);

} // namespace top

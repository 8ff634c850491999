// The array file formats. Their errors do not name the file; the caller adds that.
#pragma once

#include "src/files/bytes.h"

#include <top/array_file.h>

namespace top {

enum class ArrayFormat : std::uint8_t { npy, npz, safetensors, gguf };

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
Buffer decode_npy(std::string_view bytes, std::shared_ptr<const void> owner);
/// All that comes before the elements.
std::string npy_header(const Spec& spec);

std::vector<NamedArray> decode_npz(const FileContents& file);
void encode_npz(std::span<const NamedArray> arrays, Pieces& out);

std::vector<NamedArray> decode_safetensors(const FileContents& file);
void encode_safetensors(std::span<const NamedArray> arrays, Pieces& out);

inline constexpr std::string_view gguf_magic = "GGUF";
bool gguf_holds(DType type);
std::vector<NamedArray> decode_gguf(const FileContents& file);
void encode_gguf(std::span<const NamedArray> arrays, Pieces& out);

/// Whether the text starts as a literal does, with sizes, a dtype and `=`.
bool looks_like_literal(std::string_view text);

} // namespace top

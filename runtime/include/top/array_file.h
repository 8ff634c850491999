/// @file
/// Arrays in `.npy`, `.npz`, `.safetensors` and `.gguf` files, and written out as text.
#pragma once

#include <top/buffer.h>
#include <top/runtime/file.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace top {

/// One array of a file.
struct NamedArray {
  std::string name; ///< Empty in a `.npy` file.
  Buffer buffer;    ///< Its dtype, shape and elements.
};

/// The arrays of a file, in the order in which it stores them. Its contents tell its format.
/// The index of a sharded checkpoint gives the arrays of all its shards.
std::vector<NamedArray> read_arrays(const std::filesystem::path& path,
                                    const ReadOptions& options = {});
/// `read_arrays` for a file that is in memory. Arrays that need no conversion share the memory of
/// `file`.
std::vector<NamedArray> decode_arrays(const FileContents& file);

/// Writes the format that the path's extension names. The file appears whole or not at all.
void write_arrays(const std::filesystem::path& path, std::span<const NamedArray> arrays);

/// Reads `2x2xf32=1,2,3,4` or `i32=7`. A single value fills the whole array.
Buffer parse_literal(std::string_view text);

} // namespace top

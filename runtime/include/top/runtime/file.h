// Whole files in and out. The path `-` stands for standard input or output.
#pragma once

#include <top/read_options.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace top {

struct FileContents {
  std::string name; ///< For messages: the path, or `<stdin>`.
  std::string_view bytes;
  std::shared_ptr<const void> owner; ///< Keeps `bytes` alive.
  ReadOptions options;               ///< How it was read, which holds for the files that it names.
};

/// Standard input can be read only once.
FileContents read_file(const std::filesystem::path& path, const ReadOptions& options = {});

/// The file as UTF-8 with `\n` line ends and no byte-order mark.
std::string decode_text(const FileContents& file);

/// Writes the pieces one after another. The file appears whole or not at all.
void write_file(const std::filesystem::path& path, std::span<const std::string_view> pieces);
void write_file(const std::filesystem::path& path, std::string_view bytes);

} // namespace top

// A sharded checkpoint, by its index: JSON whose `weight_map` gives the file of each array.
#include "src/files/formats.h"
#include "src/scanner.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <map>

namespace top {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// Takes the index as a stream of events, so that no index can make it build a large tree.
class IndexReader {
public:
  std::vector<std::pair<std::string, std::string>> shard_of;
  bool has_map = false;

  bool start_object(std::size_t /*size*/) {
    has_map = has_map || (in_map_ && depth_ == 1);
    const bool allowed = depth_ == 1 || other_value();
    return allowed && ++depth_ > 0;
  }
  bool start_array(std::size_t /*size*/) { return other_value() && ++depth_ > 0; }
  bool end_object() { return depth_-- > 0; }
  bool end_array() { return depth_-- > 0; }

  bool key(std::string& text) {
    if (depth_ == 1) in_map_ = text == "weight_map";
    key_ = text;
    return true;
  }

  bool string(std::string& text) {
    if (!in_map_ || depth_ != 2) return other_value();
    shard_of.emplace_back(key_, text);
    return true;
  }

  bool null() { return other_value(); }
  bool boolean(bool /*value*/) { return other_value(); }
  bool number_unsigned(std::uint64_t /*value*/) { return other_value(); }
  bool number_integer(std::int64_t /*value*/) { return other_value(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return other_value(); }
  bool binary(Json::binary_t& /*value*/) { return other_value(); }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) {
    fail_file(fmt::format("the index is not valid JSON at character {}", position));
  }

private:
  [[nodiscard]] bool other_value() const {
    if (in_map_) fail_file("the index has a bad value for " + excerpt(key_));
    return true;
  }

  std::int64_t depth_ = 0;
  bool in_map_ = false;
  std::string key_;
};

/// Checks that a shard's path stays in the index's folder. Symbolic links are not resolved, since
/// in Hugging Face's cache each shard is a link to another folder.
fs::path within_folder(const std::string& shard) {
  fs::path path = fs::path(shard).lexically_normal();
  if (path.empty() || shard.find('\0') != std::string::npos || path.is_absolute() ||
      *path.begin() == "..")
    fail_file(fmt::format("its shard {} is not in the index's folder", excerpt(shard)));
  return path;
}

using Shard = std::map<std::string, StoredArray>;

Shard read_shard(const fs::path& path, const ReadOptions& options) {
  // Opening a pipe could wait for ever.
  if (std::error_code error; !fs::is_regular_file(path, error))
    fail_file(fmt::format("its shard {} is missing", path.string()));
  Shard shard;
  try {
    const FileContents file = read_file(path, options);
    if (format_of_contents(file.bytes) != ArrayFormat::safetensors)
      fail_file("a shard must be a .safetensors file");
    for (const StoredArray& array : decode_stored(file)) shard.emplace(array.name, array);
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}: {}", path.string(), error.message()));
  }
  return shard;
}

} // namespace

bool looks_like_index(std::string_view bytes) {
  // A `.safetensors` file may start with `{` too, but the high bytes of its 8-byte header size are
  // zero, which JSON never has.
  const std::size_t start = bytes.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return start != std::string_view::npos && bytes[start] == '{' &&
         bytes.substr(0, 8).find('\0') == std::string_view::npos;
}

std::vector<StoredArray> decode_index(const FileContents& file) {
  IndexReader index;
  Json::sax_parse(file.bytes.begin(), file.bytes.end(), &index);
  if (!index.has_map) fail_file("this JSON has no weight_map, so it is no index of a checkpoint");
  if (file.name == standard_input) fail_file("an index needs its folder; give it by its path");
  fs::path folder = fs::path(file.name).parent_path();
  if (folder.empty()) folder = "."; // Or a shard called `-` would be standard input.

  std::map<std::string, Shard> shards;
  std::vector<StoredArray> arrays;
  for (const auto& [name, shard] : index.shard_of) {
    try {
      const fs::path path = folder / within_folder(shard);
      const auto [known, is_new] = shards.try_emplace(path.string());
      if (is_new) known->second = read_shard(path, file.options);
      const auto found = known->second.find(name);
      if (found == known->second.end()) fail_file("it is not in its shard " + path.string());
      arrays.push_back(found->second);
    } catch (const Error& error) {
      throw Error(error.kind(), about_array(name, error.message()));
    }
  }
  return arrays;
}

} // namespace top

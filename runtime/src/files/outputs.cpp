#include "src/descriptor.h"
#include "src/files/formats.h"

#include <top/runtime/command_line.h>

#include <fmt/core.h>

namespace top {
namespace {

bool is_printed(const std::filesystem::path& path) { return path.empty() || path == "-"; }

void print_results(const Signature& signature, std::span<const Buffer> results) {
  std::string text;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (i < signature.results.size() && !signature.results[i].name.empty())
      text += signature.results[i].name + ": ";
    const std::string elements = to_string(results[i]);
    text += fmt::format("{} ={}{}\n", to_string(results[i].spec()),
                        elements.find('\n') == std::string::npos ? ' ' : '\n', elements);
  }
  write_file("-", text);
}

} // namespace

std::vector<Buffer> move_all(std::vector<Buffer> arrays, Device device) {
  for (Buffer& array : arrays) array = array.to(device);
  return arrays;
}

void check_output(const Signature& signature, const std::filesystem::path& path) {
  if (is_printed(path)) return;
  std::vector<DType> types;
  types.reserve(signature.results.size());
  for (const Parameter& result : signature.results) types.push_back(result.spec.dtype);
  try {
    check_format_holds(format_of_path(path), types);
    const std::filesystem::path folder = path.parent_path() / ".";
    const bool exists = access(path.c_str(), F_OK) == 0;
    if (access(exists ? path.c_str() : folder.c_str(), W_OK) != 0)
      fail_file("cannot write: " + system_message());
  } catch (const Error& error) {
    throw error.at({path.string()});
  }
}

void write_outputs(const Signature& signature, std::span<const Buffer> results,
                   const std::filesystem::path& path) {
  if (is_printed(path)) {
    print_results(signature, results);
    return;
  }
  std::vector<NamedArray> arrays;
  for (const Buffer& result : results) arrays.push_back({"", result});
  write_arrays(path, arrays);
}

} // namespace top

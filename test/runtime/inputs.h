// Signatures and files for the tests of `--input`.
#pragma once

#include "helpers.h"

#include <top/runtime/command_line.h>

namespace top::test {

/// Scalar arguments with these names.
inline Signature scalars(const std::vector<std::string>& names) {
  Signature signature;
  for (const std::string& name : names) signature.arguments.push_back({name, spec(i32)});
  return signature;
}

inline std::string match(const Signature& signature, const std::vector<std::string>& words) {
  std::string values;
  for (const Buffer& argument : read_inputs(signature, words))
    values += (values.empty() ? "" : " ") + to_string(argument);
  return values;
}

class Files {
public:
  /// Writes a bundle whose arrays hold 1, 2 and so on, and returns its path.
  std::string bundle(const std::string& file, const std::vector<std::string>& names) {
    std::vector<NamedArray> arrays;
    arrays.reserve(names.size());
    for (const std::string& name : names)
      arrays.push_back({name, parse_literal(fmt::format("i32={}", arrays.size() + 1))});
    write_arrays(folder / file, arrays);
    return folder / file;
  }

  /// Writes arrays given as names and literals.
  std::string saved(const std::string& file,
                    const std::vector<std::pair<std::string, std::string>>& entries) {
    std::vector<NamedArray> arrays;
    arrays.reserve(entries.size());
    for (const auto& [name, literal] : entries) arrays.push_back({name, parse_literal(literal)});
    std::filesystem::create_directories(std::filesystem::path(folder / file).parent_path());
    write_arrays(folder / file, arrays);
    return folder / file;
  }
  std::string single(const std::string& file, const std::string& literal) {
    return saved(file, {{"", literal}});
  }

  Folder folder;
};

} // namespace top::test

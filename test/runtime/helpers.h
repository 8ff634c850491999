#pragma once

#include <top/runtime.h>

#include <catch2/catch.hpp>

#include <cstdlib>
#include <filesystem>

namespace top::test {

/// The text of the `Error` that `action` throws, which must be of this kind.
template <class Action>
std::string error_of(ErrorKind kind, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind() == kind ? error.what() : "an error of another kind";
  }
  return "no error";
}

#define CHECK_ERROR(expression, kind, text)                                                        \
  CHECK_THAT(top::test::error_of(top::ErrorKind::kind, [&] { (void)(expression); }),               \
             Catch::Contains(text))

inline std::string describe(const Buffer& buffer) {
  return to_string(buffer.spec()) + ' ' + to_string(buffer);
}

inline std::string data_file(const std::string& name) { return TOP_RUNTIME_DATA "/" + name; }
inline std::string bytes_in(const std::string& path) { return std::string(read_file(path).bytes); }

/// A temporary folder, with a space and an accent in its name.
class Folder {
public:
  Folder() : path_(std::filesystem::temp_directory_path() / "top données XXXXXX") {
    REQUIRE(mkdtemp(path_.data()) != nullptr);
  }
  Folder(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + '/' + name; }
  [[nodiscard]] std::ptrdiff_t file_count() const {
    return std::distance(std::filesystem::directory_iterator(path_), {});
  }

private:
  std::string path_;
};

} // namespace top::test

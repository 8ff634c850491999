#pragma once

#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace top {

enum class ErrorKind : std::uint8_t {
  shape_mismatch,
  rank_mismatch,
  dtype_mismatch,
  invalid_argument,
  unsupported,
  tracer_misuse, ///< A traced array was read, or used after its trace ended.
  invalid_program,
  file_error,
  out_of_memory,
  check_failed,
  internal, ///< A bug in Top.
  device_error,
  no_compatible_device,
  cross_memory_space,
  stride_error,
};

/// `shape_mismatch` and so on.
std::string_view to_string(ErrorKind kind);

/// A place in the user's source or program text. A line of 0 means the whole file.
struct SourceLocation {
  std::string file;
  std::uint32_t line = 0;
  std::uint32_t column = 0;

  static SourceLocation from(const std::source_location& where) {
    return {.file = where.file_name(), .line = where.line()};
  }
  [[nodiscard]] bool known() const { return !file.empty(); }
};

/// The one exception that Top throws. `what()` reads `model.cpp:14: message`.
class Error : public std::runtime_error {
public:
  Error(ErrorKind kind, std::string message, SourceLocation where = {});

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  /// The text without the location.
  [[nodiscard]] const std::string& message() const noexcept { return message_; }
  [[nodiscard]] const SourceLocation& where() const noexcept { return where_; }
  /// This error, placed at `where` unless it has a place already.
  [[nodiscard]] Error at(SourceLocation where) const;

private:
  ErrorKind kind_;
  std::string message_;
  SourceLocation where_;
};

} // namespace top

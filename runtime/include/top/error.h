/// @file
/// The exception that Top throws, and its kinds.
#pragma once

#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace top {

/// What went wrong, for code that handles some errors and not others.
enum class ErrorKind : std::uint8_t {
  shape_mismatch,       ///< Sizes do not fit each other, a signature or a constraint.
  rank_mismatch,        ///< An array has the wrong number of axes.
  dtype_mismatch,       ///< An array has the wrong dtype, or a value does not fit one.
  invalid_argument,     ///< Another argument is wrong, or an array is null.
  unsupported,          ///< Top, or the device, cannot do this.
  tracer_misuse,        ///< A traced array was read, or used after its trace ended.
  invalid_program,      ///< A program that was read is malformed.
  file_error,           ///< A file cannot be read or written.
  out_of_memory,        ///< An allocation failed, or a prepared call has too little room.
  check_failed,         ///< A `check` was false, or an iteration did not converge.
  internal,             ///< A bug in Top.
  device_error,         ///< A device faulted, a connection was lost, or replicas disagree.
  no_compatible_device, ///< There is no such device, or a module has no code for it.
  cross_memory_space,   ///< Arrays are in different spaces, or on different devices.
  stride_error,         ///< Borrowed data is not dense and row-major.
};

/// `shape_mismatch` and so on.
std::string_view to_string(ErrorKind kind);

/// A place in the user's source or program text. A line of 0 means the whole file.
struct SourceLocation {
  std::string file;         ///< Empty if the place is unknown.
  std::uint32_t line = 0;   ///< Counted from 1.
  std::uint32_t column = 0; ///< Counted from 1, or 0 if unknown.

  /// The file and line of a place in C++ source, without its column.
  static SourceLocation from(const std::source_location& where) {
    return {.file = where.file_name(), .line = where.line()};
  }
  /// Whether it names a file.
  [[nodiscard]] bool known() const { return !file.empty(); }
};

/// The one exception that Top throws. `what()` reads `model.cpp:14: message`.
class Error : public std::runtime_error {
public:
  /// `message` leaves out the location, which `what()` puts in front.
  Error(ErrorKind kind, std::string message, SourceLocation where = {});

  /// What sort of failure it is.
  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  /// The text without the location.
  [[nodiscard]] const std::string& message() const noexcept { return message_; }
  /// The user's line that caused it, if that is known.
  [[nodiscard]] const SourceLocation& where() const noexcept { return where_; }
  /// This error, placed at `where` unless it has a place already.
  [[nodiscard]] Error at(SourceLocation where) const;

private:
  ErrorKind kind_;
  std::string message_;
  SourceLocation where_;
};

} // namespace top

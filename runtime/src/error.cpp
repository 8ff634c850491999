#include <top/error.h>

#include <fmt/format.h>

#include <utility>

namespace top {
namespace {

std::string located(const std::string& message, const SourceLocation& where) {
  if (!where.known()) return message;
  if (where.line == 0) return fmt::format("{}: {}", where.file, message);
  if (where.column == 0) return fmt::format("{}:{}: {}", where.file, where.line, message);
  return fmt::format("{}:{}:{}: {}", where.file, where.line, where.column, message);
}

} // namespace

std::string_view to_string(ErrorKind kind) {
  constexpr std::string_view names[] = {
      "shape_mismatch",       "rank_mismatch",      "dtype_mismatch",  "invalid_argument",
      "unsupported",          "tracer_misuse",      "invalid_program", "file_error",
      "out_of_memory",        "check_failed",       "internal",        "device_error",
      "no_compatible_device", "cross_memory_space", "stride_error"};
  return names[static_cast<int>(kind)];
}

Error::Error(ErrorKind kind, std::string message, SourceLocation where)
    : std::runtime_error(located(message, where)), kind_(kind), message_(std::move(message)),
      where_(std::move(where)) {}

Error Error::at(SourceLocation where) const {
  return where_.known() ? *this : Error(kind_, message_, std::move(where));
}

} // namespace top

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

Error::Error(ErrorKind kind, std::string message, SourceLocation where)
    : std::runtime_error(located(message, where)), kind_(kind), message_(std::move(message)),
      where_(std::move(where)) {}

Error Error::at(SourceLocation where) const {
  return where_.known() ? *this : Error(kind_, message_, std::move(where));
}

} // namespace top

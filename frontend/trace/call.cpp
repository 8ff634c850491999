#include "trace/call.h"

namespace top::detail {
namespace {

struct Current {
  const char* name = "";
  Where where, last;
  int depth = 0;
};
constinit thread_local Current current;

} // namespace

// A library function that is passed by name is called from one of Top's own templates.
bool Call::is_users(Where where) {
  constexpr std::string_view self = __FILE__;
  constexpr std::string_view sources = self.substr(0, self.rfind("trace/"));
  const std::string_view file = where.file_name();
  if (where.line() == 0 || (!sources.empty() && file.starts_with(sources))) return false;
  // The line that called into Eigen or the standard library says more than one within them.
  if (file.find("Eigen/src/") != std::string_view::npos ||
      file.find("include/c++/") != std::string_view::npos)
    return false;
  return !file.ends_with(".h") || file.find("include/top/") == std::string_view::npos;
}

Call::Call(const char* name, Where where) : outer_(current.where) {
  if (current.depth++ > 0) return;
  current.name = name;
  if (is_users(where)) current.where = current.last = where;
}

Call::~Call() {
  --current.depth;
  current.where = outer_;
}

const char* Call::name() { return current.name; }
Where Call::where() { return current.where; }
Where Call::last_where() { return current.last; }
int Call::depth() { return current.depth; }

Error Call::attribute(const Error& error) {
  const std::string prefix = fmt::format("{}: ", current.name);
  const bool named = current.depth == 0 || error.message().starts_with(prefix);
  return {error.kind(), named ? error.message() : prefix + error.message(),
          error.where().known() ? error.where() : source_of(current.where)};
}

Callback::Callback() : name_(current.name), depth_(std::exchange(current.depth, 0)) {}

Callback::~Callback() {
  current.name = name_;
  current.depth = depth_;
}

SourceLocation source_of(Where where) {
  return where.line() == 0 ? SourceLocation() : SourceLocation::from(where);
}

} // namespace top::detail

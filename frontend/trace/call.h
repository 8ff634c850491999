// The call that the user is making: its name and its line, for errors and for ops' locations.
#pragma once

#include <top/array.h>

namespace top::detail {

/// Marks the extent of a public function. Only the outermost counts, so a function written on
/// others reports its own name and its caller's line.
class Call {
public:
  Call(const char* name, Where where);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  static const char* name();
  static Where where();
  /// The line of the latest call on this thread, even if it has returned.
  static Where last_where();
  /// Whether the line is the user's, rather than in Top or a library.
  static bool is_users(Where where);
  /// How many calls are open, not counting those around the user's innermost function.
  static int depth();

  /// `error` with the call's name and line, where it lacks them.
  static Error attribute(const Error& error);

private:
  Where outer_;
};

/// Marks the extent of a user's function that Top calls, in which calls count again.
class Callback {
public:
  Callback();
  ~Callback();
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;

private:
  const char* name_;
  int depth_;
};

SourceLocation source_of(Where where);

/// Throws `file:line: name: message` for the current call.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Call::attribute(Error(kind, fmt::format(format, std::forward<Args>(args)...)));
}

} // namespace top::detail

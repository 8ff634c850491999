/// @file
/// Looking at values while compiled code runs. See also `JitOptions::check_nans`.
#pragma once

#include <top/array.h>

namespace top {

namespace detail {
/// Text, and the place where it was passed.
struct Format {
  template <class Text>
    requires std::is_convertible_v<const Text&, std::string_view>
  Format(const Text& text, Where where = Where::current()) : text(text), where(where) {}

  std::string_view text;
  Where where;
};
void debug_print(Format format, const Arrays& values);
void check(const Operand& condition, std::string_view message, const Arrays& values);
} // namespace detail

/// Prints a line to standard output each time the program gets here, with a value for each `{}`.
template <class... Values>
void debug_print(detail::Format format, const Values&... values) {
  detail::debug_print(format, {Array(values)...});
}

/// Throws an `Error` of kind `check_failed` when the program gets here, unless all of `condition`
/// is true. The message has a value for each `{}`.
template <class... Values>
void check(const Operand& condition, std::string_view message, const Values&... values) {
  detail::check(condition, message, {Array(values)...});
}

} // namespace top

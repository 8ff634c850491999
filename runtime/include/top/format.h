// Lets fmt and streams print dtypes, sizes and specs.
#pragma once

#include <top/spec.h>

#include <fmt/format.h>

#include <iosfwd>

namespace top {

std::ostream& operator<<(std::ostream& out, DType type);
std::ostream& operator<<(std::ostream& out, Dim dim);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Spec& spec);

namespace detail {
struct FormatAsString : fmt::formatter<fmt::string_view> {
  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(to_string(value), context);
  }
};
} // namespace detail
} // namespace top

template <>
struct fmt::formatter<top::DType> : top::detail::FormatAsString {};
template <>
struct fmt::formatter<top::Dim> : top::detail::FormatAsString {};
template <>
struct fmt::formatter<top::Shape> : top::detail::FormatAsString {};
template <>
struct fmt::formatter<top::Spec> : top::detail::FormatAsString {};

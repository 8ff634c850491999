/// @file
/// Lets fmt and streams print dtypes, sizes, specs and devices.
#pragma once

#include <top/device.h>
#include <top/spec.h>

#include <fmt/format.h>

#include <iosfwd>

namespace top {

/// Writes what `to_string` gives, such as `f32[batch,3]` for a spec. @{
std::ostream& operator<<(std::ostream& out, DType type);
std::ostream& operator<<(std::ostream& out, Dim dim);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Spec& spec);
std::ostream& operator<<(std::ostream& out, Device device);
/// @}

namespace detail {
struct FormatAsString : fmt::formatter<fmt::string_view> {
  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(to_string(value), context);
  }
};
} // namespace detail
} // namespace top

/// Prints as `f32`.
template <>
struct fmt::formatter<top::DType> : top::detail::FormatAsString {};
/// Prints as `2*n + 1`.
template <>
struct fmt::formatter<top::Dim> : top::detail::FormatAsString {};
/// Prints as `[batch,3]`.
template <>
struct fmt::formatter<top::Shape> : top::detail::FormatAsString {};
/// Prints as `f32[batch,3]`.
template <>
struct fmt::formatter<top::Spec> : top::detail::FormatAsString {};
/// Prints as `cuda:0`.
template <>
struct fmt::formatter<top::Device> : top::detail::FormatAsString {};
/// Prints as `cuda`.
template <>
struct fmt::formatter<top::Backend> : top::detail::FormatAsString {};
/// Prints as `not_compiled`.
template <>
struct fmt::formatter<top::BackendStatus> : top::detail::FormatAsString {};
/// Prints as `pinned`.
template <>
struct fmt::formatter<top::MemorySpace> : top::detail::FormatAsString {};
/// Prints as `contraction`.
template <>
struct fmt::formatter<top::OpKind> : top::detail::FormatAsString {};

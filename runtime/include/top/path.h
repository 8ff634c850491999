/// @file
/// `Path`, by which functions take the name of a file.
#pragma once

#include <string>
#include <type_traits>
#include <utility>

namespace top {

/// A file's name, from text or a `std::filesystem::path`. It spares every user of Top the time
/// that `<filesystem>` takes to compile.
struct Path {
  /// Keeps the name as it is given, and does not look for the file. @{
  Path(const char* text) : text(text) {}
  template <class Text>
    requires std::is_constructible_v<std::string, Text>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): a string is moved, though a path is not.
  Path(Text text) : text(std::move(text)) {}
  /// @}

  std::string text; ///< The name.
};

} // namespace top

// The table through which a loaded library reaches the functions of others.
#pragma once

#include <string_view>
#include <vector>

namespace top {

struct Import {
  std::string_view name;
  void** slot;
  bool read_only; ///< The loader has protected the slot's page.

  /// Sends the library's calls to `function`, and returns where they went before. Other threads may
  /// be making such calls. Throws if the system forbids the change.
  void* redirect(void* function) const;
};

/// Those of the library that holds `address`.
std::vector<Import> imports_of(const void* address);

} // namespace top

#pragma once

#include <top/runtime/abi.h>
#include <top/runtime/image.h>

#include <memory>
#include <string>

namespace top {

/// A module's native code, loaded into this process.
class Library {
public:
  /// Throws, before anything is mapped, if this machine cannot run the code.
  explicit Library(const ModuleImage& image);

  [[nodiscard]] abi::EntryFunction function(const std::string& symbol) const;
  /// The memory that it takes.
  [[nodiscard]] std::vector<std::span<const std::byte>> segments() const;

private:
  std::shared_ptr<void> handle_;
};

} // namespace top

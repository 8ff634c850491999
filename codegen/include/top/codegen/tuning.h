// Overriding what the planner and the schedulers decide. docs/stages.md has examples.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace top::codegen {

/// A value for one of the parameters of codegen/machine.h.
struct Setting {
  std::string name;
  std::int64_t value = 0;
  /// The kernel that it is for, by its number within its entry point. Without one it is for all.
  std::optional<std::size_t> kernel;

  /// Reads `NAME=VALUE` or `KERNEL:NAME=VALUE`. Throws for an unknown name or a value out of range.
  static Setting parse(std::string_view text);
};

} // namespace top::codegen

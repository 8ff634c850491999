#pragma once

#include <cstdint>
#include <string>

namespace top::pjrt {

/// What Top needs of XLA's `CompileOptionsProto`.
struct CompileOptions {
  /// Throws if the bytes are damaged, or ask for more than one device.
  explicit CompileOptions(std::string_view serialized);

  std::string bytes;
  /// A `DeviceAssignmentProto`, or empty if the program may run on any device.
  std::string assignment;
  std::int64_t device = 0;
};

} // namespace top::pjrt

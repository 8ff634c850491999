#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace top::pjrt {

/// What Top needs of XLA's `CompileOptionsProto`.
struct CompileOptions {
  /// Throws if the bytes are damaged.
  explicit CompileOptions(std::string_view serialized);

  std::string bytes;
  /// A `DeviceAssignmentProto`, or empty if the program may run on any device.
  std::string assignment;
  std::int64_t replicas = 1, partitions = 1;
  /// Those of the first replica's partitions come first.
  std::vector<std::int64_t> devices;
};

} // namespace top::pjrt

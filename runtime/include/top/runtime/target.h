// What a device tells the compiler, and what compiled code asks of a device.
#pragma once

#include <top/device.h>

#include <optional>
#include <string>
#include <vector>

namespace top {

struct GpuTarget {
  Backend backend = Backend::vulkan;
  std::string arch; ///< `sm_80`, `gfx90a` or `vulkan1.2`.
  std::int64_t subgroup_size = 32;
  std::int64_t max_block_threads = 256;
  std::int64_t max_shared_bytes = 16384;
  /// For Vulkan, by its own names: `shaderFloat64`, `shaderInt8` and so on.
  std::vector<std::string> features;
};

/// The machine behind a device.
struct DeviceTarget {
  /// Of the CPU, as `--arch` takes it. With a GPU, the CPU runs the control flow.
  std::string cpu_arch = "native";
  std::optional<GpuTarget> gpu;
};

/// What to compile for, to run on `device`. It opens the device.
DeviceTarget target_of(Device device);

} // namespace top

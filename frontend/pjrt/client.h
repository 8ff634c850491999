#pragma once

#include "api.h"

#include <top/device.h>

#include <deque>
#include <map>
#include <mutex>

struct PJRT_DeviceDescription {
  int id = 0;
  std::string kind; ///< Top's name for the device, such as `vulkan:0`.
  std::string text;
};

namespace top::pjrt {

/// The one memory of a device, which JAX calls `device`.
struct Memory : PJRT_Memory {
  PJRT_Device* owner = nullptr;
  /// What JAX attaches to it.
  std::map<const void*, std::shared_ptr<void>> user_data;
  std::mutex mutex;

  static Memory& of(PJRT_Memory* memory) { return *static_cast<Memory*>(memory); }
};

} // namespace top::pjrt

struct PJRT_Device : PJRT_DeviceDescription {
  top::Device device;
  top::pjrt::Memory own_memory;
  PJRT_Memory* memory = &own_memory;
};

struct PJRT_TopologyDescription {
  std::vector<PJRT_DeviceDescription*> descriptions;
};

struct PJRT_Client : PJRT_TopologyDescription {
  /// Opens the devices in a list with commas, such as `cpu,vulkan`.
  explicit PJRT_Client(std::string_view names);
  /// Throws if there is no such device.
  [[nodiscard]] PJRT_Device* find(std::int64_t id) const;

  std::deque<PJRT_Device> owned;
  std::vector<PJRT_Device*> devices;
  std::vector<PJRT_Memory*> memories;
};

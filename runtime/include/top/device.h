// Where programs run, and where arrays live.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace top {

namespace driver {
class Device;
}

enum class Backend : std::uint8_t { cpu, interp, cuda, rocm, vulkan, remote };

enum class BackendStatus : std::uint8_t {
  ready,
  not_compiled,
  platform_unsupported,
  initialization_failed,
  poisoned, ///< By an earlier device fault.
};

enum class MemorySpace : std::uint8_t {
  main,
  pinned,  ///< Main memory that a GPU reaches directly.
  gpu,     ///< A GPU's own memory.
  managed, ///< Moved by the GPU's driver to whichever side uses it.
  remote,  ///< On another machine.
};

enum class OpKind : std::uint8_t {
  contraction,
  batched_product,
  reduction,
  trace,
  permutation,
  elementwise,
};

/// A compute device: `cpu:0`, `cuda:1`, `ssh://host/cuda:0`. Naming one does not open it.
class Device {
public:
  /// `cpu:0`.
  Device() = default;
  /// Throws for a name that is malformed. `hip` means `rocm`, and a missing index 0.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}

  [[nodiscard]] Backend backend() const;
  [[nodiscard]] int index() const;
  [[nodiscard]] const std::string& name() const;
  /// Where its arrays live unless they are placed elsewhere.
  [[nodiscard]] MemorySpace memory_space() const;
  /// Waits for all work on it, and throws if any failed.
  void synchronize() const;
  /// Opens it on first use. Throws with the reason if it cannot be used.
  [[nodiscard]] driver::Device& driver() const;

  friend bool operator==(Device, Device) = default;

private:
  struct State;
  State* state_ = nullptr; ///< Interned, and null for `cpu:0`.
};

struct DeviceInfo {
  Device device;
  std::string description;
};

struct BackendReport {
  BackendStatus status = BackendStatus::ready;
  std::string reason; ///< Why it is not ready.
  std::vector<DeviceInfo> devices;
};

/// Every backend that has devices on this machine, or might have.
inline constexpr Backend local_backends[] = {Backend::cpu, Backend::interp, Backend::cuda,
                                             Backend::rocm, Backend::vulkan};

/// Whether this build has the backend. It opens nothing.
bool compiled(Backend backend);
/// Opens the backend's driver on first use.
BackendReport status(Backend backend);
/// The devices that can do this kind of work on arrays in `space`, best first. Throws if none can.
std::vector<Device> preferred_compute_devices(MemorySpace space, OpKind kind);

std::string_view to_string(Backend backend);
std::string_view to_string(BackendStatus status);
std::string_view to_string(MemorySpace space);
std::string_view to_string(OpKind kind);
const std::string& to_string(Device device);

} // namespace top

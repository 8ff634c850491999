/// @file
/// Where programs run, and where arrays live.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace top {

namespace driver {
class Device;
}

/// A family of devices. `interp` is the reference interpreter, and `remote` another machine.
enum class Backend : std::uint8_t { cpu, interp, cuda, rocm, vulkan, remote };

/// Whether a backend can be used, or why not.
enum class BackendStatus : std::uint8_t {
  ready,                 ///< It has devices.
  not_compiled,          ///< The vendor's headers were missing when Top was built.
  platform_unsupported,  ///< This machine lacks the vendor's driver.
  initialization_failed, ///< The driver failed, or found no device.
  poisoned,              ///< By an earlier device fault.
};

/// Where an array's elements are.
enum class MemorySpace : std::uint8_t {
  main,    ///< Ordinary memory.
  pinned,  ///< Main memory that a GPU reaches directly.
  gpu,     ///< A GPU's own memory.
  managed, ///< Moved by the GPU's driver to whichever side uses it.
  remote,  ///< On another machine.
};

/// A kind of work, by which `preferred_compute_devices` ranks devices.
enum class OpKind : std::uint8_t {
  contraction,
  batched_product,
  reduction,
  trace,
  permutation,
  elementwise,
};

/// The work that a device had been given at some moment. Many threads may use one at once.
class Event {
public:
  /// One that is ready.
  Event() = default;

  /// Whether that work has ended. It does not wait, and throws if the device has failed.
  [[nodiscard]] bool ready() const;
  /// Waits for that work, while other threads may start more. Throws if the device has failed.
  void wait() const;

private:
  friend class Device;
  driver::Device* driver_ = nullptr;
  std::uint64_t mark_ = 0;
};

/// A compute device: `cpu:0`, `cuda:1`, `ssh://host/cuda:0`. Naming one does not open it.
class Device {
public:
  /// `cpu:0`.
  Device() = default;
  /// Throws for a name that is malformed. `hip` means `rocm`, and a missing index 0. @{
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}
  /// @}

  /// Its family, which is `remote` for any device of another machine.
  [[nodiscard]] Backend backend() const;
  /// Its number within its backend: the 1 of `cuda:1`.
  [[nodiscard]] int index() const;
  /// Its name in full, such as `cpu:0`.
  [[nodiscard]] const std::string& name() const;
  /// Where its arrays live unless they are placed elsewhere.
  [[nodiscard]] MemorySpace memory_space() const;
  /// Waits for all work on it, and throws if any failed.
  void synchronize() const;
  /// Marks the work that it has been given so far. On the CPU and on a remote device, that has
  /// ended when this returns.
  [[nodiscard]] Event record() const;
  /// Opens it on first use. Throws with the reason if it cannot be used.
  [[nodiscard]] driver::Device& driver() const;

  /// True if both name the same device, however they were spelt.
  friend bool operator==(Device, Device) = default;

private:
  struct State;
  State* state_ = nullptr; ///< Interned, and null for `cpu:0`.
};

/// One device that a backend has found.
struct DeviceInfo {
  Device device;           ///< To pass to `to`, or to `Module::load`.
  std::string description; ///< What it is, for people to read.
};

/// What `status` finds out about a backend.
struct BackendReport {
  BackendStatus status = BackendStatus::ready; ///< Whether it can be used.
  std::string reason;                          ///< Why it is not ready.
  std::vector<DeviceInfo> devices;             ///< Those that it has found.
};

/// Every backend that has devices on this machine, or might have.
inline constexpr Backend local_backends[] = {Backend::cpu, Backend::interp, Backend::cuda,
                                             Backend::rocm, Backend::vulkan};

/// Whether this build has the backend. It opens nothing.
bool compiled(Backend backend);
/// Whether the backend is ready, and its devices. Opens the backend's driver on first use.
BackendReport status(Backend backend);
/// The devices that can do this kind of work on arrays in `space`, best first. Throws if none can.
std::vector<Device> preferred_compute_devices(MemorySpace space, OpKind kind);

/// The enumerator's name, such as `cuda` or `not_compiled`. @{
std::string_view to_string(Backend backend);
std::string_view to_string(BackendStatus status);
std::string_view to_string(MemorySpace space);
std::string_view to_string(OpKind kind);
/// @}
/// The device's `name`.
const std::string& to_string(Device device);

} // namespace top

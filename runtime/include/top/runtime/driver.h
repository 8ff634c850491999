// What the runtime needs of a device other than this machine's CPU. Many threads may call at once.
#pragma once

#include <top/module.h>
#include <top/runtime/image.h>
#include <top/runtime/target.h>

namespace top::driver {

/// Memory that a device gave out. Work that still uses it may outlive this object.
class Memory {
public:
  virtual ~Memory() = default;

  std::uint64_t address = 0; ///< As the device's kernels see it; for a remote device, a handle.
  std::byte* host = nullptr; ///< Null unless this process can read it.
};

/// One target's code, loaded on a device.
class Program {
public:
  virtual ~Program() = default;
  /// Checks the arguments against `ModuleImage::entries[entry]` and starts it. They are all in
  /// memory that the device can use. The results may still be in the making.
  virtual std::vector<Buffer> call(std::size_t entry, std::span<const Buffer> arguments,
                                   std::span<KernelTime> profile) = 0;
};

class Device {
public:
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceTarget& target() = 0;
  /// Why this device cannot run the image, or nothing if it can.
  [[nodiscard]] virtual std::string refusal(const ModuleImage& image) = 0;
  /// The image outlives the program.
  [[nodiscard]] virtual std::unique_ptr<Program> load(const ModuleImage& image) = 0;

  [[nodiscard]] virtual std::shared_ptr<Memory> allocate(const Spec& spec, MemorySpace space) = 0;
  /// `from` is free to change once this returns.
  virtual void upload(Memory& to, const void* from, std::size_t bytes) = 0;
  /// Waits for the work that makes `from`.
  virtual void download(void* to, const Memory& from, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  /// A number for the work so far. A device that cannot tell when that ends waits for it here.
  [[nodiscard]] virtual std::uint64_t mark() = 0;
  /// Whether the work before a mark has ended. It does not wait.
  [[nodiscard]] virtual bool has_reached(std::uint64_t mark) = 0;
};

// The GPU backends.
bool gpu_compiled(Backend backend);
BackendReport gpu_status(Backend backend);
/// The device lasts as long as the process. Throws with the reason if there is none.
Device& open_gpu(Backend backend, int index);

} // namespace top::driver

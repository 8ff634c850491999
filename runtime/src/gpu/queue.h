// What a vendor's driver supplies. All policy is in `GpuDevice`, which calls one thread at a time.
#pragma once

#include <top/runtime/abi.h>
#include <top/runtime/image.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace top::gpu {

using Address = std::uint64_t;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

inline void* pointer_to(Address address) {
  return reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
}

inline DType dtype_of(const abi::Product& product) {
  return static_cast<DType>(product.dtype & ~abi::Product::keeps_sums);
}

struct Region {
  Address address = 0;
  std::byte* host = nullptr; ///< Null unless this process can read it.
  std::size_t bytes = 0;
};

struct Grid {
  std::uint32_t width, height;
  std::uint32_t first_row = 0; ///< Only on a device with a `max_submitted_work`.
};

/// Loaded kernels, or recorded commands. No work that uses one is in flight when it is destroyed.
class Resource {
public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;
};

struct Properties {
  std::string description;
  GpuTarget target;
  std::size_t memory_bytes = 0;
  std::int64_t max_grid_width = 0, max_grid_height = 0;
  std::int64_t max_row_threads = INT64_MAX; ///< In one row of a grid.
  /// A kernel with more 64-bit parameters than this gets a pointer to them instead.
  std::int64_t max_direct_words = INT64_MAX;
  /// If not 0, the driver resets a device that spends too long on one submission. In the units of
  /// `GpuKernel::work`.
  std::int64_t max_submitted_work = 0;
};

enum class Submission : std::uint8_t { once, timed, recorded };

/// One device's in-order stream of work. Failures throw, and unrecoverable ones call `poison`.
class Queue : public Resource {
public:
  /// All other calls come between these, which leave the thread's current device as it was.
  virtual void enter() {}
  virtual void leave() noexcept {}

  /// Why code for this architecture and subgroup size cannot run here, or nothing.
  [[nodiscard]] virtual std::string refusal(const GpuTarget& target) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Resource> load(const GpuCode& code) = 0;
  [[nodiscard]] virtual Region allocate(std::size_t bytes, MemorySpace space) = 0;
  virtual void free(const Region& region, MemorySpace space) = 0;
  /// Opens the vendor's library of matrix products on first use.
  [[nodiscard]] virtual bool can_multiply(DType /*dtype*/) { return false; }
  [[nodiscard]] virtual void* cuda_stream() const { return nullptr; }
  [[nodiscard]] virtual bool can_record() const { return true; }

  virtual void begin(Submission submission) = 0;
  virtual void launch(const Resource& code, std::int64_t kernel, std::int64_t threads, Grid grid,
                      std::span<const std::int64_t> words) = 0;
  virtual void copy(Address to, Address from, std::size_t bytes) = 0;
  virtual void clear(Address to, std::size_t bytes) = 0;
  virtual void multiply(const abi::Product& /*product*/) {}
  /// Starts the commands since `begin`, or else returns their recording.
  virtual std::unique_ptr<Resource> end() = 0;
  /// Takes the place of `end` after a failure.
  virtual void abandon() noexcept = 0;
  virtual void replay(const Resource& recording) = 0;

  /// An event or a fence of the vendor's, which lasts as long as the process.
  using Signal = void*;
  [[nodiscard]] virtual Signal create_signal() = 0;
  /// Clears a signal that is new or set, and has it set when the work so far has ended.
  virtual void enqueue_signal(Signal signal) = 0;
  [[nodiscard]] virtual bool is_set(Signal signal) = 0;

  virtual void wait() = 0;
  /// What the last timed submission took, once it has ended.
  [[nodiscard]] virtual double seconds() = 0;
};

/// An initialised driver.
class Platform : public Resource {
public:
  [[nodiscard]] virtual std::unique_ptr<Queue> open(int index) = 0;

  std::vector<Properties> devices;
};

/// Null if the build lacked the vendor's headers. The function throws if the driver cannot be used,
/// with `ErrorKind::unsupported` if it is not installed.
using OpenPlatform = std::unique_ptr<Platform> (*)();
extern const OpenPlatform open_cuda, open_hip, open_vulkan;

/// Makes each later use of the backend throw.
void note_fault(Backend backend, const std::string& reason) noexcept;
/// Notes the fault, and throws.
[[noreturn]] void poison(Backend backend, const std::string& reason);

} // namespace top::gpu

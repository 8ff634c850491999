// A GPU of any vendor: its memory, and the order and reuse of its work.
#pragma once

#include "src/gpu/batch.h"
#include "src/gpu/pool.h"

#include <top/runtime/driver.h>

#include <array>
#include <atomic>
#include <functional>
#include <list>
#include <unordered_map>

namespace top::gpu {

/// All threads share one in-order queue. So a block of the device's own memory can be given out
/// again as soon as it is freed: its new user's work comes after its old user's.
class GpuDevice final : public driver::Device {
public:
  GpuDevice(top::Device name, Properties properties, std::unique_ptr<Queue> queue);

  const DeviceTarget& target() override { return target_; }
  std::string refusal(const ModuleImage& image) override;
  std::unique_ptr<driver::Program> load(const ModuleImage& image) override;
  std::shared_ptr<driver::Memory> allocate(const Spec& spec, MemorySpace space) override;
  void upload(driver::Memory& to, const void* from, std::size_t bytes) override;
  void download(void* to, const driver::Memory& from, std::size_t bytes) override;
  void synchronize() override;
  std::uint64_t mark() override;
  bool has_reached(std::uint64_t mark) override;

  [[nodiscard]] top::Device name() const { return name_; }
  [[nodiscard]] const Properties& properties() const { return properties_; }

  std::shared_ptr<driver::Memory> allocate(std::size_t bytes, MemorySpace space);
  Kernels load(const GpuCode& code);
  void unload(Kernels& kernels) noexcept;
  bool can_multiply(DType dtype);
  [[nodiscard]] void* cuda_stream() const { return queue_->cuda_stream(); }
  /// Lets a vendor's library add work to the queue, in the device's context.
  void lend_stream(const std::function<void()>& enqueue);

  // These leave the batch empty.
  void submit(Batch& batch);
  /// Waits, and returns the seconds that the device took.
  double time(Batch& batch);
  /// Ends the batch with a copy to or from the host.
  void write(Batch& batch, Address to, const void* from, std::size_t bytes);
  void read(Batch& batch, void* to, Address from, std::size_t bytes);

private:
  class Lock;
  class Block;

  struct Recording {
    Batch batch;
    std::shared_ptr<driver::Memory> staging;
    std::unique_ptr<Resource> commands; ///< Null if the driver would not record them.
    std::uint64_t last_use;
  };
  struct Sighting {
    std::size_t hash;
    int count;
  };
  struct Mark {
    Queue::Signal signal;
    std::uint64_t batches = 0; ///< How many were started before it.
  };

  Pool& pool(MemorySpace space);
  Region grow(std::size_t bytes, MemorySpace space);
  void release(Address block, MemorySpace space) noexcept;
  void free_idle_memory();
  void wait();
  /// Retires the oldest mark if the device has passed it.
  bool pass_mark();

  std::unique_ptr<Resource> issue(const Batch& batch, Submission submission,
                                  std::shared_ptr<driver::Memory>& staging);
  const Resource* recording_of(const Batch& batch);
  template <class Predicate>
  void forget_recordings(Predicate predicate);

  const top::Device name_;
  const Properties properties_;
  const DeviceTarget target_;
  std::array<Pool, 3> pools_;

  /// Blocks that the host can write must wait for the work that may still read them.
  std::mutex retired_mutex_;
  std::vector<std::pair<Address, MemorySpace>> retired_;

  std::atomic<std::uint64_t> ended_batches_ = 0; ///< As far as is known.

  std::recursive_mutex mutex_; ///< For all that follows.
  int depth_ = 0;
  std::unique_ptr<Queue> queue_;
  std::uint64_t submissions_ = 0, last_eviction_ = 0;
  std::uint64_t started_batches_ = 0;
  std::list<Mark> marks_, spare_marks_; ///< The oldest first.
  std::vector<Sighting> sightings_;
  std::unordered_map<std::size_t, Recording> recordings_;
  std::size_t recorded_commands_ = 0;
};

/// Throws if the backend is poisoned.
void check_healthy(Backend backend);
/// Whether the process is ending, and drivers may have shut down.
bool exiting();
/// Makes `exit` on this thread wait for all devices before it destroys anything.
void finish_work_at_exit();

} // namespace top::gpu

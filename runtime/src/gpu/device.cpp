#include "src/gpu/device.h"

#include "src/machine.h"

#include <top/error.h>

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace top::gpu {
namespace {

/// Transfers pass through pinned memory in pieces of this size.
constexpr std::size_t piece_bytes = 4 << 20;

// Recording costs several plain submissions, and gains nothing on a command or two.
constexpr std::size_t min_recorded_commands = 3;
constexpr int sightings_to_record = 3;
constexpr std::size_t sighting_slots = 4096;
constexpr std::size_t max_recorded_commands = 1 << 17;
constexpr std::size_t max_recordings = 1024;
/// Only recordings that were idle for this many submissions make way for new ones. Otherwise a
/// cycle that is too long to keep would be recorded again and again.
constexpr std::uint64_t stale_submissions = 4096;

/// Empties a batch even if submitting it throws. Its commands must not be retried, since their
/// memory may have been freed by then.
struct Emptying {
  ~Emptying() { batch.reset(); }
  Batch& batch;
};

} // namespace

class GpuDevice::Lock {
public:
  explicit Lock(GpuDevice& device) : device_(device) {
    // Checked before locking too, since after a fork the mutex may be held by a thread that is
    // gone.
    check_healthy(device.name_.backend());
    lock_ = std::unique_lock(device.mutex_);
    check_healthy(device.name_.backend());
    if (device.depth_ == 0) device.queue_->enter();
    ++device.depth_;
  }
  Lock(const Lock&) = delete;
  ~Lock() {
    if (--device_.depth_ == 0) device_.queue_->leave();
  }

private:
  GpuDevice& device_;
  std::unique_lock<std::recursive_mutex> lock_;
};

class GpuDevice::Block final : public driver::Memory {
public:
  Block(GpuDevice& device, MemorySpace space) : device_(device), space_(space) {}
  Block(const Block&) = delete;
  ~Block() override {
    if (address != 0) device_.release(address, space_);
  }

private:
  GpuDevice& device_;
  MemorySpace space_;
};

GpuDevice::GpuDevice(top::Device name, Properties properties, std::unique_ptr<Queue> queue)
    : name_(name), properties_(std::move(properties)), target_{.gpu = properties_.target},
      queue_(std::move(queue)), sightings_(sighting_slots) {}

std::string GpuDevice::refusal(const ModuleImage& image) {
  const GpuTarget& own = properties_.target;
  if (!image.gpu) return "the code is for a CPU";
  const GpuTarget& needs = image.gpu->target;
  if (needs.backend != own.backend)
    return fmt::format("the code is for {}", to_string(needs.backend));
  if (std::string reason = queue_->refusal(needs); !reason.empty()) return reason;
  for (const std::string& feature : needs.features)
    if (std::ranges::find(own.features, feature) == own.features.end())
      return fmt::format("the code needs {}, which the device lacks", feature);
  for (const GpuKernel& kernel : image.gpu->kernels) {
    if (kernel.threads > own.max_block_threads)
      return fmt::format("the code needs {} threads in a workgroup, and the device allows {}",
                         kernel.threads, own.max_block_threads);
  }
  if (needs.max_shared_bytes > own.max_shared_bytes)
    return fmt::format("the code needs {} bytes of shared memory, and the device has {}",
                       needs.max_shared_bytes, own.max_shared_bytes);
  return {};
}

Kernels GpuDevice::load(const GpuCode& code) {
  for (const GpuKernel& kernel : code.kernels) {
    if (kernel.binary < 0 || kernel.binary >= std::ssize(code.binaries) || kernel.threads < 1 ||
        kernel.words < 0 || kernel.work < 0)
      throw Error(ErrorKind::file_error, "the module's table of kernels is damaged");
  }
  const Lock lock(*this);
  try {
    return {&code, queue_->load(code)};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory) throw;
  }
  free_idle_memory();
  return {&code, queue_->load(code)};
}

void GpuDevice::unload(Kernels& kernels) noexcept {
  try {
    if (!exiting()) {
      const Lock lock(*this);
      forget_recordings([&](const Recording& old) { return old.batch.kernels() == &kernels; });
      wait();
      kernels.loaded.reset();
      return;
    }
  } catch (...) { // NOLINT(bugprone-empty-catch): the next use of the backend reports the fault.
  }
  // A driver that has failed or shut down cannot unload the code, so it is leaked.
  [[maybe_unused]] const Resource* abandoned = kernels.loaded.release();
}

bool GpuDevice::can_multiply(DType dtype) {
  const Lock lock(*this);
  return queue_->can_multiply(dtype);
}

// Memory

Pool& GpuDevice::pool(MemorySpace space) {
  switch (space) {
  case MemorySpace::gpu: return pools_[0];
  case MemorySpace::pinned: return pools_[1];
  case MemorySpace::managed: return pools_[2];
  case MemorySpace::main:
  case MemorySpace::remote: break;
  }
  throw Error(ErrorKind::invalid_argument,
              fmt::format("{} has only gpu, pinned and managed memory", name_.name()));
}

std::shared_ptr<driver::Memory> GpuDevice::allocate(const Spec& spec, MemorySpace space) {
  return allocate(byte_size(spec), space);
}

std::shared_ptr<driver::Memory> GpuDevice::allocate(std::size_t bytes, MemorySpace space) {
  check_healthy(name_.backend());
  auto block = std::make_shared<Block>(*this, space);
  bytes = (std::max<std::size_t>(bytes, 1) + Pool::alignment - 1) & -Pool::alignment;
  const std::optional<Region> cached = pool(space).take(bytes);
  const Region region = cached ? *cached : grow(bytes, space);
  block->address = region.address;
  block->host = region.host;
  return block;
}

Region GpuDevice::grow(std::size_t bytes, MemorySpace space) {
  const Lock lock(*this);
  Pool& blocks = pool(space);
  if (space != MemorySpace::gpu && blocks.reserved_bytes() != 0) wait();
  if (const std::optional<Region> region = blocks.take(bytes)) return *region;

  // Drivers promise more pinned and managed memory than there is, and then hang or are killed.
  const std::size_t limit =
      space == MemorySpace::pinned ? usable_memory() : properties_.memory_bytes;
  const auto add_segment = [&](std::size_t size) -> std::optional<Region> {
    const std::size_t reserved =
        space == MemorySpace::pinned
            ? blocks.reserved_bytes()
            : pool(MemorySpace::gpu).reserved_bytes() + pool(MemorySpace::managed).reserved_bytes();
    if (size > limit - std::min(limit, reserved)) return std::nullopt;
    try {
      return blocks.add(queue_->allocate(size, space), bytes);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::out_of_memory) throw;
      return std::nullopt;
    }
  };
  if (bytes <= limit) {
    // Other libraries and processes need the device's memory too.
    if (blocks.free_bytes() > limit / 4) free_idle_memory();
    if (const std::optional<Region> region = add_segment(Pool::segment_bytes(bytes)))
      return *region;
    free_idle_memory();
    if (const std::optional<Region> region = add_segment(bytes)) return *region;
  }
  throw Error(ErrorKind::out_of_memory,
              fmt::format("{} cannot allocate {} bytes of {} memory: {} of its {} are in use here",
                          name_.name(), bytes, to_string(space),
                          blocks.reserved_bytes() - blocks.free_bytes(), limit));
}

void GpuDevice::release(Address block, MemorySpace space) noexcept {
  if (space == MemorySpace::gpu) return pool(space).give_back(block);
  const std::scoped_lock lock(retired_mutex_);
  retired_.emplace_back(block, space);
}

void GpuDevice::free_idle_memory() {
  // Recordings may hold addresses in the segments that are about to be freed.
  forget_recordings([](const Recording&) { return true; });
  wait();
  for (const MemorySpace space : {MemorySpace::gpu, MemorySpace::pinned, MemorySpace::managed})
    for (const Region& segment : pool(space).remove_idle()) queue_->free(segment, space);
}

void GpuDevice::upload(driver::Memory& to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  if (to.host != nullptr) {
    std::memcpy(to.host, from, bytes);
    return;
  }
  Batch batch(properties_);
  write(batch, to.address, from, bytes);
}

void GpuDevice::download(void* to, const driver::Memory& from, std::size_t bytes) {
  if (from.host != nullptr || bytes == 0) {
    synchronize();
    if (bytes != 0) std::memcpy(to, from.host, bytes);
    return;
  }
  Batch batch(properties_);
  read(batch, to, from.address, bytes);
}

void GpuDevice::write(Batch& batch, Address to, const void* from, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += piece_bytes) {
    const std::size_t size = std::min(bytes - done, piece_bytes);
    const auto piece = allocate(size, MemorySpace::pinned);
    std::memcpy(piece->host, static_cast<const std::byte*>(from) + done, size);
    batch.copy(to + done, piece->address, size);
    submit(batch);
  }
}

void GpuDevice::read(Batch& batch, void* to, Address from, std::size_t bytes) {
  if (bytes == 0) return;
  const auto piece = allocate(std::min(bytes, piece_bytes), MemorySpace::pinned);
  for (std::size_t done = 0; done < bytes; done += piece_bytes) {
    const std::size_t size = std::min(bytes - done, piece_bytes);
    batch.copy(piece->address, from + done, size);
    submit(batch);
    synchronize();
    std::memcpy(static_cast<std::byte*>(to) + done, piece->host, size);
  }
}

// Work

void GpuDevice::synchronize() {
  const Lock lock(*this);
  wait();
}

// A mark is the number of batches before it, so an event owns nothing, and may outlive its signal.
std::uint64_t GpuDevice::mark() {
  const Lock lock(*this);
  while (pass_mark()) continue;
  if (started_batches_ == ended_batches_ ||
      (!marks_.empty() && marks_.back().batches == started_batches_))
    return started_batches_;
  if (spare_marks_.empty()) spare_marks_.push_back({queue_->create_signal()});
  queue_->enqueue_signal(spare_marks_.front().signal);
  marks_.splice(marks_.end(), spare_marks_, spare_marks_.begin());
  return marks_.back().batches = started_batches_;
}

bool GpuDevice::has_reached(std::uint64_t mark) {
  check_healthy(name_.backend());
  // The thread that has the lock may be waiting for the device, and this one must not.
  if (const std::unique_lock attempt(mutex_, std::try_to_lock); attempt) {
    const Lock lock(*this);
    while (ended_batches_ < mark && pass_mark()) continue;
  }
  return ended_batches_ >= mark;
}

bool GpuDevice::pass_mark() {
  if (marks_.empty() || !queue_->is_set(marks_.front().signal)) return false;
  ended_batches_ = std::max(ended_batches_.load(), marks_.front().batches);
  spare_marks_.splice(spare_marks_.end(), marks_, marks_.begin());
  return true;
}

void GpuDevice::wait() {
  queue_->wait();
  ended_batches_ = started_batches_;
  const std::scoped_lock lock(retired_mutex_);
  for (const auto& [block, space] : retired_) pool(space).give_back(block);
  retired_.clear();
}

void GpuDevice::lend_stream(const std::function<void()>& enqueue) {
  finish_work_at_exit();
  const Lock lock(*this);
  ++started_batches_;
  enqueue();
}

void GpuDevice::submit(Batch& batch) {
  if (batch.commands() == 0) return;
  const Emptying emptying{batch};
  finish_work_at_exit();
  const Lock lock(*this);
  ++submissions_;
  std::shared_ptr<driver::Memory> staging;
  if (const Resource* recording = recording_of(batch))
    queue_->replay(*recording);
  else
    issue(batch, Submission::once, staging);
  ++started_batches_;
}

double GpuDevice::time(Batch& batch) {
  if (batch.commands() == 0) return 0;
  const Emptying emptying{batch};
  const Lock lock(*this);
  std::shared_ptr<driver::Memory> staging;
  issue(batch, Submission::timed, staging);
  wait();
  return queue_->seconds();
}

std::unique_ptr<Resource> GpuDevice::issue(const Batch& batch, Submission submission,
                                           std::shared_ptr<driver::Memory>& staging) {
  Region region;
  if (batch.staged_bytes() != 0) {
    staging = allocate(batch.staged_bytes(), MemorySpace::pinned);
    region = {staging->address, staging->host, batch.staged_bytes()};
  }
  queue_->begin(submission);
  try {
    batch.issue(*queue_, region);
  } catch (...) {
    queue_->abandon();
    throw;
  }
  return queue_->end();
}

const Resource* GpuDevice::recording_of(const Batch& batch) {
  if (batch.commands() < min_recorded_commands || !queue_->can_record()) return nullptr;
  const std::size_t hash = batch.hash();
  if (const auto found = recordings_.find(hash); found != recordings_.end()) {
    found->second.last_use = submissions_;
    return found->second.batch == batch ? found->second.commands.get() : nullptr;
  }
  Sighting& sighting = sightings_[hash % sighting_slots];
  if (sighting.hash != hash) sighting = {hash, 0};
  sighting.count = std::min(sighting.count + 1, sightings_to_record);
  if (sighting.count < sightings_to_record) return nullptr;

  const auto full = [&] {
    return recordings_.size() >= max_recordings ||
           recorded_commands_ + batch.commands() > max_recorded_commands;
  };
  if (full() && submissions_ - last_eviction_ > stale_submissions) {
    last_eviction_ = submissions_;
    forget_recordings(
        [&](const Recording& old) { return submissions_ - old.last_use > stale_submissions; });
  }
  if (full()) return nullptr;

  sighting = {};
  Recording recording{batch, nullptr, nullptr, submissions_};
  try {
    recording.commands = issue(batch, Submission::recorded, recording.staging);
  } catch (const Error&) {
    // A plain submission does the same work, and reports whatever is wrong with it.
    check_healthy(name_.backend());
  }
  recorded_commands_ += batch.commands();
  return recordings_.emplace(hash, std::move(recording)).first->second.commands.get();
}

template <class Predicate>
void GpuDevice::forget_recordings(Predicate predicate) {
  bool idle = false;
  std::erase_if(recordings_, [&](const auto& item) {
    if (!predicate(item.second)) return false;
    if (!idle) queue_->wait();
    idle = true;
    recorded_commands_ -= item.second.batch.commands();
    return true;
  });
}

} // namespace top::gpu

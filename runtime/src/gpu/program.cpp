// Runs a module's host function, and gathers the work that it asks for into batches.
#include "src/gpu/device.h"
#include "src/module/executor.h"
#include "src/module/invoke.h"
#include "src/module/library.h"

#include <top/error.h>

#include <algorithm>
#include <climits>
#include <cmath>

namespace top::gpu {
namespace {

/// A full batch is submitted, so that the device starts on a long loop while the host still queues
/// it.
constexpr std::size_t max_batch_commands = 1024;
/// The most bytes of a copy from the host that are stored in the batch itself.
constexpr std::size_t max_batched_write_bytes = 4096;
/// The alignment that kernels' vector loads need.
constexpr Address vector_bytes = 16;

class GpuExecutor final : public Executor {
public:
  GpuExecutor(GpuDevice& device, const Kernels& kernels, bool timed)
      : device_(device), batch_(device.properties(), &kernels), timed_(timed) {
    if (const std::int64_t most = device.properties().max_submitted_work; most != 0)
      max_work_ = static_cast<double>(most);
  }

  Buffer result(Spec spec) override {
    auto memory = device_.allocate(spec, MemorySpace::gpu);
    return Buffer::adopt(std::move(spec), device_.name(), MemorySpace::gpu, std::move(memory));
  }

  void* temporary(std::size_t bytes) override {
    return pointer_to(
        temporaries_.emplace_back(device_.allocate(bytes, MemorySpace::gpu))->address);
  }

  void launch(std::int64_t kernel, std::int64_t blocks, const std::int64_t* words) override {
    const Grid grid = batch_.grid_for(kernel, blocks);
    const double row_work =
        static_cast<double>(batch_.kernels()->code->kernels[kernel].work) *
        static_cast<double>(std::max<std::int64_t>(grid.width, concurrent_workgroups));
    const auto rows =
        static_cast<std::uint32_t>(std::clamp<double>(max_work_ / (row_work + 1), 1, grid.height));
    for (std::uint32_t first = 0; first < grid.height; first += rows) {
      const Grid part{grid.width, std::min(rows, grid.height - first), first};
      batch(row_work * part.height).launch(kernel, part, words);
    }
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    batch(static_cast<double>(bytes)).copy(address_of(to), address_of(from), bytes);
  }

  void clear(void* to, std::size_t bytes) override {
    batch(static_cast<double>(bytes)).clear(address_of(to), bytes);
  }

  void read(void* host, const void* from, std::size_t bytes) override {
    if (timed_) flush();
    device_.read(batch_, host, address_of(from), bytes);
  }

  void write(void* to, const void* host, std::size_t bytes) override {
    if (bytes <= max_batched_write_bytes) return batch().write(address_of(to), host, bytes);
    flush();
    device_.write(batch_, address_of(to), host, bytes);
  }

  bool multiply(const abi::Product& product) override {
    const auto [least, most] =
        std::minmax({product.batch, product.rows, product.columns, product.k});
    if (least < 1 || most > INT_MAX || !device_.can_multiply(dtype_of(product))) return false;
    batch().multiply(product);
    return true;
  }

  void* cuda_stream() override { return device_.cuda_stream(); }

  void lend_stream(const std::function<void()>& enqueue) override {
    flush();
    device_.lend_stream(enqueue);
  }

  double time() override {
    flush();
    return std::exchange(seconds_, 0);
  }

  void finish() override { flush(); }

private:
  /// The current batch, which is submitted first if it has no room for a command of this much work.
  Batch& batch(double work = 0) {
    if (batch_.commands() >= max_batch_commands || work_ + work > max_work_) flush();
    work_ = (batch_.commands() == 0 ? 0 : work_) + work;
    return batch_;
  }

  void flush() {
    if (timed_)
      seconds_ += device_.time(batch_);
    else
      device_.submit(batch_);
  }

  GpuDevice& device_;
  Batch batch_;
  std::vector<std::shared_ptr<driver::Memory>> temporaries_;
  bool timed_;
  double seconds_ = 0, work_ = 0, max_work_ = HUGE_VAL;
};

class GpuProgram final : public driver::Program {
public:
  GpuProgram(GpuDevice& device, const ModuleImage& image) : device_(device), library_(image) {
    if (const Buffer& constants = image.constants) {
      constants_ = device.allocate(constants.byte_size(), MemorySpace::gpu);
      device.upload(*constants_, constants.data(), constants.byte_size());
    }
    callees_.reserve(image.entries.size());
    for (const EntryInfo& info : image.entries)
      callees_.push_back({&info, library_.function(info.function),
                          constants_ ? pointer_to(constants_->address) : nullptr});
    kernels_ = device.load(*image.gpu);
  }
  GpuProgram(const GpuProgram&) = delete;
  ~GpuProgram() override { device_.unload(kernels_); }

  std::vector<Buffer> call(std::size_t entry, std::span<const Buffer> arguments,
                           std::span<KernelTime> profile) override {
    check_healthy(device_.name().backend());
    GpuExecutor executor(device_, kernels_, !profile.empty());
    // Only another library's memory can be misaligned.
    std::vector<Buffer> aligned;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Buffer& argument = arguments[i];
      if (!argument || !argument.memory() || argument.memory()->address % vector_bytes == 0)
        continue;
      if (aligned.empty()) aligned.assign(arguments.begin(), arguments.end());
      aligned[i] = executor.result(argument.spec());
      executor.copy(pointer_to(aligned[i].memory()->address),
                    pointer_to(argument.memory()->address), argument.byte_size());
    }
    return invoke(callees_.at(entry), aligned.empty() ? arguments : aligned, profile, &executor);
  }

private:
  GpuDevice& device_;
  Library library_;
  std::shared_ptr<driver::Memory> constants_;
  std::vector<Callee> callees_;
  Kernels kernels_;
};

} // namespace

std::unique_ptr<driver::Program> GpuDevice::load(const ModuleImage& image) {
  if (const std::string reason = refusal(image); !reason.empty())
    throw Error(ErrorKind::no_compatible_device,
                name_.name() + " cannot run the module: " + reason);
  return std::make_unique<GpuProgram>(*this, image);
}

} // namespace top::gpu

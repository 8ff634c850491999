// The limits that a Vulkan driver need not enforce, against drivers that only take notes.
#include "gpus.h"
#include "src/gpu/device.h"

#include <top/runtime/image.h>

#include <catch2/catch.hpp>

#include <numeric>

#if TOP_TEST_VULKAN
#include "src/gpu/vulkan.h"
#endif

namespace top::test {
namespace {

/// Adds up the work of each submission.
class CountingQueue final : public gpu::Queue {
public:
  explicit CountingQueue(std::vector<double>& submissions) : submissions_(submissions) {}

  std::string refusal(const GpuTarget&) const override { return {}; }
  std::unique_ptr<gpu::Resource> load(const GpuCode& code) override {
    kernels_ = code.kernels;
    return std::make_unique<gpu::Resource>();
  }
  gpu::Region allocate(std::size_t bytes, MemorySpace) override {
    return {std::exchange(free_, free_ + bytes), nullptr, bytes};
  }
  void free(const gpu::Region&, MemorySpace) override {}
  bool can_record() const override { return false; }
  void begin(gpu::Submission) override { submissions_.push_back(0); }
  void launch(const gpu::Resource&, std::int64_t kernel, std::int64_t, gpu::Grid grid,
              std::span<const std::int64_t>) override {
    submissions_.back() += static_cast<double>(kernels_[kernel].work) * grid.width * grid.height;
  }
  void copy(gpu::Address, gpu::Address, std::size_t) override {}
  void clear(gpu::Address, std::size_t) override {}
  std::unique_ptr<gpu::Resource> end() override { return nullptr; }
  void abandon() noexcept override {}
  void replay(const gpu::Resource&) override {}
  Signal create_signal() override { return nullptr; }
  void enqueue_signal(Signal) override {}
  bool is_set(Signal) override { return true; }
  void wait() override {}
  double seconds() override { return 0; }

private:
  std::vector<double>& submissions_;
  std::vector<GpuKernel> kernels_;
  gpu::Address free_ = 1 << 20;
};

TEST_CASE("no submission holds more work than the driver's watchdog allows") {
  if (!is_tested(Backend::vulkan)) return;
  constexpr std::int64_t size = 8192;
  const auto cube = [] {
    const Array x = sort(iota(f32, {size, size}, 0), 0);
    return matmul(matmul(x, x), x);
  };
  const Device vulkan = "vulkan";
  const Module module = trace(cube).compile({.arch = "vulkan1.2"});
  const gpu::Properties& properties = static_cast<gpu::GpuDevice&>(vulkan.driver()).properties();
  std::vector<double> submissions;
  gpu::GpuDevice device(vulkan, properties, std::make_unique<CountingQueue>(submissions));
  device.load(module.images().front())->call(0, {}, {});
  CHECK(std::ranges::max(submissions) <= static_cast<double>(properties.max_submitted_work));
  CHECK(std::reduce(submissions.begin(), submissions.end()) >= 2.0 * size * size * size);
}

#if TOP_TEST_VULKAN
TEST_CASE("Vulkan is not asked for too large an allocation, or too many") {
  gpu::vulkan::Api api;
#define TOP_SUCCEED(name)                                                                          \
  api.name = []<class Result, class... Arguments>(Result (*)(Arguments...)) {                      \
    return +[](Arguments...) { return Result(); };                                                 \
  }(api.name);
  TOP_VULKAN_FUNCTIONS(TOP_SUCCEED)
  api.vkGetBufferMemoryRequirements = [](VkDevice, VkBuffer, VkMemoryRequirements* needs) {
    *needs = {1, 1, 1};
  };
  api.vkGetBufferDeviceAddress = [](VkDevice, const VkBufferDeviceAddressInfo*) {
    static VkDeviceAddress next = 0;
    return next += 1 << 20;
  };
  api.vkMapMemory = [](VkDevice, VkDeviceMemory, VkDeviceSize, VkDeviceSize, VkMemoryMapFlags,
                       void** host) {
    static std::array<std::int64_t, 128> memory;
    *host = memory.data();
    return VK_SUCCESS;
  };
  gpu::vulkan::Adapter adapter{.max_allocation = 10'000, .max_allocations = 3};
  adapter.memory = {1, {{~0U, 0}}, 1, {{1 << 30, 0}}};
  const auto queue = gpu::vulkan::make_queue(api, adapter, VK_NULL_HANDLE);
  const auto allocate = [&](std::size_t bytes) { return queue->allocate(bytes, MemorySpace::gpu); };
  CHECK(error_of([&] { allocate(10'001); }).kind() == ErrorKind::out_of_memory);
  // The queue has taken one for itself.
  allocate(100);
  const gpu::Region last = allocate(100);
  CHECK(error_of([&] { allocate(100); }).kind() == ErrorKind::out_of_memory);
  queue->free(last, MemorySpace::gpu);
  CHECK_NOTHROW(allocate(100));
}
#endif

} // namespace
} // namespace top::test

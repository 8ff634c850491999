// Memory, pipelines and command buffers on one Vulkan device. Kernels reach memory by address, so
// there are no descriptors.
#ifdef TOP_HAS_VULKAN

#include "src/gpu/pool.h"
#include "src/gpu/vulkan.h"

#include <top/error.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>

#define TOP_CALL(function, ...) check(api_.function(__VA_ARGS__), #function)

namespace top::gpu::vulkan {
namespace {

constexpr VkPipelineStageFlags work_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
constexpr VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr std::uint32_t spirv_magic = 0x07230203;

/// The base of resources that own Vulkan objects, whose destructors need the device and its API.
struct Owner : Resource {
  Owner(const Api& api, VkDevice device) : api(api), device(device) {}

  const Api& api;
  VkDevice device;
};

struct Pipelines final : Owner {
  using Owner::Owner;
  ~Pipelines() override {
    for (VkPipeline pipeline : pipelines) api.vkDestroyPipeline(device, pipeline, nullptr);
    for (VkShaderModule module : modules) api.vkDestroyShaderModule(device, module, nullptr);
  }

  std::vector<VkShaderModule> modules;
  std::vector<VkPipeline> pipelines;
};

struct Recording final : Owner {
  using Owner::Owner;
  ~Recording() override { api.vkFreeCommandBuffers(device, pool, 1, &commands); }

  VkCommandPool pool = VK_NULL_HANDLE;
  VkCommandBuffer commands = VK_NULL_HANDLE;
};

struct Segment final : Owner {
  using Owner::Owner;
  ~Segment() override {
    api.vkDestroyBuffer(device, buffer, nullptr);
    api.vkFreeMemory(device, memory, nullptr);
  }

  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  Address start = 0, end = 0; ///< Of the buffer.
};

class VulkanQueue final : public Queue {
public:
  VulkanQueue(const Api& api, const Adapter& adapter, VkDevice device)
      : api_(api), adapter_(adapter), device_(device) {
    api_.vkGetDeviceQueue(device_, adapter_.family, 0, &queue_);
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          .queueFamilyIndex = adapter_.family};
    TOP_CALL(vkCreateCommandPool, device_, &pool, nullptr, &pool_);
    const VkPushConstantRange words = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                       GpuKernel::max_pushed_words * sizeof(std::int64_t)};
    const VkPipelineLayoutCreateInfo layout = {.sType =
                                                   VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .pushConstantRangeCount = 1,
                                               .pPushConstantRanges = &words};
    TOP_CALL(vkCreatePipelineLayout, device_, &layout, nullptr, &layout_);
    for (Slot& slot : slots_) {
      slot.commands = new_command_buffer();
      slot.fence = new_fence();
    }
    const Region zeros = allocate(2 * Pool::alignment, MemorySpace::pinned);
    std::memset(zeros.host, 0, zeros.bytes);
    zeros_ = zeros.address;
    alarm_ = {zeros.address + Pool::alignment, zeros.host + Pool::alignment};
  }

  std::string refusal(const GpuTarget& target) const override {
    // A kernel can treat one larger hardware subgroup as several subgroups of its own size.
    if (target.subgroup_size <= adapter_.max_subgroup) return {};
    return fmt::format("the code is for subgroups of {}, and the device's have {}",
                       target.subgroup_size, adapter_.max_subgroup);
  }

  std::unique_ptr<Resource> load(const GpuCode& code) override {
    auto loaded = std::make_unique<Pipelines>(api_, device_);
    for (const std::string& binary : code.binaries) {
      std::vector<std::uint32_t> words(binary.size() / 4);
      if (!words.empty()) std::memcpy(words.data(), binary.data(), words.size() * 4);
      if (words.size() < 5 || binary.size() % 4 != 0 || words[0] != spirv_magic)
        throw Error(ErrorKind::file_error, "the module's device code is not SPIR-V");
      const VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = binary.size(),
                                             .pCode = words.data()};
      VkShaderModule module = VK_NULL_HANDLE;
      TOP_CALL(vkCreateShaderModule, device_, &info, nullptr, &module);
      loaded->modules.push_back(module);
    }
    const auto subgroup = std::max<std::int64_t>(code.target.subgroup_size, adapter_.subgroup);
    for (const GpuKernel& kernel : code.kernels)
      loaded->pipelines.push_back(new_pipeline(loaded->modules[kernel.binary], kernel, subgroup));
    return loaded;
  }

  Region allocate(std::size_t bytes, MemorySpace space) override {
    // Vulkan promises little about the alignment of an address.
    const VkDeviceSize padded = bytes + Pool::alignment;
    // Beyond these limits, a driver need not even report an error.
    if (padded > adapter_.max_allocation) check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "vkAllocateMemory");
    if (segments_.size() >= adapter_.max_allocations)
      check(VK_ERROR_TOO_MANY_OBJECTS, "vkAllocateMemory");
    auto segment = std::make_unique<Segment>(api_, device_);
    const VkBufferCreateInfo buffer = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = padded,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    // A failed call may leave anything in its output.
    VkBuffer handle = VK_NULL_HANDLE;
    TOP_CALL(vkCreateBuffer, device_, &buffer, nullptr, &handle);
    segment->buffer = handle;
    VkMemoryRequirements needs;
    api_.vkGetBufferMemoryRequirements(device_, handle, &needs);
    const VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                       memory_type(needs, space)};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    TOP_CALL(vkAllocateMemory, device_, &info, nullptr, &memory);
    segment->memory = memory;
    TOP_CALL(vkBindBufferMemory, device_, handle, memory, 0);
    const VkBufferDeviceAddressInfo where = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                             .buffer = handle};
    segment->start = api_.vkGetBufferDeviceAddress(device_, &where);
    segment->end = segment->start + padded;

    const Address skipped = -segment->start % Pool::alignment;
    Region region = {segment->start + skipped, nullptr, bytes};
    if (space != MemorySpace::gpu) {
      void* host = nullptr;
      TOP_CALL(vkMapMemory, device_, memory, 0, VK_WHOLE_SIZE, 0, &host);
      region.host = static_cast<std::byte*>(host) + skipped;
    }
    segments_.emplace(region.address, std::move(segment));
    return region;
  }

  void free(const Region& region, MemorySpace /*space*/) override {
    segments_.erase(region.address);
  }

  void begin(Submission submission) override {
    submission_ = submission;
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    if (submission == Submission::recorded) {
      recording_ = std::make_unique<Recording>(api_, device_);
      recording_->pool = pool_;
      commands_ = recording_->commands = new_command_buffer();
      info.flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    } else {
      if (submission == Submission::timed && stamps_ == VK_NULL_HANDLE) create_stamps();
      slot_ = (slot_ + 1) % slots_.size();
      Slot& slot = slots_[slot_];
      if (slot.pending) {
        TOP_CALL(vkWaitForFences, device_, 1, &slot.fence, VK_TRUE, UINT64_MAX);
        TOP_CALL(vkResetFences, device_, 1, &slot.fence);
        slot.pending = false;
      }
      commands_ = slot.commands;
      TOP_CALL(vkResetCommandBuffer, commands_, 0);
      info.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
    }
    TOP_CALL(vkBeginCommandBuffer, commands_, &info);
    if (submission == Submission::timed) {
      api_.vkCmdResetQueryPool(commands_, stamps_, 0, 2);
      stamp(0);
    }
  }

  void launch(const Resource& code, std::int64_t kernel, std::int64_t /*threads*/, Grid grid,
              std::span<const std::int64_t> words) override {
    barrier();
    api_.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE,
                           static_cast<const Pipelines&>(code).pipelines[kernel]);
    // Every byte of the layout's range must have a value.
    std::array<std::int64_t, GpuKernel::max_pushed_words> pushed = {};
    std::ranges::copy(words, pushed.begin());
    api_.vkCmdPushConstants(commands_, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof pushed,
                            pushed.data());
    api_.vkCmdDispatchBase(commands_, 0, grid.first_row, 0, grid.width, grid.height, 1);
  }

  void copy(Address to, Address from, std::size_t bytes) override {
    const Segment &target = segment_of(to, bytes), &source = segment_of(from, bytes);
    const VkBufferCopy range = {from - source.start, to - target.start, bytes};
    barrier();
    api_.vkCmdCopyBuffer(commands_, source.buffer, target.buffer, 1, &range);
  }

  // `vkCmdFillBuffer` writes aligned 4-byte words, so the unaligned ends are copied from zeros.
  void clear(Address to, std::size_t bytes) override {
    const Segment& target = segment_of(to, bytes);
    const std::size_t head = std::min<std::size_t>((target.start - to) % 4, bytes);
    const std::size_t tail = (bytes - head) % 4;
    if (head != 0) copy(to, zeros_, head);
    if (tail != 0) copy(to + bytes - tail, zeros_, tail);
    if (head + tail == bytes) return;
    barrier();
    api_.vkCmdFillBuffer(commands_, target.buffer, to + head - target.start, bytes - head - tail,
                         0);
  }

  std::unique_ptr<Resource> end() override {
    if (submission_ == Submission::timed) stamp(1);
    barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    std::unique_ptr<Resource> recording = std::move(recording_);
    TOP_CALL(vkEndCommandBuffer, commands_);
    if (recording) return recording;
    submit(commands_, slots_[slot_].fence);
    slots_[slot_].pending = true;
    return nullptr;
  }

  void abandon() noexcept override { recording_.reset(); }

  void replay(const Resource& recording) override {
    submit(static_cast<const Recording&>(recording).commands, VK_NULL_HANDLE);
  }

  Signal create_signal() override { return new_fence(); }

  void enqueue_signal(Signal signal) override {
    auto* const fence = static_cast<VkFence>(signal);
    TOP_CALL(vkResetFences, device_, 1, &fence);
    TOP_CALL(vkQueueSubmit, queue_, 0, nullptr, fence);
    busy_ = true;
  }

  bool is_set(Signal signal) override {
    const VkResult result = api_.vkGetFenceStatus(device_, static_cast<VkFence>(signal));
    if (result != VK_NOT_READY) check(result, "vkGetFenceStatus");
    if (result == VK_SUCCESS) check_alarm();
    return result == VK_SUCCESS;
  }

  void wait() override {
    if (!busy_) return;
    TOP_CALL(vkQueueWaitIdle, queue_);
    busy_ = false;
    check_alarm();
  }

  double seconds() override {
    std::uint64_t ticks[2];
    TOP_CALL(vkGetQueryPoolResults, device_, stamps_, 0, 2, sizeof ticks, ticks, sizeof ticks[0],
             VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    const std::uint64_t valid = UINT64_MAX >> (64 - adapter_.timestamp_bits);
    return static_cast<double>((ticks[1] - ticks[0]) & valid) * adapter_.timestamp_nanoseconds /
           1e9;
  }

private:
  /// One of a ring of command buffers for submissions that are not recorded for replay. The ring's
  /// size bounds how far the host runs ahead of the device.
  struct Slot {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    VkFence fence = VK_NULL_HANDLE;
    bool pending = false;
  };

  void check_alarm() const {
    if (std::atomic_ref(*reinterpret_cast<std::uint32_t*>(alarm_.host)) != 0)
      poison(Backend::vulkan, "lavapipe has ended a kernel's loops early, as it does after 65,535 "
                              "iterations; use a GPU or the CPU");
  }

  VkFence new_fence() {
    const VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence = VK_NULL_HANDLE;
    TOP_CALL(vkCreateFence, device_, &info, nullptr, &fence);
    return fence;
  }

  VkCommandBuffer new_command_buffer() {
    const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              nullptr, pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    TOP_CALL(vkAllocateCommandBuffers, device_, &info, &commands);
    return commands;
  }

  VkPipeline new_pipeline(VkShaderModule module, const GpuKernel& kernel, std::int64_t subgroup) {
    const VkSpecializationMapEntry entry = {GpuKernel::alarm_constant, 0, sizeof(Address)};
    const VkSpecializationInfo constants = {1, &entry, sizeof(Address), &alarm_.address};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = VK_PIPELINE_CREATE_DISPATCH_BASE,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module,
                  .pName = kernel.function.c_str(),
                  .pSpecializationInfo = adapter_.may_cut_loops ? &constants : nullptr},
        .layout = layout_};
    // Otherwise a driver may run a kernel in narrower subgroups than it reports.
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT size = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT, nullptr,
        static_cast<std::uint32_t>(subgroup)};
    if (adapter_.controls_subgroups) {
      if (kernel.threads > adapter_.max_subgroups * subgroup)
        throw Error(ErrorKind::no_compatible_device,
                    fmt::format("the kernel {} needs more than the device's {} subgroups",
                                kernel.function, adapter_.max_subgroups));
      info.stage.pNext = &size;
      if (kernel.threads % subgroup == 0)
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
    }
    VkPipeline pipeline = VK_NULL_HANDLE;
    TOP_CALL(vkCreateComputePipelines, device_, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline);
    return pipeline;
  }

  /// Drivers list their types best first. Memory that the host reads should be in its caches.
  std::uint32_t memory_type(const VkMemoryRequirements& needs, MemorySpace space) const {
    const VkMemoryPropertyFlags required = space == MemorySpace::gpu ? 0 : mappable;
    const VkMemoryPropertyFlags preferred = space == MemorySpace::pinned
                                                ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT
                                                : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    for (const VkMemoryPropertyFlags wanted : {required | preferred, required}) {
      for (std::uint32_t index = 0; index < adapter_.memory.memoryTypeCount; ++index) {
        const VkMemoryType& type = adapter_.memory.memoryTypes[index];
        if ((needs.memoryTypeBits >> index & 1) != 0 && (type.propertyFlags & wanted) == wanted &&
            needs.size <= adapter_.memory.memoryHeaps[type.heapIndex].size)
          return index;
      }
    }
    throw Error(ErrorKind::out_of_memory, "no heap of the device is large enough");
  }

  const Segment& segment_of(Address address, std::size_t bytes) const {
    const auto after = segments_.upper_bound(address);
    if (after == segments_.begin() || address + bytes > std::prev(after)->second->end)
      throw Error(ErrorKind::cross_memory_space,
                  fmt::format("the {} bytes at {:#x} are not on this device", bytes, address));
    return *std::prev(after)->second;
  }

  /// Orders what follows after all earlier work on the queue.
  void barrier(VkPipelineStageFlags stages = work_stages, VkAccessFlags access = reads | writes) {
    const VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes, access};
    api_.vkCmdPipelineBarrier(commands_, work_stages, stages, 0, 1, &memory, 0, nullptr, 0,
                              nullptr);
  }

  void create_stamps() {
    if (adapter_.timestamp_bits == 0)
      throw Error(ErrorKind::unsupported, "cannot profile: the device has no timestamps");
    const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = 2};
    TOP_CALL(vkCreateQueryPool, device_, &info, nullptr, &stamps_);
  }

  void stamp(std::uint32_t index) {
    api_.vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stamps_, index);
  }

  void submit(VkCommandBuffer commands, VkFence fence) {
    const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands};
    TOP_CALL(vkQueueSubmit, queue_, 1, &info, fence);
    busy_ = true;
  }

  const Api& api_;
  const Adapter& adapter_;
  VkDevice device_;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkPipelineLayout layout_ = VK_NULL_HANDLE;
  VkQueryPool stamps_ = VK_NULL_HANDLE;
  std::map<Address, std::unique_ptr<Segment>> segments_;
  Address zeros_ = 0;
  Region alarm_; ///< See `GpuKernel::alarm_constant`.
  std::array<Slot, 16> slots_;
  std::size_t slot_ = 0;
  bool busy_ = false;

  // The submission between `begin` and `end`.
  Submission submission_ = Submission::once;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  std::unique_ptr<Recording> recording_;
};

} // namespace

std::unique_ptr<Queue> make_queue(const Api& api, const Adapter& adapter, VkDevice device) {
  return std::make_unique<VulkanQueue>(api, adapter, device);
}

} // namespace top::gpu::vulkan

#endif

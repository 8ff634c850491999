// What the two halves of the Vulkan driver share.
#pragma once

#include "src/gpu/queue.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// clang-format off
#define TOP_VULKAN_FUNCTIONS(X)                                                                    \
  X(vkAllocateCommandBuffers) X(vkAllocateMemory) X(vkBeginCommandBuffer) X(vkBindBufferMemory)    \
  X(vkCmdBindPipeline) X(vkCmdCopyBuffer) X(vkCmdDispatchBase) X(vkCmdFillBuffer)                  \
  X(vkCmdPipelineBarrier) X(vkCmdPushConstants) X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp)      \
  X(vkCreateBuffer) X(vkCreateCommandPool) X(vkCreateComputePipelines) X(vkCreateDevice)           \
  X(vkCreateFence) X(vkCreatePipelineLayout) X(vkCreateQueryPool) X(vkCreateShaderModule)          \
  X(vkDestroyBuffer) X(vkDestroyPipeline) X(vkDestroyShaderModule) X(vkEndCommandBuffer)           \
  X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) X(vkFreeCommandBuffers)    \
  X(vkFreeMemory) X(vkGetBufferDeviceAddress) X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue) \
  X(vkGetFenceStatus) X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceMemoryProperties)       \
  X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2)                               \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkGetQueryPoolResults) X(vkMapMemory)              \
  X(vkQueueSubmit) X(vkQueueWaitIdle) X(vkResetCommandBuffer) X(vkResetFences) X(vkWaitForFences)
// clang-format on

namespace top::gpu::vulkan {

struct Api {
#define TOP_DECLARE_VULKAN(name) PFN_##name name = nullptr;
  TOP_VULKAN_FUNCTIONS(TOP_DECLARE_VULKAN)
};

/// What a queue needs to know of its physical device.
struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceMemoryProperties memory = {};
  VkDeviceSize max_allocation = 0; ///< For both a buffer and its memory.
  std::uint32_t max_allocations = 0;
  /// lavapipe silently ends a shader's loops after 65,535 iterations in all.
  bool may_cut_loops = false;
  std::uint32_t family = 0, timestamp_bits = 0;
  float timestamp_nanoseconds = 0;
  /// Whether a pipeline can demand full subgroups of a size of its choice.
  bool controls_subgroups = false;
  std::uint32_t subgroup = 0, max_subgroup = 0, max_subgroups = 0;
};

void check(VkResult result, const char* function);
std::unique_ptr<Queue> make_queue(const Api& api, const Adapter& adapter, VkDevice device);

} // namespace top::gpu::vulkan

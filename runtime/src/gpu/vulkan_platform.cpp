// Finds the Vulkan devices that can run Top's kernels, and opens them.
#include "src/gpu/queue.h"

#ifdef TOP_HAS_VULKAN

#include "src/gpu/vendor.h"
#include "src/gpu/vulkan.h"

#include <top/error.h>

#include <fmt/core.h>

#include <algorithm>

namespace top::gpu {
namespace vulkan {
namespace {

/// Drivers reset a GPU after 2 seconds or more. A slow one runs 10¹¹ instructions in a second.
constexpr std::int64_t max_submitted_work = std::int64_t{1} << 34;

const char* describe(VkResult result) {
  switch (result) {
  case VK_ERROR_OUT_OF_HOST_MEMORY: return "out of host memory";
  case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "out of device memory";
  case VK_ERROR_TOO_MANY_OBJECTS: return "too many objects";
  case VK_ERROR_INITIALIZATION_FAILED: return "initialisation failed";
  case VK_ERROR_DEVICE_LOST: return "the device was lost";
  case VK_ERROR_LAYER_NOT_PRESENT: return "a layer is missing";
  case VK_ERROR_INCOMPATIBLE_DRIVER: return "no driver for Vulkan 1.2 is installed";
  default: return "an error";
  }
}

/// All that a device supports, as a chain that can also enable it.
struct Features {
  Features(const Api& api, VkPhysicalDevice device) {
    std::uint32_t count = 0;
    check(api.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr),
          "vkEnumerateDeviceExtensionProperties");
    std::vector<VkExtensionProperties> present(count);
    check(api.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, present.data()),
          "vkEnumerateDeviceExtensionProperties");
    const auto link = [&](auto& part) { part.pNext = std::exchange(core.pNext, &part); };
    const auto extend = [&](const char* name) {
      const bool found = std::ranges::any_of(present, [&](const VkExtensionProperties& extension) {
        return std::string_view(extension.extensionName) == name;
      });
      if (found) extensions.push_back(name);
      return found;
    };
    link(v11);
    link(v12);
    if (extend(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME)) link(atomics);
    if (extend(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) link(subgroups);
    if (extend(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) link(dots);
    limits_buffers = extend(VK_KHR_MAINTENANCE_4_EXTENSION_NAME);
    api.vkGetPhysicalDeviceFeatures2(device, &core);
    // These can slow a device down.
    core.features.robustBufferAccess = VK_FALSE;
    v11.protectedMemory = VK_FALSE;
    v12.bufferDeviceAddressCaptureReplay = v12.bufferDeviceAddressMultiDevice = VK_FALSE;
  }
  Features(const Features&) = delete;

  std::vector<const char*> extensions;
  bool limits_buffers = false; ///< Whether it has a `maxBufferSize`.
  VkPhysicalDeviceFeatures2 core = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomics = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT};
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dots = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR};
};

std::vector<std::string> feature_names(const Features& features,
                                       const VkPhysicalDeviceVulkan11Properties& v11,
                                       const VkPhysicalDeviceVulkan12Properties& v12) {
  const VkSubgroupFeatureFlags operations =
      (v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0
          ? v11.subgroupSupportedOperations
          : 0;
#define TOP_FEATURE(part, name)                                                                    \
  {                                                                                                \
    #name, (part).name                                                                             \
  }
  const std::pair<const char*, std::uint32_t> table[] = {
      TOP_FEATURE(features.core.features, shaderFloat64),
      TOP_FEATURE(features.core.features, shaderInt16),
      TOP_FEATURE(features.core.features, shaderInt64),
      TOP_FEATURE(features.v11, storageBuffer16BitAccess),
      TOP_FEATURE(features.v11, variablePointers),
      TOP_FEATURE(features.v12, bufferDeviceAddress),
      TOP_FEATURE(features.v12, scalarBlockLayout),
      TOP_FEATURE(features.v12, shaderBufferInt64Atomics),
      TOP_FEATURE(features.v12, shaderFloat16),
      TOP_FEATURE(features.v12, shaderInt8),
      TOP_FEATURE(features.v12, shaderSharedInt64Atomics),
      TOP_FEATURE(features.v12, shaderSubgroupExtendedTypes),
      TOP_FEATURE(features.v12, storageBuffer8BitAccess),
      TOP_FEATURE(features.v12, vulkanMemoryModel),
      TOP_FEATURE(features.atomics, shaderBufferFloat32AtomicAdd),
      TOP_FEATURE(features.atomics, shaderBufferFloat64AtomicAdd),
      TOP_FEATURE(features.dots, shaderIntegerDotProduct),
      TOP_FEATURE(v12, shaderDenormPreserveFloat16),
      TOP_FEATURE(v12, shaderDenormPreserveFloat32),
      TOP_FEATURE(v12, shaderDenormPreserveFloat64),
      TOP_FEATURE(v12, shaderRoundingModeRTEFloat16),
      TOP_FEATURE(v12, shaderRoundingModeRTEFloat32),
      TOP_FEATURE(v12, shaderRoundingModeRTEFloat64),
      TOP_FEATURE(v12, shaderSignedZeroInfNanPreserveFloat16),
      TOP_FEATURE(v12, shaderSignedZeroInfNanPreserveFloat32),
      TOP_FEATURE(v12, shaderSignedZeroInfNanPreserveFloat64),
      {"subgroupArithmetic", operations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT},
      {"subgroupBallot", operations & VK_SUBGROUP_FEATURE_BALLOT_BIT},
      {"subgroupShuffle", operations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT},
      {"subgroupShuffleRelative", operations & VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT},
      {"subgroupVote", operations & VK_SUBGROUP_FEATURE_VOTE_BIT},
  };
  std::vector<std::string> names;
  for (const auto& [name, supported] : table)
    if (supported != 0) names.emplace_back(name);
  return names;
}

class VulkanPlatform final : public Platform {
public:
  VulkanPlatform() {
    VkInstance instance = create_instance();
    std::uint32_t count = 0;
    check(api_.vkEnumeratePhysicalDevices(instance, &count, nullptr), "vkEnumeratePhysicalDevices");
    std::vector<VkPhysicalDevice> handles(count);
    check(api_.vkEnumeratePhysicalDevices(instance, &count, handles.data()),
          "vkEnumeratePhysicalDevices");
    std::string refusals;
    // So `vulkan:0` is the best, and a driver that runs on the CPU comes last.
    for (const VkPhysicalDeviceType type :
         {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
          VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
          VK_PHYSICAL_DEVICE_TYPE_CPU}) {
      for (VkPhysicalDevice handle : handles) {
        VkPhysicalDeviceProperties core;
        api_.vkGetPhysicalDeviceProperties(handle, &core);
        if (core.deviceType != type) continue;
        if (const char* missing = add(handle, core))
          refusals += fmt::format("; {} lacks {}", +core.deviceName, missing);
      }
    }
    if (devices.empty()) throw Error(ErrorKind::device_error, "there is no device" + refusals);
  }

  std::unique_ptr<Queue> open(int index) override {
    const Adapter& adapter = adapters_[index];
    const Features features(api_, adapter.handle);
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = adapter.family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .pNext = &features.core,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .enabledExtensionCount =
                                         static_cast<std::uint32_t>(features.extensions.size()),
                                     .ppEnabledExtensionNames = features.extensions.data()};
    VkDevice device = VK_NULL_HANDLE;
    check(api_.vkCreateDevice(adapter.handle, &info, nullptr, &device), "vkCreateDevice");
    return make_queue(api_, adapter, device);
  }

private:
  VkInstance create_instance() {
    PFN_vkGetInstanceProcAddr find = nullptr;
    VendorLibrary({"libvulkan.so.1"}).bind(find, "vkGetInstanceProcAddr");
    VkInstance instance = VK_NULL_HANDLE;
    const auto lookup = [&](const char* name) {
      if (const PFN_vkVoidFunction function = find(instance, name)) return function;
      throw Error(ErrorKind::device_error, fmt::format("the Vulkan loader lacks {}", name));
    };
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .pEngineName = "Top",
                                           .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
    const auto create = reinterpret_cast<PFN_vkCreateInstance>(lookup("vkCreateInstance"));
    check(create(&info, nullptr, &instance), "vkCreateInstance");
#define TOP_BIND_VULKAN(name) api_.name = reinterpret_cast<PFN_##name>(lookup(#name));
    TOP_VULKAN_FUNCTIONS(TOP_BIND_VULKAN)
    return instance;
  }

  /// Returns what the device lacks, or null once it is added.
  const char* add(VkPhysicalDevice handle, const VkPhysicalDeviceProperties& core) {
    if (core.apiVersion < VK_API_VERSION_1_2) return "Vulkan 1.2";
    const Features features(api_, handle);
    if (features.v12.bufferDeviceAddress == VK_FALSE) return "bufferDeviceAddress";
    if (features.core.features.shaderInt64 == VK_FALSE) return "shaderInt64";

    std::uint32_t count = 0;
    api_.vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, nullptr);
    std::vector<VkQueueFamilyProperties> families(count);
    api_.vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, families.data());
    const auto family = std::ranges::find_if(families, [](const VkQueueFamilyProperties& each) {
      return (each.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
    });
    if (family == families.end()) return "a compute queue";

    VkPhysicalDeviceSubgroupSizeControlPropertiesEXT sizes = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
    const bool controls = features.subgroups.subgroupSizeControl != VK_FALSE &&
                          features.subgroups.computeFullSubgroups != VK_FALSE;
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it.
    VkPhysicalDeviceVulkan12Properties v12 = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, controls ? &sizes : nullptr};
    VkPhysicalDeviceVulkan11Properties v11 = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
    VkPhysicalDeviceMaintenance4PropertiesKHR buffers = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES_KHR, &v11, UINT64_MAX};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
    if (features.limits_buffers) all.pNext = &buffers;
    api_.vkGetPhysicalDeviceProperties2(handle, &all);

    const VkPhysicalDeviceLimits& limits = core.limits;
    Adapter adapter = {.handle = handle,
                       .max_allocation =
                           std::min(v11.maxMemoryAllocationSize, buffers.maxBufferSize),
                       .max_allocations = limits.maxMemoryAllocationCount,
                       .may_cut_loops = v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE,
                       .family = static_cast<std::uint32_t>(family - families.begin()),
                       .timestamp_bits = family->timestampValidBits,
                       .timestamp_nanoseconds = limits.timestampPeriod,
                       .subgroup = v11.subgroupSize,
                       .max_subgroup = v11.subgroupSize};
    std::int64_t threads =
        std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
    if ((sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0) {
      adapter.controls_subgroups = true;
      adapter.max_subgroup = sizes.maxSubgroupSize;
      adapter.max_subgroups = sizes.maxComputeWorkgroupSubgroups;
      threads = std::min(threads, std::int64_t{adapter.max_subgroups} * v11.subgroupSize);
    }
    api_.vkGetPhysicalDeviceMemoryProperties(handle, &adapter.memory);
    std::size_t bytes = 0;
    for (const VkMemoryHeap& heap :
         std::span(adapter.memory.memoryHeaps, adapter.memory.memoryHeapCount))
      if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
        bytes = std::max<std::size_t>(bytes, heap.size);

    adapters_.push_back(adapter);
    devices.push_back({.description = fmt::format("{}, {} MiB", +core.deviceName, bytes >> 20),
                       .target = {.backend = Backend::vulkan,
                                  .arch = "vulkan1.2",
                                  .subgroup_size = v11.subgroupSize,
                                  .max_block_threads = threads,
                                  .max_shared_bytes = limits.maxComputeSharedMemorySize,
                                  .features = feature_names(features, v11, v12)},
                       .memory_bytes = bytes,
                       .max_grid_width = limits.maxComputeWorkGroupCount[0],
                       .max_grid_height = limits.maxComputeWorkGroupCount[1],
                       .max_direct_words = GpuKernel::max_pushed_words,
                       .max_submitted_work = max_submitted_work});
    return nullptr;
  }

  Api api_;
  std::vector<Adapter> adapters_;
};

} // namespace

void check(VkResult result, const char* function) {
  if (result == VK_SUCCESS) return;
  const std::string message =
      fmt::format("{} failed: {} ({})", function, describe(result), static_cast<int>(result));
  switch (result) {
  case VK_ERROR_DEVICE_LOST: poison(Backend::vulkan, message);
  case VK_ERROR_OUT_OF_HOST_MEMORY:
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
  case VK_ERROR_TOO_MANY_OBJECTS: throw Error(ErrorKind::out_of_memory, message);
  case VK_ERROR_INCOMPATIBLE_DRIVER: throw Error(ErrorKind::unsupported, message);
  default: throw Error(ErrorKind::device_error, message);
  }
}

} // namespace vulkan

const OpenPlatform open_vulkan = []() -> std::unique_ptr<Platform> {
  return std::make_unique<vulkan::VulkanPlatform>();
};

} // namespace top::gpu

#else
const top::gpu::OpenPlatform top::gpu::open_vulkan = nullptr;
#endif

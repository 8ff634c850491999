// The client, and how it describes its devices.
#include "client.h"

#include <top/error.h>
#include <top/format.h>

#include <llvm/ADT/StringExtras.h>

namespace top::pjrt {
namespace {

constexpr std::string_view platform = "top", version = "Top " TOP_VERSION, memory_kind = "device";

constexpr PJRT_Memory_FunctionTable memory_functions = {
    .struct_size = PJRT_Memory_FunctionTable_STRUCT_SIZE,
    .instance_struct_size = PJRT_Memory_STRUCT_SIZE,
    .get_user_data =
        [](PJRT_Memory* memory, const void* key) {
          const std::scoped_lock lock(Memory::of(memory).mutex);
          return Memory::of(memory).user_data[key].get();
        },
    .set_user_data =
        [](PJRT_Memory* memory, const void* key, void* data, void (*destroy)(void*)) {
          const std::scoped_lock lock(Memory::of(memory).mutex);
          Memory::of(memory).user_data[key].reset(data, destroy ? destroy : [](void*) {});
        },
};

std::string_view device_names(std::span<const PJRT_NamedValue> options) {
  for (const PJRT_NamedValue& option : options)
    if (std::string_view(option.name, option.name_size) == "devices" &&
        option.type == PJRT_NamedValue_kString)
      return {option.string_value, option.value_size};
  return "cpu";
}

void define_devices(PJRT_Api& api) {
  define(api.PJRT_Device_GetDescription, [](auto& a) { a.device_description = a.device; });
  define(api.PJRT_Device_IsAddressable, [](auto& a) { a.is_addressable = true; });
  define(api.PJRT_Device_LocalHardwareId, [](auto& a) { a.local_hardware_id = a.device->id; });
  define(api.PJRT_Device_DefaultMemory, [](auto& a) { a.memory = a.device->memory; });
  define(api.PJRT_Device_AddressableMemories,
         [](auto& a) { give(std::span(&a.device->memory, 1), a.memories, a.num_memories); });
  define(api.PJRT_Device_GetAttributes, [](auto& a) {
    give(std::span<PJRT_NamedValue>(), a.attributes, a.num_attributes);
    a.attributes_deleter = [](PJRT_Device_Attributes*) {};
  });

  define(api.PJRT_DeviceDescription_Id, [](auto& a) { a.id = a.device_description->id; });
  define(api.PJRT_DeviceDescription_ProcessIndex, [](auto& a) { a.process_index = 0; });
  define(api.PJRT_DeviceDescription_Attributes,
         [](auto& a) { give(std::span<PJRT_NamedValue>(), a.attributes, a.num_attributes); });
  define(api.PJRT_DeviceDescription_Kind,
         [](auto& a) { give(a.device_description->kind, a.device_kind, a.device_kind_size); });
  define(api.PJRT_DeviceDescription_DebugString,
         [](auto& a) { give(a.device_description->text, a.debug_string, a.debug_string_size); });
  define(api.PJRT_DeviceDescription_ToString,
         [](auto& a) { give(a.device_description->text, a.to_string, a.to_string_size); });
}

void define_memories(PJRT_Api& api) {
  define(api.PJRT_Memory_Id, [](auto& a) { a.id = Memory::of(a.memory).owner->id; });
  define(api.PJRT_Memory_Kind, [](auto& a) { give(memory_kind, a.kind, a.kind_size); });
  define(api.PJRT_Memory_Kind_Id, [](auto& a) { a.kind_id = 0; });
  define(api.PJRT_Memory_DebugString, [](auto& a) {
    give(Memory::of(a.memory).owner->text, a.debug_string, a.debug_string_size);
  });
  define(api.PJRT_Memory_ToString,
         [](auto& a) { give(Memory::of(a.memory).owner->text, a.to_string, a.to_string_size); });
  define(api.PJRT_Memory_AddressableByDevices, [](auto& a) {
    give(std::span(&Memory::of(a.memory).owner, 1), a.devices, a.num_devices);
  });
}

void define_topology(PJRT_Api& api) {
  define(api.PJRT_TopologyDescription_Create, [](auto&) {
    throw Error(ErrorKind::unsupported, "Top's plug-in compiles only for devices that are present");
  });
  define(api.PJRT_Client_TopologyDescription, [](auto& a) { a.topology = a.client; });
  define(api.PJRT_TopologyDescription_PlatformName,
         [](auto& a) { give(platform, a.platform_name, a.platform_name_size); });
  define(api.PJRT_TopologyDescription_PlatformVersion,
         [](auto& a) { give(version, a.platform_version, a.platform_version_size); });
  define(api.PJRT_TopologyDescription_GetDeviceDescriptions,
         [](auto& a) { give(a.topology->descriptions, a.descriptions, a.num_descriptions); });
  define(api.PJRT_TopologyDescription_Attributes,
         [](auto& a) { give(std::span<PJRT_NamedValue>(), a.attributes, a.num_attributes); });
}

} // namespace

void define_client(PJRT_Api& api) {
  define(api.PJRT_Client_Create, [](auto& a) {
    a.client = new PJRT_Client(device_names({a.create_options, a.num_options}));
  });
  define(api.PJRT_Client_Destroy, [](auto& a) { delete a.client; });
  define(api.PJRT_Client_PlatformName,
         [](auto& a) { give(platform, a.platform_name, a.platform_name_size); });
  define(api.PJRT_Client_PlatformVersion,
         [](auto& a) { give(version, a.platform_version, a.platform_version_size); });
  define(api.PJRT_Client_ProcessIndex, [](auto& a) { a.process_index = 0; });
  define(api.PJRT_Client_Devices,
         [](auto& a) { give(a.client->devices, a.devices, a.num_devices); });
  define(api.PJRT_Client_AddressableDevices, [](auto& a) {
    give(a.client->devices, a.addressable_devices, a.num_addressable_devices);
  });
  define(api.PJRT_Client_AddressableMemories, [](auto& a) {
    give(a.client->memories, a.addressable_memories, a.num_addressable_memories);
  });
  define(api.PJRT_Client_LookupDevice, [](auto& a) { a.device = a.client->find(a.id); });
  define(api.PJRT_Client_LookupAddressableDevice,
         [](auto& a) { a.addressable_device = a.client->find(a.local_hardware_id); });
  define(api.PJRT_Client_DefaultDeviceAssignment, [](auto& a) {
    for (std::size_t i = 0; i < a.default_assignment_size; ++i)
      a.default_assignment[i] = a.client->find(i)->id;
  });
  define_devices(api);
  define_memories(api);
  define_topology(api);
}

} // namespace top::pjrt

PJRT_Client::PJRT_Client(std::string_view names) {
  for (const llvm::StringRef name : llvm::split(names, ',')) {
    const top::Device device(std::string_view(name.trim()));
    if (device.backend() == top::Backend::interp)
      throw top::Error(top::ErrorKind::unsupported, "JAX cannot use the interpreter as a device");
    // This opens it, so that a device which is not there is reported at the start.
    device.synchronize();
    PJRT_Device& added = owned.emplace_back();
    added.id = static_cast<int>(devices.size());
    added.kind = device.name();
    added.text = fmt::format("TopDevice(id={}, {})", added.id, device.name());
    added.device = device;
    added.own_memory.vtable = &top::pjrt::memory_functions;
    added.own_memory.owner = &added;
    devices.push_back(&added);
    descriptions.push_back(&added);
    memories.push_back(added.memory);
  }
}

PJRT_Device* PJRT_Client::find(std::int64_t id) const {
  if (id < 0 || id >= std::ssize(devices))
    throw top::Error(top::ErrorKind::no_compatible_device,
                     fmt::format("there is no device {} among Top's {}", id, devices.size()));
  return devices[id];
}

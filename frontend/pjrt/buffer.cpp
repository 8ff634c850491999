// Arrays on a device, and transfers to and from them.
#include "buffer.h"

#include "element_types.h"

#include <top/error.h>
#include <top/interop.h>

#include <cstring>

namespace top::pjrt {
namespace {

void require_row_major(const PJRT_Buffer_MemoryLayout* layout) {
  if (layout == nullptr) return;
  const PJRT_Buffer_MemoryLayout_Tiled& tiled = layout->tiled;
  if (layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled || tiled.num_tiles != 0 ||
      !std::ranges::is_sorted(std::span(tiled.minor_to_major, tiled.minor_to_major_size),
                              std::greater()))
    throw Error(ErrorKind::unsupported, "Top's arrays are row-major, and have no other layout");
}

/// A copy of elements that may be anywhere, such as one field of NumPy's records.
Buffer copy_bytewise(Spec spec, const void* data, std::span<const std::int64_t> byte_strides) {
  Spec bytes{u8, spec.shape};
  bytes.shape.emplace_back(itemsize(spec.dtype));
  llvm::SmallVector<std::int64_t> strides(byte_strides.begin(), byte_strides.end());
  if (!strides.empty()) strides.push_back(1);
  return borrow(std::move(bytes), data, strides, Copy::always).view(std::move(spec));
}

/// Sets `released` to the event after which the caller may change or free its memory.
Buffer from_host(const PJRT_Client_BufferFromHostBuffer_Args& a, Event& released) {
  Spec spec{dtype_of(a.type), Shape(a.dims, a.dims + a.num_dims)};
  const std::span byte_strides(a.byte_strides, a.num_byte_strides);
  const auto address = reinterpret_cast<std::uintptr_t>(a.data);
  const auto width = static_cast<std::int64_t>(itemsize(spec.dtype));
  if (address % alignment_of(spec.dtype) != 0 ||
      llvm::any_of(byte_strides, [&](std::int64_t stride) { return stride % width != 0; }))
    return copy_bytewise(std::move(spec), a.data, byte_strides);

  llvm::SmallVector<std::int64_t> strides;
  for (const std::int64_t stride : byte_strides) strides.push_back(stride / width);
  // XLA shares only memory that is so aligned, which NumPy's seldom is. Many programs go on to
  // overwrite an array that they have passed, and sharing more would break them.
  constexpr std::uintptr_t shared_alignment = 64;
  if (a.host_buffer_semantics != PJRT_HostBufferSemantics_kImmutableZeroCopy ||
      address % shared_alignment != 0)
    return borrow(std::move(spec), a.data, strides, Copy::always);
  released = Event::pending();
  std::shared_ptr<const void> owner(a.data, [released](const void*) { released.complete({}); });
  return borrow(std::move(spec), a.data, strides, Copy::if_needed, std::move(owner));
}

PJRT_Event* copy_to_host(PJRT_Buffer& buffer, void* to, std::size_t offset, std::size_t bytes) {
  const std::shared_ptr<Value> value = buffer.value();
  const std::size_t size = byte_size(buffer.type.spec());
  if (offset > size || bytes > size - offset)
    throw Error(ErrorKind::invalid_argument, "the bytes to copy are not all in the array");
  return new PJRT_Event{value->made.followed_by([=] {
    const Buffer array = Value::take(value).to(Device());
    if (bytes != 0) std::memcpy(to, array.data() + offset, bytes);
  })};
}

PJRT_Buffer* copy_to_device(PJRT_Buffer& buffer, PJRT_Device* to) {
  const std::shared_ptr<Value> from = buffer.value();
  const auto copy = std::make_shared<Value>(Event());
  copy->made = from->made.followed_by([from, copy, device = to->device] {
    const Buffer array = Value::take(from).to(Device());
    copy->set(Buffer::copy_of(array.spec(), array.data()).to(device));
  });
  return new PJRT_Buffer(to, buffer.type, copy);
}

bool is_in_main_memory(const PJRT_Buffer& buffer) { return buffer.device->device == Device(); }

std::byte* address_of(PJRT_Buffer& buffer) {
  if (!is_in_main_memory(buffer))
    throw Error(ErrorKind::unsupported,
                "an array on " + buffer.device->kind + " has no address in main memory");
  return buffer.value()->address(buffer.type);
}

void define_transfers(PJRT_Api& api) {
  define(api.PJRT_Client_BufferFromHostBuffer, [](auto& a) {
    require_row_major(a.device_layout);
    PJRT_Device* device = a.memory != nullptr ? Memory::of(a.memory).owner : a.device;
    Event released;
    const Buffer array = from_host(a, released).to(device->device);
    a.buffer =
        new PJRT_Buffer(device, ArrayType(array.spec()),
                        std::make_shared<Value>(array, /*is_borrowed=*/!released.is_ready()));
    a.done_with_host_buffer = new PJRT_Event{released};
  });
  define(api.PJRT_Buffer_ToHostBuffer, [](auto& a) {
    require_row_major(a.host_layout);
    const std::size_t bytes = byte_size(a.src->type.spec());
    if (a.dst == nullptr)
      a.dst_size = bytes;
    else if (a.dst_size < bytes)
      throw Error(ErrorKind::invalid_argument, "the host's buffer is too small for the array");
    else
      a.event = copy_to_host(*a.src, a.dst, 0, bytes);
  });
  define(api.PJRT_Buffer_CopyRawToHost,
         [](auto& a) { a.event = copy_to_host(*a.buffer, a.dst, a.offset, a.transfer_size); });
  define(api.PJRT_Buffer_CopyToDevice,
         [](auto& a) { a.dst_buffer = copy_to_device(*a.buffer, a.dst_device); });
  define(api.PJRT_Buffer_CopyToMemory,
         [](auto& a) { a.dst_buffer = copy_to_device(*a.buffer, Memory::of(a.dst_memory).owner); });
}

void define_views(PJRT_Api& api) {
  define(api.PJRT_Buffer_IsOnCpu, [](auto& a) { a.is_on_cpu = is_in_main_memory(*a.buffer); });
  define(api.PJRT_Buffer_IncreaseExternalReferenceCount, [](auto& a) { a.buffer->pin(); });
  define(api.PJRT_Buffer_DecreaseExternalReferenceCount, [](auto& a) { a.buffer->unpin(); });
  define(api.PJRT_Buffer_OpaqueDeviceMemoryDataPointer,
         [](auto& a) { a.device_memory_ptr = address_of(*a.buffer); });
  define(api.PJRT_Buffer_UnsafePointer, [](auto& a) {
    a.buffer_pointer = reinterpret_cast<std::uintptr_t>(address_of(*a.buffer));
  });
}

} // namespace

ArrayType::ArrayType(const Spec& spec) : element(element_type_of(spec.dtype)) {
  for (const Dim size : spec.shape) sizes.push_back(size.value());
}

Spec ArrayType::spec() const { return {dtype_of(element), Shape(sizes.begin(), sizes.end())}; }

void Value::set(Buffer array) {
  const std::scoped_lock lock(mutex_);
  if (!array_)
    array_ = std::move(array);
  else if (array.byte_size() != 0)
    std::memcpy(array_.data(), array.data(), array.byte_size());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller gives up its hold.
Buffer Value::take(std::shared_ptr<Value> value) {
  value->made.wait();
  const std::scoped_lock lock(value->mutex_);
  return value.use_count() == 1 ? std::move(value->array_) : value->array_;
}

std::byte* Value::address(const ArrayType& type) {
  // JAX asks for the address before it waits for the array. So a slow result gets its memory now,
  // at the cost of a copy in `set`.
  made.wait_for(longest_wait);
  const std::scoped_lock lock(mutex_);
  if (!array_) array_ = Buffer::allocate(type.spec());
  return array_.data();
}

void define_buffers(PJRT_Api& api) {
  define(api.PJRT_Buffer_Destroy, [](auto& a) { delete a.buffer; });
  define(api.PJRT_Buffer_Delete, [](auto& a) { a.buffer->drop(); });
  define(api.PJRT_Buffer_IsDeleted, [](auto& a) { a.is_deleted = a.buffer->is_dropped(); });
  define(api.PJRT_Buffer_ReadyEvent,
         [](auto& a) { a.event = new PJRT_Event{a.buffer->value()->made}; });
  define(api.PJRT_Buffer_Device, [](auto& a) { a.device = a.buffer->device; });
  define(api.PJRT_Buffer_Memory, [](auto& a) { a.memory = a.buffer->device->memory; });
  define(api.PJRT_Buffer_ElementType, [](auto& a) { a.type = a.buffer->type.element; });
  define(api.PJRT_Buffer_Dimensions,
         [](auto& a) { give(a.buffer->type.sizes, a.dims, a.num_dims); });
  define(api.PJRT_Buffer_UnpaddedDimensions,
         [](auto& a) { give(a.buffer->type.sizes, a.unpadded_dims, a.num_dims); });
  define(api.PJRT_Buffer_DynamicDimensionIndices, [](auto& a) { a.num_dynamic_dims = 0; });
  define(api.PJRT_Buffer_OnDeviceSizeInBytes,
         [](auto& a) { a.on_device_size_in_bytes = byte_size(a.buffer->type.spec()); });
  define_transfers(api);
  define_views(api);
}

} // namespace top::pjrt

std::shared_ptr<top::pjrt::Value> PJRT_Buffer::value() {
  const std::scoped_lock lock(mutex_);
  if (!value_)
    throw top::Error(top::ErrorKind::invalid_argument, "Buffer has been deleted or donated");
  return value_;
}

void PJRT_Buffer::drop() {
  // Freeing shared memory calls back into JAX, which must not find the lock taken.
  std::shared_ptr<Value> last;
  const std::scoped_lock lock(mutex_);
  last.swap(value_);
}

bool PJRT_Buffer::is_dropped() {
  const std::scoped_lock lock(mutex_);
  return !value_;
}

void PJRT_Buffer::pin() {
  std::shared_ptr<Value> held = value();
  const std::scoped_lock lock(mutex_);
  pins_.push_back(std::move(held));
}

void PJRT_Buffer::unpin() {
  std::shared_ptr<Value> last;
  const std::scoped_lock lock(mutex_);
  if (pins_.empty())
    throw top::Error(top::ErrorKind::invalid_argument, "the buffer has no external reference");
  last.swap(pins_.back());
  pins_.pop_back();
}

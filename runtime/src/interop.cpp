#include "src/buffer_access.h"

#include <top/error.h>
#include <top/format.h>
#include <top/interop.h>
#include <top/runtime/driver.h>

#include <bit>
#include <cstring>
#include <dlpack/dlpack.h>

// Headers before DLPack 1.0, such as Debian 12's, lack the versioned tensor.
#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL

struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace top {
namespace {

//===--- Strides ---===//

using Strides = std::span<const std::int64_t>;

std::vector<std::int64_t> row_major(const Shape& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    if (__builtin_mul_overflow(strides[axis], shape[axis].value(), &strides[axis - 1]))
      strides[axis - 1] = 0; // Only an empty array gets this far.
  return strides;
}

/// The stride of an axis of size 1 means nothing, and libraries put anything there.
bool is_row_major(const Spec& spec, Strides strides) {
  if (!strides.empty() && strides.size() != spec.rank()) {
    throw Error(ErrorKind::stride_error,
                fmt::format("{} needs {} strides, not {}", spec, spec.rank(), strides.size()));
  }
  if (byte_size(spec) == 0) return true;
  const std::vector<std::int64_t> dense = row_major(spec.shape);
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    if (spec.shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  return true;
}

[[noreturn]] void fail_strides(const Spec& spec, Strides strides, std::string_view advice) {
  throw Error(ErrorKind::stride_error, fmt::format("{} with strides {} is not row-major; {}", spec,
                                                   Shape(strides.begin(), strides.end()), advice));
}

template <std::size_t Width>
void copy_row(std::byte* to, const std::byte* from, std::int64_t count, std::int64_t step) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * Width, from + i * step, Width);
}

Buffer gather(const Spec& spec, const std::byte* from, Strides strides) {
  if (is_quantized(spec.dtype)) fail_strides(spec, strides, "blocks must be");
  const auto width = static_cast<std::int64_t>(itemsize(spec.dtype));
  std::vector<std::int64_t> steps(spec.rank()), index(spec.rank());
  for (std::size_t axis = 0; axis < spec.rank(); ++axis) {
    std::int64_t extent = 0;
    if (spec.shape[axis] != 1 &&
        (__builtin_mul_overflow(strides[axis], width, &steps[axis]) ||
         __builtin_mul_overflow(steps[axis], spec.shape[axis].value(), &extent)))
      fail_strides(spec, strides, "and they overflow 64 bits");
  }
  constexpr decltype(&copy_row<1>) rows[] = {copy_row<1>, copy_row<2>, copy_row<4>, copy_row<8>,
                                             copy_row<16>};
  const auto copy = rows[std::countr_zero(itemsize(spec.dtype))];
  const std::int64_t length = spec.shape.back().value();

  Buffer result = Buffer::allocate(spec);
  const std::byte* end = result.data() + result.byte_size();
  for (std::byte* to = result.data(); to != end; to += length * width) {
    copy(to, from, length, steps.back());
    for (std::size_t axis = spec.rank() - 1; axis-- > 0;) {
      if (++index[axis] < spec.shape[axis].value()) {
        from += steps[axis];
        break;
      }
      from -= (std::exchange(index[axis], 0) - 1) * steps[axis];
    }
  }
  return result;
}

//===--- DLPack ---===//

/// The version of exported tensors, whichever header the build has. Any minor version is imported.
constexpr std::uint32_t dlpack_major = 1, dlpack_minor = 0;

DLDataType dlpack_type(DType dtype) {
  return {static_cast<std::uint8_t>(dtypes::info(dtype).dlpack.value()),
          static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

bool operator==(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

Spec spec_of(const DLTensor& tensor) {
  constexpr int max_rank = 64;
  if (tensor.ndim < 0 || tensor.ndim > max_rank || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    throw Error(ErrorKind::invalid_argument,
                fmt::format("the DLPack tensor has rank {}, or no shape", tensor.ndim));
  }
  for (const dtypes::Info& row : dtypes::table)
    if (row.dlpack && dlpack_type(row.dtype) == tensor.dtype)
      return {row.dtype, Shape(tensor.shape, tensor.shape + tensor.ndim)};
  throw Error(ErrorKind::unsupported,
              fmt::format("Top has no dtype for DLPack's type {} with {} bits and {} lanes",
                          tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes));
}

/// Another library's memory on a GPU.
struct ForeignMemory : driver::Memory {
  // Waits for our queued work, since the owner may reuse the memory as soon as it is released.
  ~ForeignMemory() override {
    try {
      device.synchronize();
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the device's next use reports it.
    }
  }

  Device device;
  std::shared_ptr<const void> owner;
};

Buffer borrow_tensor(const DLTensor& tensor, Copy copy, std::shared_ptr<const void> owner) {
  Spec spec = spec_of(tensor);
  const Strides strides(tensor.strides, tensor.strides != nullptr ? spec.rank() : 0);
  std::byte* data =
      tensor.data != nullptr ? static_cast<std::byte*>(tensor.data) + tensor.byte_offset : nullptr;
  // As an integer, since a newer library's device type may be out of the range of an old enum.
  const auto device_type = std::bit_cast<std::int32_t>(tensor.device.device_type);
  if (device_type == kDLCPU) return borrow(std::move(spec), data, strides, copy, std::move(owner));

  for (const char* backend : {"cuda", "rocm"}) {
    for (const MemorySpace space : {MemorySpace::gpu, MemorySpace::pinned, MemorySpace::managed}) {
      if (dlpack_device_type(backend, space) != device_type) continue;
      if (!is_row_major(spec, strides)) fail_strides(spec, strides, "make it so on its GPU");
      if (copy == Copy::always)
        throw Error(ErrorKind::unsupported, "a DLPack tensor on a GPU can be shared, not copied");
      if (byte_size(spec) != 0 &&
          (data == nullptr || reinterpret_cast<std::uintptr_t>(data) % itemsize(spec.dtype) != 0))
        throw Error(ErrorKind::invalid_argument, "the DLPack tensor's data is null or misaligned");
      auto memory = std::make_shared<ForeignMemory>();
      memory->address = reinterpret_cast<std::uintptr_t>(data);
      memory->host = space == MemorySpace::gpu ? nullptr : data;
      memory->owner = std::move(owner);
      memory->device = fmt::format("{}:{}", backend, tensor.device.device_id);
      return detail::BufferAccess::borrow(std::move(spec), memory->device, space, memory);
    }
  }
  throw Error(ErrorKind::unsupported,
              fmt::format("Top cannot use memory of DLPack's device type {}", device_type));
}

template <class Managed>
Buffer take_over(Managed* managed, Copy copy) {
  struct Owner {
    ~Owner() {
      if (taken != nullptr && taken->deleter != nullptr) taken->deleter(taken);
    }
    Managed* taken = nullptr;
  };
  const auto owner = std::make_shared<Owner>();
  Buffer buffer = borrow_tensor(managed->dl_tensor, copy, owner);
  owner->taken = managed;
  return buffer;
}

template <class Managed>
Managed* share(const Buffer& buffer) {
  const Device device = buffer.device();
  if (!dtypes::info(buffer.dtype()).dlpack)
    throw Error(ErrorKind::unsupported, fmt::format("DLPack has no type for {}", buffer.dtype()));
  const auto device_type =
      static_cast<DLDeviceType>(dlpack_device_type(device, buffer.memory_space()));
  if (device_type == kDLVulkan) {
    throw Error(ErrorKind::unsupported,
                fmt::format("no other library can use the memory of {}; move the array with "
                            "to(\"cpu\")",
                            device));
  }
  struct Export {
    Managed managed;
    Buffer buffer;
    std::vector<std::int64_t> shape, strides;
  };
  auto held = std::make_unique<Export>();
  held->buffer = buffer;
  for (const Dim size : buffer.shape()) held->shape.push_back(size.value());
  held->strides = row_major(buffer.shape());
  device.synchronize();
  void* data = buffer.memory_space() == MemorySpace::gpu
                   // NOLINTNEXTLINE(performance-no-int-to-ptr): only the device follows it.
                   ? reinterpret_cast<void*>(buffer.memory()->address)
                   : buffer.data();
  // Host memory is on no particular GPU.
  const int device_id = buffer.memory_space() == MemorySpace::pinned ? 0 : device.index();
  held->managed.dl_tensor = {.data = data,
                             .device = {device_type, device_type == kDLCPU ? 0 : device_id},
                             .ndim = static_cast<std::int32_t>(held->shape.size()),
                             .dtype = dlpack_type(buffer.dtype()),
                             .shape = held->shape.data(),
                             .strides = held->strides.data(),
                             .byte_offset = 0};
  held->managed.manager_ctx = held.get();
  held->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &held.release()->managed;
}

void check_not_null(const void* tensor) {
  if (tensor == nullptr) throw Error(ErrorKind::invalid_argument, "the DLPack tensor is null");
}

} // namespace

Buffer borrow(Spec spec, const void* data, std::span<const std::int64_t> strides, Copy copy,
              std::shared_ptr<const void> owner) {
  const bool dense = is_row_major(spec, strides);
  const bool aligned = reinterpret_cast<std::uintptr_t>(data) % alignment_of(spec.dtype) == 0;
  if (data == nullptr || (dense && (copy == Copy::never || (copy == Copy::if_needed && aligned))))
    return Buffer::borrow(std::move(spec), data, std::move(owner));
  if (dense) return Buffer::copy_of(std::move(spec), data);
  if (copy == Copy::never) fail_strides(spec, strides, "allow a copy with top::Copy::if_needed");
  return gather(spec, static_cast<const std::byte*>(data), strides);
}

Buffer detail::borrow_elements(DType dtype, const void* data, std::size_t count, Shape shape) {
  Spec spec{dtype, std::move(shape)};
  if (byte_size(spec) != count * itemsize(dtype))
    throw Error(ErrorKind::shape_mismatch, fmt::format("{} elements are no {}", count, spec));
  return Buffer::borrow(std::move(spec), data, nullptr);
}

int dlpack_device_type(Device device, MemorySpace space) {
  if (space == MemorySpace::main) return kDLCPU;
  const bool pinned = space == MemorySpace::pinned;
  switch (space == MemorySpace::remote ? Backend::remote : device.backend()) {
  case Backend::cuda:
    if (space == MemorySpace::managed) return kDLCUDAManaged;
    return pinned ? kDLCUDAHost : kDLCUDA;
  case Backend::rocm: return pinned ? kDLROCMHost : kDLROCM;
  case Backend::vulkan: return space == MemorySpace::gpu ? kDLVulkan : kDLCPU;
  default:
    throw Error(ErrorKind::unsupported,
                fmt::format("DLPack has no device type for {} memory on {}", space, device));
  }
}

Buffer from_dlpack(DLManagedTensor* tensor, Copy copy) {
  check_not_null(tensor);
  return take_over(tensor, copy);
}

Buffer from_dlpack(DLManagedTensorVersioned* tensor, Copy copy) {
  check_not_null(tensor);
  if (tensor->version.major != dlpack_major) {
    throw Error(ErrorKind::unsupported,
                fmt::format("the tensor is of DLPack {}.{}, and Top reads {}",
                            tensor->version.major, tensor->version.minor, dlpack_major));
  }
  return take_over(tensor, copy);
}

DLManagedTensor* to_dlpack(const Buffer& buffer) { return share<DLManagedTensor>(buffer); }

DLManagedTensorVersioned* to_dlpack_versioned(const Buffer& buffer) {
  auto* tensor = share<DLManagedTensorVersioned>(buffer);
  tensor->version = {dlpack_major, dlpack_minor};
  tensor->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  return tensor;
}

} // namespace top

#include "src/block.h"
#include "src/buffer_access.h"
#include "src/small_memory.h"

#include <top/blocks.h>
#include <top/buffer.h>
#include <top/error.h>
#include <top/format.h>
#include <top/runtime/abi.h>
#include <top/runtime/driver.h>

#include <cstring>
#include <new>

namespace top {
namespace {

/// Arrays up to this size share one allocation with their handle's bookkeeping.
constexpr std::size_t max_inline_bytes = 8192;

/// Allocates room for elements behind the object, and tells where that is.
template <class T>
struct TrailingAllocator {
  using value_type = T;

  TrailingAllocator(std::size_t bytes, std::byte** elements) : bytes(bytes), elements(elements) {}
  template <class U>
  explicit TrailingAllocator(const TrailingAllocator<U>& other)
      : bytes(other.bytes), elements(other.elements) {}

  T* allocate(std::size_t count) {
    // Padding by hand is several times faster than an aligned allocation.
    std::size_t room = bytes + abi::alignment;
    auto* start = static_cast<T*>(allocate_small(total_bytes(count)));
    void* behind = start + count;
    *elements = static_cast<std::byte*>(std::align(abi::alignment, bytes, behind, room));
    return start;
  }
  void deallocate(T* start, std::size_t count) { free_small(start, total_bytes(count)); }
  std::size_t total_bytes(std::size_t count) const {
    return count * sizeof(T) + bytes + abi::alignment;
  }
  bool operator==(const TrailingAllocator& /*other*/) const { return true; }

  std::size_t bytes;
  std::byte** elements;
};

[[noreturn]] void fail_spec(ErrorKind kind, const Spec& spec, std::string_view reason) {
  throw Error(kind, fmt::format("cannot make an array of {}: {}", to_string(spec), reason));
}

[[noreturn]] void fail_null() { throw Error(ErrorKind::invalid_argument, "the buffer is null"); }

void check_space(Device device, MemorySpace space) {
  const MemorySpace own = device.memory_space();
  const bool shared = space == MemorySpace::pinned || space == MemorySpace::managed;
  if (space == own || (shared && own == MemorySpace::gpu)) return;
  throw Error(ErrorKind::invalid_argument,
              fmt::format("{} has no {} memory{}", device, space,
                          shared ? "; name the GPU that it is for" : ""));
}

} // namespace

std::size_t byte_size(const Spec& spec) {
  if (is_quantized(spec.dtype)) return byte_size(as_bytes(spec));
  auto bytes = static_cast<std::int64_t>(itemsize(spec.dtype));
  bool overflow = false;
  bool empty = false;
  for (const Dim size : spec.shape) {
    if (!size.is_static()) fail_spec(ErrorKind::invalid_argument, spec, "a size is symbolic");
    if (size.constant() < 0) fail_spec(ErrorKind::invalid_argument, spec, "a size is negative");
    overflow |= __builtin_mul_overflow(bytes, size.constant(), &bytes);
    empty |= size.constant() == 0;
  }
  if (overflow && !empty) fail_spec(ErrorKind::out_of_memory, spec, "its size overflows 64 bits");
  return bytes;
}

struct Buffer::Storage {
  Storage(Spec&& spec, std::size_t bytes) : spec(std::move(spec)), bytes(bytes) {}

  /// Inlined, since for a scalar the calls and the moves of `spec` would be most of the work.
  [[gnu::always_inline]] static Buffer allocate(Spec&& spec) {
    const std::size_t bytes = spec.shape.empty() && !is_quantized(spec.dtype)
                                  ? itemsize(spec.dtype)
                                  : top::byte_size(spec);
    if (bytes > max_inline_bytes) return allocate_block(std::move(spec), bytes);
    std::byte* elements = nullptr;
    auto storage = std::allocate_shared<Storage>(TrailingAllocator<Storage>(bytes, &elements),
                                                 std::move(spec), bytes);
    storage->data = elements;
    return handle(std::move(storage));
  }

  [[gnu::noinline]] static Buffer allocate_block(Spec&& spec, std::size_t bytes) {
    auto storage = std::make_shared<Storage>(std::move(spec), bytes);
    try {
      storage->block = Block(bytes);
    } catch (const Error& error) {
      fail_spec(error.kind(), storage->spec, error.message());
    }
    storage->data = storage->block.data();
    return handle(std::move(storage));
  }

  static Buffer handle(std::shared_ptr<Storage>&& storage) {
    Buffer buffer;
    buffer.storage_ = std::move(storage);
    return buffer;
  }

  /// The state that only views, borrowed arrays and arrays outside main memory need.
  struct Extra {
    std::shared_ptr<const void> owner;
    Buffer base; ///< Of a view.
    bool borrowed = false;
    Device device;
    MemorySpace space = MemorySpace::main;
    std::shared_ptr<driver::Memory> memory;
  };
  struct Extended;
  static Buffer extended(Spec&& spec, std::byte* data, Extra&& extra);
  static const Extra& extra_of(const Buffer& buffer) {
    static const auto* const none = new Extra;
    if (!buffer) fail_null();
    return buffer.storage_->extra != nullptr ? *buffer.storage_->extra : *none;
  }

  Spec spec;
  std::size_t bytes;
  std::byte* data = nullptr;
  Block block;
  const Extra* extra = nullptr;
};

struct Buffer::Storage::Extended : Storage {
  using Storage::Storage;
  Extra own;
};

Buffer Buffer::Storage::extended(Spec&& spec, std::byte* data, Extra&& extra) {
  const std::size_t bytes = top::byte_size(spec);
  auto storage = std::make_shared<Extended>(std::move(spec), bytes);
  storage->data = data;
  storage->own = std::move(extra);
  storage->extra = &storage->own;
  return handle(std::move(storage));
}

Buffer Buffer::allocate(Spec spec) { return Storage::allocate(std::move(spec)); }

Buffer Buffer::zeros(Spec spec) {
  Buffer buffer = allocate(std::move(spec));
  std::memset(buffer.data(), 0, buffer.byte_size());
  return buffer;
}

Buffer Buffer::copy_of(Spec spec, const void* data) {
  Buffer buffer = Storage::allocate(std::move(spec));
  if (buffer.byte_size() != 0) std::memcpy(buffer.data(), data, buffer.byte_size());
  return buffer;
}

Buffer Buffer::borrow(Spec spec, const void* data, std::shared_ptr<const void> owner) {
  const std::size_t bytes = top::byte_size(spec);
  if (bytes == 0) return allocate(std::move(spec));
  if (data == nullptr) fail_spec(ErrorKind::invalid_argument, spec, "its data is null");
  if (reinterpret_cast<std::uintptr_t>(data) % alignment_of(spec.dtype) != 0)
    fail_spec(ErrorKind::invalid_argument, spec, "its data is not aligned for the dtype");
  return Storage::extended(std::move(spec), static_cast<std::byte*>(const_cast<void*>(data)),
                           {.owner = std::move(owner), .borrowed = true});
}

Buffer Buffer::allocate(Spec spec, Device device, MemorySpace space) {
  check_space(device, space);
  if (space == MemorySpace::main) return allocate(std::move(spec));
  top::byte_size(spec);
  std::shared_ptr<driver::Memory> memory = device.driver().allocate(spec, space);
  return adopt(std::move(spec), device, space, std::move(memory));
}

Buffer Buffer::adopt(Spec spec, Device device, MemorySpace space,
                     std::shared_ptr<driver::Memory> memory) {
  return Storage::extended(std::move(spec), nullptr,
                           {.device = device, .space = space, .memory = std::move(memory)});
}

Buffer Buffer::view(Spec spec) const {
  if (spec == this->spec()) return *this;
  if (top::byte_size(spec) > byte_size())
    fail_spec(ErrorKind::shape_mismatch, spec, fmt::format("{} is smaller", this->spec()));
  if (reinterpret_cast<std::uintptr_t>(storage_->data) % alignment_of(spec.dtype) != 0)
    fail_spec(ErrorKind::invalid_argument, spec, "its data is not aligned for the dtype");
  Storage::Extra extra = Storage::extra_of(*this);
  if (!extra.base) extra.base = *this;
  return Storage::extended(std::move(spec), storage_->data, std::move(extra));
}

bool Buffer::is_unique() const {
  const Storage::Extra& extra = Storage::extra_of(*this);
  if (storage_.use_count() != 1 || extra.borrowed) return false;
  // `use_count` is a relaxed load. Copying and dropping the pointer is an acquire, which orders
  // other threads' last reads of the elements before our writes.
  std::shared_ptr(storage_).reset();
  return !extra.base || extra.base.is_unique();
}

Device Buffer::device() const { return Storage::extra_of(*this).device; }

MemorySpace Buffer::memory_space() const { return Storage::extra_of(*this).space; }

const std::shared_ptr<driver::Memory>& Buffer::memory() const {
  return Storage::extra_of(*this).memory;
}

namespace {
/// Of the arrays in main memory, only a distributed one has a `driver::Memory`.
void check_whole(const Buffer& buffer) {
  if (!buffer.memory() || buffer.memory_space() != MemorySpace::main) return;
  throw Error(
      ErrorKind::cross_memory_space,
      fmt::format("{} is distributed over the replicas; have them all call top::collect on it",
                  buffer.spec()));
}
} // namespace

Buffer Buffer::to(Device device) const { return to(device, device.memory_space()); }

Buffer Buffer::to(Device device, MemorySpace space) const {
  check_space(device, space);
  check_whole(*this);
  if (space == memory_space() && (space == MemorySpace::main || device == this->device()))
    return *this;
  if (memory() && space != MemorySpace::main) return to({}).to(device, space);
  Buffer moved = allocate(spec(), device, space);
  if (memory())
    this->device().driver().download(moved.data(), *memory(), byte_size());
  else
    device.driver().upload(*moved.memory(), data(), byte_size());
  return moved;
}

const Spec& Buffer::spec() const {
  if (!storage_) fail_null();
  return storage_->spec;
}

std::int64_t Buffer::size() const {
  return static_cast<std::int64_t>(byte_size() / itemsize(dtype())) * block_size(dtype());
}

std::size_t Buffer::byte_size() const {
  if (!storage_) fail_null();
  return storage_->bytes;
}

std::byte* Buffer::data() const {
  if (!storage_) fail_null();
  if (storage_->extra == nullptr || !storage_->extra->memory) return storage_->data;
  check_whole(*this);
  if (memory()->host == nullptr) {
    throw Error(ErrorKind::cross_memory_space,
                fmt::format("{} is in {} memory on {}, not in main memory; move it with "
                            "to(\"cpu\")",
                            spec(), memory_space(), device()));
  }
  device().synchronize();
  return memory()->host;
}

std::byte* Buffer::data_as(std::optional<DType> wanted, std::size_t bytes) const {
  const DType own = dtype();
  if (wanted ? *wanted == own || (dtypes::is_narrow(own) && *wanted == (is_half(own) ? u16 : u8))
             : bytes == itemsize(own) && !is_quantized(own))
    return data();
  throw Error(ErrorKind::dtype_mismatch,
              fmt::format("elements: cannot read {} as {}; {}", spec(),
                          wanted ? std::string(to_string(*wanted))
                                 : fmt::format("a type of size {}", bytes),
                          is_quantized(own) ? "dequantize it, or take a view of its bytes"
                                            : "name the dtype's own type, or convert the array"));
}

namespace detail {

Buffer BufferAccess::borrow(Spec spec, Device device, MemorySpace space,
                            std::shared_ptr<driver::Memory> memory) {
  return Buffer::Storage::extended(
      std::move(spec), nullptr,
      {.borrowed = true, .device = device, .space = space, .memory = std::move(memory)});
}

Buffer BufferAccess::blank(Spec spec) {
  return Buffer::Storage::extended(std::move(spec), nullptr, {.borrowed = true});
}

void BufferAccess::point(const Buffer& blank, void* data) {
  const_cast<Buffer::Storage&>(*blank.storage_).data = static_cast<std::byte*>(data);
}

void BufferAccess::resize(const Buffer& blank, std::size_t axis, std::int64_t size) {
  auto& storage = const_cast<Buffer::Storage&>(*blank.storage_);
  storage.spec.shape[axis] = size;
  storage.bytes = byte_size(storage.spec);
}

} // namespace detail

} // namespace top

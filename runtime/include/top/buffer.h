/// @file
/// `Buffer`, the array that compiled modules take and return.
#pragma once

#include <top/device.h>
#include <top/spec.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace top {

namespace driver {
class Memory;
}
namespace detail {
struct BufferAccess;
}

/// The bytes that an array takes. Throws if a size is symbolic or negative, or if they overflow.
std::size_t byte_size(const Spec& spec);

/// A shared handle to a dense row-major array. Whoever allocates one fills it
/// before sharing it; after that nobody writes to it.
class Buffer {
public:
  /// A null buffer, which has no spec and no memory.
  Buffer() = default;
  /// Uninitialised memory on a 64-byte boundary. Throws if `spec` is symbolic or too large.
  static Buffer allocate(Spec spec);
  /// As `allocate`, with every byte 0.
  static Buffer zeros(Spec spec);
  /// A copy, in main memory, of the `byte_size(spec)` bytes at `data`.
  static Buffer copy_of(Spec spec, const void* data);
  /// Uses `data`, aligned for its dtype, in place. `owner` keeps it alive.
  static Buffer borrow(Spec spec, const void* data, std::shared_ptr<const void> owner);
  /// Uninitialised memory that belongs to `device`.
  static Buffer allocate(Spec spec, Device device, MemorySpace space);
  /// Wraps what a driver allocated.
  static Buffer adopt(Spec spec, Device device, MemorySpace space,
                      std::shared_ptr<driver::Memory> memory);

  /// False for a null buffer.
  explicit operator bool() const { return storage_ != nullptr; }
  /// The dtype and the shape, whose sizes are all numbers. Throws for a null buffer. @{
  [[nodiscard]] const Spec& spec() const;
  [[nodiscard]] DType dtype() const { return spec().dtype; }
  [[nodiscard]] const Shape& shape() const { return spec().shape; }
  /// @}
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const;
  /// The bytes that the elements take.
  [[nodiscard]] std::size_t byte_size() const;
  /// The device that owns the memory: `cpu:0` for main memory.
  [[nodiscard]] Device device() const;
  /// Which of that device's memories holds the elements.
  [[nodiscard]] MemorySpace memory_space() const;
  /// The same elements in the device's own memory, or in `space`. No copy if they are there. @{
  [[nodiscard]] Buffer to(Device device) const;
  [[nodiscard]] Buffer to(Device device, MemorySpace space) const;
  /// @}
  /// The same memory as an array of another spec, which takes no more bytes.
  [[nodiscard]] Buffer view(Spec spec) const;
  /// Whether this handle is the only way to reach its memory.
  [[nodiscard]] bool is_unique() const;
  /// The driver's allocation, or null in main memory.
  [[nodiscard]] const std::shared_ptr<driver::Memory>& memory() const;
  /// The address of the first element. Throws unless this process can read the memory.
  [[nodiscard]] std::byte* data() const;
  /// The elements as `T`. Throws unless that is the dtype's C++ type. A half is a `uint16_t` of its
  /// bits and a narrower number a `uint8_t`, or a type of your own of that size. To read any other
  /// bits, take a `view` first.
  template <class T>
  [[nodiscard]] std::span<T> elements() const {
    using Plain = std::remove_cv_t<T>;
    std::optional<DType> wanted;
    // Whether a `char` has a sign depends on the machine, so it stands for any byte.
    if constexpr (Element<Plain> && !std::same_as<Plain, char>) wanted = dtype_of<Plain>;
    return {reinterpret_cast<T*>(data_as(wanted, sizeof(T))), static_cast<std::size_t>(size())};
  }

private:
  friend struct detail::BufferAccess;
  struct Storage;
  [[nodiscard]] std::byte* data_as(std::optional<DType> wanted, std::size_t bytes) const;

  std::shared_ptr<const Storage> storage_;
};

/// The elements in nested brackets, as NumPy prints them, with the middle of long axes left out.
std::string to_string(const Buffer& buffer);

} // namespace top

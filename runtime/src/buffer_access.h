// What only the runtime may do to a buffer.
#pragma once

#include <top/buffer.h>

namespace top::detail {

struct BufferAccess {
  /// As `Buffer::adopt`, for memory that someone else owns and so is never overwritten.
  static Buffer borrow(Spec spec, Device device, MemorySpace space,
                       std::shared_ptr<driver::Memory> memory);
  /// A blank buffer, which has a spec but no memory until `point` is called.
  static Buffer blank(Spec spec);
  /// Moves a blank buffer to `data`, and allocates nothing.
  static void point(const Buffer& blank, void* data);
  /// Gives a blank buffer other sizes of the same rank, and allocates nothing.
  static void resize(const Buffer& blank, std::size_t axis, std::int64_t size);
};

} // namespace top::detail

#pragma once

#include "client.h"
#include "event.h"

#include <top/buffer.h>

#include <llvm/ADT/SmallVector.h>

namespace top::pjrt {

/// How long the plug-in itself may wait for a program. Only JAX's own waits end on Ctrl-C.
inline constexpr std::chrono::milliseconds longest_wait{200};

/// An array's type, as PJRT states it.
struct ArrayType {
  explicit ArrayType(const Spec& spec);
  [[nodiscard]] Spec spec() const;

  PJRT_Buffer_Type element;
  llvm::SmallVector<std::int64_t, 4> sizes;
};

/// An array that may still be in the making. Work that is to read it shares it with its buffer, so
/// that JAX can delete or donate the buffer meanwhile.
class Value {
public:
  explicit Value(Buffer array, bool is_borrowed = false)
      : is_borrowed(is_borrowed), array_(std::move(array)) {}
  /// The work behind `made` must `set` the array before it succeeds.
  explicit Value(Event made) : made(std::move(made)) {}

  void set(Buffer array);
  /// Waits for the array, and throws if making it failed. If this was the last hold on the value,
  /// the array can be updated in place.
  static Buffer take(std::shared_ptr<Value> value);
  /// Where in main memory the elements are, or will be.
  std::byte* address(const ArrayType& type);

  Event made;
  /// Its memory is that of an array of the caller's, who is trusted not to change it.
  bool is_borrowed = false;

private:
  std::mutex mutex_;
  Buffer array_;
};

} // namespace top::pjrt

struct PJRT_Buffer {
  using Value = top::pjrt::Value;

  PJRT_Buffer(PJRT_Device* device, top::pjrt::ArrayType type, std::shared_ptr<Value> value)
      : device(device), type(std::move(type)), value_(std::move(value)) {}

  /// Throws if the buffer has been deleted or donated.
  std::shared_ptr<Value> value();
  void drop();
  bool is_dropped();
  /// While anyone outside has the array's address, it is neither freed nor overwritten.
  void pin();
  void unpin();

  PJRT_Device* device;
  top::pjrt::ArrayType type;

private:
  std::mutex mutex_;
  std::shared_ptr<Value> value_;
  std::vector<std::shared_ptr<Value>> pins_;
};

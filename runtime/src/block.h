#pragma once

#include <cstddef>
#include <utility>

namespace top {

/// Uninitialised memory on a 64-byte boundary. Freed blocks go to a bounded cache, so that a
/// program that is called again finds its pages mapped already.
class Block {
public:
  Block() = default;
  /// Throws if the blocks in use would exceed the machine's memory.
  explicit Block(std::size_t bytes);
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block&& other) noexcept {
    Block(std::move(other)).swap(*this);
    return *this;
  }
  ~Block() {
    if (data_ != nullptr) release();
  }

  [[nodiscard]] std::byte* data() const { return data_; }
  /// At least what was asked for.
  [[nodiscard]] std::size_t size() const { return size_; }

private:
  void swap(Block& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }
  void release() noexcept;

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

} // namespace top

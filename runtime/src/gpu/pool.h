#pragma once

#include "src/gpu/queue.h"

#include <map>
#include <mutex>
#include <optional>
#include <set>

namespace top::gpu {

/// Cuts blocks from the segments that a driver gave out. The choice depends only on which blocks
/// are in use, so a repeated call gets the same addresses and its recording can be replayed.
class Pool {
public:
  static constexpr std::size_t alignment = 256;

  /// The size of the segment to add when there is no room for `bytes`.
  static std::size_t segment_bytes(std::size_t bytes);

  /// `bytes` is a multiple of the alignment.
  std::optional<Region> take(std::size_t bytes);
  /// Adds a segment, and takes its first `bytes`.
  Region add(const Region& segment, std::size_t bytes);
  void give_back(Address block) noexcept;
  /// Removes the segments that are wholly free.
  std::vector<Region> remove_idle();

  [[nodiscard]] std::size_t reserved_bytes() const;
  [[nodiscard]] std::size_t free_bytes() const;

private:
  struct Block {
    std::size_t bytes;
    Region segment;
    bool free;
  };
  using Blocks = std::map<Address, Block>;

  Region cut(Blocks::iterator block, std::size_t bytes);

  mutable std::mutex mutex_;
  Blocks blocks_;
  std::set<std::pair<std::size_t, Address>> free_;
  std::size_t reserved_bytes_ = 0, used_bytes_ = 0;
};

} // namespace top::gpu

#include "src/gpu/pool.h"

#include <algorithm>

namespace top::gpu {
namespace {

constexpr std::size_t page_bytes = 2 << 20;
constexpr std::size_t shared_segment_bytes = 16 << 20;

} // namespace

std::size_t Pool::segment_bytes(std::size_t bytes) {
  return std::max((bytes + page_bytes - 1) / page_bytes * page_bytes, shared_segment_bytes);
}

std::optional<Region> Pool::take(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (auto fit = free_.lower_bound({bytes, 0}); fit != free_.end(); ++fit) {
    const auto block = blocks_.find(fit->second);
    // A small array that lives long would keep a large segment from going back to the driver.
    if (block->second.segment.bytes > shared_segment_bytes &&
        block->second.segment.bytes / 4 > bytes)
      continue;
    free_.erase(fit);
    return cut(block, bytes);
  }
  return std::nullopt;
}

Region Pool::add(const Region& segment, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  reserved_bytes_ += segment.bytes;
  return cut(blocks_.emplace(segment.address, Block{segment.bytes, segment, true}).first, bytes);
}

Region Pool::cut(Blocks::iterator block, std::size_t bytes) {
  auto& [address, taken] = *block;
  const Region& segment = taken.segment;
  if (const std::size_t rest = taken.bytes - bytes; rest != 0) {
    blocks_.emplace_hint(std::next(block), address + bytes, Block{rest, segment, true});
    free_.emplace(rest, address + bytes);
  }
  taken.bytes = bytes;
  taken.free = false;
  used_bytes_ += bytes;
  return {address, segment.host != nullptr ? segment.host + (address - segment.address) : nullptr,
          bytes};
}

void Pool::give_back(Address block) noexcept {
  const std::scoped_lock lock(mutex_);
  auto freed = blocks_.find(block);
  used_bytes_ -= freed->second.bytes;
  freed->second.free = true;
  const Address segment = freed->second.segment.address;
  if (const auto next = std::next(freed);
      next != blocks_.end() && next->second.free && next->second.segment.address == segment) {
    free_.erase({next->second.bytes, next->first});
    freed->second.bytes += next->second.bytes;
    blocks_.erase(next);
  }
  if (block != segment && std::prev(freed)->second.free) {
    const auto previous = std::prev(freed);
    free_.erase({previous->second.bytes, previous->first});
    previous->second.bytes += freed->second.bytes;
    blocks_.erase(freed);
    freed = previous;
  }
  free_.emplace(freed->second.bytes, freed->first);
}

std::vector<Region> Pool::remove_idle() {
  const std::scoped_lock lock(mutex_);
  std::vector<Region> idle;
  for (auto fit = free_.begin(); fit != free_.end();) {
    const auto block = blocks_.find(fit->second);
    if (block->second.bytes != block->second.segment.bytes) {
      ++fit;
      continue;
    }
    idle.push_back(block->second.segment);
    reserved_bytes_ -= block->second.bytes;
    blocks_.erase(block);
    fit = free_.erase(fit);
  }
  return idle;
}

std::size_t Pool::reserved_bytes() const {
  const std::scoped_lock lock(mutex_);
  return reserved_bytes_;
}

std::size_t Pool::free_bytes() const {
  const std::scoped_lock lock(mutex_);
  return reserved_bytes_ - used_bytes_;
}

} // namespace top::gpu

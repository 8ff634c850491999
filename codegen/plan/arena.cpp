#include "plan/memory.h"

#include <top/runtime/abi.h>

#include <map>
#include <set>

namespace top::codegen {
namespace {

/// Best fit, with neighbouring gaps joined.
class StaticHeap {
public:
  int64_t take(int64_t bytes) {
    auto best = bySize_.lower_bound({bytes, 0});
    if (best != bySize_.end()) {
      const auto [size, offset] = *best;
      remove(offset);
      if (size > bytes) insert(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      offset = gaps_.rbegin()->first;
      remove(offset);
    }
    size_ = (Dim(offset) + bytes).value();
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    if (gaps_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (auto next = gaps_.lower_bound(offset); next != gaps_.begin()) {
      const auto [before, size] = *std::prev(next);
      if (before + size == offset) {
        bytes += remove(before);
        offset = before;
      }
    }
    insert(offset, bytes);
  }

  [[nodiscard]] int64_t size() const { return size_; }

private:
  void insert(int64_t offset, int64_t bytes) {
    gaps_[offset] = bytes;
    bySize_.emplace(bytes, offset);
  }
  int64_t remove(int64_t offset) {
    const int64_t bytes = gaps_.extract(offset).mapped();
    bySize_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> gaps_;
  std::set<std::pair<int64_t, int64_t>> bySize_;
  int64_t size_ = 0;
};

} // namespace

Dim layOutArena(std::deque<Slot>& slots) {
  std::vector<Slot*> order;
  for (Slot& slot : slots)
    if (slot.kind == Slot::Kind::arena && slot.merged == nullptr && slot.bytes != 0)
      order.push_back(&slot);
  llvm::stable_sort(order, [](Slot* a, Slot* b) { return a->begin < b->begin; });

  StaticHeap heap;
  // Symbolic sizes cannot be compared, so such a slot reuses only one of the same size.
  std::unordered_map<Dim, std::vector<Dim>> freeBySize;
  Dim symbolicBytes;
  const auto sizeOf = [](Slot* slot) { return roundUp(slot->bytes, abi::alignment); };
  std::multimap<int64_t, Slot*> live;
  for (Slot* slot : order) {
    while (!live.empty() && live.begin()->first < slot->begin) {
      Slot* dead = live.extract(live.begin()).mapped();
      if (dead->bytes.is_static())
        heap.release(dead->offset.value(), sizeOf(dead).value());
      else
        freeBySize[dead->bytes].push_back(dead->offset);
    }
    live.emplace(slot->end, slot);
    if (slot->bytes.is_static()) {
      slot->offset = heap.take(sizeOf(slot).value());
    } else if (std::vector<Dim>& free = freeBySize[slot->bytes]; !free.empty()) {
      slot->offset = free.back();
      free.pop_back();
    } else {
      slot->offset = std::exchange(symbolicBytes, symbolicBytes + sizeOf(slot));
    }
  }
  for (Slot* slot : order)
    if (!slot->bytes.is_static()) slot->offset += heap.size();
  return symbolicBytes + heap.size();
}

} // namespace top::codegen

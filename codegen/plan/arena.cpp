#include "plan/memory.h"

#include <top/ir/sizes.h>

#include <cmath>
#include <map>
#include <numeric>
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

  /// What `size` would be after `take`, at most.
  [[nodiscard]] double sizeWith(int64_t bytes) const {
    const bool fits = bySize_.lower_bound({bytes, 0}) != bySize_.end();
    return static_cast<double>(size_) + static_cast<double>(fits ? 0 : bytes);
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

/// A number of bytes as a multiple of a unit. Symbolic sizes can be compared only if they have the
/// same unit, so each unit has a heap of its own.
struct Request {
  Dim unit;
  int64_t count = 0;

  Request(Dim bytes, int64_t alignment) : count(bytes.constant()) {
    for (const Dim::Term& term : bytes.terms()) count = std::gcd(count, term.coefficient);
    count = std::max<int64_t>(std::abs(count), 1);
    unit = bytes / count;
    // Every offset must be aligned. Rounding up the larger of the two wastes less.
    const int64_t largeCount = 8 * alignment;
    if (bytes.is_static() || count >= largeCount || count % alignment == 0)
      count = roundUp(count, alignment).value();
    else
      unit = roundUp(unit, alignment);
  }
};

} // namespace

void lodgeInResults(std::deque<Slot>& slots, const Machine& machine) {
  // A result is aligned only for its own dtype, and ARMv7 cannot load a float from just anywhere.
  if (machine.is32Bit) return;
  struct Host {
    Slot* result;
    llvm::SmallVector<const Slot*, 2> guests;
  };
  const auto isLarge = [&](const Slot& slot) {
    return slot.bytes.is_static() && slot.bytes >= machine.l1Bytes;
  };
  std::multimap<int64_t, Host> hosts;
  std::vector<Slot*> guests;
  for (Slot& slot : slots) {
    if (slot.merged != nullptr || !isLarge(slot)) continue;
    if (slot.kind == Slot::Kind::result) hosts.emplace(slot.bytes.value(), Host{&slot});
    if (slot.kind == Slot::Kind::arena) guests.push_back(&slot);
  }
  // Those that hold the most memory for the longest are the likeliest to be in use at the peak.
  const auto area = [](const Slot* slot) {
    return estimate(slot->bytes) * estimate(slot->end - slot->begin + 1);
  };
  llvm::stable_sort(guests, [&](const Slot* a, const Slot* b) { return area(a) > area(b); });
  constexpr int mostTried = 128;
  for (Slot* guest : guests) {
    int tried = 0;
    for (auto each = hosts.lower_bound(guest->bytes.value());
         each != hosts.end() && tried++ < mostTried; ++each) {
      Host& host = each->second;
      if (guest->end >= host.result->begin || llvm::any_of(host.guests, [&](const Slot* other) {
            return other->begin <= guest->end && guest->begin <= other->end;
          }))
        continue;
      host.guests.push_back(guest);
      guest->merged = host.result;
      break;
    }
  }
}

void layOutArena(MemoryPlan& plan, const ir::DataSizes& fromData, const Machine& machine) {
  const double mostBytes = machine.gpu ? estimate(machine.bankBytes) : HUGE_VAL;
  std::vector<Slot*> order;
  for (Slot& slot : plan.slots)
    if (slot.kind == Slot::Kind::arena && slot.merged == nullptr && slot.bytes != 0)
      order.push_back(&slot);
  llvm::stable_sort(order, [](Slot* a, Slot* b) { return a->begin < b->begin; });

  struct Placed {
    size_t heap;
    int64_t offset, count;
  };
  Shape units{1};
  std::vector<StaticHeap> heaps(1);
  std::vector<Placed> placed;
  std::multimap<int64_t, Placed> live;
  for (Slot* slot : order) {
    while (!live.empty() && live.begin()->first < slot->begin) {
      const Placed dead = live.extract(live.begin()).mapped();
      heaps[dead.heap].release(dead.offset, dead.count);
    }
    const Request request(fromData.bound(slot->bytes), machine.alignment);
    const auto hasRoom = [&](size_t heap) {
      const double size = heaps[heap].sizeWith(request.count);
      return units[heap] == request.unit &&
             (heaps[heap].size() == 0 || size == estimate(heaps[heap].size()) ||
              size * estimate(request.unit) <= mostBytes);
    };
    size_t heap = 0;
    while (heap < units.size() && !hasRoom(heap)) ++heap;
    if (heap == units.size()) {
      units.push_back(request.unit);
      heaps.emplace_back();
    }
    placed.push_back({heap, heaps[heap].take(request.count), request.count});
    live.emplace(slot->end, placed.back());
  }
  Shape starts{0};
  std::vector<Slot*> banks;
  for (auto [unit, heap] : llvm::zip_equal(units, heaps)) {
    const Dim start = starts.back(), bytes = unit * heap.size();
    const Dim taken = plan.banks.empty() ? start : plan.banks.back()->bytes;
    if (taken != 0 && estimate(taken + bytes) > mostBytes)
      plan.banks.push_back(
          &plan.slots.emplace_back(Slot{.kind = Slot::Kind::bound, .offset = start}));
    banks.push_back(plan.banks.empty() ? nullptr : plan.banks.back());
    if (banks.back() != nullptr) banks.back()->bytes += bytes;
    starts.push_back(start + bytes);
  }
  for (auto [slot, place] : llvm::zip_equal(order, placed)) {
    slot->offset = starts[place.heap] + units[place.heap] * place.offset;
    slot->bank = banks[place.heap];
  }
  plan.arenaBytes = starts.back();
}

} // namespace top::codegen

// Arrays whose elements are sets of columns. Such an array is an i32 buffer of the sets' numbers,
// so the interpreter can move its elements about. Number 0 is the empty set.
#pragma once

#include <top/buffer.h>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Allocator.h>

#include <algorithm>
#include <numeric>

namespace top::transforms {

class Sets {
public:
  using Ids = llvm::ArrayRef<int32_t>;

  /// Column i alone is set i + 1.
  explicit Sets(int32_t columns) : seenIn_(columns, -1) {
    intern({});
    for (int32_t column = 0; column < columns; ++column) intern(column);
  }

  /// Ascending.
  [[nodiscard]] Ids columnsOf(int32_t id) const { return sets_[id]; }

  int32_t everyColumn() {
    merged_.resize(seenIn_.size());
    std::iota(merged_.begin(), merged_.end(), 0);
    return intern(merged_);
  }

  int32_t unite(int32_t a, int32_t b) {
    if (a == b || a == 0 || b == 0) return a | b;
    const auto [known, isNew] = unions_.try_emplace(std::minmax(a, b));
    if (!isNew) return known->second;
    merged_.clear();
    std::ranges::set_union(sets_[a], sets_[b], std::back_inserter(merged_));
    return known->second = intern(merged_);
  }

  /// Unlike a chain of pairs, this keeps no partial unions.
  int32_t unite(Ids ids) {
    if (ids.size() <= 2) return ids.empty() ? 0 : unite(ids.front(), ids.back());
    ++round_;
    merged_.clear();
    setSeenIn_.resize(sets_.size(), -1);
    for (const int32_t id : ids) {
      if (std::exchange(setSeenIn_[id], round_) == round_) continue;
      for (const int32_t column : sets_[id])
        if (std::exchange(seenIn_[column], round_) != round_) merged_.push_back(column);
    }
    std::ranges::sort(merged_);
    return intern(merged_);
  }

private:
  int32_t intern(Ids columns) {
    if (const auto found = numbers_.find(columns); found != numbers_.end()) return found->second;
    const auto id = static_cast<int32_t>(sets_.size());
    numbers_[sets_.emplace_back(columns.copy(memory_))] = id;
    return id;
  }

  llvm::BumpPtrAllocator memory_;
  std::vector<Ids> sets_;
  llvm::DenseMap<Ids, int32_t> numbers_;
  llvm::DenseMap<std::pair<int32_t, int32_t>, int32_t> unions_;
  std::vector<int32_t> merged_;
  std::vector<int64_t> seenIn_, setSeenIn_;
  int64_t round_ = 0;
};

} // namespace top::transforms

#include "src/block.h"

#include "src/locks.h"
#include "src/machine.h"

#include <top/error.h>

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <sys/mman.h>
#include <vector>

namespace top {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t max_cached_blocks = 512;

/// Rounds up by at most an eighth, so that similar sizes share blocks.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max(std::bit_floor(bytes) / 8, cache_line);
  return (std::max<std::size_t>(bytes, 1) + step - 1) / step * step;
}

std::byte* obtain(std::size_t size) {
  if (size < huge_page) return static_cast<std::byte*>(std::aligned_alloc(cache_line, size));
  // Only aligned ranges get huge pages, so map more than is needed and trim it.
  void* mapped =
      mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page;
  std::byte* data = static_cast<std::byte*>(mapped) + lead;
  if (lead != 0) munmap(mapped, lead);
  munmap(data + size, huge_page - lead);
  madvise(data, size, MADV_HUGEPAGE);
  return data;
}

void give_back(std::byte* data, std::size_t size) {
  if (size < huge_page)
    std::free(data);
  else
    munmap(data, size);
}

[[noreturn]] void fail_allocation(std::size_t bytes, std::size_t in_use) {
  constexpr double gib = 1 << 30;
  throw Error(ErrorKind::out_of_memory,
              fmt::format("out of memory: cannot allocate {} bytes ({:.1f} GiB) with {:.1f} of "
                          "this machine's {:.1f} GiB in use",
                          bytes, static_cast<double>(bytes) / gib,
                          static_cast<double>(in_use) / gib,
                          static_cast<double>(usable_memory()) / gib));
}

class Cache {
public:
  static Cache& instance() {
    // Never destroyed: static objects may hold blocks.
    static auto* const cache = new Cache;
    return *cache;
  }

  std::byte* take(std::size_t size, std::size_t wanted) {
    const std::scoped_lock lock(mutex_of(Shared::blocks));
    // Linux overcommits: the mapping would succeed, and the process be killed when it uses the
    // pages.
    if (in_use_ + wanted > limit_) fail_allocation(wanted, in_use_);
    std::byte* data = reuse(size);
    if (data == nullptr) {
      trim(limit_ - std::min(limit_, in_use_ + size));
      data = obtain(size);
    }
    if (data == nullptr) {
      trim(0);
      data = obtain(size);
    }
    if (data == nullptr) fail_allocation(wanted, in_use_);
    in_use_ += size;
    return data;
  }

  void put(std::byte* data, std::size_t size) {
    const std::scoped_lock lock(mutex_of(Shared::blocks));
    in_use_ -= size;
    if (size > capacity_) {
      give_back(data, size);
      return;
    }
    trim(capacity_ - size);
    idle_.push_back({data, size});
    idle_bytes_ += size;
  }

private:
  struct Idle {
    std::byte* data;
    std::size_t size;
  };

  Cache() { idle_.reserve(max_cached_blocks); }

  /// Prefers the block freed last, which is the likeliest to be in the processor's caches.
  std::byte* reuse(std::size_t size) {
    const auto found = std::ranges::find(idle_.rbegin(), idle_.rend(), size, &Idle::size);
    if (found == idle_.rend()) return nullptr;
    std::byte* data = found->data;
    idle_.erase(std::next(found).base());
    idle_bytes_ -= size;
    return data;
  }

  /// Frees the oldest blocks until at most `bytes` are left, and there is room for one more.
  void trim(std::size_t bytes) {
    while (idle_bytes_ > bytes || idle_.size() == max_cached_blocks) {
      give_back(idle_.front().data, idle_.front().size);
      idle_bytes_ -= idle_.front().size;
      idle_.erase(idle_.begin());
    }
  }

  const std::size_t limit_ = usable_memory();
  const std::size_t capacity_ = std::min(limit_ / 4, std::size_t{2} << 30);
  std::vector<Idle> idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t in_use_ = 0;
};

} // namespace

Block::Block(std::size_t bytes) {
  if (bytes > usable_memory()) fail_allocation(bytes, 0);
  size_ = size_class(bytes);
  data_ = Cache::instance().take(size_, bytes);
}

void Block::release() noexcept { Cache::instance().put(data_, size_); }

} // namespace top

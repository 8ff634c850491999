#include "src/small_memory.h"

#include <array>
#include <new>
#include <utility>

namespace top {
namespace {

constexpr std::size_t size_step = 64;
constexpr std::size_t size_classes = 8;

// Reuse would hide a use after free from the sanitizer.
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t max_kept_per_class = 0;
#else
constexpr std::size_t max_kept_per_class = 32;
#endif

struct Piece {
  Piece* next;
};

struct FreeList {
  Piece* first = nullptr;
  std::size_t room = 0;
};

// The free lists have no destructor, so they need no initialisation guard and stay valid while the
// thread's other objects are destroyed. They accept memory only from the thread's first allocation
// until its exit. The default TLS model would call the dynamic linker at each use, which costs
// about as much as malloc.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<FreeList, size_classes> lists;

struct OpenLists {
  OpenLists() {
    for (FreeList& list : lists) list.room = max_kept_per_class;
  }
  ~OpenLists() {
    for (FreeList& list : lists) {
      list.room = 0;
      while (list.first != nullptr) ::operator delete(std::exchange(list.first, list.first->next));
    }
  }
};

std::size_t class_of(std::size_t bytes) { return (bytes - 1) / size_step; }

[[gnu::noinline]] void* allocate_fresh(std::size_t size_class) {
  // Reaching the definition of a destroyed thread-local object is undefined, so a flag skips it.
  thread_local bool opened = false;
  if (!std::exchange(opened, true)) {
    thread_local const OpenLists until_exit;
  }
  return ::operator new((size_class + 1) * size_step);
}

} // namespace

void* allocate_small(std::size_t bytes) {
  const std::size_t size_class = class_of(bytes);
  if (size_class >= size_classes) return ::operator new(bytes);
  FreeList& list = lists[size_class];
  if (list.first == nullptr) return allocate_fresh(size_class);
  ++list.room;
  return std::exchange(list.first, list.first->next);
}

void free_small(void* memory, std::size_t bytes) noexcept {
  const std::size_t size_class = class_of(bytes);
  if (size_class >= size_classes || lists[size_class].room == 0) return ::operator delete(memory);
  FreeList& list = lists[size_class];
  --list.room;
  list.first = new (memory) Piece{list.first};
}

} // namespace top

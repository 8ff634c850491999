#include "src/files/bytes.h"
#include "src/locks.h"

#include <top/runtime/mapping.h>

#include <map>
#include <sys/mman.h>
#include <unistd.h>

namespace top {
namespace {

/// The start of each, by its end. Never destroyed, since static arrays may hold mappings.
std::map<const char*, char*>& mappings() {
  static auto& all = *new std::map<const char*, char*>;
  return all;
}

void release(std::string_view bytes) {
  const std::scoped_lock lock(mutex_of(Shared::mappings));
  const auto around = mappings().upper_bound(bytes.data());
  if (around == mappings().end() || around->second > bytes.data()) return;
  const std::size_t offset = bytes.data() - around->second, in_page = offset % getpagesize();
  madvise(around->second + offset - in_page, bytes.size() + in_page, MADV_DONTNEED);
}

} // namespace

std::shared_ptr<void> map_file(int descriptor, std::size_t size, bool is_writable) {
  void* data = is_writable ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                           : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return nullptr;
  char* const start = static_cast<char*>(data);
  std::shared_ptr<void> mapping(data, [start, size](void*) {
    const std::scoped_lock lock(mutex_of(Shared::mappings));
    mappings().erase(start + size);
    munmap(start, size);
  });
  const std::scoped_lock lock(mutex_of(Shared::mappings));
  mappings().emplace(start + size, start);
  return mapping;
}

void release_pages(const Buffer& array) { release(bytes_of(array)); }

void pass_over(std::string_view bytes, const std::function<void(std::string_view)>& read) {
  constexpr std::size_t most = 8 << 20;
  for (std::size_t start = 0; start < bytes.size(); start += most) {
    read(bytes.substr(start, most));
    release(bytes.substr(start, most));
  }
}

} // namespace top

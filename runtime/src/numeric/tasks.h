#pragma once

#include "src/module/thread_pool.h"

namespace top {

/// Runs `work(index, scratch)` for each index below `count`. It must not throw. Within another
/// such loop, it runs on the calling thread.
template <class Work>
void for_each_task(std::int64_t count, int threads, const Work& work, std::byte* scratch = nullptr,
                   std::size_t scratch_stride = 0) {
  const abi::Task task = [](const void* closure, std::int64_t index, void* own) {
    (*static_cast<const Work*>(closure))(index, static_cast<std::byte*>(own));
  };
  run_parallel({task, &work, count, scratch, scratch_stride}, threads);
}

} // namespace top

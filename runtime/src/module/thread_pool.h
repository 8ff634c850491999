#pragma once

#include <top/runtime/abi.h>

#include <cstddef>
#include <cstdint>

namespace top {

struct ParallelLoop {
  abi::Task task = nullptr;
  const void* closure = nullptr;
  std::int64_t count = 0;
  /// Thread `t` uses `scratch + t * scratch_stride`. The caller is thread 0.
  std::byte* scratch = nullptr;
  std::size_t scratch_stride = 0;
};

/// Runs the loop on up to `threads` threads, or on the caller alone while another has the pool.
void run_parallel(const ParallelLoop& loop, int threads) noexcept;

} // namespace top

// The locks on the process's shared tables. `fork` takes them all, so that the child inherits none
// that is held by a thread that it does not have.
#pragma once

#include <cstdint>
#include <mutex>

namespace top {

/// Whoever holds the lock of one may take only those of later ones.
enum class Shared : std::uint8_t {
  host_functions,
  device_names,
  lapack_threads,
  fft_plans,
  sizes,
  blocks,
  mappings,
  count,
};

std::mutex& mutex_of(Shared table);

} // namespace top

// Memory for small arrays, for which malloc and free would cost more than the arithmetic. Each
// thread keeps a bounded number of freed pieces, and reuses them without a lock.
#pragma once

#include <cstddef>

namespace top {

/// As `operator new`, for `bytes` > 0.
[[nodiscard]] void* allocate_small(std::size_t bytes);
/// Takes the `bytes` that were asked for. Any thread may free what another has allocated.
void free_small(void* memory, std::size_t bytes) noexcept;

} // namespace top

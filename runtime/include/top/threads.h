/// @file
/// The size of the CPU's thread pool.
#pragma once

namespace top {

/// The most threads that one call uses, counting the caller. The default is the number of cores
/// that the process's affinity mask and CPU quota allow.
int thread_count();
/// Applies to calls that start later. Zero restores the default. Results do not depend on it.
void set_thread_count(int count);

} // namespace top

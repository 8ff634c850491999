#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace top::tool {

/// Runs `task` for each index below `count` in `jobs` child processes, and returns for each the
/// text of its exception, or nothing if it threw none. A task that crashes or runs out of time gets
/// a message too, and the others still run. The calling process must have no other thread.
/// A rank of an MPI job runs the tasks itself, in order, as the other ranks expect.
std::vector<std::string> runInWorkers(std::size_t count, int jobs, unsigned timeoutSeconds,
                                      const std::function<void(std::size_t)>& task);

} // namespace top::tool

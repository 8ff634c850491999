#pragma once

#include <functional>

namespace top::pjrt {

/// Runs `job`, which must not throw, in the background after all that this thread has enqueued.
/// Each thread has its own stream, so that the programs of different threads run side by side.
void enqueue(std::function<void()> job);

} // namespace top::pjrt

#pragma once

#include <chrono>
#include <thread>

namespace top::pjrt {

/// Polls for about as long as it would take to sleep and be woken.
template <class Condition>
void spin_until(const Condition& holds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (!holds() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

} // namespace top::pjrt

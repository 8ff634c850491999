#include "src/locks.h"

#include <pthread.h>

namespace top {
namespace {

/// On a cache line of its own, so that the users of one table do not slow those of another.
struct alignas(64) Lock {
  std::mutex mutex;
};

constinit Lock locks[static_cast<int>(Shared::count)];

void lock_all() {
  for (Lock& lock : locks) lock.mutex.lock();
}

void unlock_all() {
  for (Lock& lock : locks) lock.mutex.unlock();
}

[[maybe_unused]] const int watching = pthread_atfork(lock_all, unlock_all, unlock_all);

} // namespace

std::mutex& mutex_of(Shared table) { return locks[static_cast<int>(table)].mutex; }

} // namespace top

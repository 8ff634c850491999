// The process's worker threads.
//
// A loop is cut into one contiguous share for each thread, so consecutive kernels over the same
// data find it in the same core's cache. A thread takes chunks from the front of its own share and
// then steals from the back of the others. The loop is over when its chunks are, so nobody waits
// for a worker that is slow to wake.
#include "src/module/thread_pool.h"

#include "src/machine.h"

#include <top/error.h>
#include <top/threads.h>

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <csignal>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace top {
namespace {

constexpr int max_threads = 1024;
constexpr std::int64_t max_chunks_per_thread = 256;
/// Long enough to bridge the serial work between kernels and between calls.
constexpr std::chrono::microseconds spin_time{200};
/// Two cache lines, because processors fetch them in pairs.
constexpr std::size_t separation = 128;

using Word = std::atomic<std::uint32_t>;

void sleep_while(Word& word, std::uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
}

void wake_all(Word& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// False if `ready` stayed false for all of `spin_time`. It gives way to any thread that wants its
/// core, which may be the one that it is waiting for.
template <class Ready>
bool spin_until(const Ready& ready) {
  using Clock = std::chrono::steady_clock;
  for (Clock::time_point deadline;;) {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
      relax();
    }
    const Clock::time_point now = Clock::now();
    if (deadline == Clock::time_point()) deadline = now + spin_time;
    if (now > deadline) return false;
    std::this_thread::yield();
  }
}

class Pool {
public:
  explicit Pool(int threads) : slots_(threads) {
    workers_.reserve(threads - 1);
    // The application's signal handlers should run on its own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    for (int thread = 1; thread < threads && start_worker(thread);) ++thread;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  ~Pool() {
    stopping_ = true;
    alert(size());
    for (std::thread& worker : workers_) worker.join();
  }

  [[nodiscard]] int size() const { return static_cast<int>(slots_.size()); }

  void run(const ParallelLoop& loop) {
    loop_ = loop;
    chunk_size_ = (loop.count - 1) / (size() * max_chunks_per_thread) + 1;
    const std::int64_t chunks = (loop.count - 1) / chunk_size_ + 1;
    const int shares = static_cast<int>(std::min<std::int64_t>(chunks, size()));
    shares_.store(shares, std::memory_order_relaxed);
    unfinished_.store(chunks, std::memory_order_relaxed);
    for (int i = 0; i < shares; ++i) {
      const Range range{static_cast<std::uint32_t>(chunks * i / shares),
                        static_cast<std::uint32_t>(chunks * (i + 1) / shares)};
      slots_[i].range.store(range, std::memory_order_release);
    }
    alert(shares);
    work(0);
    if (spin_until([&] { return unfinished_ == 0; })) return;
    caller_asleep_ = true;
    while (const std::uint32_t left = unfinished_) sleep_while(unfinished_, left);
    caller_asleep_ = false;
  }

private:
  struct alignas(std::uint64_t) Range {
    std::uint32_t begin, end;
  };
  enum class State : std::uint8_t { spinning, asleep, alerted };
  struct alignas(separation) Slot {
    std::atomic<Range> range = Range{0, 0};
    std::atomic<State> state = State::spinning;
  };

  /// If the system refuses a thread, the others steal its share.
  bool start_worker(int thread) {
    try {
      workers_.emplace_back([this, thread] {
        pthread_setname_np(pthread_self(), "top-worker");
        for (await(slots_[thread]); !stopping_; await(slots_[thread])) work(thread);
      });
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  void alert(int threads) {
    bool any_asleep = false;
    for (int i = 1; i < threads; ++i)
      any_asleep |= slots_[i].state.exchange(State::alerted) == State::asleep;
    if (!any_asleep) return;
    ++wake_ups_;
    wake_all(wake_ups_);
  }

  void await(Slot& slot) {
    State spinning = State::spinning;
    if (!spin_until([&] { return slot.state == State::alerted; }) &&
        slot.state.compare_exchange_strong(spinning, State::asleep)) {
      for (std::uint32_t seen = wake_ups_; slot.state == State::asleep; seen = wake_ups_)
        sleep_while(wake_ups_, seen);
    }
    slot.state = State::spinning;
  }

  /// A chunk's number, or -1 if the share is used up.
  static std::int64_t claim(Slot& slot, bool from_front) {
    for (Range range = slot.range.load(std::memory_order_relaxed); range.begin < range.end;) {
      const Range rest =
          from_front ? Range{range.begin + 1, range.end} : Range{range.begin, range.end - 1};
      if (slot.range.compare_exchange_weak(range, rest)) return from_front ? range.begin : rest.end;
    }
    return -1;
  }

  // A worker that wakes late may claim a chunk of a later loop than the one it was woken for. That
  // is harmless: it reads the loop only after a claim, and the loop cannot end until that chunk is
  // reported done.
  void work(int thread) {
    const int shares = shares_.load(std::memory_order_relaxed);
    std::uint32_t finished = 0;
    for (int offset = 0; offset < shares; ++offset) {
      Slot& slot = slots_[(thread + offset) % shares];
      for (std::int64_t chunk = 0; (chunk = claim(slot, offset == 0)) >= 0; ++finished) {
        const std::int64_t begin = chunk * chunk_size_;
        const std::int64_t end = begin + std::min(chunk_size_, loop_.count - begin);
        std::byte* scratch = loop_.scratch + thread * loop_.scratch_stride;
        for (std::int64_t i = begin; i < end; ++i) loop_.task(loop_.closure, i, scratch);
      }
    }
    const bool last = finished != 0 && unfinished_.fetch_sub(finished) == finished;
    if (last && caller_asleep_) wake_all(unfinished_);
  }

  alignas(separation) ParallelLoop loop_;
  std::int64_t chunk_size_ = 1;
  std::atomic<int> shares_ = 0;
  alignas(separation) Word unfinished_ = 0;
  std::atomic<bool> caller_asleep_ = false;
  alignas(separation) std::vector<Slot> slots_;
  std::vector<std::thread> workers_;
  Word wake_ups_ = 0;
  std::atomic<bool> stopping_ = false;
};

std::atomic<int> chosen_thread_count = 0;
/// Whoever sets the flag owns the pool.
std::atomic_flag pool_taken;
Pool* pool = nullptr;

/// Stops the workers at exit or unloading. Calls that come later still work, on one thread.
struct PoolLifetime {
  PoolLifetime() {
    // A child process has none of the workers, so it abandons the pool and starts its own.
    pthread_atfork(nullptr, nullptr, [] {
      pool = nullptr;
      pool_taken.clear();
    });
  }
  ~PoolLifetime() {
    if (!pool_taken.test_and_set(std::memory_order_acquire)) delete pool;
  }
} const pool_lifetime;

bool resize_pool(int threads) {
  if (pool != nullptr && pool->size() == threads) return true;
  delete pool;
  pool = nullptr;
  try {
    pool = new Pool(threads);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

} // namespace

void run_parallel(const ParallelLoop& loop, int threads) noexcept {
  if (loop.count > 1 && threads > 1 && !pool_taken.test_and_set(std::memory_order_acquire)) {
    const bool ready = resize_pool(threads);
    if (ready) pool->run(loop);
    pool_taken.clear(std::memory_order_release);
    if (ready) return;
  }
  for (std::int64_t i = 0; i < loop.count; ++i) loop.task(loop.closure, i, loop.scratch);
}

int thread_count() {
  static const int cores = std::min(usable_cores(), max_threads);
  const int chosen = chosen_thread_count.load(std::memory_order_relaxed);
  return chosen != 0 ? chosen : cores;
}

void set_thread_count(int count) {
  if (count < 0 || count > max_threads) {
    throw Error(ErrorKind::invalid_argument,
                fmt::format("the thread count must be from 1 to {}, or 0 for the default, not {}",
                            max_threads, count));
  }
  chosen_thread_count.store(count, std::memory_order_relaxed);
}

} // namespace top

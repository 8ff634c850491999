#include "stream.h"

#include "spin.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <unistd.h>

namespace top::pjrt {
namespace {

class Stream : public std::enable_shared_from_this<Stream> {
public:
  void push(std::function<void()> job) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return jobs_.size() < capacity; });
    // Detached, so that a program which Ctrl-C has abandoned does not keep the process alive.
    if (!has_worker_) std::thread(&Stream::work, shared_from_this()).detach();
    has_worker_ = true;
    jobs_.push_back(std::move(job));
    has_jobs_ = true;
    lock.unlock();
    changed_.notify_all();
  }

  [[nodiscard]] bool is_inherited() const { return process_ != getpid(); }

private:
  /// Waiting jobs hold their inputs, so a loop in Python must not get far ahead.
  static constexpr std::size_t capacity = 32;
  static constexpr std::chrono::seconds longest_idle{1};

  std::function<void()> pop() {
    spin_until([&] { return has_jobs_.load(); });
    std::unique_lock lock(mutex_);
    has_worker_ = changed_.wait_for(lock, longest_idle, [&] { return !jobs_.empty(); });
    if (!has_worker_) return {};
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    has_jobs_ = !jobs_.empty();
    changed_.notify_all();
    return job;
  }

  void work() {
    while (const std::function<void()> job = pop()) job();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  std::atomic<bool> has_jobs_ = false; ///< For polling without the lock.
  bool has_worker_ = false;
  pid_t process_ = getpid();
};

} // namespace

void enqueue(std::function<void()> job) {
  thread_local std::shared_ptr<Stream> stream;
  // A stream's worker does not survive `fork`.
  if (!stream || stream->is_inherited()) stream = std::make_shared<Stream>();
  stream->push(std::move(job));
}

} // namespace top::pjrt

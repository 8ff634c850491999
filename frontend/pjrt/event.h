#pragma once

#include "api.h"

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace top::pjrt {

/// A shared handle to the outcome of some work, which any thread may wait for.
class Event {
public:
  /// Gets the work's exception, or null.
  using Continuation = std::function<void(const std::exception_ptr&)>;

  /// Of work that has succeeded already.
  Event() = default;
  static Event pending();

  /// Ends a pending event, and runs its continuations on this thread.
  void complete(const std::exception_ptr& failure) const;
  /// Completes the event with what `work` throws, if anything.
  void complete_by(const std::function<void()>& work) const;

  [[nodiscard]] bool is_ready() const;
  /// Throws what the work threw.
  void wait() const;
  void wait_for(std::chrono::milliseconds limit) const;
  /// Runs `next` once the work has ended, which may be at once.
  void then(Continuation next) const;
  /// The event of `work`, which runs once this one has succeeded, and otherwise shares its failure.
  [[nodiscard]] Event followed_by(std::function<void()> work) const;

private:
  struct State {
    std::mutex mutex;
    std::condition_variable ended;
    std::atomic<bool> ready = false;
    std::exception_ptr failure;
    std::vector<Continuation> continuations;
  };
  std::shared_ptr<State> state_;
};

} // namespace top::pjrt

struct PJRT_Event : top::pjrt::Event {};

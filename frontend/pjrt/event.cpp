#include "event.h"

namespace top::pjrt {

Event Event::pending() {
  Event event;
  event.state_ = std::make_shared<State>();
  return event;
}

void Event::complete(const std::exception_ptr& failure) const {
  std::unique_lock lock(state_->mutex);
  state_->failure = failure;
  state_->ready = true;
  const std::vector<Continuation> continuations = std::move(state_->continuations);
  lock.unlock();
  state_->ended.notify_all();
  for (const Continuation& next : continuations) next(failure);
}

void Event::complete_by(const std::function<void()>& work) const {
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  complete(failure);
}

bool Event::is_ready() const { return !state_ || state_->ready; }

void Event::wait() const {
  if (!is_ready()) {
    std::unique_lock lock(state_->mutex);
    state_->ended.wait(lock, [&] { return is_ready(); });
  }
  if (state_ && state_->failure) std::rethrow_exception(state_->failure);
}

void Event::wait_for(std::chrono::milliseconds limit) const {
  if (is_ready()) return;
  std::unique_lock lock(state_->mutex);
  state_->ended.wait_for(lock, limit, [&] { return is_ready(); });
}

void Event::then(Continuation next) const {
  if (!state_) return next(nullptr);
  std::unique_lock lock(state_->mutex);
  if (!state_->ready) return state_->continuations.push_back(std::move(next));
  lock.unlock();
  next(state_->failure);
}

Event Event::followed_by(std::function<void()> work) const {
  const Event result = pending();
  then([result, work = std::move(work)](const std::exception_ptr& failure) {
    failure ? result.complete(failure) : result.complete_by(work);
  });
  return result;
}

void define_events(PJRT_Api& api) {
  define(api.PJRT_Event_Destroy, [](auto& a) { delete a.event; });
  define(api.PJRT_Event_IsReady, [](auto& a) { a.is_ready = a.event->is_ready(); });
  define(api.PJRT_Event_Error, [](auto& a) { a.event->wait(); });
  define(api.PJRT_Event_Await, [](auto& a) { a.event->wait(); });
  define(api.PJRT_Event_OnReady, [](auto& a) {
    a.event->then([callback = a.callback, user = a.user_arg](const std::exception_ptr& failure) {
      callback(to_error(failure), user);
    });
  });
}

} // namespace top::pjrt

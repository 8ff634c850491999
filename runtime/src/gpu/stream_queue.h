// The part of a queue that is the same for CUDA and HIP, whose APIs have the same model: a stream
// that can be captured into a graph or timed with events, and modules that hold functions.
#pragma once

#include "src/gpu/queue.h"
#include "src/gpu/vendor.h"

#include <top/error.h>

#include <fmt/core.h>

/// Calls a function of `api_`, a `DriverApi`, and throws if it fails.
#define TOP_CALL(function, ...) api_.check(api_.function(__VA_ARGS__), #function)

namespace top::gpu {

/// The parameters are the vendor's handle types, and the private virtual functions are its calls.
template <class Module, class Function, class Event>
class StreamQueue : public Queue {
public:
  std::unique_ptr<Resource> load(const GpuCode& code) final {
    auto loaded = std::make_unique<LoadedCode>(*this);
    for (const std::string& binary : code.binaries) loaded->modules.push_back(load_module(binary));
    for (const GpuKernel& kernel : code.kernels)
      loaded->functions.push_back(find_function(loaded->modules[kernel.binary], kernel));
    return loaded;
  }

  void begin(Submission submission) final {
    submission_ = submission;
    if (submission == Submission::recorded) begin_capture();
    if (submission == Submission::timed) stamp(started_);
  }

  std::unique_ptr<Resource> end() final {
    if (submission_ == Submission::timed) stamp(ended_);
    return submission_ == Submission::recorded ? end_capture() : nullptr;
  }

  void abandon() noexcept final {
    if (submission_ == Submission::recorded) abandon_capture();
  }

  Signal create_signal() final { return create_event(); }
  void enqueue_signal(Signal signal) final { record_event(static_cast<Event>(signal)); }

  double seconds() final { return milliseconds_between(started_, ended_) / 1e3; }

protected:
  /// `code` is a result of `load`.
  static Function function_of(const Resource& code, std::int64_t kernel) {
    return static_cast<const LoadedCode&>(code).functions[kernel];
  }

  /// Throws for a call of the BLAS library that returned `status`.
  [[noreturn]] void fail_blas(const char* function, int status, int out_of_memory_status) {
    // The cause may be an earlier kernel's fault, which a wait reports. A capture forbids waiting.
    if (submission_ != Submission::recorded) wait();
    throw Error(status == out_of_memory_status ? ErrorKind::out_of_memory : ErrorKind::device_error,
                fmt::format("{} failed with status {}", function, status));
  }

private:
  virtual Module load_module(const std::string& binary) = 0;
  virtual Function find_function(Module module, const GpuKernel& kernel) = 0;
  virtual void unload_module(Module module) noexcept = 0;

  /// Captures in the relaxed mode, since the default one makes other threads' calls fail meanwhile.
  virtual void begin_capture() = 0;
  /// Returns the executable graph, for `replay`.
  virtual std::unique_ptr<Resource> end_capture() = 0;
  virtual void abandon_capture() noexcept = 0;

  virtual Event create_event() = 0;
  virtual void record_event(Event event) = 0;
  virtual float milliseconds_between(Event start, Event end) = 0;

  struct LoadedCode final : Resource {
    explicit LoadedCode(StreamQueue& queue) : queue(queue) {}
    ~LoadedCode() override {
      for (Module module : modules) queue.unload_module(module);
    }

    StreamQueue& queue;
    std::vector<Module> modules;
    std::vector<Function> functions; ///< One for each kernel.
  };

  void stamp(Event& event) {
    if (event == nullptr) event = create_event();
    record_event(event);
  }

  Submission submission_ = Submission::once;
  Event started_ = nullptr, ended_ = nullptr;
};

} // namespace top::gpu

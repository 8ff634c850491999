// The part of a queue that is the same for CUDA and HIP, whose APIs have the same model: a stream
// that events can time, graphs of commands, and modules that hold functions.
//
// Graphs are built node by node. Capturing the stream instead would make another thread's
// `cudaDeviceSynchronize` fail meanwhile, and on ROCm any thread's `hipMemcpy` would spoil it.
#pragma once

#include "src/gpu/queue.h"
#include "src/gpu/vendor.h"

#include <top/error.h>

#include <fmt/core.h>

#include <variant>

/// Calls a function of `api_`, a `DriverApi`, and throws if it fails.
#define TOP_CALL(function, ...) api_.check(api_.function(__VA_ARGS__), #function)

namespace top::gpu {

/// Where commands go: a stream, which starts them, or a graph, which keeps them in order.
template <class Function>
class Commands {
public:
  virtual ~Commands() = default;
  virtual void add_launch(Function function, unsigned threads, Grid grid,
                          std::span<const std::int64_t> words) = 0;
  virtual void add_copy(Address to, Address from, std::size_t bytes) = 0;
  virtual void add_clear(Address to, std::size_t bytes) = 0;
};

template <class Function>
class Graph : public Commands<Function> {
public:
  /// Ends the graph.
  virtual void instantiate() = 0;
  virtual void start() const = 0;
};

/// The address of each word, which is how the drivers take a kernel's parameters.
inline std::vector<void*> addresses_of(std::span<const std::int64_t> words) {
  std::vector<void*> addresses;
  addresses.reserve(words.size());
  for (const std::int64_t& word : words) addresses.push_back(const_cast<std::int64_t*>(&word));
  return addresses;
}

/// The parameters are the vendor's handle types, and the private virtual functions are its calls.
template <class Module, class Function, class Event>
class StreamQueue : public Queue, private Commands<Function> {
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
    if (submission == Submission::recorded) recording_ = std::make_unique<Recording>();
    if (submission == Submission::timed) stamp(started_);
  }

  void launch(const Resource& code, std::int64_t kernel, std::int64_t threads, Grid grid,
              std::span<const std::int64_t> words) final {
    commands().add_launch(static_cast<const LoadedCode&>(code).functions[kernel], threads, grid,
                          words);
  }
  void copy(Address to, Address from, std::size_t bytes) final {
    commands().add_copy(to, from, bytes);
  }
  void clear(Address to, std::size_t bytes) final { commands().add_clear(to, bytes); }

  void multiply(const abi::Product& product) final {
    if (recording_)
      recording_->parts.emplace_back(product);
    else
      start_product(Gemm(product));
  }

  std::unique_ptr<Resource> end() final {
    if (submission_ == Submission::timed) stamp(ended_);
    std::unique_ptr<Recording> recording = std::move(recording_);
    if (recording)
      for (const auto& part : recording->parts)
        if (const auto* graph = std::get_if<OwnedGraph>(&part)) (*graph)->instantiate();
    return recording;
  }

  void abandon() noexcept final { recording_.reset(); }

  void replay(const Resource& recording) final {
    for (const auto& part : static_cast<const Recording&>(recording).parts) {
      if (const auto* graph = std::get_if<OwnedGraph>(&part))
        (*graph)->start();
      else
        start_product(Gemm(std::get<abi::Product>(part)));
    }
  }

  Signal create_signal() final { return create_event(); }
  void enqueue_signal(Signal signal) final { record_event(static_cast<Event>(signal)); }

  double seconds() final { return milliseconds_between(started_, ended_) / 1e3; }

protected:
  using OwnedGraph = std::unique_ptr<Graph<Function>>;

  /// Throws for a call of the BLAS library that returned `status`.
  [[noreturn]] void fail_blas(const char* function, int status, int out_of_memory_status) {
    // The cause may be an earlier kernel's fault, which a wait reports.
    wait();
    throw Error(status == out_of_memory_status ? ErrorKind::out_of_memory : ErrorKind::device_error,
                fmt::format("{} failed with status {}", function, status));
  }

private:
  virtual Module load_module(const std::string& binary) = 0;
  virtual Function find_function(Module module, const GpuKernel& kernel) = 0;
  virtual void unload_module(Module module) noexcept = 0;

  virtual OwnedGraph create_graph() = 0;
  virtual void start_product(const Gemm& gemm) = 0;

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

  /// Only a capture could put the library's products into a graph, so they come between graphs.
  struct Recording final : Resource {
    std::vector<std::variant<OwnedGraph, abi::Product>> parts;
  };

  Commands<Function>& commands() {
    if (!recording_) return *this;
    auto& parts = recording_->parts;
    if (parts.empty() || !std::holds_alternative<OwnedGraph>(parts.back()))
      parts.emplace_back(create_graph());
    return *std::get<OwnedGraph>(parts.back());
  }

  void stamp(Event& event) {
    if (event == nullptr) event = create_event();
    record_event(event);
  }

  Submission submission_ = Submission::once;
  std::unique_ptr<Recording> recording_;
  Event started_ = nullptr, ended_ = nullptr;
};

} // namespace top::gpu

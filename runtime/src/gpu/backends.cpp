// Each GPU backend's state in this process. None of it is ever destroyed, since arrays may outlive
// all static objects.
#include "src/gpu/device.h"

#include <top/error.h>

#include <fmt/core.h>

#include <cstdlib>
#include <pthread.h>
#include <unistd.h>

namespace top::gpu {
namespace {

constexpr Backend gpu_backends[] = {Backend::cuda, Backend::rocm, Backend::vulkan};

struct State {
  std::mutex mutex;
  std::atomic<bool> started = false;
  std::atomic<const char*> fault = nullptr;
  std::once_flag faulted;
  std::string fault_text;
  BackendReport report;
  std::unique_ptr<Platform> platform;
  std::vector<std::unique_ptr<GpuDevice>> devices; ///< Null until they are opened.
};

std::atomic<bool> process_ending = false;

State& state_of(Backend backend) {
  static auto* const states = new State[std::size(gpu_backends)];
  return states[static_cast<int>(backend) - static_cast<int>(Backend::cuda)];
}

OpenPlatform opener(Backend backend) {
  switch (backend) {
  case Backend::cuda: return open_cuda;
  case Backend::rocm: return open_hip;
  case Backend::vulkan: return open_vulkan;
  default: return nullptr;
  }
}

void finish_work() noexcept {
  for (const Backend backend : gpu_backends) {
    State& state = state_of(backend);
    if (state.fault != nullptr) continue;
    const std::scoped_lock lock(state.mutex);
    try {
      for (const auto& device : state.devices)
        if (device) device->synchronize();
    } catch (...) { // NOLINT(bugprone-empty-catch): nobody is left to read the results.
    }
  }
}

void poison_after_fork() {
  for (const Backend backend : gpu_backends)
    if (State& state = state_of(backend); state.started)
      state.fault = "its driver was opened before this process forked";
}

/// The caller holds the state's mutex.
void start(Backend backend, State& state) {
  if (state.started.exchange(true)) return;
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, poison_after_fork);
  try {
    state.platform = opener(backend)();
  } catch (const Error& error) {
    state.report = {error.kind() == ErrorKind::unsupported ? BackendStatus::platform_unsupported
                                                           : BackendStatus::initialization_failed,
                    error.message()};
    return;
  }
  for (const Properties& properties : state.platform->devices) {
    const Device device(fmt::format("{}:{}", to_string(backend), state.devices.size()));
    state.report.devices.push_back({device, properties.description});
    state.devices.emplace_back();
  }
}

} // namespace

void note_fault(Backend backend, const std::string& reason) noexcept {
  State& state = state_of(backend);
  std::call_once(state.faulted, [&] {
    state.fault_text = reason;
    state.fault = state.fault_text.c_str();
  });
}

void poison(Backend backend, const std::string& reason) {
  note_fault(backend, reason);
  throw Error(ErrorKind::device_error, fmt::format("{}; {} cannot be used again in this process",
                                                   reason, to_string(backend)));
}

void check_healthy(Backend backend) {
  if (const char* fault = state_of(backend).fault)
    throw Error(ErrorKind::device_error,
                fmt::format("{} is poisoned: {}", to_string(backend), fault));
}

bool exiting() { return process_ending; }

// A driver's compiler thread may be using static objects that were constructed after our `atexit`
// handler was registered, and so are destroyed before it runs. A thread-local destructor runs
// before those of all static objects, so one waits for the devices.
void finish_work_at_exit() {
  thread_local const struct Guard {
    ~Guard() {
      if (gettid() == getpid()) finish_work();
    }
  } guard;
}

} // namespace top::gpu

namespace top::driver {

bool gpu_compiled(Backend backend) { return gpu::opener(backend) != nullptr; }

BackendReport gpu_status(Backend backend) {
  if (!gpu_compiled(backend)) {
    return {
        BackendStatus::not_compiled,
        fmt::format("this build of Top was made without the headers of {}", to_string(backend))};
  }
  gpu::State& state = gpu::state_of(backend);
  if (const char* fault = state.fault) return {BackendStatus::poisoned, fault};
  const std::scoped_lock lock(state.mutex);
  gpu::start(backend, state);
  return state.report;
}

Device& open_gpu(Backend backend, int index) {
  const BackendReport report = gpu_status(backend);
  const std::string name = fmt::format("{}:{}", to_string(backend), index);
  if (report.status == BackendStatus::poisoned) gpu::check_healthy(backend);
  if (report.status != BackendStatus::ready)
    throw Error(ErrorKind::no_compatible_device,
                fmt::format("cannot use {}: {}", name, report.reason));
  if (index < 0 || index >= std::ssize(report.devices))
    throw Error(ErrorKind::no_compatible_device,
                fmt::format("cannot use {}: the last device is {}", name,
                            report.devices.back().device.name()));

  gpu::State& state = gpu::state_of(backend);
  const std::scoped_lock lock(state.mutex);
  std::unique_ptr<gpu::GpuDevice>& device = state.devices[index];
  if (!device) {
    device = std::make_unique<gpu::GpuDevice>(top::Device(name), state.platform->devices[index],
                                              state.platform->open(index));
    // Exit handlers run in reverse order, so this precedes those that the driver has registered.
    std::atexit([] {
      if (!gpu::process_ending.exchange(true)) gpu::finish_work();
    });
  }
  return *device;
}

} // namespace top::driver

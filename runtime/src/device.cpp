// Devices: their names, their backends, and the way to their drivers.
#include "src/locks.h"
#include "src/module/host_cpu.h"
#include "src/remote/client.h"
#include "src/scanner.h"

#include <top/error.h>
#include <top/format.h>
#include <top/runtime/driver.h>
#include <top/threads.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <map>
#include <mutex>
#include <ostream>
#include <thread>

namespace top {
namespace {

bool is_gpu(Backend backend) {
  return backend == Backend::cuda || backend == Backend::rocm || backend == Backend::vulkan;
}

struct Name {
  Backend backend;
  int index;
  std::string text;
};

Name parse_local(std::string_view name) {
  const std::size_t colon = name.find(':');
  const std::string_view kind = name.substr(0, colon) == "hip" ? "rocm" : name.substr(0, colon);
  int index = 0;
  bool numbered = true;
  if (colon != std::string_view::npos) {
    const auto [stop, error] = std::from_chars(name.begin() + colon + 1, name.end(), index);
    numbered = error == std::errc() && stop == name.end() && index >= 0;
  }
  for (const Backend backend : local_backends) {
    if (!numbered || kind != to_string(backend)) continue;
    if (index != 0 && !is_gpu(backend))
      throw Error(ErrorKind::no_compatible_device,
                  fmt::format("there is no {}, only {}:0", name, kind));
    return {backend, index, fmt::format("{}:{}", kind, index)};
  }
  throw Error(ErrorKind::invalid_argument,
              fmt::format("there is no device {}; a device is cpu, interp, cuda, rocm or vulkan, "
                          "with an optional :N, or ssh://HOST/DEVICE",
                          excerpt(name)));
}

Name parse(std::string_view name) {
  if (!name.starts_with(remote::scheme)) return parse_local(name);
  const remote::Address address = remote::parse_address(name);
  const Name there = parse_local(address.device);
  if (there.backend == Backend::interp)
    throw Error(ErrorKind::invalid_argument, "the interpreter cannot run on another machine");
  return {Backend::remote, there.index,
          fmt::format("{}{}/{}", remote::scheme, address.authority, there.text)};
}

void append_ready(std::vector<Device>& devices, Backend backend) {
  const BackendReport report = status(backend);
  if (report.status != BackendStatus::ready) return;
  for (const DeviceInfo& info : report.devices) devices.push_back(info.device);
}

} // namespace

struct Device::State {
  Name name;
  std::mutex opening;
  std::atomic<driver::Device*> driver = nullptr;
};

Device::Device(std::string_view name) {
  Name parsed = parse(name);
  if (parsed.backend == Backend::cpu) return;
  static auto* const states = new std::map<std::string, State>;
  const std::scoped_lock lock(mutex_of(Shared::device_names));
  const auto [found, added] = states->try_emplace(parsed.text);
  state_ = &found->second;
  if (added) state_->name = std::move(parsed);
}

Backend Device::backend() const { return state_ ? state_->name.backend : Backend::cpu; }

int Device::index() const { return state_ ? state_->name.index : 0; }

const std::string& Device::name() const {
  static const auto* const cpu = new std::string("cpu:0");
  return state_ ? state_->name.text : *cpu;
}

MemorySpace Device::memory_space() const {
  if (backend() == Backend::remote) return MemorySpace::remote;
  return is_gpu(backend()) ? MemorySpace::gpu : MemorySpace::main;
}

void Device::synchronize() const {
  if (memory_space() != MemorySpace::main) driver().synchronize();
}

Event Device::record() const {
  Event event;
  if (memory_space() == MemorySpace::main) return event;
  event.driver_ = &driver();
  event.mark_ = event.driver_->mark();
  return event;
}

bool Event::ready() const { return driver_ == nullptr || driver_->has_reached(mark_); }

// A device is called by one thread at a time, so waiting within its driver would keep the others
// from starting work. The pauses are a small part of the time that has passed.
void Event::wait() const {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration spin_time = std::chrono::microseconds(200);
  constexpr Clock::duration longest_pause = std::chrono::milliseconds(1);
  for (const Clock::time_point start = Clock::now(); !ready();) {
    if (const Clock::duration passed = Clock::now() - start; passed < spin_time)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(std::min(passed / 16, longest_pause));
  }
}

driver::Device& Device::driver() const {
  if (memory_space() == MemorySpace::main)
    throw Error(ErrorKind::invalid_argument, name() + " has no driver");
  if (driver::Device* open = state_->driver.load(std::memory_order_acquire)) return *open;
  const std::scoped_lock lock(state_->opening);
  if (state_->driver == nullptr)
    state_->driver =
        is_gpu(backend()) ? &driver::open_gpu(backend(), index()) : &remote::open(*this);
  return *state_->driver;
}

DeviceTarget target_of(Device device) {
  return device.memory_space() == MemorySpace::main ? DeviceTarget() : device.driver().target();
}

bool compiled(Backend backend) { return !is_gpu(backend) || driver::gpu_compiled(backend); }

BackendReport status(Backend backend) {
  if (is_gpu(backend)) return driver::gpu_status(backend);
  if (backend == Backend::remote) return remote::status();
  if (backend == Backend::interp) return {.devices = {{"interp", "the reference interpreter"}}};
  const int threads = thread_count();
  return {.devices = {
              {{}, fmt::format("{}, {} thread{}", host_arch(), threads, threads == 1 ? "" : "s")}}};
}

// Every device can do every kind of work, so the order is one of cost. A GPU reads pinned memory
// across its bus, which pays only where each element is used many times.
std::vector<Device> preferred_compute_devices(MemorySpace space, OpKind kind) {
  if (space == MemorySpace::main) return {Device()};
  std::vector<Device> devices;
  if (space == MemorySpace::remote) {
    for (const DeviceInfo& info : remote::status().devices) devices.push_back(info.device);
  } else {
    for (const Backend backend : local_backends)
      if (is_gpu(backend)) append_ready(devices, backend);
  }
  if (space == MemorySpace::gpu || space == MemorySpace::remote) {
    if (!devices.empty()) return devices;
    throw Error(ErrorKind::no_compatible_device,
                fmt::format("no device is ready for {} ops in {} memory", kind, space));
  }
  const bool reuses = kind == OpKind::contraction || kind == OpKind::batched_product;
  const bool gpu_first = reuses || (space == MemorySpace::managed && kind != OpKind::trace);
  devices.insert(gpu_first ? devices.end() : devices.begin(), Device());
  return devices;
}

std::string_view to_string(Backend backend) {
  constexpr std::string_view names[] = {"cpu", "interp", "cuda", "rocm", "vulkan", "remote"};
  return names[static_cast<int>(backend)];
}

std::string_view to_string(BackendStatus status) {
  constexpr std::string_view names[] = {"ready", "not_compiled", "platform_unsupported",
                                        "initialization_failed", "poisoned"};
  return names[static_cast<int>(status)];
}

std::string_view to_string(MemorySpace space) {
  constexpr std::string_view names[] = {"main", "pinned", "gpu", "managed", "remote"};
  return names[static_cast<int>(space)];
}

std::string_view to_string(OpKind kind) {
  constexpr std::string_view names[] = {"contraction", "batched_product", "reduction",
                                        "trace",       "permutation",     "elementwise"};
  return names[static_cast<int>(kind)];
}

const std::string& to_string(Device device) { return device.name(); }

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.name(); }

} // namespace top

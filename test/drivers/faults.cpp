// A fault lasts as long as its process, so each case runs in a child, and this process opens no
// GPU.
#include "gpus.h"

#include <top/runtime/driver.h>

#include <catch2/catch.hpp>

#include <csignal>
#include <sys/wait.h>
#include <unistd.h>

namespace top::test {
namespace {

using stand_in::Call;

/// Catch2 cannot see into a child, so there a broken expectation ends the process.
#define EXPECT(...)                                                                                \
  stand_in::require(__VA_ARGS__, fmt::format("line {}: expected {}", __LINE__, #__VA_ARGS__))

/// The status with which `work` ends a child process, or minus the signal.
int status_of(const std::function<int()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGABRT, SIG_DFL);
    try {
      std::exit(work());
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      std::_Exit(100);
    }
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void on_each_stand_in(const std::function<void(Device, stand_in::Machine&)>& work) {
  for (const Device device : devices({"cuda", "rocm"})) {
    CAPTURE(device);
    CHECK(status_of([&] {
            work(device, machine_of(device));
            return 0;
          }) == 0);
  }
}

bool computes(Device device) {
  const Array x = whole(spec(f32, {70, 50}));
  return difference(jit(centred)(x.to(device)), interpreted_centred(x)).empty();
}

bool mentions(const Error& error, ErrorKind kind, std::string_view text) {
  const bool right = error.kind() == kind && error.message().find(text) != std::string::npos;
  if (!right) fmt::print(stderr, "{}\n", error.what());
  return right;
}

Buffer megabytes(std::int64_t count, Device device, MemorySpace space = MemorySpace::gpu) {
  return Buffer::allocate(spec(u8, {count << 20}), device, space);
}

TEST_CASE("a kernel's fault poisons its backend and no other") {
  on_each_stand_in([](Device device, stand_in::Machine& machine) {
    const auto f = jit(centred);
    const Array x = whole(spec(f32, {70, 50})).to(device);
    machine.inject_kernel_fault();
    const Array y = f(x);
    EXPECT(status(device.backend()).status == BackendStatus::ready);
    EXPECT(mentions(error_of([&] { (void)y.to_vector<float>(); }), ErrorKind::device_error,
                    "cannot be used again"));
    EXPECT(status(device.backend()).status == BackendStatus::poisoned);

    const int calls = machine.calls(Call::any);
    EXPECT(mentions(error_of([&] { (void)f(x); }), ErrorKind::device_error, "poisoned"));
    const Device sibling(fmt::format("{}:1", device.backend()));
    EXPECT(mentions(error_of([&] { megabytes(1, sibling); }), ErrorKind::device_error, "poisoned"));
    EXPECT(machine.calls(Call::any) == calls);
    for (const Device other : devices({"cpu", "cuda", "rocm", "vulkan"}))
      EXPECT(other == device || computes(other));
  });
}

TEST_CASE("an event reports a fault in the work before it") {
  on_each_stand_in([](Device device, stand_in::Machine& machine) {
    const auto f = jit(centred);
    const Array x = whole(spec(f32, {70, 50})).to(device);
    machine.inject_kernel_fault();
    const Array y = f(x);
    const Event event = device.record();
    EXPECT(mentions(error_of([&] { event.wait(); }), ErrorKind::device_error, "EventQuery"));
    EXPECT(mentions(error_of([&] { (void)event.ready(); }), ErrorKind::device_error, "poisoned"));
  });
}

TEST_CASE("a failure that does not last leaves the backend working") {
  on_each_stand_in([](Device device, stand_in::Machine& machine) {
    for (const Call kind : {Call::load, Call::launch, Call::copy}) {
      machine.inject(kind, stand_in::invalid_value);
      EXPECT(mentions(error_of([&] { computes(device); }), ErrorKind::device_error, "failed"));
      EXPECT(computes(device));
    }
  });
}

TEST_CASE("running out of memory is recoverable") {
  on_each_stand_in([](Device device, stand_in::Machine& machine) {
    machine.limit_memory(100 << 20);
    Buffer first = megabytes(60, device);
    for (const MemorySpace space : {MemorySpace::gpu, MemorySpace::managed})
      EXPECT(mentions(error_of([&] { megabytes(60, device, space); }), ErrorKind::out_of_memory,
                      "cannot allocate 62914560 bytes"));
    // The cache gives back what it holds.
    first = {};
    first = megabytes(90, device);
    // And there is room for a small array, though not for a whole segment.
    first = megabytes(9, device).view(spec(u8, {1}));
    EXPECT(machine.allocated_bytes() == 99 << 20);

    const auto large = jit([](const Array& x) { return x + zeros({50'000'000}); });
    EXPECT(mentions(error_of([&] { (void)large(scalar(1.0F).to(device)); }),
                    ErrorKind::out_of_memory, "cannot allocate"));
    EXPECT(computes(device));

    // More than the device has never reaches the driver, which might promise it.
    const int calls = machine.calls(Call::allocate);
    EXPECT(error_of([&] { megabytes(5000, device, MemorySpace::managed); }).kind() ==
           ErrorKind::out_of_memory);
    EXPECT(machine.calls(Call::allocate) == calls);
  });
}

TEST_CASE("a driver that does not start is reported") {
  on_each_stand_in([](Device device, stand_in::Machine& machine) {
    EXPECT(machine.calls(Call::any) == 0);
    machine.inject(Call::start, stand_in::no_device);
    const BackendReport report = status(device.backend());
    EXPECT(report.status == BackendStatus::initialization_failed && report.devices.empty());
    EXPECT(mentions(error_of([&] { megabytes(1, device); }), ErrorKind::no_compatible_device,
                    report.reason));
  });
  on_each_stand_in([](Device device, stand_in::Machine&) {
    EXPECT(mentions(error_of([&] { megabytes(1, fmt::format("{}:7", device.backend())); }),
                    ErrorKind::no_compatible_device, "the last device is"));
  });
}

TEST_CASE("a child process cannot use the driver that its parent opened") {
  on_each_stand_in([](Device device, stand_in::Machine&) {
    const Buffer inherited = megabytes(1, device);
    EXPECT(status_of([&] {
             return mentions(error_of([&] { (void)inherited.to({}); }), ErrorKind::device_error,
                             "forked");
           }) == 1);
    EXPECT(computes(device));
  });
}

TEST_CASE("a process may end with work in flight, and with arrays in static objects") {
  for (const Device device : devices({"cuda", "rocm", "vulkan"})) {
    CAPTURE(device);
    CHECK(status_of([&] {
            static const auto f = jit(centred);
            static Array x;
            x = f(whole(spec(f32, {70, 50})).to(device));
            return 0;
          }) == 0);
  }
}

TEST_CASE("any one call of the driver may fail, and no answer is wrong") {
  const Array x = whole(spec(f32, {8, 5})), expected = interpreted_centred(x);
  for (const auto& [name, arch] : {std::pair{"cuda", "sm_90"}, {"rocm", "gfx90a"}}) {
    const Device device = name;
    if (!compiled(device.backend())) continue;
    const Module module = trace(centred, x).compile({.arch = arch});
    enum Outcome : std::uint8_t { recovered, reported, not_reached };
    const auto attempt = [&] {
      try {
        const Entry entry = module.on(device).entry();
        const std::vector arguments{x.buffer().to(device)};
        for (int i = 0; i < 4; ++i)
          EXPECT(difference(Array(entry(arguments)[0]), expected).empty());
        return recovered;
      } catch (const Error& error) {
        EXPECT(error.kind() == ErrorKind::device_error ||
               error.kind() == ErrorKind::no_compatible_device);
        return reported;
      }
    };
    int counts[3] = {};
    for (int skipped = 0; counts[not_reached] == 0; ++skipped) {
      const int outcome = status_of([&] {
        machine_of(device).inject(Call::any, stand_in::unknown, skipped);
        const Outcome first = attempt();
        if (machine_of(device).armed()) return not_reached;
        EXPECT(status(device.backend()).status != BackendStatus::ready || attempt() == recovered);
        return first;
      });
      CAPTURE(device, skipped);
      REQUIRE((outcome >= recovered && outcome <= not_reached));
      ++counts[outcome];
    }
    // A call goes on without its graph.
    CHECK(counts[recovered] > 3);
    CHECK(counts[reported] > 20);
  }
}

} // namespace
} // namespace top::test

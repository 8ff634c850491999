#include "gpus.h"
#include "src/gpu/device.h"

#include <catch2/catch.hpp>

#include <cstring>
#include <thread>

namespace top::test {
namespace {

using stand_in::Call;

/// Queues a copy of an array to pinned memory, which shows without any waiting whether it has run.
class Delivery {
public:
  Delivery(const Array& from, const Buffer& pinned) : pinned_(pinned) {
    std::memset(pinned.memory()->host, 0, pinned.byte_size());
    auto& gpu = static_cast<gpu::GpuDevice&>(from.device().driver());
    gpu::Batch batch(gpu.properties());
    batch.copy(pinned.memory()->address, from.buffer().memory()->address, pinned.byte_size());
    gpu.submit(batch);
    event = from.device().record();
  }

  [[nodiscard]] float last() const {
    return reinterpret_cast<const float*>(pinned_.memory()->host)[pinned_.size() - 1];
  }

  Event event;

private:
  Buffer pinned_;
};

Buffer pinned_like(const Array& x) {
  return Buffer::allocate(x.spec(), x.device(), MemorySpace::pinned);
}

const auto increment = jit([](const Array& x) { return x + 1; });

TEST_CASE("an event with no work before it is ready") {
  CHECK(Event().ready());
  for (const Device device : devices({"cpu", "interp", "cuda", "rocm", "vulkan"})) {
    device.synchronize();
    const Event event = device.record();
    CHECK(event.ready());
    event.wait();
  }
}

TEST_CASE("an event waits for the work before it, and for none after it") {
  for (const Device device : devices({"cuda:0", "cuda:1", "rocm:0", "rocm:1"})) {
    CAPTURE(device);
    const Array x = increment(zeros({100}).to(device));
    const Buffer one = pinned_like(x), two = pinned_like(x);
    const Delivery first(x, one), second(increment(x), two);
    const int waits = machine_of(device).calls(Call::synchronize);
    CHECK_FALSE(first.event.ready());
    CHECK(first.last() == 0);
    first.event.wait();
    CHECK(first.event.ready());
    CHECK(first.last() == 1);
    CHECK_FALSE(second.event.ready());
    CHECK(second.last() == 0);
    CHECK(machine_of(device).calls(Call::synchronize) == waits);
    device.synchronize();
    CHECK(second.event.ready());
    CHECK(second.last() == 2);
  }
}

TEST_CASE("threads wait for their own events while others queue work") {
  for (const Device device : devices({"cuda", "rocm", "vulkan"})) {
    CAPTURE(device);
    // On Vulkan the work is real, and must outlast the call that queues it.
    const Array start = zeros({device == "vulkan" ? 1 << 18 : 100}).to(device);
    std::atomic<int> wrong = 0;
    {
      std::vector<std::jthread> threads(3);
      for (std::jthread& thread : threads) {
        thread = std::jthread([&] {
          const Buffer pinned = pinned_like(start);
          Array x = start;
          Event previous;
          for (int i = 1; i <= 20; ++i) {
            x = increment(x);
            const Delivery delivery(x, pinned);
            wrong += !previous.ready();
            delivery.event.wait();
            wrong += delivery.last() != static_cast<float>(i);
            previous = delivery.event;
          }
        });
      }
    }
    CHECK(wrong == 0);
  }
}

} // namespace
} // namespace top::test

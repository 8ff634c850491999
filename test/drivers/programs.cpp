// Whole programs on every kind of device, against the interpreter.
#include "gpus.h"

#include <top/interop.h>
#include <top/runtime/driver.h>

#include <catch2/catch.hpp>

#include <thread>

namespace top::test {
namespace {

using stand_in::Call;
using Function = std::function<Arrays(const Arrays&)>;

void check_everywhere(const Function& f, const Arrays& inputs) {
  const Arrays expected = jit(f, {.device = "interp"})(inputs);
  for (const Device device :
       devices({"cuda:0", "cuda:1", "rocm:0", "rocm:1", "rocm:2", "vulkan"})) {
    const Arrays actual = jit(f)(tree_map([&](const Array& x) { return x.to(device); }, inputs));
    for (std::size_t i = 0; i < expected.size(); ++i) {
      CAPTURE(device, i);
      CHECK(actual[i].device() == device);
      CHECK(difference(actual[i], expected[i]) == "");
    }
  }
}

TEST_CASE("kernels that share memory and shuffle run in subgroups of 8, 32 and 64") {
  check_everywhere(
      [](const Arrays& x) {
        return Arrays{sum(x[0]),
                      max(x[0], 0),
                      sum(x[0], 1),
                      transpose(x[0]),
                      cumsum(x[1], 0),
                      sort(x[1]),
                      x[1].at(x[1] + 2).add(1)};
      },
      {whole(spec(f32, {67, 300})), whole(spec(i32, {1500}))});
}

TEST_CASE("matrix and integer dot instructions multiply") {
  check_everywhere(
      [](const Arrays& x) {
        return Arrays{matmul(x[0].astype(f16), x[1].astype(f16)),
                      matmul(x[0].astype(bf16), x[1].astype(bf16)),
                      matmul(x[0].astype(i32), x[1].astype(i32))};
      },
      {whole(spec(i8, {70, 52})), whole(spec(i8, {52, 45}), 2)});
}

TEST_CASE("loops whose length depends on data run, and have gradients") {
  const auto grow = [](const Array& x) {
    return sum(while_loop([](const Array& y) { return max(abs(y)) < 1000; },
                          [](const Array& y) { return 2 * y + flip(y, 0); }, x));
  };
  check_everywhere([&](const Arrays& x) { return Arrays{grad(grow)(x[0]), grow(x[0])}; },
                   {whole(spec(f64, {300}))});
}

TEST_CASE("a kernel takes more words than Vulkan can push") {
  Arrays inputs;
  inputs.reserve(20);
  for (int i = 0; i < 20; ++i) inputs.push_back(whole(spec(f32, {100}), i));
  check_everywhere(
      [](const Arrays& x) {
        Array total = x[0];
        for (const Array& term : x) total = term - total;
        return Arrays{total};
      },
      inputs);
}

TEST_CASE("a grid that is too wide for the device is folded") {
  if (!is_tested(Backend::vulkan)) return;
  const auto ends = [](const Array& x) { return (x + iota(i32, {70'000'000}, 0)).astype(i8); };
  const Buffer result = jit(ends)(scalar(3).to("vulkan")).buffer().to({});
  for (const std::int64_t i : {0, 34'000'001, 35'000'002, 69'999'999})
    CHECK(result.elements<std::int8_t>()[i] == static_cast<std::int8_t>(i + 3));
}

TEST_CASE("a call that repeats is replayed, and stays right") {
  for (const Device device : devices({"cuda", "rocm", "vulkan"})) {
    CAPTURE(device);
    const auto step = [](const Array& x) { return remainder(centred(x), 7); };
    const auto f = jit(step), reference = jit(step, {.device = "interp"});
    Array expected = whole(spec(f32, {30, 20})), x = expected.to(device);
    const auto run = [&](int steps) {
      for (int i = 0; i < steps; ++i) {
        x = f(x);
        expected = reference(expected);
      }
      CHECK(difference(x, expected) == "");
    };
    run(12);
    if (device.backend() == Backend::vulkan) continue;
    stand_in::Machine& machine = machine_of(device);
    const int launches = machine.calls(Call::launch), replays = machine.calls(Call::replay);
    const int waits = machine.calls(Call::synchronize), copies = machine.calls(Call::copy);
    run(10);
    CHECK(machine.calls(Call::replay) == replays + 10);
    CHECK(machine.calls(Call::launch) == launches);
    // The array stayed on the device until it was read.
    CHECK(machine.calls(Call::synchronize) == waits + 1);
    CHECK(machine.calls(Call::copy) == copies + 1);
  }
}

TEST_CASE("a large plain product goes to the vendor's library") {
  const auto f = jit([](const Array& a, const Array& b) { return matmul(a, b); });
  const Array a = whole(spec(f32, {512, 512})), b = whole(a.spec(), 2), expected = f(a, b);
  for (const Device device : devices({"cuda", "rocm"})) {
    const int before = machine_of(device).calls(Call::multiply);
    CHECK(difference(f(a.to(device), b.to(device)), expected) == "");
    CHECK(machine_of(device).calls(Call::multiply) == before + 1);
  }
}

TEST_CASE("graphs are built from nodes, with the library's products between them") {
  const auto step = [](const Array& x) { return sum(matmul(x - max(x, 0), x), 0); };
  const Array x = whole(spec(f32, {512, 512})), expected = jit(step)(x);
  for (const Device device : devices({"cuda", "rocm"})) {
    const auto f = jit(step);
    const Array there = x.to(device);
    for (int i = 0; i < 4; ++i) CHECK(difference(f(there), expected) == "");
    stand_in::Machine& machine = machine_of(device);
    const int replays = machine.calls(Call::replay), products = machine.calls(Call::multiply),
              launches = machine.calls(Call::launch);
    CHECK(difference(f(there), expected) == "");
    CHECK(machine.calls(Call::replay) == replays + 2);
    CHECK(machine.calls(Call::multiply) == products + 1);
    CHECK(machine.calls(Call::launch) == launches);
  }
}

TEST_CASE("fitting an ODE takes a few launches, and a batch of while loops one") {
  const auto misfit = [](const Array& rate, const Array& seen) {
    const auto step = [&](const Array& y, const Array& target) {
      const Array next = y + 1e-3 * rate * flip(y) * (1 - y);
      return std::pair(next, sum(square(next - target)));
    };
    return mean(scan(step, array({0.1, 0.2}), seen).second);
  };
  const auto halvings = [](const Array& x) {
    return while_loop([](const Array& y) { return y(0) > 1e-3; },
                      [](const Array& y) { return stack({y(0) / 2, y(1) + 1}); }, x);
  };
  const Arrays inputs{array({1.5, 0.5}), whole(spec(f64, {10'000, 2})),
                      exp(whole(spec(f64, {300, 2})))};
  const Function f = [&](const Arrays& x) {
    return Arrays{grad(misfit)(x[0], x[1]), vmap(halvings)(x[2])};
  };
  const Arrays expected = jit(f)(inputs);
  for (const Device device : devices({"cuda", "rocm", "vulkan"})) {
    CAPTURE(device);
    const int before = machine_of(device).calls(Call::launch);
    const Arrays actual = jit(f)(tree_map([&](const Array& x) { return x.to(device); }, inputs));
    CHECK(allclose(actual[0].to(Device()), expected[0], 1e-12).item<bool>());
    CHECK(difference(actual[1], expected[1]) == "");
    CHECK(machine_of(device).calls(Call::launch) - before < 20);
  }
}

TEST_CASE("many threads call at once") {
  const Array x = whole(spec(f32, {9, 20})), expected = interpreted_centred(x);
  for (const Device device : devices({"cuda:1", "rocm:1", "vulkan"})) {
    const auto f = jit(centred);
    std::atomic<int> right = 0;
    {
      std::array<std::jthread, 4> threads;
      for (std::jthread& thread : threads)
        thread = std::jthread([&] {
          for (int i = 0; i < 20; ++i) right += difference(f(x.to(device)), expected).empty();
        });
    }
    CAPTURE(device);
    CHECK(right == 80);
  }
}

TEST_CASE("another library's memory need not be aligned for vectors") {
  const Array x = whole(spec(f32, {1025}));
  const auto twice = jit([](const Array& y) { return 2 * y; });
  for (const Device device : devices({"cuda", "rocm"})) {
    const Buffer owner = x.buffer().to(device);
    const auto inside = std::make_shared<driver::Memory>();
    inside->address = owner.memory()->address + sizeof(float);
    const Array tail(Buffer::adopt(spec(f32, {1024}), device, MemorySpace::gpu, inside));
    CHECK(difference(twice(tail), twice(x(slice(1, 1025)))) == "");
  }
}

TEST_CASE("another library gets its memory back only when no work reads it") {
  const Array x = whole(spec(f32, {100}));
  const auto twice = jit([](const Array& y) { return 2 * y; });
  for (const Device device : devices({"cuda", "rocm"})) {
    Array lent(from_dlpack(to_dlpack(x.buffer().to(device))));
    const Array y = twice(lent);
    const int waits = machine_of(device).calls(Call::synchronize);
    lent = {};
    CHECK(machine_of(device).calls(Call::synchronize) == waits + 1);
    CHECK(difference(y, twice(x)) == "");
  }
}

} // namespace
} // namespace top::test

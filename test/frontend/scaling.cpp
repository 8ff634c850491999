// Long programs, long loops and many threads.
#include "checks.h"

#include <atomic>
#include <malloc.h>
#include <pthread.h>

using namespace top;

namespace {

/// Runs `work` on a thread with a stack that any recursion along a long chain would overflow.
void on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{512} << 10);
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, run, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

Array chain(Array x, int length) {
  for (int i = 0; i < length; ++i) x = sin(x);
  return x;
}

std::size_t bytes_in_use() { return mallinfo2().uordblks; }

} // namespace

TEST_CASE("a deep chain does not overflow the stack") {
  constexpr int length = 10000;
  double value = 1, slope = 1, found = 0;
  for (int i = 0; i < length; ++i) slope *= std::cos(std::exchange(value, std::sin(value)));
  on_small_stack([&] { found = grad(chain)(1.0, length).item<double>(); });
  CHECK(found == Approx(slope).epsilon(1e-9));
}

TEST_CASE("a traced gradient grows in proportion to its function") {
  const auto lines = [](int length) {
    return std::ranges::count(trace(grad(chain), spec(f64), Static{length}).to_string(), '\n');
  };
  const auto unit = lines(200) - lines(100);
  CHECK(lines(1000) - lines(100) == 9 * unit);
}

TEST_CASE("a long eager loop does not keep memory") {
  // Each step leaves a large constant in the context, 160 MB in all.
  const auto step = [](int i) {
    const Array table = full({100000}, static_cast<double>(i));
    return grad([&](Array x) { return x * constant(table)[0]; })(1.0).item<int>();
  };
  step(0);
  const auto in_use = [] { return bytes_in_use() + mallinfo2().hblkhd; };
  const std::size_t before = in_use();
  int wrong = 0;
  for (int i = 0; i < 200; ++i) wrong += step(i) != i;
  CHECK(wrong == 0);
  CHECK(in_use() < before + (std::size_t{40} << 20));
}

TEST_CASE("threads trace and call at once") {
  std::atomic<int> traces = 0, wrong = 0;
  const auto shared = jit([&](Array x) {
    ++traces;
    return grad([](Array y) { return sum(y * y); })(x);
  });
  const Graph graph = trace(top::sum, spec(f64, {"n"}));
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int id = 1; id <= 4; ++id) {
      threads.emplace_back([&, id] {
        const auto own = jit([&](Array x) { return graph(shared(x) * id)[0]; });
        for (int i = 0; i < 30; ++i) {
          const Array x = full({1 + i % 2}, static_cast<double>(i));
          wrong += shared(x)[0].item<int>() != 2 * i;
          wrong += own(x).item<int>() != 2 * i * id * (1 + i % 2);
          wrong += graph(full({3000}, 1.0) * i)[0].item<int>() != 3000 * i;
        }
      });
    }
  }
  CHECK(wrong == 0);
  CHECK(traces == 2);
}

TEST_CASE("a tracer cannot be used on another thread") {
  bool refused = false;
  std::ignore = trace(
      [&](Array x) {
        std::jthread([&] {
          try {
            std::ignore = x + 1;
          } catch (const Error& error) {
            refused = error.kind() == ErrorKind::tracer_misuse;
          }
        }).join();
        return x;
      },
      spec(f32));
  CHECK(refused);
}

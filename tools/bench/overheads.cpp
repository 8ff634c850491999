// Times what the C++ API itself costs, and prints JSON.
//   bench_overheads call                     nanoseconds for a cached jit call
//   bench_overheads module                   microseconds to load a small module, and to call it
//   bench_overheads trace|grad|compile OPS   milliseconds for that stage of a long program
#include <top/runtime.h>
#include <top/top.h>

#include <algorithm>
#include <chrono>
#include <unistd.h>

namespace {

using top::Array;

template <class F>
double seconds_of(F work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The median over several runs of calls, since one call is too short for the clock.
template <class F>
double nanoseconds_per_call(F call) {
  constexpr int calls = 10'000;
  std::array<double, 21> runs{};
  (void)call();
  for (double& run : runs) {
    run = seconds_of([&] {
      for (int i = 0; i < calls; ++i) (void)call();
    });
  }
  std::ranges::sort(runs);
  return 1e9 * runs[runs.size() / 2] / calls;
}

void time_calls() {
  const auto f = top::jit([](const Array& x, const Array& y, const Array& z) { return x * y + z; });
  const Array x = top::scalar(2.0), y = top::scalar(3.0), z = top::scalar(4.0);
  const double arrays = nanoseconds_per_call([&] { return f(x, y, z); });
  const double numbers = nanoseconds_per_call([&] { return f(2.0, 3.0, 4.0); });
  fmt::print("{{\"scalar arrays\": {}, \"C++ numbers\": {}}}\n", arrays, numbers);
}

void time_module() {
  const auto layer = [](const Array& w, const Array& x) { return top::tanh(top::matmul(w, x)); };
  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("top-bench-{}.topx", getpid());
  top::trace(layer, top::spec(top::f32, {4, 12}), top::spec(top::f32, {12})).compile().save(path);
  std::array<double, 21> loads{};
  for (double& load : loads) load = seconds_of([&] { (void)top::Module::load(path).entry(); });
  const top::Entry entry = top::Module::load(path).entry();
  std::filesystem::remove(path);
  const double first = loads.front();
  std::ranges::sort(loads);

  const std::vector<float> w(48), x(12);
  std::vector<float> y(4);
  const std::vector arguments{top::borrow(w, {4, 12}), top::borrow(x)};
  top::PreparedCall call = entry.prepare();
  fmt::print(R"({{"First load": {:.4g}, "Later loads": {:.4g}, "A call": {:.4g}, )"
             R"("A prepared call": {:.4g}}})"
             "\n",
             1e6 * first, 1e6 * loads[loads.size() / 2],
             1e-3 * nanoseconds_per_call([&] { return entry(arguments); }),
             1e-3 * nanoseconds_per_call([&] { return call.run({w, x}, {y}); }));
}

/// Each op needs the one before it, so none can be dropped or shared.
Array chain(const Array& x, top::Static<int> ops) {
  Array y = x;
  for (int i = 0; i < *ops / 2; ++i) y = top::sin(y) * x;
  return y;
}

double stage_seconds(std::string_view stage, int ops) {
  const top::Spec scalar = top::spec(top::f64);
  std::optional<top::Graph> graph;
  const auto trace = [&] { graph = top::trace(chain, scalar, top::Static{ops}); };
  const auto grad = [&] { graph = top::trace(top::grad(chain), scalar, top::Static{ops}); };
  if (stage == "trace") return seconds_of(trace);
  if (stage == "grad") return seconds_of(grad);
  const top::Graph gradient = top::trace(top::grad(chain), scalar, top::Static{ops});
  return seconds_of([&] { (void)gradient.compile(); });
}

} // namespace

int main(int argc, char** argv) try {
  const std::string_view what = argc > 1 ? argv[1] : "";
  if (argc == 2 && what == "call") {
    time_calls();
  } else if (argc == 2 && what == "module") {
    time_module();
  } else if (argc == 3 && (what == "trace" || what == "grad" || what == "compile")) {
    // The first use starts MLIR and LLVM.
    stage_seconds(what, 2);
    fmt::print("{}\n", 1e3 * stage_seconds(what, std::stoi(argv[2])));
  } else {
    fmt::print(stderr,
               "usage: bench_overheads call | module | trace OPS | grad OPS | compile OPS\n");
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

// Arrays on devices other than the CPU. The cases tagged [ssh] need test/remote/ssh.sh around them.
#include "checks.h"

#include <top/runtime.h>

#include <csignal>
#include <fstream>
#include <future>

using namespace top;
using test::doubles;
using test::show;

namespace {

Array loss(const Array& w, const Array& x) { return sum(square(matmul(x, w) - 1)); }

/// What must hold of any device with memory of its own.
void check_arrays_on(Device device) {
  const Array x = array<float>({1, 2, 3, 4, 5, 6}, {2, 3}), w = array<float>({1, 0, -1});
  const Array x_there = x.to(device), w_there = w.to(device);
  const std::string both =
      fmt::format("in {} memory on {} with one in main memory", device.memory_space(), device);
  CHECK(x_there.device() == device);
  CHECK(x_there.memory_space() == device.memory_space());
  CHECK(show(x_there) == show(x));
  const Event moved = device.record();
  moved.wait();
  CHECK(moved.ready());
  CHECK(x_there.to("cpu").device() == "cpu");
  CHECK(x_there.reshape({6}).device() == device);
  CHECK(zeros_like(x_there).device() == device);
  CHECK(zeros({0}).to(device).to_vector<float>().empty());
  CHECK_THROWS_WITH(x_there.buffer().data(), Catch::Contains("not in main memory"));

  const Array twice = x_there * 2;
  CHECK(twice.device() == device);
  CHECK_CLOSE(twice, x * 2);
  CHECK_FAILS(cross_memory_space, both, x_there + x);

  const auto step = jit(value_and_grad(loss));
  const auto [value, slope] = step(w_there, x_there);
  CHECK(slope.device() == device);
  CHECK(value.item<float>() == 18);
  CHECK_CLOSE(slope, step(w, x).second);
  CHECK(step.trace_count() == 2);
  CHECK_THROWS_WITH(step(w, x_there), Catch::Contains(both));

  // Numbers, and arrays that a function makes, are parts of the program. A user's arrays are not.
  const auto scale = jit([&](const Array& a, const Array& by) {
    CHECK(a.device() == device);
    return a * by + array<float>({1, 2, 3});
  });
  CHECK_CLOSE(scale(w_there, 3.0), {4, 2, 0});
  CHECK_THROWS_WITH(jit([&](const Array& a) { return a + w; })(w_there), Catch::Contains(both));
  CHECK_FAILS(cross_memory_space, "main memory", jit(top::sin, {.device = device})(w));

  // The gradient of a move comes back, past work on both sides.
  const auto across = [&](const Array& a) { return sum(loss((a * a).to(device), x_there)); };
  const Array back = grad(across)(w);
  CHECK(back.device() == "cpu");
  CHECK_CLOSE(back, grad([&](const Array& a) { return loss(a * a, x); })(w));
  const Array rows = vmap([](const Array& row) { return sum(row.to("cpu")); })(x_there);
  CHECK(rows.device() == "cpu");
  CHECK_CLOSE(rows, {6, 15});

  const auto set = jit([](const Array& a) { return a.at(0).add(1); }, {.donate = {0}});
  const Array kept = zeros({1000}).to(device);
  Array counts = set(kept);
  counts = set(std::move(counts));
  CHECK(counts.to_vector<float>()[0] == 2);
  CHECK(kept.to_vector<float>()[0] == 0);

  const Entry entry = trace(loss, w, x).compile({.device = device}).entry();
  CHECK(entry(std::vector{w_there.buffer(), x_there.buffer()})[0].device() == device);
  CHECK_THROWS_WITH(entry(std::vector{w.buffer(), x_there.buffer()}),
                    Catch::Contains("argument 0 is in main memory, but " + device.name()));
  CHECK_THROWS_WITH(entry.prepare(), Catch::Contains("prepared calls run on the cpu"));
}

std::string contents(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string ssh_folder() {
  const char* folder = std::getenv("TOP_TEST_SSH_FOLDER");
  REQUIRE(folder != nullptr);
  return folder;
}

} // namespace

TEST_CASE("arrays live on a GPU") { check_arrays_on("vulkan"); }

TEST_CASE("pinned memory can be read in place, and does not mix with other memory") {
  const Array x = array<float>({1, 2}), pinned = x.to("vulkan", MemorySpace::pinned);
  CHECK(pinned.buffer().elements<float>()[1] == 2);
  CHECK((pinned + pinned).memory_space() == MemorySpace::pinned);
  CHECK_FAILS(cross_memory_space, "pinned memory on vulkan:0 with one in main", pinned + x);
  CHECK_FAILS(invalid_argument, "cpu:0 has no gpu memory", x.to("cpu", MemorySpace::gpu));
}

TEST_CASE("the library and the transformations leave their results on the device") {
  const Array x = array<float>({3, -1, 2, 0.5}), there = x.to("vulkan");
  const std::function<Array(const Array&)> functions[] = {
      [](const Array& a) { return a[array<bool>({true, false, true, false}).to(a.device())]; },
      [](const Array& a) { return concatenate({a(slice(1, 3)), a}); },
      [](const Array& a) { return std::get<0>(vjp(top::square, a).second(a * 2)); },
      [](const Array& a) { return jacfwd(top::square)(a); },
      [](const Array& a) { return random::uniform(random::key(1).to(a.device()), {4}); },
      [](const Array& a) {
        const auto step = [](const Array& total, const Array& each) {
          return std::pair{total + each, total * scalar(2.0F).to(each.device())};
        };
        return scan(step, scalar(0.0F), a).second;
      }};
  for (const auto& f : functions) {
    CAPTURE(&f - functions);
    CHECK(f(there).device() == "vulkan");
    CHECK_CLOSE(f(there), f(x), 1e-6);
  }
}

TEST_CASE("a graph's constants go to the device of its arguments") {
  const Array weights = linspace(0.0F, 1.0F, 300).astype(f32);
  const Graph graph = trace([&](const Array& x) { return sum(x * weights); }, weights);
  const Array there = ones({300}).to("vulkan");
  CHECK_CLOSE(graph(there)[0], std::vector{150.0}, 1e-5);
  CHECK_CLOSE(grad([&](const Array& x) { return graph(x)[0]; })(there), weights);
}

TEST_CASE("devices are ordered for each kind of work") {
  using enum MemorySpace;
  CHECK(preferred_compute_devices(main, OpKind::contraction) == std::vector{Device()});
  CHECK(std::ranges::count(preferred_compute_devices(gpu, OpKind::trace), Device()) == 0);
  CHECK(preferred_compute_devices(pinned, OpKind::elementwise).front() == Device());
  CHECK(preferred_compute_devices(pinned, OpKind::contraction).back() == Device());
  CHECK(preferred_compute_devices(pinned, OpKind::contraction).size() > 1);
}

TEST_CASE("a remote device's name is a host, and nothing that ssh or a shell would act on") {
  CHECK(Device("ssh://me@box.example:22/hip").name() == "ssh://me@box.example:22/rocm:0");
  CHECK(Device("ssh://[::1]") == "ssh://[::1]/cpu:0");
  CHECK(Device("ssh://box/cuda:1").memory_space() == MemorySpace::remote);
  for (const char* name : {"ssh://", "ssh://-V/cpu", "ssh://-a@b", "ssh://a@-b", "ssh://a b",
                           "ssh://a;b", "ssh://$a", "ssh://a:0", "ssh://a:70000",
                           "ssh://a:", "ssh://a/tpu", "ssh://a/interp", "ssh://a/ssh://b"}) {
    CAPTURE(name);
    CHECK_THROWS_AS(Device(name), Error);
  }
}

TEST_CASE("arrays live on another machine", "[.][ssh]") {
  check_arrays_on("ssh://first/cpu");
  const Array there = ones({3}).to("ssh://first/cpu");
  CHECK_FAILS(check_failed, "on ssh://first/cpu:0: sum 3",
              check(sum(there) < 0, "sum {}", sum(there)));
  CHECK(status(Backend::remote).devices.size() == 1);

  const auto add = jit([](const Array& a, const Array& b) { return a + b; });
  const auto count = [&] {
    Array total = there;
    for (int i = 1; i < 20; ++i) total = add(total, there);
    return total.to_vector<float>()[2];
  };
  std::future<float> other = std::async(std::launch::async, count);
  CHECK(count() == 20);
  CHECK(other.get() == 20);
}

TEST_CASE("host functions run in the client", "[.][ssh]") {
  const Graph graph = Graph::parse(R"(func.func @main(%x: !top<f64[n]>) -> !top<f64[n]> {
    %y = top.host_call "test.reverse"(%x) "" : (f64[n]) -> (f64[n])
    return %y : !top<f64[n]>
  })");
  const Array x = doubles({1, 2, 3}).to("ssh://first/cpu");
  register_host_function("test.reverse", [](auto, auto, auto) { throw std::domain_error("no"); });
  CHECK_THROWS_AS(graph(x), std::domain_error);
  register_host_function("test.reverse", [&](auto, auto, auto) { (void)x.to("cpu"); });
  CHECK_THROWS_WITH(graph(x), Catch::Contains("which is waiting for it"));
  register_host_function(
      "test.reverse", [](auto, std::span<const Buffer> in, std::span<const Buffer> out) {
        std::ranges::reverse_copy(in[0].elements<double>(), out[0].elements<double>().begin());
      });
  CHECK_CLOSE(graph(x)[0], {3, 2, 1});
}

TEST_CASE("a module is sent once, and arrays stay between calls", "[.][ssh]") {
  const std::string log = ssh_folder() + "/counted.requests";
  const Array weights = linspace(0.0, 1.0, 50'000).astype(f64);
  const Graph graph = trace([&](const Array& x) { return x + weights; }, weights);
  const Entry entry = graph.compile({.device = "ssh://counted/cpu"}).entry();
  std::vector state{zeros_like(weights).buffer().to(entry.device())};
  for (int i = 0; i < 10; ++i) state = entry(state);
  CHECK_CLOSE(Array(state[0]), 10 * weights);
  CHECK(contents(log).size() > weights.buffer().byte_size());
  CHECK(contents(log).size() < 2 * weights.buffer().byte_size() + 50'000);
}

TEST_CASE("a server that is killed in mid-call poisons its device", "[.][ssh]") {
  const Device device = "ssh://doomed/cpu";
  const std::string server = ssh_folder() + "/doomed";
  const Array kept = doubles({1, 2}).to(device), start = scalar(1.0).to(device);
  const auto forever = jit([](const Array& x) {
    debug_print("running");
    return while_loop([](const Array& y) { return y > 0; }, [](const Array& y) { return y + 1; },
                      x);
  });
  std::future<Array> call = std::async(std::launch::async, [&] { return forever(start); });
  while (contents(server + ".log").find("running") == std::string::npos &&
         call.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout) {
  }
  const pid_t process = std::stoi(contents(server + ".pid"));
  REQUIRE(process > 1);
  REQUIRE(kill(process, SIGKILL) == 0);

  CHECK_THROWS_WITH(call.get(), Catch::Contains("lost the connection to ssh://doomed/cpu:0"));
  CHECK_FAILS(device_error, "its arrays are gone: lost the connection", kept.to_vector<double>());
  CHECK_FAILS(device_error, "poisoned", doubles({3}).to(device));
  CHECK(status(Backend::remote).status == BackendStatus::poisoned);
  CHECK_CLOSE(doubles({3}).to("ssh://first/cpu"), doubles({3}));
}

// Modules as an application uses them: entry points, targets, donation and prepared calls.
#include "checks.h"

#include <top/runtime.h>
#include <top/runtime/image.h>

#include <filesystem>
#include <unistd.h>

using namespace top;
using Catch::Contains;
using test::doubles;

namespace {

const void* address(const Array& array) { return array.buffer().data(); }

Array bump(const Array& table, const Array& row) { return table.at(row).add(1.0); }

} // namespace

TEST_CASE("one file holds several entry points and targets, with one copy of their constants") {
  const Array weights = linspace(0.0, 1.0, 20'000).astype(f64);
  const Graph scaled = trace([&](const Array& by) { return sum(weights * by); }, spec(f64));
  const Graph shifted = trace([&](const Array& by) { return max(weights + by); }, spec(f64));
  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("top-entries-{}.topx", getpid());
  compile({{"scaled", scaled}, {"shifted", shifted}}, {.arch = "aarch64,x86-64-v2,sm_80"})
      .save(path);
  const std::size_t size = std::filesystem::file_size(path);
  const Module module = Module::load(path);
  std::filesystem::remove(path);

  CHECK(size < 2 * weights.buffer().byte_size());
  CHECK(module.images().size() == 3);
  CHECK(module.entry_names() == std::vector<std::string>{"scaled", "shifted"});
  const std::vector two{scalar(2.0).buffer()};
  CHECK_CLOSE(Array(module.entry("scaled")(two)[0]), std::vector{2e4});
  CHECK_CLOSE(Array(module.entry("shifted")(two)[0]), std::vector{3.0});
  CHECK_THROWS_WITH(module.on("vulkan").entry("scaled"),
                    Contains("no code for vulkan:0, only for cpu") && Contains("cuda 'sm_80'"));
  CHECK_FAILS(invalid_argument, "is given twice", compile({{"a", scaled}, {"a", shifted}}));
  CHECK_THROWS_WITH(Module({module.image(), scaled.compile().image()}),
                    Contains("different entry points"));
}

TEST_CASE("a donated array is updated in place, unless someone could see that") {
  const auto step = jit(bump, {.donate = {0}});
  Array table = zeros({100, 8}, f64);
  const void* home = address(table);
  for (int i = 0; i < 3; ++i) table = step(std::move(table), 7);
  CHECK(address(table) == home);
  CHECK(table(7, 0).item<double>() == 3);

  CHECK(step(table, 7)(7, 0).item<double>() == 4);
  const Array other_handle = table.reshape({800});
  table = step(std::move(table), 7);
  CHECK(address(table) != home);
  CHECK(other_handle[56].item<double>() == 3);

  const std::vector<double> theirs(800);
  CHECK(sum(step(Array(borrow(theirs, {100, 8})), 0)).item<double>() == 8);
  CHECK(theirs[0] == 0);
  CHECK_FAILS(invalid_argument, "cannot donate argument 2", jit(bump, {.donate = {2}})(table, 0));
}

TEST_CASE("donation changes no answer") {
  const auto f = [](const Array& a, const Array& b, const Array& small) {
    const Array rolled =
        fori_loop(0, 3, [](const Array&, const Array& c) { return flip(c) + c * 2; }, b);
    const Array updated = a.at(5).set(sum(small));
    return Arrays{rolled, updated, updated, small * 2, small, exp(updated * 0.01) + rolled};
  };
  const auto a = [] { return linspace(0.0, 9.0, 200).astype(f64); };
  const Arrays expected = jit(f)(a(), a() * 3, doubles({1, 2}));
  const Arrays actual = jit(f, {.donate = {0, 1, 2}})(a(), a() * 3, doubles({1, 2}));
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK_CLOSE(actual[i], expected[i]);
}

TEST_CASE("a prepared call checks its views, and runs") {
  const auto f = [](const Array& x, const Array& gain) {
    check(gain > 0, "the gain is {}", gain);
    return x * gain;
  };
  const Entry entry = trace(f, spec(f32, {"n"}), spec(f32)).compile().entry();
  CHECK_THROWS_WITH(entry.prepare(), Contains("n needs a value"));
  CHECK_THROWS_WITH(entry.prepare({{"n", 3}, {"m", 1}}), Contains("'m' is in no argument"));
  CHECK_THROWS_WITH(entry.prepare({{"n", -1}}), Contains("is negative"));

  PreparedCall call = entry.prepare({{"n", 3}});
  CHECK(call.signature().results[0].spec == spec(f32, {3}));
  std::vector<float> x{1, 2, 3}, y(3), longer(4);
  std::vector<double> wide(3);
  float gain = -1;
  const auto problem = [](Status status) {
    return status ? "" : fmt::format("{}: {}", to_string(status.kind()), status.message());
  };
  CHECK_THAT(problem(call.run({x, {&gain, 1}}, {y})),
             Contains("check_failed") && Contains("gain is -1"));
  gain = 2;
  CHECK(problem(call.run({x, {&gain, 1}}, {y})).empty());
  CHECK(y == std::vector<float>{2, 4, 6});
  CHECK(problem(call.run({x, {&gain, 1}}, {longer})) ==
        "shape_mismatch: output 0: expected 3 elements, given 4");
  CHECK(problem(call.run({wide, {&gain, 1}}, {y})) ==
        "dtype_mismatch: input 0: expected f32, given f64");
  CHECK(problem(call.run({x, {&gain, 1}}, {x})) == "invalid_argument: output 0 overlaps input 0");
  CHECK_THAT(problem(call.run({x}, {y})), Contains("expected 2 inputs"));
}

TEST_CASE("a prepared call reports a size that comes from data") {
  const auto front = [](const Array& x) { return dynamic_truncate(x, sum(x > 0)); };
  PreparedCall call = trace(front, spec(f32, {4})).compile().entry().prepare();
  std::vector<float> x{5, 6, 7, 0}, y(4);
  for (const std::int64_t length : {3, 2}) {
    x[length] = 0;
    REQUIRE(call.run({x}, {y}).ok());
    CHECK(call.result_shape(0)[0] == length);
    CHECK(y[1] == 6);
  }
}

TEST_CASE("a prepared call steps a donated state in place") {
  const Graph graph = trace([](const Array& s) { return s.at(0).add(s[1]); }, spec(f64, {"n"}));
  for (const std::int64_t n : {2, 500}) {
    const Graph fixed = trace([&](const Array& s) { return graph(s); }, spec(f64, {n}));
    PreparedCall call = fixed.compile({.donate = {0}}).entry().prepare();
    std::vector<double> state(n, 1), next(n);
    for (int i = 0; i < 3; ++i) REQUIRE(call.run({state}, {state}).ok());
    REQUIRE(call.run({state}, {next}).ok());
    CHECK(state[0] == 4);
    CHECK(next[0] == 5);
  }
}

TEST_CASE("a prepared call has only the room for loops that it was given") {
  const auto f = [](const Array& x) {
    return while_loop([](const Array& y) { return y < 100; }, [](const Array& y) { return y * y; },
                      x);
  };
  const Entry entry = trace(grad(f), spec(f64)).compile().entry();
  const double x = 2;
  double slope = 0;
  PreparedCall cramped = entry.prepare();
  const Status status = cramped.run({{&x, 1}}, {{&slope, 1}});
  CHECK(status.kind() == ErrorKind::out_of_memory);
  CHECK_THAT(status.message(), Contains("max_steps"));
  PreparedCall roomy = entry.prepare({}, {.loop_bytes = 1024});
  for (int i = 0; i < 100; ++i) REQUIRE(roomy.run({{&x, 1}}, {{&slope, 1}}).ok());
  CHECK(slope == 1024);
}

TEST_CASE("a loaded module outlasts its file, which names no folder of its author's") {
  const Array weights = linspace(0.0, 1.0, 20'000).astype(f64);
  constexpr int line = __LINE__ + 2;
  const auto f = [&](const Array& by) {
    check(by > 0, "not positive");
    return sum(weights * by);
  };
  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("top-own-{}.topx", getpid());
  trace(jit(f, {.check_nans = true}), spec(f64)).compile({.arch = "x86-64-v2,sm_80"}).save(path);
  const std::string folder = std::filesystem::path(__FILE__).parent_path();
  CHECK(read_file(path).bytes.find(folder) == std::string_view::npos);
  const Entry entry = Module::load(path).entry();
  std::filesystem::resize_file(path, 0);
  CHECK_CLOSE(Array(entry(std::vector{scalar(2.0).buffer()})[0]), std::vector{2e4});
  std::filesystem::remove(path);
  CHECK_THROWS_WITH(entry(std::vector{scalar(-1.0).buffer()}),
                    fmt::format("deployment.cpp:{}: not positive", line));
}

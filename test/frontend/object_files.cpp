// The library's functions as object files, which are linked and called here.
#include "checks.h"

#include <dlfcn.h>
#include <filesystem>
#include <regex>
#include <unistd.h>

using namespace top;
using Catch::Contains;

namespace {

using Function = std::function<Array(const Array&)>;

std::size_t workspace_bytes(const std::string& header) {
  std::smatch bytes;
  REQUIRE(std::regex_search(header, bytes, std::regex("MODEL_MAIN_WORKSPACE_BYTES (\\d+)")));
  return std::stoul(bytes[1]);
}

/// An object in a shared library.
class Linked {
public:
  Linked(const Function& f, const Array& like, const ObjectOptions& options = {})
      : Linked(trace(f, like), options) {}
  Linked(const Graph& graph, const ObjectOptions& options)
      : result_(graph.signature().results[0].spec) {
    const ObjectFile file = graph.compile_object(options);
    header = file.header;
    static int count = 0;
    const std::filesystem::path folder =
        std::filesystem::temp_directory_path() / fmt::format("top-object-{}-{}", getpid(), count++);
    std::filesystem::create_directory(folder);
    file.save(folder / "model.o");
    const std::string link =
        fmt::format("cd '{}' && '{}' -shared model.o -o model.so", folder.string(), TOP_C_COMPILER);
    // NOLINTNEXTLINE(concurrency-mt-unsafe, bugprone-command-processor): the test's own words.
    REQUIRE(std::system(link.c_str()) == 0);
    library_ = dlopen((folder / "model.so").c_str(), RTLD_NOW);
    std::filesystem::remove_all(folder);
    REQUIRE(library_ != nullptr);
  }
  Linked(const Linked&) = delete;
  Linked& operator=(const Linked&) = delete;
  ~Linked() { dlclose(library_); }

  template <class... Pointers>
  int call(Pointers... arrays) const {
    std::vector<char> workspace(workspace_bytes(header), -1);
    return reinterpret_cast<int (*)(Pointers..., void*)>(dlsym(library_, "model_main"))(
        arrays..., workspace.data());
  }
  [[nodiscard]] int status(const Array& x) const {
    return call(x.buffer().data(), Buffer::allocate(result_).data());
  }
  Array operator()(const Array& x) const {
    const Buffer y = Buffer::allocate(result_);
    REQUIRE(call(x.buffer().data(), y.data()) == 0);
    return Array(y);
  }

  std::string header;

private:
  Spec result_;
  void* library_ = nullptr;
};

/// One that stands in for arithmetic on doubles or a conversion to them, if the Cortex-M4's code
/// calls any.
std::string helper_for_doubles(const Function& f, const Array& like) {
  const std::string code = trace(f, like).compile_object({.arch = "cortex-m4"}).code;
  std::smatch found;
  std::regex_search(code, found, std::regex("__aeabi_(d[a-z2]+|[a-z]+2d)\\b"));
  return found.str();
}

Array valley(const Array& x, const Array& p) {
  return stack({10 * (x[1] - x[0] * x[0]), p[0] - x[0]});
}

Array decay(const Array& k) {
  return odeint([&](const Array& y, const Array&) { return -k * y; }, ones_like(k),
                array({0.0F, 1.0F}))[1];
}

Array halve_until_small(const Array& x) {
  return while_loop([](const Array& y) { return sum(y) > 1; },
                    [](const Array& y) { return y * cos(y * 1e-3) / 2; }, x);
}

} // namespace

TEST_CASE("the library works in an object, and on a microcontroller stays in f32") {
  const auto [name, f] = GENERATE(table<const char*, Function>({
      {"least_squares",
       [](const Array& p) {
         return least_squares([&](const Array& x) { return valley(x, p); }, zeros_like(p)).x;
       }},
      {"minimize",
       [](const Array& p) {
         const auto circle = [](const Array& x) { return sum(x * x) - 1; };
         return minimize([&](const Array& x) { return sum(square(x - p)); }, p,
                         {.equalities = circle})
             .x;
       }},
      {"newton", grad([](const Array& p) {
         return sum(newton([&](const Array& x) { return x * exp(x) - p; }, p).x);
       })},
      {"cg", [](const Array& p) { return cg([&](const Array& x) { return p * x; }, cos(p)).x; }},
      {"gmres",
       [](const Array& p) {
         return gmres([&](const Array& x) { return p * x + x[0]; }, cos(p)).x;
       }},
      {"odeint", decay},
      {"random",
       [](const Array& p) {
         return random::normal(random::key(convert(p[0] * 9, i32)), {40}, f32);
       }},
      {"spectrum", [](const Array& p) { return abs(fft::rfft(tan(p[0] * arange(64, f32) / 99))); }},
      {"functions",
       [](const Array& p) { return atan2(pow(p, p), asinh(lgamma(p))) + rem(1e9 * p, 7); }},
      {"pinv", [](const Array& p) { return linalg::pinv(cos(outer(p, arange(5, f32)))); }},
      {"size from data", [](const Array& p) { return sum(unique(concatenate({p, p, p + 1}))); }},
  }));
  CAPTURE(name);
  const Array p = array({0.7F, 1.5F});
  CHECK(max(abs(Linked(f, p)(p) - jit(f)(p))) < 1e-4);
  CHECK(helper_for_doubles(f, p).empty());
}

TEST_CASE("doubles on a Cortex-M4 are the compiler's helpers") {
  CHECK(helper_for_doubles([](const Array& x) { return x * x; }, 1.0) == "__aeabi_dmul");
}

TEST_CASE("a failure is a status that the header explains") {
  const auto root = [](const Array& p) {
    check(p < 100, "{} is too large */ \"really\"", p);
    return newton([&](const Array& x) { return x * x - p; }, ones_like(p)).x;
  };
  const Linked object(root, 1.0);
  CHECK_CLOSE(object(4.0), {2}, 1e-12);
  CHECK_THAT(object.header,
             Contains(fmt::format(R"(case {}: return "object_files.cpp:)", object.status(200.0))) &&
                 Contains(R"(: ? is too large *\057 \"really\"";)"));
  CHECK(std::regex_search(
      object.header,
      std::regex(fmt::format("case {}: return .*newton: found no root", object.status(-1.0)))));
}

TEST_CASE("only a donated argument can be updated in place") {
  const Array x = arange(300, f64);
  const auto f = GENERATE(Function([](const Array& v) { return flip(v); }),
                          Function([](const Array& v) { return v.at(3).add(1.0); }));
  const Buffer state = Buffer::copy_of(x.spec(), x.buffer().data());
  CHECK(Linked(f, x).call(state.data(), state.data()) == 1);
  const Linked donating(f, x, {.donate = {0}});
  CHECK(array_equal(donating(x), f(arange(300, f64))).item<bool>());
  CHECK(array_equal(x, arange(300, f64)).item<bool>());
  CHECK(donating.call(state.data(), state.data()) == 0);
  CHECK(array_equal(Array(state), f(x)).item<bool>());
}

TEST_CASE("a donated argument may be passed as any result") {
  const Array x = arange(1024, f32), v = cos(x);
  const auto step = [](const Array& a, const Array& b) { return Arrays{a + b, a - 2 * b, a}; };
  const Linked object(trace(step, x, v), {.donate = {0, 1}});
  std::array order{0, 1, 2};
  do {
    const std::array arrays{Buffer::copy_of(x.spec(), x.buffer().data()),
                            Buffer::copy_of(v.spec(), v.buffer().data()),
                            Buffer::allocate(x.spec())};
    REQUIRE(object.call(arrays[0].data(), arrays[1].data(), arrays[order[0]].data(),
                        arrays[order[1]].data(), arrays[order[2]].data()) == 0);
    for (int i = 0; i < 3; ++i)
      CHECK(array_equal(Array(arrays[order[i]]), step(x, v)[i]).item<bool>());
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("a microcontroller does not widen its weights into RAM") {
  const DType dtype = GENERATE(i8, f16);
  const Array weights = convert(reshape(arange(128 * 128) % 9, {128, 128}), dtype);
  const auto layer = [&](const Array& x) { return tanh(matmul(x, convert(weights, f32) * 0.01)); };
  const auto recurrent = [&](const Array& x) {
    return fori_loop(0, 50, [&](const Array&, const Array& state) { return layer(state); }, x);
  };
  for (const Function& f : {Function(layer), Function(recurrent)}) {
    const std::string header =
        trace(f, spec(f32, {2, 128})).compile_object({.arch = "cortex-m4"}).header;
    CHECK(workspace_bytes(header) < 8192);
  }
}

TEST_CASE("a transform of prime length fits a microcontroller") {
  const Graph graph = trace([](const Array& x) { return fft::rfft(x); }, spec(f32, {127}));
  CHECK(graph.compile_object({.arch = "cortex-m4"}).code.size() < 32 << 10);
}

TEST_CASE("the gradient of an unbounded loop needs room") {
  const Function slope = grad([](const Array& x) { return sum(halve_until_small(x)); });
  const Array x = array({90.0, 3.0});
  CHECK_THROWS_WITH(trace(slope, x).compile_object(), Contains("object_files.cpp:") &&
                                                          Contains("max_steps") &&
                                                          Contains("loop_bytes"));
  CHECK(max(abs(Linked(slope, x, {.loop_bytes = 4096})(x) - slope(x))) < 1e-15);
  CHECK(Linked(slope, x, {.loop_bytes = 64}).status(x) == 2);

  const Array k = array({0.5F});
  CHECK_CLOSE(
      Linked(grad([](const Array& v) { return sum(decay(v)); }), k, {.loop_bytes = 1 << 16})(k),
      {-std::exp(-0.5)}, 1e-4);
}

TEST_CASE("what an object cannot do is an error at its line") {
  const auto object = [](const Function& f, const Spec& like = spec(f64, {3, 3})) {
    return trace(f, like).compile_object();
  };
  CHECK_FAILS(unsupported, "cannot print",
              object([](const Array& x) { return debug_print("{}", x), x; }));
  CHECK_FAILS(unsupported, "use eigh or svd",
              object([](const Array& x) { return linalg::eigvals(x); }));
  CHECK_FAILS(unsupported, "pad it", object([](const Array& x) { return unique(x); }));
  CHECK_THROWS_WITH(object([](const Array& x) { return x; }, spec(f32, {"n"})),
                    Contains("Graph::specialize"));
  const Graph graph = trace([](const Array& x) { return x + 1; }, spec(f32, {1 << 30}));
  CHECK_FAILS(invalid_argument, "must be a letter", graph.compile_object({.name = "my model"}));
  CHECK_FAILS(out_of_memory, "32 bits", graph.compile_object({.arch = "armv7-a"}));
  CHECK_FAILS(unsupported, "compile_object", graph.compile({.arch = "cortex-m4"}));
}

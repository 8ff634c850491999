#include "helpers.h"

#include <top/runtime/abi.h>
#include <top/runtime/image.h>
#include <top/runtime/reports.h>

#include <atomic>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

using namespace top;
using Call = top::abi::Call;

namespace {

#ifdef __x86_64__
constexpr const char* host_triple = "x86_64-unknown-linux-gnu";
#else
constexpr const char* host_triple = "aarch64-unknown-linux-gnu";
#endif

/// A module whose entry `main` runs `code`.
ModuleImage make_image(EntryInfo info, top::abi::EntryFunction code) {
  info.name = "main";
  info.function = "forward";
  return {.triple = host_triple,
          .library = test::bytes_in(TOP_FORWARD_LIBRARY),
          .constants = Buffer::copy_of(spec(u8, {sizeof code}), static_cast<void*>(&code)),
          .entries = {std::move(info)}};
}

Entry make_entry(EntryInfo info, top::abi::EntryFunction code) {
  return Module(make_image(std::move(info), code)).entry();
}

const Signature vector_to_vector{{{"x", spec(i64, {"n"})}}, {{"y", spec(i64, {"n"})}}};

/// Adds one to each element in a task of its own, by way of the thread's scratch area.
ModuleImage increment_image() {
  return make_image({.signature = vector_to_vector,
                     .symbols = {"n"},
                     .arena_bytes = "8*n",
                     .scratch_bytes = 8,
                     .parallel = true},
                    [](Call* call) {
                      const auto task = [](const void* closure, std::int64_t i, void* scratch) {
                        const auto* call = static_cast<const Call*>(closure);
                        auto& slot = *static_cast<volatile std::int64_t*>(scratch);
                        slot = static_cast<const std::int64_t*>(call->arguments[0])[i];
                        static_cast<std::int64_t*>(call->results[0])[i] += slot + 1;
                      };
                      std::fill_n(static_cast<std::int64_t*>(call->results[0]), call->symbols[0],
                                  0);
                      call->services->parallel_for(call, task, call, call->symbols[0]);
                    });
}

/// Whether each task ran exactly once, undisturbed.
bool increments(const Entry& entry, std::int64_t count) {
  const std::vector input{Buffer::allocate(spec(i64, {count}))};
  const std::span x = input[0].elements<std::int64_t>();
  std::iota(x.begin(), x.end(), 0);
  return std::ranges::equal(entry(input)[0].elements<std::int64_t>(), x, {}, {},
                            [](std::int64_t value) { return value + 1; });
}

/// Four tasks that can end only if four threads, with four scratch areas, run them at once.
bool four_threads_meet() {
  static std::atomic<int> arrived;
  static std::array<void*, 4> areas;
  arrived = 0;
  (void)make_entry({.scratch_bytes = 1, .parallel = true}, [](Call* call) {
    const auto task = [](const void*, std::int64_t i, void* scratch) {
      areas[i] = scratch;
      for (++arrived; arrived < 4;) std::this_thread::yield();
    };
    call->services->parallel_for(call, task, nullptr, 4);
  })({});
  std::ranges::sort(areas);
  return std::ranges::adjacent_find(areas) == areas.end();
}

struct Threads {
  explicit Threads(int count) { set_thread_count(count); }
  ~Threads() { set_thread_count(0); }
};

/// Whether `work` gives true in a child process, and does not hang there.
bool holds_in_child(const std::function<bool()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      std::_Exit(work() ? 0 : 1);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      std::_Exit(1);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

/// An entry that calls the host function `name`, and gives what that says.
Entry asking(const std::string& name, const std::function<bool()>& answer) {
  register_host_function(name, [answer](auto, auto, std::span<const Buffer> outputs) {
    outputs[0].elements<bool>()[0] = answer();
  });
  return make_entry({.signature = {{}, {{"", spec(bool_)}}},
                     .parallel = true,
                     .host_calls = {{name, "", {}, {spec(bool_)}}}},
                    [](Call* call) { call->services->host_call(call, 0, call->results); });
}

bool says_yes(const Entry& entry) { return entry({})[0].elements<bool>()[0]; }

} // namespace

TEST_CASE("each task runs once on any number of threads") {
  const Entry entry = Module(increment_image()).entry();
  for (const int count : {1, 2, 3, 8}) {
    const Threads threads(count);
    for (const std::int64_t tasks : {0, 1, 2, 7, 513, 100003}) CHECK(increments(entry, tasks));
    CHECK(entry.temp_bytes(std::vector{parse_literal("9xi64=0")}) == 128U + 64U * count);
  }
  CHECK_ERROR(set_thread_count(-1), invalid_argument, "thread count");
}

TEST_CASE("many threads call one entry while the pool changes size") {
  const Threads threads(3);
  const Entry entry = Module(increment_image()).entry();
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> callers(4);
    for (int caller = 0; caller < 4; ++caller) {
      callers[caller] = std::jthread([&, caller] {
        for (int i = 0; i < 2000; ++i) {
          if (i % 500 == 0) set_thread_count(2 + caller);
          wrong += !increments(entry, i % 50);
        }
      });
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("sleeping workers wake, and a forked child gets its own") {
  const Threads threads(4);
  CHECK(four_threads_meet());
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  CHECK(four_threads_meet());
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) std::exit(four_threads_meet() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("a child can call, whatever other threads were doing at the fork") {
  const Threads threads(2);
  const Entry entry = asking("test.increments", [inner = Module(increment_image()).entry()] {
    return increments(inner, 9);
  });
  // Each holds one of the runtime's locks for much of its time.
  const std::function<bool()> jobs[] = {
      [&] { return says_yes(entry); },
      [] { return find_host_function("test.increments") != nullptr; },
      [] { return !Dim::symbol("n").is_static(); }, [] { return Device("interp") != Device(); },
      [] { return Buffer::allocate(spec(u8, {1 << 20})).size() != 0; }};
  for (const std::function<bool()>& job : jobs) {
    REQUIRE(job());
    const std::jthread busy([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) job();
    });
    for (int i = 0; i < 100; ++i) REQUIRE(holds_in_child(job));
  }
}

TEST_CASE("a host function may use the pool, and may fork") {
  const Threads threads(4);
  CHECK(says_yes(asking("test.meet", four_threads_meet)));
  CHECK(says_yes(asking("test.fork", [] { return holds_in_child(four_threads_meet); })));
}

TEST_CASE("a host function may call its caller, whose arena stays intact") {
  const Spec number = spec(i64);
  const Entry sum = make_entry({.signature = {{{"", number}}, {{"", number}}},
                                .arena_bytes = 8,
                                .host_calls = {{"test.sum_below", "config", {number}, {number}}}},
                               [](Call* call) {
                                 auto& n = *static_cast<std::int64_t*>(call->arena);
                                 n = *static_cast<const std::int64_t*>(call->arguments[0]);
                                 void* const arrays[] = {&n, call->results[0]};
                                 call->services->host_call(call, 0, arrays);
                                 *static_cast<std::int64_t*>(call->results[0]) += n;
                               });
  const auto call = [&](std::int64_t n) {
    return sum(std::vector{Buffer::copy_of(number, &n)})[0].elements<std::int64_t>()[0];
  };
  CHECK_ERROR(call(1), unsupported, "'test.sum_below'");
  register_host_function("test.sum_below",
                         [&](std::string_view config, std::span<const Buffer> inputs,
                             std::span<const Buffer> outputs) {
                           CHECK(config == "config");
                           const std::int64_t n = inputs[0].elements<std::int64_t>()[0];
                           outputs[0].elements<std::int64_t>()[0] = n == 0 ? 0 : call(n - 1);
                         });
  CHECK(call(4) == 10);
  CHECK(call(5) == 15);
}

TEST_CASE("a host function's exception reaches the caller, and later host calls give zeros") {
  static std::int64_t output = 0;
  int calls = 0;
  register_host_function("test.fail", [&](auto&&...) {
    ++calls;
    throw std::domain_error("failed");
  });
  const Entry entry =
      make_entry({.host_calls = {{"test.fail", "", {}, {spec(i64)}}}}, [](Call* call) {
        void* const arrays[] = {&output};
        call->services->host_call(call, 0, arrays);
        output = 7;
        if (call->failed != 0) call->services->host_call(call, 0, arrays);
      });
  CHECK_THROWS_AS(entry({}), std::domain_error);
  CHECK(calls == 1);
  CHECK(output == 0);
}

TEST_CASE("memory allocated during a call is aligned and distinct, and can run out") {
  static std::vector<std::pair<std::uintptr_t, std::int64_t>> ranges;
  const Entry entry = make_entry({}, [](Call* call) {
    for (const std::int64_t bytes : {1L, 100L, 65000L, 1000L, 3000000L, 5L, 1L << 60})
      ranges.emplace_back(reinterpret_cast<std::uintptr_t>(call->services->allocate(call, bytes)),
                          bytes);
  });
  CHECK_ERROR(entry({}), out_of_memory, "cannot allocate");
  CHECK(ranges.back().first == 0);
  ranges.pop_back();
  std::ranges::sort(ranges);
  for (std::uintptr_t end = 1; const auto& [start, bytes] : ranges) {
    CHECK(start % 64 == 0);
    CHECK(start >= std::exchange(end, start + bytes));
  }
  CHECK_ERROR(make_entry({.arena_bytes = 1LL << 60}, nullptr)({}), out_of_memory,
              "cannot allocate");
}

TEST_CASE("code does not run on sizes that break its assumptions") {
  const Entry entry =
      make_entry({.signature = vector_to_vector, .assumptions = {{"n - 2", "slice"}}}, nullptr);
  CHECK_ERROR(entry(std::vector{parse_literal("1xi64=0")}), shape_mismatch,
              "slice: needs n >= 2, but n is 1");
}

TEST_CASE("a profile counts each kernel's launches") {
  const Entry entry = make_entry({.kernels = {"idle", "busy"}}, [](Call* call) {
    for (const int kernel : {1, -1, 1, -1}) call->services->mark(call, kernel);
  });
  CHECK(entry({}).empty());
  const std::vector<KernelTime> times = entry.profile({});
  REQUIRE(times.size() == 2);
  CHECK(times[0].launches == 0);
  CHECK(times[0].seconds == 0);
  CHECK(times[1].kernel == "busy");
  CHECK(times[1].launches == 2);
}

TEST_CASE("loaded modules stay apart, and hold no file descriptors") {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();
  ModuleImage image = make_image({.signature = {{}, {{"", spec(u8)}}}}, nullptr);
  image.entries[0].function = "identify";
  const std::size_t digit = image.library.find("version 0") + 8;
  std::vector<Entry> entries;
  for (char version = 0; version < 20; ++version) {
    image.library[digit] = version;
    entries.push_back(Module(image).entry());
  }
  for (char version = 0; const Entry& entry : entries)
    CHECK(entry({})[0].elements<char>()[0] == version++);
  CHECK(descriptors() == before);
}

TEST_CASE("thousands of modules stay loaded where a process may open few files") {
  ModuleImage image = make_image({.signature = {{}, {{"", spec(u8)}}}}, nullptr);
  image.entries[0].function = "identify";
  const std::size_t digit = image.library.find("version 0") + 8;
  const auto load_many = [&] {
    const rlimit few = {32, 32};
    if (setrlimit(RLIMIT_NOFILE, &few) != 0) return false;
    constexpr int count = 4000, loads = 5000, versions = 127;
    std::vector<std::pair<Entry, char>> entries(count);
    // The last loads replace modules while others stay.
    for (int i = 0; i < loads; ++i) {
      image.library[digit] = static_cast<char>(i % versions);
      entries[3 * i % count] = {Module(image).entry(), image.library[digit]};
    }
    return std::ranges::all_of(entries, [](const std::pair<Entry, char>& each) {
      return each.first({})[0].elements<char>()[0] == each.second;
    });
  };
  CHECK(holds_in_child(load_many));
}

TEST_CASE("a module in memory has the bytes of its file, and outlives them") {
  const test::Folder folder;
  ModuleImage image = increment_image();
  image.entries[0].host_calls = {{reports::check, reports::placed({"/private/f.cpp", 3}, "bad")}};
  const Module module(image);
  module.save(folder / "m.topx");
  std::string bytes = module.serialize();
  CHECK(bytes == test::bytes_in(folder / "m.topx"));
  CHECK(bytes.find("f.cpp") != std::string::npos);
  CHECK(bytes.find("/private") == std::string::npos);

  const Module copy = Module::deserialize(bytes);
  CHECK(copy.serialize() == bytes);
  CHECK_ERROR(Module::deserialize(bytes, "interp"), unsupported, "needs the program's text");
  CHECK_ERROR(Module::deserialize(bytes.substr(0, 100)), file_error, "truncated");
  CHECK_ERROR(Module::deserialize({}), file_error, "not a Top module");
  bytes.back() ^= 1;
  CHECK_ERROR(Module::deserialize(bytes), file_error, "<bytes>: the module is damaged");
  std::ranges::fill(bytes, 0);
  CHECK(increments(copy.entry(), 100));
}

TEST_CASE("a saved module loads and runs") {
  const test::Folder folder;
  ModuleImage image = increment_image();
  image.entries[0].kernels = {"add"};
  image.entries[0].host_calls = {
      {"f", std::string("\0\xff", 2), {spec(c64, {"n floordiv 2"})}, {}}};
  Module(image).save(folder / "m.topx");
  const Module module = Module::load(folder / "m.topx");
  CHECK(increments(module.entry(), 100));
  CHECK(module.entry().signature().results[0].name == "y");
  const EntryInfo& info = module.image().entries[0];
  CHECK(info.kernels == image.entries[0].kernels);
  CHECK(info.host_calls[0].config == image.entries[0].host_calls[0].config);
  CHECK(info.host_calls[0].inputs == image.entries[0].host_calls[0].inputs);
  CHECK_ERROR(module.entry("other"), invalid_argument, "no entry 'other'; it has 'main'");
  CHECK_ERROR(Module::load(folder / "m.topx", "interp"), unsupported, "needs the program's text");

  const FileContents file = read_file(folder / "m.topx");
  CHECK(static_cast<const void*>(read_images(file)[0].constants.data()) ==
        file.bytes.substr(file.bytes.size() - sizeof(void*)).data());
}

TEST_CASE("any damage to a module file is noticed") {
  const test::Folder folder;
  ModuleImage image = increment_image();
  image.library = "not an ELF file";
  Module(image).save(folder / "m.topx");
  CHECK_ERROR(Module::load(folder / "m.topx"), file_error, "m.topx: cannot load the module's code");
  const std::string whole = test::bytes_in(folder / "m.topx");
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string damaged = whole;
    damaged[i] ^= 4;
    CHECK_ERROR(read_images({"m.topx", damaged}), file_error, "m.topx: ");
    CHECK_ERROR(read_images({"m.topx", whole.substr(0, i)}), file_error, "m.topx: ");
  }
}

TEST_CASE("a field from a later release is skipped or refused, as its tag says") {
  const test::Folder folder;
  ModuleImage image = increment_image();
  image.cpu = "a later field";
  Module(image).save(folder / "m.topx");
  const std::string saved = test::bytes_in(folder / "m.topx");

  // Moves that field to the end of its record, under another tag, and mends the checksum.
  const auto with_tag = [&](std::uint8_t tag) {
    std::string bytes = saved;
    constexpr std::size_t tag_and_lengths = 1 + 8 + 8, checksum_offset = 12, header_size = 24;
    const std::size_t start = bytes.find(image.cpu) - tag_and_lengths;
    const std::size_t end = bytes.find(image.library) + image.library.size();
    bytes[start] = static_cast<char>(tag);
    std::rotate(&bytes[start], &bytes[start + tag_and_lengths + image.cpu.size()], &bytes[end]);
    const std::uint32_t sum =
        crc32_z(0, reinterpret_cast<const Bytef*>(&bytes[header_size]), bytes.size() - header_size);
    std::memcpy(&bytes[checksum_offset], &sum, sizeof sum);
    return bytes;
  };
  const std::string skippable = with_tag(200), needed = with_tag(100);
  const ModuleImage read = read_images({"m.topx", skippable}).at(0);
  CHECK(read.cpu.empty());
  CHECK(increments(Module(read).entry(), 100));
  CHECK_ERROR(read_images({"m.topx", needed}), file_error, "(100) that this runtime does not know");
}

TEST_CASE("a field that is zero reads as zero, whatever its default") {
  const test::Folder folder;
  ModuleImage image = increment_image();
  image.entries[0].donations = {{.argument = 0, .result = 0}};
  Module(image).save(folder / "m.topx");
  CHECK(read_images(read_file(folder / "m.topx")).at(0).entries[0].donations.at(0).result == 0);
}

TEST_CASE("a module for another machine can be saved, but not run") {
  const test::Folder folder;
  ModuleImage image = increment_image();
  image.features = {"teleport"};
  Module(image).save(folder / "m.topx");
  CHECK_ERROR(Module::load(folder / "m.topx"), unsupported, "this CPU lacks 'teleport'");
  image.triple = "riscv64-unknown-linux-gnu";
  CHECK_ERROR(Module(image).entry(), unsupported, "compiled for 'riscv64");
}

// The disk cache, within one process. test/lit/tools/cache.test has what takes several.
#include "ir/run_text.h"

#include <top/codegen/compile.h>
#include <top/module.h>

#include <catch2/catch.hpp>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace top::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using codegen::Options;

/// Adds `elements`, which are bytes, to its argument, after `op` has been applied to them.
std::string adding(const std::string& elements, std::string_view op = "") {
  return fmt::format(R"(
    func.func @main(%x: !top<u8[{0}]>) -> !top<u8[{0}]> {{
      %c = top.constant "0x{1}" : u8[{0}]
      %y = top.{2} %x, %c : u8[{0}]
      return %y : !top<u8[{0}]>
    }})",
                     elements.size(), llvm::toHex(elements), op.empty() ? "add" : op);
}

std::string noise(size_t size, uint64_t seed) {
  Random random(seed);
  std::string bytes(size, 0);
  for (char& byte : bytes) byte = static_cast<char>(random.bits());
  return bytes;
}

/// A small program for each number.
std::string program(int number = 0) { return adding(noise(8, number)); }

/// A program whose entry holds `size` bytes of constants, since MLIR has its own form of bools.
std::string bulky(size_t size) {
  std::string flags = noise(size, 1);
  for (char& flag : flags) flag &= 1;
  return fmt::format(R"(
    func.func @main() -> !top<bool[{0}]> {{
      %c = top.constant "0x{1}" : bool[{0}]
      return %c : !top<bool[{0}]>
    }})",
                     size, llvm::toHex(flags));
}

ModuleImage compileCached(std::string_view text, const Options& options = {},
                          std::string_view file = "test.mlir") {
  const auto context = ir::makeContext();
  return codegen::compileCached(*ir::parseProgram(context.get(), text, file), options);
}

/// Whether `image` is that of `adding(elements)`.
bool adds(const ModuleImage& image, const std::string& elements) {
  const Buffer sum =
      Module(image).entry()(std::vector{Buffer::zeros(spec(u8, {std::ssize(elements)}))})[0];
  return std::memcmp(sum.data(), elements.data(), elements.size()) == 0;
}

void overwrite(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs while the environment changes.
/// An empty cache, and the means to see what it does.
class Cache {
public:
  Cache() {
    std::string name = fs::temp_directory_path() / "top-cache-XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    root = name;
    folder = root / fmt::format("a/b/compiled-{}", geteuid());
    setenv("TOP_CACHE_DIR", folder.parent_path().c_str(), 1);
  }
  Cache(const Cache&) = delete;
  ~Cache() {
    setenv("TOP_CACHE_DIR", "", 1);
    unsetenv("TOP_CACHE_SIZE");
    fs::remove_all(root);
  }

  static void limit(const char* size) { setenv("TOP_CACHE_SIZE", size, 1); }

  /// Compiles to `image`, and returns the line that is logged.
  std::string log(std::string_view text, const Options& options = {},
                  std::string_view file = "test.mlir") {
    const fs::path path = root / "log";
    {
      const int original = dup(STDERR_FILENO);
      FILE* capture = std::fopen(path.c_str(), "w");
      dup2(fileno(capture), STDERR_FILENO);
      std::fclose(capture);
      setenv("TOP_LOG_COMPILES", "1", 1);
      const llvm::scope_exit restore([&] {
        unsetenv("TOP_LOG_COMPILES");
        dup2(original, STDERR_FILENO);
        close(original);
      });
      image = compileCached(text, options, file);
    }
    return std::string(read_file(path).bytes);
  }

  bool reuses(std::string_view text, const Options& options = {},
              std::string_view file = "test.mlir") {
    return log(text, options, file).starts_with("top: reused @main");
  }

  [[nodiscard]] std::vector<fs::path> files() const { return {fs::directory_iterator(folder), {}}; }

  [[nodiscard]] uintmax_t bytes() const {
    uintmax_t total = 0;
    for (const fs::path& file : files()) total += fs::file_size(file);
    return total;
  }

  fs::path root, folder;
  ModuleImage image;
};
// NOLINTEND(concurrency-mt-unsafe)

std::string bytesOf(const ModuleImage& image) { return serialize_images({&image, 1}); }

TEST_CASE_METHOD(Cache, "the cache gives what the compiler gave") {
  const std::string checking = R"(
    func.func @main(%x: !top<bool[]>) {
      top.host_call "top.check"(%x) "/home/me/f.cpp\0A3\0A0\0Abad" : (bool[]) -> ()
      return
    })";
  const std::string text = GENERATE_COPY(program(), bulky(5000), adding(noise(70001, 1)), checking);
  const Options options = GENERATE(Options{}, Options{.gpu = codegen::gpuTarget(Backend::vulkan)});
  CHECK_FALSE(reuses(text, options));
  const std::string compiled = bytesOf(image);
  CHECK(reuses(text, options));
  CHECK((bytesOf(image) == compiled));
}

TEST_CASE_METHOD(Cache, "whatever changes the code changes the key") {
  const auto isNew = [&](std::string_view text, const Options& options = {},
                         std::string_view file = "test.mlir") {
    return !reuses(text, options, file) && reuses(text, options, file);
  };
  CHECK(isNew(program()));
  CHECK(isNew(program(1)));
  CHECK(isNew(adding(noise(8, 0), "mul")));
  CHECK(isNew("\n" + program()));
  CHECK(isNew(program(), {}, "other.mlir"));
  CHECK(isNew(program(), {.profile = true}));
  for (const char* arch : {"x86-64-v2", "x86-64-v3", "aarch64"})
    CHECK(isNew(program(), {.arch = arch}));
  for (const char* setting : {"k-block=64", "k-block=128", "0:k-block=128"})
    CHECK(isNew(program(), {.tuning = {codegen::Setting::parse(setting)}}));

  CHECK(isNew(program(), {.gpu = codegen::gpuTarget(Backend::cuda, "sm_80")}));
  CHECK(isNew(program(), {.gpu = codegen::gpuTarget(Backend::cuda, "sm_90")}));
  GpuTarget gpu = codegen::gpuTarget(Backend::vulkan);
  CHECK(isNew(program(), {.gpu = gpu}));
  for (int64_t* limit : {&gpu.subgroup_size, &gpu.max_block_threads, &gpu.max_shared_bytes}) {
    *limit /= 2;
    CHECK(isNew(program(), {.gpu = gpu}));
  }
  gpu.features.emplace_back("another");
  CHECK(isNew(program(), {.gpu = gpu}));
}

TEST_CASE_METHOD(Cache, "large constants are in the key, and not in the entry") {
  std::string elements = noise((1 << 20) + 3, 1);
  for (int change = 0; change < 2; ++change) {
    ++elements[elements.size() / 2];
    CHECK_FALSE(reuses(adding(elements)));
    CHECK(reuses(adding(elements)));
    CHECK(adds(image, elements));
  }
  CHECK(bytes() < 50'000);
}

TEST_CASE_METHOD(Cache, "constants of one size keep their places") {
  const std::string text = fmt::format(R"(
    func.func @main() -> (!top<u8[5000]>, !top<u8[3]>, !top<u8[50,100]>, !top<u8[5000]>) {{
      %a = top.constant "0x{}" : u8[5000]
      %b = top.constant "0x{}" : u8[5000]
      %c = top.constant "0x{}" : u8[5000]
      %small = top.constant [1, 2, 3] : u8[3]
      %matrix = top.reshape %b : u8[5000] -> u8[50,100]
      return %c, %small, %matrix, %a : !top<u8[5000]>, !top<u8[3]>, !top<u8[50,100]>, !top<u8[5000]>
    }})",
                                       llvm::toHex(noise(5000, 1)), llvm::toHex(noise(5000, 2)),
                                       llvm::toHex(noise(5000, 3)));
  CHECK_FALSE(reuses(text));
  const size_t whole = bytesOf(image).size();
  REQUIRE(reuses(text));
  CHECK(bytes() < whole - 14'000);
  const std::vector<Buffer> results = Module(image).entry()({}), expected = runText(text);
  for (size_t i = 0; i < expected.size(); ++i)
    CHECK(to_doubles(results[i]) == to_doubles(expected[i]));
}

TEST_CASE_METHOD(Cache, "a compilation that is watched neither reads nor writes the cache") {
  int seen = 0;
  const auto count = [&](auto...) { ++seen; };
  const Options watched[] = {{.watcher = {.time = count}},
                             {.watcher = {.printAfter = {"fuse"}, .print = count}},
                             {.useCache = false}};
  log(program());
  for (const Options& options : watched) {
    seen = 0;
    CHECK_THAT(log(program(), options), Contains("not kept: the cache is bypassed"));
    CHECK((seen > 0) == options.useCache);
    log(program(1), options);
  }
  CHECK(files().size() == 1);
}

TEST_CASE_METHOD(Cache, "a damaged entry is replaced") {
  log(program(1));
  const std::string other(read_file(files().at(0)).bytes);
  fs::remove_all(folder);
  log(program());
  const fs::path entry = files().at(0);
  const std::string whole(read_file(entry).bytes), plain = bytesOf(image);
  std::vector<std::string> damaged{"", whole + "x", std::string(whole.size(), 0), other, plain};
  for (const size_t place : {size_t{9}, size_t{30}, whole.size() / 2, whole.size() - 1}) {
    damaged.push_back(whole.substr(0, place));
    damaged.emplace_back(whole)[place] ^= 1;
  }
  for (const std::string& bytes : damaged) {
    overwrite(entry, bytes);
    CHECK_FALSE(reuses(program()));
    CHECK(reuses(program()));
    CHECK(adds(image, noise(8, 0)));
  }

  fs::remove(entry);
  REQUIRE(mkfifo(entry.c_str(), 0600) == 0);
  CHECK_FALSE(reuses(program()));
  CHECK(reuses(program()));
  fs::remove(entry);
  fs::create_directory(entry);
  CHECK_THAT(log(program()), Contains("not kept: Is a directory"));
  CHECK(files().size() == 1);
}

TEST_CASE_METHOD(Cache, "code comes only from what nobody else can write") {
  const mode_t mask = umask(0);
  log(program());
  umask(mask);
  const fs::path entry = files().at(0);
  CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
  CHECK(fs::status(folder.parent_path()).permissions() == fs::perms::owner_all);
  CHECK(fs::status(entry).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  for (const fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(folder, others, fs::perm_options::add);
    CHECK_THAT(log(program()), Contains("not kept: other users can write to"));
    fs::permissions(folder, others, fs::perm_options::remove);
    CHECK(reuses(program()));
    fs::permissions(entry, others, fs::perm_options::add);
    CHECK_FALSE(reuses(program()));
    CHECK(reuses(program()));
  }
  for (const fs::path& path : {entry, folder}) {
    // Only root can give a file away.
    if (chown(path.c_str(), geteuid() + 1, -1) == 0) {
      CHECK_FALSE(reuses(program()));
      REQUIRE(chown(path.c_str(), geteuid(), -1) == 0);
    }
    CHECK(reuses(program()));
    const fs::path moved = root / path.filename();
    fs::rename(path, moved);
    fs::create_symlink(moved, path);
    CHECK_FALSE(reuses(program()));
  }
}

TEST_CASE_METHOD(Cache, "the cache keeps to its size, and evicts only its own oldest entries") {
  limit("64K");
  log(program());
  const std::string name = files().at(0).filename();
  const std::vector<fs::path> foreign{folder / "notes.txt", folder / "llvmcache-1",
                                      folder / "1.topc", folder / (name + ".bak"),
                                      folder.parent_path() / name};
  const fs::path abandoned = folder / (name + "123");
  for (const fs::path& path : llvm::concat<const fs::path>(foreign, llvm::ArrayRef(abandoned))) {
    overwrite(path, "x");
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  for (int i = 1; i < 30; ++i) {
    CHECK_FALSE(reuses(program(i)));
    CHECK(reuses(program()));
    CHECK(bytes() <= 64 << 10);
  }
  CHECK(reuses(program(29)));
  CHECK_FALSE(reuses(program(1)));
  CHECK_FALSE(fs::exists(abandoned));
  for (const fs::path& path : foreign) CHECK(fs::exists(path));

  CHECK_THAT(log(bulky(20'000)), Contains("not kept: it would take over a quarter"));
  for (const char* size : {"64", "K", "-1G", "1.5G", "99999999999G"}) {
    limit(size);
    CHECK_THAT(errorOf([] { compileCached(program()); }).message(),
               Contains("TOP_CACHE_SIZE must"));
  }
}

TEST_CASE_METHOD(Cache, "a large cache is scanned seldom, but in time") {
  limit("1M");
  log(program());
  // These stand for what a long history has left.
  for (int i = 0; i < 256; ++i) overwrite(folder / fmt::format("{:064x}.topc", i), "x");
  int written = 0;
  while (files().size() > 256 && written < 100) log(program(++written));
  CHECK(files().size() <= 192);
}

TEST_CASE_METHOD(Cache, "an entry that cannot be written leaves nothing behind") {
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small = {100'000, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const llvm::scope_exit restore([&] { setrlimit(RLIMIT_FSIZE, &before); });
  CHECK_THAT(log(bulky(200'000)), Contains("not kept: File too large"));
  CHECK(Module(image).entry()({})[0].size() == 200'000);
  CHECK(files().empty());
}

TEST_CASE_METHOD(Cache, "threads share a cache that is too small, and is removed meanwhile") {
  limit("32K");
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 24; ++i) {
          wrong += !adds(compileCached(program(i / 3)), noise(8, i / 3));
          if (std::error_code ignored; i % 10 == 9) fs::remove_all(folder, ignored);
        }
      });
    }
  }
  CHECK(wrong == 0);
}

} // namespace
} // namespace top::test

// Compiling through the disk cache. docs/cache.md describes it.
#include "cache/entry.h"
#include "cache/folder.h"
#include "compilation.h"

#include <top/ir/diagnostics.h>

#include <chrono>

namespace top::codegen {
namespace {

/// The line that `TOP_LOG_COMPILES=1` prints about one program.
class Log {
public:
  explicit Log(mlir::ModuleOp module) {
    if (llvm::StringRef(secure_getenv("TOP_LOG_COMPILES")) != "1") return;
    program_.emplace();
    for (mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>()) {
      if (!function.isPublic()) continue;
      *program_ += fmt::format(" @{}", function.getName().str());
      if (const SourceLocation where = ir::sourceOf(function.getLoc()); where.known())
        *program_ += fmt::format(" ({}:{})", where.file, where.line);
    }
  }

  void print(std::string_view verb, const ModuleImage& image, std::string_view refusal = {}) const {
    if (!program_) return;
    const std::chrono::duration<double, std::milli> time = Clock::now() - start_;
    const std::string line =
        fmt::format("top: {}{} for {} in {:.1f} ms{}{}\n", verb, *program_, describe_target(image),
                    time.count(), refusal.empty() ? "" : "; not kept: ", refusal);
    std::fputs(line.c_str(), stderr);
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
  std::optional<std::string> program_;
};

/// Whether the caller wants something that only a real compilation gives.
bool mustCompile(const Options& options) {
  return !options.useCache || options.watcher.time || !options.watcher.printAfter.empty() ||
         (options.gpu && !gpu::Dump::folder().empty());
}

/// Returns why the entry was not stored, or nothing.
std::string store(const cache::Folder& folder, const cache::Key& key,
                  const cache::Originals& originals, const Compilation& compilation) {
  try {
    const std::optional<std::string> entry = cache::encodeEntry(
        compilation.image, compilation.constantOffsets, key, originals, folder.largestEntry());
    if (!entry) return "it would take over a quarter of TOP_CACHE_SIZE";
    const std::error_code error = folder.write(key, *entry);
    return error ? error.message() : "";
  } catch (const std::exception& error) {
    // The code is good, even if there is no memory for a copy of it.
    return error.what();
  }
}

} // namespace

ModuleImage compileCached(mlir::ModuleOp module, const Options& options) {
  const Log log(module);
  const auto uncached = [&](std::string_view reason) {
    ModuleImage image = compile(module, options);
    log.print("compiled", image, reason);
    return image;
  };
  if (mustCompile(options)) return uncached("the cache is bypassed");
  const cache::Folder folder;
  if (!folder.refusal().empty()) return uncached(folder.refusal());

  const cache::Key key = cache::keyOf(module, options);
  const cache::Originals originals = cache::originalsOf(module);
  if (const std::unique_ptr<llvm::MemoryBuffer> entry = folder.read(key)) {
    if (std::optional<ModuleImage> image = cache::decodeEntry(entry->getBuffer(), key, originals)) {
      log.print("reused", *image);
      return std::move(*image);
    }
  }
  Compilation compilation(module, options);
  runAllStages(compilation, options.watcher);
  log.print("compiled", compilation.image, store(folder, key, originals, compilation));
  return std::move(compilation.image);
}

} // namespace top::codegen

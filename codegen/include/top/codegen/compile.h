#pragma once

#include <top/codegen/stages.h>
#include <top/codegen/tuning.h>
#include <top/ir/ops.h>
#include <top/runtime/image.h>

#include <string>

namespace top::codegen {

/// What makes code an object file, which needs no runtime.
struct ObjectOptions {
  /// A C identifier, with which each function's name starts.
  std::string name = "model";
  /// Room in the workspace for the stacks of a `while` loop's gradient. With none, those are
  /// refused.
  int64_t loopBytes = 0;
};

struct Options {
  /// `native`, `x86-64-v2`, `x86-64-v3`, `x86-64-v4`, `aarch64`, or a CPU that LLVM knows. An
  /// object may also be for `armv7-a`, `cortex-m4` or `cortex-m7`.
  std::string arch = "native";
  /// Where the kernels run, if not on the CPU.
  std::optional<GpuTarget> gpu;
  /// Whether the code reports the start and end of each kernel to the runtime.
  bool profile = false;
  /// Of two settings of one parameter, the later holds.
  std::vector<Setting> tuning;
  Watcher watcher;
  /// False makes `compileCached` neither read nor write the cache.
  bool useCache = true;
  std::optional<ObjectOptions> object;
};

/// An ELF object with a C function for each entry point, and the header that declares those.
struct Object {
  std::string code, header;

  /// Writes the header beside the code, with the extension `.h`. Throws rather than replace one
  /// that Top has not written.
  void save(const std::filesystem::path& path) const;
};

/// The GPU that `arch` names, such as `sm_90`, `gfx942` or `vulkan1.2`. An empty name means
/// `sm_80`, `gfx90a` or `vulkan1.2`. Throws for one that is unknown.
GpuTarget gpuTarget(Backend backend, std::string_view arch = {});

/// What `emit` can give in place of a module. For a GPU, the last three are the device's code.
enum class Artifact : uint8_t { kernels, llvm, assembly, binary };

/// Compiles each public function to an entry point. `module` is used up: it is rewritten in place.
ModuleImage compile(mlir::ModuleOp module, const Options& options = {});
/// As `compile`, but takes the result from the disk cache if it is there, and otherwise leaves it
/// there. A compilation that is watched bypasses the cache. docs/cache.md has its settings.
ModuleImage compileCached(mlir::ModuleOp module, const Options& options = {});
/// Like `compile`, for options that have an `object`.
Object compileObject(mlir::ModuleOp module, const Options& options);
/// Whether `arch` names a CPU for which there is no runtime.
bool takesOnlyObjects(std::string_view arch);
/// The text, changed as little as it takes to make it a C identifier. It is empty if it has no
/// letter or digit.
std::string identifierFor(std::string_view text);
/// The options for code that runs on `device`, which this opens.
Options optionsFor(Device device);
/// The options for each target in two lists with commas, such as `cpu,cuda` and
/// `x86-64-v3,sm_80,sm_90`. Either list may be left to follow from the other.
std::vector<Options> parseTargets(std::string_view targets, std::string_view archs);
/// `compileCached` for each of one or more targets.
std::vector<ModuleImage> compileAll(mlir::ModuleOp module, llvm::ArrayRef<Options> targets);
/// Like `compile`, but stops once it has the artifact, and returns its text or bytes.
std::string emit(mlir::ModuleOp module, Artifact artifact, const Options& options = {});
/// The machine that the options describe, with a line for each parameter that can be tuned.
std::string describeMachine(const Options& options);

/// Makes the passes that prepare a program for code generation known to MLIR's registry.
void registerPasses();

} // namespace top::codegen

// Several targets for one module.
#include "cpu/target.h"

#include <top/codegen/compile.h>
#include <top/error.h>
#include <top/format.h>

#include <mlir/IR/OwningOpRef.h>

namespace top::codegen {
namespace {

llvm::SmallVector<llvm::StringRef> wordsOf(llvm::StringRef list) {
  llvm::SmallVector<llvm::StringRef> pieces, words;
  list.split(pieces, ',', -1, /*KeepEmpty=*/false);
  for (const llvm::StringRef piece : pieces)
    if (!llvm::is_contained(words, piece.trim())) words.push_back(piece.trim());
  return words;
}

Backend backendOfTarget(llvm::StringRef name) {
  if (name == "cpu") return Backend::cpu;
  if (name == "cuda") return Backend::cuda;
  if (name == "rocm" || name == "hip") return Backend::rocm;
  if (name == "spirv" || name == "vulkan") return Backend::vulkan;
  throw Error(ErrorKind::invalid_argument,
              fmt::format("unknown target '{}': use cpu, cuda, rocm or spirv", name.str()));
}

Backend backendOfArch(llvm::StringRef name) {
  if (name.starts_with("sm_")) return Backend::cuda;
  if (name.starts_with("gfx")) return Backend::rocm;
  return name.starts_with("vulkan") ? Backend::vulkan : Backend::cpu;
}

/// A GPU's control flow gains nothing from a new CPU, so it runs on all of this machine's kind.
std::string portableHost() {
  return cpu::Target::named("native").triple.starts_with("x86_64") ? "x86-64-v2" : "aarch64";
}

} // namespace

bool takesOnlyObjects(std::string_view arch) { return cpu::Target::named(arch).pointerBits == 32; }

Options optionsFor(Device device) {
  DeviceTarget target = target_of(device);
  return {.arch = std::move(target.cpu_arch), .gpu = std::move(target.gpu)};
}

std::vector<Options> parseTargets(std::string_view targets, std::string_view archs) {
  std::vector<Backend> backends;
  const auto add = [&](Backend backend) {
    if (!llvm::is_contained(backends, backend)) backends.push_back(backend);
  };
  for (const llvm::StringRef name : wordsOf(targets)) add(backendOfTarget(name));
  const bool implied = backends.empty();
  std::map<Backend, std::vector<std::string>> named;
  for (const llvm::StringRef name : wordsOf(archs)) {
    const Backend backend = backendOfArch(name);
    if (implied) add(backend);
    if (backend != Backend::cpu && !llvm::is_contained(backends, backend))
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("the arch '{}' is for {}, which is not among the targets", name.str(),
                              backend));
    named[backend].push_back(name.str());
  }
  if (backends.empty()) add(Backend::cpu);

  // A GPU's host function is for the first CPU that is named.
  std::vector<std::string>& cpus = named[Backend::cpu];
  const std::string host = cpus.empty() ? portableHost() : cpus.front();
  for (const std::string& name : cpus) {
    try {
      cpu::Target::named(name);
    } catch (const Error&) {
      // It was more likely meant for the GPU, whose error lists the right names.
      if (!llvm::is_contained(backends, Backend::cpu)) gpuTarget(backends.front(), name);
      throw;
    }
  }
  std::vector<Options> all;
  for (const Backend backend : backends) {
    std::vector<std::string>& names = named[backend];
    if (names.empty()) names.emplace_back(backend == Backend::cpu ? "native" : "");
    for (const std::string& name : names)
      all.push_back(backend == Backend::cpu
                        ? Options{.arch = name}
                        : Options{.arch = host, .gpu = gpuTarget(backend, name)});
  }
  return all;
}

std::vector<ModuleImage> compileAll(mlir::ModuleOp module, llvm::ArrayRef<Options> targets) {
  std::vector<ModuleImage> images;
  for (const Options& options : targets.drop_back()) {
    const mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
    images.push_back(compileCached(*copy, options));
  }
  images.push_back(compileCached(module, targets.back()));
  return images;
}

} // namespace top::codegen

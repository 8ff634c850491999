// The pipeline: one list of stages, from import to machine code, for every target.
#include "compilation.h"
#include "expand/expand.h"
#include "plan/forms.h"
#include "plan/recompute.h"
#include "plan/reroll.h"
#include "plan/streaming.h"

#include <top/codegen/compile.h>
#include <top/ir/collectives.h>
#include <top/transforms/partition.h>
#include <top/transforms/transforms.h>

#include <chrono>

namespace top::codegen {
namespace {

using mlir::func::FuncOp;

struct Stage {
  std::string_view name;
  /// Null for a stage that comes before the program has a target, which the caller runs.
  void (*run)(Compilation&) = nullptr;
};

template <auto Rewrite>
void eachFunction(Compilation& c) {
  for (const FuncOp function : c.module.getOps<FuncOp>()) {
    if constexpr (std::invocable<decltype(Rewrite), FuncOp>)
      Rewrite(function);
    else
      Rewrite(function, c.machine);
  }
}

constexpr Stage pipeline[] = {
    // The program is in the `top` dialect.
    {"import"},
    {"transform"},
    {"inline", [](Compilation& c) { c.inlineCalls(); }},
    {"place-checks", [](Compilation& c) { c.placeChecks(); }},
    {"partition", eachFunction<transforms::partition>},
    {"lower-collectives", eachFunction<ir::lowerCollectives>},
    {"expand-composites", eachFunction<expandComposites>},
    {"expand-quantize", eachFunction<expandQuantize>},
    {"split-complex", eachFunction<splitComplex>},
    {"expand-fma", eachFunction<expandFma>},
    {"widen-halves", eachFunction<widenHalves>},
    {"simplify", eachFunction<transforms::simplify>},
    {"leave-runtime", [](Compilation& c) { c.leaveRuntime(); }},
    {"merge-loops", eachFunction<transforms::mergeLoops>},
    {"reroll-loops", eachFunction<rerollLoops>},
    {"stream-products", eachFunction<streamProducts>},
    {"choose-forms", eachFunction<chooseForms>},
    {"recompute", eachFunction<recompute>},
    // It is a plan of kernels.
    {"materialize", [](Compilation& c) { c.materialize(); }},
    {"fuse", [](Compilation& c) { c.rewritePlans(fuse); }},
    {"merge-nests", [](Compilation& c) { c.rewritePlans(mergeNests); }},
    {"release-early", [](Compilation& c) { c.rewritePlans(releaseEarly); }},
    {"fuse-loops", [](Compilation& c) { c.rewritePlans(fuseLoops); }},
    {"outline", [](Compilation& c) { c.rewritePlans(outline); }},
    {"plan-memory", [](Compilation& c) { c.planMemory(); }},
    {"schedule", [](Compilation& c) { c.schedule(); }},
    // It is code: in MLIR's own dialects, then in LLVM IR or the SPIR-V dialect, then a binary.
    {"emit", [](Compilation& c) { c.emit(); }},
    {"lower", [](Compilation& c) { c.lower(); }},
    {"machine-code", [](Compilation& c) { c.generateMachineCode(); }},
};
constexpr std::string_view lastStage = std::end(pipeline)[-1].name;

void verifyAfter(const Stage& stage, const Compilation& compilation) {
  try {
    compilation.verify();
  } catch (const Error& error) {
    throw Error(ErrorKind::internal,
                fmt::format("the stage {} has gone wrong: {}", stage.name, error.message()),
                error.where());
  }
}

void runUntil(std::string_view last, Compilation& compilation, const Watcher& watcher) {
  for (const Stage& stage : pipeline) {
    if (stage.run == nullptr) continue;
    // Machine code is shown as assembly, which has to be made before the IR is used up.
    const bool isLast = stage.name == lastStage;
    const std::string assembly = isLast && watcher.prints(lastStage) ? compilation.assembly() : "";
    watcher.run(
        stage.name, [&] { stage.run(compilation); },
        [&] { return isLast ? assembly : compilation.text(); });
    if (shouldVerify()) verifyAfter(stage, compilation);
    if (stage.name == last) return;
  }
}

} // namespace

std::vector<std::string> stageNames() {
  std::vector<std::string> names;
  for (const Stage& stage : pipeline) names.emplace_back(stage.name);
  return names;
}

bool Watcher::prints(std::string_view stage) const {
  return llvm::is_contained(printAfter, stage) || llvm::is_contained(printAfter, "all");
}

void Watcher::run(std::string_view stage, const std::function<void()>& work,
                  const std::function<std::string()>& text) const {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  work();
  if (time) time(stage, std::chrono::duration<double>(Clock::now() - start).count());
  if (prints(stage)) print(stage, text());
}

void runAllStages(Compilation& compilation, const Watcher& watcher) {
  runUntil(lastStage, compilation, watcher);
}

ModuleImage compile(mlir::ModuleOp module, const Options& options) {
  Compilation compilation(module, options);
  runAllStages(compilation, options.watcher);
  return std::move(compilation.image);
}

Object compileObject(mlir::ModuleOp module, const Options& options) {
  Compilation compilation(module, options);
  runAllStages(compilation, options.watcher);
  return std::move(compilation.object);
}

std::string emit(mlir::ModuleOp module, Artifact artifact, const Options& options) {
  Compilation compilation(module, options);
  runUntil(artifact == Artifact::kernels ? "schedule" : "lower", compilation, options.watcher);
  if (artifact == Artifact::assembly) return compilation.assembly();
  return artifact == Artifact::binary ? compilation.binary() : compilation.text();
}

} // namespace top::codegen

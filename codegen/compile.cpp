#include "cpu/backend.h"
#include "cpu/entry.h"
#include "gpu/host.h"
#include "gpu/lowering.h"
#include "plan/prepare.h"
#include "plan/sizes.h"

#include <top/codegen/compile.h>
#include <top/ir/diagnostics.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/transforms/transforms.h>

namespace top::codegen {
namespace {

EntryInfo describeEntry(mlir::func::FuncOp function, size_t number) {
  std::vector<Assumption> assumptions = placeAssumptions(function);
  EntryInfo info{.name = function.getName().str(),
                 .function = fmt::format("top_entry{}", number),
                 .signature = boundedSignature(function),
                 .symbols = ir::symbolsIn(function.getArgumentTypes()),
                 .assumptions = std::move(assumptions)};
  const ir::DataSizes fromData(function.getOperation());
  for (const Dim symbol : llvm::concat<const Dim>(info.symbols, fromData.symbols()))
    if (isReserved(symbol))
      ir::fail(
          function.getLoc(), ErrorKind::unsupported,
          "rename the size {}: compiled code keeps names that start with $, @, # or % for itself",
          symbol);
  return info;
}

/// The kernels of a module, if they run on a GPU.
struct DeviceSide {
  DeviceSide(mlir::Location location, const GpuTarget& target, NodePool& pool)
      : module(mlir::ModuleOp::create(location)), unit(*module, target, pool), launcher(unit) {}

  mlir::OwningOpRef<mlir::ModuleOp> module;
  gpu::DeviceUnit unit;
  gpu::HostLauncher launcher;
};

/// The module's image. With a `stage`, it has only that stage's text or bytes, for a library.
ModuleImage build(mlir::ModuleOp module, std::optional<Stage> stage, const Options& options) {
  const cpu::Target target = cpu::Target::named(options.arch);
  ModuleImage image{.triple = target.triple, .cpu = target.cpu, .features = target.features};
  transforms::inlineCalls(module);
  ir::checkSymbols(module);
  // Before anything is simplified away, so that a call is checked as the interpreter checks it.
  for (mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>())
    if (function.isPublic()) image.entries.push_back(describeEntry(function, image.entries.size()));
  const GpuTarget* gpu = options.gpu ? &*options.gpu : nullptr;
  prepare(module, gpu, gpu != nullptr ? gpu::hasFma(*gpu) : target.hasFma);

  loadLlvmDialects(module.getContext());
  const mlir::OwningOpRef<mlir::ModuleOp> native = mlir::ModuleOp::create(module.getLoc());
  cpu::Unit unit(*native, target);
  cpu::ConstantPool constants;
  std::optional<DeviceSide> device;
  cpu::GpuLauncher launcher;
  Remarks launches;
  if (gpu != nullptr) {
    launcher = std::ref(device.emplace(module.getLoc(), *gpu, unit.pool).launcher);
    launches = [&](const Kernel& kernel) { return gpu::describeLaunches(kernel, device->unit); };
  }
  for (EntryInfo& entry : image.entries) {
    const BlockPlan plan = planFunction(ir::findFunction(module, entry.name), unit.pool, gpu);
    if (stage == Stage::kernels)
      image.library +=
          fmt::format("entry {} {{\n{}}}\n", entry.name, printPlan(plan, unit.pool, launches));
    else
      cpu::emitEntry(plan, unit, constants, entry, options.profile, launcher);
  }
  if (stage == Stage::kernels) return image;
  if (device && stage)
    return {.library = gpu::emit(device->unit, device->launcher.functions(), *stage)};
  if (device) image.gpu = gpu::compile(device->unit, device->launcher.functions());
  image.library = cpu::lowerToNative(*native, target, stage.value_or(Stage::binary));
  image.constants = constants.finish();
  return image;
}

} // namespace

ModuleImage compile(mlir::ModuleOp module, const Options& options) {
  return build(module, std::nullopt, options);
}

std::string emit(mlir::ModuleOp module, Stage stage, const Options& options) {
  return build(module, stage, options).library;
}

} // namespace top::codegen

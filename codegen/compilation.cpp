#include "compilation.h"

#include "cpu/backend.h"
#include "cpu/linker.h"
#include "object/functions.h"
#include "object/header.h"
#include "object/limits.h"
#include "plan/print.h"
#include "plan/sizes.h"
#include "plan/verify.h"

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

std::string textOf(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream(text) << module << "\n";
  return text;
}

} // namespace

Compilation::Compilation(mlir::ModuleOp module, const Options& options)
    : module(module), machine(Machine::of(options)), options_(options),
      target_(cpu::Target::named(options.arch)) {
  image = {.triple = target_.triple, .cpu = target_.cpu, .features = target_.features};
  if (options.object && machine.gpu)
    throw Error(ErrorKind::unsupported, "an object runs on a CPU; for a GPU, compile a module");
  if (!options.object && machine.is32Bit)
    throw Error(
        ErrorKind::unsupported,
        fmt::format("{} has no runtime to load a module; use --emit object, or compile_object",
                    options.arch));
}

void Compilation::inlineCalls() {
  transforms::inlineCalls(module);
  ir::checkSymbols(module);
}

// This comes before anything is simplified away, so that a call is checked as the interpreter
// checks it.
void Compilation::placeChecks() {
  for (mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>())
    if (function.isPublic()) image.entries.push_back(describeEntry(function, image.entries.size()));
  if (machine.isObject) object::requireStaticSizes(module);
}

void Compilation::leaveRuntime() {
  if (!options_.object) return;
  for (const mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>())
    object::leaveRuntime(function, *options_.object);
}

void Compilation::materialize() {
  for (EntryInfo& info : image.entries)
    entries_.push_back(
        {info, codegen::materialize(ir::findFunction(module, info.name), pool_, machine)});
}

void Compilation::rewritePlans(void (*stage)(BlockPlan&, const NodePool&, const Machine&)) {
  for (Entry& entry : entries_) stage(entry.plan, pool_, machine);
}

void Compilation::planMemory() {
  for (Entry& entry : entries_) entry.memory = codegen::planMemory(entry.plan, machine);
}

void Compilation::schedule() {
  if (machine.gpu) {
    loadLlvmDialects(module.getContext());
    device_.emplace(module.getLoc(), *machine.gpu, pool_);
  }
  size_t mostKernels = 0;
  for (Entry& entry : entries_) {
    std::vector<const Kernel*> kernels;
    numberKernels(entry.plan, kernels);
    mostKernels = std::max(mostKernels, kernels.size());
    for (const Kernel* kernel : kernels) {
      entry.info.kernels.push_back(describe(*kernel));
      const bool isTuned =
          std::ranges::count(options_.tuning, kernel->number, &Setting::kernel) > 0;
      const Machine own = isTuned ? Machine::of(options_, kernel->number) : machine;
      if (device_)
        entry.onGpu.push_back(gpu::schedule(*kernel, device_->unit, own));
      else
        entry.onCpu.push_back(cpu::schedule(*kernel, pool_, own));
    }
  }
  for (const Setting& setting : options_.tuning)
    if (setting.kernel && *setting.kernel >= mostKernels)
      ir::fail(module.getLoc(), ErrorKind::invalid_argument,
               "cannot tune kernel {}: the program has {}, numbered from 0", *setting.kernel,
               mostKernels);
  isScheduled_ = true;
}

void Compilation::emit() {
  loadLlvmDialects(module.getContext());
  const std::vector<EntryInfo> blank = image.entries;
  if (emitWith(target_.pointerBits)) return;
  llvm::copy(blank, image.entries.begin());
  emitWith(64);
}

bool Compilation::emitWith(unsigned indexBits) {
  hostModule_ = mlir::ModuleOp::create(module.getLoc());
  cpu::Unit unit(*hostModule_, target_, pool_, indexBits);
  cpu::ConstantPool constants(target_.alignment());
  if (options_.object) object::emitServices(unit, *options_.object);
  for (Entry& entry : entries_) {
    const auto launch = [&](const Kernel& kernel, cpu::Caller& caller) {
      if (device_)
        device_->launcher.launch(entry.onGpu[kernel.number], caller);
      else
        cpu::launch(kernel, entry.onCpu[kernel.number], caller);
    };
    cpu::emitEntry(entry.plan, entry.memory.value(), unit, constants, entry.info,
                   {.launch = launch, .onGpu = device_.has_value(), .profile = options_.profile});
  }
  image.constants = constants.finish();
  constantOffsets = constants.offsets();
  if (options_.object) {
    interface_ = object::describe(image, target_, *options_.object);
    object::emitFunctions(unit, interface_, image.constants);
  }
  return !unit.mayOverflow;
}

void Compilation::lower() {
  if (device_) {
    image.gpu = gpu::describeKernels(device_->unit.target, device_->launcher.functions());
    device_->code = gpu::lower(device_->unit, device_->launcher.functions());
  }
  hostCode_ = cpu::lower(*hostModule_, target_);
  if (machine.isObject) object::exportFunctions(*hostCode_, interface_, target_);
}

void Compilation::generateMachineCode() {
  if (machine.isObject) {
    object.code = hostCode_->object();
    object::requireSelfContained(hostCode_->frames());
    object.header = object::headerFor(interface_, target_, hostCode_->frames());
    return;
  }
  if (device_) device_->code->addTo(image.gpu.value());
  image.library = cpu::linkSharedObject(hostCode_->objects());
}

std::string Compilation::assembly() const {
  return device_ ? device_->code->assembly() : hostCode_->assembly();
}

std::string Compilation::binary() {
  if (machine.isObject) return hostCode_->object();
  return device_ ? device_->code->binary() : cpu::linkSharedObject(hostCode_->objects());
}

void Compilation::verify() const {
  if (hostModule_) return;
  if (entries_.empty()) ir::verifyProgram(module);
  for (const Entry& entry : entries_) {
    verifyPlan(entry.plan, pool_);
    if (entry.memory) verifyMemory(entry.plan, *entry.memory);
  }
}

std::string Compilation::printPlan(const Entry& entry) const {
  Decisions decisions{.memory = entry.memory ? &*entry.memory : nullptr};
  if (isScheduled_)
    decisions.schedule = [&](const Kernel& kernel) {
      Remarks remarks = device_ ? gpu::describe(entry.onGpu[kernel.number], device_->unit)
                                : cpu::describe(entry.onCpu[kernel.number]);
      remarks.onKernel.insert(remarks.onKernel.begin(), fmt::format("number {}", kernel.number));
      return remarks;
    };
  return fmt::format("entry {} {{\n{}}}\n", entry.info.name,
                     codegen::printPlan(entry.plan, pool_, decisions));
}

std::string Compilation::text() const {
  if (hostCode_) return device_ ? device_->code->text() : hostCode_->text();
  if (hostModule_) return textOf(*hostModule_) + (device_ ? textOf(*device_->module) : "");
  if (entries_.empty()) return ir::printProgram(module);
  std::string text;
  for (const Entry& entry : entries_) text += printPlan(entry);
  return text;
}

} // namespace top::codegen

// A module on its way to one target, with the stages that are not plain rewrites of its functions.
// compile.cpp has the list of all stages.
#pragma once

#include "cpu/entry.h"
#include "gpu/host.h"
#include "gpu/lowering.h"
#include "object/interface.h"

namespace top::codegen {

class Compilation {
public:
  Compilation(mlir::ModuleOp module, const Options& options);

  mlir::ModuleOp module;
  const Machine machine;
  ModuleImage image;
  std::vector<int64_t> constantOffsets; ///< Where each starts in `image.constants`, in order.
  Object object;                        ///< In place of `image.library`, if the options ask for it.

  void inlineCalls();
  void placeChecks();
  void leaveRuntime();
  void materialize();
  /// Runs a stage of plan/plan.h on each entry point.
  void rewritePlans(void (*stage)(BlockPlan&, const NodePool&, const Machine&));
  void planMemory();
  void schedule();
  void emit();
  void lower();
  void generateMachineCode();

  /// Checks the program or the plans, whichever the stages so far have made. LLVM's verifiers run
  /// within `lower`.
  void verify() const;
  /// The program as the stages so far have left it. For a GPU, lowered code is the device's.
  [[nodiscard]] std::string text() const;
  // Either of these comes after `lower`, and `binary` in place of `generateMachineCode`.
  [[nodiscard]] std::string assembly() const;
  std::string binary();

private:
  struct Entry {
    EntryInfo& info;
    BlockPlan plan;
    std::optional<MemoryPlan> memory;
    /// One of these has the schedule of each kernel, by its number.
    std::vector<cpu::KernelSchedule> onCpu;
    std::vector<gpu::Schedule> onGpu;
  };

  /// The kernels, if they run on a GPU.
  struct DeviceSide {
    DeviceSide(mlir::Location location, const GpuTarget& target, NodePool& pool)
        : module(mlir::ModuleOp::create(location)), unit(*module, target, pool), launcher(unit) {}

    mlir::OwningOpRef<mlir::ModuleOp> module;
    gpu::DeviceUnit unit;
    gpu::HostLauncher launcher;
    std::unique_ptr<gpu::DeviceCode> code;
  };

  /// False if the indices need more bits.
  bool emitWith(unsigned indexBits);
  [[nodiscard]] std::string printPlan(const Entry& entry) const;

  const Options& options_;
  const cpu::Target target_;
  NodePool pool_;
  std::deque<Entry> entries_;
  object::Interface interface_;
  bool isScheduled_ = false;
  std::optional<DeviceSide> device_;
  mlir::OwningOpRef<mlir::ModuleOp> hostModule_;
  std::unique_ptr<LlvmCode> hostCode_;
};

void runAllStages(Compilation& compilation, const Watcher& watcher);

} // namespace top::codegen

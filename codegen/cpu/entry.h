#pragma once

#include "cpu/launch.h"
#include "plan/plan.h"

#include <top/runtime/image.h>

namespace top::codegen::cpu {

/// The bytes of a module's constants, each stored once.
class ConstantPool {
public:
  int64_t offsetOf(mlir::ElementsAttr value, Dim bytes);
  /// Null if there are none.
  [[nodiscard]] Buffer finish() const;

private:
  llvm::MapVector<mlir::Attribute, int64_t> offsets_;
  int64_t size_ = 0;
};

/// Emits what starts a kernel on a GPU. It is null if the kernels run on the CPU.
using GpuLauncher = std::function<void(const Kernel&, Caller&)>;

/// Emits the whole of a function, control flow included, as the native function `info.function`.
/// Fills in what `info` says of memory, kernels and host calls.
void emitEntry(const BlockPlan& plan, Unit& unit, ConstantPool& constants, EntryInfo& info,
               bool profile, const GpuLauncher& gpu = {});

} // namespace top::codegen::cpu

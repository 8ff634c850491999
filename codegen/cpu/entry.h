#pragma once

#include "cpu/launch.h"
#include "plan/memory.h"

#include <top/runtime/image.h>

namespace top::codegen::cpu {

/// The bytes of a module's constants, each stored once.
class ConstantPool {
public:
  explicit ConstantPool(int64_t alignment) : alignment_(alignment) {}

  int64_t offsetOf(mlir::ElementsAttr value, Dim bytes);
  /// Null if there are none.
  [[nodiscard]] Buffer finish() const;
  /// Where each starts, in ascending order.
  [[nodiscard]] std::vector<int64_t> offsets() const;

private:
  llvm::MapVector<mlir::Attribute, int64_t> offsets_;
  int64_t alignment_, size_ = 0;
};

/// How an entry point starts its kernels.
struct Launching {
  llvm::function_ref<void(const Kernel&, Caller&)> launch;
  bool onGpu = false;
  bool profile = false; ///< Whether it tells the runtime when each starts and ends.
};

/// Emits the whole of a function, control flow included, as the native function `info.function`.
/// Fills in what `info` says of memory and host calls.
void emitEntry(const BlockPlan& plan, const MemoryPlan& memory, Unit& unit, ConstantPool& constants,
               EntryInfo& info, const Launching& launching);

} // namespace top::codegen::cpu

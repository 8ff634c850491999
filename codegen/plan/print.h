#pragma once

#include "plan/memory.h"

namespace top::codegen {

/// A kernel's schedule in words. Each list may be empty.
struct Remarks {
  std::vector<std::string> onKernel;
  std::vector<std::string> onLocals;             ///< Where each of them is.
  std::vector<std::vector<std::string>> onNests; ///< Lines for each of them.
};

/// What later stages have added to a plan. Each member may be null.
struct Decisions {
  const MemoryPlan* memory = nullptr;
  std::function<Remarks(const Kernel&)> schedule;
};

/// The text that docs/stages.md explains.
std::string printPlan(const BlockPlan& plan, const NodePool& pool, const Decisions& decisions = {});

/// A few words on what the kernel computes, for profiles.
std::string describe(const Kernel& kernel);
/// That of one of its ops.
mlir::Location locationOf(const Kernel& kernel);

} // namespace top::codegen

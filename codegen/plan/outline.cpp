// LLVM's time on a function grows faster than its length, so a long block is cut into parts, each
// of which becomes a native function.
#include "plan/plan.h"

namespace top::codegen {
namespace {

constexpr double longestPart = 3000;

/// Roughly how many instructions the step adds to the function that holds it.
double sizeOf(const Step& step, const NodePool& pool, const Machine& machine) {
  constexpr double callSize = 8, unrolled = 8;
  // Each element takes at least a value and a store, so a larger nest is a function of its own.
  const double mostInlinedElements = estimate(machine.inlineWork / 2);
  double size = callSize;
  for (const BlockPlan& region : step.regions) size += region.size;
  for (const Nest& nest : step.kernel.nests) {
    const double elements = estimate(product(nest.extents));
    if (elements > mostInlinedElements) continue;
    for (const Node* node : nest.nodes(pool)) size += costOf(*node) * std::min(elements, unrolled);
  }
  return size;
}

} // namespace

void outline(BlockPlan& plan, const NodePool& pool, const Machine& machine) {
  double partSize = 0;
  for (Step& step : plan.steps) {
    for (BlockPlan& region : step.regions) outline(region, pool, machine);
    const double size = sizeOf(step, pool, machine);
    if (plan.parts.empty() || partSize + size > longestPart) {
      plan.parts.push_back(0);
      partSize = 0;
    }
    ++plan.parts.back();
    partSize += size;
    plan.size += size;
  }
  if (plan.size <= 2 * longestPart)
    plan.parts.clear();
  else
    plan.size = static_cast<double>(plan.parts.size());
}

} // namespace top::codegen

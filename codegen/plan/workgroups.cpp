#include "plan/workgroups.h"

namespace top::codegen {
namespace {

/// The most iterations of sequential loops. In each, one thread waits for memory while the rest of
/// its workgroup stands still.
constexpr int64_t mostSteps = 16;
/// In multiples of `workgroupWork`: the longest row that one workgroup takes, if there is a row for
/// each compute unit, and if there are enough to keep the device busy.
constexpr int64_t longRow = 4, longestRow = 32;

} // namespace

bool runsByRows(const Nest& nest, unsigned tiled, const NodePool& pool, const Machine& machine) {
  const int64_t shortRow = machine.workgroupWork;
  const llvm::ArrayRef<Dim> extents = nest.extents;
  const Dim row = product(extents.drop_front(tiled));
  if (const Contraction* dot = nest.contraction())
    return dot->ordered && tiled <= dot->batch.size() && row <= shortRow;
  if (nest.blocks) return false;
  Dim steps = 1;
  for (auto [loop, extent] : llvm::enumerate(extents))
    if (contains(nest.sequential, loop)) steps *= extent;
  const auto spansRows = [&](const Output& output) {
    return (reducedLoops(nest, output, pool) & (only(tiled) - 1)) != 0;
  };
  if (!nest.isPlain() || !(steps <= mostSteps) || llvm::any_of(nest.outputs, spansRows))
    return false;
  const double rows = estimate(product(extents.take_front(tiled)));
  return row <= shortRow || (rows >= estimate(machine.computeUnits) && row <= longRow * shortRow) ||
         (rows >= estimate(machine.busyWorkgroups) &&
          estimate(row) <= estimate(longestRow * shortRow));
}

Dim rowsAreShort(llvm::ArrayRef<Nest> nests, unsigned tiled, const Machine& machine) {
  const int64_t shortRow = machine.workgroupWork, most = longestRow * shortRow;
  const Dim rows = product(llvm::ArrayRef(nests.front().extents).take_front(tiled));
  Dim longest;
  for (const Nest& nest : nests)
    if (const Dim row = product(llvm::ArrayRef(nest.extents).drop_front(tiled)); !row.is_static())
      longest = Dim::max(longest, row);
  if (longest <= shortRow) return 1;
  const Dim limit = Dim::min(Dim::max(rows * (most / machine.busyWorkgroups), shortRow), most);
  return Dim::min(Dim::max(limit + 1 - longest, 0), 1);
}

bool isEpilogue(const Nest& nest, const Nest& product, unsigned tiled) {
  const Contraction& dot = *product.contraction();
  return dot.ordered && tiled + dot.contracted.size() == product.extents.size() && nest.isPlain() &&
         !nest.blocks && nest.sequential == 0 && nest.extents.size() == tiled &&
         llvm::none_of(nest.outputs,
                       [](const Output& output) { return output.kind == Output::Kind::reduce; });
}

bool sharesLaunch(const Kernel& first, const Kernel& second, unsigned tiled, const NodePool& pool,
                  const Machine& machine) {
  llvm::SmallVector<const Nest*> nests;
  for (const Kernel* kernel : {&first, &second})
    for (const Nest& nest : kernel->nests) nests.push_back(&nest);
  if (llvm::all_of(nests,
                   [&](const Nest* nest) { return runsByRows(*nest, tiled, pool, machine); }))
    return true;

  for (const Nest* product : nests)
    if (product->contraction() != nullptr)
      return llvm::all_of(nests, [&](const Nest* nest) {
        return nest == product || isEpilogue(*nest, *product, tiled);
      });

  // Nests that merge into one, whose reductions all run along the same loops.
  llvm::SmallDenseSet<LoopSet> patterns;
  for (const Nest* nest : nests) {
    if (!nest->isPlain() || nest->blocks || nest->sequential != 0 || nest->extents.size() != tiled)
      return false;
    for (const Output& output : nest->outputs)
      if (output.kind == Output::Kind::reduce) patterns.insert(reducedLoops(*nest, output, pool));
  }
  return patterns.size() == 1;
}

} // namespace top::codegen

#include "plan/order.h"

#include "plan/memory.h"
#include "plan/updates.h"

#include <mlir/Interfaces/SideEffectInterfaces.h>

#include <set>

namespace top::codegen {
namespace {

llvm::SmallVector<mlir::Value> overwrittenBy(const Step& step) {
  if (step.regions.empty())
    return llvm::filter_to_vector<6>(step.updated,
                                     [](mlir::Value array) { return array != nullptr; });
  if (auto scan = llvm::dyn_cast<ir::ScanOp>(step.op)) return scan.getInits();
  if (llvm::isa<ir::WhileOp>(step.op)) return step.op->getOperands();
  return llvm::filter_to_vector<6>(
      step.captures, [&](mlir::Value array) { return mayBeOverwritten(array, step.op); });
}

/// List scheduling, in the given order wherever that is free.
class Orderer {
public:
  Orderer(llvm::ArrayRef<Step> steps, const Machine& machine) : nodes_(steps.size()) {
    llvm::DenseMap<mlir::Value, mlir::Value> aliases;
    const auto memoryOf = [&](mlir::Value array) { return aliases.lookup_or(array, array); };
    llvm::DenseMap<mlir::Value, size_t> writers, overwriters;
    std::optional<size_t> lastEffect, lastSize;
    for (auto [number, step] : llvm::enumerate(steps)) {
      if (step.kind == Step::Kind::alias)
        aliases[step.op->getResult(0)] = memoryOf(step.op->getOperand(0));
      const llvm::SmallVector<mlir::Value> reads = step.reads();
      for (const mlir::Value array : llvm::concat<const mlir::Value>(reads, step.writes))
        if (const auto writer = writers.find(array); writer != writers.end())
          require(writer->second, number);
      for (const mlir::Value array : step.writes) writers[array] = number;

      for (const mlir::Value array : reads)
        if (const auto earlier = overwriters.find(memoryOf(array)); earlier != overwriters.end()) {
          nodes_[number].wantedBy.push_back(earlier->second);
          ++nodes_[earlier->second].wants;
        }
      for (const mlir::Value array : overwrittenBy(step))
        if (!machine.fitsFrame(bytesOf(array.getType()))) overwriters[memoryOf(array)] = number;

      // A step may depend on a size from data without reading any array.
      if (lastSize) require(*lastSize, number);
      if (llvm::isa_and_present<ir::DefineSizeOp, ir::RequireOp>(step.op)) lastSize = number;
      if (step.kind == Step::Kind::host && !mlir::isMemoryEffectFree(step.op))
        if (const std::optional<size_t> previous = std::exchange(lastEffect, number))
          require(*previous, number);
    }
  }

  /// Of the steps that are ready, one that `isUrgent` goes first. `taken` is told of each.
  std::vector<size_t> run(llvm::function_ref<bool(size_t)> isUrgent = nullptr,
                          llvm::function_ref<void(size_t)> taken = nullptr) && {
    for (size_t number = 0; number < nodes_.size(); ++number) file(number);
    std::vector<size_t> order;
    while (order.size() < nodes_.size()) {
      std::set<size_t>& from = ready_.empty() ? waiting_ : ready_;
      auto chosen = from.begin();
      // Looking at only the first few keeps the time linear.
      for (auto [each, seen] = std::pair(ready_.begin(), 0);
           isUrgent && each != ready_.end() && seen < 32; ++each, ++seen)
        if (isUrgent(*each)) {
          chosen = each;
          break;
        }
      const size_t number = order.emplace_back(from.extract(chosen).value());
      if (taken) taken(number);
      for (const size_t next : nodes_[number].neededBy) --nodes_[next].needs, file(next);
      for (const size_t next : nodes_[number].wantedBy)
        if (--nodes_[next].wants == 0 && waiting_.erase(next) > 0) ready_.insert(next);
    }
    return order;
  }

private:
  /// A step must follow those that it needs, and should follow those that it wants.
  struct Node {
    int needs = 0, wants = 0;
    llvm::SmallVector<size_t, 2> neededBy, wantedBy;
  };

  void require(size_t first, size_t second) {
    nodes_[first].neededBy.push_back(second);
    ++nodes_[second].needs;
  }

  void file(size_t number) {
    if (nodes_[number].needs == 0) (nodes_[number].wants == 0 ? ready_ : waiting_).insert(number);
  }

  std::vector<Node> nodes_;
  std::set<size_t> ready_, waiting_;
};

void reorder(std::vector<Step>& steps, llvm::ArrayRef<size_t> order) {
  std::vector<Step> ordered;
  ordered.reserve(steps.size());
  for (const size_t number : order) ordered.push_back(std::move(steps[number]));
  steps = std::move(ordered);
}

} // namespace

void readBeforeOverwriting(std::vector<Step>& steps, const Machine& machine) {
  reorder(steps, Orderer(steps, machine).run());
}

void releaseEarly(BlockPlan& plan, const NodePool& pool, const Machine& machine) {
  const auto sizeOf = [](mlir::Value array) { return estimate(bytesOf(array.getType())); };
  // The readers that each large temporary still has.
  llvm::DenseMap<mlir::Value, int> readers;
  for (Step& step : plan.steps) {
    for (BlockPlan& region : step.regions) releaseEarly(region, pool, machine);
    for (const mlir::Value array : step.reads())
      if (const auto found = readers.find(array); found != readers.end()) ++found->second;
    for (const mlir::Value array : step.writes)
      if (!step.kernel.nests.empty() && sizeOf(array) >= estimate(machine.l1Bytes))
        readers.try_emplace(array, 0);
  }
  for (const mlir::Value array : plan.block->getTerminator()->getOperands()) readers.erase(array);
  if (readers.empty()) return;

  // An array with several readers counts in part for each, or none of them would be the first.
  const auto frees = [&](size_t number) {
    const Step& step = plan.steps[number];
    if (step.kind != Step::Kind::kernel) return false;
    double bytes = 0;
    for (const mlir::Value array : step.captures)
      if (const int count = readers.lookup(array); count > 0) bytes += sizeOf(array) / count;
    for (const mlir::Value array : step.writes) bytes -= sizeOf(array);
    return bytes > 0;
  };
  reorder(plan.steps, Orderer(plan.steps, machine).run(frees, [&](size_t number) {
    for (const mlir::Value array : plan.steps[number].reads())
      if (const auto found = readers.find(array); found != readers.end()) --found->second;
  }));
}

} // namespace top::codegen

#include "plan/order.h"

#include "plan/memory.h"
#include "plan/updates.h"

#include <mlir/Interfaces/SideEffectInterfaces.h>

#include <set>

namespace top::codegen {
namespace {

llvm::SmallVector<mlir::Value> overwrittenBy(const Step& step) {
  if (step.regions.empty())
    return llvm::filter_to_vector<6>(step.updated, [](mlir::Value array) { return bool(array); });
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

  std::vector<size_t> run() && {
    for (size_t number = 0; number < nodes_.size(); ++number) file(number);
    std::vector<size_t> order;
    while (order.size() < nodes_.size()) {
      std::set<size_t>& from = ready_.empty() ? waiting_ : ready_;
      const size_t number = order.emplace_back(from.extract(from.begin()).value());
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

} // namespace

void readBeforeOverwriting(std::vector<Step>& steps, const Machine& machine) {
  std::vector<Step> ordered;
  ordered.reserve(steps.size());
  for (const size_t number : Orderer(steps, machine).run())
    ordered.push_back(std::move(steps[number]));
  steps = std::move(ordered);
}

} // namespace top::codegen

#include "plan/verify.h"

#include <top/format.h>
#include <top/ir/diagnostics.h>

namespace top::codegen {
namespace {

using Arrays = llvm::DenseSet<mlir::Value>;

auto storesOf(const Nest& nest) {
  return llvm::make_filter_range(
      nest.outputs, [](const Output& output) { return output.kind != Output::Kind::temporary; });
}

//===--- Independent tiles ---===//

struct Access {
  const Nest* nest;
  llvm::ArrayRef<Dim> index;
  const Output* output; ///< Null for a load.
};

/// Whether different iterations of `loop`, within one iteration of the loops outside it, have
/// different subscripts along `axis` in all of the accesses.
bool separates(llvm::ArrayRef<Access> accesses, size_t axis, unsigned loop, const NodePool& pool) {
  const std::optional<Dim> stride = strideAlong(accesses[0].index[axis], loopSymbol(loop));
  if (!stride || *stride == 0) return false;
  // Each subscript is `stride * loop + offset`, and all offsets must lie within one stride.
  llvm::SmallVector<Range> offsets;
  for (const Access& access : accesses) {
    const Dim offset = access.index[axis] - *stride * loopSymbol(loop);
    const auto variesWithin = [&](const Node* data) { return data->loops >= only(loop); };
    if (mentions(offset, loopSymbol(loop)) || llvm::any_of(pool.nodesIn(offset), variesWithin))
      return false;
    Ranges inner;
    for (unsigned other = loop + 1; other < access.nest->extents.size(); ++other)
      inner.set(loopSymbol(other), {0, access.nest->extents[other] - 1});
    const std::optional<Range> range = inner.of(offset);
    if (!range) return false;
    if (llvm::none_of(offsets,
                      [&](Range r) { return r.low == range->low && r.high == range->high; }))
      offsets.push_back(*range);
  }
  const Dim distance = *stride < 0 ? -*stride : *stride;
  return llvm::all_of(offsets, [&](Range a) {
    return llvm::all_of(offsets, [&](Range b) { return a.high - b.low < distance; });
  });
}

void verifyApart(mlir::Value array, llvm::ArrayRef<Access> accesses, const Kernel& kernel,
                 const NodePool& pool) {
  for (unsigned loop = 0; loop < kernel.tiledLoops; ++loop)
    if (llvm::none_of(llvm::seq(accesses[0].index.size()),
                      [&](size_t axis) { return separates(accesses, axis, loop, pool); }))
      failPlan(array, fmt::format("is shared by the tiles of loop {} of its kernel", loop));
}

/// Whether something other than their subscripts keeps the accesses to an array from racing.
bool isExempt(llvm::ArrayRef<Access> accesses) {
  const Access* write = llvm::find_if(accesses, [](auto& each) { return each.output != nullptr; });
  if (write == accesses.end()) return true;
  // Each task has its own copy of a reduction that nothing else in the kernel uses.
  if (accesses.size() == 1 && write->output->kind == Output::Kind::reduce) return true;
  // A scatter has no sequential loops only if the program promises that its indices are unique. One
  // whose indices ascend is cut between different ones.
  const Nest& nest = *write->nest;
  return nest.accumulation && nest.accumulation->kind == Accumulation::Kind::scattered &&
         (nest.sequential == 0 || nest.runKey != nullptr) &&
         llvm::all_of(accesses, [&](const Access& each) { return each.nest == &nest; });
}

void verifyTiles(const Step& step, const NodePool& pool) {
  const Kernel& kernel = step.kernel;
  llvm::MapVector<mlir::Value, llvm::SmallVector<Access>> accesses;
  for (const Nest& nest : kernel.nests) {
    const auto tiled = llvm::ArrayRef(nest.extents).take_front(kernel.tiledLoops);
    if (tiled.size() < kernel.tiledLoops ||
        (nest.runKey == nullptr && (nest.sequential & (only(kernel.tiledLoops) - 1)) != 0) ||
        tiled != llvm::ArrayRef(kernel.nests.front().extents).take_front(kernel.tiledLoops))
      failPlan(nest.outputs.front().array,
               fmt::format("has a nest whose first {} loops cannot be tiled with its kernel's",
                           kernel.tiledLoops));
    for (const Output& output : storesOf(nest))
      accesses[output.array].push_back({&nest, output.index, &output});
    for (const Node* node : nest.nodes(pool))
      if (node->isLoad()) accesses[node->array].push_back({&nest, node->index, nullptr});
  }
  for (const auto& [array, all] : accesses)
    if (!isExempt(all)) verifyApart(array, all, kernel, pool);
  for (const auto [result, source] : step.overwritable) {
    llvm::SmallVector<Access> both = accesses.lookup(result);
    both.append(accesses.lookup(source));
    verifyApart(result, both, kernel, pool);
  }
}

//===--- Definition before use ---===//

class BlockVerifier {
public:
  /// `outer` are the arrays from outside that the block may read.
  BlockVerifier(const BlockPlan& plan, llvm::ArrayRef<mlir::Value> outer, const NodePool& pool)
      : plan_(plan), pool_(pool), defined_(outer.begin(), outer.end()) {
    defined_.insert_range(plan.block->getArguments());
    for (const Step& step : plan.steps)
      for (const Nest& nest : step.kernel.nests)
        for (const Output& output : storesOf(nest)) ++storesToCome_[output.array];
  }

  void run() {
    for (const Step& step : plan_.steps) {
      for (const mlir::Value array : step.reads())
        if (!step.writes.contains(array)) read(array);
      for (const BlockPlan& region : step.regions)
        BlockVerifier(region, step.captures.getArrayRef(), pool_).run();
      verifyKernel(step);
      defined_.insert_range(step.writes);
    }
    for (const mlir::Value array : plan_.block->getTerminator()->getOperands()) read(array);
  }

private:
  void read(mlir::Value array) const {
    if (!defined_.contains(array)) failPlan(array, "is read where it is not defined");
    if (storesToCome_.lookup(array) > 0) failPlan(array, "is read before it is complete");
  }

  void verifyKernel(const Step& step) {
    const auto isOwn = [&](mlir::Value array) {
      return step.writes.contains(array) || step.kernel.localFor(array) != nullptr;
    };
    for (const Nest& nest : step.kernel.nests) {
      for (const Node* node : nest.nodes(pool_)) {
        if (node->kind != Node::Kind::load) continue;
        read(node->array);
        if (!step.captures.contains(node->array) && !isOwn(node->array))
          failPlan(node->array, "is loaded by a step that does not capture it");
      }
      for (const Output& output : storesOf(nest)) {
        if (!isOwn(output.array))
          failPlan(output.array, "is stored by a step that does not say so");
        --storesToCome_[output.array];
        defined_.insert(output.array);
      }
    }
    for (const Kernel::Local& local : step.kernel.locals) defined_.erase(local.array);
    verifyTiles(step, pool_);
  }

  const BlockPlan& plan_;
  const NodePool& pool_;
  Arrays defined_;
  llvm::DenseMap<mlir::Value, int> storesToCome_;
};

} // namespace

void failPlan(mlir::Value array, std::string_view problem) {
  mlir::Operation* op = array.getDefiningOp();
  ir::fail(array.getLoc(), ErrorKind::internal, "in the plan, {} {}",
           op != nullptr ? "a result of " + op->getName().stripDialect().str() : "an argument",
           problem);
}

void verifyPlan(const BlockPlan& function, const NodePool& pool) {
  BlockVerifier(function, {}, pool).run();
}

} // namespace top::codegen

#include "plan/resident.h"

#include <top/ir/sizes.h>

namespace top::codegen {
namespace {

using mlir::Value;

/// CUDA passes at most 4 KB of parameters.
constexpr size_t mostArrays = 400;
/// Of a kernel's instructions, before any unrolling. Drivers take too long over more.
constexpr double longestKernel = 20000;

void forEachStep(const Step& step, llvm::function_ref<void(const Step&)> visit) {
  visit(step);
  for (const BlockPlan& region : step.regions)
    for (const Step& inner : region.steps) forEachStep(inner, visit);
}

/// Whether a device function can do all that the loop does.
bool needsNoHost(const Step& loop, const NodePool& pool) {
  bool can = true;
  double size = 0;
  forEachStep(loop, [&](const Step& step) {
    if (step.kind == Step::Kind::host)
      can &= llvm::isa<ir::ScanOp, ir::WhileOp, ir::CondOp, ir::ConstantOp>(step.op);
    for (const Value array : step.writes) can &= llvm::isa<ir::ArrayType>(array.getType());
    // No bitcasts: an array in a thread's or a workgroup's memory has one type of element.
    if (can && step.kind == Step::Kind::alias)
      can &= storageDtype(step.op->getOperand(0)) == storageDtype(step.op->getResult(0));
    for (const Nest& nest : step.kernel.nests) {
      can &= !std::holds_alternative<Ordering>(nest.structure);
      for (const Node* node : nest.nodes(pool)) {
        size += costOf(*node);
        can &= !node->isLoad() || node->dtype == storageDtype(node->array);
      }
    }
  });
  return can && size <= longestKernel;
}

/// Finds which updates can be in place, and what one example costs.
class Survey {
public:
  Survey(ResidentLoop& loop, const Machine& machine) : loop_(loop), machine_(machine) {
    for (const BlockPlan& region : loop.step.regions) visit(loop.step.op, region, 1);
  }

  /// Whether the kernel would be quicker than the launches that it saves.
  [[nodiscard]] bool pays() const {
    const double budget = estimate(machine_.residentWork) * std::max(launches_, 1.0);
    // Large batches of products need tiles, which share their operands between examples.
    const bool starvesProducts = hasProducts_ && estimate(loop_.exampleCount()) * work_ >
                                                     budget * estimate(machine_.computeUnits);
    // lavapipe ends a shader's loops after some number of trips in all. A launch can stop only
    // between iterations, so one iteration must fit. A workgroup has at least 8 threads to share
    // its trips.
    const bool isBounded =
        machine_.gpu->backend != Backend::vulkan ||
        (hasCountedSteps_ &&
         work_ + launches_ <= estimate(machine_.launchTrips) * (suitsOneThread() ? 1 : 8));
    // A carry that is updated in place costs no work, but one workgroup has to copy it in and out.
    constexpr double launchesPerCopy = 64;
    const bool isQuick = !starvesProducts && work_ <= budget &&
                         largestCarry_ <= launchesPerCopy * estimate(machine_.residentWork);
    // A thread's temporaries need no parameters. A result needs two, for itself and its scratch,
    // and half of them all are left for the temporaries of a workgroup.
    const bool fitsParameters =
        arrays_ <= mostArrays * (suitsOneThread() ? 8 : 1) &&
        loop_.step.reads().size() + 2 * loop_.step.writes.size() <= mostArrays / 2;
    return isStatic_ && isBounded && isQuick && fitsParameters;
  }

  /// A workgroup waits at a barrier after each nest, and a thread has few registers.
  [[nodiscard]] bool suitsOneThread() const {
    constexpr double barrierWork = 16, manyExamples = 1024;
    const double few = estimate(machine_.threadElements);
    return largestTemporary_ <= few && carried_ <= 2 * few &&
           largestCarry_ <= estimate(machine_.residentWork) && estimate(loop_.widest) <= 8 * few &&
           (work_ <= barrierWork * nests_ || estimate(loop_.exampleCount()) >= manyExamples);
  }

private:
  double elementsOf(Value array) {
    const Dim count = product(loop_.shapeOf(array));
    isStatic_ &= count.is_static();
    loop_.isStatic &= is_static(storageShape(array));
    return estimate(count);
  }

  void addTemporary(Value array) {
    largestTemporary_ = std::max(largestTemporary_, elementsOf(array));
    ++arrays_;
  }

  void visit(const Nest& nest, double repeats) {
    constexpr double serialStep = 32;
    const Index extents = loop_.extentsOf(nest);
    loop_.isStatic &= is_static(nest.extents);
    if (!(isStatic_ &= is_static(extents))) return;
    const int64_t iterations = product(extents).value();
    double steps = 1;
    for (auto [loop, extent] : llvm::enumerate(extents))
      if (contains(nest.sequential, loop)) steps *= estimate(extent);
    loop_.widest = std::max(loop_.widest, iterations);
    work_ += repeats * std::max(estimate(iterations), steps > serialStep ? serialStep * steps : 0);
    nests_ += repeats;
    hasProducts_ |= nest.contraction() != nullptr;
    for (const Output& output : nest.outputs)
      if (output.kind != Output::Kind::temporary && !loop_.homes.contains(output.array))
        addTemporary(output.array);
  }

  /// Whether the array's memory is the block's to overwrite, once `rest[0]` has read it.
  bool isDead(Value array, const BlockPlan& block, llvm::ArrayRef<Step> rest) const {
    Value home = loop_.homeOf(array);
    mlir::Operation* owner = block.block->getParentOp();
    if (const auto argument = llvm::dyn_cast<mlir::BlockArgument>(home)) {
      auto scan = llvm::dyn_cast<ir::ScanOp>(owner);
      if (scan ? argument.getArgNumber() >= scan.getNumCarries()
               : block.block == &owner->getRegion(0).front())
        return false;
    }
    const auto count = [&](auto&& arrays) {
      return llvm::count_if(arrays, [&](Value each) { return loop_.homeOf(each) == home; });
    };
    int64_t reads = count(block.block->getTerminator()->getOperands());
    for (const Step& step : rest) reads += count(step.reads());
    return home.getParentBlock() == block.block && !home.getDefiningOp<ir::ConstantOp>() &&
           reads == 1;
  }

  void visit(const Step& step, const BlockPlan& block, double repeats) {
    if (step.kind == Step::Kind::alias)
      loop_.homes[step.op->getResult(0)] = loop_.homeOf(step.op->getOperand(0));
    for (auto [number, source] : llvm::enumerate(step.updated)) {
      if (!source) continue;
      if (isDead(source, block, llvm::ArrayRef(&step, block.steps.data() + block.steps.size())))
        loop_.homes[step.op->getResult(number)] = loop_.homeOf(source);
      else
        work_ += repeats * elementsOf(step.op->getResult(number));
    }
    if (!step.kernel.nests.empty()) launches_ += repeats;
    for (const Nest& nest : step.kernel.nests) visit(nest, repeats);
    if (step.regions.empty()) return;

    constexpr double usualSteps = 8;
    double steps = llvm::isa<ir::WhileOp>(step.op) ? usualSteps : 1;
    hasCountedSteps_ &= !llvm::isa<ir::WhileOp>(step.op);
    if (auto scan = llvm::dyn_cast<ir::ScanOp>(step.op)) {
      steps = estimate(scan.getLength());
      hasCountedSteps_ &= scan.getLength().is_static();
    }
    for (const Value result : step.writes) {
      addTemporary(result);
      work_ += repeats * elementsOf(result);
    }
    for (const BlockPlan& region : step.regions) visit(step.op, region, repeats * steps);
  }

  void visit(mlir::Operation* op, const BlockPlan& block, double repeats) {
    for (const Step& step : block.steps) visit(step, block, repeats);
    auto scan = llvm::dyn_cast<ir::ScanOp>(op);
    if (scan) loop_.isStatic &= scan.getLength().is_static();
    // The host waits for each test and each choice, which takes as long as several launches.
    constexpr double wait = 4;
    if (!scan && block.block == &op->getRegion(0).front()) launches_ += wait * repeats;
    if (!scan && block.block != &op->getRegions().back().front()) return;
    const size_t carries = scan ? scan.getNumCarries() : block.block->getNumArguments();
    for (auto [number, value] : llvm::enumerate(block.block->getTerminator()->getOperands())) {
      const bool isCarry = number < carries;
      const double elements =
          isCarry || !scan
              ? elementsOf(op->getResult(number))
              : estimate(product(
                    llvm::ArrayRef<Dim>(loop_.shapeOf(op->getResult(number))).drop_front()));
      const bool stays = isCarry && loop_.homeOf(value) == block.block->getArgument(number);
      if (!stays) work_ += repeats * elements;
      if (!stays) largestTemporary_ = std::max(largestTemporary_, elements);
      if (isCarry) largestCarry_ = std::max(largestCarry_, elements);
      if (isCarry && elements <= estimate(machine_.threadElements)) carried_ += elements;
    }
  }

  ResidentLoop& loop_;
  const Machine& machine_;
  // For one iteration of one example.
  double work_ = 0, launches_ = 0, nests_ = 0;
  double largestTemporary_ = 0, largestCarry_ = 0, carried_ = 0;
  size_t arrays_ = 0;
  bool hasProducts_ = false, isStatic_ = true, hasCountedSteps_ = true;
};

/// Takes the steps for constants out of the regions, and has the steps around them capture those.
void hoistConstants(Step& step, std::vector<Step>& outside) {
  const size_t before = outside.size();
  for (BlockPlan& region : step.regions) {
    std::vector<Step> kept;
    for (Step& inner : region.steps) {
      hoistConstants(inner, outside);
      (inner.kind == Step::Kind::host && llvm::isa<ir::ConstantOp>(inner.op) ? outside : kept)
          .push_back(std::move(inner));
    }
    region.steps = std::move(kept);
  }
  for (const Step& constant : llvm::drop_begin(outside, before))
    step.captures.insert_range(constant.writes);
}

/// Moves from `step` only if this gives a loop. The steps for its constants are added to `before`.
std::shared_ptr<ResidentLoop> asResident(Step& step, std::vector<Step>& before,
                                         const NodePool& pool, const Machine& machine) {
  if (step.kind != Step::Kind::host || !llvm::isa<ir::ScanOp, ir::WhileOp>(step.op) ||
      step.writes.empty() || !needsNoHost(step, pool))
    return nullptr;
  // First, since it moves the nests, which are known by their addresses from here on.
  hoistConstants(step, before);
  auto loop = std::make_shared<ResidentLoop>();
  loop->step = std::move(step);
  loop->examples = findExampleAxes(loop->step, pool);
  if (const Survey survey(*loop, machine); survey.pays()) {
    loop->hasOneThread = survey.suitsOneThread();
    return loop;
  }
  step = std::move(loop->step);
  return nullptr;
}

} // namespace

Dim ResidentLoop::exampleCount() const {
  Dim count = 1;
  for (const ExampleAxis& example : examples) count *= example.size;
  return count;
}

Index ResidentLoop::shapeOf(Value array) const {
  Index shape = storageShape(array);
  for (const ExampleAxis& example : examples)
    if (const auto axis = example.axes.find(array); axis != example.axes.end())
      shape[axis->second] = 1;
  return shape;
}

Index ResidentLoop::extentsOf(const Nest& nest) const {
  Index extents = nest.extents;
  for (const ExampleAxis& example : examples)
    if (const auto loop = example.loops.find(&nest); loop != example.loops.end())
      extents[loop->second] = 1;
  return extents;
}

void fuseLoops(BlockPlan& plan, const NodePool& pool, const Machine& machine) {
  if (!machine.gpu) return;
  std::vector<Step> steps;
  for (Step& step : plan.steps) {
    const std::shared_ptr<ResidentLoop> loop = asResident(step, steps, pool, machine);
    if (!loop) {
      for (BlockPlan& region : step.regions) fuseLoops(region, pool, machine);
      steps.push_back(std::move(step));
      continue;
    }
    Step& kernel = steps.emplace_back(Step{.kernel = {.loop = loop}, .writes = loop->step.writes});
    kernel.captures.insert_range(loop->step.reads());
  }
  plan.steps = std::move(steps);
}

} // namespace top::codegen

// Cuts a kernel into launches, and picks a schedule for each.
#include "gpu/launcher.h"
#include "plan/resident.h"
#include "plan/workgroups.h"

#include <top/format.h>
#include <top/runtime/abi.h>

#include <llvm/Support/SaveAndRestore.h>

namespace top::codegen::gpu {
namespace {

/// CUDA passes at most 4 KB of parameters.
constexpr size_t mostArrays = 400;

bool uses(const Nest& nest, mlir::Value array, const NodePool& pool) {
  return llvm::any_of(nest.outputs, [&](const Output& output) { return output.array == array; }) ||
         llvm::any_of(nest.nodes(pool), [&](const Node* node) { return node->array == array; });
}

/// Puts the contraction first if all the other nests are its epilogue.
bool leadWithProduct(std::vector<Nest>& nests, unsigned tiled) {
  const auto product = llvm::find_if(nests, [](auto& nest) { return nest.contraction(); });
  if (product == nests.end() || !llvm::all_of(nests, [&](const Nest& nest) {
        return &nest == &*product || isEpilogue(nest, *product, tiled);
      }))
    return false;
  std::rotate(nests.begin(), product, product + 1);
  return true;
}

/// How many of the first nests can share a launch that runs them row by row.
size_t leadingRows(llvm::ArrayRef<Nest> nests, unsigned tiled, Launcher& launcher) {
  if (nests.size() == 1) return 1;
  llvm::DenseSet<mlir::Value> arrays;
  double trips = 0;
  for (auto [count, nest] : llvm::enumerate(nests)) {
    for (const Access& access : accessesOf(nest, launcher.pool)) arrays.insert(access.array);
    if (!runsByRows(nest, tiled, launcher.pool, launcher.machine) || arrays.size() > mostArrays)
      return count;
    const double tile = std::max(estimate(product(llvm::ArrayRef(nest.extents).drop_front(tiled))),
                                 estimate(launcher.machine.workgroupWork));
    trips += tile / estimate(launcher.threadsFor()) * (1 + launcher.tripsOf(nest));
    if (trips > estimate(launcher.machine.launchTrips)) return count;
  }
  return nests.size();
}

void runAlone(Launcher& launcher, const Nest& nest) {
  if (nest.contraction() != nullptr) return multiply(launcher, nest);
  if (nest.blocks) return multiplyBlocks(launcher, nest);
  if (!nest.isPlain()) return sort(launcher, nest);
  if (!accumulateInParallel(launcher, nest) && !transposeInTiles(launcher, nest))
    launchMapReduce(launcher, nest);
}

} // namespace

Launcher::Launcher(const Kernel& kernel, DeviceUnit& unit, const Machine& machine)
    : kernel(kernel), machine(machine), target(unit.target), pool(unit.pool), unit_(unit) {
  schedule_.phases.emplace_back();
}

int64_t Launcher::threadsFor(double iterations) const {
  const int64_t most =
      powerOfTwoAtMost(estimate(std::min(machine.workgroupThreads, target.max_block_threads)));
  return std::max(std::min(powerOfTwoAtLeast(iterations), most), target.subgroup_size);
}

Dim Launcher::takeScratch(mlir::Value array) {
  const Dim bytes = product(storageShape(array)) * itemsize(storageDtype(array));
  return std::exchange(schedule_.scratchBytes,
                       schedule_.scratchBytes + roundUp(bytes, abi::alignment));
}

Word Launcher::addressOf(mlir::Value array) {
  if (const Kernel::Local* local = kernel.localFor(array); local && !scratch_.contains(array)) {
    const bool reuses = local->over && scratch_.contains(local->over);
    const Dim offset = reuses ? scratch_[local->over] : takeScratch(array);
    scratch_[array] = offset;
  }
  if (const auto found = scratch_.find(array); found != scratch_.end())
    return {.kind = Word::Kind::scratch, .value = found->second};
  return {.kind = Word::Kind::array, .array = array};
}

mlir::Value Launcher::temporary(DType dtype, llvm::ArrayRef<Dim> shape) {
  const mlir::Value array = unit_.temporaries.addArgument(
      ir::ArrayType::get(unit_.module.getContext(), dtype, shape), unit_.module.getLoc());
  scratch_[array] = takeScratch(array);
  return array;
}

bool Launcher::isPrivate(mlir::Value array, llvm::ArrayRef<Nest> nests) const {
  if (kernel.localFor(array) == nullptr || scratch_.contains(array)) return false;
  // `nests` may be copies or parts of the kernel's, so they are matched by their statements.
  const auto keyOf = [&](const Output& output) {
    return std::pair(pool.load(output.array, output.index), output.value);
  };
  llvm::DenseSet<std::pair<const Node*, const Node*>> statements;
  for (const Nest& nest : nests) statements.insert_range(llvm::map_range(nest.outputs, keyOf));
  const auto isAmong = [&](const Output& output) { return statements.contains(keyOf(output)); };
  return llvm::all_of(kernel.nests, [&](const Nest& nest) {
    return llvm::all_of(nest.outputs, isAmong) || !uses(nest, array, pool);
  });
}

Effort Launcher::measure(int64_t threads, llvm::function_ref<void(Thread&)> body) {
  const auto anywhere = [](mlir::Value) { return Word(); };
  Thread thread(unit_, unit_.module.getLoc(), threads, 64, anywhere);
  thread.emit(1, body);
  const Effort effort = thread.effort();
  thread.discard();
  return effort;
}

double Launcher::tripsOf(const Nest& nest) {
  if (target.backend != Backend::vulkan) return 0;
  const auto evaluate = [&](Thread& thread) {
    // With constant indices, the terms that they rule out would not be emitted.
    Points points = pointsOf(nest);
    for (auto [index, extent] : llvm::zip_equal(points[0], nest.extents))
      index = thread.read({.kind = Word::Kind::step}, extent - 1);
    thread.visit(points, {}, nest.forwarded, Given(), [&](Body& body, size_t) {
      for (const Node* node : nest.nodes(pool)) body(node);
    });
  };
  return measure(threadsFor(1), evaluate).trips;
}

int64_t Launcher::chainOf(const Nest& nest) {
  return std::min(longestChain,
                  powerOfTwoAtMost(estimate(machine.launchTrips) / (1 + tripsOf(nest))));
}

Launch Launcher::build(llvm::StringRef schedule, int64_t threads, Dim blocks,
                       llvm::function_ref<void(Thread&)> body) {
  const mlir::Location location = locationOf(kernel);
  const auto addresses = [&](mlir::Value array) { return addressOf(array); };
  // A GPU's integers have 32 bits, and it takes several instructions for each op on 64.
  const bool isStatic =
      kernel.loop ? kernel.loop->isStatic
                  : llvm::all_of(kernel.nests, [](auto& nest) { return is_static(nest.extents); });
  for (unsigned indexBits = isStatic ? 32 : 64;; indexBits = 64) {
    Thread thread(unit_, location, threads, indexBits, addresses);
    thread.emit(blocks, body);
    if (thread.mayOverflow()) {
      thread.discard();
      continue;
    }
    unit_.functions.push_back({thread.function(), threads, thread.sharedBytes,
                               thread.effort().instructions, schedule.str(),
                               fmt::format("{} of {}", schedule.str(), codegen::describe(kernel))});
    return {.function = unit_.functions.size() - 1, .blocks = blocks, .words = thread.words};
  }
}

Launch Launcher::buildForEach(llvm::StringRef schedule, Dim count,
                              llvm::function_ref<void(Thread&, Dim)> body) {
  const int64_t threads = count.is_static() ? threadsFor(estimate(count)) : threadsFor();
  return build(schedule, threads, Dim::ceil_div(count, threads), [&](Thread& thread) {
    thread.within(thread.block * threads + thread.id, count, [&](Dim each) { body(thread, each); });
  });
}

void Launcher::add(Launch launch) {
  launch.repeats *= condition_;
  schedule_.phases.back().launches.push_back(std::move(launch));
}

void Launcher::onlyIf(Dim condition, llvm::function_ref<void()> launches) {
  const llvm::SaveAndRestore outer(condition_, condition_ * condition);
  if (condition_ != 0) launches();
}

void Launcher::tryLibrary(const LibraryProduct& product, llvm::function_ref<void()> otherwise) {
  schedule_.phases.push_back({.product = product});
  // The library declines an empty product.
  schedule_.phases.back().product->batch *= condition_;
  otherwise();
  schedule_.phases.emplace_back();
}

bool Access::runsAlong(unsigned loop) const {
  // Windows and the parts of complex numbers leave gaps of one, which cost little.
  const std::optional<Dim> stride = strideAlong(offset, loopSymbol(loop));
  return stride && stride->is_static() && *stride != 0 && std::abs(stride->value()) <= 2;
}

llvm::SmallVector<Access> accessesOf(llvm::ArrayRef<const Node*> nodes) {
  llvm::SmallVector<Access> accesses;
  for (const Node* node : nodes)
    if (node->isLoad())
      accesses.push_back({node->array, linearize(node->index, storageShape(node->array)), node});
  return accesses;
}

llvm::SmallVector<Access> accessesOf(const Nest& nest, const NodePool& pool) {
  llvm::SmallVector<Access> accesses = accessesOf(nest.nodes(pool));
  for (const Output& output : nest.outputs)
    if (output.kind != Output::Kind::temporary)
      accesses.push_back({output.array, linearize(output.index, storageShape(output.array))});
  return accesses;
}

void addByPattern(const Nest& nest, const NodePool& pool, std::vector<Nest>& nests) {
  llvm::SmallSetVector<LoopSet, 2> patterns;
  for (const Output& output : nest.outputs)
    if (output.kind == Output::Kind::reduce) patterns.insert(reducedLoops(nest, output, pool));
  if (patterns.size() <= 1) return nests.push_back(nest);
  for (const LoopSet pattern : patterns)
    std::erase_if(nests.emplace_back(nest).outputs, [&](const Output& output) {
      return pattern != (output.kind == Output::Kind::reduce ? reducedLoops(nest, output, pool)
                                                             : patterns.back());
    });
}

int costOf(const Nest& nest, const NodePool& pool) {
  int cost = 0;
  for (const Node* node : nest.nodes(pool)) cost += codegen::costOf(*node);
  return cost;
}

Schedule schedule(const Kernel& kernel, DeviceUnit& unit, const Machine& machine) {
  Launcher launcher(kernel, unit, machine);
  if (kernel.loop) launchLoop(launcher, *kernel.loop);
  std::vector<Nest> nests;
  for (const Nest& nest : kernel.nests) addByPattern(nest, unit.pool, nests);
  llvm::ArrayRef<Nest> rest = nests;
  if (leadWithProduct(nests, kernel.tiledLoops)) multiply(launcher, std::exchange(rest, {}));
  while (!rest.empty()) {
    const size_t count = std::max<size_t>(leadingRows(rest, kernel.tiledLoops, launcher), 1);
    const llvm::ArrayRef<Nest> some = rest.take_front(count);
    const Dim together = count == 1 ? 0 : rowsAreShort(some, kernel.tiledLoops, machine);
    launcher.onlyIf(together, [&] { launchByRows(launcher, some, kernel.tiledLoops); });
    launcher.onlyIf(1 - together, [&] {
      for (const Nest& nest : some) runAlone(launcher, nest);
    });
    rest = rest.drop_front(count);
  }
  Schedule result = std::move(launcher).finish();
  std::erase_if(result.phases, [](const Phase& phase) { return phase.launches.empty(); });
  return result;
}

Remarks describe(const Schedule& schedule, const DeviceUnit& unit) {
  std::vector<std::string> lines;
  for (const Phase& phase : schedule.phases) {
    if (phase.product)
      lines.push_back(fmt::format("call the library on {}, or else", phase.product->dtype));
    for (const Launch& launch : phase.launches) {
      const DeviceFunction& function = unit.functions[launch.function];
      std::string line = fmt::format("launch {} on {} x {} threads", function.schedule,
                                     launch.blocks, function.threads);
      if (function.sharedBytes > 0) line += fmt::format(" sharing {} bytes", function.sharedBytes);
      if (launch.unfinished) line += ", until it ends";
      if (launch.repeats != 1) line += fmt::format(", {} times", launch.repeats);
      if (!launch.choices.empty()) line += ": " + launch.choices;
      lines.push_back(std::move(line));
    }
  }
  return {.onKernel = std::move(lines)};
}

} // namespace top::codegen::gpu

// The second half of fusion: nests share a kernel when their first loops have the same extents and
// each tile of those loops reads only what the same tile wrote. That one rule gives kernels with
// many outputs, chains of row reductions, and the prologues and epilogues of matrix products.
#include "plan/accesses.h"
#include "plan/plan.h"
#include "plan/workgroups.h"

#include <mlir/Interfaces/SideEffectInterfaces.h>

namespace top::codegen {
namespace {

/// How many steps apart two kernels may be and still join. It keeps the pass linear.
constexpr size_t reach = 96;
/// Joining may leave no fewer independent iterations than this.
constexpr double enoughIterations = 8;
/// A product with no more columns than this would not have them tiled in any case.
constexpr double fewColumns = 64;

struct Group {
  Step step;
  Accesses accesses;
  llvm::SmallSetVector<Group*, 4> needs;
  Group* joined = nullptr; ///< The group that this one became part of.
  size_t position = 0;
  bool canJoin = false;

  Group* root() {
    Group* group = this;
    while (group->joined != nullptr) group = group->joined;
    return group;
  }
  [[nodiscard]] llvm::ArrayRef<Dim> extents() const { return step.kernel.nests.front().extents; }
  [[nodiscard]] double iterations(unsigned tiled) const {
    return estimate(product(extents().take_front(tiled)));
  }
};

unsigned sharedLoops(const Group& a, const Group& b) {
  unsigned tiled = std::min(a.step.kernel.tiledLoops, b.step.kernel.tiledLoops);
  for (unsigned loop = 0; loop < tiled; ++loop)
    if (a.extents()[loop] != b.extents()[loop]) tiled = loop;
  for (auto [array, loops] : b.accesses) {
    const auto* other = a.accesses.find(array);
    if (other == a.accesses.end() ||
        !(a.step.writes.contains(array) || b.step.writes.contains(array)))
      continue;
    loops.add(other->second);
    tiled = std::min<unsigned>(tiled, loops.leadingAxes().size());
  }
  return tiled;
}

/// Whether a CPU still has enough tiles, and good ones, if only `tiled` loops can be tiled.
bool runsWellAt(const Group& group, unsigned tiled, const Machine& machine) {
  // A product whose columns cannot be tiled needs enough tiles of rows, each tall enough to repay
  // packing the right operand.
  const double enoughRows = enoughIterations * estimate(machine.minProductRows);
  const Kernel& kernel = group.step.kernel;
  if (tiled == kernel.tiledLoops) return true;
  if (group.iterations(tiled) < enoughIterations) return false;
  return llvm::all_of(kernel.nests, [&](const Nest& nest) {
    if (nest.blocks) return false;
    const Contraction* dot = nest.contraction();
    if (dot == nullptr || !dot->ordered || tiled > dot->batch.size() + dot->rows.size())
      return true;
    const auto size = [&](LoopList loops) { return estimate(product(pick(nest.extents, loops))); };
    return size(dot->batch) * size(dot->rows) >= enoughRows || size(dot->columns) <= fewColumns;
  });
}

class Grouper {
public:
  Grouper(const NodePool& pool, const Machine& machine)
      : pool_(pool), machine_(machine), mostNests_(machine.maxFusedNests) {}

  void add(Step step) {
    Group& group = groups_.emplace_back();
    group.accesses = accessesOf(step.kernel, pool_);
    group.step = std::move(step);
    group.position = order_.size();
    group.canJoin = group.step.kind == Step::Kind::kernel && !group.step.kernel.nests.empty() &&
                    group.step.kernel.nests.front().runKey == nullptr &&
                    estimate(product(group.extents())) >= estimate(machine_.minFusedElements);
    order_.push_back(&group);
    const llvm::SmallVector<Group*> candidates = link(group);
    if (!group.canJoin) return;
    for (Group* candidate : candidates) tryJoin(candidate->root(), group.root());
    // On a GPU, small kernels gain from sharing a launch even if they share no array.
    if (machine_.gpu && isSmall(*group.root())) {
      if (lastSmall_ != nullptr && isSmall(*lastSmall_->root()))
        tryJoin(lastSmall_->root(), group.root());
      lastSmall_ = &group;
    }
  }

  std::vector<Step> finish() {
    std::vector<Step> steps;
    steps.reserve(order_.size());
    for (Group* group : order_) steps.push_back(std::move(group->step));
    return steps;
  }

private:
  [[nodiscard]] bool isSmall(const Group& group) const {
    return llvm::all_of(group.step.kernel.nests,
                        [&](const Nest& nest) { return runsByRows(nest, 0, pool_, machine_); });
  }

  [[nodiscard]] bool gainsAt(const Group& first, const Group& second, unsigned tiled) const {
    if (machine_.gpu)
      return sharesLaunch(first.step.kernel, second.step.kernel, tiled, pool_, machine_);
    return tiled > 0 && runsWellAt(first, tiled, machine_) && runsWellAt(second, tiled, machine_);
  }

  /// Records what the group must follow. Returns the groups that it would save memory traffic by
  /// joining, best first.
  llvm::SmallVector<Group*> link(Group& group) {
    const Step& step = group.step;
    llvm::SmallVector<std::pair<double, Group*>> savings;
    const auto follow = [&](mlir::Value array) {
      for (Group* writer : writers_[array]) {
        group.needs.insert(writer);
        if (group.canJoin) savings.emplace_back(estimate(product(storageShape(array))), writer);
      }
    };
    for (const mlir::Value array : step.reads()) {
      follow(array);
      // With very many writers, later readers depend on this reader instead, which keeps the graph
      // small.
      if (llvm::SmallVector<Group*, 2>& writers = writers_[array]; writers.size() > mostNests_)
        writers = {&group};
      llvm::SmallVector<Group*, 2>& readers = readers_[array];
      // Two readers of a large array gain half of what a writer and its reader do.
      if (group.canJoin && !readers.empty()) {
        const double size = estimate(product(storageShape(array)));
        if (2 * size >= estimate(product(group.extents())))
          savings.emplace_back(size / 2, readers.back());
      }
      readers.push_back(&group);
    }
    for (const mlir::Value array : step.writes) {
      // The pieces of a concatenation are apart, and any number of them may run in any order.
      if (!array.getDefiningOp<ir::ConcatenateOp>()) follow(array);
      writers_[array].push_back(&group);
    }
    // Whatever may overwrite an operand stays behind that operand's other readers.
    if (step.kind == Step::Kind::update || !step.regions.empty())
      for (const mlir::Value array : llvm::isa<ir::CondOp>(step.op)
                                         ? mlir::ValueRange(step.captures.getArrayRef())
                                         : mlir::ValueRange(step.op->getOperands())) {
        llvm::SmallVector<Group*, 2>& readers = readers_[array];
        group.needs.insert_range(readers);
        readers = {&group};
      }
    // Later steps may depend on a size from data, and its check, without reading any array.
    if (lastSize_ != nullptr) group.needs.insert(lastSize_);
    if (llvm::isa_and_present<ir::DefineSizeOp, ir::RequireOp>(step.op)) lastSize_ = &group;
    if (step.kind == Step::Kind::host && !mlir::isMemoryEffectFree(step.op))
      if (Group* previous = std::exchange(lastEffect_, &group)) group.needs.insert(previous);
    group.needs.remove(&group);

    llvm::stable_sort(savings, [](auto& a, auto& b) { return a.first > b.first; });
    return llvm::to_vector(llvm::make_second_range(savings));
  }

  void tryJoin(Group* first, Group* second) {
    if (first->position > second->position) std::swap(first, second);
    if (first == second || !first->canJoin || !second->canJoin ||
        second->position - first->position > reach ||
        first->step.kernel.nests.size() + second->step.kernel.nests.size() > mostNests_)
      return;
    const unsigned tiled = sharedLoops(*first, *second);
    if (!gainsAt(*first, *second, tiled) || !makeAdjacent(first, second)) return;

    Step &step = first->step, &other = second->step;
    step.kernel.tiledLoops = tiled;
    llvm::move(other.kernel.nests, std::back_inserter(step.kernel.nests));
    step.captures.set_union(other.captures);
    step.writes.set_union(other.writes);
    for (const auto& [array, loops] : second->accesses) first->accesses[array].add(loops);
    first->needs.set_union(second->needs);
    second->joined = first;
  }

  /// Takes `second` out of the order and puts `first` where both can run, if there is such a
  /// place: there is none when a step between them needs one and is needed by the other.
  bool makeAdjacent(Group* first, Group* second) {
    llvm::SmallSetVector<Group*, 16> after;
    llvm::SmallVector<Group*> before;
    const auto needsLater = [&](Group* group, Group* also) {
      return llvm::any_of(group->needs, [&](Group* need) {
        return need->root() == also || after.contains(need->root());
      });
    };
    const size_t begin = first->position;
    for (size_t position = begin + 1; position < second->position; ++position) {
      Group* group = order_[position];
      if (needsLater(group, first))
        after.insert(group);
      else
        before.push_back(group);
    }
    if (needsLater(second, nullptr)) return false;

    order_.erase(order_.begin() + static_cast<ptrdiff_t>(second->position));
    before.push_back(first);
    llvm::append_range(before, after);
    llvm::copy(before, order_.begin() + static_cast<ptrdiff_t>(begin));
    for (size_t position = begin; position < order_.size(); ++position)
      order_[position]->position = position;
    return true;
  }

  const NodePool& pool_;
  const Machine& machine_;
  size_t mostNests_;
  std::deque<Group> groups_;
  std::vector<Group*> order_;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Group*, 2>> writers_, readers_;
  Group *lastEffect_ = nullptr, *lastSmall_ = nullptr, *lastSize_ = nullptr;
};

} // namespace

void fuse(BlockPlan& plan, const NodePool& pool, const Machine& machine) {
  Grouper grouper(pool, machine);
  for (Step& step : plan.steps) {
    for (BlockPlan& region : step.regions) fuse(region, pool, machine);
    grouper.add(std::move(step));
  }
  plan.steps = grouper.finish();
}

} // namespace top::codegen

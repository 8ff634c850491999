#include "partition/propagation.h"

#include "common/dependence.h"

#include <top/ir/collectives.h>
#include <top/ir/quantized.h>

namespace top::transforms {
namespace {

/// Each round goes through the function forwards, then backwards.
constexpr int mostRounds = 16;

/// A carry is one node with its loop's result. All stacks of one type are one too, since a stack
/// can hold parts of only one shape.
const void* keyOf(Value value) {
  if (isStack(value)) return arrayTypeOf(value).getAsOpaquePointer();
  if (auto argument = dyn_cast<mlir::BlockArgument>(value)) {
    Operation* loop = argument.getOwner()->getParentOp();
    auto scan = dyn_cast<ir::ScanOp>(loop);
    if (isa<ir::WhileOp>(loop) || (scan && argument.getArgNumber() < scan.getNumCarries()))
      return loop->getResult(argument.getArgNumber()).getAsOpaquePointer();
  }
  return value.getAsOpaquePointer();
}

/// Visits the ops outside scalar bodies, each before those in its regions.
void forEachOp(FuncOp function, function_ref<void(Operation*)> visit) {
  function.getBody().walk<mlir::WalkOrder::PreOrder>([&](Operation* op) {
    visit(op);
    return isControlFlow(op) ? mlir::WalkResult::advance() : mlir::WalkResult::skip();
  });
}

void forEachValue(Operation* op, function_ref<void(Value)> visit) {
  llvm::for_each(op->getResults(), visit);
  if (!isControlFlow(op)) return;
  for (mlir::Region& region : op->getRegions()) llvm::for_each(region.getArguments(), visit);
}

/// Whether `value` is the same on all replicas, whatever it is made from.
bool isShared(Value value) {
  using Kind = ir::CollectiveKind;
  auto op = value.getDefiningOp<ir::CollectiveOp>();
  if (!op) return llvm::isa_and_present<ir::AssembleOp>(value.getDefiningOp());
  const ir::Collective collective = ir::Collective::of(op);
  const bool isAmongAll =
      collective.groups.empty() || (collective.groups.size() == 1 && collective.dividesEvenly());
  return isAmongAll &&
         llvm::is_contained({Kind::all_reduce, Kind::all_gather, Kind::broadcast, Kind::replicated},
                            collective.kind);
}

/// The values that may differ between replicas, so that one's part says nothing of another's, and
/// those in loops and branches that the replicas may go through differently. They are never cut,
/// even by `distribute`: the cotangent of a shared value need not be shared.
ValueSet ownValuesOf(FuncOp function) {
  Values seeds;
  function.walk([&](Operation* op) {
    auto call = dyn_cast<ir::HostCallOp>(op);
    if (call ? !call.getPure() : isa<ir::CollectiveOp, ir::PartOp, ir::ReplicaIdOp>(op))
      llvm::copy_if(op->getResults(), std::back_inserter(seeds), std::not_fn(isShared));
  });
  ValueSet own = dependentsOf(seeds, std::not_fn(isShared));
  llvm::DenseSet<Operation*> divergent;
  forEachOp(function, [&](Operation* op) {
    Value test = isa<ir::CondOp>(op) ? op->getOperand(0) : nullptr;
    if (auto loop = dyn_cast<ir::WhileOp>(op)) test = yieldedBy(loop.getTest().front())[0];
    if (!own.contains(test) && !divergent.contains(op->getParentOp())) return;
    divergent.insert(op);
    forEachValue(op, [&](Value value) { own.insert(value); });
  });
  return own;
}

double weightOf(Value value) {
  constexpr double usualSize = 256;
  // Any part of these is made where it is needed.
  if (value.getDefiningOp<ir::IotaOp>()) return 1;
  if (auto broadcast = value.getDefiningOp<ir::BroadcastOp>())
    return weightOf(broadcast.getInput());
  auto weight = static_cast<double>(itemsize(arrayTypeOf(value).getDtype()));
  for (const Dim size : arrayTypeOf(value).getShape())
    weight *= size.is_static() ? static_cast<double>(size) : usualSize;
  return weight;
}

bool shareAnAxis(AxesRef some, AxesRef others) {
  return llvm::any_of(llvm::zip_equal(some, others), [](auto each) {
    return std::get<0>(each) >= 0 && std::get<0>(each) == std::get<1>(each);
  });
}

} // namespace

ir::ArrayType arrayTypeOf(Value value) {
  Type type = value.getType();
  while (auto stack = dyn_cast<ir::StackType>(type)) type = stack.getElement();
  return cast<ir::ArrayType>(type);
}

Propagation::Propagation(FuncOp function, bool resultsAreFree)
    : staysWhole_(ownValuesOf(function)) {
  const ir::DataSizes fromData(function.getOperation());
  for (const Value argument : function.getArguments()) addNode(argument, /*staysWhole=*/true);
  forEachOp(function, [&](Operation* op) {
    forEachValue(op, [&](Value value) {
      const ir::ArrayType type = arrayTypeOf(value);
      if (ir::isQuantized(type) || fromData.occurIn(type)) staysWhole_.insert(value);
      addNode(value, staysWhole_.contains(value));
    });
  });
  forEachOp(function, [&](Operation* op) {
    if (!resultsAreFree || !isa<mlir::func::ReturnOp>(op)) addSites(op);
  });
  for (int round = 0; round < mostRounds; ++round)
    if (const bool changed = sweep(/*forward=*/true); !sweep(/*forward=*/false) && !changed) break;
}

Propagation::Node& Propagation::nodeOf(Value value) const { return *byKey_.at(keyOf(value)); }

void Propagation::addNode(Value value, bool staysWhole) {
  Node*& node = byKey_[keyOf(value)];
  if (node == nullptr) {
    node = &nodes_.emplace_back();
    for (const Dim size : arrayTypeOf(value).getShape())
      node->layout.push_back(Blocks::of({}, size));
    node->isMadeInParts.assign(node->layout.size(), false);
    node->isUsedInParts.assign(node->layout.size(), true);
    node->weight = weightOf(value);
  }
  node->isFixed |= staysWhole;
}

void Propagation::fix(Value value, const ir::Sharding& sharding) {
  Node& node = nodeOf(value);
  for (auto [blocks, cut] : llvm::zip_equal(node.layout, sharding))
    blocks = Blocks::of(cut, blocks.extent);
  node.isFixed = true;
}

void Propagation::addSites(Operation* op) {
  if (isa<ir::YieldOp, ir::EmptyStackOp>(op)) return;
  if (isControlFlow(op)) return addControlSites(op);
  if (auto push = dyn_cast<ir::PushOp>(op)) return tie(push.getElement(), push.getResult());
  if (auto pop = dyn_cast<ir::PopOp>(op)) return tie(pop.getStack(), pop.getElement());
  if (auto assemble = dyn_cast<ir::AssembleOp>(op)) return fix(assemble, ir::shardingOf(assemble));
  if (auto part = dyn_cast<ir::PartOp>(op)) {
    // A node of its own stands for the whole array, cut as the op wants it.
    Node& wanted = nodes_.emplace_back(nodeOf(part.getInput()));
    for (auto [blocks, cut] : llvm::zip_equal(wanted.layout, ir::shardingOf(part)))
      blocks = Blocks::of(cut, blocks.extent);
    wanted.isFixed = true;
    Links links = linksBetween(part.getInput().getType(), part.getInput().getType());
    llvm::erase_if(links, [&](const Link& link) { return !wanted.layout[link.results[0]].cut; });
    addSite(part.getInput(), {}, std::move(links)).results.push_back(&wanted);
    return;
  }

  const auto staysWhole = [&](Value value) { return staysWhole_.contains(value); };
  Links links = llvm::any_of(op->getResults(), staysWhole) ? Links() : linksOf(op);
  if (auto distribute = dyn_cast<ir::DistributeOp>(op); distribute && !staysWhole(distribute)) {
    fix(distribute, ir::shardingOf(distribute));
    nodeOf(distribute).isFixed = !distribute.getOpen();
    if (!distribute.getOpen())
      llvm::erase_if(links,
                     [&](const Link& link) { return !layoutOf(distribute)[link.results[0]].cut; });
  }
  llvm::erase_if(links, [&](const Link& link) {
    return llvm::any_of(op->getOpOperands(), [&](mlir::OpOperand& use) {
      return link.operands[use.getOperandNumber()] >= 0 && staysWhole(use.get());
    });
  });
  Site& site = addSite(op->getOperands(), op->getResults(), std::move(links));
  site.usesAll = !isa<ir::SliceOp, ir::PadOp, ir::ConcatenateOp, ir::DynamicSliceOp,
                      ir::DynamicUpdateSliceOp, ir::GatherOp, ir::ScatterOp, ir::DistributeOp>(op);
  byOp_[op] = &site;
  // Many unrelated ops may share one of these, and must not take a cut from each other through it.
  if (!isa<ir::IotaOp, ir::BroadcastOp>(op)) return;
  for (const Link& link : byOp_[op]->links)
    if (link.operands.empty() || link.operands[0] < 0)
      nodeOf(op->getResult(0)).isMadeInParts[link.results[0]] = false;
}

void Propagation::addControlSites(Operation* op) {
  for (mlir::Region& region : op->getRegions()) {
    if (auto loop = dyn_cast<ir::WhileOp>(op); loop && &region == &loop.getTest()) continue;
    for (auto [operand, argument] : llvm::zip(op->getOperands(), region.getArguments()))
      tie(operand, argument);
    for (auto [value, result] : llvm::zip_equal(yieldedBy(region.front()), op->getResults()))
      tie(value, result);
  }
}

Propagation::Site& Propagation::addSite(ValueRange operands, ValueRange results, Links links) {
  Site& site = sites_.emplace_back(Site{.links = std::move(links)});
  const bool reduces =
      llvm::any_of(site.links, [](const Link& link) { return link.reduction.has_value(); });
  for (const auto [number, operand] : llvm::enumerate(operands)) {
    Node& node = *site.operands.emplace_back(&nodeOf(operand));
    for (auto [axis, isUsed] : llvm::enumerate(node.isUsedInParts))
      isUsed &= llvm::any_of(site.links, [&](const Link& link) {
        return std::cmp_equal(link.operands[number], axis);
      });
  }
  for (const auto [number, result] : llvm::enumerate(results)) {
    Node& node = *site.results.emplace_back(&nodeOf(result));
    for (auto [axis, isMade] : llvm::enumerate(node.isMadeInParts))
      isMade |= reduces || llvm::any_of(site.links, [&](const Link& link) {
                  return std::cmp_equal(link.results[number], axis);
                });
  }
  return site;
}

void Propagation::tie(Value from, Value to) {
  if (&nodeOf(from) == &nodeOf(to)) return;
  const bool isFree = !nodeOf(to).isFixed && !staysWhole_.contains(from);
  addSite(from, to, isFree ? linksBetween(arrayTypeOf(from), arrayTypeOf(to)) : Links()).usesAll =
      true;
}

SmallVector<unsigned> Propagation::sharedArguments(FuncOp function) const {
  const auto isOpen = [](Value value) {
    return !isShared(value) && !value.getDefiningOp<ir::DistributeOp>();
  };
  Values met;
  for (const auto [op, site] : byOp_)
    if (!isa<ir::DistributeOp>(op) && !choose(*site).empty())
      llvm::copy_if(op->getOperands(), std::back_inserter(met), isOpen);
  const ValueSet sources = sourcesOf(met, isOpen);
  return llvm::filter_to_vector(llvm::seq(function.getNumArguments()), [&](unsigned number) {
    return sources.contains(function.getArgument(number));
  });
}

ArrayRef<Link> Propagation::links(Operation* op) const { return byOp_.at(op)->links; }
Choices Propagation::choose(Operation* op) const { return choose(*byOp_.at(op)); }

// An op that needs all of a cut axis may be cut along another, as a transform of a grid is. That
// sends a part in place of the whole, and the work stays shared.
Choices Propagation::movedCuts(const Site& site, size_t operand) {
  Choices moved;
  if (!site.usesAll) return moved;
  const Layout& layout = site.operands[operand]->layout;
  for (const auto [axis, blocks] : llvm::enumerate(layout)) {
    if (!blocks.cut || llvm::any_of(site.links, [&](const Link& link) {
          return std::cmp_equal(link.operands[operand], axis);
        }))
      continue;
    const auto* free = llvm::find_if(site.links, [&](const Link& link) {
      const int64_t other = link.operands[operand];
      return other >= 0 && !layout[other].cut && !link.shifts && !link.indexes && !link.reduction &&
             link.size >= blocks.cut.count();
    });
    if (free != site.links.end()) moved.push_back({free, Blocks::of(blocks.cut, free->size)});
  }
  return moved;
}

// Prefers the cuts that leave the most bytes where they are.
Choices Propagation::choose(const Site& site) {
  SmallVector<std::pair<Choice, double>> candidates;
  const auto vote = [&](const Link& link, const Node* node, int64_t axis, Dim scale) {
    if (axis < 0 || !node->layout[axis].cut) return;
    const Blocks& own = node->layout[axis];
    if (own.size % scale != 0 || (link.shifts && !own.size.is_static())) return;
    const Blocks blocks{own.cut, own.size / scale,
                        own.extent % scale == 0 ? own.extent / scale
                                                : Dim::ceil_div(own.extent, scale)};
    auto* same = llvm::find_if(candidates, [&](const auto& other) {
      return other.first.link == &link && other.first.blocks.cut == blocks.cut &&
             other.first.blocks.size == blocks.size;
    });
    if (same == candidates.end())
      same = &candidates.emplace_back(Choice{&link, blocks},
                                      link.reduction ? -site.results[0]->weight : 0);
    same->second += node->weight;
  };
  for (const Link& link : site.links) {
    for (auto [node, axis] : llvm::zip_equal(site.results, link.results))
      vote(link, node, axis, link.resultScale);
    for (auto [node, axis, map] : llvm::zip_equal(site.operands, link.operands, link.operandMaps))
      vote(link, node, axis, map.scale);
  }

  for (const auto [number, node] : llvm::enumerate(site.operands))
    for (const Choice& moved : movedCuts(site, number))
      candidates.emplace_back(moved, node->weight / 2);

  Choices chosen;
  ir::Sharding cuts;
  while (!candidates.empty()) {
    const auto* best = llvm::max_element(candidates, llvm::less_second());
    const Choice candidate = best->first;
    candidates.erase(best);
    const auto clashes = [&](const Choice& other) {
      return shareAnAxis(other.link->operands, candidate.link->operands) ||
             shareAnAxis(other.link->results, candidate.link->results);
    };
    cuts.push_back(candidate.blocks.cut);
    if (llvm::none_of(chosen, clashes) && ir::areIndependent(cuts))
      chosen.push_back(candidate);
    else
      cuts.pop_back();
  }
  return chosen;
}

bool Propagation::assign(Node& node, int64_t axis, const Blocks& blocks, Dim scale) {
  if (node.isFixed || node.layout[axis].cut) return false;
  ir::Sharding cuts =
      llvm::map_to_vector<4>(node.layout, [](const Blocks& each) { return each.cut; });
  cuts[axis] = blocks.cut;
  if (!ir::areIndependent(cuts)) return false;
  node.layout[axis] = {blocks.cut, blocks.size * scale, blocks.extent * scale};
  return true;
}

// A batch that has given up its cut to a sum, as over the rows of a large table, gets it back.
bool Propagation::scatterSum(const Site& site, ir::Cut cut) {
  for (const Link& link : site.links)
    for (auto [node, axis] : llvm::zip_equal(site.operands, link.operands))
      if (axis >= 0 && link.results[0] >= 0 && !link.shifts && node->layout[axis].cut == cut)
        return assign(*site.results[0], link.results[0], node->layout[axis], 1);
  return false;
}

bool Propagation::sweep(bool forward) {
  bool changed = false;
  for (const size_t step : llvm::seq(sites_.size())) {
    const Site& site = sites_[forward ? step : sites_.size() - 1 - step];
    for (const auto& [link, blocks] : choose(site)) {
      if (forward) {
        for (auto [node, axis] : llvm::zip_equal(site.results, link->results))
          changed |= axis >= 0 && assign(*node, axis, blocks, link->resultScale);
        if (link->reduction) changed |= scatterSum(site, blocks.cut);
        continue;
      }
      for (auto [node, axis, map] :
           llvm::zip_equal(site.operands, link->operands, link->operandMaps))
        changed |= axis >= 0 && node->isMadeInParts[axis] && node->isUsedInParts[axis] &&
                   assign(*node, axis, blocks, map.scale);
    }
  }
  return changed;
}

} // namespace top::transforms

#include "common/dependence.h"

namespace top::transforms {
namespace {

size_t carryCount(Operation* op) {
  if (auto scan = dyn_cast<ir::ScanOp>(op)) return scan.getNumCarries();
  return isa<ir::WhileOp>(op) ? op->getNumResults() : 0;
}

/// The op of which a value is a result or a region's argument, and its position there.
std::pair<Operation*, unsigned> placeOf(Value value) {
  if (auto result = dyn_cast<mlir::OpResult>(value))
    return {result.getOwner(), result.getResultNumber()};
  auto argument = cast<mlir::BlockArgument>(value);
  return {argument.getOwner()->getParentOp(), argument.getArgNumber()};
}

/// False for the yield of a test or of a scalar body.
bool yieldsResults(Operation* yield) {
  Operation* parent = yield->getParentOp();
  if (auto loop = dyn_cast<ir::WhileOp>(parent)) return yield->getParentRegion() == &loop.getBody();
  return isControlFlow(parent);
}

class Search {
public:
  Search(ValueRange seeds, Admits admits) : admits_(admits) { reach(seeds); }

  void reach(ValueRange values) {
    for (const Value value : values)
      if ((!admits_ || admits_(value)) && found_.insert(value).second) pending_.push_back(value);
  }

  /// An op joins all of its operands to all of its results, so it needs only one visit.
  bool firstVisit(Operation* op) { return visited_.insert(op).second; }

  ValueSet run(function_ref<void(Value)> step) {
    while (!pending_.empty()) {
      const Value value = pending_.pop_back_val();
      if (auto [op, i] = placeOf(value); i < carryCount(op)) {
        reach(op->getResult(i));
        for (mlir::Region& region : op->getRegions()) reach(region.getArgument(i));
      }
      step(value);
    }
    return std::move(found_);
  }

private:
  Admits admits_;
  ValueSet found_;
  Values pending_;
  llvm::DenseSet<Operation*> visited_;
};

/// What has a size from data depends on that data.
void reachSized(Search& search, ir::DefineSizeOp definition) {
  ir::DataSizes sizes;
  sizes.add(definition);
  for (Operation* op = definition->getNextNode(); op != nullptr; op = op->getNextNode())
    if (sizes.occurIn(op)) search.reach(op->getResults());
}

} // namespace

ValueSet dependentsOf(ValueRange seeds, Admits admits) {
  Search search(seeds, admits);
  return search.run([&](Value value) {
    for (mlir::OpOperand& use : value.getUses()) {
      Operation* user = use.getOwner();
      const unsigned i = use.getOperandNumber();
      if (auto definition = dyn_cast<ir::DefineSizeOp>(user)) {
        reachSized(search, definition);
      } else if (isa<ir::ScanOp, ir::WhileOp>(user)) {
        search.reach(user->getRegion(0).getArgument(i));
      } else if (!isa<ir::YieldOp>(user)) {
        if (search.firstVisit(user)) search.reach(user->getResults());
      } else if (Operation* parent = user->getParentOp(); yieldsResults(user)) {
        search.reach(parent->getResult(i));
      } else {
        search.reach(parent->getResults());
      }
    }
  });
}

Values directSourcesOf(Value value) {
  auto [op, i] = placeOf(value);
  if (!isControlFlow(op)) return isa<mlir::OpResult>(value) ? Values(op->getOperands()) : Values();
  if (isa<ir::CondOp>(op))
    return llvm::map_to_vector(op->getRegions(), [&, i = i](mlir::Region& branch) {
      return yieldedBy(branch.front())[i];
    });

  const bool isCarry = i < carryCount(op);
  Values sources;
  if (isCarry || isa<mlir::BlockArgument>(value)) sources.push_back(op->getOperand(i));
  if (isCarry || isa<mlir::OpResult>(value))
    sources.push_back(yieldedBy(op->getRegions().back().front())[i]);
  return sources;
}

ValueSet sourcesOf(ValueRange seeds, Admits admits) {
  Search search(seeds, admits);
  return search.run([&](Value value) {
    Operation* op = value.getDefiningOp();
    if (op == nullptr || isControlFlow(op) || search.firstVisit(op))
      search.reach(directSourcesOf(value));
  });
}

llvm::DenseSet<Operation*> usersOf(const ValueSet& values) {
  llvm::DenseSet<Operation*> users;
  for (const Value value : values)
    for (Operation* user : value.getUsers())
      while (!isa<FuncOp>(user) && users.insert(user).second) user = user->getParentOp();
  return users;
}

} // namespace top::transforms

#include "plan/examples.h"

#include <mlir/IR/OperationSupport.h>

namespace top::codegen {
namespace {

using mlir::Value;

constexpr llvm::StringLiteral ownTestAttribute = "top.own_test";

/// Recognises `while (any(runs(c))) c = where(runs(c), step(c), c)`. Each example of such a loop
/// may stop by its own test, since further iterations would leave it as it is.
class MaskedWhile {
public:
  explicit MaskedWhile(ir::WhileOp loop)
      : test_(loop.getTest().front()), body_(loop.getBody().front()) {}

  /// The `any`, or null.
  Value reduction() {
    auto any = test_.getTerminator()->getOperand(0).getDefiningOp<ir::ReduceOp>();
    if (!any || !any->hasOneUse() ||
        !llvm::is_contained({ir::Combiner::any, ir::Combiner::max}, any.getCombiner()))
      return {};
    runs_ = withoutViews(any.getInput());
    for (auto [old, next] :
         llvm::zip_equal(body_.getArguments(), body_.getTerminator()->getOperands()))
      if (!isKept(old, next)) return {};
    return any;
  }

private:
  static Value withoutViews(Value value) {
    while (llvm::isa_and_present<ir::BroadcastOp, ir::ReshapeOp>(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return value;
  }

  /// Whether `next` is `old` where the example does not run.
  bool isKept(Value old, Value next) {
    auto op = next.getDefiningOp<ir::ElementwiseOp>();
    if (!op) return next == old;
    const bool usesOld = llvm::is_contained(op->getOperands(), old);
    // `select(c, x, c)` simplifies to `c & x`, and `select(!c, x, y)` to `select(c, y, x)`.
    switch (op.getKind()) {
    case ir::Elementwise::and_: return usesOld && areEqual(runs_, old);
    case ir::Elementwise::or_: return usesOld && meansStopped(old);
    case ir::Elementwise::select: {
      const Value mask = withoutViews(op->getOperand(0));
      return (op->getOperand(2) == old && areEqual(runs_, mask)) ||
             (op->getOperand(1) == old && meansStopped(mask));
    }
    default: return false;
    }
  }

  bool meansStopped(Value used) {
    auto negation = runs_.getDefiningOp<ir::ElementwiseOp>();
    return negation && negation.getKind() == ir::Elementwise::not_ &&
           areEqual(withoutViews(negation->getOperand(0)), used);
  }

  /// Whether a value of the test and one of the body are the same function of the carries.
  bool areEqual(Value tested, Value used) {
    if (tested == used || equal_.contains({tested, used})) return true;
    if (auto carry = llvm::dyn_cast<mlir::BlockArgument>(tested))
      return carry.getOwner() == &test_ && used == body_.getArgument(carry.getArgNumber());
    mlir::Operation *a = tested.getDefiningOp(), *b = used.getDefiningOp();
    if (b == nullptr || a->getNumResults() != 1 || a->getNumRegions() != 0 || !mlir::isPure(a))
      return false;
    const auto operands = [&](Value x, Value y) { return mlir::success(areEqual(x, y)); };
    using Equivalence = mlir::OperationEquivalence;
    return Equivalence::isEquivalentTo(a, b, operands, nullptr, Equivalence::IgnoreLocations) &&
           equal_.insert({tested, used}).second;
  }

  mlir::Block &test_, &body_;
  Value runs_;
  llvm::DenseSet<std::pair<Value, Value>> equal_;
};

class Finder {
public:
  Finder(const Step& loop, const NodePool& pool) : pool_(pool) { collect(loop); }

  std::vector<ExampleAxis> run(mlir::ValueRange results) {
    std::vector<ExampleAxis> found;
    for (const Value result : results)
      for (auto [axis, size] : llvm::enumerate(storageShape(result))) {
        const auto isTaken = [&](const ExampleAxis& other) {
          return other.axes.lookup_or(result, ~0U) == axis;
        };
        if (size == 1 || llvm::any_of(found, isTaken)) continue;
        ExampleAxis fresh;
        fresh.size = size;
        if (!spread(fresh, result, axis)) continue;
        // Arrays that never meet can share an axis of the same size.
        const auto joins = [&](ExampleAxis& other) {
          ExampleAxis both = other;
          if (other.size != size || !spread(both, result, axis) || clashes(both, found, &other))
            return false;
          other = std::move(both);
          return true;
        };
        if (llvm::none_of(found, joins) && !clashes(fresh, found))
          found.push_back(std::move(fresh));
      }
    // In a batch of size 0, nothing would compute a result that the examples share.
    std::erase_if(found, [&](const ExampleAxis& example) {
      return !(example.size >= 1) && llvm::any_of(results, [&](Value result) {
        return !result.use_empty() && !example.axes.contains(result);
      });
    });
    return found;
  }

private:
  /// Two arrays with the same elements, or else `whole` stacks `part` along a first axis.
  struct Tie {
    Value part, whole;
    bool stacks = false;
  };
  struct Access {
    Value array;
    llvm::ArrayRef<Dim> index;
    bool stores;
  };

  void collect(const Step& step) {
    if (llvm::isa_and_present<ir::ConstantOp>(step.op)) return;
    if (step.kind == Step::Kind::alias) {
      if (written_.contains(step.op->getOperand(0))) written_.insert(step.op->getResult(0));
      return tie(step.op->getOperand(0), step.op->getResult(0));
    }
    written_.insert_range(step.writes);
    for (auto [number, source] : llvm::enumerate(step.updated))
      tie(source, step.op->getResult(number));
    for (const Nest& nest : step.kernel.nests) collect(nest);
    if (auto loop = llvm::dyn_cast_if_present<ir::WhileOp>(step.op)) {
      const Value test = loop.getTest().front().getTerminator()->getOperand(0);
      if (auto any = test.getDefiningOp<ir::ReduceOp>();
          any && any->hasOneUse() && any->hasAttr(ownTestAttribute))
        ownTests_.insert(test);
    }
    for (const BlockPlan& region : step.regions) collect(step.op, region);
  }

  void collect(mlir::Operation* op, const BlockPlan& region) {
    auto scan = llvm::dyn_cast<ir::ScanOp>(op);
    const size_t carries = scan ? scan.getNumCarries() : op->getNumResults();
    for (const mlir::BlockArgument argument : region.block->getArguments()) {
      const unsigned number = argument.getArgNumber();
      const Value operand = op->getOperand(number);
      if (number < carries || written_.contains(operand)) written_.insert(argument);
      tie(argument, operand, number >= carries);
      if (number < carries) tie(argument, op->getResult(number));
    }
    if (scan) stacked_.insert_range(scan.getYs());
    for (const Step& step : region.steps) collect(step);
    if (llvm::isa<ir::WhileOp>(op) && region.block == &op->getRegion(0).front()) return;
    for (auto [number, value] : llvm::enumerate(region.block->getTerminator()->getOperands()))
      tie(value, op->getResult(number), number >= carries);
  }

  void collect(const Nest& nest) {
    auto& accesses = accesses_[&nest];
    for (const Output& output : nest.outputs)
      if (output.kind != Output::Kind::temporary) {
        written_.insert(output.array);
        accesses.push_back({output.array, output.index, true});
      }
    for (const Node* node : nest.nodes(pool_))
      if (node->isLoad() && written_.contains(node->array))
        accesses.push_back({node->array, node->index, false});
  }

  void tie(Value part, Value whole, bool stacks = false) {
    if (written_.contains(part) && written_.contains(whole)) ties_.push_back({part, whole, stacks});
  }

  /// The axis of `to` that is the same as one of `from`, which may have another shape.
  static std::optional<unsigned> sameAxis(llvm::ArrayRef<Dim> from, unsigned axis,
                                          llvm::ArrayRef<Dim> to) {
    for (auto [other, size] : llvm::enumerate(to))
      if (size == from[axis] && product(to.take_front(other)) == product(from.take_front(axis)))
        return other;
    return std::nullopt;
  }

  static bool set(ExampleAxis& example, Value array, std::optional<unsigned> axis) {
    return axis && example.axes.try_emplace(array, *axis).first->second == *axis;
  }

  static bool follow(ExampleAxis& example, const Tie& tie) {
    const Index part = storageShape(tie.part), whole = storageShape(tie.whole);
    if (const auto known = example.axes.find(tie.part); known != example.axes.end())
      return set(example, tie.whole,
                 tie.stacks ? known->second + 1 : sameAxis(part, known->second, whole));
    const auto known = example.axes.find(tie.whole);
    if (known == example.axes.end()) return true;
    if (!tie.stacks) return set(example, tie.part, sameAxis(whole, known->second, part));
    return known->second > 0 && set(example, tie.part, known->second - 1);
  }

  bool follow(ExampleAxis& example, const Nest* nest, llvm::ArrayRef<Access> accesses) const {
    for (const Access& access : accesses) {
      const auto known = example.axes.find(access.array);
      if (known == example.axes.end()) continue;
      const auto loop = numberOf(Family::loop, access.index[known->second]);
      if (!loop || nest->extents[*loop] != example.size ||
          example.loops.try_emplace(nest, *loop).first->second != *loop)
        return false;
    }
    const auto loop = example.loops.find(nest);
    if (loop == example.loops.end()) return true;
    for (const Access& access : accesses) {
      const auto axis = static_cast<unsigned>(llvm::find(access.index, loopSymbol(loop->second)) -
                                              access.index.begin());
      if (axis < access.index.size() && storageShape(access.array)[axis] == example.size)
        example.axes.try_emplace(access.array, axis);
      else if (access.stores && !ownTests_.contains(access.array))
        return false;
    }
    return true;
  }

  /// Gives the array the axis, and then all that must follow it. False if the examples meet.
  bool spread(ExampleAxis& example, Value array, unsigned axis) const {
    if (!set(example, array, axis)) return false;
    for (size_t before = 0; before != example.axes.size();) {
      before = example.axes.size();
      for (const Tie& each : ties_)
        if (!follow(example, each)) return false;
      for (const auto& [nest, accesses] : accesses_)
        if (!follow(example, nest, accesses)) return false;
    }
    return llvm::none_of(stacked_, [&](Value ys) { return example.axes.lookup_or(ys, ~0U) == 0; });
  }

  static bool clashes(const ExampleAxis& example, llvm::ArrayRef<ExampleAxis> others,
                      const ExampleAxis* except = nullptr) {
    const auto meet = [](const auto& ours, const auto& theirs) {
      return llvm::any_of(
          ours, [&](const auto& each) { return theirs.lookup_or(each.first, ~0U) == each.second; });
    };
    return llvm::any_of(others, [&](const ExampleAxis& other) {
      return &other != except &&
             (meet(example.axes, other.axes) || meet(example.loops, other.loops));
    });
  }

  const NodePool& pool_;
  llvm::DenseSet<Value> written_;
  llvm::DenseSet<Value>
      ownTests_;                  ///< The tests of masked loops, of which each example has its own.
  llvm::DenseSet<Value> stacked_; ///< Results of scans, whose first axis counts iterations.
  std::vector<Tie> ties_;
  llvm::MapVector<const Nest*, llvm::SmallVector<Access>> accesses_;
};

} // namespace

void markMaskedLoops(mlir::func::FuncOp function) {
  function.walk([](ir::WhileOp loop) {
    if (const Value any = MaskedWhile(loop).reduction())
      any.getDefiningOp()->setAttr(ownTestAttribute, mlir::UnitAttr::get(loop.getContext()));
  });
}

std::vector<ExampleAxis> findExampleAxes(const Step& loop, const NodePool& pool) {
  return Finder(loop, pool).run(loop.op->getResults());
}

} // namespace top::codegen

#include "differentiate/residuals.h"

#include <top/ir/constants.h>

#include <llvm/ADT/EquivalenceClasses.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/TypeSwitch.h>

namespace top::transforms {
namespace {

/// What it takes to compute an op again, from least to most.
enum class Effort : uint8_t {
  none,   ///< Constants, invariants of a loop, and layouts no smaller than their inputs.
  layout, ///< Slices, which cost no arithmetic but may keep a larger array alive.
  cheap,
  costly,
  loop,
  impossible,
};

/// Less than a division, in floats or in integers.
bool isCheap(ir::Elementwise kind) {
  const auto cost = ir::infoOf(kind).cost;
  return std::min(cost.inSingle, cost.onIntegers) < ir::infoOf(ir::Elementwise::div).cost.inSingle;
}

Effort effortOf(Operation* op) {
  if (isa<ir::SliceOp, ir::DynamicSliceOp>(op)) return Effort::layout;
  if (isa<ir::GatherOp, ir::DynamicUpdateSliceOp>(op)) return Effort::costly;
  if (isa<ir::MoveOp, ir::DequantizeOp>(op) ||
      (op->getNumOperands() == 0 && op->getNumRegions() == 0 && mlir::isPure(op)))
    return Effort::none;
  if (isa<ir::ConvertOp, ir::BitcastOp, ir::ReducePrecisionOp>(op)) return Effort::cheap;
  if (auto elementwise = dyn_cast<ir::ElementwiseOp>(op)) {
    if (elementwise.getKind() == ir::Elementwise::stop_gradient) return Effort::none;
    return isCheap(elementwise.getKind()) ? Effort::cheap : Effort::costly;
  }
  return isControlFlow(op) || isa<ir::PushOp, ir::PopOp>(op) ? Effort::loop : Effort::costly;
}

/// The derivative of such an op compares its result with its inputs. A sum among those may be added
/// in another order when it is computed again, so the result must be computed again with it.
bool isExtremum(Operation* op) {
  if (auto elementwise = dyn_cast<ir::ElementwiseOp>(op))
    return llvm::is_contained({ir::Elementwise::max, ir::Elementwise::min}, elementwise.getKind());
  return llvm::TypeSwitch<Operation*, bool>(op)
      .Case<ir::ReduceOp, ir::CumulativeOp, ir::ScatterOp>([](auto combines) {
        return llvm::is_contained({ir::Combiner::max, ir::Combiner::min}, combines.getCombiner());
      })
      .Default(false);
}

bool isLoop(Operation* op) { return isa<ir::ScanOp, ir::WhileOp>(op); }

class Cutter {
public:
  Cutter(Block& block, ValueRange outputs, const Linearity& linear, Functions& functions,
         const DiffOptions& options)
      : block_(block), outputs_(outputs), linear_(linear), options_(options) {
    findDemands(functions);
    measure(functions);
  }

  Cut run() {
    const Choice choice = choose();
    Cut cut{.outputs = outputs_};
    llvm::append_range(cut.residuals, llvm::reverse(choice.stored));
    const llvm::DenseMap<Operation*, Value> restorers = padResiduals(cut.residuals);
    const bool shields = needsShields();
    ValueSet shielded;
    for (Operation& op : block_.without_terminator()) {
      if (liveLinear_.contains(&op) || isa<ir::DefineSizeOp>(op))
        cut.steps.push_back({.op = &op});
      else if (const Value original = restorers.lookup(&op))
        cut.steps.push_back({.op = &op, .restores = original});
      else if (choice.repeated.contains(&op))
        cut.steps.push_back({.op = &op, .shield = shields ? shieldFor(&op, shielded) : Value()});
    }
    return cut;
  }

private:
  struct Choice {
    llvm::DenseSet<Operation*> repeated;
    llvm::SetVector<Value> stored;
  };

  /// A residual with a size that a loop's body or a branch takes from data leaves it padded to its
  /// bound. Returns the slices that undo that.
  llvm::DenseMap<Operation*, Value> padResiduals(Values& residuals) const {
    llvm::DenseMap<Operation*, Value> restorers;
    if (isa<FuncOp>(block_.getParentOp())) return restorers;
    const ir::DataSizes local(block_);
    for (Value& residual : residuals) {
      if (!local.occurIn(residual.getType())) continue;
      Builder b(residual.getLoc(), residual.getDefiningOp()->getNextNode());
      const ir::ArrayType type = typeOf(residual);
      const Shape zeros(type.getRank());
      Shape excess;
      for (const Dim size : type.getShape()) excess.push_back(local.bound(size) - size);
      const Value padded = b.pad(residual, b.scalar(type.getDtype(), 0), zeros, excess);
      restorers[b.slice(padded, zeros, type.getShape()).getDefiningOp()] = residual;
      residual = padded;
    }
    return restorers;
  }

  bool isOutside(Value value) const { return value.getParentBlock() != &block_; }

  /// True of a value that the linear part can have without storing anything for this block.
  bool isGiven(Value value) const {
    if (isOutside(value)) return true;
    const auto argument = dyn_cast<mlir::BlockArgument>(value);
    if (!argument) return constants_.contains(value);
    auto scan = dyn_cast<ir::ScanOp>(block_.getParentOp());
    return scan ? argument.getArgNumber() >= scan.getNumCarries() : !isLoop(block_.getParentOp());
  }

  void findDemands(Functions& functions) {
    demands_.insert_range(outputs_);
    for (Operation& op : llvm::reverse(block_.without_terminator())) {
      // The linear part defines its sizes again.
      if (auto definition = dyn_cast<ir::DefineSizeOp>(op)) demands_.insert(definition.getValue());
      if (!linear_.ops.contains(&op)) continue;
      if (!anyResultIn(demands_, &op) && !functions.hasEffects(&op)) continue;
      liveLinear_.insert(&op);
      demands_.insert_range(inputsOf(&op));
    }
  }

  /// To repeat such an op, an outer loop would have to store the whole array at each of its steps.
  bool picksFromCarried(Operation* op) const {
    return isa<ir::SliceOp, ir::DynamicSliceOp, ir::GatherOp>(op) && isOutside(op->getOperand(0)) &&
           4 * roughBytes(op->getResult(0)) <= roughBytes(op->getOperand(0)) &&
           isCarried(op->getOperand(0));
  }

  void measure(Functions& functions) {
    const bool inLoop = isLoop(block_.getParentOp());
    for (Operation& op : block_.without_terminator()) {
      if (linear_.ops.contains(&op) || isSizeOp(&op)) continue;
      Effort effort = functions.hasEffects(&op) ? Effort::impossible : effortOf(&op);
      // In a loop even a costly invariant is free to recompute, since `simplify` hoists it out.
      if (picksFromCarried(&op)) {
        effort = Effort::costly;
      } else if (effort <= (inLoop ? Effort::costly : Effort::cheap) &&
                 llvm::all_of(inputsOf(&op), [&](Value input) {
                   return constants_.contains(input) || (inLoop && isOutside(input));
                 })) {
        effort = Effort::none;
        constants_.insert_range(op.getResults());
      }
      efforts_.insert({&op, effort});
    }
  }

  static bool anyResultIn(const ValueSet& set, Operation* op) {
    return llvm::any_of(op->getResults(), [&](Value result) { return set.contains(result); });
  }

  /// Walks back from the values that the linear part needs. It recomputes the ops that `repeats`
  /// allows, and stores the results of the others.
  Choice meetDemands(function_ref<bool(Operation*, Effort)> repeats) const {
    Choice choice;
    ValueSet wanted = demands_;
    const auto store = [&](ValueRange values) {
      for (const Value value : llvm::reverse(values))
        if (wanted.contains(value) && !linear_.values.contains(value)) choice.stored.insert(value);
    };
    for (auto [op, effort] : llvm::reverse(efforts_)) {
      if (!anyResultIn(wanted, op)) continue;
      if (effort == Effort::none || (effort != Effort::impossible && repeats(op, effort))) {
        choice.repeated.insert(op);
        wanted.insert_range(inputsOf(op));
      } else {
        store(op->getResults());
      }
    }
    store(block_.getArguments());
    return choice;
  }

  Choice choose() const {
    if (isCheckpoint(block_.getParentOp()))
      return meetDemands([](Operation*, Effort) { return true; });
    if (options_.checkpointing != Checkpointing::custom)
      return chooseBySize(options_.checkpointing == Checkpointing::balanced ? Effort::cheap
                                                                            : Effort::layout);
    return meetDemands([&](Operation* op, Effort effort) {
      if (isExtremum(op)) return true;
      return effort != Effort::loop && llvm::none_of(op->getResults(), [&](Value result) {
               return options_.keep &&
                      options_.keep(op->getName().stripDialect(), typeOf(result).getSpec());
             });
    });
  }

  /// Recomputes each connected group of ops, of at most `limit` effort each, if storing its inputs
  /// takes less memory than storing its needed results. That approximates a minimum cut in linear
  /// time.
  Choice chooseBySize(Effort limit) const {
    const Choice least = meetDemands([](Operation*, Effort) { return false; });
    const Choice most = meetDemands([&](Operation*, Effort effort) { return effort <= limit; });

    llvm::EquivalenceClasses<void*> groups;
    const auto groupOf = [&](Value v) {
      return groups.getOrInsertLeaderValue(v.getAsOpaquePointer());
    };
    for (auto [op, effort] : efforts_)
      if (most.repeated.contains(op))
        for (const Value input : op->getOperands())
          if (!isGiven(input))
            groups.unionSets(input.getAsOpaquePointer(), op->getResult(0).getAsOpaquePointer());
    llvm::DenseMap<void*, double> savings;
    for (const Value value : least.stored)
      if (!isGiven(value)) savings[groupOf(value)] += roughBytes(value);
    for (const Value value : most.stored)
      if (!isGiven(value)) savings[groupOf(value)] -= roughBytes(value);
    Choice choice = meetDemands([&](Operation* op, Effort effort) {
      return effort <= limit && savings.lookup(groupOf(op->getResult(0))) > 0;
    });

    // Whatever follows from values that are there anyway need not be stored either.
    ValueSet atHand(choice.stored.begin(), choice.stored.end());
    for (auto [op, effort] : efforts_) {
      const bool follows = effort <= limit && llvm::all_of(op->getOperands(), [&](Value input) {
                             return isGiven(input) || atHand.contains(input);
                           });
      if (follows) choice.repeated.insert(op);
      if (choice.repeated.contains(op)) atHand.insert_range(op->getResults());
    }
    return meetDemands([&](Operation* op, Effort) { return choice.repeated.contains(op); });
  }

  /// Whether recomputed ops need a barrier to keep common-subexpression elimination from merging
  /// them with their originals. That can happen only where the primal and linear parts end up in
  /// one block. `balanced` allows it, and leaves it to fusion to recompute what is cheaper than
  /// memory.
  bool needsShields() const {
    Operation* parent = block_.getParentOp();
    if (!isCheckpoint(parent))
      return isa<FuncOp>(parent) && options_.checkpointing == Checkpointing::custom;
    return isa<FuncOp>(parent->getParentOp()) || isCheckpoint(parent->getParentOp());
  }

  /// The input of a recomputed op to read through a barrier, if it needs one. One such input keeps
  /// the op and its users from merging with their originals, so the smallest is chosen.
  Value shieldFor(Operation* op, ValueSet& shielded) const {
    const Values inputs = inputsOf(op);
    Value shield;
    if (llvm::none_of(inputs, [&](Value input) { return shielded.contains(input); })) {
      if (efforts_.lookup(op) == Effort::none) return {};
      for (const Value input : inputs)
        if (!isStack(input) && !ir::splatElement(input) &&
            (!shield || roughBytes(input) < roughBytes(shield)))
          shield = input;
      if (!shield) return {};
      shielded.insert(shield);
    }
    shielded.insert_range(op->getResults());
    return shield;
  }

  Block& block_;
  ValueRange outputs_;
  const Linearity& linear_;
  const DiffOptions& options_;
  llvm::DenseSet<Operation*> liveLinear_;
  ValueSet demands_;
  /// The known ops, in order.
  llvm::MapVector<Operation*, Effort> efforts_;
  /// The values that are the same on every run of the block.
  ValueSet constants_;
};

/// True of a loop's own carry, and of what a branch or an inner loop makes in it.
bool startsAsCarry(Value array) {
  if (Operation* op = array.getDefiningOp())
    return isControlFlow(op) &&
           (op->getParentOfType<ir::ScanOp>() || op->getParentOfType<ir::WhileOp>());
  Operation* parent = array.getParentBlock()->getParentOp();
  auto scan = dyn_cast<ir::ScanOp>(parent);
  return scan ? cast<mlir::BlockArgument>(array).getArgNumber() < scan.getNumCarries()
              : isLoop(parent);
}

} // namespace

bool isCarried(Value array) {
  constexpr size_t mostUpdates = 64;
  llvm::SmallSetVector<Value, 8> sources;
  sources.insert(array);
  bool reachesCarry = false;
  for (size_t next = 0; next < sources.size(); ++next) {
    if (next == mostUpdates) return true;
    const Value source = sources[next];
    Operation* op = source.getDefiningOp();
    auto elementwise = llvm::dyn_cast_if_present<ir::ElementwiseOp>(op);
    if (elementwise && elementwise.getKind() == ir::Elementwise::select) {
      sources.insert_range(op->getOperands().drop_front());
    } else if (llvm::isa_and_present<ir::DynamicUpdateSliceOp, ir::ScatterOp, ir::ReshapeOp>(op)) {
      sources.insert(op->getOperand(0));
    } else if (!ir::splatValue(source)) {
      if (!startsAsCarry(source)) return false;
      reachesCarry = true;
    }
  }
  return reachesCarry;
}

double roughBytes(Value value) {
  if (isStack(value)) return 0;
  auto bytes = static_cast<double>(itemsize(typeOf(value).getDtype()));
  for (const Dim size : typeOf(value).getShape())
    bytes *= size.is_static() ? static_cast<double>(size) : 256;
  return bytes / static_cast<double>(block_size(typeOf(value).getDtype()));
}

Values Cut::emit(Builder& b, mlir::IRMapping& mapping) const {
  for (const auto& [op, shield, restores] : steps) {
    if (shield) mapping.map(shield, Value(b.barrier(mapping.lookupOrDefault(shield))));
    Operation* copy = b.clone(*op, mapping);
    if (restores) mapping.map(restores, copy->getResult(0));
  }
  return llvm::map_to_vector(outputs, [&](Value value) { return mapping.lookupOrDefault(value); });
}

Cut cutBlock(Block& block, ValueRange outputs, const Linearity& linear, Functions& functions,
             const DiffOptions& options) {
  return Cutter(block, outputs, linear, functions, options).run();
}

} // namespace top::transforms

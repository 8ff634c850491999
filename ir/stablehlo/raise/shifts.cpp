// Follows what adding some d to a shift does to the values computed from it. If all of the effects
// cancel, as in exp(x - s) / sum(exp(x - s)), the derivative in the shift is exactly zero.
#include "stablehlo/raise/raise.h"
#include "stablehlo/support.h"

#include <set>

namespace top::ir::hlo {
namespace {

using mlir::Operation;
using mlir::Value;

/// How many ops to follow from one shift.
constexpr int maxFollowed = 64;

/// A value v becomes v + power * d, or v * exp(power * d) if it `scales`.
struct Effect {
  int power = 0;
  bool scales = false;
  /// For each axis along which d varies, the axis of the value that it has become.
  Axes axes;

  bool operator==(const Effect&) const = default;
};

Axes longAxes(ShapeRef shape) {
  Axes axes = axesBetween(0, std::ssize(shape));
  llvm::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  return axes;
}

/// The sum of two powers of the same kind. Null stands for an effect that cannot be told.
std::optional<Effect> combine(const Effect& a, const Effect& b, int sign, bool scales) {
  if ((a.power != 0 && a.scales != scales) || (b.power != 0 && b.scales != scales)) return {};
  if (a.power != 0 && b.power != 0 && a.axes != b.axes) return {};
  const int power = a.power + sign * b.power;
  if (std::abs(power) > maxFollowed) return {};
  if (power == 0) return Effect();
  return Effect{.power = power, .scales = scales, .axes = a.power != 0 ? a.axes : b.axes};
}

class ShiftAnalysis {
public:
  bool cancels(Value shift) {
    const auto inOrder = [](Operation* a, Operation* b) { return a != b && a->isBeforeInBlock(b); };
    std::set<Operation*, decltype(inOrder)> pending(inOrder);
    int budget = maxFollowed;
    const auto affect = [&](Value value, const Effect& effect) {
      effects_[value] = effect;
      return llvm::all_of(value.getUsers(), [&](Operation* user) {
        if (--budget < 0 || user->getBlock() != shift.getParentBlock()) return false;
        pending.insert(user);
        return true;
      });
    };
    if (!affect(shift, {.power = 1, .axes = longAxes(typeOf(shift).getShape())})) return false;
    while (!pending.empty()) {
      Operation* op = pending.extract(pending.begin()).value();
      const std::optional<Effect> effect = through(op);
      if (!effect || (effect->power != 0 && !affect(op->getResult(0), *effect))) return false;
    }
    return true;
  }

private:
  [[nodiscard]] Effect on(Operation* op, unsigned operand) const {
    return effects_.lookup(op->getOperand(operand));
  }

  [[nodiscard]] std::optional<Effect> through(Operation* op) const {
    if (auto row = llvm::dyn_cast<ElementwiseOp>(op)) return throughRow(op, row.getKind());
    Effect effect = on(op, 0);
    if (auto convert = llvm::dyn_cast<ConvertOp>(op)) {
      if (!is_floating(convert.getType().getDtype())) return {};
    } else if (auto broadcast = llvm::dyn_cast<BroadcastOp>(op)) {
      for (int64_t& axis : effect.axes) axis = broadcast.getAxes()[axis];
    } else if (auto reshape = llvm::dyn_cast<ReshapeOp>(op)) {
      const ShapeRef from = reshape.getInput().getType().getShape();
      const ShapeRef to = reshape.getType().getShape();
      const Axes before = longAxes(from);
      const Axes after = longAxes(to);
      if (!std::ranges::equal(before, after,
                              [&](int64_t i, int64_t j) { return from[i] == to[j]; }))
        return {};
      for (int64_t& axis : effect.axes) axis = after[llvm::find(before, axis) - before.begin()];
    } else if (auto reduce = llvm::dyn_cast<ReduceOp>(op)) {
      if (reduce.getCombiner() != Combiner::add || !effect.scales) return {};
      const Axes kept = otherAxes(reduce.getInput().getType().getRank(), reduce.getAxes());
      for (int64_t& axis : effect.axes) {
        if (!llvm::is_contained(kept, axis)) return {};
        axis = llvm::find(kept, axis) - kept.begin();
      }
    } else {
      return {};
    }
    return effect;
  }

  [[nodiscard]] std::optional<Effect> throughRow(Operation* op, Elementwise kind) const {
    Effect x = on(op, 0);
    switch (kind) {
    case Elementwise::add:
    case Elementwise::sub:
      if (x.scales && x == on(op, 1)) return x;
      return combine(x, on(op, 1), kind == Elementwise::add ? 1 : -1, /*scales=*/false);
    case Elementwise::mul: return combine(x, on(op, 1), 1, /*scales=*/true);
    case Elementwise::div: return combine(x, on(op, 1), -1, /*scales=*/true);
    case Elementwise::neg: x.power = x.scales ? x.power : -x.power; return x;
    case Elementwise::exp:
    case Elementwise::log:
      if (x.scales != (kind == Elementwise::log)) return {};
      x.scales = !x.scales;
      return x;
    case Elementwise::abs: return x.scales ? std::optional(x) : std::nullopt;
    case Elementwise::sign: return x.scales ? std::optional(Effect()) : std::nullopt;
    case Elementwise::select:
      // Masked elements are zero, which any scale leaves as it is.
      for (const unsigned side : {1U, 2U})
        if (on(op, side).scales && splatValue(op->getOperand(3 - side)) == 0.0) return on(op, side);
      return {};
    default: return {};
    }
  }

  llvm::DenseMap<Value, Effect> effects_;
};

Value withoutBroadcasts(Value value) {
  for (int step = 0; step < maxFollowed; ++step) {
    Operation* op = value.getDefiningOp();
    if (!llvm::isa_and_present<BroadcastOp, ReshapeOp>(op)) break;
    value = op->getOperand(0);
  }
  return value;
}

/// A maximum, which JAX may have bounded below and replaced where it is not finite.
bool isMaximum(Value value) {
  if (Operation* op = definedBy(value, Elementwise::select))
    value = withoutBroadcasts(op->getOperand(1));
  Operation* bounded = definedBy(value, Elementwise::max);
  return llvm::any_of(bounded != nullptr ? mlir::ValueRange(bounded->getOperands()) : value,
                      [](Value operand) {
                        auto reduce = operand.getDefiningOp<ReduceOp>();
                        return reduce && reduce.getCombiner() == Combiner::max;
                      });
}

/// The logarithms of sums of exponentials that `shift` keeps in range.
llvm::SmallVector<Operation*> logarithmsAfter(Value shift) {
  llvm::SmallVector<Operation*> found;
  llvm::SetVector<Value> reached;
  reached.insert(shift);
  for (size_t i = 0; i < reached.size() && i < maxFollowed; ++i) {
    for (Operation* user : reached[i].getUsers()) {
      if (user->getNumResults() != 1) continue;
      const Value result = user->getResult(0);
      const auto is = [&](Elementwise kind) { return definedBy(result, kind) != nullptr; };
      if (is(Elementwise::log))
        found.push_back(user);
      else if (llvm::isa<BroadcastOp, ReshapeOp, ConvertOp, ReduceOp>(user) ||
               is(Elementwise::exp) || is(Elementwise::abs) || is(Elementwise::select) ||
               (is(Elementwise::sub) && withoutBroadcasts(user->getOperand(1)) == shift))
        reached.insert(result);
    }
  }
  return found;
}

/// Such a sum is zero if all its terms are exp(-inf). Then the logarithm stays -inf, but gets the
/// slope 1, which the terms' own slopes of 0 turn into 0 and not NaN.
void tameAtZero(Operation* logarithm) {
  Builder b(logarithm->getLoc(), logarithm);
  const Val sum = b(logarithm->getOperand(0));
  if (!dtypes::has_infinity(sum.dtype())) return;
  const Val isEmpty = eq(sum, sum.like(0));
  const Val tamed = apply(Elementwise::log, sum + b.convert(isEmpty, sum.dtype()));
  const Val lost =
      b.select(isEmpty, sum.like(std::numeric_limits<double>::infinity()), sum.like(0));
  logarithm->getResult(0).replaceAllUsesWith(tamed - lost);
  logarithm->erase();
}

} // namespace

void raiseShifts(mlir::Block& block) {
  llvm::SetVector<Value> shifts;
  block.walk([&](ElementwiseOp op) {
    if (op.getKind() != Elementwise::sub) return;
    const Value shift = withoutBroadcasts(op->getOperand(1));
    if (is_floating(typeOf(shift).getDtype()) && isMaximum(shift)) shifts.insert(shift);
  });
  // All are judged before any is changed, since inserting ops renumbers a block.
  shifts.remove_if([](Value shift) { return !ShiftAnalysis().cancels(shift); });
  llvm::SetVector<Operation*> logarithms;
  for (const Value shift : shifts) logarithms.insert_range(logarithmsAfter(shift));
  for (Value shift : shifts) {
    Builder b(shift.getLoc(), shift.getContext());
    b.setInsertionPointAfterValue(shift);
    const Val stopped = apply(Elementwise::stop_gradient, b(shift));
    shift.replaceAllUsesExcept(stopped, stopped.getDefiningOp());
  }
  llvm::for_each(logarithms, tameAtZero);
}

} // namespace top::ir::hlo

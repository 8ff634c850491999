// Ops that differ only in their operands, or in where a slice starts, get the same token. A stretch
// in which the tokens are periodic is a loop if each operand comes from the same place in each
// step: from that step, from one shortly before it, or from before the stretch.
#include "plan/reroll.h"

#include "kernel/index.h"
#include "plan/forms.h"
#include "plan/updates.h"

#include <top/ir/builder.h>
#include <top/ir/constants.h>
#include <top/transforms/transforms.h>

#include <mlir/Interfaces/SideEffectInterfaces.h>

#include <cstring>

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Val;
using mlir::Operation;
using mlir::Value;

/// A shorter stretch compiles quickly as it is, and its steps can share work.
constexpr int64_t fewestSteps = 32, fewestOps = 1024;
/// How many steps back an operand may come from.
constexpr int64_t farthest = 4;
/// How many of the next equal tokens are tried as the end of a period.
constexpr int mostPeriods = 64;
/// A larger array is not copied to stack it with others.
constexpr double mostStackedBytes = 4096;

bool isSmall(Value array) {
  return estimate(byte_count(ir::typeOf(array).getSpec())) <= mostStackedBytes;
}

/// Constants and fills are made where they are first needed, so they are no part of the pattern.
bool isSource(Operation* op) {
  auto fill = llvm::dyn_cast<ir::BroadcastOp>(op);
  return llvm::isa<ir::ConstantOp, ir::IotaOp>(op) ||
         (fill && fill.getInput().getDefiningOp<ir::ConstantOp>());
}

ir::SliceOp asMovableSlice(Operation* op) {
  auto slice = llvm::dyn_cast<ir::SliceOp>(op);
  return slice && llvm::all_of(slice.getStarts(), [](Dim start) { return start.is_static(); }) &&
                 llvm::all_of(slice.getStrides(), [](int64_t stride) { return stride == 1; })
             ? slice
             : nullptr;
}

/// What the ops at one place in all steps have in common.
using Token = std::tuple<const void*, mlir::Attribute, mlir::Type>;

/// Nothing for an op that stays out of loops.
std::optional<Token> tokenOf(Operation* op) {
  const auto isPlain = [](mlir::Type type) {
    auto array = llvm::dyn_cast<ir::ArrayType>(type);
    return array && array.isStatic() && !is_quantized(array.getDtype()) &&
           !is_complex(array.getDtype());
  };
  if (op->getNumRegions() > 0 || !mlir::isMemoryEffectFree(op) || op->getNumResults() == 0 ||
      !llvm::all_of(op->getOperandTypes(), isPlain) || !llvm::all_of(op->getResultTypes(), isPlain))
    return std::nullopt;
  return Token{
      op->getName().getAsOpaquePointer(), asMovableSlice(op) ? nullptr : op->getAttrDictionary(),
      mlir::FunctionType::get(op->getContext(), op->getOperandTypes(), op->getResultTypes())};
}

/// The ops of a block, and a test of whether two stretches of them look alike.
class Sequence {
public:
  explicit Sequence(mlir::Block& block) {
    llvm::DenseMap<Token, uint64_t> numbers;
    for (Operation& op : block.without_terminator()) {
      if (isSource(&op)) continue;
      const std::optional<Token> token = tokenOf(&op);
      const uint64_t own = ops.size();
      tokens.push_back(token ? numbers.try_emplace(*token, own).first->second : own);
      positions[&op] = std::ssize(ops);
      ops.push_back(&op);
      hashes_.push_back(hashes_.back() * base + tokens.back() + 1);
      powers_.push_back(powers_.back() * base);
    }
    next_.resize(ops.size());
    std::vector<int64_t> following(ops.size(), size());
    for (const int64_t at : llvm::reverse(llvm::seq(size())))
      next_[at] = std::exchange(following[tokens[at]], at);
  }

  [[nodiscard]] int64_t size() const { return std::ssize(ops); }

  /// The shortest period that the tokens from `begin` on seem to keep for long enough, or 0.
  [[nodiscard]] int64_t periodAt(int64_t begin) const {
    int64_t again = next_[begin];
    for (int tries = 0; tries < mostPeriods; ++tries, again = next_[again]) {
      const int64_t period = again - begin, length = std::max(fewestSteps * period, fewestOps);
      if (begin + length > size()) break;
      if (hashOf(begin, length - period) == hashOf(again, length - period)) return period;
    }
    return 0;
  }

  std::vector<Operation*> ops;
  std::vector<uint64_t> tokens;
  llvm::DenseMap<Operation*, int64_t> positions;

private:
  [[nodiscard]] uint64_t hashOf(int64_t begin, int64_t length) const {
    return hashes_[begin + length] - hashes_[begin] * powers_[length];
  }

  static constexpr uint64_t base = 0x9E3779B97F4A7C15;
  std::vector<uint64_t> hashes_{0}, powers_{1}; ///< Of each prefix, as a polynomial in `base`.
  std::vector<int64_t> next_;                   ///< The next position with the same token.
};

/// For the values that an earlier loop has stacked: the stack, and the place in it.
using Rows = llvm::DenseMap<Value, std::pair<Value, int64_t>>;

/// `steps` repetitions of `period` ops.
class Stretch {
public:
  Stretch(const Sequence& sequence, Rows& rows, int64_t begin, int64_t period, int64_t steps)
      : sequence_(sequence), rows_(rows), begin_(begin), period_(period), steps_(steps) {}

  /// Leaves out the steps at either end whose operands differ from those in the middle. Returns
  /// whether what is left is worth a loop.
  bool trim() {
    const int64_t middle = steps_ / 2;
    for (const int64_t place : llvm::seq(period_))
      for (const unsigned number : llvm::seq(op(middle, place)->getNumOperands())) {
        const Origin origin = originOf(middle, place, number);
        const bool isInner =
            origin.offset >= -farthest * period_ && origin == originOf(middle + 1, place, number);
        uses_.push_back({place, number, isInner ? std::optional(origin) : std::nullopt});
      }
    const auto agrees = [&](int64_t step) {
      return llvm::all_of(uses_, [&](const Use& use) {
        return !use.origin || use.origin == originOf(step, use.place, use.number);
      });
    };
    int64_t first = middle, end = middle;
    while (first > 0 && agrees(first - 1)) --first;
    while (end < steps_ && agrees(end)) ++end;
    begin_ += first * period_;
    steps_ = end - first;
    return steps_ >= fewestSteps && findOutputs() && isWorthRolling();
  }

  void roll() {
    Builder b(op(0, 0)->getLoc(), op(0, 0));
    for (Operation* each = op(0, 0); each != op(steps_ - 1, period_ - 1);)
      if (Operation* passed = std::exchange(each, each->getNextNode()); isSource(passed))
        passed->moveBefore(op(0, 0));

    ir::Values inits, xs;
    for (const Use& use : uses_) {
      for (const int64_t step : llvm::seq(distanceOf(use))) inits.push_back(operandOf(step, use));
      if (varies(use)) xs.push_back(stacked(b, operandsOf(use)));
    }
    // A last value needs a carry of its own, unless the next step would have read it.
    llvm::SmallVector<size_t> carriesOfFinals;
    for (const auto [place, number] : finals_) {
      carriesOfFinals.push_back(carryOf(place, number).value_or(inits.size()));
      if (!carryOf(place, number))
        inits.push_back(b.zeros(op(0, place)->getResult(number).getType()));
    }
    for (const int64_t place : llvm::seq(period_))
      for (const int64_t axis : movingAxes(place)) xs.push_back(startsOf(b, place, axis));

    const ir::Values results = b.scan(inits, xs, steps_, false, [&](mlir::ValueRange arguments) {
      return buildStep(b, arguments.take_front(inits.size()), arguments.drop_front(inits.size()));
    });
    for (auto [last, carry] : llvm::zip_equal(finals_, carriesOfFinals))
      replaceOutside(op(steps_ - 1, last.first)->getResult(last.second), results[carry]);
    const auto* result = results.begin() + inits.size();
    for (const auto [place, number] : stacks_) {
      for (const int64_t step : llvm::seq(steps_)) {
        const Value old = op(step, place)->getResult(number);
        if (!escapes(old)) continue;
        const Val row =
            b.reshape(b.sliceAxis(*result, 0, step, step + 1), ir::typeOf(old).getShape());
        rows_[row] = {*result, step};
        replaceOutside(old, row);
      }
      ++result;
    }
  }

  [[nodiscard]] int64_t end() const { return begin_ + steps_ * period_; }

private:
  /// A result of the op that is `offset` places after the start of the step that uses it.
  struct Origin {
    int64_t offset = std::numeric_limits<int64_t>::min();
    unsigned result = 0;
    bool operator==(const Origin&) const = default;
  };
  /// An operand of the op at `place` in each step. Without an origin, it comes from outside.
  struct Use {
    int64_t place;
    unsigned number;
    std::optional<Origin> origin;
  };

  [[nodiscard]] Operation* op(int64_t step, int64_t place) const {
    return sequence_.ops[begin_ + step * period_ + place];
  }
  [[nodiscard]] Value operandOf(int64_t step, const Use& use) const {
    return op(step, use.place)->getOperand(use.number);
  }
  [[nodiscard]] ir::Values operandsOf(const Use& use) const {
    return llvm::map_to_vector(llvm::seq(steps_),
                               [&](int64_t step) { return operandOf(step, use); });
  }
  [[nodiscard]] bool contains(Operation* any) const {
    const int64_t position = sequence_.positions.lookup_or(any, -1);
    return position >= begin_ && position < end();
  }

  [[nodiscard]] Origin originOf(int64_t step, int64_t place, unsigned number) const {
    const auto result = llvm::dyn_cast<mlir::OpResult>(op(step, place)->getOperand(number));
    const auto found =
        result ? sequence_.positions.find(result.getOwner()) : sequence_.positions.end();
    if (found == sequence_.positions.end()) return {};
    return {found->second - begin_ - step * period_, result.getResultNumber()};
  }

  /// How many steps before its own the operand is made in.
  [[nodiscard]] int64_t distanceOf(const Use& use) const {
    return use.origin ? (period_ - 1 - use.origin->offset) / period_ : 0;
  }
  /// The carry that gets this result at the end of each step, if any does.
  [[nodiscard]] std::optional<size_t> carryOf(int64_t place, unsigned number) const {
    size_t carries = 0;
    for (const Use& use : uses_) {
      const int64_t distance = distanceOf(use);
      carries += distance;
      if (distance > 0 && use.origin == Origin{place - distance * period_, number})
        return carries - 1;
    }
    return std::nullopt;
  }
  [[nodiscard]] bool varies(const Use& use) const {
    return !use.origin && !llvm::all_equal(operandsOf(use));
  }

  [[nodiscard]] bool escapes(Value value) const {
    return llvm::any_of(value.getUsers(), [&](Operation* user) { return !contains(user); });
  }
  void replaceOutside(Value old, Value value) const {
    old.replaceUsesWithIf(value, [&](mlir::OpOperand& use) { return !contains(use.getOwner()); });
  }

  bool findOutputs() {
    for (const int64_t place : llvm::seq(period_))
      for (const unsigned number : llvm::seq(op(0, place)->getNumResults())) {
        const auto leaves = [&](int64_t step) {
          return escapes(op(step, place)->getResult(number));
        };
        const int64_t count = llvm::count_if(llvm::seq(steps_), leaves);
        if (count == 0) continue;
        if (count == 1 && leaves(steps_ - 1))
          finals_.emplace_back(place, number);
        else if (isSmall(op(0, place)->getResult(number)))
          stacks_.emplace_back(place, number);
        else
          return false;
      }
    return true;
  }

  /// Stacking an operand takes a copy for each step, which is as much to compile as an op.
  [[nodiscard]] bool isWorthRolling() const {
    int64_t copies = 0;
    bool carries = false;
    for (const Use& use : uses_) {
      carries |= distanceOf(use) > 0;
      if (use.origin) continue;
      const ir::Values operands = operandsOf(use);
      if (llvm::any_of(operands, [&](Value each) { return contains(each.getDefiningOp()); }))
        return false;
      if (llvm::all_equal(operands)) continue;
      if (!isSmall(operands[0])) return false;
      copies += allConstant(operands) || rows_.contains(operands[steps_ / 2]) ? 0 : 1;
    }
    return carries && 2 * copies <= period_;
  }

  static bool allConstant(mlir::ValueRange values) {
    return llvm::all_of(values, [](Value value) { return value.getDefiningOp<ir::ConstantOp>(); });
  }

  /// The values along a new first axis.
  Val stacked(Builder& b, llvm::ArrayRef<Value> values) const {
    Spec whole = ir::typeOf(values[0]).getSpec();
    whole.shape.insert(whole.shape.begin(), steps_);
    if (allConstant(values)) {
      const Buffer all = Buffer::allocate(whole);
      for (auto [step, value] : llvm::enumerate(values)) {
        const Buffer one = ir::toBuffer(value.getDefiningOp<ir::ConstantOp>().getValue());
        std::memcpy(all.data() + step * one.byte_size(), one.data(), one.byte_size());
      }
      return b.constant(all);
    }
    // Consecutive rows of an earlier loop's results, in either direction, are one piece.
    ir::Values pieces;
    whole.shape[0] = 1;
    while (!values.empty()) {
      const auto [stack, first] = rows_.lookup(values[0]);
      const auto lengthTowards = [&](int64_t direction) {
        int64_t length = 1;
        while (length < std::ssize(values) &&
               rows_.lookup(values[length]) == std::pair(stack, first + direction * length))
          ++length;
        return length;
      };
      const int64_t up = lengthTowards(1), down = lengthTowards(-1);
      if (!stack)
        pieces.push_back(b.reshape(values[0], whole.shape));
      else if (up >= down)
        pieces.push_back(b.sliceAxis(stack, 0, first, first + up));
      else
        pieces.push_back(b.reverse(b.sliceAxis(stack, 0, first + 1 - down, first + 1), 0));
      values = values.drop_front(std::max(up, down));
    }
    return b.concatenate(pieces, 0);
  }

  [[nodiscard]] ir::Axes movingAxes(int64_t place) const {
    auto slice = asMovableSlice(op(0, place));
    return llvm::filter_to_vector<4>(
        llvm::seq(slice ? slice.getType().getRank() : 0), [&](int64_t axis) {
          return llvm::any_of(llvm::seq(steps_), [&](int64_t step) {
            return llvm::cast<ir::SliceOp>(op(step, place)).getStarts()[axis] !=
                   slice.getStarts()[axis];
          });
        });
  }

  Val startsOf(Builder& b, int64_t place, int64_t axis) const {
    const auto starts = llvm::map_to_vector(llvm::seq(steps_), [&](int64_t step) {
      return llvm::cast<ir::SliceOp>(op(step, place)).getStarts()[axis].value();
    });
    return b.constant(Buffer::copy_of(spec(i64, {steps_}), starts.data()));
  }

  /// An operand from d steps back has d carries, which hand it on like a queue.
  ir::Values buildStep(Builder& b, mlir::ValueRange carries, mlir::ValueRange slices) const {
    std::vector<Operation*> copies;
    auto carry = carries.begin(), slice = slices.begin();
    auto start =
        slices.begin() + llvm::count_if(uses_, [&](const Use& use) { return varies(use); });
    const Use* use = uses_.begin();
    for (const int64_t place : llvm::seq(period_)) {
      b.setLoc(op(0, place)->getLoc());
      ir::Values operands;
      for (; use != uses_.end() && use->place == place; carry += distanceOf(*use++)) {
        if (!use->origin)
          operands.push_back(varies(*use) ? *slice++ : operandOf(0, *use));
        else
          operands.push_back(distanceOf(*use) > 0
                                 ? *carry
                                 : copies[use->origin->offset]->getResult(use->origin->result));
      }
      if (const ir::Axes moving = movingAxes(place); !moving.empty()) {
        auto first = llvm::cast<ir::SliceOp>(op(0, place));
        ir::Values starts;
        for (auto [axis, fixed] : llvm::enumerate(first.getStarts()))
          starts.push_back(llvm::is_contained(moving, axis) ? *start++ : Value(b.size(fixed)));
        copies.push_back(ir::DynamicSliceOp::create(b, first.getType(), operands[0], starts));
      } else {
        copies.emplace_back(b.clone(*op(0, place)))->setOperands(operands);
      }
    }

    ir::Values yielded;
    for (const Use& each : uses_) {
      const int64_t distance = distanceOf(each);
      if (!each.origin || distance == 0) continue;
      llvm::append_range(yielded, carries.slice(yielded.size() + 1, distance - 1));
      yielded.push_back(
          copies[each.origin->offset + distance * period_]->getResult(each.origin->result));
    }
    for (const auto [place, number] : finals_)
      if (!carryOf(place, number)) yielded.push_back(copies[place]->getResult(number));
    for (const auto [place, number] : stacks_) yielded.push_back(copies[place]->getResult(number));
    return yielded;
  }

  const Sequence& sequence_;
  Rows& rows_;
  int64_t begin_, period_, steps_;
  llvm::SmallVector<Use> uses_;
  /// The results that are used after the stretch: only the last step's, or those of several.
  llvm::SmallVector<std::pair<int64_t, unsigned>> finals_, stacks_;
};

/// The gradient of each step's slice is a sum with another pattern of zeros. As updates, those
/// look alike, and cost only what they touch.
void sumWindowsInPlace(mlir::func::FuncOp function) {
  bool changed = false;
  function.walk([&](ir::ElementwiseOp op) {
    if (llvm::none_of(op->getOperands(), [](Value operand) {
          return operand.getDefiningOp<ir::DynamicUpdateSliceOp>();
        }))
      return;
    Builder builder(op.getLoc(), op);
    if (const Val sum = asWindowSum(builder, op)) {
      op->getResult(0).replaceAllUsesWith(sum);
      changed = true;
    }
  });
  if (changed) eraseUnused(function);
}

/// Each step is a pass over memory. So a step of pointwise ops on large arrays, which fuse, takes
/// several periods of a stretch of `length` ops.
int64_t periodsPerStep(llvm::ArrayRef<Operation*> period, int64_t length) {
  constexpr int64_t opsPerPass = 32;
  const bool fuses = llvm::all_of(period, [](Operation* op) {
    return ir::has<ir::trait::Pointwise>(op) && !isSmall(op->getResult(0));
  });
  // Trimming may take a step from each end.
  return fuses ? std::max<int64_t>(1, std::min(opsPerPass, length / (fewestSteps + 2)) /
                                          std::ssize(period))
               : 1;
}

/// Leaves the ops that it has replaced without uses.
bool rerollBlock(mlir::Block& block) {
  if (!llvm::hasNItemsOrMore(block, fewestOps)) return false;
  const Sequence sequence(block);
  Rows rows;
  bool changed = false;
  for (int64_t begin = 0; begin < sequence.size();) {
    const int64_t period = sequence.periodAt(begin);
    int64_t end = begin + period;
    while (period > 0 && end < sequence.size() &&
           sequence.tokens[end] == sequence.tokens[end - period])
      ++end;
    if (period == 0 || end - begin < fewestSteps * period) {
      ++begin;
      continue;
    }
    const int64_t step =
        period * periodsPerStep(llvm::ArrayRef(sequence.ops).slice(begin, period), end - begin);
    Stretch stretch(sequence, rows, begin, step, (end - begin) / step);
    if (stretch.trim()) {
      stretch.roll();
      changed = true;
    }
    begin = end;
  }
  return changed;
}

} // namespace

void rerollLoops(mlir::func::FuncOp function) {
  sumWindowsInPlace(function);
  llvm::SmallVector<mlir::Block*> blocks;
  function.walk([&](mlir::Block* block) {
    if (!ir::has<ir::trait::ScalarBody>(block->getParentOp())) blocks.push_back(block);
  });
  bool changed = false;
  for (mlir::Block* block : blocks) changed |= rerollBlock(*block);
  if (changed) transforms::simplify(function);
}

} // namespace top::codegen

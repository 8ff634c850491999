#include "plan/memory.h"

#include "plan/updates.h"

#include <top/ir/placement.h>
#include <top/ir/sizes.h>

namespace top::codegen {
namespace {

class MemoryPlanner {
public:
  explicit MemoryPlanner(const Machine& machine) : machine_(machine) {}

  MemoryPlan run(const BlockPlan& function) && {
    mlir::Block& block = *function.block;
    for (const mlir::BlockArgument argument : block.getArguments())
      plan_.arrays[argument] = external(Slot::Kind::argument, argument, argument.getArgNumber());
    takeDonations(function);
    planBlock(function);
    for (auto [position, value] : llvm::enumerate(block.getTerminator()->getOperands()))
      if (!leaveInDonation(value, position))
        deliver(function, value, external(Slot::Kind::result, value, position));
    evictSharedSlots();
    lodgeInResults(plan_.slots, machine_);
    layOutArena(plan_, ir::DataSizes(block.getParentOp()), machine_);
    return std::move(plan_);
  }

private:
  /// The step being planned.
  struct Place {
    const BlockPlan& block;
    const Step& step;
    size_t number;
    const llvm::DenseMap<mlir::Value, size_t>& lastReads;
  };

  [[nodiscard]] bool isSmall(const Slot* slot) const { return machine_.fitsFrame(slot->bytes); }

  Slot* external(Slot::Kind kind, mlir::Value like, unsigned position = 0) {
    return &plan_.slots.emplace_back(Slot{.kind = kind,
                                          .bytes = bytesOf(like.getType()),
                                          .position = position,
                                          .begin = clock_,
                                          .part = part_});
  }

  void takeDonations(const BlockPlan& function) {
    auto op = llvm::cast<mlir::func::FuncOp>(function.block->getParentOp());
    for (const mlir::BlockArgument argument : op.getArguments()) {
      if (!op.getArgAttr(argument.getArgNumber(), ir::donateAttribute)) continue;
      plan_.donations.push_back({.argument = argument.getArgNumber()});
      // A small array is better copied to registers than updated where it is.
      if (Slot* slot = plan_.slotOf(argument); !isSmall(slot)) slot->owner = &function;
    }
  }

  /// Whether the result has ended up in a donated argument, and can stay there.
  bool leaveInDonation(mlir::Value value, size_t position) {
    const Slot* slot = plan_.slotOf(value);
    if (slot->kind != Slot::Kind::argument || slot->bytes != bytesOf(value.getType())) return false;
    const auto donation = std::ranges::find(plan_.donations, slot->position, &Donation::argument);
    if (donation == plan_.donations.end() || donation->result >= 0) return false;
    donation->result = static_cast<int64_t>(position);
    return true;
  }

  Slot* temporary(mlir::Value like, const BlockPlan* owner) {
    Slot* slot = external(Slot::Kind::arena, like);
    if (isSmall(slot)) slot->kind = Slot::Kind::frame;
    slot->owner = owner;
    slot->begin = slot->end = clock_;
    return slot;
  }

  void assign(const Place& place, mlir::Value value, Slot* slot) {
    plan_.arrays[value] = slot;
    if (slot->owner == &place.block)
      slot->lastStep = std::max(slot->lastStep, place.lastReads.lookup(value));
  }

  void touch(Slot* slot) const {
    slot = slot->root();
    slot->end = clock_;
    if (slot->part != part_) slot->part = Slot::shared;
  }

  void evictSharedSlots() {
    for (Slot& slot : plan_.slots)
      if (slot.part != slot.root()->part) slot.root()->part = Slot::shared;
    for (Slot& slot : plan_.slots)
      if (slot.kind == Slot::Kind::frame && slot.part == Slot::shared)
        slot.kind = Slot::Kind::arena;
  }

  /// The block may overwrite the arrays from outside that it has `borrowed`.
  void planBlock(const BlockPlan& block, llvm::ArrayRef<mlir::Value> borrowed = {}) {
    llvm::DenseMap<mlir::Value, size_t> lastReads;
    for (auto [number, step] : llvm::enumerate(block.steps))
      for (const mlir::Value value : step.reads()) lastReads[value] = number;
    const mlir::OperandRange yielded = block.block->getTerminator()->getOperands();
    for (const mlir::Value value : yielded) lastReads[value] = block.steps.size();
    for (const mlir::Value argument : block.block->getArguments())
      if (Slot* slot = plan_.slotOf(argument); slot->owner == &block)
        slot->lastStep = lastReads.lookup(argument);
    for (const mlir::Value capture : borrowed) {
      plan_.slotOf(capture)->owner = &block;
      plan_.slotOf(capture)->lastStep = lastReads.lookup(capture);
    }

    const int outerPart = part_;
    auto nextPart = block.parts.begin();
    size_t partEnd = 0;
    for (auto [number, step] : llvm::enumerate(block.steps)) {
      if (number == partEnd && nextPart != block.parts.end()) {
        partEnd += *nextPart++;
        part_ = ++partCount_;
      }
      ++clock_;
      planStep({block, step, number, lastReads});
      for (const mlir::Value value : step.reads()) touch(plan_.slotOf(value));
      for (const mlir::Value value : step.writes) touch(plan_.slotOf(value));
    }
    part_ = outerPart;
    ++clock_;
    for (const mlir::Value value : yielded) touch(plan_.slotOf(value));
  }

  void planStep(const Place& place) {
    const Step& step = place.step;
    StepMemory memory;
    if (step.kind == Step::Kind::alias) {
      assign(place, step.op->getResult(0), plan_.slotOf(step.op->getOperand(0)));
    } else if (step.kind == Step::Kind::update) {
      const ReadCounts counts = countReads(step);
      for (auto [source, result] : llvm::zip(step.updated, step.op->getResults()))
        if (source) assign(place, result, takeOver(place, source, counts, memory));
    } else if (!step.overwritable.empty()) {
      overwriteDead(place);
    } else if (auto constant = llvm::dyn_cast_if_present<ir::ConstantOp>(step.op)) {
      (plan_.arrays[constant] = external(Slot::Kind::constant, constant))->constant = constant;
    } else if (auto scan = llvm::dyn_cast_if_present<ir::ScanOp>(step.op)) {
      planLoop(place, scan.getInits(), memory);
    } else if (auto loop = llvm::dyn_cast_if_present<ir::WhileOp>(step.op)) {
      planLoop(place, loop.getInits(), memory);
    } else if (llvm::isa_and_present<ir::CondOp>(step.op)) {
      planBranches(place);
    }
    for (const mlir::Value value : step.writes)
      if (!plan_.arrays.contains(value)) assign(place, value, temporary(value, &place.block));

    plan_.steps[&step] = std::move(memory);
  }

  using ReadCounts = llvm::SmallDenseMap<Slot*, int, 8>;
  ReadCounts countReads(const Step& step) {
    ReadCounts counts;
    for (const mlir::Value value : step.reads()) ++counts[plan_.slotOf(value)];
    return counts;
  }

  static bool isDead(const Place& place, Slot* slot, const ReadCounts& counts) {
    return slot->owner == &place.block && slot->lastStep == place.number &&
           counts.lookup(slot) == 1;
  }

  void overwriteDead(const Place& place) {
    ReadCounts counts = countReads(place.step);
    auto scan = llvm::dyn_cast<ir::ScanOp>(place.block.block->getParentOp());
    for (auto [result, source] : place.step.overwritable) {
      Slot* slot = plan_.slotOf(source);
      if (plan_.arrays.contains(result) || isSmall(slot) || !isDead(place, slot, counts)) continue;
      // One of a scan's ys is better computed straight into its slice.
      if (scan && slot->kind == Slot::Kind::bound &&
          llvm::is_contained(scan.getYielded().drop_front(scan.getNumCarries()), result))
        continue;
      counts.erase(slot);
      assign(place, result, slot);
    }
  }

  /// Memory that holds `value` and that the step may overwrite: its own if nothing else needs it.
  Slot* takeOver(const Place& place, mlir::Value value, const ReadCounts& counts,
                 StepMemory& memory) {
    Slot* slot = plan_.slotOf(value);
    if (isDead(place, slot, counts)) return slot;
    Slot* copy = temporary(value, &place.block);
    memory.before.push_back({slot, copy});
    return copy;
  }

  /// Arranges that `value` is in `target` when the block ends.
  void deliver(const BlockPlan& block, mlir::Value value, Slot* target) {
    Slot* slot = plan_.slotOf(value);
    // Moving a small array to other memory would keep it out of registers.
    const bool movable = slot->kind == Slot::Kind::arena ||
                         (slot->kind == Slot::Kind::frame && target->kind == Slot::Kind::frame);
    if (slot->owner == &block && movable) {
      slot->merged = target;
      target->begin = std::min(target->begin, slot->begin);
    } else {
      plan_.atEnd[&block].push_back({slot, target});
    }
  }

  /// The branches may update a dead array in place, and a result stays in it if one of them does.
  void planBranches(const Place& place) {
    const Step& step = place.step;
    const int64_t start = clock_;
    const ReadCounts counts = countReads(step);
    const auto lent = llvm::filter_to_vector(step.captures, [&](mlir::Value capture) {
      Slot* slot = plan_.slotOf(capture);
      return !isSmall(slot) && isDead(place, slot, counts) && mayBeOverwritten(capture, step.op);
    });
    // The one result that each slot is yielded as. A slot that several want must stay unchanged.
    constexpr size_t several = ~size_t{0};
    llvm::SmallDenseMap<Slot*, size_t> yieldedAs;
    for (const BlockPlan& branch : step.regions) {
      planBlock(branch, lent);
      for (auto [number, value] : llvm::enumerate(branch.block->getTerminator()->getOperands()))
        if (size_t& known = yieldedAs.try_emplace(plan_.slotOf(value), number).first->second;
            known != number)
          known = several;
    }

    llvm::SmallVector<Slot*> kept(step.op->getNumResults());
    for (const mlir::Value capture : lent) {
      Slot* slot = plan_.slotOf(capture);
      slot->owner = &place.block;
      slot->lastStep = place.number;
      if (const size_t number = yieldedAs.lookup_or(slot, several); number != several)
        kept[number] = slot;
    }
    for (auto [number, result] : llvm::enumerate(step.op->getResults())) {
      Slot* slot = kept[number] != nullptr ? kept[number] : temporary(result, &place.block);
      slot->begin = std::min(slot->begin, start);
      assign(place, result, slot);
      for (const BlockPlan& branch : step.regions) {
        const mlir::Value value = branch.block->getTerminator()->getOperand(number);
        if (kept[number] == nullptr)
          deliver(branch, value, slot);
        else if (plan_.slotOf(value) != slot)
          plan_.atEnd[&branch].push_back({plan_.slotOf(value), slot});
      }
    }
  }

  void planLoop(const Place& place, mlir::ValueRange inits, StepMemory& memory) {
    const Step& step = place.step;
    const BlockPlan& body = step.regions.back();
    const int64_t start = clock_;
    const ReadCounts counts = countReads(step);
    for (auto [number, init] : llvm::enumerate(inits)) {
      Carry& carry = memory.carries.emplace_back();
      carry.home = takeOver(place, init, counts, memory);
      carry.current = external(Slot::Kind::bound, init);
      carry.current->owner = &body;
      for (const BlockPlan& region : step.regions)
        plan_.arrays[region.block->getArgument(number)] = carry.current;
    }
    for (const mlir::Value slice : body.block->getArguments().drop_front(inits.size()))
      plan_.arrays[slice] = external(Slot::Kind::bound, slice);
    for (const mlir::Value ys : step.op->getResults().drop_front(inits.size()))
      assign(place, ys, temporary(ys, &place.block));

    for (const BlockPlan& region : step.regions) planBlock(region);
    const mlir::OperandRange yielded = body.block->getTerminator()->getOperands();
    chooseModes(yielded, memory.carries);

    for (auto [carry, value, result] : llvm::zip(memory.carries, yielded, step.op->getResults())) {
      if (carry.mode == Carry::Mode::copied || carry.mode == Carry::Mode::swapped) {
        carry.spare = temporary(value, nullptr);
        carry.spare->begin = start;
        carry.next = carry.moves() ? external(Slot::Kind::bound, value) : carry.spare;
        deliver(body, value, carry.next);
      }
      carry.result = carry.moves() ? temporary(result, &place.block) : carry.home;
      assign(place, result, carry.result);
      touch(carry.home);
    }
    for (const mlir::Value y : yielded.drop_front(inits.size())) {
      memory.ys.push_back(external(Slot::Kind::bound, y));
      deliver(body, y, memory.ys.back());
    }
    for (const Carry& carry : memory.carries)
      if (!carry.moves()) carry.current->merged = carry.home;
  }

  void chooseModes(mlir::ValueRange yielded, std::vector<Carry>& carries) {
    llvm::DenseMap<Slot*, unsigned> unclaimed;
    for (auto [number, carry] : llvm::enumerate(carries)) {
      if (plan_.slotOf(yielded[number]) == carry.current) continue;
      carry.mode = isSmall(carry.current) ? Carry::Mode::copied : Carry::Mode::swapped;
      if (carry.moves()) unclaimed[carry.current] = number;
    }
    for (auto [carry, value] : llvm::zip(carries, yielded)) {
      const auto source = unclaimed.find(plan_.slotOf(value));
      if (!carry.moves() || source == unclaimed.end()) continue;
      carry.mode = Carry::Mode::passed;
      carry.source = source->second;
      unclaimed.erase(source);
    }
    // Each carry above claimed a slot of its own size. So for each carry that swaps, an unclaimed
    // slot of its size is left.
    std::unordered_map<Dim, llvm::SmallVector<unsigned, 2>> free;
    for (auto [number, carry] : llvm::enumerate(carries))
      if (unclaimed.contains(carry.current)) free[carry.current->bytes].push_back(number);
    for (Carry& carry : llvm::reverse(carries))
      if (carry.mode == Carry::Mode::swapped)
        carry.source = free[carry.current->bytes].pop_back_val();
  }

  const Machine& machine_;
  MemoryPlan plan_;
  int64_t clock_ = 0;
  int part_ = 0, partCount_ = 0;
};

} // namespace

Slot* Slot::root() {
  Slot* slot = this;
  while (slot->merged != nullptr) slot = slot->merged;
  return slot;
}

Dim bytesOf(mlir::Type type) {
  const auto array = llvm::dyn_cast<ir::ArrayType>(type);
  return array ? byte_count(array.getSpec()) : Dim(sizeof(int64_t));
}

MemoryPlan planMemory(const BlockPlan& function, const Machine& machine) {
  return MemoryPlanner(machine).run(function);
}

} // namespace top::codegen

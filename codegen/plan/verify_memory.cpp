// Runs a memory plan without its arithmetic. Each array that a step computes is a token, which is
// written over a span of addresses, and each read must find the token that it expects. So live
// slots that overlap are found however the planner came to them: by its offsets, by updating in
// place, or by swapping a loop's pointers.
#include "plan/verify.h"

#include <top/error.h>
#include <top/ir/sizes.h>

#include <llvm/Support/SaveAndRestore.h>

#include <map>

namespace top::codegen {
namespace {

using Token = int64_t;

struct Span {
  int64_t begin = 0, end = 0;

  [[nodiscard]] bool overlaps(Span other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
};
using Spans = llvm::DenseMap<const Slot*, Span>;

/// The addresses of the slots when every symbol is `size`. The arena starts at 0, and each other
/// slot has addresses of its own after it. Returns nothing for sizes that no call can have.
std::optional<Spans> layOut(const MemoryPlan& memory, const ir::DataSizes& fromData, int64_t size) {
  const auto evaluate = [&](Dim dim) {
    return fromData.bound(dim).substitute([&](Dim) { return Dim(size); }).value();
  };
  Spans spans;
  try {
    Dim free = evaluate(memory.arenaBytes);
    for (const Slot& slot : memory.slots) {
      const int64_t bytes = evaluate(slot.bytes);
      if (bytes < 0) return std::nullopt;
      const Dim begin = slot.kind == Slot::Kind::arena ? evaluate(slot.offset)
                                                       : std::exchange(free, free + bytes);
      spans[&slot] = {begin.value(), (begin + bytes).value()};
    }
  } catch (const Error&) {
    return std::nullopt; // A size overflows, or divides by zero.
  }
  return spans;
}

class Simulation {
public:
  Simulation(const MemoryPlan& memory, Spans spans) : memory_(memory), spans_(std::move(spans)) {}

  void run(const BlockPlan& function) {
    for (const mlir::Value argument : function.block->getArguments()) define(argument);
    runBlock(function);
    const mlir::OperandRange results = function.block->getTerminator()->getOperands();
    for (const Slot& slot : memory_.slots)
      if (slot.kind == Slot::Kind::result) expect(results[slot.position], spans_.at(&slot));
    for (const mlir::BlockArgument argument : function.block->getArguments()) {
      const auto donation =
          std::ranges::find(memory_.donations, argument.getArgNumber(), &Donation::argument);
      if (donation == memory_.donations.end())
        expect(argument);
      else if (donation->result >= 0)
        expect(results[donation->result], spanOf(argument));
    }
  }

private:
  Span spanOf(Slot* slot) const { return spans_.at(slot->root()); }
  Span spanOf(mlir::Value array) const { return spanOf(memory_.slotOf(array)); }

  void write(Span span, Token token) {
    if (span.begin == span.end) return;
    auto first = contents_.lower_bound(span.begin);
    if (first != contents_.begin() && std::prev(first)->second.end > span.begin) --first;
    contents_.erase(first, contents_.lower_bound(span.end));
    contents_[span.begin] = {span.end, token};
  }

  /// 0 if the span holds no whole array.
  [[nodiscard]] Token read(Span span) const {
    const auto found = contents_.find(span.begin);
    return found != contents_.end() ? found->second.token : 0;
  }

  void define(mlir::Value array) { write(spanOf(array), tokens_[array] = ++lastToken_); }

  void expect(mlir::Value array, Span span) const {
    if (span.begin != span.end && read(span) != tokens_.lookup(array))
      failPlan(array, "is overwritten while it is live, or never reaches its slot");
  }
  void expect(mlir::Value array) const { expect(array, spanOf(array)); }

  void copyAll(llvm::ArrayRef<Copy> copies) {
    for (const Copy& copy : copies) write(spanOf(copy.to), read(spanOf(copy.from)));
  }

  void runBlock(const BlockPlan& block) {
    llvm::DenseSet<mlir::Value> begun;
    for (const Step& step : block.steps) {
      const StepMemory& memory = memory_.steps.at(&step);
      copyAll(memory.before);
      for (const mlir::Value array : step.reads()) expect(array);
      if (step.kind == Step::Kind::alias)
        tokens_[step.op->getResult(0)] = tokens_.lookup(step.op->getOperand(0));
      else if (llvm::isa_and_present<ir::CondOp>(step.op))
        runBranches(step);
      else if (!step.regions.empty())
        runLoop(step, memory);
      else
        compute(step, begun);
      for (const mlir::Value array : step.writes) expect(array);
    }
    for (const mlir::Value array : block.block->getTerminator()->getOperands()) expect(array);
    copyAll(memory_.atEnd.lookup(&block));
  }

  /// `begun` are the arrays that earlier steps of the block have written a part of.
  void compute(const Step& step, llvm::DenseSet<mlir::Value>& begun) {
    llvm::SmallVector<std::pair<mlir::Value, mlir::Value>, 1> inPlace(step.overwritable);
    for (auto [number, source] : llvm::enumerate(step.updated)) {
      if (!source) continue;
      expect(source, spanOf(step.op->getResult(number)));
      inPlace.emplace_back(step.op->getResult(number), source);
    }
    const llvm::SmallVector<mlir::Value> reads = step.reads();
    for (const mlir::Value array : step.writes) {
      for (const mlir::Value source : reads)
        if (spanOf(array).overlaps(spanOf(source)) &&
            !llvm::is_contained(inPlace, std::pair(array, source)))
          failPlan(source, "is overwritten by a step that still reads it");
      if (begun.insert(array).second)
        define(array);
      else
        write(spanOf(array), read(spanOf(array)));
    }
  }

  // What lasts beyond the op is what every branch leaves alone.
  void runBranches(const Step& step) {
    const std::map<int64_t, Content> before = contents_;
    std::map<int64_t, Content> lasting = before;
    for (const BlockPlan& branch : step.regions) {
      contents_ = before;
      runBlock(branch);
      for (auto [value, result] :
           llvm::zip_equal(branch.block->getTerminator()->getOperands(), step.op->getResults()))
        expect(value, spanOf(result));
      std::erase_if(lasting, [&](const auto& each) {
        return read({each.first, each.second.end}) != each.second.token;
      });
    }
    contents_ = std::move(lasting);
    for (const mlir::Value result : step.op->getResults()) define(result);
  }

  void runLoop(const Step& step, const StepMemory& memory) {
    const size_t count = memory.carries.size();
    llvm::SmallVector<Token> carried;
    for (auto [carry, init] : llvm::zip(memory.carries, step.op->getOperands())) {
      carried.push_back(tokens_.lookup(init));
      if (carry.moves()) spans_[carry.current] = spanOf(carry.home);
      if (carry.mode == Carry::Mode::swapped) spans_[carry.next] = spanOf(carry.spare);
    }
    // The slices of a scan's xs and ys have addresses of their own, and the whole arrays must last.
    const mlir::ValueRange xs = step.op->getOperands().drop_front(count);
    const mlir::ValueRange ys = step.op->getResults().drop_front(count);
    for (const mlir::Value array : ys) define(array);

    runIteration(step, memory, carried);
    // A second iteration shows what the first has clobbered. The loops within it need none of
    // their own, which would take a time that is exponential in their depth.
    if (!repeating_) {
      const llvm::SaveAndRestore guard(repeating_, true);
      runIteration(step, memory, carried);
    }
    for (const mlir::Value array : xs) expect(array);
    for (auto [carry, result, token] : llvm::zip(memory.carries, step.op->getResults(), carried)) {
      if (carry.moves()) copyAll(Copy{carry.current, carry.result});
      tokens_[result] = token;
    }
  }

  void runIteration(const Step& step, const StepMemory& memory,
                    llvm::MutableArrayRef<Token> carried) {
    for (const BlockPlan& region : step.regions) {
      for (const mlir::BlockArgument argument : region.block->getArguments()) {
        if (argument.getArgNumber() < carried.size())
          tokens_[argument] = carried[argument.getArgNumber()];
        else
          define(argument);
      }
      for (const mlir::Value argument : region.block->getArguments()) expect(argument);
      runBlock(region);
    }
    const mlir::OperandRange yielded = step.regions.back().block->getTerminator()->getOperands();
    for (auto [token, value] : llvm::zip(carried, yielded)) token = tokens_.lookup(value);
    for (auto [slice, y] : llvm::zip_equal(memory.ys, yielded.drop_front(carried.size())))
      expect(y, spanOf(slice));

    llvm::SmallVector<std::pair<const Slot*, Span>> moved;
    for (const Carry& carry : memory.carries) {
      if (carry.mode == Carry::Mode::copied) copyAll(Copy{carry.next, carry.current});
      if (!carry.moves()) continue;
      const Span source = spanOf(memory.carries[carry.source].current);
      const bool swaps = carry.mode == Carry::Mode::swapped;
      moved.emplace_back(carry.current, swaps ? spanOf(carry.next) : source);
      if (swaps) moved.emplace_back(carry.next, source);
    }
    for (const auto& [slot, span] : moved) spans_[slot] = span;
  }

  struct Content {
    int64_t end;
    Token token;
  };

  const MemoryPlan& memory_;
  Spans spans_;
  std::map<int64_t, Content> contents_;       ///< By their first addresses.
  llvm::DenseMap<mlir::Value, Token> tokens_; ///< Of each array's latest value.
  Token lastToken_ = 0;
  bool repeating_ = false;
};

} // namespace

void verifyMemory(const BlockPlan& function, const MemoryPlan& memory) {
  const ir::DataSizes fromData(function.block->getParentOp());
  // An odd size and a round one, since symbolic sizes are rounded up for alignment.
  for (const int64_t size : {13, 1024})
    if (std::optional<Spans> spans = layOut(memory, fromData, size))
      Simulation(memory, std::move(*spans)).run(function);
}

} // namespace top::codegen

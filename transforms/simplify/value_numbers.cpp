// Optimistic value numbering. The first pass supposes that carries which start equal stay equal.
// Each later pass tells apart those whose next values differed in the pass before, until none do.
// What is left holds by induction on the steps.
#include "simplify/value_numbers.h"

#include "common/rewriting.h"

#include <map>

namespace top::transforms {
namespace {

/// A pass can tell apart as few as two carries, so without a limit the time would be quadratic.
constexpr int mostPasses = 32;

/// The key for value numbering: everything that determines a value, so equal keys mean equal
/// values.
class Key {
public:
  enum Kind : uint8_t { unique, op, part, parameter, carry, slice };

  explicit Key(Kind kind) : words_{kind} {}

  Key& operator<<(uintptr_t word) {
    words_.push_back(word);
    return *this;
  }
  Key& operator<<(const void* interned) { return *this << reinterpret_cast<uintptr_t>(interned); }
  auto operator<=>(const Key&) const = default;

private:
  std::vector<uintptr_t> words_;
};

class Numberer {
public:
  std::optional<ValueNumbers> run(Block& body) {
    for (int pass = 0; pass < mostPasses; ++pass) {
      const size_t classes = std::exchange(table_, {}).size();
      before_ = std::exchange(numbers_, ValueNumbers());
      for (const Value argument : body.getArguments()) makeUnique(argument);
      visit(body, 0);
      if (table_.size() == classes) return std::move(numbers_);
    }
    return {};
  }

private:
  unsigned numberOf(const Key& key) { return table_.try_emplace(key, table_.size()).first->second; }
  void define(Value value, Key key) {
    numbers_[value] = numberOf(key << value.getType().getAsOpaquePointer());
  }
  void makeUnique(Value value) { define(value, Key(Key::unique) << value.getAsOpaquePointer()); }

  void visit(Block& block, unsigned depth) {
    for (Operation& op : block.without_terminator()) {
      if (auto scan = dyn_cast<ir::ScanOp>(op))
        visit(scan, depth + 1);
      else if (auto loop = dyn_cast<ir::WhileOp>(op))
        visit(loop, depth + 1);
      else if (auto cond = dyn_cast<ir::CondOp>(op))
        visit(cond, depth);
      else if (isa<ir::BarrierOp>(op) || !mlir::isMemoryEffectFree(&op))
        llvm::for_each(op.getResults(), [&](Value result) { makeUnique(result); });
      else
        visitPlain(&op);
    }
  }

  static Key keyOf(Operation* op) { return Key(Key::op) << op->getName().getAsOpaquePointer(); }

  void visitPlain(Operation* op) {
    Key key = keyOf(op) << op->getAttrDictionary().getAsOpaquePointer();
    for (const Value operand : op->getOperands()) key << numbers_.at(operand);
    for (const Type type : op->getResultTypes()) key << type.getAsOpaquePointer();
    // These bodies take scalars, and capture nothing.
    for (mlir::Region& region : op->getRegions()) {
      for (const mlir::BlockArgument argument : region.getArguments())
        define(argument, Key(Key::parameter) << argument.getArgNumber());
      visit(region.front(), 0);
      for (const Value value : yieldedBy(region.front())) key << numbers_.at(value);
    }
    const unsigned whole = numberOf(key);
    for (const mlir::OpResult result : op->getResults())
      define(result, Key(Key::part) << whole << result.getResultNumber());
  }

  void defineCarries(ValueRange arguments, ValueRange inits, ValueRange next, unsigned depth) {
    for (auto [argument, init, value] : llvm::zip(arguments, inits, next))
      define(argument, Key(Key::carry) << depth << numbers_.at(init) << before_.lookup(value));
  }

  void visit(ir::ScanOp op, unsigned depth) {
    const uintptr_t reverse = op.getReverse() ? 1 : 0;
    defineCarries(op.getCarryArgs(), op.getInits(), op.getYielded(), depth);
    for (auto [slice, x] : llvm::zip_equal(op.getSliceArgs(), op.getXs()))
      define(slice, Key(Key::slice) << depth << reverse << numbers_.at(x));
    visit(op.getBlock(), depth);
    // The key need not say how many results are carries: a stacked y and a final carry differ in
    // rank.
    const Key key =
        keyOf(op) << depth << reverse
                  << ir::DimAttr::get(op.getContext(), op.getLength()).getAsOpaquePointer();
    const Values inner = join({op.getCarryArgs(), op.getYielded().drop_front(op.getNumCarries())});
    for (auto [result, value] : llvm::zip_equal(op.getResults(), inner))
      define(result, Key(key) << numbers_.at(value));
  }

  void visit(ir::WhileOp op, unsigned depth) {
    Block& test = op.getTest().front();
    Block& body = op.getBody().front();
    for (Block* block : {&test, &body}) {
      defineCarries(block->getArguments(), op.getInits(), yieldedBy(body), depth);
      visit(*block, depth);
    }
    const Key key = keyOf(op) << depth << numbers_.at(yieldedBy(test)[0]);
    for (auto [result, carry] : llvm::zip_equal(op.getResults(), body.getArguments()))
      define(result, Key(key) << numbers_.at(carry));
  }

  void visit(ir::CondOp op, unsigned depth) {
    for (mlir::Region& branch : op.getBranches()) visit(branch.front(), depth);
    for (const mlir::OpResult result : op.getResults()) {
      Key key = keyOf(op) << numbers_.at(op.getIndex());
      for (mlir::Region& branch : op.getBranches())
        key << numbers_.at(yieldedBy(branch.front())[result.getResultNumber()]);
      define(result, key);
    }
  }

  std::map<Key, unsigned> table_;
  ValueNumbers numbers_, before_;
};

} // namespace

std::optional<ValueNumbers> numberValues(FuncOp function) {
  return Numberer().run(function.front());
}

} // namespace top::transforms

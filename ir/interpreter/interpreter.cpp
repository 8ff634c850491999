// Runs blocks, control flow, stacks and calls, and hands every other op to its kernel.
#include "interpreter/kernels.h"
#include "interpreter/pointwise.h"

#include <top/host_function.h>
#include <top/ir/collectives.h>
#include <top/ir/constants.h>
#include <top/ir/diagnostics.h>
#include <top/ir/dispatch.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/runtime/elements.h>
#include <top/runtime/reports.h>

#include <cstring>
#include <deque>

namespace top::ir {
namespace interpreter {
namespace {

using mlir::Operation;

struct StackNode;

/// An array, or a stack, which is empty if `top` is null.
struct Datum {
  Buffer array;
  std::shared_ptr<StackNode> top;
};
using Data = llvm::SmallVector<Datum, 2>;

/// Stacks share their tails.
struct StackNode {
  StackNode(Datum element, std::shared_ptr<StackNode> rest)
      : element(std::move(element)), rest(std::move(rest)) {}
  StackNode(const StackNode&) = delete;
  StackNode& operator=(const StackNode&) = delete;
  // Unlinks in a loop, since recursion would go as deep as the stack.
  ~StackNode() {
    while (rest.use_count() == 1) rest = std::exchange(rest->rest, nullptr);
  }

  Datum element;
  std::shared_ptr<StackNode> rest;
};

/// An op from arrays to arrays, with its sizes known.
class Kernel {
public:
  /// Nothing for control flow, stacks and calls.
  static std::optional<Kernel> of(Operation* op, const Bindings& bindings) {
    Kernel kernel;
    kernel.op_ = op;
    kernel.pointwise_ = Pointwise::of(op);
    if (auto constant = llvm::dyn_cast<ConstantOp>(op))
      kernel.constant_ = toBuffer(constant.getValue());
    else if (!kernel.pointwise_ && !kernel.choose())
      return std::nullopt;
    kernel.result_ = bindings.evaluate(typeOf(op->getResult(0)).getSpec());
    return kernel;
  }

  Buffers operator()(std::span<const Buffer> operands, const Bindings& bindings) const {
    if (pointwise_) return {pointwise_->run(operands, result_)};
    if (constant_) return {constant_};
    if (byte_size(result_) > 0 || has<trait::Factorization>(op_))
      return function_(op_, {.operands = operands, .result = result_, .bindings = bindings});
    Buffers empties;
    for (const mlir::Value result : op_->getResults())
      empties.push_back(Buffer::allocate({typeOf(result).getDtype(), result_.shape}));
    return empties;
  }

private:
  template <class Op>
  static Buffers runAs(Operation* op, const Call& call) {
    return Buffers{run(Op(op), call)};
  }

  bool choose() {
    return dispatch(op_, [&]<class Op>(Op) -> decltype(void(run(Op(), std::declval<Call>()))) {
      function_ = runAs<Op>;
    });
  }

  Operation* op_ = nullptr;
  Spec result_;
  std::optional<Pointwise> pointwise_;
  Buffer constant_;
  Buffers (*function_)(Operation*, const Call&) = nullptr;
};

class Interpreter {
public:
  explicit Interpreter(const Bindings& bindings) : given_(bindings), bindings_(bindings) {}

  Data runBlock(mlir::Block& block, Data arguments) {
    const Plan& plan = planOf(block);
    const size_t outerSizes = defined_.size();
    for (auto [slot, argument] : llvm::zip(plan.arguments, arguments)) *slot = std::move(argument);
    for (const Step& step : plan.steps) {
      try {
        runStep(step);
      } catch (const Error& error) {
        throw error.at(sourceOf(step.op->getLoc()));
      } catch (const std::bad_alloc&) {
        failMemory(step.op);
      } catch (const std::length_error&) {
        failMemory(step.op);
      }
      for (Datum* slot : step.dead) *slot = {};
    }
    Data results = read(plan.exit.operands);
    for (Datum* slot : plan.exit.dead) *slot = {};
    if (!llvm::isa<mlir::func::ReturnOp>(plan.exit.op)) defined_.resize(outerSizes);
    return results;
  }

  /// Runs an op that has no kernel.
  Data runOther(Operation* op, Data operands) {
    if (auto scan = llvm::dyn_cast<ScanOp>(op)) return runScan(scan, operands);
    if (auto loop = llvm::dyn_cast<WhileOp>(op)) {
      while (runBlock(loop.getTest().front(), operands)[0].array.elements<bool>()[0])
        operands = runBlock(loop.getBody().front(), std::move(operands));
      return operands;
    }
    if (llvm::isa<CondOp>(op)) {
      const Buffer& index = operands[0].array;
      uint32_t branch = 0;
      std::memcpy(&branch, index.data(), index.byte_size());
      return runBlock(op->getRegion(std::min(branch, op->getNumRegions() - 1)).front(), {});
    }
    if (llvm::isa<EmptyStackOp>(op)) return Data(1);
    if (llvm::isa<PushOp>(op))
      return {{.top = std::make_shared<StackNode>(operands[1], operands[0].top)}};
    if (llvm::isa<PopOp>(op)) {
      if (const auto& top = operands[0].top) return {{.top = top->rest}, top->element};
      const auto type = llvm::dyn_cast<ArrayType>(op->getResult(1).getType());
      return {Datum(), {.array = type ? Buffer::zeros(specOf(op->getResult(1))) : Buffer()}};
    }
    if (auto call = llvm::dyn_cast<mlir::func::CallOp>(op)) {
      mlir::Block*& body = callees_[call.getCalleeAttr()];
      if (body == nullptr) body = &bodyOfCallee(call);
      return runCall(*body, std::move(operands));
    }
    if (auto definition = llvm::dyn_cast<DefineSizeOp>(op)) return define(definition, operands[0]);
    if (llvm::isa<RequireOp>(op)) return {};
    if (auto call = llvm::dyn_cast<HostCallOp>(op))
      return runHostCall(op, call.getCallee(), call.getConfig(), operands);
    if (llvm::isa<ReplicaIdOp>(op)) return runHostCall(op, replicaIdFunction, "", operands);
    if (auto collective = llvm::dyn_cast<CollectiveOp>(op)) {
      if (collective.getKind() == CollectiveKind::replicated) return operands;
      return runHostCall(op, collectiveFunction, Collective::of(collective).config(), operands);
    }
    fail(op->getLoc(), ErrorKind::unsupported, "cannot interpret {}",
         op->getName().getStringRef().str());
  }

  static Data dataOf(std::span<const Buffer> arrays) {
    Data data;
    for (const Buffer& array : arrays) data.push_back({.array = array});
    return data;
  }

  static Buffers arraysOf(const Data& data) {
    Buffers arrays;
    for (const Datum& datum : data) arrays.push_back(datum.array);
    return arrays;
  }

private:
  // No function recurses, so one slot for each value is enough.
  using Slots = llvm::SmallVector<Datum*, 3>;
  struct Step {
    Operation* op = nullptr;
    std::optional<Kernel> kernel;
    Slots operands, results;
    Slots dead; ///< The values that no later step uses.
    /// It has a size from data, so it is checked and gets its kernel each time that it runs.
    bool varies = false;
  };
  /// What is the same each time that a block runs.
  struct Plan {
    Slots arguments;
    std::vector<Step> steps;
    Step exit;
  };

  [[noreturn]] static void failMemory(Operation* op) {
    fail(op->getLoc(), ErrorKind::out_of_memory, "{}: the interpreter ran out of memory",
         op->getName().stripDialect().str());
  }

  Spec specOf(mlir::Value value) const { return bindings_.evaluate(typeOf(value).getSpec()); }

  Slots slotsOf(mlir::ValueRange values) {
    Slots slots;
    for (const mlir::Value value : values) {
      Datum*& slot = slots_[value];
      if (slot == nullptr) slot = &storage_.emplace_back();
      slots.push_back(slot);
    }
    return slots;
  }

  static Data read(const Slots& slots) {
    Data data;
    for (const Datum* slot : slots) data.push_back(*slot);
    return data;
  }

  std::optional<Kernel> checkedKernel(Operation* op) const {
    if (!Pointwise::of(op))
      for (const Dim size : assumptionsOf(op)) bindings_.require(size, describeConstraint(op));
    return Kernel::of(op, bindings_);
  }

  Step stepOf(Operation* op) {
    const bool varies =
        !llvm::all_of(sizesIn(op), [&](Dim size) { return given_.determines(size); });
    try {
      return {.op = op,
              .kernel = varies ? std::nullopt : checkedKernel(op),
              .operands = slotsOf(op->getOperands()),
              .results = slotsOf(op->getResults()),
              .varies = varies};
    } catch (const Error& error) {
      throw error.at(sourceOf(op->getLoc()));
    }
  }

  const Plan& planOf(mlir::Block& block) {
    const auto [entry, isNew] = plans_.try_emplace(&block);
    Plan& plan = entry->second;
    if (!isNew) return plan;
    plan.arguments = slotsOf(block.getArguments());
    llvm::DenseMap<Operation*, size_t> order;
    for (Operation& op : block) {
      order[&op] = plan.steps.size();
      plan.steps.push_back(stepOf(&op));
    }
    const auto freeAfterUse = [&](mlir::Value value, size_t last) {
      for (Operation* user : value.getUsers())
        last = std::max(last, order.lookup(block.findAncestorOpInBlock(*user)));
      plan.steps[last].dead.push_back(slots_[value]);
    };
    for (const mlir::Value argument : block.getArguments()) freeAfterUse(argument, 0);
    for (auto [index, op] : llvm::enumerate(block))
      for (const mlir::Value result : op.getResults()) freeAfterUse(result, index);
    plan.exit = std::move(plan.steps.back());
    plan.steps.pop_back();
    return plan;
  }

  void runStep(const Step& step) {
    std::optional<Kernel> latest;
    if (step.varies) latest = checkedKernel(step.op);
    const std::optional<Kernel>& kernel = step.varies ? latest : step.kernel;
    if (!kernel) {
      Data results = runOther(step.op, read(step.operands));
      for (auto [slot, result] : llvm::zip(step.results, results)) *slot = std::move(result);
      return;
    }
    llvm::SmallVector<Buffer, 3> operands;
    for (const Datum* slot : step.operands) operands.push_back(slot->array);
    Buffers results = (*kernel)(operands, bindings_);
    for (size_t i = 0; i < results.size(); ++i) step.results[i]->array = std::move(results[i]);
  }

  Data define(DefineSizeOp op, const Datum& scalar) {
    const Dim symbol = op.getSymbol();
    if (given_.determines(symbol) || llvm::is_contained(defined_, symbol)) return {};
    const Buffer& array = scalar.array;
    uint64_t bits = dtypes::load_bits(array.dtype(), array.data());
    if (is_signed(array.dtype()) && static_cast<int64_t>(bits) < 0) bits = 0;
    const auto bound = static_cast<uint64_t>(bindings_.evaluate(op.getBound()));
    bindings_.set(symbol, static_cast<int64_t>(std::min(bits, bound)));
    defined_.push_back(symbol);
    return {};
  }

  /// The sizes that a function defines are its own, but for those in its signature.
  Data runCall(mlir::Block& body, Data operands) {
    const auto [entry, isNew] = dataSizes_.try_emplace(&body);
    if (isNew) entry->second = DataSizes(body.getParentOp());
    if (entry->second.empty()) return runBlock(body, std::move(operands));
    const Shape shared = sharedSymbols(body);
    Shape own;
    llvm::copy_if(entry->second.symbols(), std::back_inserter(own),
                  [&](Dim symbol) { return !llvm::is_contained(shared, symbol); });
    const auto forgetOwn = [&] {
      std::erase_if(defined_, [&](Dim symbol) { return llvm::is_contained(own, symbol); });
    };
    Shape outer = defined_;
    const Bindings before = bindings_;
    forgetOwn();
    Data results = runBlock(body, std::move(operands));
    forgetOwn();
    for (const Dim symbol : outer) bindings_.set(symbol, before.evaluate(symbol));
    for (const Dim symbol : defined_)
      if (!llvm::is_contained(outer, symbol)) outer.push_back(symbol);
    defined_ = std::move(outer);
    return results;
  }

  Data runScan(ScanOp op, const Data& operands) {
    const int64_t length = bindings_.evaluate(op.getLength());
    const size_t carries = op.getNumCarries();
    const bool reverse = op.getReverse();
    const auto xs = llvm::ArrayRef(operands).drop_front(carries);
    std::vector<Spec> slices;
    for (const mlir::Value slice : op.getSliceArgs()) slices.push_back(specOf(slice));
    Data ys;
    for (const mlir::Value y : op.getYs()) ys.push_back({.array = Buffer::allocate(specOf(y))});

    Data state(llvm::ArrayRef<Datum>(operands).take_front(carries));
    for (int64_t step = 0; step < length; ++step) {
      const int64_t row = reverse ? length - 1 - step : step;
      for (auto [x, slice] : llvm::zip(xs, slices))
        state.push_back(
            {.array = Buffer::copy_of(slice, x.array.data() + (row * byte_size(slice)))});
      state = runBlock(op.getBlock(), std::move(state));
      for (auto [y, slice] : llvm::zip(ys, llvm::drop_begin(state, carries))) {
        const size_t bytes = slice.array.byte_size();
        std::copy_n(slice.array.data(), bytes, y.array.data() + (row * bytes));
      }
      state.truncate(carries);
    }
    state.append(ys);
    return state;
  }

  Data runHostCall(Operation* op, llvm::StringRef callee, llvm::StringRef config,
                   const Data& operands) {
    Buffers results;
    for (const mlir::Value result : op->getResults())
      results.push_back(Buffer::zeros(specOf(result)));
    find_host_function(callee)(config, arraysOf(operands), results);
    return dataOf(results);
  }

  const Bindings given_; ///< By the arguments.
  Bindings bindings_;
  Shape defined_; ///< The sizes from data that are in scope.
  llvm::DenseMap<mlir::Block*, DataSizes> dataSizes_;
  std::deque<Datum> storage_;
  llvm::DenseMap<mlir::Value, Datum*> slots_;
  std::unordered_map<mlir::Block*, Plan> plans_;
  llvm::DenseMap<mlir::Attribute, mlir::Block*> callees_;
};

} // namespace
} // namespace interpreter

using interpreter::Interpreter;

std::vector<Buffer> interpret(mlir::func::FuncOp function, std::span<const Buffer> arguments) {
  if (function.isExternal())
    fail(function.getLoc(), ErrorKind::invalid_program, "@{} has no body",
         function.getName().str());
  Interpreter machine(Bindings(signatureOf(function), arguments));
  try {
    return Interpreter::arraysOf(
        machine.runBlock(function.front(), Interpreter::dataOf(arguments)));
  } catch (...) {
    const auto stop = [](CollectiveOp) { return mlir::WalkResult::interrupt(); };
    mlir::Operation* const module = function->getParentOp();
    if ((module != nullptr ? module : function)->walk(stop).wasInterrupted())
      reports::note_skipped_collectives();
    throw;
  }
}

std::vector<Buffer> evaluate(mlir::Operation* op, std::span<const Buffer> operands) {
  const auto matches = [](mlir::Value value, const Buffer& buffer) {
    const auto type = llvm::dyn_cast<ArrayType>(value.getType());
    return type && type.getDtype() == buffer.dtype() && type.getShape() == ShapeRef(buffer.shape());
  };
  if (!std::ranges::equal(llvm::to_vector<4>(op->getOperands()), operands, matches))
    fail(op->getLoc(), ErrorKind::invalid_argument, "{}: the arrays do not match its operands",
         op->getName().stripDialect().str());
  try {
    const Bindings none;
    if (const auto kernel = interpreter::Kernel::of(op, none)) return (*kernel)(operands, none);
    return Interpreter::arraysOf(Interpreter(none).runOther(op, Interpreter::dataOf(operands)));
  } catch (const Error& error) {
    throw error.at(sourceOf(op->getLoc()));
  }
}

} // namespace top::ir

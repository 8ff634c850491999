// The emitter's scopes and loops.
#include "emit/emitter.h"

#include <mlir/IR/Matchers.h>

namespace top::codegen {

namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;

int lanesOf(mlir::Value value) {
  const auto vector = llvm::dyn_cast<mlir::VectorType>(value.getType());
  return vector ? static_cast<int>(vector.getNumElements()) : 1;
}

std::optional<bool> truthOf(mlir::Value condition) {
  auto constant = condition.getDefiningOp<mlir::arith::ConstantOp>();
  const auto value = constant ? llvm::dyn_cast<mlir::IntegerAttr>(constant.getValue()) : nullptr;
  return value ? std::optional(!value.getValue().isZero()) : std::nullopt;
}

Emitter::Emitter(mlir::ModuleOp module, NodePool& pool, ScalarLowering& scalar,
                 const std::string& name, mlir::TypeRange arguments, bool exported,
                 unsigned indexBits)
    : pool(pool), scalar(scalar), indexBits(indexBits),
      builder(mlir::UnknownLoc::get(module.getContext()), module.getContext()), scopes_(1),
      lane_(Dim::symbol("%lane")) {
  builder.setInsertionPointToEnd(module.getBody());
  const auto type = LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                                llvm::to_vector(arguments));
  function_ = LLVM::LLVMFuncOp::create(
      builder, name, type, exported ? LLVM::Linkage::External : LLVM::Linkage::Internal);
  builder.setInsertionPointToEnd(function_.addEntryBlock(builder));
}

LLVM::LLVMFuncOp Emitter::finish(mlir::Value result) {
  if (result)
    function_.setFunctionType(
        LLVM::LLVMFunctionType::get(result.getType(), function_.getArgumentTypes()));
  LLVM::ReturnOp::create(builder, result);
  return function_;
}

void Emitter::scoped(llvm::function_ref<void()> body) {
  scopes_.emplace_back();
  const unsigned names = names_;
  current_ = innermostScope();
  body();
  for (const Dim symbol : scopes_.back().symbols) meanings_.erase(symbol);
  if (scopes_.back().hasLanes) lanes_ = 1;
  scopes_.pop_back();
  names_ = names;
  current_ = innermostScope();
}

void Emitter::inside(mlir::Operation* op, mlir::Block* block, llvm::function_ref<void()> body) {
  const mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(block);
  scopes_.back().child = op;
  scoped(body);
  scopes_.back().child = nullptr;
}

void Emitter::isolated(llvm::function_ref<void()> body) {
  const unsigned floor = std::exchange(floor_, innermostScope() + 1);
  scoped(body);
  floor_ = floor;
}

void Emitter::at(unsigned scope, llvm::function_ref<void()> body) {
  const mlir::OpBuilder::InsertionGuard guard(builder);
  for (unsigned inner = scope; inner < current_; ++inner)
    if (mlir::Operation* child = scopes_[inner].child) {
      builder.setInsertionPoint(child);
      break;
    }
  const unsigned current = std::exchange(current_, std::min(scope, current_));
  body();
  current_ = current;
}

Values Emitter::loop(Dim count, mlir::ValueRange carried, LoopBody body, bool unroll) {
  count = resolve(count);
  if (count.is_static() && (unroll || count.value() <= 1)) {
    Values values(carried);
    for (int64_t counter = 0; counter < count.value(); ++counter)
      scoped([&] { values = body(counter, values); });
    return values;
  }
  const std::optional<Range> counts = ranges_.of(count);
  auto op = scf::ForOp::create(
      builder, integer(0, indexBits), index(count, indexBits), integer(1, indexBits), carried,
      [](mlir::OpBuilder&, mlir::Location, mlir::Value, mlir::ValueRange) {});
  if (counts) mostTrips[op] = counts->high;
  inside(op, op.getBody(), [&] {
    const Dim counter = name(op.getInductionVar(),
                             counts ? std::optional(Range{0, counts->high - 1}) : std::nullopt);
    scf::YieldOp::create(builder, body(counter, op.getRegionIterArgs()));
  });
  return op.getResults();
}

void Emitter::loop(Dim count, llvm::function_ref<void(Dim)> body) {
  loop(count, {}, [&](Dim counter, mlir::ValueRange) {
    body(counter);
    return Values();
  });
}

mlir::Value Emitter::advanceWhile(mlir::Value start,
                                  llvm::function_ref<mlir::Value(mlir::Value)> holds) {
  const auto empty = [](mlir::OpBuilder&, mlir::Location, mlir::ValueRange) {};
  auto op = scf::WhileOp::create(builder, start.getType(), start, empty, empty);
  inside(op, op.getBeforeBody(), [&] {
    scf::ConditionOp::create(builder, holds(op.getBeforeArguments()[0]), op.getBeforeArguments());
  });
  inside(op, op.getAfterBody(), [&] {
    const mlir::Value next =
        mlir::arith::AddIOp::create(builder, op.getAfterArguments()[0], integer(1, indexBits));
    scf::YieldOp::create(builder, next);
  });
  return op.getResult(0);
}

void Emitter::when(mlir::Value condition, llvm::function_ref<void()> body) {
  if (const std::optional<bool> truth = truthOf(condition)) {
    if (*truth) isolated(body);
    return;
  }
  auto op = scf::IfOp::create(builder, mlir::TypeRange(), condition, true, false);
  inside(op, op.thenBlock(), [&] {
    isolated(body);
    scf::YieldOp::create(builder);
  });
}

void Emitter::bind(Dim symbol, Meaning meaning) {
  meanings_[symbol] = meaning;
  scopes_[meaning.scope].symbols.push_back(symbol);
}

void Emitter::define(Dim symbol, Dim value) {
  bind(symbol, {.scope = current_, .definition = value});
}

void Emitter::bindSize(Dim symbol, mlir::Value value) {
  bind(symbol, {.value = resized(value, indexBits)});
}

Dim Emitter::name(mlir::Value value, std::optional<Range> range) {
  // Names are reused once their scope ends, since every distinct expression is kept for good.
  Dim symbol = symbolOf(Family::emitted, names_++);
  while (meanings_.contains(symbol)) symbol = symbolOf(Family::emitted, names_++);
  bind(symbol, {.scope = current_, .value = resized(value, indexBits)});
  ranges_.set(symbol, range.value_or(Range{0, symbol}));
  return symbol;
}

Dim Emitter::openLanes(int lanes) {
  if (lanes == 1) return 0;
  lanes_ = lanes;
  scopes_.back().hasLanes = true;
  bind(lane_, {.scope = innermostScope(), .value = laneNumbers(1, indexBits)});
  ranges_.set(lane_, {0, lanes - 1});
  return lane_;
}

Dim Emitter::resolve(Dim expression) const {
  if (expression.is_static()) return expression;
  return ranges_.simplify(expression.substitute([&](Dim symbol) {
    const auto meaning = meanings_.find(symbol);
    if (meaning == meanings_.end()) return symbol;
    const std::optional<Dim>& definition = meaning->second.definition;
    return definition ? resolve(*definition) : symbol;
  }));
}

unsigned Emitter::scopeOf(Dim expression) const {
  unsigned scope = floor_;
  for (const Dim::Term& term : expression.terms())
    for (const Dim::Factor& factor : term.factors) {
      if (factor.kind != Dim::Factor::Kind::symbol) {
        scope = std::max({scope, scopeOf(factor.lhs), scopeOf(factor.rhs)});
      } else if (const auto found = meanings_.find(factor.self); found != meanings_.end()) {
        const Meaning& meaning = found->second;
        // A loop variable varies as deeply as what it is defined by.
        scope = std::max({scope, meaning.scope, scopeOf(meaning.definition.value_or(0))});
      }
    }
  return scope;
}

} // namespace top::codegen

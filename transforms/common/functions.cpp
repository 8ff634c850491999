#include "common/functions.h"

#include <top/ir/custom.h>
#include <top/ir/program.h>

#include <mlir/IR/IRMapping.h>

namespace top::transforms {

Functions::Functions(FuncOp member) : module_(member->getParentOfType<mlir::ModuleOp>()) {
  if (!module_ || member.isDeclaration())
    ir::fail(member.getLoc(), ErrorKind::invalid_argument,
             "cannot transform @{}: it needs a body and a module", member.getName().str());
}

FuncOp Functions::find(Operation* user, llvm::StringRef name) {
  if (!byName_.contains(name)) refresh();
  if (!byName_.contains(name))
    for (FuncOp function : module_.getOps<FuncOp>()) byName_[function.getName()] = function;
  const FuncOp function = byName_.lookup(name);
  if (!function)
    ir::fail(user->getLoc(), ErrorKind::invalid_program, "there is no function @{}", name.str());
  return function;
}

FuncOp Functions::calleeOf(CallOp call) {
  FuncOp callee = find(call, call.getCallee());
  if (callee.isDeclaration())
    ir::fail(call.getLoc(), ErrorKind::invalid_program, "@{} has no body", call.getCallee().str());
  return callee;
}

FuncOp Functions::declare(FuncOp origin, llvm::StringRef role) {
  const std::string stem = (origin.getName() + "." + role).str();
  std::string name = stem;
  refresh();
  while (byName_.contains(name)) name = fmt::format("{}.{}", stem, ++suffix_);
  FuncOp function =
      FuncOp::create(origin.getLoc(), name, mlir::FunctionType::get(origin.getContext(), {}, {}));
  function.setPrivate();
  module_.push_back(function);
  return byName_[name] = function;
}

FuncOp Functions::copy(FuncOp origin, llvm::StringRef role) {
  FuncOp function = declare(origin, role);
  function.setType(origin.getFunctionType());
  mlir::IRMapping mapping;
  origin.getBody().cloneInto(&function.getBody(), mapping);
  return function;
}

void Functions::erase(FuncOp function) {
  byName_.erase(function.getName());
  effects_.erase(function);
  function.erase();
}

void Functions::refresh() {
  for (Operation& op : llvm::reverse(*module_.getBody())) {
    auto function = dyn_cast<FuncOp>(op);
    if (function && std::exchange(byName_[function.getName()], function) == function) break;
  }
}

bool Functions::hasEffects(Operation* op) {
  const auto visit = [&](Operation* nested) {
    bool effects = false;
    if (auto host = dyn_cast<ir::HostCallOp>(nested)) {
      effects = !host.getPure();
    } else if (isa<ir::CollectiveOp>(nested)) {
      effects = !mlir::isMemoryEffectFree(nested);
    } else if (auto call = dyn_cast<CallOp>(nested)) {
      const FuncOp callee = calleeOf(call);
      // Caches "has effects" before visiting the callee, which ends the recursion of a rule that
      // calls its own function.
      if (effects_.try_emplace(callee, true).second) {
        const bool found = hasEffects(callee);
        effects_[callee] = found;
      }
      effects = effects_[callee];
    }
    return effects ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

void Functions::eraseDeadOps(Block& block) {
  for (Operation& op : llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(block)))) {
    if (op.use_empty() && !isSizeOp(&op) && !hasEffects(&op)) {
      op.erase();
      continue;
    }
    for (mlir::Region& region : op.getRegions()) eraseDeadOps(region.front());
  }
}

bool Functions::returnsDataSize(CallOp call) {
  const Shape given = ir::symbolsIn(call.getOperandTypes());
  return llvm::any_of(ir::symbolsIn(call.getResultTypes()), [&](Dim symbol) {
    if (llvm::is_contained(given, symbol)) return false;
    // Nothing has ruled out recursion yet.
    llvm::SetVector<Operation*> pending;
    pending.insert(call);
    for (size_t i = 0; i < pending.size(); ++i) {
      const mlir::StringAttr name = cast<CallOp>(pending[i]).getCalleeAttr().getAttr();
      auto callee = module_.lookupSymbol<FuncOp>(name);
      if (!callee || callee.isDeclaration()) continue;
      if (ir::DataSizes(callee.front()).occurIn(symbol)) return true;
      for (const CallOp inner : callee.getOps<CallOp>()) pending.insert(inner);
    }
    return false;
  });
}

void Functions::inlineCallsIn(FuncOp function, bool openCheckpoints) {
  SmallVector<CallOp> pending;
  const auto collect = [&](CallOp call) {
    if (returnsDataSize(call) ||
        (!ir::hasCustomRule(call) && (openCheckpoints || !call->hasAttr(ir::checkpointAttribute))))
      pending.push_back(call);
  };
  bool calls = false;
  function.walk([&](CallOp call) {
    calls = true;
    collect(call);
  });
  // Verifying calls reads the whole module, so after the first time it is skipped unless there is
  // something to inline.
  if (!pending.empty() || (calls && !checked_)) ir::verifyCalls(function);
  checked_ = true;

  while (!pending.empty()) {
    CallOp call = pending.pop_back_val();
    if (ir::hasCustomRule(call))
      ir::fail(call.getLoc(), ErrorKind::unsupported,
               "a function with a custom rule cannot return an array whose size it takes from "
               "data; truncate the array outside it");
    Builder b(call.getLoc(), call);
    Operation* before = call->getPrevNode();
    const auto copyBody = [&] { return b.inlineBlock(calleeOf(call).front(), call.getOperands()); };
    replaceAll(call.getResults(), call->hasAttr(ir::checkpointAttribute) && !returnsDataSize(call)
                                      ? Values(buildCheckpoint(b, copyBody))
                                      : copyBody());
    for (Operation* op = call->getPrevNode(); op != before; op = op->getPrevNode())
      op->walk([&](Operation* copy) {
        ir::placeInlined(copy, call.getLoc());
        if (auto inner = llvm::dyn_cast<CallOp>(copy)) collect(inner);
      });
    call.erase();
  }
}

void Functions::inlinePlainCalls(FuncOp function) { inlineCallsIn(function, false); }

void Functions::open(FuncOp function) { inlineCallsIn(function, true); }

void Functions::close(FuncOp function) {
  eraseDeadOps(function.front());
  SmallVector<ir::CondOp> checkpoints;
  function.walk([&](ir::CondOp op) {
    if (isCheckpoint(op)) checkpoints.push_back(op);
  });
  for (ir::CondOp op : checkpoints) {
    const Values captures = capturesOf(op);
    const FuncOp callee = declare(function, "checkpoint");
    rebuild(callee, typesOf(captures), [&](Builder& b, ValueRange arguments) {
      mlir::IRMapping mapping;
      mapping.map(captures, arguments);
      Block& block = op->getRegion(0).front();
      for (Operation& nested : block.without_terminator()) b.clone(nested, mapping);
      return llvm::map_to_vector(yieldedBy(block), [&](Value v) { return mapping.lookup(v); });
    });
    Builder b(op.getLoc(), op);
    auto call = CallOp::create(b, callee, captures);
    call->setAttr(ir::checkpointAttribute, b.getUnitAttr());
    op->replaceAllUsesWith(call);
    op.erase();
  }
  if (!checkpoints.empty()) eraseDeadOps(function.front());
}

Values Functions::inlineBody(Builder& b, FuncOp callee, ValueRange arguments) {
  FuncOp opened = copy(callee, "inlined");
  open(opened);
  ir::renameDefinedSizes(opened.front(), ir::sharedSymbols(opened.front()));
  const Values results = spliceBlock(b, opened.front(), arguments);
  erase(opened);
  return results;
}

} // namespace top::transforms

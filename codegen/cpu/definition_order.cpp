#include "cpu/definition_order.h"

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace top::codegen::cpu {
namespace {

void restoreOrder(llvm::BasicBlock& block) {
  llvm::SmallPtrSet<llvm::Value*, 32> defined;
  llvm::DenseMap<llvm::Value*, llvm::SmallVector<llvm::Instruction*, 2>> waitingFor;
  const auto isMissing = [&](llvm::Value* operand) {
    const auto* source = llvm::dyn_cast<llvm::Instruction>(operand);
    return source != nullptr && source->getParent() == &block && !defined.contains(source);
  };
  for (llvm::Instruction& current : llvm::make_early_inc_range(block)) {
    llvm::Instruction* last = &current;
    llvm::SmallVector<llvm::Instruction*> candidates{&current};
    while (!candidates.empty()) {
      llvm::Instruction* next = candidates.pop_back_val();
      const llvm::Use* missing = llvm::find_if(next->operands(), isMissing);
      if (missing != next->op_end() && !llvm::isa<llvm::PHINode>(next)) {
        waitingFor[missing->get()].push_back(next);
        continue;
      }
      if (next != last) next->moveAfter(last);
      last = next;
      defined.insert(next);
      llvm::append_range(candidates, waitingFor.lookup(next));
    }
  }
}

} // namespace

void restoreDefinitionOrder(llvm::Module& module) {
  for (llvm::Function& function : module)
    for (llvm::BasicBlock& block : function) restoreOrder(block);
}

} // namespace top::codegen::cpu

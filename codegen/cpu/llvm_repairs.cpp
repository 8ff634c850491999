#include "cpu/llvm_repairs.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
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

/// A zero that LLVM cannot see through, and that costs no more than any other.
llvm::Value* opaqueZero(llvm::Function& function) {
  llvm::IRBuilder<> builder(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  llvm::Type* word = builder.getInt64Ty();
  auto* identity = llvm::InlineAsm::get(llvm::FunctionType::get(word, word, false), "", "=r,0",
                                        /*hasSideEffects=*/false);
  return builder.CreateCall(identity, builder.getInt64(0));
}

} // namespace

void restoreDefinitionOrder(llvm::Module& module) {
  for (llvm::Function& function : module)
    for (llvm::BasicBlock& block : function) restoreOrder(block);
}

void hideLoadMasks(llvm::Module& module) {
  constexpr unsigned maskOperand = 1;
  for (llvm::Function& function : module) {
    llvm::Value* zero = nullptr;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* load = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (load == nullptr || load->getIntrinsicID() != llvm::Intrinsic::masked_load) continue;
      llvm::Value* mask = load->getArgOperand(maskOperand);
      if (llvm::isa<llvm::Constant>(mask)) continue;
      if (zero == nullptr) zero = opaqueZero(function);
      // In the width of the elements, so that the mask need not be packed and unpacked.
      llvm::IRBuilder<> builder(load);
      auto* type = llvm::VectorType::getInteger(llvm::cast<llvm::VectorType>(load->getType()));
      llvm::Value* zeros = builder.CreateVectorSplat(
          type->getElementCount(), builder.CreateTrunc(zero, type->getElementType()));
      load->setArgOperand(maskOperand, builder.CreateOr(mask, builder.CreateIsNeg(zeros)));
    }
  }
}

} // namespace top::codegen::cpu

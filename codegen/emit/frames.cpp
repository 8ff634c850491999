#include "emit/frames.h"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/Target/TargetMachine.h>

namespace top::codegen {
namespace {

class FrameRecorder final : public llvm::MachineFunctionPass {
public:
  explicit FrameRecorder(Frames& frames) : MachineFunctionPass(identity), frames_(frames) {}

protected:
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    const llvm::MachineFrameInfo& info = function.getFrameInfo();
    // x86 pushes the return address and further arguments, and has 128 bytes below its stack
    // pointer.
    const uint64_t unlisted =
        function.getTarget().getTargetTriple().isX86() ? 8 + 128 + info.getMaxCallFrameSize() : 0;
    Frame& frame = frames_[function.getName().str()];
    frame = {.bytes = info.getStackSize() + info.getMaxAlign().value() + unlisted};
    for (const llvm::MachineBasicBlock& block : function)
      for (const llvm::MachineInstr& instruction : block.instrs())
        for (const llvm::MachineOperand& operand : instruction.operands()) {
          if (operand.isSymbol() && !instruction.isInlineAsm())
            frame.callees.emplace(operand.getSymbolName());
          if (operand.isGlobal() && llvm::isa<llvm::Function>(operand.getGlobal()))
            frame.callees.emplace(operand.getGlobal()->getName());
        }
    return false;
  }

private:
  static inline char identity = 0;
  Frames& frames_;
};

} // namespace

llvm::Pass* createFrameRecorder(Frames& frames) { return new FrameRecorder(frames); }

// Generated code never recurses.
uint64_t stackBytes(const Frames& frames, const std::string& function, uint64_t unknown) {
  const auto found = frames.find(function);
  if (found == frames.end()) return unknown;
  uint64_t deepest = 0;
  for (const std::string& callee : found->second.callees)
    deepest = std::max(deepest, stackBytes(frames, callee, unknown));
  return found->second.bytes + deepest;
}

} // namespace top::codegen

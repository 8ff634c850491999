#include "cpu/backend.h"

#include "cpu/llvm_repairs.h"

#include <llvm/IR/Module.h>

namespace top::codegen::cpu {
namespace {

// On code that is vectorised already, this is as good as -O3 and several times quicker.
constexpr const char* promotion = "cgscc(inline),globaldce,function(sroa)";
constexpr const char* cleanUp =
    "function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm))";

/// The machine is the architecture's baseline and the listed features, so the code can need no
/// others. The CPU's name only tunes it.
LlvmTarget machineOf(const Target& target) {
  const bool isX86 = target.triple.starts_with("x86_64");
  LlvmTarget machine{
      .triple = target.triple, .cpu = isX86 ? "x86-64" : "generic", .isOutOfOrder = isX86};
  if (target.isSmall)
    machine = {.triple = target.triple, .cpu = target.cpu, .isPositionIndependent = false};
  // LLVM's baseline for ARMv7-A has more than every such CPU does.
  if (target.pointerBits == 32) machine.features = "-neon,-d32";
  for (const std::string& feature : target.features)
    machine.features += (machine.features.empty() ? "+" : ",+") + feature;
  return machine;
}

void configure(llvm::Module& module, const Target& target) {
  if (!target.isSmall) module.setPICLevel(llvm::PICLevel::BigPIC);
  const std::string vectorBits = std::to_string(target.vectorBytes * 8);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.addFnAttr("tune-cpu", target.cpu);
    function.addFnAttr("prefer-vector-width", vectorBits);
    if (target.isSmall) function.addFnAttr(llvm::Attribute::OptimizeForSize);
  }
}

} // namespace

std::unique_ptr<LlvmCode> lower(mlir::ModuleOp module, const Target& target) {
  auto code = std::make_unique<LlvmCode>(module, machineOf(target));
  configure(code->module(), target);
  code->runPasses(promotion);
  restoreDefinitionOrder(code->module());
  code->runPasses(cleanUp);
  if (llvm::is_contained(target.features, "avx") &&
      !llvm::is_contained(target.features, "avx512vl"))
    hideLoadMasks(code->module());
  return code;
}

} // namespace top::codegen::cpu

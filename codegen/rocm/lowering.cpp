// Device functions to an AMDGPU code object.
#include "gpu/lowering.h"

#include "cpu/linker.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/TargetParser.h>
#include <mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h>
#include <mlir/Dialect/AMDGPU/Utils/Chipset.h>
#include <mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h>

namespace top::codegen::gpu {
namespace {

namespace LLVM = mlir::LLVM;

/// ROCm loads this version since 5.3.
constexpr uint32_t codeObjectVersion = 500;
constexpr unsigned constantSpace = 4;

llvm::AMDGPU::GPUKind kindOf(std::string_view arch) {
  const llvm::AMDGPU::GPUKind kind = llvm::AMDGPU::parseArchAMDGCN(arch);
  if (kind == llvm::AMDGPU::GK_NONE || failed(mlir::amdgpu::Chipset::parse(arch)) ||
      llvm::AMDGPU::getIsaVersion(arch).Major < 9)
    throw Error(ErrorKind::invalid_argument,
                fmt::format("cannot generate ROCm code for '{}': use gfx900 or later, such as "
                            "gfx90a, gfx942 or gfx1100",
                            arch));
  return kind;
}

/// Upstream asks AMD's device library for the grid's width, which is the first implicit argument.
void readGridWidths(mlir::ModuleOp module) {
  module.walk([](mlir::Operation* op) {
    if (op->getName().getStringRef() != "gpu.grid_dim") return;
    mlir::ImplicitLocOpBuilder builder(op->getLoc(), op);
    auto arguments = LLVM::CallIntrinsicOp::create(
        builder, builder.getType<LLVM::LLVMPointerType>(constantSpace),
        builder.getStringAttr("llvm.amdgcn.implicitarg.ptr"), mlir::ValueRange());
    const mlir::Value width =
        LLVM::LoadOp::create(builder, builder.getI32Type(), arguments.getResult(0));
    op->replaceAllUsesWith(
        mlir::arith::IndexCastUIOp::create(builder, builder.getIndexType(), width));
    op->erase();
  });
}

/// LLVM moves a chain of multiply-adds down to the guarded store that uses it, and then has to keep
/// all of its operands in registers until there.
void pinSums(llvm::Function& function) {
  for (llvm::BasicBlock& block : function)
    for (llvm::Instruction& sum : block) {
      const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&sum);
      if (call == nullptr || call->getIntrinsicID() != llvm::Intrinsic::fma ||
          !sum.isUsedOutsideOfBlock(&block))
        continue;
      llvm::Function* use =
          llvm::Intrinsic::getOrInsertDeclaration(function.getParent(), llvm::Intrinsic::fake_use);
      llvm::CallInst::Create(use, {&sum}, "", block.getTerminator()->getIterator());
    }
}

class CodeObject final : public LlvmDeviceCode {
public:
  using LlvmDeviceCode::LlvmDeviceCode;

  std::string binary() override {
    const Dump dump(code_.get());
    std::string object = cpu::linkSharedObject(code_->object());
    dump.write(object, "hsaco");
    return object;
  }
};

class RocmLowering final : public Lowering {
public:
  [[nodiscard]] GpuTarget targetNamed(std::string_view arch) const override {
    if (arch.empty()) arch = "gfx90a";
    const bool narrow =
        (llvm::AMDGPU::getArchAttrAMDGCN(kindOf(arch)) & llvm::AMDGPU::FEATURE_WAVE32) != 0;
    return {.backend = Backend::rocm,
            .arch = std::string(arch),
            .subgroup_size = narrow ? 32 : 64,
            .max_block_threads = 1024,
            .max_shared_bytes = 64 * 1024};
  }

  [[nodiscard]] std::unique_ptr<DeviceCode> lower(mlir::ModuleOp module, Functions functions,
                                                  const GpuTarget& target) const override {
    kindOf(target.arch);
    mlir::registerROCDLDialectTranslation(*module.getContext());
    module.getContext()->getOrLoadDialect("rocdl");
    readGridWidths(module);
    auto code = std::make_unique<LlvmCode>(
        module,
        LlvmTarget{"amdgcn-amd-amdhsa", target.arch,
                   fmt::format("+wavefrontsize{}", target.subgroup_size)},
        [&](mlir::LLVMTypeConverter& types, mlir::RewritePatternSet& patterns) {
          mlir::populateGpuToROCDLConversionPatterns(types, patterns, mlir::gpu::amd::Runtime::HIP,
                                                     *mlir::amdgpu::Chipset::parse(target.arch));
        });
    code->module().addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                                 codeObjectVersion);
    for (const DeviceFunction& device : functions) {
      llvm::Function& kernel = kernelOf(*code, device);
      kernel.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
      kernel.setVisibility(llvm::GlobalValue::ProtectedVisibility);
      kernel.addFnAttr("amdgpu-flat-work-group-size", fmt::format("{0},{0}", device.threads));
      kernel.addFnAttr("uniform-work-group-size", "true");
    }
    code->runPasses(devicePasses);
    for (llvm::Function& function : code->module()) pinSums(function);
    // Otherwise each kernel asks the driver for a heap, a queue and a channel to the host.
    code->runPasses("amdgpu-attributor");
    return std::make_unique<CodeObject>(std::move(code));
  }
};

} // namespace

const Lowering& rocmLowering() {
  static const RocmLowering lowering;
  return lowering;
}

} // namespace top::codegen::gpu

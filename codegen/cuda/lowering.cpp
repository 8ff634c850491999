// Device functions to PTX, which the driver compiles for the GPU at hand.
#include "gpu/lowering.h"

#include <llvm/IR/Module.h>
#include <mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>

namespace top::codegen::gpu {
namespace {

/// The compute capabilities that both LLVM and the schedules know.
constexpr std::array capabilities{70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

/// PTX runs on every later GPU, so one that is too new gets the code of the last before it.
std::string knownArchFor(std::string_view arch) {
  llvm::StringRef digits = arch;
  int capability = 0;
  if (!digits.consume_front("sm_") || !llvm::to_integer(digits, capability, 10) ||
      capability < capabilities.front())
    throw Error(ErrorKind::invalid_argument,
                fmt::format("cannot generate CUDA code for '{}': use sm_70 or later, such as sm_80 "
                            "or sm_90",
                            arch));
  return fmt::format("sm_{}", *std::prev(std::ranges::upper_bound(capabilities, capability)));
}

class CudaLowering final : public Lowering {
  [[nodiscard]] GpuTarget targetNamed(std::string_view arch) const override {
    return {.backend = Backend::cuda,
            .arch = knownArchFor(arch.empty() ? "sm_80" : arch),
            .subgroup_size = 32,
            .max_block_threads = 1024,
            .max_shared_bytes = 48 * 1024};
  }

  [[nodiscard]] std::string emit(mlir::ModuleOp module, Functions functions,
                                 const GpuTarget& target, Stage stage) const override {
    mlir::registerNVVMDialectTranslation(*module.getContext());
    module.getContext()->getOrLoadDialect("nvvm");
    LlvmCode code(module, {"nvptx64-nvidia-cuda", knownArchFor(target.arch)},
                  [](mlir::LLVMTypeConverter& types, mlir::RewritePatternSet& patterns) {
                    mlir::populateGpuToNVVMConversionPatterns(types, patterns);
                  });
    for (const DeviceFunction& device : functions) {
      llvm::Function& kernel =
          *code.module().getFunction(mlir::SymbolTable::getSymbolName(device.function).getValue());
      kernel.setCallingConv(llvm::CallingConv::PTX_Kernel);
      // The assembler then gives each thread no more registers than so many can have.
      kernel.addFnAttr("nvvm.reqntid", std::to_string(device.threads));
    }
    code.runPasses("function(nvvm-intr-range)");
    code.runPasses(devicePasses);
    if (stage == Stage::llvm) return code.text();
    const Dump dump(&code);
    std::string ptx = code.assembly();
    dump.write(ptx, "ptx");
    return ptx;
  }
};

} // namespace

const Lowering& cudaLowering() {
  static const CudaLowering lowering;
  return lowering;
}

} // namespace top::codegen::gpu

// Device functions to PTX, which the driver compiles for the GPU at hand.
#include "gpu/lowering.h"

#include <llvm/IR/Module.h>
#include <mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>

namespace top::codegen::gpu {
namespace {

/// The compute capabilities that both LLVM and the schedules know.
constexpr std::array capabilities{70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

constexpr llvm::StringLiteral sizeAttribute = "nvvm.reqntid";
/// A workgroup has 65,536 registers, and a thread at most 255.
constexpr int64_t threadsThatAlwaysFit = 256;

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

class Ptx final : public LlvmDeviceCode {
public:
  using LlvmDeviceCode::LlvmDeviceCode;

  std::string binary() override {
    const Dump dump(code_.get());
    std::string ptx = assembly();
    dump.write(ptx, "ptx");
    return ptx;
  }
};

class CudaLowering final : public Lowering {
public:
  [[nodiscard]] GpuTarget targetNamed(std::string_view arch) const override {
    return {.backend = Backend::cuda,
            .arch = knownArchFor(arch.empty() ? "sm_80" : arch),
            .subgroup_size = 32,
            .max_block_threads = 1024,
            .max_shared_bytes = 48 * 1024};
  }

  [[nodiscard]] std::unique_ptr<DeviceCode> lower(mlir::ModuleOp module, Functions functions,
                                                  const GpuTarget& target) const override {
    mlir::registerNVVMDialectTranslation(*module.getContext());
    module.getContext()->getOrLoadDialect("nvvm");
    auto code = std::make_unique<LlvmCode>(
        module, LlvmTarget{"nvptx64-nvidia-cuda", knownArchFor(target.arch)},
        [](mlir::LLVMTypeConverter& types, mlir::RewritePatternSet& patterns) {
          mlir::populateGpuToNVVMConversionPatterns(types, patterns);
        });
    for (const DeviceFunction& device : functions) {
      llvm::Function& kernel = kernelOf(*code, device);
      kernel.setCallingConv(llvm::CallingConv::PTX_Kernel);
      // The second stays for those who read the IR.
      for (const llvm::StringRef name : {sizeAttribute, llvm::StringLiteral("top.threads")})
        kernel.addFnAttr(name, std::to_string(device.threads));
    }
    code->runPasses("function(nvvm-intr-range)");
    // Given a size, the assembler spills registers to fit one more workgroup.
    for (const DeviceFunction& device : functions)
      if (device.threads <= threadsThatAlwaysFit)
        kernelOf(*code, device).removeFnAttr(sizeAttribute);
    code->runPasses(devicePasses);
    return std::make_unique<Ptx>(std::move(code));
  }
};

} // namespace

const Lowering& cudaLowering() {
  static const CudaLowering lowering;
  return lowering;
}

} // namespace top::codegen::gpu

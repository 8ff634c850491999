#include "gpu/lowering.h"

#include <top/runtime/file.h>

#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>

#include <cstdlib>

namespace top::codegen {
namespace gpu {
namespace {

namespace LLVM = mlir::LLVM;

const Lowering& loweringFor(Backend backend) {
  switch (backend) {
  case Backend::cuda: return cudaLowering();
  case Backend::rocm: return rocmLowering();
  case Backend::vulkan: return spirvLowering();
  default:
    throw Error(ErrorKind::invalid_argument, fmt::format("{} is no GPU", to_string(backend)));
  }
}

void keepOnly(mlir::ModuleOp module, Functions functions) {
  llvm::DenseSet<mlir::Operation*> kept;
  for (const DeviceFunction& device : functions) kept.insert(device.function);
  for (LLVM::LLVMFuncOp function : llvm::make_early_inc_range(module.getOps<LLVM::LLVMFuncOp>()))
    if (!kept.contains(function)) function.erase();
}

/// The math functions index constant vectors, which a GPU would copy to each thread's stack.
void moveTablesToMemory(mlir::ModuleOp module) {
  llvm::DenseMap<mlir::Attribute, LLVM::GlobalOp> tables;
  module.walk([&](mlir::vector::ExtractOp lookUp) {
    auto constant = lookUp.getSource().getDefiningOp<mlir::arith::ConstantOp>();
    if (!constant || !lookUp.hasDynamicPosition()) return;
    mlir::ImplicitLocOpBuilder builder(lookUp.getLoc(), module.getBodyRegion());
    const mlir::Type element = lookUp.getType();
    LLVM::GlobalOp& table = tables[constant.getValue()];
    if (!table) {
      auto values = llvm::cast<mlir::DenseElementsAttr>(constant.getValue());
      table = LLVM::GlobalOp::create(
          builder, LLVM::LLVMArrayType::get(element, values.size()), true, LLVM::Linkage::Internal,
          fmt::format("top_table{}", tables.size()),
          values.reshape(mlir::RankedTensorType::get(values.size(), element)), 0, globalSpace);
    }
    builder.setInsertionPoint(lookUp);
    const mlir::Value base = LLVM::AddressOfOp::create(builder, table);
    const mlir::Value index = mlir::arith::IndexCastOp::create(builder, builder.getI32Type(),
                                                               lookUp.getDynamicPosition()[0]);
    const mlir::Value address =
        LLVM::GEPOp::create(builder, base.getType(), element, base, mlir::ValueRange(index));
    lookUp.replaceAllUsesWith(LLVM::LoadOp::create(builder, element, address).getResult());
    lookUp.erase();
    if (constant.use_empty()) constant.erase();
  });
}

} // namespace

GpuCode describeKernels(const GpuTarget& target, Functions functions) {
  GpuCode code{.target = target};
  code.target.max_block_threads = code.target.max_shared_bytes = 0;
  for (const DeviceFunction& device : functions) {
    LLVM::LLVMFuncOp function = device.function;
    code.kernels.push_back({.function = function.getName().str(),
                            .threads = device.threads,
                            .words = function.getNumArguments(),
                            .work = static_cast<int64_t>(
                                std::min(device.instructions * estimate(device.threads), 0x1p60))});
    code.target.max_block_threads = std::max(code.target.max_block_threads, device.threads);
    code.target.max_shared_bytes = std::max(code.target.max_shared_bytes, device.sharedBytes);
  }
  return code;
}

std::unique_ptr<DeviceCode> lower(DeviceUnit& unit, Functions functions) {
  keepOnly(unit.module, functions);
  moveTablesToMemory(unit.module);
  return loweringFor(unit.target.backend).lower(unit.module, functions, unit.target);
}

llvm::Function& kernelOf(LlvmCode& code, const DeviceFunction& device) {
  return *code.module().getFunction(mlir::SymbolTable::getSymbolName(device.function).getValue());
}

llvm::StringRef Dump::folder() {
  return std::getenv("TOP_DUMP_DIR"); // NOLINT(concurrency-mt-unsafe)
}

Dump::Dump(const LlvmCode* code) : folder_(folder()) {
  if (!folder_.empty() && code != nullptr) ir_ = code->text();
}

void Dump::write(std::string_view binary, std::string_view extension) const {
  if (folder_.empty()) return;
  const std::string stem = fmt::format("{}/{:016x}", folder_, llvm::xxh3_64bits(binary));
  if (!ir_.empty()) write_file(stem + ".ll", ir_);
  write_file(fmt::format("{}.{}", stem, extension), binary);
}

} // namespace gpu

GpuTarget gpuTarget(Backend backend, std::string_view arch) {
  return gpu::loweringFor(backend).targetNamed(arch);
}

} // namespace top::codegen

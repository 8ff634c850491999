#include "scalar/harness.h"

#include "cpu/backend.h"
#include "cpu/linker.h"

#include <top/ir/diagnostics.h>
#include <top/ir/program.h>

#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/Verifier.h>

#include <bit>
#include <cmath>
#include <dlfcn.h>

namespace top::test {

namespace cpu = codegen::cpu;

std::vector<Machine> machines() {
  std::vector<Machine> all{{"native", 8}};
  if (cpu::Target::named("native").triple.starts_with("x86_64")) all.push_back({"x86-64-v2", 2});
  all.push_back({"native", 0, "cortex-m4"});
  return all;
}

codegen::Arithmetic Machine::arithmetic() const {
  return cpu::Target::named(imitates.empty() ? arch : imitates).arithmetic;
}

ScalarKernels::ScalarKernels(Machine machine) : machine_(std::move(machine)) {
  codegen::loadLlvmDialects(&context_);
  module_ = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context_));
}

ScalarKernels::~ScalarKernels() {
  if (library_ != nullptr) dlclose(library_);
}

size_t ScalarKernels::add(std::vector<DType> operands, DType result, const Body& body) {
  auto builder = mlir::ImplicitLocOpBuilder::atBlockEnd(module_->getLoc(), module_->getBody());
  const std::vector<mlir::Type> pointers(4, mlir::LLVM::LLVMPointerType::get(&context_));
  auto function = mlir::func::FuncOp::create(builder, fmt::format("kernel{}", count_),
                                             builder.getFunctionType(pointers, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());

  const auto shaped = [&](mlir::Type element) -> mlir::Type {
    return machine_.lanes == 0 ? element : mlir::VectorType::get({machine_.lanes}, element);
  };
  const auto integers = [&](DType dtype) {
    return shaped(
        builder.getIntegerType(codegen::registerType(&context_, dtype).getIntOrFloatBitWidth()));
  };
  const mlir::Type words = shaped(builder.getI64Type());
  llvm::SmallVector<mlir::Value> values;
  for (auto [index, dtype] : llvm::enumerate(operands)) {
    mlir::Value value =
        mlir::LLVM::LoadOp::create(builder, words, function.getArgument(index + 1), 8);
    if (itemsize(dtype) < 8) value = mlir::arith::TruncIOp::create(builder, integers(dtype), value);
    values.push_back(mlir::arith::BitcastOp::create(
        builder, shaped(codegen::registerType(&context_, dtype)), value));
  }
  codegen::ScalarLowering lowering(*module_, machine_.arithmetic());
  mlir::Value value = body(lowering, builder, values);
  REQUIRE(value.getType() == shaped(codegen::registerType(&context_, result)));
  value = mlir::arith::BitcastOp::create(builder, integers(result), value);
  if (itemsize(result) < 8) value = mlir::arith::ExtUIOp::create(builder, words, value);
  mlir::LLVM::StoreOp::create(builder, value, function.getArgument(0), 8);
  mlir::func::ReturnOp::create(builder);
  return count_++;
}

size_t ScalarKernels::add(ir::Elementwise kind, DType dtype) {
  const ir::ElementwiseInfo& info = ir::infoOf(kind);
  std::vector<DType> operands(info.arity, dtype);
  if (kind == ir::Elementwise::select) operands[0] = bool_;
  return add(operands, info.resultDtype(dtype), [&](auto& lowering, auto& builder, auto values) {
    return lowering.apply(builder, kind, dtype, values);
  });
}

void ScalarKernels::load() {
  ir::throwOnFailure(module_->getContext(), ErrorKind::internal,
                     [&] { return mlir::verify(*module_); });
  const std::string object =
      cpu::linkSharedObject(cpu::lower(*module_, cpu::Target::named(machine_.arch))->object());
  int descriptor = -1;
  llvm::SmallString<128> path;
  REQUIRE(!llvm::sys::fs::createTemporaryFile("top-scalar", "so", descriptor, path));
  const llvm::FileRemover remover(path);
  llvm::raw_fd_ostream(descriptor, /*shouldClose=*/true) << object;
  library_ = dlopen(path.c_str(), RTLD_NOW);
  REQUIRE(library_ != nullptr);

  auto file = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({object, "kernels"}));
  for (const llvm::object::SymbolRef symbol : file->symbols()) {
    const bool imported =
        (llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0;
    if (imported) FAIL_CHECK("the code calls " << llvm::cantFail(symbol.getName()).str());
  }
}

std::vector<uint64_t> ScalarKernels::run(size_t kernel,
                                         std::span<const std::vector<uint64_t>> operands) {
  if (library_ == nullptr) load();
  using Kernel = void(uint64_t*, const uint64_t*, const uint64_t*, const uint64_t*);
  auto* function =
      reinterpret_cast<Kernel*>(dlsym(library_, fmt::format("kernel{}", kernel).c_str()));
  const size_t count = operands[0].size();
  const auto step = static_cast<size_t>(std::max(machine_.lanes, 1));
  std::vector<std::vector<uint64_t>> padded(operands.begin(), operands.end());
  padded.resize(3);
  for (std::vector<uint64_t>& operand : padded) operand.resize(count + step);
  std::vector<uint64_t> result(count + step);
  for (size_t i = 0; i < count; i += step)
    function(&result[i], &padded[0][i], &padded[1][i], &padded[2][i]);
  result.resize(count);
  return result;
}

uint64_t encode(DType dtype, long double value) {
  if (dtype == f32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (dtype == f64) return std::bit_cast<uint64_t>(static_cast<double>(value));
  // Rounding here first leaves nothing for the way through `double` to round.
  if (std::isfinite(value) && value != 0) {
    const int place = dtype == f16 ? std::max(std::ilogb(value), -14) - 10
                                   : std::max(std::ilogb(value), -126) - 7;
    value = std::ldexp(std::nearbyint(std::ldexp(value, -place)), place);
  }
  return half_from_double(dtype, static_cast<double>(value));
}

long double decode(DType dtype, uint64_t bits) {
  if (dtype == f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype == f64) return std::bit_cast<double>(bits);
  if (is_floating(dtype)) return half_to_float(dtype, static_cast<uint16_t>(bits));
  if (is_signed(dtype)) return llvm::SignExtend64(bits, 8 * itemsize(dtype));
  return bits;
}

} // namespace top::test

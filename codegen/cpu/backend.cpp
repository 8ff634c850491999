#include "cpu/backend.h"

#include "cpu/linker.h"
#include "cpu/llvm_repairs.h"

#include <top/ir/diagnostics.h>

#include <llvm/IR/Module.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/TargetSelect.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h>
#include <mlir/Conversion/LLVMCommon/ConversionTarget.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlow.h>
#include <mlir/IR/Iterators.h>
#include <mlir/IR/Verifier.h>
#include <mlir/Rewrite/PatternApplicator.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>

#include <cstdlib>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mutex>

namespace top::codegen::cpu {
namespace {

// On code that is vectorised already, this is as good as -O3 and several times quicker.
constexpr const char* promotion = "cgscc(inline),globaldce,function(sroa)";
constexpr const char* cleanUp =
    "function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm))";

/// Holds an object of LLVM's C interface, whose headers are far lighter than the C++ ones.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

bool shouldVerify() {
  static const bool verify = std::getenv("TOP_VERIFY") != nullptr; // NOLINT(concurrency-mt-unsafe)
  return verify;
}

[[noreturn]] void throwLlvmMessage(char* text) {
  const Owned<char> message(text, LLVMDisposeMessage);
  throw Error(ErrorKind::internal, fmt::format("LLVM: {}", message.get()));
}

// Lowering an op moves all that follows it to a new block, so only last to first takes linear time.
void lowerStructuredControlFlow(mlir::ModuleOp module) {
  llvm::SmallVector<mlir::Operation*> ops;
  module.walk<mlir::WalkOrder::PreOrder, mlir::ReverseIterator>([&](mlir::Operation* op) {
    if (op->getNumRegions() > 0 && llvm::isa<mlir::scf::SCFDialect>(op->getDialect()))
      ops.push_back(op);
  });
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  const mlir::FrozenRewritePatternSet frozen(std::move(patterns));
  mlir::PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();
  mlir::PatternRewriter rewriter(module.getContext());
  // The conversion that follows reports any op that is left.
  for (mlir::Operation* op : ops) std::ignore = applicator.matchAndRewrite(op, rewriter);
}

mlir::LogicalResult convertToLlvmDialect(mlir::ModuleOp module) {
  mlir::MLIRContext* context = module.getContext();
  const mlir::LLVMTypeConverter types(context);
  mlir::RewritePatternSet patterns(context);
  mlir::arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  mlir::ub::populateUBToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::SymbolTableCollection symbols;
  mlir::populateFuncToLLVMConversionPatterns(types, patterns, &symbols);

  mlir::LLVMConversionTarget target(*context);
  target.addLegalOp<mlir::ModuleOp>();
  mlir::ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = mlir::DialectConversionFoldingMode::AfterPatterns;
  if (failed(mlir::applyFullConversion(module, target, std::move(patterns), config)))
    return mlir::failure();

  for (auto function : module.getOps<mlir::LLVM::LLVMFuncOp>())
    if (function.isPrivate() && !function.isExternal())
      function.setLinkage(mlir::LLVM::Linkage::Internal);
  return mlir::success();
}

std::unique_ptr<llvm::Module> translate(mlir::ModuleOp module, llvm::LLVMContext& context) {
  std::unique_ptr<llvm::Module> result;
  ir::throwOnFailure(module.getContext(), ErrorKind::internal, [&] {
    if (shouldVerify() && failed(mlir::verify(module))) return mlir::failure();
    lowerStructuredControlFlow(module);
    if (failed(convertToLlvmDialect(module))) return mlir::failure();
    result = mlir::translateModuleToLLVMIR(module, context, "top", !shouldVerify());
    return mlir::success(result != nullptr);
  });
  return result;
}

/// The machine is the architecture's baseline and the listed features, so the code can need no
/// others. The CPU's name only tunes it.
Owned<LLVMOpaqueTargetMachine> makeMachine(const Target& target, const std::string& features) {
  static std::once_flag initialised;
  // All of them, since lld would otherwise add the rest while another thread reads the registry.
  std::call_once(initialised, [] {
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
  LLVMTargetRef backend = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(target.triple.c_str(), &backend, &message) != 0)
    throwLlvmMessage(message);
  const char* baseline = target.triple.starts_with("x86_64") ? "x86-64" : "generic";
  return {LLVMCreateTargetMachine(backend, target.triple.c_str(), baseline, features.c_str(),
                                  LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
          LLVMDisposeTargetMachine};
}

/// A machine builds its tables on first use, and only one thread may use it.
LLVMTargetMachineRef machineFor(const Target& target) {
  thread_local std::map<std::string, Owned<LLVMOpaqueTargetMachine>> machines;
  std::string features;
  for (const std::string& feature : target.features)
    features += (features.empty() ? "+" : ",+") + feature;
  const std::string key = target.triple + features;
  auto found = machines.find(key);
  if (found == machines.end()) found = machines.emplace(key, makeMachine(target, features)).first;
  return found->second.get();
}

void configure(llvm::Module& module, const Target& target, LLVMTargetMachineRef machine) {
  LLVMSetTarget(llvm::wrap(&module), target.triple.c_str());
  const Owned<LLVMOpaqueTargetData> layout(LLVMCreateTargetDataLayout(machine),
                                           LLVMDisposeTargetData);
  LLVMSetModuleDataLayout(llvm::wrap(&module), layout.get());
  module.setPICLevel(llvm::PICLevel::BigPIC);
  const std::string vectorBits = std::to_string(target.vectorBytes * 8);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    function.addFnAttr("tune-cpu", target.cpu);
    function.addFnAttr("prefer-vector-width", vectorBits);
  }
}

void runPasses(llvm::Module& module, const char* pipeline, LLVMTargetMachineRef machine) {
  const Owned<LLVMOpaquePassBuilderOptions> options(LLVMCreatePassBuilderOptions(),
                                                    LLVMDisposePassBuilderOptions);
  if (LLVMErrorRef error = LLVMRunPasses(llvm::wrap(&module), pipeline, machine, options.get()))
    throw Error(ErrorKind::internal, "LLVM: " + llvm::toString(llvm::unwrap(error)));
}

std::string generate(llvm::Module& module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type) {
  char* message = nullptr;
  LLVMMemoryBufferRef bytes = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, llvm::wrap(&module), type, &message, &bytes) !=
      0)
    throwLlvmMessage(message);
  const Owned<LLVMOpaqueMemoryBuffer> owner(bytes, LLVMDisposeMemoryBuffer);
  return {LLVMGetBufferStart(bytes), LLVMGetBufferSize(bytes)};
}

} // namespace

void loadBackendDialects(mlir::MLIRContext* context) {
  mlir::registerBuiltinDialectTranslation(*context);
  mlir::registerLLVMDialectTranslation(*context);
  context->loadDialect<mlir::func::FuncDialect, mlir::scf::SCFDialect, mlir::cf::ControlFlowDialect,
                       mlir::arith::ArithDialect, mlir::math::MathDialect,
                       mlir::vector::VectorDialect, mlir::LLVM::LLVMDialect>();
}

std::string lowerToNative(mlir::ModuleOp module, const Target& target, Stage stage) {
  LLVMTargetMachineRef machine = machineFor(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  const std::unique_ptr<llvm::Module> code = translate(module, context);
  configure(*code, target, machine);
  runPasses(*code, promotion, machine);
  restoreDefinitionOrder(*code);
  runPasses(*code, cleanUp, machine);
  if (llvm::is_contained(target.features, "avx") &&
      !llvm::is_contained(target.features, "avx512vl"))
    hideLoadMasks(*code);
  if (stage == Stage::binary) return linkSharedObject(generate(*code, machine, LLVMObjectFile));
  if (stage == Stage::assembly) return generate(*code, machine, LLVMAssemblyFile);
  std::string text;
  llvm::raw_string_ostream stream(text);
  code->print(stream, nullptr);
  return text;
}

} // namespace top::codegen::cpu

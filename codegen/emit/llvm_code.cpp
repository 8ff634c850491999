#include "emit/llvm_code.h"

#include <top/ir/diagnostics.h>
#include <top/threads.h>

#include <llvm/Analysis/RuntimeLibcallInfo.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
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

#include <atomic>
#include <csetjmp>
#include <cstdlib>
#include <future>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mutex>

namespace top::codegen {
namespace {

/// Holds an object of LLVM's C interface, whose headers are far lighter than the C++ ones.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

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

mlir::LogicalResult convertToLlvmDialect(mlir::ModuleOp module, LlvmCode::Patterns addPatterns) {
  mlir::MLIRContext* context = module.getContext();
  mlir::LLVMTypeConverter types(context);
  mlir::RewritePatternSet patterns(context);
  mlir::arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  mlir::ub::populateUBToLLVMConversionPatterns(types, patterns);
  // These win over a GPU's patterns, which would call its vendor's device library.
  mlir::populateMathToLLVMConversionPatterns(types, patterns, false, /*benefit=*/2);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::SymbolTableCollection symbols;
  mlir::populateFuncToLLVMConversionPatterns(types, patterns, &symbols);
  if (addPatterns) addPatterns(types, patterns);

  mlir::LLVMConversionTarget target(*context);
  target.addLegalOp<mlir::ModuleOp>();
  target.addLegalDialect("nvvm", "rocdl");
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

std::unique_ptr<llvm::Module> translate(mlir::ModuleOp module, llvm::LLVMContext& context,
                                        LlvmCode::Patterns addPatterns) {
  std::unique_ptr<llvm::Module> result;
  ir::throwOnFailure(module.getContext(), ErrorKind::internal, [&] {
    if (shouldVerify() && failed(mlir::verify(module))) return mlir::failure();
    lowerStructuredControlFlow(module);
    if (failed(convertToLlvmDialect(module, addPatterns))) return mlir::failure();
    result = mlir::translateModuleToLLVMIR(module, context, "top", !shouldVerify());
    return mlir::success(result != nullptr);
  });
  return result;
}

/// Where this thread goes on after a fatal error, while LLVM works for it.
thread_local struct {
  std::jmp_buf* resume = nullptr;
  std::string reason;
} recovery;

// LLVM ends the process if this returns, and no exception may pass through its frames.
void onFatalError(void*, const char* reason, bool) {
  if (recovery.resume == nullptr) return fmt::print(stderr, "LLVM ERROR: {}\n", reason);
  recovery.reason = reason;
  std::longjmp(*recovery.resume, 1); // NOLINT(modernize-avoid-setjmp-longjmp)
}

bool survives(llvm::function_ref<void()> work) {
  std::jmp_buf resume;
  if (setjmp(resume) != 0) { // NOLINT(modernize-avoid-setjmp-longjmp)
    recovery.resume = nullptr;
    return false;
  }
  recovery.resume = &resume;
  work();
  recovery.resume = nullptr;
  return true;
}

// Without a handler, an error ends the process.
void keepFirstError(LLVMDiagnosticInfoRef diagnostic, void* errorText) {
  auto& error = *static_cast<std::string*>(errorText);
  if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError && error.empty())
    error = Owned<char>(LLVMGetDiagInfoDescription(diagnostic), LLVMDisposeMessage).get();
}

Owned<LLVMOpaqueTargetMachine> makeMachine(const LlvmTarget& machine) {
  static std::once_flag initialised;
  // All of them, since lld would otherwise add the rest while another thread reads the registry.
  std::call_once(initialised, [] {
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
    llvm::install_fatal_error_handler(onFatalError);
  });
  LLVMTargetRef backend = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(machine.triple.c_str(), &backend, &message) != 0)
    throwLlvmMessage(message);
  return {LLVMCreateTargetMachine(backend, machine.triple.c_str(), machine.cpu.c_str(),
                                  machine.features.c_str(), LLVMCodeGenLevelDefault,
                                  machine.isPositionIndependent ? LLVMRelocPIC : LLVMRelocStatic,
                                  LLVMCodeModelSmall),
          LLVMDisposeTargetMachine};
}

/// A machine builds its tables on first use, and only one thread may use it.
LLVMTargetMachineRef machineFor(const LlvmTarget& machine) {
  thread_local std::map<std::string, Owned<LLVMOpaqueTargetMachine>> machines;
  const std::string key = machine.triple + machine.cpu + machine.features;
  auto found = machines.find(key);
  if (found == machines.end()) found = machines.emplace(key, makeMachine(machine)).first;
  return found->second.get();
}

/// Deals the module's functions out to shares of about equal size, and returns the share of each.
std::vector<size_t> shareOut(const llvm::Module& module) {
  // Setting up a thread and its passes takes as long as some hundreds of instructions.
  constexpr size_t leastInstructions = 700, mostShares = 16;
  std::vector<std::pair<size_t, size_t>> sizes;
  size_t total = 0;
  for (const llvm::Function& function : module)
    total += sizes.emplace_back(function.getInstructionCount(), sizes.size()).first;
  // Fewer, larger shares would leave cores idle, and more would cost each some setting up.
  const auto wanted =
      static_cast<size_t>(std::sqrt(2.0 * static_cast<double>(total) / leastInstructions));
  std::vector<size_t> loads(std::clamp<size_t>(std::bit_floor(wanted), 1, mostShares));
  std::vector<size_t> shares(sizes.size());
  llvm::sort(sizes, std::greater());
  for (const auto [size, function] : sizes) {
    if (size == 0) break;
    shares[function] = llvm::min_element(loads) - loads.begin();
    loads[shares[function]] += size;
  }
  return shares;
}

} // namespace

void loadLlvmDialects(mlir::MLIRContext* context) {
  mlir::registerBuiltinDialectTranslation(*context);
  mlir::registerLLVMDialectTranslation(*context);
  context->loadDialect<mlir::func::FuncDialect, mlir::scf::SCFDialect, mlir::cf::ControlFlowDialect,
                       mlir::arith::ArithDialect, mlir::math::MathDialect,
                       mlir::vector::VectorDialect, mlir::LLVM::LLVMDialect>();
}

bool shouldVerify() {
  static const bool verify = std::getenv("TOP_VERIFY") != nullptr; // NOLINT(concurrency-mt-unsafe)
  return verify;
}

LlvmCode::LlvmCode(LlvmTarget machine)
    : machine_(std::move(machine)), context_(std::make_unique<llvm::LLVMContext>()) {
  context_->setDiscardValueNames(true);
  LLVMContextSetDiagnosticHandler(llvm::wrap(context_.get()), keepFirstError, &error_);
}

LlvmCode::LlvmCode(llvm::StringRef bitcode, llvm::ArrayRef<size_t> shares, size_t share,
                   LlvmTarget machine)
    : LlvmCode(std::move(machine)) {
  module_ = llvm::cantFail(llvm::getLazyBitcodeModule({bitcode, "top"}, *context_));
  for (auto [function, its] : llvm::zip(*module_, shares))
    if (its != share && !function.isDeclaration()) function.deleteBody();
  llvm::cantFail(module_->materializeAll());
  for (llvm::GlobalVariable& table : llvm::make_early_inc_range(module_->globals()))
    if (table.use_empty()) table.eraseFromParent();
}

LlvmCode::LlvmCode(mlir::ModuleOp source, LlvmTarget machine, Patterns addPatterns)
    : LlvmCode(std::move(machine)) {
  module_ = translate(source, *context_, addPatterns);
  LLVMSetTarget(llvm::wrap(module_.get()), machine_.triple.c_str());
  const Owned<LLVMOpaqueTargetData> layout(LLVMCreateTargetDataLayout(machineFor(machine_)),
                                           LLVMDisposeTargetData);
  LLVMSetModuleDataLayout(llvm::wrap(module_.get()), layout.get());
  for (llvm::Function& function : *module_)
    if (!function.isDeclaration()) function.setDoesNotThrow();
}

LlvmCode::~LlvmCode() = default;

void LlvmCode::guarded(llvm::function_ref<void()> work) {
  if (!survives(work)) {
    // The abandoned passes are still linked to the module, so it can never be destroyed.
    std::ignore = module_.release();
    std::ignore = context_.release();
    error_ = recovery.reason;
  }
  if (!error_.empty())
    throw Error(ErrorKind::unsupported,
                fmt::format("LLVM cannot generate this code for {}: {}", machine_.cpu, error_));
}

void LlvmCode::runPasses(const char* pipeline) {
  const Owned<LLVMOpaquePassBuilderOptions> options(LLVMCreatePassBuilderOptions(),
                                                    LLVMDisposePassBuilderOptions);
  LLVMTargetMachineRef machine = machineFor(machine_);
  guarded([&] {
    if (LLVMErrorRef error =
            LLVMRunPasses(llvm::wrap(module_.get()), pipeline, machine, options.get()))
      error_ = llvm::toString(llvm::unwrap(error));
  });
}

std::string LlvmCode::text() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module_->print(stream, nullptr);
  return text;
}

// Generating code uses a module up, so a copy takes its place afterwards.
std::string LlvmCode::assembly() {
  std::unique_ptr<llvm::Module> copy(llvm::unwrap(LLVMCloneModule(llvm::wrap(module_.get()))));
  std::string text = generate(false);
  module_ = std::move(copy);
  return text;
}

std::vector<std::string> LlvmCode::objects() {
  const std::vector<size_t> shares = shareOut(*module_);
  std::vector<std::string> objects(shares.empty() ? 1 : *llvm::max_element(shares) + 1);
  if (objects.size() == 1) return {object()};

  for (llvm::Function& function : *module_) {
    if (!function.hasLocalLinkage()) continue;
    function.setLinkage(llvm::GlobalValue::ExternalLinkage);
    function.setVisibility(llvm::GlobalValue::HiddenVisibility);
  }
  // A thread needs a context of its own, and bitcode is the way from one to another.
  std::string bitcode;
  llvm::raw_string_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(*module_, stream);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t share = next++; share < objects.size(); share = next++)
      objects[share] = LlvmCode(bitcode, shares, share, machine_).object();
  };
  std::vector<std::future<void>> helpers(std::min<size_t>(thread_count(), objects.size()) - 1);
  for (std::future<void>& helper : helpers) helper = std::async(work);
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return objects;
}

// This is `TargetMachine::addPassesToEmitFile`, which has no way to leave out a pass.
std::string LlvmCode::generate(bool asObject) {
  auto& machine = *reinterpret_cast<llvm::TargetMachine*>(machineFor(machine_));
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  guarded([&] {
    llvm::legacy::PassManager passes;
    llvm::TargetPassConfig* config = machine.createPassConfig(passes);
    auto* information = new llvm::MachineModuleInfoWrapperPass(&machine);
    passes.add(config);
    passes.add(information);
    passes.add(new llvm::TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
    passes.add(new llvm::RuntimeLibraryInfoWrapper(machine.getTargetTriple()));
    config->setDisableVerify(true);
    if (machine_.isOutOfOrder) config->disablePass(&llvm::MachineSchedulerID);
    config->addISelPasses();
    config->addMachinePasses();
    config->setInitialized();
    passes.add(createFrameRecorder(frames_));
    const auto kind =
        asObject ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (machine.addAsmPrinter(passes, stream, nullptr, kind, information->getMMI().getContext())) {
      error_ = "it cannot write that kind of file";
      return;
    }
    passes.add(llvm::createFreeMachineFunctionPass());
    passes.run(*module_);
  });
  return std::string(bytes);
}

} // namespace top::codegen

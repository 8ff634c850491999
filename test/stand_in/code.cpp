// Turns the IR that a GPU's instruction selection was given into code for this CPU. The vendor's
// intrinsics become calls of the simulator, which also checks each access to memory.
#include "stand_in/code.h"

#include <fmt/core.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/xxhash.h>

#include <stdexcept>

namespace top::stand_in {
namespace {

constexpr unsigned global_space = 1, shared_space = 3, constant_space = 4;

template <class T>
T take(llvm::Expected<T> result) {
  if (!result) throw std::runtime_error(toString(result.takeError()));
  return std::move(*result);
}

class Translator {
public:
  explicit Translator(llvm::Module& module) : module_(module), builder_(module.getContext()) {}

  /// Returns whether its threads wait for each other.
  bool translate(llvm::Function& function) {
    function.setCallingConv(llvm::CallingConv::C);
    function.setAttributes({});
    cooperates_ = false;
    operands_ = nullptr;
    for (llvm::Instruction* instruction :
         llvm::to_vector(llvm::make_pointer_range(llvm::instructions(function)))) {
      builder_.SetInsertPoint(instruction);
      translate(*instruction);
    }
    return cooperates_;
  }

  /// Adds a function that takes the kernel's parameters from an array of words.
  void add_entry(llvm::Function& kernel, const std::string& name) {
    auto* type = llvm::FunctionType::get(builder_.getVoidTy(), {builder_.getPtrTy()}, false);
    auto* entry = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module_);
    builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", entry));
    llvm::SmallVector<llvm::Value*> words;
    for (const llvm::Argument& parameter : kernel.args()) {
      if (module_.getDataLayout().getTypeStoreSize(parameter.getType()) != 8)
        throw std::runtime_error("a kernel's parameter is not a word");
      words.push_back(
          builder_.CreateLoad(parameter.getType(), at(entry->getArg(0), 8 * parameter.getArgNo())));
    }
    builder_.CreateCall(&kernel, words);
    builder_.CreateRetVoid();
  }

private:
  void translate(llvm::Instruction& instruction) {
    if (auto* call = dyn_cast<llvm::CallInst>(&instruction)) return translate_call(*call);
    if (isa<llvm::FenceInst>(instruction)) {
      instruction.eraseFromParent();
    } else if (auto* load = dyn_cast<llvm::LoadInst>(&instruction)) {
      check(*load, load->getType());
    } else if (auto* store = dyn_cast<llvm::StoreInst>(&instruction)) {
      const llvm::Value* value = store->getValueOperand();
      check(*store, value->getType(), isa<llvm::Constant>(value) ? Use::reset : Use::write);
    } else if (auto* update = dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
      check(*update, update->getType());
    } else if (auto* exchange = dyn_cast<llvm::AtomicCmpXchgInst>(&instruction)) {
      check(*exchange, exchange->getNewValOperand()->getType());
    } else if (isa<llvm::FPTruncInst>(instruction) &&
               instruction.getType()->getScalarType()->isBFloatTy()) {
      instruction.replaceAllUsesWith(to_bf16(instruction.getOperand(0), instruction.getType()));
      instruction.eraseFromParent();
    }
  }

  void translate_call(llvm::CallInst& call) {
    const llvm::Function* callee = call.getCalledFunction();
    if (callee == nullptr) throw std::runtime_error("a kernel has inline assembly");
    call.setCallingConv(llvm::CallingConv::C);
    const std::string name = callee->getName().str();
    if (!name.starts_with("llvm.nvvm.") && !name.starts_with("llvm.amdgcn.")) {
      // No library is linked on the device.
      if (callee->isDeclaration() && !callee->isIntrinsic())
        throw std::runtime_error("a kernel calls the undefined function " + name);
      cooperates_ |= !callee->isDeclaration();
      return;
    }
    const Instruction* instruction = find_instruction(name);
    if (instruction == nullptr) throw std::runtime_error("the stand-ins do not know " + name);
    cooperates_ |= instruction->scope != Instruction::Scope::thread;
    if (operands_ == nullptr)
      operands_ = new llvm::AllocaInst(builder_.getInt8Ty(), 0, builder_.getInt32(sizeof(Operands)),
                                       llvm::Align(alignof(Operands)), "",
                                       call.getFunction()->getEntryBlock().begin());
    for (const auto& [index, argument] : llvm::enumerate(call.args()))
      builder_.CreateStore(argument, at(operands_, (index + 1) * Operands::slot_bytes));
    call_host(execute, builder_.getVoidTy(),
              {word(instruction), operands_, builder_.getInt64(sites_++)});
    if (!call.getType()->isVoidTy())
      call.replaceAllUsesWith(builder_.CreateLoad(call.getType(), operands_));
    call.eraseFromParent();
  }

  template <class Access>
  void check(Access& access, llvm::Type* type, Use use = Use::read) {
    llvm::Value* pointer = access.getPointerOperand();
    llvm::Value* object = llvm::getUnderlyingObject(pointer, 0);
    const llvm::DataLayout& layout = module_.getDataLayout();
    llvm::Value* start = builder_.getInt64(0);
    std::uint64_t bytes = 0;
    const unsigned space = access.getPointerAddressSpace();
    if (auto* variable = dyn_cast<llvm::GlobalVariable>(object)) {
      start = variable;
      bytes = layout.getTypeAllocSize(variable->getValueType());
    } else if (isa<llvm::AllocaInst>(object) || space == shared_space || space == constant_space) {
      // Only the alignment is known.
      start = pointer;
      bytes = UINT32_MAX;
    }
    call_host(check_access, builder_.getVoidTy(),
              {pointer, builder_.getInt64(layout.getTypeStoreSize(type)),
               builder_.getInt64(access.getAlign().value()), start, builder_.getInt64(bytes)});
    if (space != global_space && space != shared_space) return;
    const std::uint64_t element = layout.getTypeStoreSize(type->getScalarType());
    call_host(check_order, builder_.getVoidTy(),
              {pointer, builder_.getInt64(layout.getTypeStoreSize(type) / element),
               builder_.getInt64(element), builder_.getInt64(static_cast<std::uint64_t>(use)),
               builder_.getInt64(space == shared_space ? 1 : 0)});
  }

  /// The CPU's instruction flushes subnormals, and older C libraries lack the function.
  llvm::Value* to_bf16(llvm::Value* value, llvm::Type* type) {
    auto* vector = dyn_cast<llvm::FixedVectorType>(type);
    if (vector == nullptr) {
      llvm::Value* wide = builder_.CreateFPExt(value, builder_.getDoubleTy());
      return builder_.CreateBitCast(call_host(round_to_bf16, builder_.getInt16Ty(), {wide}), type);
    }
    llvm::Value* result = llvm::PoisonValue::get(type);
    for (unsigned i = 0; i < vector->getNumElements(); ++i)
      result = builder_.CreateInsertElement(
          result, to_bf16(builder_.CreateExtractElement(value, i), vector->getElementType()), i);
    return result;
  }

  template <class Function>
  llvm::Value* call_host(Function* function, llvm::Type* result,
                         llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::SmallVector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    return builder_.CreateCall(llvm::FunctionType::get(result, types, false),
                               builder_.CreateIntToPtr(word(function), builder_.getPtrTy()),
                               arguments);
  }

  template <class T>
  llvm::Value* word(T* pointer) {
    return builder_.getInt64(reinterpret_cast<std::uint64_t>(pointer));
  }

  llvm::Value* at(llvm::Value* base, std::uint64_t offset) {
    return builder_.CreatePtrAdd(base, builder_.getInt64(offset));
  }

  llvm::Module& module_;
  llvm::IRBuilder<> builder_;
  llvm::Value* operands_ = nullptr;
  std::int64_t sites_ = 0;
  bool cooperates_ = false;
};

std::unique_ptr<llvm::Module> read_ir(std::string_view binary, llvm::LLVMContext& context) {
  const char* folder = std::getenv("TOP_DUMP_DIR");
  if (folder == nullptr) throw std::runtime_error("the stand-ins need TOP_DUMP_DIR");
  const std::string path =
      fmt::format("{}/{:016x}.ll", folder, llvm::xxh3_64bits(llvm::StringRef(binary)));
  llvm::SMDiagnostic diagnostic;
  std::unique_ptr<llvm::Module> module = llvm::parseIRFile(path, diagnostic, context);
  if (!module) throw std::runtime_error(path + ": " + diagnostic.getMessage().str());
  return module;
}

std::uint32_t declared_threads(const llvm::Function& kernel) {
  const char* attribute = kernel.getCallingConv() == llvm::CallingConv::PTX_Kernel
                              ? "top.threads"
                              : "amdgpu-flat-work-group-size";
  std::uint32_t threads = 0;
  if (kernel.getFnAttribute(attribute).getValueAsString().split(',').first.getAsInteger(10,
                                                                                        threads))
    throw std::runtime_error("a kernel does not declare its threads");
  return threads;
}

} // namespace

struct Code::Engine {
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

Code::Code(std::string_view binary) : engine_(std::make_unique<Engine>()) {
  [[maybe_unused]] static const bool failed =
      llvm::InitializeNativeTarget() || llvm::InitializeNativeTargetAsmPrinter();
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> module = read_ir(binary, *context);
  auto host = take(llvm::orc::JITTargetMachineBuilder::detectHost());
  host.setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  engine_->jit = take(llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(host).create());
  llvm::orc::LLJIT& jit = *engine_->jit;
  module->setTargetTriple(jit.getTargetTriple());
  module->setDataLayout(jit.getDataLayout());

  Translator translator(*module);
  for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(*module))) {
    if (function->isDeclaration()) continue;
    if (!function->hasKernelCallingConv()) {
      translator.translate(*function);
      continue;
    }
    const std::string name = function->getName().str();
    Kernel& kernel = kernels_[name];
    kernel = {.name = name, .words = function->arg_size(), .threads = declared_threads(*function)};
    kernel.cooperates = translator.translate(*function);
    translator.add_entry(*function, name + ".entry");
  }
  std::vector<std::pair<std::string, std::size_t>> shared;
  for (llvm::GlobalVariable& variable : module->globals()) {
    if (variable.getAddressSpace() != shared_space) continue;
    variable.setName(fmt::format("shared.{}.variable", shared.size()));
    variable.setLinkage(llvm::GlobalValue::ExternalLinkage);
    variable.setInitializer(llvm::Constant::getNullValue(variable.getValueType()));
    shared.emplace_back(variable.getName(),
                        jit.getDataLayout().getTypeAllocSize(variable.getValueType()));
  }

  if (llvm::Error error = jit.addIRModule({std::move(module), std::move(context)}))
    throw std::runtime_error(toString(std::move(error)));
  std::vector<std::span<std::byte>> variables;
  variables.reserve(shared.size());
  for (const auto& [name, bytes] : shared)
    variables.emplace_back(take(jit.lookup(name)).toPtr<std::byte*>(), bytes);
  for (auto& [name, kernel] : kernels_) {
    kernel.function = take(jit.lookup(name + ".entry")).toPtr<decltype(kernel.function)>();
    if (kernel.cooperates) kernel.shared = variables;
  }
}

Code::~Code() = default;

const Kernel* Code::kernel(const std::string& name) const {
  const auto found = kernels_.find(name);
  return found != kernels_.end() ? &found->second : nullptr;
}

} // namespace top::stand_in

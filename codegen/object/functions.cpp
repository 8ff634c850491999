#include "object/functions.h"

#include <top/runtime/abi.h>

#include <llvm/IR/Module.h>

#include <cstddef>

namespace top::codegen::object {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
using cpu::Emitter;
using Test = arith::CmpIPredicate;

/// As in `abi::Call`, each field is a word of 64 bits, whatever the size of a pointer.
struct Call {
  abi::Call call;
  void* loops; ///< The memory that `allocate` hands out.
  std::int64_t loopsUsed;
};

constexpr int64_t wordAt(size_t offset) { return static_cast<int64_t>(offset / sizeof(int64_t)); }
constexpr int64_t failedWord = wordAt(offsetof(abi::Call, failed)),
                  loopsUsedWord = wordAt(offsetof(Call, loopsUsed));

/// The user's names come only after lowering, so that none can clash with a kernel's.
std::string temporaryName(size_t number) { return fmt::format("top.export{}", number); }

void inlineEverywhere(LLVM::LLVMFuncOp function) {
  function.setLinkage(LLVM::Linkage::Internal);
  function.setNoInline(false);
  function.setAlwaysInline(true);
}

/// The first failure is the one that is reported.
void failIf(Emitter& e, mlir::Value condition, mlir::Value status) {
  const mlir::Value before = e.load(e.argument(0), failedWord, i64);
  const mlir::Value isFirst = arith::AndIOp::create(
      e.builder, condition, arith::CmpIOp::create(e.builder, Test::eq, before, e.integer(0)));
  e.store(e.argument(0), failedWord, i64,
          arith::SelectOp::create(e.builder, isFirst, status, before));
}

mlir::Value runTasks(Emitter& e) {
  const mlir::Value scratch = e.loadPointer(e.argument(0), wordAt(offsetof(abi::Call, scratch)));
  e.loop(e.name(e.argument(3), Range{0, INT32_MAX}), [&](Dim task) {
    const Values operands{e.argument(1), e.argument(2), e.index(task), scratch};
    const auto type = LLVM::LLVMFunctionType::get(
        e.builder.getType<LLVM::LLVMVoidType>(),
        llvm::to_vector(mlir::ValueRange(operands).drop_front().getTypes()));
    LLVM::CallOp::create(e.builder, type, operands);
  });
  return nullptr;
}

mlir::Value check(Emitter& e) {
  failIf(e, e.load(e.loadPointer(e.argument(2), 0), 0, bool_),
         arith::AddIOp::create(e.builder, e.argument(1), e.integer(firstCheck)));
  return nullptr;
}

mlir::Value allocate(Emitter& e, int64_t room) {
  mlir::ImplicitLocOpBuilder& b = e.builder;
  const mlir::Value start = e.load(e.argument(0), loopsUsedWord, i64);
  const mlir::Value padded = arith::AndIOp::create(
      b, arith::AddIOp::create(b, e.argument(1), e.integer(7)), e.integer(-8));
  const mlir::Value end = arith::AddIOp::create(b, start, padded),
                    isFull = arith::CmpIOp::create(b, Test::ugt, end, e.integer(room));
  failIf(e, isFull, e.integer(loopMemoryFull));
  e.store(e.argument(0), loopsUsedWord, i64, arith::SelectOp::create(b, isFull, start, end));
  const mlir::Value memory = LLVM::GEPOp::create(
      b, e.pointerType(), b.getI8Type(),
      e.loadPointer(e.argument(0), wordAt(offsetof(Call, loops))), mlir::ValueRange(start));
  return LLVM::SelectOp::create(b, isFull, LLVM::ZeroOp::create(b, e.pointerType()), memory);
}

/// One C function.
class Wrapper {
public:
  Wrapper(cpu::Unit& unit, const Function& function, const std::string& name)
      : function_(function), info_(*function.info), inputs_(info_.signature.arguments.size()),
        e_(unit, name,
           llvm::SmallVector<mlir::Type>(function.parameters.size() + 1,
                                         LLVM::LLVMPointerType::get(unit.module.getContext())),
           /*exported=*/true),
        builder_(e_.builder) {}

  void emit(LLVM::GlobalOp constants) {
    const mlir::Value call = e_.allocateInFrame(sizeof(Call)), workspace = alignedWorkspace();
    const auto set = [&](size_t offset, mlir::Value pointer) {
      e_.storePointer(call, wordAt(offset), pointer);
    };
    const mlir::Value overlaps = anyOverlap();
    e_.store(call, failedWord, i64,
             arith::SelectOp::create(builder_, overlaps, e_.integer(arraysOverlap),
                                     e_.integer(succeeded)));
    e_.when(arith::XOrIOp::create(builder_, overlaps, e_.integer(1, 1)), [&] {
      const mlir::Value arrays = tableOfArrays(workspace);
      const Dim symbolBytes = info_.symbols.size() * sizeof(int64_t);
      const mlir::Value symbols = e_.allocateInFrame(symbolBytes.value());
      e_.clear(symbols, symbolBytes);
      set(offsetof(abi::Call, arguments), arrays);
      set(offsetof(abi::Call, results), e_.address(arrays, inputs_, i64));
      set(offsetof(abi::Call, symbols), symbols);
      set(offsetof(abi::Call, constants), LLVM::AddressOfOp::create(builder_, constants));
      set(offsetof(abi::Call, arena), workspace);
      set(offsetof(abi::Call, scratch), e_.address(workspace, function_.scratch));
      set(offsetof(Call, loops), e_.address(workspace, function_.loops));
      e_.store(call, loopsUsedWord, i64, e_.integer(0));
      const LLVM::LLVMFuncOp entry = e_.unit.functions.lookup(info_.function);
      inlineEverywhere(entry);
      LLVM::CallOp::create(builder_, entry, call);
    });
    e_.finish(
        arith::TruncIOp::create(builder_, builder_.getI32Type(), e_.load(call, failedWord, i64)));
  }

private:
  mlir::Value result(size_t number) { return e_.argument(inputs_ + number); }

  mlir::Value compare(LLVM::ICmpPredicate predicate, mlir::Value a, mlir::Value b) {
    return LLVM::ICmpOp::create(builder_, predicate, a, b);
  }

  mlir::Value alignedWorkspace() {
    const mlir::Value given = e_.argument(function_.parameters.size());
    const mlir::Value address = LLVM::PtrToIntOp::create(builder_, builder_.getI32Type(), given);
    const mlir::Value gap =
        arith::AndIOp::create(builder_, arith::SubIOp::create(builder_, e_.integer(0, 32), address),
                              e_.integer(e_.unit.target.alignment() - 1, 32));
    return LLVM::GEPOp::create(builder_, e_.pointerType(), builder_.getI8Type(), given,
                               mlir::ValueRange(gap));
  }

  /// Catches the likely mistake, which is to pass a state as its own successor. Comparing all with
  /// all would cost more than some programs do.
  mlir::Value anyOverlap() {
    constexpr size_t mostCompared = 16;
    mlir::Value any = e_.integer(0, 1);
    for (const auto& [number, output] : llvm::enumerate(info_.signature.results)) {
      Values alike;
      for (const auto& [other, input] : llvm::enumerate(info_.signature.arguments))
        if (input.spec == output.spec && byte_count(input.spec) != 0 &&
            std::ranges::count(info_.donations, static_cast<int64_t>(other), &Donation::argument) ==
                0)
          alike.push_back(e_.argument(other));
      if (alike.size() > mostCompared) continue;
      for (const mlir::Value argument : alike)
        any = arith::OrIOp::create(builder_, any,
                                   compare(LLVM::ICmpPredicate::eq, argument, result(number)));
    }
    return any;
  }

  /// The code overwrites a donated argument, so it gets a copy, unless the caller has passed the
  /// same array for the result.
  mlir::Value tableOfArrays(mlir::Value workspace) {
    Values arrays;
    for (unsigned number = 0; number < function_.parameters.size(); ++number)
      arrays.push_back(e_.argument(number));
    const auto move = [&](int64_t argument, mlir::Value to) {
      const mlir::Value from = std::exchange(arrays[argument], to);
      e_.when(compare(LLVM::ICmpPredicate::ne, from, to),
              [&] { e_.copy(to, from, byte_count(info_.signature.arguments[argument].spec)); });
    };
    for (const auto [argument, offset] : function_.copies)
      move(argument, e_.address(workspace, offset));
    for (const auto [argument, number] : info_.donations) {
      if (!function_.stopovers.contains(argument)) continue;
      const mlir::Value isInPlace =
          compare(LLVM::ICmpPredicate::eq, arrays[argument], result(number));
      move(argument,
           LLVM::SelectOp::create(builder_, isInPlace, arrays[argument],
                                  e_.address(workspace, function_.stopovers.at(argument))));
    }
    for (const auto [argument, number] : info_.donations)
      if (number >= 0) move(argument, result(number));
    const mlir::Value table =
        e_.allocateInFrame(static_cast<int64_t>(arrays.size() * sizeof(int64_t)));
    for (auto [word, array] : llvm::enumerate(arrays)) e_.storePointer(table, word, array);
    return table;
  }

  const Function& function_;
  const EntryInfo& info_;
  size_t inputs_;
  Emitter e_;
  mlir::ImplicitLocOpBuilder& builder_;
};

} // namespace

void emitServices(cpu::Unit& unit, const ObjectOptions& options) {
  mlir::Builder types(unit.module);
  const mlir::Type pointer = types.getType<LLVM::LLVMPointerType>(), word = types.getI64Type();
  const auto define = [&](size_t offset, mlir::TypeRange arguments,
                          llvm::function_ref<mlir::Value(Emitter&)> body) {
    Emitter emitter(unit, unit.freshName("service"), arguments);
    inlineEverywhere(unit.services[offset] = emitter.finish(body(emitter)));
  };
  define(offsetof(abi::Services, parallel_for), {pointer, pointer, pointer, word}, runTasks);
  define(offsetof(abi::Services, host_call), {pointer, word, pointer}, check);
  define(offsetof(abi::Services, allocate), {pointer, word},
         [&](Emitter& e) { return allocate(e, options.loopBytes); });
  define(offsetof(abi::Services, position), pointer,
         [](Emitter& e) { return e.load(e.argument(0), loopsUsedWord, i64); });
  define(offsetof(abi::Services, rewind), {pointer, word}, [](Emitter& e) {
    e.store(e.argument(0), loopsUsedWord, i64, e.argument(1));
    return nullptr;
  });
}

void emitFunctions(cpu::Unit& unit, const Interface& interface, const Buffer& constants) {
  auto builder =
      mlir::ImplicitLocOpBuilder::atBlockBegin(unit.module.getLoc(), unit.module.getBody());
  const llvm::StringRef bytes =
      constants
          ? llvm::StringRef(reinterpret_cast<const char*>(constants.data()), constants.byte_size())
          : "";
  const auto pool = LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes.size()), /*isConstant=*/true,
      LLVM::Linkage::Internal, "constants", builder.getStringAttr(bytes), unit.target.alignment());
  for (const auto& [number, function] : llvm::enumerate(interface.functions))
    Wrapper(unit, function, temporaryName(number)).emit(pool);
}

void exportFunctions(LlvmCode& code, const Interface& interface, const cpu::Target& target) {
  // Where the code holds all its constants itself, their pool goes.
  code.runPasses("globaldce");
  llvm::Module& module = code.module();
  // A profiler then shows whose kernel it is.
  for (llvm::GlobalValue& symbol : module.global_values())
    if (symbol.hasLocalLinkage())
      symbol.setName(interface.options.name + "." + symbol.getName().str());
  for (const auto& [number, function] : llvm::enumerate(interface.functions))
    module.getFunction(temporaryName(number))->setName(function.symbol);
  // No float is passed to or from the object, so it links with callers of either convention.
  constexpr int eitherConvention = 3;
  if (target.pointerBits == 32)
    module.appendModuleInlineAsm(
        fmt::format(".eabi_attribute Tag_ABI_VFP_args, {}", eitherConvention));
}

} // namespace top::codegen::object

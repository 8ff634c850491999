#include "cpu/entry.h"

#include "plan/sizes.h"

#include <top/ir/collectives.h>
#include <top/ir/constants.h>
#include <top/ir/diagnostics.h>
#include <top/ir/sizes.h>
#include <top/runtime/reports.h>

#include <llvm/Support/SaveAndRestore.h>

#include <cstddef>
#include <cstring>

namespace top::codegen::cpu {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;

/// A stack is null, or points to the stack below its top, which is followed by the top element.
constexpr int64_t stackHeader = sizeof(int64_t);
constexpr int64_t failedWord = offsetof(abi::Call, failed) / sizeof(int64_t);

/// Whether the block pushes, and yields no stack that may hold anything that it has pushed.
bool usesUpItsPushes(mlir::Block& block) {
  if (!block.walk([](ir::PushOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted())
    return false;
  llvm::SetVector<mlir::Value> stacks;
  const auto follow = [&](mlir::Operation* op) {
    for (const mlir::Value operand : op->getOperands())
      if (llvm::isa<ir::StackType>(operand.getType())) stacks.insert(operand);
  };
  follow(block.getTerminator());
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t next = 0; next < stacks.size(); ++next) {
    mlir::Operation* source = stacks[next].getDefiningOp();
    if (source == nullptr || block.findAncestorOpInBlock(*source) == nullptr) continue;
    if (llvm::isa<ir::PushOp>(source)) return false;
    follow(source);
    for (mlir::Region& region : source->getRegions()) follow(region.front().getTerminator());
  }
  return true;
}

/// What the functions of one entry point share.
struct Entry {
  Unit& unit;
  ConstantPool& constants;
  EntryInfo& info;
  const Launching& launching;
  const MemoryPlan& memory;
  Needs needs;
  ir::DataSizes fromData; ///< The last of `info.symbols`.
  bool checksSizes = false;
};

/// Emits the entry function, or one part of a long block. Each takes the `abi::Call`, and a part
/// also takes the addresses that the loops around it have chosen.
class HostEmitter {
public:
  HostEmitter(Entry& entry, const std::string& name, bool isPart)
      : entry_(entry), memory_(entry.memory), info_(entry.info),
        emitter_(entry.unit, name,
                 llvm::SmallVector<mlir::Type>(
                     isPart ? 2 : 1, LLVM::LLVMPointerType::get(entry.unit.module.getContext())),
                 !isPart),
        builder_(emitter_.builder),
        caller_{.emitter = emitter_,
                .symbols = info_.symbols,
                .addressOf = [this](mlir::Value array) { return addressOf(array); },
                .needs = entry.needs,
                .onGpu = entry.launching.onGpu} {
    symbolTable_ = caller_.field(offsetof(abi::Call, symbols));
    bindSizes(loadSizes(0));
    arena_ = caller_.field(offsetof(abi::Call, arena));
    constantBase_ = caller_.field(offsetof(abi::Call, constants));
  }

  void emitFunction(const BlockPlan& plan) {
    for (Slot* bank : memory_.banks)
      addresses_[bank] = caller_.callService(offsetof(abi::Services, allocate),
                                             emitter_.index(bank->bytes), emitter_.pointerType());
    emitBlock(plan);
    emitter_.finish();
  }

private:
  mlir::Value addressOf(mlir::Value array) { return addressOf(memory_.slotOf(array)); }

  mlir::Value addressOf(Slot* slot) {
    slot = slot->root();
    if (slot->bank != nullptr)
      return emitter_.address(addressOf(slot->bank), slot->offset - slot->bank->offset);
    if (slot->kind == Slot::Kind::arena) return emitter_.address(arena_, slot->offset);
    if (slot->kind == Slot::Kind::constant)
      return emitter_.address(constantBase_,
                              entry_.constants.offsetOf(slot->constant.getValue(), slot->bytes));
    mlir::Value& address = addresses_[slot];
    if (!address && slot->kind == Slot::Kind::frame)
      address = emitter_.allocateInFrame(slot->bytes.value());
    if (!address)
      emitter_.at(0, [&] {
        if (slot->kind == Slot::Kind::bound) {
          address = emitter_.loadPointer(emitter_.argument(1), imports_.size());
          imports_.push_back(slot);
          return;
        }
        const size_t table = slot->kind == Slot::Kind::argument ? offsetof(abi::Call, arguments)
                                                                : offsetof(abi::Call, results);
        address = emitter_.loadPointer(caller_.field(table), slot->position);
      });
    return address;
  }

  void copyAll(llvm::ArrayRef<Copy> copies) {
    for (const Copy& copy : copies) {
      const mlir::Value from = addressOf(copy.from);
      caller_.copy(addressOf(copy.to), from, copy.from->bytes);
    }
  }

  /// The values of the symbols, of which those from `first` on are read anew.
  Values loadSizes(size_t first) {
    Values sizes = sizes_;
    sizes.resize(info_.symbols.size());
    for (size_t number = first; number < sizes.size(); ++number)
      sizes[number] = emitter_.load(symbolTable_, number, i64);
    return sizes;
  }

  void bindSizes(const Values& sizes) {
    for (auto [symbol, value] : llvm::zip_equal(info_.symbols, sizes))
      emitter_.bindSize(symbol, value);
    sizes_ = sizes;
  }

  mlir::Value isHealthy() {
    const mlir::Value failed = emitter_.load(emitter_.argument(0), failedWord, i64);
    return arith::CmpIOp::create(builder_, arith::CmpIPredicate::eq, failed, emitter_.integer(0));
  }

  /// Emits `work` with the sizes from data as they are now, in the call's table. Once one has
  /// failed its check, nothing is safe to run.
  void withCurrentSizes(llvm::function_ref<void()> work) {
    if (entry_.fromData.empty()) return work();
    const auto reloaded = [&] {
      const Values outer = sizes_;
      bindSizes(loadSizes(outer.size() - entry_.fromData.symbols().size()));
      work();
      bindSizes(outer);
    };
    emitter_.isolated([&] {
      if (entry_.checksSizes)
        emitter_.when(isHealthy(), reloaded);
      else
        reloaded();
    });
  }

  void emitDefinition(ir::DefineSizeOp op) {
    const DType dtype = op.getValue().getType().getDtype();
    mlir::Value size = caller_.read(addressOf(op.getValue()), dtype);
    const mlir::Type wide = builder_.getI64Type();
    if (is_signed(dtype))
      size = arith::MaxSIOp::create(builder_, size, emitter_.integer(0, 8 * itemsize(dtype)));
    if (size.getType() != wide) size = arith::ExtUIOp::create(builder_, wide, size);
    size = arith::MinUIOp::create(builder_, size, emitter_.index(op.getBound()));
    emitter_.store(symbolTable_, llvm::find(info_.symbols, op.getSymbol()) - info_.symbols.begin(),
                   i64, size);
  }

  void emitCheck(ir::RequireOp op) {
    const Dim size = op.getSize() - op.getLeast();
    const auto user = op->getAttrOfType<mlir::StringAttr>(neededByAttribute);
    info_.assumptions.push_back({size, user ? user.str() : ir::describeConstraint(op)});
    emitter_.when(emitter_.isNonNegative(-1 - size), [&] {
      emitter_.store(emitter_.argument(0), failedWord, i64,
                     emitter_.integer(-std::ssize(info_.assumptions)));
    });
  }

  void emitBlock(const BlockPlan& block) {
    emitter_.isolated([&] {
      llvm::ArrayRef<Step> rest = block.steps;
      for (const size_t count : block.parts) {
        emitPart(rest.take_front(count));
        rest = rest.drop_front(count);
      }
      for (const Step& step : rest) emitStep(step);
      withCurrentSizes([&] { copyAll(memory_.atEnd.lookup(&block)); });
    });
  }

  void emitPart(llvm::ArrayRef<Step> steps) {
    HostEmitter part(entry_, entry_.unit.freshName("part"), true);
    const llvm::SaveAndRestore calls(entry_.unit.scalar.callScalarFunctions, true);
    for (const Step& step : steps) part.emitStep(step);
    const mlir::Value table = caller_.parameters(part.imports_.size());
    for (auto [word, slot] : llvm::enumerate(part.imports_))
      emitter_.storePointer(table, word, addressOf(slot));
    LLVM::CallOp::create(builder_, entry_.unit.shared(part.emitter_.finish()),
                         mlir::ValueRange{emitter_.argument(0), table});
  }

  void emitStep(const Step& step) {
    withCurrentSizes([&] { emitWork(step); });
  }

  void emitWork(const Step& step) {
    const StepMemory& memory = memory_.steps.at(&step);
    copyAll(memory.before);
    if (step.kind != Step::Kind::host) return emitKernel(step.kernel);
    llvm::TypeSwitch<mlir::Operation*>(step.op)
        .Case([&](ir::ScanOp scan) { emitScan(scan, step.regions[0], memory); })
        .Case([&](ir::WhileOp) { emitWhile(step.regions[0], step.regions[1], memory); })
        .Case([&](ir::CondOp cond) { emitCond(cond, step.regions); })
        .Case([&](ir::HostCallOp call) { emitHostCall(call); })
        .Case([&](ir::DefineSizeOp definition) { emitDefinition(definition); })
        .Case([&](ir::RequireOp constraint) { emitCheck(constraint); })
        .Case([&](ir::EmptyStackOp empty) { caller_.clear(addressOf(empty), stackHeader); })
        .Case([&](ir::PushOp push) { emitPush(push); })
        .Case([&](ir::PopOp pop) { emitPop(pop); });
  }

  void emitKernel(const Kernel& kernel) {
    if (kernel.isEmpty()) return;
    const auto mark = [&](int64_t number) {
      if (entry_.launching.profile)
        caller_.callService(offsetof(abi::Services, mark), emitter_.integer(number));
    };
    mark(static_cast<int64_t>(kernel.number));
    entry_.launching.launch(kernel, caller_);
    mark(-1);
  }

  // A loop's own values are the addresses of the carries that move: for each, where it is, and
  // then, unless it takes over another's memory, where its next value goes.

  Values firstAddresses(const StepMemory& memory) {
    Values addresses;
    for (const Carry& carry : memory.carries) {
      if (carry.moves()) addresses.push_back(addressOf(carry.home));
      if (carry.mode == Carry::Mode::swapped) addresses.push_back(addressOf(carry.spare));
    }
    return addresses;
  }

  void bindCarries(const StepMemory& memory, mlir::ValueRange addresses) {
    auto address = addresses.begin();
    for (const Carry& carry : memory.carries) {
      if (carry.moves()) addresses_[carry.current] = *address++;
      if (carry.mode == Carry::Mode::swapped) addresses_[carry.next] = *address++;
    }
  }

  Values advanceCarries(const StepMemory& memory) {
    Values addresses;
    for (const Carry& carry : memory.carries) {
      if (carry.mode == Carry::Mode::copied) copyAll(Copy{carry.next, carry.current});
      if (carry.mode == Carry::Mode::swapped) addresses.push_back(addressOf(carry.next));
      if (carry.moves()) addresses.push_back(addressOf(memory.carries[carry.source].current));
    }
    return addresses;
  }

  void finishCarries(const StepMemory& memory, mlir::ValueRange addresses) {
    bindCarries(memory, addresses);
    for (const Carry& carry : memory.carries)
      if (carry.moves()) copyAll(Copy{carry.current, carry.result});
  }

  /// An iteration frees the stacks that it has made and used up. That is what bounds the memory of
  /// a checkpointed `while`.
  void emitIteration(const BlockPlan& body) {
    if (!usesUpItsPushes(*body.block)) return emitBlock(body);
    const mlir::Value position =
        caller_.callService(offsetof(abi::Services, position), {}, builder_.getI64Type());
    emitBlock(body);
    caller_.callService(offsetof(abi::Services, rewind), position);
  }

  void emitScan(ir::ScanOp scan, const BlockPlan& body, const StepMemory& memory) {
    const Dim length = scan.getLength();
    const auto iteration = [&](Dim counter, mlir::ValueRange addresses) {
      bindCarries(memory, addresses);
      const Dim position = scan.getReverse() ? length - 1 - counter : counter;
      const auto bindSlice = [&](Slot* slice, mlir::Value whole) {
        const mlir::Value address = emitter_.address(addressOf(whole), position * slice->bytes);
        addresses_[slice] = address;
      };
      for (auto [slice, xs] : llvm::zip_equal(scan.getSliceArgs(), scan.getXs()))
        bindSlice(memory_.slotOf(slice), xs);
      for (auto [slice, ys] : llvm::zip_equal(memory.ys, scan.getYs())) bindSlice(slice, ys);
      emitIteration(body);
      return advanceCarries(memory);
    };
    finishCarries(memory, emitter_.loop(length, firstAddresses(memory), iteration));
  }

  void emitWhile(const BlockPlan& test, const BlockPlan& body, const StepMemory& memory) {
    const Values first = firstAddresses(memory);
    const auto empty = [](mlir::OpBuilder&, mlir::Location, mlir::ValueRange) {};
    auto loop =
        scf::WhileOp::create(builder_, mlir::ValueRange(first).getTypes(), first, empty, empty);
    emitter_.inside(loop, loop.getBeforeBody(), [&] {
      bindCarries(memory, loop.getBeforeArguments());
      emitBlock(test);
      const mlir::Value holds =
          caller_.read(addressOf(test.block->getTerminator()->getOperand(0)), bool_);
      scf::ConditionOp::create(builder_, arith::AndIOp::create(builder_, holds, isHealthy()),
                               loop.getBeforeArguments());
    });
    emitter_.inside(loop, loop.getAfterBody(), [&] {
      bindCarries(memory, loop.getAfterArguments());
      emitIteration(body);
      scf::YieldOp::create(builder_, advanceCarries(memory));
    });
    finishCarries(memory, loop.getResults());
  }

  void emitCond(ir::CondOp cond, llvm::ArrayRef<BlockPlan> branches) {
    const DType dtype = cond.getIndex().getType().getDtype();
    const mlir::Value index = arith::IndexCastUIOp::create(
        builder_, builder_.getIndexType(), caller_.read(addressOf(cond.getIndex()), dtype));
    const auto cases = llvm::to_vector(llvm::seq<int64_t>(std::ssize(branches) - 1));
    auto choice =
        scf::IndexSwitchOp::create(builder_, mlir::TypeRange(), index, cases, cases.size());
    for (auto [number, branch] : llvm::enumerate(branches)) {
      mlir::Region& region =
          number < cases.size() ? choice.getCaseRegions()[number] : choice.getDefaultRegion();
      emitter_.inside(choice, &region.emplaceBlock(), [&] {
        emitBlock(branch);
        scf::YieldOp::create(builder_);
      });
    }
  }

  void emitHostCall(ir::HostCallOp call) {
    const auto specsOf = [](mlir::ValueRange arrays) {
      std::vector<Spec> specs;
      for (const mlir::Value array : arrays) specs.push_back(ir::typeOf(array).getSpec());
      return specs;
    };
    const mlir::Value table = caller_.parameters(call.getNumOperands() + call.getNumResults());
    size_t word = 0;
    for (const mlir::ValueRange arrays :
         {mlir::ValueRange(call.getInputs()), mlir::ValueRange(call.getResults())})
      for (const mlir::Value array : arrays) emitter_.storePointer(table, word++, addressOf(array));
    caller_.callService(offsetof(abi::Services, host_call),
                        {emitter_.integer(std::ssize(info_.host_calls)), table});
    info_.host_calls.push_back({call.getCallee().str(), call.getConfig().str(),
                                specsOf(call.getInputs()), specsOf(call.getResults())});
    if (const SourceLocation where = ir::sourceOf(call.getLoc());
        where.known() && call.getCallee() == ir::collectiveFunction)
      info_.host_calls.back().origin =
          fmt::format("{}:{}", reports::without_folders(where.file), where.line);
  }

  mlir::Value comparedWithNull(LLVM::ICmpPredicate predicate, mlir::Value pointer) {
    return LLVM::ICmpOp::create(builder_, predicate, pointer,
                                LLVM::ZeroOp::create(builder_, emitter_.pointerType()));
  }

  // A pop frees nothing, so older stacks stay valid, as values must.
  void emitPush(ir::PushOp push) {
    const Dim bytes = bytesOf(push.getElement().getType());
    const mlir::Value top =
        caller_.callService(offsetof(abi::Services, allocate), emitter_.index(stackHeader + bytes),
                            emitter_.pointerType());
    emitter_.when(comparedWithNull(LLVM::ICmpPredicate::ne, top), [&] {
      caller_.copy(top, addressOf(push.getStack()), stackHeader);
      caller_.copy(emitter_.address(top, stackHeader), addressOf(push.getElement()), bytes);
    });
    caller_.write(addressOf(push), top, stackHeader);
  }

  void emitPop(ir::PopOp pop) {
    const Dim bytes = bytesOf(pop.getElement().getType());
    const mlir::Value top = caller_.readPointer(addressOf(pop.getStack()));
    const mlir::Value rest = addressOf(pop.getRest()), element = addressOf(pop.getElement());
    emitter_.when(comparedWithNull(LLVM::ICmpPredicate::ne, top), [&] {
      caller_.copy(rest, top, stackHeader);
      caller_.copy(element, emitter_.address(top, stackHeader), bytes);
    });
    emitter_.when(comparedWithNull(LLVM::ICmpPredicate::eq, top), [&] {
      caller_.clear(rest, stackHeader);
      caller_.clear(element, bytes);
    });
  }

  Entry& entry_;
  const MemoryPlan& memory_;
  EntryInfo& info_;
  Emitter emitter_;
  mlir::ImplicitLocOpBuilder& builder_;
  Caller caller_;
  mlir::Value arena_, constantBase_, symbolTable_;
  Values sizes_;
  llvm::DenseMap<Slot*, mlir::Value> addresses_;
  llvm::SmallVector<Slot*> imports_;
};

} // namespace

int64_t ConstantPool::offsetOf(mlir::ElementsAttr value, Dim bytes) {
  const auto [entry, isNew] = offsets_.try_emplace(value, size_);
  if (isNew) size_ += roundUp(bytes, alignment_).value();
  return entry->second;
}

Buffer ConstantPool::finish() const {
  if (size_ == 0) return {};
  Buffer pool = Buffer::zeros(spec(u8, {size_}));
  for (auto [value, offset] : offsets_) {
    const Buffer elements = ir::toBuffer(llvm::cast<mlir::ElementsAttr>(value));
    std::memcpy(pool.data() + offset, elements.data(), elements.byte_size());
  }
  return pool;
}

std::vector<int64_t> ConstantPool::offsets() const {
  const auto all = llvm::make_second_range(offsets_);
  return {all.begin(), all.end()};
}

void emitEntry(const BlockPlan& plan, const MemoryPlan& memory, Unit& unit, ConstantPool& constants,
               EntryInfo& info, const Launching& launching) {
  Entry entry{unit, constants, info, launching, memory};
  mlir::Operation* function = plan.block->getParentOp();
  entry.fromData = ir::DataSizes(function);
  llvm::append_range(info.symbols, entry.fromData.symbols());
  function->walk([&](ir::RequireOp) { entry.checksSizes = true; });
  entry.needs.sharedOffset = memory.banks.empty() ? memory.arenaBytes : memory.banks[0]->offset;
  HostEmitter(entry, info.function, false).emitFunction(plan);
  info.bank_bytes = memory.arenaBytes - entry.needs.sharedOffset;
  info.arena_bytes = entry.needs.sharedOffset + entry.fromData.bound(entry.needs.sharedBytes);
  info.scratch_bytes = entry.fromData.bound(entry.needs.scratchBytes);
  info.parallel = entry.needs.parallel;
  info.donations = entry.memory.donations;
}

} // namespace top::codegen::cpu

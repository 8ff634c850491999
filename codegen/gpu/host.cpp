#include "gpu/host.h"

#include <cstddef>

namespace top::codegen::gpu {
namespace {

namespace LLVM = mlir::LLVM;

/// Equal for functions that differ only in their names and in those of their shared arrays.
std::vector<uintptr_t> fingerprintOf(const DeviceFunction& device, mlir::ModuleOp module) {
  std::vector<uintptr_t> words{static_cast<uintptr_t>(device.threads)};
  llvm::DenseMap<const void*, uintptr_t> numbers;
  const auto addExactly = [&](auto handle) {
    words.push_back(reinterpret_cast<uintptr_t>(handle.getAsOpaquePointer()));
  };
  const auto addRenamed = [&](auto handle) {
    words.push_back(numbers.try_emplace(handle.getAsOpaquePointer(), numbers.size()).first->second);
  };
  device.function->walk([&](mlir::Operation* op) {
    addExactly(op->getName());
    for (const mlir::Value operand : op->getOperands()) addRenamed(operand);
    for (const mlir::Value result : op->getResults()) {
      addRenamed(result);
      addExactly(result.getType());
    }
    for (mlir::Region& region : op->getRegions())
      for (mlir::Block& block : region) {
        words.push_back(block.getOperations().size());
        for (const mlir::Value argument : block.getArguments()) addRenamed(argument);
      }
    if (auto address = llvm::dyn_cast<LLVM::AddressOfOp>(op)) {
      addRenamed(address.getGlobalNameAttr());
      addExactly(module.lookupSymbol<LLVM::GlobalOp>(address.getGlobalName()).getGlobalType());
    } else if (op != device.function) {
      addExactly(op->getPropertiesAsAttribute());
    }
  });
  return words;
}

mlir::Value addressOf(cpu::Caller& caller, const Word& word) {
  if (word.kind == Word::Kind::array) return caller.addressOf(word.array);
  return caller.emitter.address(caller.field(offsetof(abi::Call, arena)),
                                caller.needs.sharedOffset + word.value);
}

void storeWord(cpu::Caller& caller, mlir::Value table, size_t position, const Word& word,
               Dim step = 0) {
  cpu::Emitter& host = caller.emitter;
  switch (word.kind) {
  case Word::Kind::array:
  case Word::Kind::scratch: return host.storePointer(table, position, addressOf(caller, word));
  case Word::Kind::size: return host.store(table, position, i64, host.index(word.value));
  case Word::Kind::step: return host.store(table, position, i64, host.index(step));
  }
}

/// Offers the product to the vendor's library, and gives whether that declined it.
mlir::Value offer(const LibraryProduct& product, cpu::Caller& caller) {
  const auto size = [](Dim value) { return Word{.value = value}; };
  const std::array fields{
      size(static_cast<int>(product.dtype) + (product.keepsSums ? abi::Product::keeps_sums : 0)),
      size(product.batch),
      size(product.rows),
      size(product.columns),
      size(product.k),
      size(product.lhsTransposed ? 1 : 0),
      size(product.rhsTransposed ? 1 : 0),
      product.lhs,
      product.rhs,
      product.result};
  static_assert(std::tuple_size_v<decltype(fields)> * sizeof(int64_t) == sizeof(abi::Product));
  const mlir::Value table = caller.parameters(fields.size());
  for (auto [position, word] : llvm::enumerate(fields)) storeWord(caller, table, position, word);
  mlir::ImplicitLocOpBuilder& builder = caller.emitter.builder;
  const mlir::Value done =
      caller.callService(offsetof(abi::Services, multiply), table, builder.getI64Type());
  return mlir::arith::CmpIOp::create(builder, mlir::arith::CmpIPredicate::eq, done,
                                     caller.emitter.integer(0));
}

} // namespace

// Addresses are arguments, so the layers of a model share their code, and the driver compiles it
// once.
int64_t HostLauncher::numberOf(size_t function) {
  const DeviceFunction& device = unit_.functions[function];
  const auto [entry, isNew] =
      numbers_.try_emplace(fingerprintOf(device, unit_.module), std::ssize(distinct_));
  if (isNew) distinct_.push_back(device);
  return entry->second;
}

void HostLauncher::start(const Launch& launch, cpu::Caller& caller) {
  if (launch.blocks == 0 || launch.repeats == 0) return;
  cpu::Emitter& host = caller.emitter;
  const int64_t number = numberOf(launch.function);
  const auto once = [&](Dim step) {
    const mlir::Value table = caller.parameters(launch.words.size());
    for (auto [position, word] : llvm::enumerate(launch.words))
      storeWord(caller, table, position, word, step);
    caller.callService(offsetof(abi::Services, launch),
                       {host.integer(number), host.index(launch.blocks), table});
  };
  if (!launch.unfinished) return host.loop(launch.repeats, once);
  // A call that has failed reads zeros, which ends this loop.
  host.advanceWhile(host.integer(0), [&](mlir::Value count) {
    const mlir::Value flag = addressOf(caller, *launch.unfinished);
    caller.clear(flag, 1);
    once(Dim::min(host.name(count, std::nullopt), 1));
    return caller.read(flag, bool_);
  });
}

void HostLauncher::launch(const Schedule& schedule, cpu::Caller& caller) {
  caller.needs.sharedBytes = Dim::max(caller.needs.sharedBytes, schedule.scratchBytes);
  for (const Phase& phase : schedule.phases) {
    const auto startAll = [&] {
      for (const Launch& launch : phase.launches) start(launch, caller);
    };
    if (phase.product)
      caller.emitter.when(offer(*phase.product, caller), startAll);
    else
      caller.emitter.isolated(startAll);
  }
}

} // namespace top::codegen::gpu

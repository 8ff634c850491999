#include "cpu/launch.h"

#include "cpu/block_product.h"
#include "cpu/matmul.h"
#include "cpu/sort.h"

#include <cstddef>

namespace top::codegen::cpu {
namespace {

namespace LLVM = mlir::LLVM;

class Launcher {
public:
  Launcher(const Kernel& kernel, const KernelSchedule& schedule, Caller& caller)
      : kernel_(kernel), schedule_(schedule), caller_(caller), unit_(caller.emitter.unit) {}

  void run() {
    Emitter& host = caller_.emitter;
    const bool parallel = schedule_.tasks != 1;
    Values addresses = llvm::map_to_vector<4>(schedule_.arrays, caller_.addressOf);
    const Values partials = parallel ? placePartials() : Values();
    for (auto [split, partial] : llvm::zip(schedule_.splits, partials))
      addresses[llvm::find(schedule_.arrays, split.output->array) - schedule_.arrays.begin()] =
          partial;

    const mlir::Value scratch = caller_.field(offsetof(abi::Call, scratch));
    if (schedule_.inlined) return runTask(host, addresses, scratch);

    const mlir::Value closure = caller_.parameters(addresses.size() + caller_.symbols.size());
    for (auto [word, address] : llvm::enumerate(addresses))
      host.storePointer(closure, word, address);
    for (auto [number, symbol] : llvm::enumerate(caller_.symbols))
      host.store(closure, addresses.size() + number, i64, host.index(symbol));
    const LLVM::LLVMFuncOp task = outline();
    if (!parallel) {
      LLVM::CallOp::create(host.builder, task, mlir::ValueRange{closure, host.integer(0), scratch});
      return;
    }
    caller_.needs.parallel = true;
    caller_.callService(
        offsetof(abi::Services, parallel_for),
        {LLVM::AddressOfOp::create(host.builder, task), closure, host.index(schedule_.tasks)});
    for (auto [split, partial] : llvm::zip(schedule_.splits, partials)) {
      const mlir::Value array = split.output->array;
      emitAlone(split.combine, host, caller_.addressOf(array),
                {{array, {.base = partial, .strides = {1}}}});
    }
  }

private:
  static void emitAlone(const LoopSchedule& loops, Emitter& emitter, mlir::Value target,
                        const Layouts& layouts = Layouts()) {
    const Forwarded none;
    Body body(emitter, layouts, none);
    emitLoops(loops, target, body);
  }

  Values placePartials() {
    Values partials;
    Dim bytes;
    for (const KernelSchedule::SplitReduction& split : schedule_.splits) {
      const mlir::Value arena = caller_.field(offsetof(abi::Call, arena));
      partials.push_back(caller_.emitter.address(arena, caller_.needs.sharedOffset + bytes));
      bytes += schedule_.tasks * split.stride * itemsize(split.output->value->dtype);
    }
    caller_.needs.sharedBytes = Dim::max(caller_.needs.sharedBytes, bytes);
    return partials;
  }

  LLVM::LLVMFuncOp outline() {
    const mlir::Type pointer = caller_.emitter.pointerType();
    Emitter emitter(unit_, unit_.freshName("kernel"),
                    {pointer, caller_.emitter.builder.getI64Type(), pointer});
    const mlir::Value closure = emitter.argument(0);
    Values addresses;
    for (size_t word = 0; word < schedule_.arrays.size(); ++word)
      addresses.push_back(emitter.loadPointer(closure, word));
    for (auto [number, symbol] : llvm::enumerate(caller_.symbols))
      emitter.bindSize(symbol, emitter.load(closure, addresses.size() + number, i64));
    if (schedule_.tasks != 1)
      emitter.define(schedule_.task,
                     emitter.name(emitter.argument(1), Range{0, schedule_.tasks - 1}));
    runTask(emitter, addresses, emitter.argument(2));
    return unit_.shared(emitter.finish());
  }

  void runTask(Emitter& emitter, mlir::ValueRange addresses, mlir::Value scratchBase) {
    Scratch scratch(emitter, scratchBase, caller_.needs.scratchBytes);
    Layouts layouts = schedule_.layouts;
    for (auto [array, address] : llvm::zip_equal(schedule_.arrays, addresses))
      layouts[array].base = address;
    for (const KernelSchedule::SplitReduction& split : schedule_.splits) {
      mlir::Value& base = layouts[split.output->array].base;
      base = emitter.address(base, schedule_.task * split.stride, split.output->value->dtype);
      emitAlone(split.fill, emitter, base);
    }
    for (const Kernel::Local& local : kernel_.locals) allocate(local, emitter, layouts, scratch);

    emitOuterLoop(schedule_.tiles, emitter, [&] {
      if (schedule_.runs) findRuns(*schedule_.runs, emitter, layouts);
      for (auto [nest, schedule] : llvm::zip_equal(kernel_.nests, schedule_.nests)) {
        Body body(emitter, layouts, nest.forwarded);
        runNest(nest, schedule, body, scratch);
      }
    });
  }

  void findRuns(const KernelSchedule::Runs& runs, Emitter& emitter, const Layouts& layouts) {
    const Nest& nest = kernel_.nests.front();
    const Dim extent = nest.extents[0];
    // The first place from `start` on whose key differs from the one before, or else `limit`.
    const auto nextChange = [&](Dim start, Dim limit) {
      const mlir::Value place =
          emitter.advanceWhile(emitter.index(start, emitter.indexBits), [&](mlir::Value value) {
            const Dim at = emitter.name(value, Range{0, extent});
            Values keys;
            for (const Dim position : {Dim::max(at - 1, 0), Dim::min(at, extent - 1)})
              emitter.isolated([&] {
                emitter.define(loopSymbol(0), position);
                keys.push_back(Body(emitter, layouts, nest.forwarded)(nest.runKey));
              });
            const mlir::Value repeats =
                unit_.scalar.apply(emitter.builder, ir::Elementwise::eq, nest.runKey->dtype, keys);
            return mlir::arith::AndIOp::create(
                emitter.builder, repeats, emitter.isNonNegative(Dim::min(at - 1, limit - 1 - at)));
          });
      return emitter.name(place, Range{0, extent});
    };
    // A tile within one long run is empty, and does not search to the end of the run.
    const Dim begin = nextChange(runs.evenBegin, runs.evenEnd);
    const Dim hasRun = Dim::min(runs.evenEnd - begin, 1);
    emitter.define(runs.begin, begin);
    emitter.define(runs.end, nextChange(runs.evenEnd, hasRun * extent));
  }

  mlir::Value allocate(const Kernel::Local& local, Emitter& emitter, Layouts& layouts,
                       Scratch& scratch) {
    mlir::Value& base = layouts[local.array].base;
    if (base) return base;
    const auto [bytes, inFrame] = schedule_.locals[&local - kernel_.locals.data()];
    if (inFrame) return base = emitter.allocateInFrame(bytes.value());
    return base = local.over ? allocate(*kernel_.localFor(local.over), emitter, layouts, scratch)
                             : scratch.take(bytes);
  }

  static void runNest(const Nest& nest, const NestSchedule& schedule, Body& body,
                      const Scratch& scratch) {
    if (const auto* product = std::get_if<ProductSchedule>(&schedule.body))
      return emitProduct(nest, *product, body, scratch);
    if (const auto* quantized = std::get_if<QuantizedSchedule>(&schedule.body))
      return emitBlockProduct(nest, schedule.box, *quantized, body, scratch);
    if (std::holds_alternative<SortSchedule>(schedule.body))
      return emitSort(nest, schedule.box, body, scratch);

    const auto& plain = std::get<PlainSchedule>(schedule.body);
    const Values targets = llvm::map_to_vector<4>(
        nest.outputs, [&](const Output& output) { return body.layouts.lookup(output.array).base; });
    if (!plain.forShortRows) return emitLoops(plain.loops, targets, body);
    Emitter& emitter = body.emitter;
    const Dim excess = nest.extents.back() - longestRowSum;
    emitter.when(emitter.isNonNegative(excess - 1), [&] { emitLoops(plain.loops, targets, body); });
    emitter.when(emitter.isNonNegative(-excess),
                 [&] { emitLoops(*plain.forShortRows, targets, body); });
  }

  const Kernel& kernel_;
  const KernelSchedule& schedule_;
  Caller& caller_;
  Unit& unit_;
};

/// Where the host can load the scalar at `address`.
mlir::Value fetch(Caller& caller, mlir::Value address, Dim bytes) {
  if (!caller.onGpu) return address;
  const mlir::Value word = caller.parameters(1);
  caller.callService(offsetof(abi::Services, read), {word, address, caller.emitter.index(bytes)});
  return word;
}

} // namespace

mlir::Value Caller::field(size_t offset) const {
  return emitter.loadPointer(emitter.argument(0), offset / sizeof(int64_t));
}

mlir::Value Caller::callService(size_t offset, mlir::ValueRange arguments,
                                mlir::Type result) const {
  Values operands{emitter.argument(0)};
  llvm::append_range(operands, arguments);
  if (const LLVM::LLVMFuncOp own = emitter.unit.services.lookup(offset))
    return LLVM::CallOp::create(emitter.builder, own, operands).getResult();
  operands.insert(operands.begin(), emitter.loadPointer(field(offsetof(abi::Call, services)),
                                                        offset / sizeof(int64_t)));
  const auto type = LLVM::LLVMFunctionType::get(
      result ? result : emitter.builder.getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(mlir::ValueRange(operands).drop_front().getTypes()));
  auto call = LLVM::CallOp::create(emitter.builder, type, operands);
  return result ? call.getResult() : nullptr;
}

mlir::Value Caller::parameters(size_t words) {
  auto& [block, capacity] = parameterBlock;
  if (!block || words > capacity) {
    capacity = std::max(words, 2 * capacity);
    block = emitter.allocateInFrame(static_cast<int64_t>(capacity * sizeof(int64_t)));
  }
  return block;
}

void Caller::copy(mlir::Value to, mlir::Value from, Dim bytes) const {
  if (!onGpu) return emitter.copy(to, from, bytes);
  if (bytes != 0 && to != from)
    callService(offsetof(abi::Services, copy), {to, from, emitter.index(bytes)});
}

void Caller::clear(mlir::Value to, Dim bytes) const {
  if (!onGpu) return emitter.clear(to, bytes);
  if (bytes != 0) callService(offsetof(abi::Services, clear), {to, emitter.index(bytes)});
}

mlir::Value Caller::read(mlir::Value address, DType dtype) {
  return emitter.load(fetch(*this, address, itemsize(dtype)), 0, dtype);
}

mlir::Value Caller::readPointer(mlir::Value address) {
  return emitter.loadPointer(fetch(*this, address, sizeof(int64_t)), 0);
}

void Caller::write(mlir::Value address, mlir::Value value, int64_t bytes) {
  const mlir::Value word = onGpu ? parameters(1) : address;
  LLVM::StoreOp::create(emitter.builder, value, word, bytes);
  if (onGpu) callService(offsetof(abi::Services, write), {address, word, emitter.integer(bytes)});
}

void launch(const Kernel& kernel, const KernelSchedule& schedule, Caller& caller) {
  caller.emitter.isolated([&] { Launcher(kernel, schedule, caller).run(); });
}

} // namespace top::codegen::cpu

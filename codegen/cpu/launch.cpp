#include "cpu/launch.h"

#include "cpu/block_product.h"
#include "cpu/matmul.h"
#include "cpu/sort.h"
#include "cpu/tiling.h"

#include <cstddef>

namespace top::codegen::cpu {
namespace {

namespace LLVM = mlir::LLVM;

/// Up to this much work a kernel is part of the entry function, where its arrays can be registers.
constexpr double inlineWork = 2000;

class Launcher {
public:
  Launcher(const Kernel& kernel, Caller& caller)
      : kernel_(kernel), caller_(caller), unit_(caller.emitter.unit),
        tiling_(chooseTiling(kernel, unit_)) {
    for (const Nest& nest : kernel.nests) {
      for (const Node* node : nest.nodes(unit_.pool))
        if (node->isLoad()) arrays_.insert(node->array);
      for (const Output& output : nest.outputs)
        if (output.kind != Output::Kind::temporary) arrays_.insert(output.array);
    }
    for (const Kernel::Local& local : kernel.locals) arrays_.remove(local.array);
  }

  void run() {
    Emitter& host = caller_.emitter;
    const bool parallel = tiling_.tasks != 1;
    Values addresses = llvm::map_to_vector<4>(arrays_, caller_.addressOf);
    const llvm::SmallVector<mlir::Value> partials =
        parallel ? placePartials() : llvm::SmallVector<mlir::Value>();
    for (auto [output, partial] : llvm::zip(tiling_.split, partials))
      addresses[llvm::find(arrays_, output->array) - arrays_.begin()] = partial;

    const mlir::Value scratch = caller_.field(offsetof(abi::Call, scratch));
    if (!parallel && tiling_.work <= inlineWork) return runTask(host, addresses, 0, scratch);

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
        {LLVM::AddressOfOp::create(host.builder, task), closure, host.index(tiling_.tasks)});
    for (auto [output, partial] : llvm::zip(tiling_.split, partials))
      combinePartials(*output, partial);
  }

private:
  static Dim sizeOf(mlir::Value array) { return product(storageShape(array)); }

  /// Tasks keep to cache lines of their own.
  static Dim partialStride(const Output& output) {
    const auto line = static_cast<int64_t>(abi::alignment / itemsize(output.value->dtype));
    return roundUp(sizeOf(output.array), line);
  }

  llvm::SmallVector<mlir::Value> placePartials() {
    llvm::SmallVector<mlir::Value> partials;
    Dim bytes;
    for (const Output* output : tiling_.split) {
      const mlir::Value arena = caller_.field(offsetof(abi::Call, arena));
      partials.push_back(caller_.emitter.address(arena, caller_.needs.sharedOffset + bytes));
      bytes += tiling_.tasks * partialStride(*output) * itemsize(output->value->dtype);
    }
    caller_.needs.sharedBytes = Dim::max(caller_.needs.sharedBytes, bytes);
    return partials;
  }

  // In the order of the tasks, whichever thread ran them.
  void combinePartials(const Output& output, mlir::Value partials) {
    const Index shape = storageShape(output.array);
    Loops loops;
    const Dim task = loops.add(tiling_.tasks, std::min(estimate(tiling_.tasks), 32.0));
    const Dim element = loops.add(product(shape), estimate(product(shape)));
    loops.variables = {task * partialStride(output) + element};
    loops.statements = {{.base = caller_.addressOf(output.array),
                         .offset = element,
                         .value = unit_.pool.load(output.array, {loopSymbol(0)}),
                         .combiner = output.combiner}};
    const Layouts layouts{{output.array, {.base = partials, .strides = {1}}}};
    const Forwarded none;
    Body body(caller_.emitter, layouts, none);
    emitLoops(loops, body);
  }

  LLVM::LLVMFuncOp outline() {
    const mlir::Type pointer = caller_.emitter.pointerType();
    Emitter emitter(unit_, fmt::format("kernel{}", unit_.functions.size()),
                    {pointer, caller_.emitter.builder.getI64Type(), pointer});
    const mlir::Value closure = emitter.argument(0);
    Values addresses;
    for (size_t word = 0; word < arrays_.size(); ++word)
      addresses.push_back(emitter.loadPointer(closure, word));
    for (auto [number, symbol] : llvm::enumerate(caller_.symbols))
      emitter.bindSize(symbol, emitter.load(closure, arrays_.size() + number, i64));
    const Dim task = tiling_.tasks == 1
                         ? Dim(0)
                         : emitter.name(emitter.argument(1), Range{0, tiling_.tasks - 1});
    runTask(emitter, addresses, task, emitter.argument(2));
    return emitter.finish();
  }

  void runTask(Emitter& emitter, mlir::ValueRange addresses, Dim task, mlir::Value scratchBase) {
    Scratch scratch(emitter, scratchBase, caller_.needs.scratchBytes);
    Layouts layouts;
    for (auto [array, address] : llvm::zip_equal(arrays_, addresses))
      layouts[array] = Layout::dense(address, array);
    for (const Output* output : tiling_.split) {
      Layout& layout = layouts[output->array];
      layout.base =
          emitter.address(layout.base, task * partialStride(*output), output->value->dtype);
      fillWithIdentity(emitter, *output, layout.base);
    }
    const Grid& grid = tiling_.grid;
    const auto placeLocal = [&](const auto& self, const Kernel::Local& local) -> Layout {
      if (const auto found = layouts.find(local.array); found != layouts.end())
        return found->second;
      Index shape = storageShape(local.array);
      for (auto [axis, size] : llvm::zip(local.axes, grid.sizes)) shape[axis] = size;
      const Dim bytes = product(shape) * itemsize(storageDtype(local.array));
      Layout layout{.strides = stridesOf(shape)};
      if (fitsFrame(bytes))
        layout.base = emitter.allocateInFrame(bytes.value());
      else if (local.over)
        layout.base = self(self, *kernel_.localFor(local.over)).base;
      else
        layout.base = scratch.take(bytes);
      return layouts[local.array] = layout;
    };
    for (const Kernel::Local& local : kernel_.locals) placeLocal(placeLocal, local);

    const Dim tiles = grid.tileCount(), first = task * tiles / tiling_.tasks;
    const Dim count = tiles % tiling_.tasks == 0 ? tiles / tiling_.tasks
                                                 : (task + 1) * tiles / tiling_.tasks - first;
    emitter.loop(count, [&](Dim step) {
      const Box shared = grid.box(emitter, first + step);
      for (const Kernel::Local& local : kernel_.locals) {
        Layout& layout = layouts[local.array];
        layout.origin = 0;
        for (auto [axis, begin] : llvm::zip(local.axes, shared.begins))
          layout.origin -= begin * layout.strides[axis];
      }
      for (const Nest& nest : kernel_.nests) {
        Body body(emitter, layouts, nest.forwarded);
        runNest(nest, shared.extended(nest.extents), body, scratch);
      }
    });
  }

  void fillWithIdentity(Emitter& emitter, const Output& output, mlir::Value base) {
    Loops loops;
    const Dim element = loops.add(sizeOf(output.array), estimate(sizeOf(output.array)));
    loops.statements = {{base, element, unit_.pool.identity(output.combiner, output.value->dtype)}};
    const Layouts layouts;
    const Forwarded none;
    Body body(emitter, layouts, none);
    emitLoops(loops, body);
  }

  void runNest(const Nest& nest, const Box& box, Body& body, const Scratch& scratch) {
    if (nest.contraction() != nullptr)
      return emitContraction(nest, box, llvm::is_contained(tiling_.split, nest.outputs.data()),
                             body, scratch);
    if (nest.blocks) return emitBlockProduct(nest, box, body, scratch);
    if (!nest.isPlain()) return emitSort(nest, box, body, scratch);
    Loops loops = loopsOf(nest, box, body);
    if (llvm::none_of(nest.outputs, mayBeNarrow)) return emitLoops(loops, body);

    // The call chooses the precision that a known length would have had.
    Emitter& emitter = body.emitter;
    const Dim excess = nest.extents.back() - longestRowSum;
    emitter.when(emitter.isNonNegative(excess - 1), [&] { emitLoops(loops, body); });
    for (auto [output, statement] : llvm::zip_equal(nest.outputs, loops.statements)) {
      statement.widens = mayBeNarrow(output);
      if (statement.widens) statement.value = output.value->operands[0];
    }
    emitter.when(emitter.isNonNegative(-excess), [&] { emitLoops(loops, body); });
  }

  static bool mayBeNarrow(const Output& output) {
    return output.mayBeShort && output.value->kind == Node::Kind::convert &&
           output.value->operands[0]->dtype == f32;
  }

  /// A small number that the nest divides its last loop's variable by, as upsampling does, or 1.
  [[nodiscard]] int64_t periodOf(const Nest& nest) const {
    for (const Node* node : nest.nodes(unit_.pool))
      for (const Dim subscript : node->index)
        for (const Dim::Term& term : subscript.terms())
          if (const Dim::Factor& factor = term.factors.back();
              factor.kind == Dim::Factor::Kind::floordiv && factor.rhs.is_static() &&
              factor.rhs <= mostPeriod && factor.lhs == loopSymbol(nest.extents.size() - 1))
            return factor.rhs.value();
    return 1;
  }

  [[nodiscard]] Loops loopsOf(const Nest& nest, const Box& box, const Body& body) const {
    Loops loops;
    for (auto [loop, begin] : llvm::enumerate(box.begins)) {
      const Dim count = box.counts[loop];
      const bool inOrder = contains(nest.sequential, loop);
      // Two loops have no division between them and their vectors.
      const bool mayDivide = loop + 1 == box.begins.size() && !count.is_static() && !inOrder;
      if (const int64_t period = mayDivide ? periodOf(nest) : 1;
          period > 1 && count % period == 0) {
        const auto steps = static_cast<double>(period);
        const Dim outer = loops.add(count / period, box.trips[loop] / steps);
        loops.variables.push_back(begin + period * outer + loops.add(period, steps));
      } else {
        loops.variables.push_back(begin + loops.add(count, box.trips[loop], inOrder));
      }
    }
    for (const Output& output : nest.outputs) {
      Statement& statement = loops.statements.emplace_back(
          Statement{.value = output.value,
                    .guard = output.guard,
                    .combiner = output.combiner,
                    .continues = llvm::is_contained(tiling_.split, &output),
                    .mayFuse = output.mayFuse});
      if (output.kind == Output::Kind::temporary) continue;
      const Layout& layout = body.layouts.at(output.array);
      statement.base = layout.base;
      statement.offset = layout.offsetOf(output.index);
    }
    return loops;
  }

  const Kernel& kernel_;
  Caller& caller_;
  Unit& unit_;
  Tiling tiling_;
  /// Those in the caller's memory.
  llvm::SmallSetVector<mlir::Value, 8> arrays_;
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
  Values operands{
      emitter.loadPointer(field(offsetof(abi::Call, services)), offset / sizeof(int64_t)),
      emitter.argument(0)};
  llvm::append_range(operands, arguments);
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

void launch(const Kernel& kernel, Caller& caller) {
  if (!kernel.nests.empty()) caller.emitter.isolated([&] { Launcher(kernel, caller).run(); });
}

} // namespace top::codegen::cpu

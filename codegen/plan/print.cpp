#include "plan/print.h"

#include "plan/resident.h"

#include <top/format.h>
#include <top/ir/diagnostics.h>
#include <top/runtime/reports.h>

#include <llvm/Support/SaveAndRestore.h>

#include <bit>

namespace top::codegen {
namespace {

class Printer {
public:
  Printer(const NodePool& pool, const Decisions& decisions)
      : pool_(pool), memory_(decisions.memory), schedule_(decisions.schedule) {
    if (memory_ != nullptr) line(fmt::format("arena of {} bytes", memory_->arenaBytes));
  }

  void print(const BlockPlan& plan) {
    for (const mlir::Value argument : plan.block->getArguments())
      line(fmt::format("argument {}", declare(argument)));
    llvm::ArrayRef<Step> rest = plan.steps;
    for (const size_t count : plan.parts) {
      nested("function", [&] {
        for (const Step& step : rest.take_front(count)) print(step);
      });
      rest = rest.drop_front(count);
    }
    for (const Step& step : rest) print(step);
    if (memory_ != nullptr) print(memory_->atEnd.lookup(&plan));
    line(fmt::format("yield {}", names(plan.block->getTerminator()->getOperands())));
  }

  std::string text;

private:
  void line(std::string_view words) { text += fmt::format("{:{}}{}\n", "", 2 * indent_, words); }

  void nested(const std::string& head, llvm::function_ref<void()> body) {
    line(head + " {");
    ++indent_;
    body();
    --indent_;
    line("}");
  }

  std::string name(mlir::Value array) {
    return fmt::format("a{}", arrays_.try_emplace(array, arrays_.size()).first->second);
  }
  std::string names(mlir::ValueRange arrays) {
    return llvm::join(llvm::map_to_vector(arrays, [&](mlir::Value a) { return name(a); }), ", ");
  }
  std::string declare(mlir::Value value) {
    const auto type = llvm::dyn_cast<ir::ArrayType>(value.getType());
    std::string text = name(value) + ": " + (type ? to_string(type.getSpec()) : "stack");
    if (memory_ != nullptr && memory_->arrays.contains(value))
      text += " in " + name(memory_->slotOf(value));
    return text;
  }

  std::string name(Slot* slot) {
    slot = slot->root();
    const auto numbered = [&](std::string_view kind) {
      return fmt::format("{} {}", kind, slots_.try_emplace(slot, slots_.size()).first->second);
    };
    switch (slot->kind) {
    case Slot::Kind::argument: return fmt::format("argument {}", slot->position);
    case Slot::Kind::result: return fmt::format("result {}", slot->position);
    case Slot::Kind::constant: return "constants";
    case Slot::Kind::arena: return fmt::format("arena[{}]", slot->offset);
    case Slot::Kind::frame: return numbered("frame");
    case Slot::Kind::bound: break;
    }
    return numbered("pointer");
  }

  void print(llvm::ArrayRef<Copy> copies) {
    for (const Copy& copy : copies) {
      const std::string from = name(copy.from);
      line(fmt::format("copy {} to {}", from, name(copy.to)));
    }
  }

  std::string describe(const Carry& carry) {
    const std::string home = name(carry.home);
    switch (carry.mode) {
    case Carry::Mode::inPlace: return "stays in " + home;
    case Carry::Mode::copied: return fmt::format("is copied from {} to {}", name(carry.next), home);
    case Carry::Mode::swapped: return fmt::format("swaps {} and {}", home, name(carry.spare));
    case Carry::Mode::passed: break;
    }
    return fmt::format("starts in {}, then takes the memory of carry {}", home, carry.source);
  }

  void print(const Step& step) {
    const StepMemory memory = memory_ != nullptr ? memory_->steps.at(&step) : StepMemory();
    print(memory.before);
    const std::string results = llvm::join(
        llvm::map_to_vector(step.writes, [&](mlir::Value array) { return declare(array); }), ", ");
    if (step.kind == Step::Kind::kernel || step.kind == Step::Kind::update) {
      const char* kind = step.kind == Step::Kind::update ? "update" : "kernel";
      return nested(fmt::format("{} = {} tiling {}", results, kind, step.kernel.tiledLoops),
                    [&] { print(step.kernel); });
    }
    line(fmt::format("{} = {}({})", results, step.op->getName().stripDialect().str(),
                     names(step.op->getOperands())));
    for (auto [number, carry] : llvm::enumerate(memory.carries))
      line(fmt::format("carry {} {}", number, describe(carry)));
    for (const BlockPlan& region : step.regions) nested("region", [&] { print(region); });
  }

  void print(const Kernel& kernel) {
    Remarks remarks = schedule_ && !kernel.isEmpty() ? schedule_(kernel) : Remarks();
    remarks.onLocals.resize(kernel.locals.size());
    remarks.onNests.resize(kernel.nests.size());
    for (const std::string& remark : remarks.onKernel) line(remark);
    if (kernel.loop) {
      // Its arrays have no slots, and its kernels no launches.
      const llvm::SaveAndRestore<const MemoryPlan*> withoutSlots(memory_, nullptr);
      const llvm::SaveAndRestore withoutLaunches(schedule_, {});
      print(kernel.loop->step);
    }
    for (auto [local, place] : llvm::zip_equal(kernel.locals, remarks.onLocals)) {
      const std::string declaration = declare(local.array);
      line(fmt::format("local {}{}{}{}", declaration, local.over ? " over " + name(local.over) : "",
                       place.empty() ? "" : ", ", place));
    }
    for (auto [nest, lines] : llvm::zip_equal(kernel.nests, remarks.onNests)) print(nest, lines);
  }

  void print(const Nest& nest, llvm::ArrayRef<std::string> remarks) {
    const char* kind = "for";
    if (!nest.isPlain()) kind = nest.contraction() != nullptr ? "contract" : "sort";
    if (nest.blocks) kind = "blocks";
    nested(fmt::format("{} {}", kind, to_string(nest.extents)), [&] {
      for (const std::string& remark : remarks) line(remark);
      nest_ = &nest;
      nodes_.clear();
      for (const Node* node : nest.nodes(pool_)) {
        const std::string value = expression(*node);
        nodes_.try_emplace(node, nodes_.size());
        line(fmt::format("{} = {}", name(node), value));
      }
      for (const Output& output : nest.outputs) {
        if (output.kind == Output::Kind::temporary) continue;
        const std::string combiner =
            output.kind == Output::Kind::reduce ? stringifyCombiner(output.combiner).str() : "";
        line(fmt::format("{}{} {}= {}{}", name(output.array), subscripts(output.index), combiner,
                         name(output.value), guarded(output.guard)));
      }
    });
  }

  std::string name(const Node* node) {
    while (const Node* source = nest_->forwarded.lookup(node)) node = source;
    return fmt::format("v{}", nodes_.lookup(node));
  }
  std::string guarded(const Node* guard) { return guard != nullptr ? " if " + name(guard) : ""; }

  std::string subscripts(const Index& index) {
    Shape named;
    for (const Dim subscript : index)
      named.push_back(subscript.substitute([&](Dim symbol) {
        const Node* node = pool_.nodeFor(symbol);
        return node != nullptr ? Dim::symbol(name(node)) : symbol;
      }));
    return to_string(named);
  }

  static std::string literal(const Node& node) {
    if (node.dtype == f64) return fmt::to_string(std::bit_cast<double>(node.bits));
    if (node.dtype == f32)
      return fmt::to_string(std::bit_cast<float>(static_cast<uint32_t>(node.bits)));
    return fmt::format("{:#x}", node.bits);
  }

  std::string expression(const Node& node) {
    const std::string operands = llvm::join(
        llvm::map_to_vector(node.operands, [&](const Node* operand) { return name(operand); }),
        ", ");
    switch (node.kind) {
    case Node::Kind::constant: return fmt::format("{} {}", node.dtype, literal(node));
    case Node::Kind::index: return fmt::format("{} {}", node.dtype, subscripts(node.index));
    case Node::Kind::nonNegative: return subscripts(node.index) + " >= 0";
    case Node::Kind::load:
    case Node::Kind::reload:
      return name(node.array) + subscripts(node.index) + guarded(node.guard());
    case Node::Kind::elementwise:
      return fmt::format("{} {}", ir::infoOf(node.op).opName.split('.').second.str(), operands);
    case Node::Kind::multiplyAdd: return "fma " + operands;
    case Node::Kind::byteDot: return "byte_dot " + operands;
    case Node::Kind::convert: return fmt::format("convert {} to {}", operands, node.dtype);
    case Node::Kind::bitcast: return fmt::format("bitcast {} to {}", operands, node.dtype);
    case Node::Kind::reducePrecision: return "reduce_precision " + operands;
    }
    return {};
  }

  const NodePool& pool_;
  const MemoryPlan* memory_;
  std::function<Remarks(const Kernel&)> schedule_;
  int indent_ = 1;
  const Nest* nest_ = nullptr;
  llvm::DenseMap<mlir::Value, size_t> arrays_;
  llvm::DenseMap<const Node*, size_t> nodes_;
  llvm::DenseMap<const Slot*, size_t> slots_;
};

} // namespace

mlir::Location locationOf(const Kernel& kernel) {
  return kernel.loop ? kernel.loop->step.op->getLoc()
                     : kernel.nests.back().outputs.front().array.getLoc();
}

std::string describe(const Kernel& kernel) {
  const auto placed = [](const std::string& text, mlir::Location location) {
    const SourceLocation where = ir::sourceOf(location);
    return where.known()
               ? fmt::format("{} at {}:{}", text, reports::without_folders(where.file), where.line)
               : text;
  };
  if (kernel.loop)
    return placed(kernel.loop->step.op->getName().stripDialect().str(), locationOf(kernel));
  constexpr size_t mostNames = 6;
  llvm::SmallSetVector<llvm::StringRef, 8> names;
  const Nest* largest = &kernel.nests.front();
  for (const Nest& nest : kernel.nests) {
    if (estimate(product(nest.extents)) > estimate(product(largest->extents))) largest = &nest;
    for (const Output& output : nest.outputs)
      names.insert(output.array.getDefiningOp()->getName().stripDialect());
  }
  std::string text = llvm::join(names.getArrayRef().take_front(mostNames), "+");
  if (names.size() > mostNames) text += "+...";
  return placed(text + " " + to_string(largest->extents), largest->outputs.front().array.getLoc());
}

std::string printPlan(const BlockPlan& plan, const NodePool& pool, const Decisions& decisions) {
  Printer printer(pool, decisions);
  printer.print(plan);
  return std::move(printer.text);
}

} // namespace top::codegen

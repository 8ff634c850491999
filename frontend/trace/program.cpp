#include "trace/program.h"

#include <top/ir/diagnostics.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/transforms/partition.h>

#include <llvm/Support/MemoryBufferRef.h>
#include <mlir/Bytecode/BytecodeReader.h>
#include <mlir/Bytecode/BytecodeWriter.h>
#include <mlir/IR/AsmState.h>

#include <unordered_map>

namespace top::detail {
namespace {

/// The values of a program's symbols, in terms of its caller's.
class Symbols {
public:
  Symbols(const Signature& signature, std::span<const Array> arguments) {
    std::vector<std::pair<Dim, Dim>> equations;
    for (auto [parameter, argument] : llvm::zip_equal(signature.arguments, arguments)) {
      for (auto [expected, given] : llvm::zip(parameter.spec.shape, argument.shape())) {
        if (!expected.is_static()) equations.emplace_back(expected, given);
      }
    }
    if (llvm::all_of(equations, [](auto sides) { return sides.first == sides.second; })) return;
    for (auto [expected, given] : equations) {
      if (expected.name()) values_.try_emplace(expected, given);
    }
    for (bool progress = true; progress;) {
      progress = false;
      for (auto [expected, given] : equations) progress |= solve(expected, given);
    }
  }

  /// Gives the program's own sizes from data names that are new in the current trace.
  void rename_defined(mlir::ModuleOp module, const Signature& signature) {
    const ir::DataSizes defined(module.getOperation());
    for (const Dim symbol : defined.symbols()) {
      const auto has_it = [&](Dim size) { return llvm::is_contained(size.symbols(), symbol); };
      if (llvm::none_of(signature.arguments, [&](const Parameter& parameter) {
            return llvm::any_of(parameter.spec.shape, has_it);
          }))
        values_[symbol] = Scope::new_data_size();
    }
  }

  [[nodiscard]] bool change_anything() const {
    return llvm::any_of(values_, [](const auto& item) { return item.first != item.second; });
  }
  [[nodiscard]] std::vector<std::pair<Dim, Dim>> values() const {
    return {values_.begin(), values_.end()};
  }
  [[nodiscard]] Dim operator()(Dim size) const {
    if (size.is_static()) return size;
    return size.substitute([&](Dim symbol) {
      const auto found = values_.find(symbol);
      return found == values_.end() ? symbol : found->second;
    });
  }
  [[nodiscard]] Shape operator()(ir::ShapeRef sizes) const {
    Shape shape;
    for (const Dim size : sizes) shape.push_back((*this)(size));
    return shape;
  }

private:
  /// Solves for a lone unknown as if `expected` were linear in it. The caller checks the outcome.
  bool solve(Dim expected, Dim given) {
    std::vector<Dim> unknowns = expected.symbols();
    std::erase_if(unknowns, [&](Dim symbol) { return values_.contains(symbol); });
    if (unknowns.size() != 1) return false;
    const auto at = [&](Dim guess) {
      return expected.substitute(
          [&](Dim symbol) { return symbol == unknowns[0] ? guess : values_.at(symbol); });
    };
    const Dim offset = at(0), slope = at(1) - offset;
    if (slope == 0 || at(2) != offset + 2 * slope) return false;
    const Dim solution = (given - offset) / slope;
    values_[unknowns[0]] = solution < 0 ? 0 : solution;
    return true;
  }

  std::unordered_map<Dim, Dim> values_;
};

} // namespace

Program::Program(Closure& closure, Device device)
    : Program(closure, ir::signatureOf(closure.function), device) {}

Program::Program(Closure& closure, Signature signature, Device device)
    : signature_(std::move(signature)), check_nans_(closure.check_nans), device_(device) {
  for (const Array& array : closure.captured) {
    if (closure.owns(array)) constants_.insert(Access::buffer(array).data());
    captured_.push_back(array);
  }
  signature_.arguments.resize(closure.parameter_count());
  llvm::raw_string_ostream out(bytecode_);
  ir::throwOnFailure(closure.workspace->context(), ErrorKind::internal,
                     [&] { return mlir::writeBytecodeToFile(*closure.module, out); });
}

Closure Program::open() const {
  Closure closure{Workspace::get(), {}, {}, captured_, check_nans_, constants_};
  mlir::MLIRContext* context = closure.workspace->context();
  closure.workspace->charge(bytecode_.size());
  mlir::Block block;
  ir::throwOnFailure(context, ErrorKind::internal, [&] {
    return mlir::readBytecodeFile(llvm::MemoryBufferRef(bytecode_, "program"), &block,
                                  mlir::ParserConfig(context, /*verifyAfterParse=*/false));
  });
  auto module = llvm::cast<mlir::ModuleOp>(block.front());
  module->remove();
  closure.module = module;
  closure.function = ir::findFunction(module, "main");
  return closure;
}

Arrays Program::splice(std::span<const Array> arguments, bool same_sizes) const {
  Symbols symbols(signature_, arguments);
  for (auto [index, parameter, argument] : llvm::enumerate(signature_.arguments, arguments)) {
    const Spec& given = argument.spec();
    const Spec expected{parameter.spec.dtype, symbols(parameter.spec.shape)};
    if (given == expected) continue;
    ErrorKind kind = ErrorKind::shape_mismatch;
    if (given.rank() != expected.rank()) kind = ErrorKind::rank_mismatch;
    if (given.dtype != expected.dtype) kind = ErrorKind::dtype_mismatch;
    fail(kind, "{} must be {}{}, but is {}", describe_argument(signature_, index), parameter.spec,
         expected == parameter.spec ? "" : fmt::format(", here {}", expected), given);
  }
  Closure closure = open();
  if (!same_sizes) symbols.rename_defined(*closure.module, signature_);
  if (symbols.change_anything()) {
    ir::checkAssumptions(*closure.module, symbols.values());
    ir::substituteSizes(*closure.module, [&](Dim symbol) { return symbols(symbol); });
    // Sizes that only might have fitted, such as a slice's, can now be checked.
    ir::verifyProgram(*closure.module);
  }
  return inline_closure(std::move(closure), arguments);
}

const Program::Compiled& Program::compiled_for(std::span<const Buffer> arguments) const {
  const bool usual = llvm::none_of(arguments, [](const Buffer& each) { return each.memory(); });
  if (const Compiled* known = usual ? usual_.load(std::memory_order_acquire) : nullptr)
    return *known;
  Places places;
  for (const Buffer& argument : arguments) places.push_back(place_if_any(argument));
  const Shardings shardings = shardings_of(arguments);
  const std::scoped_lock lock(compiling_);
  for (const Compiled& known : compiled_) {
    if (known.given == places && known.shardings == shardings) return known;
  }

  Closure closure = open();
  closure.finish();
  Places all = places;
  std::vector<Buffer> captured;
  for (const Array& array : captured_) captured.push_back(Access::buffer(array));
  for (const Array& array : captured_)
    all.push_back(closure.owns(array) ? std::nullopt : place_if_any(Access::buffer(array)));
  Executable executable(
      std::move(closure), all,
      shardings_of(llvm::to_vector_of<Buffer>(llvm::concat<const Buffer>(arguments, captured))),
      device_);
  // Constants go to the device once.
  for (Buffer& buffer : captured) buffer = executable.placed(buffer);
  const Compiled& made = compiled_.emplace_back(
      Compiled{places, shardings, std::move(executable), std::move(captured)});
  if (usual) usual_.store(&made, std::memory_order_release);
  return made;
}

std::vector<Buffer> Program::run(llvm::SmallVectorImpl<Buffer>& arguments, bool interpret) const {
  if (interpret) {
    const std::size_t given = arguments.size();
    for (const Array& array : captured_) arguments.push_back(Access::buffer(array));
    Closure closure = open();
    closure.finish();
    // The interpreter knows only whole arrays in main memory.
    if (device_ == Device() && !has_moves(*closure.module) &&
        !transforms::hasShardings(closure.function) &&
        llvm::none_of(arguments, [](const Buffer& each) { return each.memory(); }))
      return ir::interpret(closure.function, arguments);
    arguments.truncate(given);
  }
  const Compiled& compiled = compiled_for(arguments);
  arguments.append(compiled.captured.begin(), compiled.captured.end());
  return compiled.executable(arguments);
}

} // namespace top::detail

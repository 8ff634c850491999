#include "program.h"

#include <top/ir/diagnostics.h>
#include <top/ir/interpreter.h>
#include <top/ir/placement.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/transforms/transforms.h>

#include <mlir/IR/SymbolTable.h>

namespace top::tool {
namespace {

using mlir::func::FuncOp;

/// `batch`, or `batch2` and so on if the function has such a symbol already.
Dim newBatchSymbol(FuncOp function) {
  std::vector<Dim> taken;
  for (const Parameter& argument : ir::signatureOf(function).arguments)
    for (const Dim size : argument.spec.shape) llvm::append_range(taken, size.symbols());
  Dim symbol = Dim::symbol("batch");
  for (int suffix = 2; llvm::is_contained(taken, symbol); ++suffix)
    symbol = Dim::symbol(fmt::format("batch{}", suffix));
  return symbol;
}

void checkArgument(FuncOp function, unsigned argument) {
  if (argument >= function.getNumArguments())
    ir::fail(function.getLoc(), ErrorKind::invalid_argument,
             "there is no argument {}: @{} has {}, numbered from 0", argument,
             function.getName().str(), function.getNumArguments());
}

void apply(const Transformation& transformation, FuncOp function,
           const transforms::DiffOptions& options) {
  const std::vector<unsigned>& arguments = transformation.arguments;
  const unsigned count = function.getNumArguments();
  for (const unsigned argument : arguments) checkArgument(function, argument);
  switch (transformation.kind) {
  case Transformation::Kind::grad: transforms::valueAndGrad(function, arguments, options); break;
  case Transformation::Kind::jvp: transforms::jvp(function, arguments, options); break;
  case Transformation::Kind::vjp: transforms::valueAndVjp(function, arguments, options); break;
  case Transformation::Kind::bind: break; // It applies to the whole module.
  case Transformation::Kind::vmap:
    std::vector<transforms::BatchAxis> in(count), out(function.getNumResults(), 0);
    for (const unsigned argument : arguments) in[argument] = 0;
    transforms::vmap(function, transformation.batchSize.value_or(newBatchSymbol(function)), in,
                     out);
    break;
  }
}

/// Gives the function's callers a private copy, so that it can change its signature.
void detachFromCallers(FuncOp function, mlir::ModuleOp module) {
  if (function.symbolKnownUseEmpty(module)) return;
  FuncOp copy = function.clone();
  copy.setPrivate();
  const mlir::StringAttr name = mlir::SymbolTable(module).insert(copy);
  std::ignore = function.replaceAllSymbolUses(name, module);
}

} // namespace

Program::Program(const FileContents& file, ProgramOptions options)
    : options_(std::move(options)), fileName_(file.name) {
  if (is_image(file.bytes)) {
    compiled_.emplace(read_images(file));
  } else {
    context_ = ir::makeContext();
    text_ = ir::readProgram(context_.get(), file, {.asWritten = options_.asWritten});
  }
  if (!options_.arch.empty()) text("--arch");
  if (!options_.target.empty()) text("--target");
  if (!options_.entry.empty() ||
      llvm::any_of(options_.transformations, [](const Transformation& each) {
        return each.kind != Transformation::Kind::bind;
      }))
    keepOnlyEntry();
  transform();
}

void Program::transform() {
  transforms::DiffOptions diff{.strongZeros = options_.strongZeros};
  if (!options_.checkpoint.empty()) transforms::parseCheckpointing(options_.checkpoint, diff);
  for (const Transformation& transformation : options_.transformations) {
    if (transformation.kind == Transformation::Kind::bind) {
      ir::specialize(text("--bind"), transformation.values);
      continue;
    }
    const mlir::ModuleOp module = text("a transformation");
    const FuncOp function = ir::findFunction(module, entryName());
    detachFromCallers(function, module);
    apply(transformation, function, diff);
  }
  for (const unsigned argument : options_.donated) {
    FuncOp function = ir::findFunction(text("--donate"), entryName());
    checkArgument(function, argument);
    function.setArgAttr(argument, ir::donateAttribute, mlir::UnitAttr::get(context_.get()));
  }
  if (options_.checkNans) {
    mlir::ModuleOp module = text("--check-nans");
    for (FuncOp function : llvm::to_vector(module.getOps<FuncOp>()))
      if (function.isPublic()) transforms::checkNans(function);
  }
}

mlir::ModuleOp Program::text(std::string_view needs) const {
  if (!text_)
    throw Error(ErrorKind::invalid_argument,
                fmt::format("{} needs the program's text, and this is a compiled module", needs),
                {fileName_});
  return *text_;
}

std::string Program::entryName() const { return options_.entry.empty() ? "main" : options_.entry; }

const EntryInfo& Program::entryIn(const ModuleImage& image) const {
  std::vector<std::string> names;
  for (const EntryInfo& entry : image.entries) {
    if (entry.name == entryName()) return entry;
    names.push_back("@" + entry.name);
  }
  throw Error(
      ErrorKind::invalid_argument,
      fmt::format("there is no entry point @{}, only {}", entryName(), fmt::join(names, ", ")),
      {fileName_});
}

void Program::keepOnlyEntry() {
  if (!text_) {
    entryIn(compiled_->images().front());
    return;
  }
  FuncOp entry = ir::findFunction(*text_, entryName());
  for (FuncOp function : text_->getOps<FuncOp>()) function.setPrivate();
  entry.setPublic();
}

Signature Program::signature() const {
  if (compiled_) return entryIn(compiled_->images().front()).signature;
  return ir::signatureOf(ir::findFunction(*text_, entryName()));
}

std::vector<codegen::Options> Program::targets(Device device) const {
  if (options_.target.empty() && options_.arch.empty()) return {codegen::optionsFor(device)};
  return codegen::parseTargets(options_.target, options_.arch);
}

Module Program::compile(Device device, bool profile) {
  if (!compiled_) {
    std::vector<codegen::Options> all = targets(device);
    for (codegen::Options& options : all) options.profile = profile;
    compiled_.emplace(codegen::compileAll(*text_, all));
    text_ = nullptr;
  }
  compiled_ = compiled_->on(device);
  return *compiled_;
}

Program::Function Program::load(Device device) {
  if (device.backend() == Backend::interp) {
    const FuncOp function = ir::findFunction(text("the interpreter"), entryName());
    return [=](std::span<const Buffer> arguments) { return ir::interpret(function, arguments); };
  }
  keepOnlyEntry();
  return compile(device).entry(entryName());
}

} // namespace top::tool

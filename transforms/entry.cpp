#include <top/ir/diagnostics.h>
#include <top/ir/placement.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/transforms/entry.h>
#include <top/transforms/transforms.h>

#include <mlir/IR/SymbolTable.h>

namespace top::transforms {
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

void checkArgument(FuncOp function, std::size_t argument) {
  if (argument >= function.getNumArguments())
    ir::fail(function.getLoc(), ErrorKind::invalid_argument,
             "there is no argument {}: @{} has {}, numbered from 0", argument,
             function.getName().str(), function.getNumArguments());
}

void apply(const Transformation& transformation, FuncOp function, const DiffOptions& options) {
  const std::vector<unsigned>& arguments = transformation.arguments;
  const unsigned count = function.getNumArguments();
  for (const unsigned argument : arguments) checkArgument(function, argument);
  switch (transformation.kind) {
  case Transformation::Kind::grad: valueAndGrad(function, arguments, options); break;
  case Transformation::Kind::jvp: jvp(function, arguments, options); break;
  case Transformation::Kind::vjp: valueAndVjp(function, arguments, options); break;
  case Transformation::Kind::bind: break; // It applies to the whole module.
  case Transformation::Kind::vmap:
    std::vector<BatchAxis> in(count), out(function.getNumResults(), 0);
    for (const unsigned argument : arguments) in[argument] = 0;
    vmap(function, transformation.batchSize.value_or(newBatchSymbol(function)), in, out);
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

void transformEntry(mlir::ModuleOp module, const EntryOptions& options) {
  const auto binds = [](const Transformation& each) {
    return each.kind == Transformation::Kind::bind;
  };
  if (!options.entry.empty() || !llvm::all_of(options.transformations, binds))
    keepOnlyEntry(module, options.entryName());
  DiffOptions diff{.strongZeros = options.strongZeros};
  if (!options.checkpoint.empty()) parseCheckpointing(options.checkpoint, diff);
  for (const Transformation& transformation : options.transformations) {
    if (binds(transformation)) {
      ir::specialize(module, transformation.values);
      continue;
    }
    const FuncOp function = ir::findFunction(module, options.entryName());
    detachFromCallers(function, module);
    apply(transformation, function, diff);
  }
  for (const unsigned argument : options.donated)
    donate(ir::findFunction(module, options.entryName()), argument);
  if (options.checkNans)
    for (FuncOp function : llvm::to_vector(module.getOps<FuncOp>()))
      if (function.isPublic()) checkNans(function);
}

void keepOnlyEntry(mlir::ModuleOp module, const std::string& name) {
  FuncOp entry = ir::findFunction(module, name);
  for (FuncOp function : module.getOps<FuncOp>()) function.setPrivate();
  entry.setPublic();
}

void donate(FuncOp function, std::size_t argument) {
  checkArgument(function, argument);
  function.setArgAttr(argument, ir::donateAttribute, mlir::UnitAttr::get(function.getContext()));
}

} // namespace top::transforms

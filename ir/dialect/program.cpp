#include "dialect/program_checks.h"

#include <top/ir/builder.h>
#include <top/ir/custom.h>
#include <top/ir/diagnostics.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/ir/stablehlo.h>

#include <mlir/Dialect/Func/Extensions/InlinerExtension.h>
#include <mlir/IR/Verifier.h>
#include <mlir/Parser/Parser.h>

namespace top::ir {
namespace {

Parameter parameterOf(mlir::func::FuncOp function, mlir::Type type, mlir::StringAttr name) {
  const auto array = llvm::dyn_cast<ArrayType>(type);
  if (!array)
    fail(function.getLoc(), ErrorKind::invalid_program,
         "@{} cannot be an entry point: it must take and return only arrays",
         function.getName().str());
  return {.name = name ? name.str() : "", .spec = array.getSpec()};
}

/// Text may give one element for a whole array, which nothing downstream should have to expand.
void broadcastSplats(mlir::ModuleOp module) {
  std::vector<ConstantOp> splats;
  module.walk([&](ConstantOp op) {
    if (op.getValue().isSplat() && op.getType().getRank() > 0) splats.push_back(op);
  });
  for (ConstantOp op : splats) {
    Builder builder(op.getLoc(), op);
    op.replaceAllUsesWith(
        mlir::Value(builder.constant(llvm::cast<mlir::DenseElementsAttr>(op.getValue()))));
    op.erase();
  }
}

mlir::OwningOpRef<mlir::ModuleOp> parseTop(mlir::MLIRContext* context, std::string_view text,
                                           std::string_view fileName) {
  checkText(text, fileName);
  // MLIR's lexer reads up to a terminating zero.
  const std::string source(text);
  mlir::OwningOpRef<mlir::ModuleOp> module;
  throwOnFailure(context, ErrorKind::invalid_program, [&] {
    const mlir::ParserConfig config(context, /*verifyAfterParse=*/false);
    module = mlir::parseSourceString<mlir::ModuleOp>(source, config, fileName);
    return mlir::success(static_cast<bool>(module));
  });
  verifyProgram(*module);
  checkSymbols(*module);
  broadcastSplats(*module);
  return module;
}

/// Removes a call's stored VJP, so that it is differentiated by its callee's ops. This does for
/// `top` text what `asWritten` does in the import of StableHLO.
void makeTransparent(mlir::func::CallOp call) {
  if (!isOpaqueCall(call)) return;
  for (const llvm::StringRef key : {vjpAttribute, noDerivativeAttribute, batchesAttribute})
    call->removeDiscardableAttr(key);
}

} // namespace

std::unique_ptr<mlir::MLIRContext> makeContext() {
  mlir::DialectRegistry registry;
  mlir::func::registerInlinerExtension(registry);
  auto context =
      std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
  context->loadDialect<TopDialect>();
  // Printing an op can take as long as printing the program, and errors show only their message.
  context->printOpOnDiagnostic(false);
  return context;
}

mlir::OwningOpRef<mlir::ModuleOp> parseProgram(mlir::MLIRContext* context, std::string_view text,
                                               std::string_view fileName,
                                               const ReadOptions& options) {
  mlir::OwningOpRef<mlir::ModuleOp> module = isStablehlo(text)
                                                 ? importStablehlo(context, text, fileName, options)
                                                 : parseTop(context, text, fileName);
  if (options.asWritten) module->walk(makeTransparent);
  return module;
}

mlir::OwningOpRef<mlir::ModuleOp> readProgram(mlir::MLIRContext* context, const FileContents& file,
                                              const ReadOptions& options) {
  if (isBinaryStablehlo(file.bytes)) return parseProgram(context, file.bytes, file.name, options);
  return parseProgram(context, decode_text(file), file.name, options);
}

std::string printProgram(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream out(text);
  module.print(out);
  return text;
}

void verifyProgram(mlir::ModuleOp module) {
  checkOpNames(module);
  throwOnFailure(module.getContext(), ErrorKind::invalid_program,
                 [&] { return mlir::verify(module); });
  verifyFunctions(module);
}

mlir::func::FuncOp findFunction(mlir::ModuleOp module, std::string_view name) {
  std::string others;
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (function.getName() == llvm::StringRef(name)) return function;
    if (function.isPublic()) others += (others.empty() ? "@" : ", @") + function.getName().str();
  }
  fail(module.getLoc(), ErrorKind::invalid_argument, "no function @{}; the program has {}", name,
       others.empty() ? "no public function" : others);
}

Signature signatureOf(mlir::func::FuncOp function) {
  Signature signature;
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
    signature.arguments.push_back(
        parameterOf(function, type, function.getArgAttrOfType<mlir::StringAttr>(i, nameAttribute)));
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    signature.results.push_back(parameterOf(
        function, type, function.getResultAttrOfType<mlir::StringAttr>(i, nameAttribute)));
  return signature;
}

} // namespace top::ir

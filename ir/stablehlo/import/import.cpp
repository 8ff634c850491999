// Tells the forms of StableHLO apart, and translates a module's public functions.
#include "stablehlo/exported/import.h"

#include "stablehlo/bytecode/ops.h"
#include "stablehlo/bytecode/reader.h"
#include "stablehlo/bytecode/tables.h"
#include "stablehlo/import/importer.h"
#include "stablehlo/import/stored_rules.h"
#include "stablehlo/parse/parser.h"

#include <top/ir/sizes.h>
#include <top/ir/stablehlo.h>

#include <llvm/Support/VersionTuple.h>

namespace top::ir {
namespace hlo {
namespace {

/// What the file is, if it is a form of JAX's programs that Top does not read.
std::optional<std::string_view> otherForm(std::string_view text) {
  if (text.find(bytecode::magic) != std::string_view::npos)
    return "an unknown or damaged wrapper around MLIR bytecode";
  if (text.starts_with("HloModule ")) return "XLA's HLO";
  if (text.starts_with("{ lambda ")) return "a jaxpr";
  return {};
}

Module read(mlir::MLIRContext* context, const bytecode::Source& source) {
  if (source.bytes.starts_with(bytecode::magic))
    return bytecode::read(context, source, source.bytes);
  if (const std::optional<std::string_view> form = otherForm(source.bytes))
    throw Error(ErrorKind::unsupported,
                fmt::format("this is {}, and Top reads StableHLO; save the function with {}", *form,
                            howToSave(1)),
                {.file = std::string(source.name)});
  return parse(context, source.bytes, source.name);
}

/// JAX leaves the bodies of custom calls public, though nothing is to call them from outside.
void hideBodies(Module& module) {
  const auto visit = [&](const auto& self, const Region& region) -> void {
    for (const Op& op : region.ops) {
      for (const Region& inner : op.regions) self(self, inner);
      const auto names = llvm::dyn_cast_if_present<mlir::ArrayAttr>(op.find("called_computations"));
      for (const mlir::Attribute name :
           names ? names.getValue() : llvm::ArrayRef<mlir::Attribute>())
        if (auto* body = module.find(llvm::dyn_cast<mlir::StringAttr>(name)); body != module.end())
          body->second.isPublic = false;
    }
  };
  for (const auto& [name, function] : module) visit(visit, function.body);
}

void requireOwnData(const Function& function) {
  if (const std::optional<size_t> position = function.capturedArgument)
    fail(function.location, ErrorKind::unsupported,
         "argument {} is marked jax.const: it is a {} that the function captures, and the text "
         "lacks its data. Pass that array as an argument, or save the function with {}",
         *position, function.body.argumentTypes[*position].getSpec(), howToSave(1));
}

void importModule(Module module, mlir::ModuleOp into, const ReadOptions& options) {
  hideBodies(module);
  for (auto& [name, function] : module) {
    if (!function.isPublic) continue;
    requireOwnData(function);
    if (module.isFromJax || function.isFromJax)
      function.noDerivative = mlir::StringAttr::get(into.getContext(), noRulesFromJax());
  }
  Importer(module, into, options).importPublicFunctions();
}

} // namespace
} // namespace hlo

bool isBinaryStablehlo(std::string_view bytes) {
  return bytes.starts_with(hlo::bytecode::magic) || hlo::looksExported(bytes);
}

bool isStablehlo(std::string_view text) {
  if (isBinaryStablehlo(text) || hlo::otherForm(text)) return true;
  // The first type or op outside strings and comments decides.
  for (llvm::StringRef rest = text; !rest.empty(); rest = rest.substr(1)) {
    if (rest.starts_with("!top") || rest.starts_with(" top.") || rest.starts_with("= \"top."))
      return false;
    if (rest.starts_with("tensor<") || rest.starts_with("stablehlo.")) return true;
    if (rest.starts_with("//")) rest = rest.substr(rest.find('\n'));
    if (rest.starts_with("\"")) rest = rest.substr(rest.find_first_of("\"\n", 1));
  }
  return false;
}

mlir::OwningOpRef<mlir::ModuleOp> importStablehlo(mlir::MLIRContext* context,
                                                  std::string_view bytes, std::string_view fileName,
                                                  const ReadOptions& options) {
  const hlo::bytecode::Source source{.name = fileName, .bytes = bytes};
  mlir::OwningOpRef<mlir::ModuleOp> result =
      mlir::ModuleOp::create(mlir::FileLineColLoc::get(context, fileName, 0, 0));
  if (hlo::looksExported(bytes))
    hlo::importExported(source, *result, options);
  else
    hlo::importModule(hlo::read(context, source), *result, options);
  verifyProgram(*result);
  checkSymbols(*result);
  return result;
}

std::pair<mlir::OwningOpRef<mlir::ModuleOp>, CallingConvention>
importFromJax(mlir::MLIRContext* context, std::string_view bytes) {
  const hlo::bytecode::Source source{.name = "JAX's program", .bytes = bytes};
  mlir::OwningOpRef<mlir::ModuleOp> result =
      mlir::ModuleOp::create(mlir::FileLineColLoc::get(context, source.name, 0, 0));
  hlo::Module module = hlo::bytecode::read(context, source, bytes);
  module.isFromJax = module.hasPython = true;
  hlo::hideBodies(module);
  hlo::Importer importer(module, *result, {.partition = true});
  importer.importPublicFunctions();
  verifyProgram(*result);
  mlir::func::FuncOp entry = findFunction(*result, "main");
  entry->setLoc(mlir::FileLineColLoc::get(context, module.name, 0, 0));
  const hlo::Function& main = module[entry.getNameAttr()];
  return {std::move(result), CallingConvention{module.name, main.tokens, main.body.returnedTokens,
                                               importer.argumentSpreads, importer.resultSpreads}};
}

std::array<int64_t, 3> newestStablehlo() {
  llvm::VersionTuple version;
  version.tryParse(hlo::bytecode::newestVersion);
  return {version.getMajor(), version.getMinor().value_or(0), version.getSubminor().value_or(0)};
}

} // namespace top::ir

// Translates a module's public functions.
#include "stablehlo/import/site.h"
#include "stablehlo/raise/raise.h"

#include <top/ir/program.h>
#include <top/ir/sizes.h>
#include <top/ir/stablehlo.h>

namespace top::ir {
namespace hlo {
namespace {

/// What the file is, if it is another form in which JAX gives out programs.
std::optional<std::string_view> otherForm(std::string_view text) {
  // These bytes are not UTF-8, so no text holds them.
  constexpr std::string_view bytecodeMagic = "ML\xEFR";
  if (text.starts_with(bytecodeMagic)) return "MLIR bytecode";
  if (text.find(bytecodeMagic) != std::string_view::npos) return "a wrapper around MLIR bytecode";
  if (text.starts_with("HloModule ")) return "XLA's HLO";
  if (text.starts_with("{ lambda ")) return "a jaxpr";
  return {};
}

/// Refuses, before any work is done, a program that inlining would never finish.
class InliningCheck {
public:
  explicit InliningCheck(const Module& module) : module_(module) {}

  void addEntry(const Function& function) {
    total_ += measure(function, function.location, 0).values;
    requireLimits({.values = total_}, function.location);
  }

private:
  struct Extent {
    size_t values = 0;
    int depth = 0;
  };

  static void requireLimits(Extent extent, mlir::Location location) {
    if (extent.depth > maxDepth)
      fail(location, ErrorKind::unsupported, "calls and regions nest more than {} levels deep",
           maxDepth);
    if (extent.values > maxValues)
      fail(location, ErrorKind::unsupported,
           "the program has more than {} values once its calls are inlined; use lax.scan for "
           "repeated steps",
           maxValues);
  }

  Extent measure(const Function& function, mlir::Location from, int depth) {
    const auto [entry, isNew] = extents_.try_emplace(&function);
    if (isNew) entry->second = measure(function.body, from, depth);
    if (!entry->second)
      fail(from, ErrorKind::unsupported, "@{} calls itself; write the recursion as a loop",
           function.name.str());
    return *entry->second;
  }

  Extent measure(const Region& region, mlir::Location from, int depth) {
    requireLimits({.depth = depth}, from);
    Extent extent{.values = region.argumentTypes.size() + region.returned.size()};
    for (const Op& op : region.ops) {
      const auto include = [&](Extent inner) {
        extent.values += inner.values;
        extent.depth = std::max(extent.depth, inner.depth + 1);
      };
      extent.values += std::max<size_t>(op.resultTypes.size(), 1);
      for (const Region& inner : op.regions) include(measure(inner, op.location, depth + 1));
      llvm::SmallVector<mlir::Attribute> names{op.find("callee"), op.find("decomposition")};
      if (auto more = llvm::dyn_cast_if_present<mlir::ArrayAttr>(op.find("called_computations")))
        llvm::append_range(names, more);
      for (const mlir::Attribute name : names) {
        const auto* callee = module_.find(llvm::dyn_cast_if_present<mlir::StringAttr>(name));
        if (callee != module_.end()) include(measure(callee->second, op.location, depth + 1));
      }
      requireLimits(extent, op.location);
    }
    return extent;
  }

  const Module& module_;
  /// Empty while the function is being measured.
  std::map<const Function*, std::optional<Extent>> extents_;
  size_t total_ = 0;
};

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

/// JAX's `params['layers'][0].w` as `params.layers.0.w`, the way that Top names a tree's leaves.
std::string leafPath(llvm::StringRef jaxPath) {
  if (!jaxPath.contains('[')) return jaxPath.str();
  std::string path;
  for (const char c : jaxPath) {
    if (c == '[' && !path.empty()) path += '.';
    if (!llvm::StringRef("[]'").contains(c)) path += c;
  }
  return path;
}

/// For symbolic sizes JAX wraps the function that has the names in one that has none.
llvm::SmallVector<mlir::StringAttr> labelsOf(const Module& module, const Function& function) {
  llvm::SmallVector<mlir::StringAttr> labels = function.argumentNames;
  for (const Op& op : function.body.ops) {
    const auto name = llvm::dyn_cast_if_present<mlir::StringAttr>(op.find("callee"));
    const auto* callee = module.find(name);
    if (callee == module.end() || name != "_wrapped_jax_export_main") continue;
    for (const auto [operand, label] : llvm::zip(op.operands, callee->second.argumentNames))
      if (const size_t i = operand - function.body.firstArgument; i < labels.size() && !labels[i])
        labels[i] = label;
  }
  return labels;
}

void nameArguments(mlir::func::FuncOp result, llvm::ArrayRef<mlir::StringAttr> labels) {
  llvm::SmallVector<mlir::DictionaryAttr> all;
  llvm::DenseSet<mlir::StringAttr> seen;
  mlir::Builder make(result.getContext());
  for (const mlir::StringAttr label : labels) {
    mlir::NamedAttrList attributes;
    if (label && !label.empty()) {
      const mlir::StringAttr name = make.getStringAttr(leafPath(label));
      // Labels that repeat are the names of scopes, as in JAX's helper functions.
      if (!seen.insert(name).second) return;
      attributes.append(nameAttribute, name);
    }
    all.push_back(attributes.getDictionary(result.getContext()));
  }
  result.setAllArgAttrs(all);
}

mlir::func::FuncOp translateFunction(mlir::ModuleOp into, const Module& module,
                                     const Function& function, Symbols& symbols) {
  Builder b(function.location, into.getBody(), into.getBody()->end());
  const auto inputs = toTypes(symbols.argumentTypes());
  auto result = mlir::func::FuncOp::create(b, function.name, b.getFunctionType(inputs, {}));
  mlir::Block& body = *result.addEntryBlock();
  b.setInsertionPointToEnd(&body);
  symbols.start(body);
  Frame frame(function.valueCount);
  const Values returned = translate(b, module, symbols, frame, function.body, body.getArguments());
  mlir::func::ReturnOp::create(b, returned);
  result.setFunctionType(b.getFunctionType(inputs, mlir::ValueRange(returned).getTypes()));
  return result;
}

void importFunction(mlir::ModuleOp into, const Module& module, const Function& function) {
  Symbols symbols(function);
  mlir::func::FuncOp result = translateFunction(into, module, function, symbols);
  if (symbols.unify()) {
    result.erase();
    result = translateFunction(into, module, function, symbols);
  }
  nameArguments(result, labelsOf(module, function));

  mlir::Block& body = result.front();
  raiseFactorizations(body);
  raiseFormulas(body);
  raiseLoops(body);
  raiseShifts(body);
}

} // namespace
} // namespace hlo

bool isStablehlo(std::string_view text) {
  if (hlo::otherForm(text)) return true;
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

mlir::OwningOpRef<mlir::ModuleOp> importStablehlo(mlir::MLIRContext* context, std::string_view text,
                                                  std::string_view fileName) {
  if (const std::optional<std::string_view> form = hlo::otherForm(text))
    throw Error(
        ErrorKind::unsupported,
        fmt::format("this is {}, and Top reads StableHLO text: save "
                    "jax.jit(f).lower(...).as_text() or Exported.mlir_module(){}",
                    *form,
                    text.starts_with("ML") ? ", or run stablehlo-translate --deserialize" : ""),
        {.file = std::string(fileName)});
  hlo::Module module = hlo::parse(context, text, fileName);
  hlo::hideBodies(module);
  hlo::InliningCheck check(module);
  for (const auto& [name, function] : module)
    if (function.isPublic) check.addEntry(function);

  mlir::OwningOpRef<mlir::ModuleOp> result =
      mlir::ModuleOp::create(mlir::FileLineColLoc::get(context, fileName, 0, 0));
  for (const auto& [name, function] : module)
    if (function.isPublic) hlo::importFunction(*result, module, function);
  verifyProgram(*result);
  checkSymbols(*result);
  return result;
}

} // namespace top::ir

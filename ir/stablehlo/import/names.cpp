#include "stablehlo/import/names.h"

#include <top/ir/program.h>

#include <llvm/ADT/StringSet.h>

namespace top::ir::hlo {
namespace {

std::string leafPath(llvm::StringRef jaxPath) {
  if (!jaxPath.contains('[')) return jaxPath.str();
  std::string path;
  // Python puts a key in double quotes if it has a single one.
  char quote = 0;
  for (const char c : jaxPath) {
    if (quote != 0 ? c == quote : c == '\'' || c == '"')
      quote = quote != 0 ? '\0' : c;
    else if (quote != 0 || (c != '[' && c != ']'))
      path += c;
    else if (c == '[' && !path.empty())
      path += '.';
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

llvm::SmallVector<mlir::DictionaryAttr> asAttributes(mlir::Builder make, const Names& names) {
  llvm::SmallVector<mlir::DictionaryAttr> all(names.size(), make.getDictionaryAttr({}));
  llvm::StringSet<> seen;
  if (llvm::any_of(names,
                   [&](const auto& name) { return !name.empty() && !seen.insert(name).second; }))
    return all;
  for (auto [attributes, name] : llvm::zip(all, names))
    if (!name.empty())
      attributes =
          make.getDictionaryAttr(make.getNamedAttr(nameAttribute, make.getStringAttr(name)));
  return all;
}

} // namespace

Names argumentNamesOf(const Module& module, const Function& function) {
  Names names;
  for (const mlir::StringAttr label : labelsOf(module, function))
    names.push_back(label ? leafPath(label) : "");
  return names;
}

void nameArguments(mlir::func::FuncOp function, const Names& names) {
  // All at once, since setting one argument's attributes copies those of every other.
  llvm::SmallVector<mlir::DictionaryAttr> all = asAttributes(mlir::Builder(function), names);
  for (auto [position, attributes] : llvm::enumerate(all)) {
    mlir::NamedAttrList merged(attributes);
    if (const mlir::DictionaryAttr others = function.getArgAttrDict(position))
      merged.append(others);
    attributes = merged.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(all);
}

void nameResults(mlir::func::FuncOp function, const Names& names) {
  function.setAllResultAttrs(asAttributes(mlir::Builder(function), names));
}

} // namespace top::ir::hlo

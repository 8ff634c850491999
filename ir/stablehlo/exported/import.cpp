// Undoes the calling convention of `jax.export`.
#include "stablehlo/exported/import.h"

#include "stablehlo/bytecode/reader.h"
#include "stablehlo/import/importer.h"
#include "stablehlo/import/names.h"
#include "stablehlo/import/site.h"
#include "stablehlo/import/stored_rules.h"

namespace top::ir::hlo {
namespace {

using mlir::func::FuncOp;

std::string dotted(llvm::ArrayRef<std::string> keys) { return llvm::join(keys, "."); }
bool isPosition(llvm::StringRef key) { return llvm::all_of(key, llvm::isDigit); }

/// The module names the arguments that it kept. One that was dropped takes its name from another
/// leaf of its tree, or from its keyword.
Names namesOfArguments(const Exported& exported, llvm::ArrayRef<std::string> ofKept) {
  Names names(exported.arguments.size());
  llvm::StringMap<std::string> roots;
  for (const auto [position, name] : llvm::zip(exported.kept, ofKept)) {
    names[position] = name;
    const llvm::ArrayRef<std::string> path = exported.arguments[position].path;
    if (llvm::StringRef root = name; root.consume_back("." + dotted(path.drop_front())))
      roots[path.front()] = root;
  }
  for (auto [name, leaf] : llvm::zip(names, exported.arguments)) {
    if (!name.empty() || leaf.isInClass) continue;
    llvm::SmallVector<std::string> path = leaf.path;
    if (roots.contains(path[0]))
      path[0] = roots[path[0]];
    else if (isPosition(path[0]))
      continue;
    name = dotted(path);
  }
  return names;
}

/// Only the keys of a dictionary say more than a result's position does.
Names namesOfResults(const Exported& exported) {
  return llvm::map_to_vector(exported.results, [](const Leaf& leaf) {
    return llvm::all_of(leaf.path, isPosition) ? "" : dotted(leaf.path);
  });
}

/// One function of the file.
class Part {
public:
  Part(const bytecode::Source& source, const Exported& exported, mlir::ModuleOp into,
       const ReadOptions& options)
      : exported_(exported), into_(into), options_(options),
        module_(bytecode::read(into.getContext(), source, exported.bytecode)) {
    const auto* found = module_.find(mlir::StringAttr::get(into.getContext(), "main"));
    if (found == module_.end()) damaged("a module has no @main");
    main_ = &found->second;
    if (main_->body.argumentTypes.size() != exported.kept.size() + (choosesPlatform() ? 1 : 0) ||
        main_->body.returned.size() != exported.results.size())
      damaged("a module does not have the arguments and results that the file lists");
  }

  [[nodiscard]] Names argumentNames() const {
    const Names ofMain = argumentNamesOf(module_, *main_);
    return namesOfArguments(exported_, llvm::ArrayRef(ofMain).take_back(exported_.kept.size()));
  }

  /// The cotangents of a VJP get the types in `results`, those of their values. Where JAX has
  /// `float0` that is an integer or a bool, which is ignored going in and zero coming out.
  FuncOp import(llvm::StringRef name, ArrayTypes arguments,
                llvm::ArrayRef<ArrayType> results = {}) {
    Symbols symbols(std::move(arguments));
    const auto adapt = [&](Builder& b, mlir::ValueRange given, Importer::Body body) {
      Values returned = body(operandsOfMain(b, given));
      for (auto [value, type] : llvm::zip(returned, results)) {
        value = is_inexact(type.getDtype()) ? symbols.resized(b(value), type.getShape())
                                            : b.zeros(type);
        if (value.getType() != type) damaged("a VJP gives a cotangent of the wrong type");
      }
      return returned;
    };
    return Importer(module_, into_, options_).importAs(name, *main_, symbols, adapt);
  }

private:
  [[noreturn]] void damaged(std::string_view why) const {
    fail(into_->getLoc(), ErrorKind::invalid_program, "the file is damaged: {}", why);
  }

  [[nodiscard]] bool choosesPlatform() const { return exported_.platforms.size() > 1; }

  /// Any of Top's devices can run what JAX lowers for a CPU, which calls no vendor's library.
  [[nodiscard]] int64_t platformNumber() const {
    const auto* cpu = llvm::find(exported_.platforms, "cpu");
    return cpu == exported_.platforms.end() ? 0 : cpu - exported_.platforms.begin();
  }

  Values operandsOfMain(Builder& b, mlir::ValueRange arguments) const {
    Values operands;
    if (choosesPlatform())
      operands.push_back(b.size(platformNumber(), main_->body.argumentTypes[0].getDtype()));
    for (const unsigned position : exported_.kept) {
      const Leaf& leaf = exported_.arguments[position];
      operands.push_back(leaf.isFloat0 ? b.zeros(leaf.type) : arguments[position]);
    }
    for (const auto [operand, written] : llvm::zip(operands, main_->body.argumentTypes))
      if (!matches(operand.getType(), written))
        damaged(fmt::format("a module takes {} where the file lists {}", written.getSpec(),
                            describe(operand.getType())));
    return operands;
  }

  const Exported& exported_;
  mlir::ModuleOp into_;
  ReadOptions options_;
  Module module_;
  const Function* main_ = nullptr;
};

ArrayTypes arraysIn(llvm::ArrayRef<mlir::Type> types) {
  return llvm::map_to_vector<1>(types, llvm::CastTo<ArrayType>);
}

std::string missingOrder(size_t stored) {
  if (stored == 0) return noRulesFromJax();
  return fmt::format("this takes a derivative of order {}, and the program was saved with "
                     "vjp_order={}. Save it with {}, {}",
                     stored + 1, stored, howToSave(stored + 1), orAsWritten);
}

} // namespace

void importExported(const bytecode::Source& source, mlir::ModuleOp into,
                    const ReadOptions& options) {
  const std::vector<Exported> orders = readExported(into.getContext(), source);
  Part primal(source, orders[0], into, options);
  const FuncOp entry = primal.import(
      "main", llvm::map_to_vector<1>(orders[0].arguments, [](const Leaf& x) { return x.type; }));
  nameArguments(entry, primal.argumentNames());
  nameResults(entry, namesOfResults(orders[0]));
  if (options.asWritten) return;

  llvm::SmallVector<FuncOp> vjps;
  std::string refusal = missingOrder(orders.size() - 1);
  for (const Exported& exported : llvm::drop_begin(orders)) {
    FuncOp last = vjps.empty() ? entry : vjps.back();
    const ArrayTypes primals = arraysIn(last.getArgumentTypes());
    ArrayTypes arguments = primals;
    arguments.append(arraysIn(last.getResultTypes()));
    const size_t order = vjps.size() + 1;
    try {
      vjps.push_back(Part(source, exported, into, options)
                         .import(fmt::format("main.vjp{}", order), arguments, primals));
      vjps.back().setPrivate();
    } catch (const Error& error) {
      // What Top lacks for a derivative is no reason to refuse the function.
      if (error.kind() != ErrorKind::unsupported) throw;
      refusal = fmt::format("cannot import the stored VJP of order {}: {}", order, error.what());
      break;
    }
  }
  attachStoredRules(entry, vjps, refusal);
}

} // namespace top::ir::hlo

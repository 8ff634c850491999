#include "stablehlo/import/importer.h"

#include "stablehlo/import/names.h"
#include "stablehlo/import/shardings.h"
#include "stablehlo/import/stored_rules.h"
#include "stablehlo/raise/raise.h"

#include <top/ir/custom.h>
#include <top/ir/placement.h>

namespace top::ir::hlo {
namespace {

using mlir::func::FuncOp;

[[noreturn]] void failMalformed(const Op& call, llvm::StringRef key) {
  fail(call.location, ErrorKind::invalid_program, "malformed {}", key.str());
}

Axes integersIn(const Op& call, llvm::StringRef key, mlir::Attribute attribute) {
  const auto list = llvm::dyn_cast<mlir::ArrayAttr>(attribute);
  if (!list || !llvm::all_of(list, llvm::IsaPred<mlir::IntegerAttr>)) failMalformed(call, key);
  return llvm::map_to_vector<4>(list.getAsRange<mlir::IntegerAttr>(),
                                [](mlir::IntegerAttr each) { return each.getInt(); });
}

/// From `[["n", [1, 0]]]`, as export writes it.
mlir::Attribute batchesIn(Builder& b, const Op& call, mlir::Attribute attribute) {
  const auto list = llvm::dyn_cast<mlir::ArrayAttr>(attribute);
  if (!list) failMalformed(call, batchesAttribute);
  llvm::SmallVector<mlir::Attribute> batches;
  for (const mlir::Attribute entry : list) {
    const auto pair = llvm::dyn_cast<mlir::ArrayAttr>(entry);
    if (!pair || pair.size() != 2 || !llvm::isa<mlir::StringAttr>(pair[0]))
      failMalformed(call, batchesAttribute);
    const Dim size = Dim::parse(llvm::cast<mlir::StringAttr>(pair[0]).getValue());
    const auto varies = llvm::map_to_vector(integersIn(call, batchesAttribute, pair[1]),
                                            [](int64_t flag) { return flag != 0; });
    batches.push_back(
        b.getArrayAttr({DimAttr::get(b.getContext(), size), b.getDenseBoolArrayAttr(varies)}));
  }
  return b.getArrayAttr(batches);
}

/// `arguments` are what `result` passes to the body of `function`.
void markDonations(FuncOp result, const Function& function, mlir::ValueRange arguments) {
  mlir::Builder make(result);
  llvm::SmallVector<mlir::DictionaryAttr> all(result.getNumArguments(), make.getDictionaryAttr({}));
  for (const size_t position : function.donated)
    if (const auto argument = llvm::dyn_cast<mlir::BlockArgument>(arguments[position]))
      all[argument.getArgNumber()] =
          make.getDictionaryAttr(make.getNamedAttr(donateAttribute, make.getUnitAttr()));
  result.setAllArgAttrs(all);
}

} // namespace

void Importer::importPublicFunctions() {
  for (const auto& [name, function] : module)
    if (function.isPublic) imported(function);
  while (!waitingRules_.empty()) imported(*waitingRules_.pop_back_val());
  // The functions that this adds need new names, which only now are all known.
  for (const auto& [function, result] : imported_)
    if (function->noDerivative && !options_.asWritten)
      attachStoredRules(result, {}, function->noDerivative);
}

FuncOp Importer::imported(const Function& function) {
  if (const FuncOp known = imported_.lookup(&function)) return known;
  Symbols symbols(function);
  FuncOp result =
      importAs(function.name, function, symbols,
               [](Builder&, mlir::ValueRange arguments, Body body) { return body(arguments); });
  if (function.isPublic)
    nameArguments(result, argumentNamesOf(module, function));
  else
    result.setPrivate();
  return imported_[&function] = result;
}

FuncOp Importer::importAs(llvm::StringRef name, const Function& function, Symbols& symbols,
                          llvm::function_ref<Values(Builder&, mlir::ValueRange, Body)> adapt) {
  check_.add(function);
  Builder b(function.location, into_.getContext());
  mlir::OwningOpRef<FuncOp> result;
  const auto attempt = [&] {
    const auto inputs = toTypes(symbols.argumentTypes());
    result = FuncOp::create(function.location, name, b.getFunctionType(inputs, {}));
    mlir::Block& body = *result->addEntryBlock();
    b.setInsertionPointToEnd(&body);
    symbols.start(body);
    const Values returned = adapt(b, body.getArguments(), [&](mlir::ValueRange arguments) {
      markDonations(*result, function, arguments);
      Frame frame(function.valueCount);
      const Op header{.name = b.getStringAttr("func.func"), .location = function.location};
      return withShardings(Site(b, *this, symbols, frame, header), function, arguments,
                           [&](mlir::ValueRange inputs) {
                             return translate(b, *this, symbols, frame, function.body, inputs);
                           });
    });
    mlir::func::ReturnOp::create(b, returned);
    result->setFunctionType(b.getFunctionType(inputs, mlir::ValueRange(returned).getTypes()));
  };
  attempt();
  if (symbols.unify()) attempt();

  mlir::Block& body = result->front();
  raiseFactorizations(body);
  raiseFormulas(body);
  raiseLoops(body);
  // `raiseShifts` only helps to differentiate the ops. A function from JAX has a stored VJP
  // instead, and the rewrite would keep their common forward ops from being merged.
  if (!module.isFromJax || options_.asWritten) raiseShifts(body);
  into_.push_back(*result);
  return result.release();
}

bool Importer::keepsCall(const Op& call, const Function& callee) const {
  const auto has = [&](llvm::StringRef key) { return static_cast<bool>(call.find(key)); };
  return llvm::any_of(ruleAttributes, has) || has(checkpointAttribute) ||
         has(noDerivativeAttribute) || (callee.noDerivative && !options_.asWritten);
}

Values Importer::call(Builder& b, const Op& call, const Function& callee,
                      mlir::ValueRange operands) {
  const Values results = b.call(imported(callee), operands);
  mlir::Operation& made = *std::prev(b.getInsertionPoint());
  if (call.find(checkpointAttribute)) made.setAttr(checkpointAttribute, b.getUnitAttr());
  if (const mlir::Attribute batches = call.find(batchesAttribute))
    made.setAttr(batchesAttribute, batchesIn(b, call, batches));
  if (const mlir::Attribute why = call.find(noDerivativeAttribute)) {
    if (!llvm::isa<mlir::StringAttr>(why)) failMalformed(call, noDerivativeAttribute);
    made.setAttr(noDerivativeAttribute, why);
  }
  for (const llvm::StringRef key : ruleAttributes) {
    if (!call.find(key)) continue;
    const auto* rule = module.find(llvm::dyn_cast<mlir::StringAttr>(call.find(key)));
    // To other tools a rule is a function that nothing calls, so they may have removed it.
    if (rule == module.end()) {
      made.setAttr(noDerivativeAttribute,
                   b.getStringAttr("the derivative rule of this call is missing from the module"));
      continue;
    }
    made.setAttr(key, mlir::FlatSymbolRefAttr::get(rule->first));
    waitingRules_.push_back(&rule->second);
  }
  return results;
}

} // namespace top::ir::hlo

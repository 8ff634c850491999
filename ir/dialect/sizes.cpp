#include "dialect/inference.h"

#include <top/ir/program.h>
#include <top/ir/sizes.h>

#include <mlir/IR/AttrTypeSubElements.h>

#include <unordered_map>
#include <unordered_set>

namespace top::ir {
namespace {

using mlir::Operation;
using mlir::func::CallOp;
using mlir::func::FuncOp;
using Symbols = std::unordered_set<Dim>;

/// Collects `root` and its nested ops, so that a caller can throw: an exception must not unwind
/// MLIR's `walk`.
std::vector<Operation*> opsFrom(Operation* root) {
  std::vector<Operation*> ops;
  root->walk<mlir::WalkOrder::PreOrder>([&](Operation* op) { ops.push_back(op); });
  return ops;
}

void appendSymbolic(Shape& sizes, ShapeRef more) {
  llvm::copy_if(more, std::back_inserter(sizes), [](Dim size) { return !size.is_static(); });
}

void appendSymbolic(Shape& sizes, mlir::TypeRange types) {
  for (const mlir::Type type : types)
    if (const auto array = llvm::dyn_cast<ArrayType>(type)) appendSymbolic(sizes, array.getShape());
}

void addSymbols(Symbols& symbols, Operation* op) {
  for (const Dim size : sizesIn(op))
    for (const Dim symbol : size.symbols()) symbols.insert(symbol);
}

Symbols symbolsWithin(Operation* root) {
  Symbols symbols;
  root->walk([&](Operation* op) { addSymbols(symbols, op); });
  return symbols;
}

Dim takeUnused(Symbols& taken, llvm::StringRef stem) {
  for (int number = 0;; ++number)
    if (const Dim symbol = Dim::symbol(stem.str() + std::to_string(number));
        taken.insert(symbol).second)
      return symbol;
}

Operation* outermost(Operation* op) {
  while (op->getParentOp() != nullptr) op = op->getParentOp();
  return op;
}

Dim valueOf(Dim symbol, SymbolValues values) {
  const auto* found = std::ranges::find(values, symbol, &std::pair<Dim, Dim>::first);
  return found == values.end() ? symbol : found->second;
}

/// Follows which symbols have values, from an entry point down.
class ScopeCheck {
public:
  ScopeCheck(FuncOp entry, const mlir::SymbolTable& functions)
      : entry_(entry), functions_(functions) {}

  void run() { visit(entry_.front(), symbolsIn(entry_.getArgumentTypes())); }

private:
  void visit(mlir::Block& block, Shape known) {
    for (Operation& op : block) {
      for (mlir::Region& region : op.getRegions()) visit(region.front(), known);
      if (auto call = llvm::dyn_cast<CallOp>(op)) visit(call, known);
      auto definition = llvm::dyn_cast<DefineSizeOp>(op);
      for (const Dim size : definition ? Shape{definition.getBound()} : sizesIn(&op))
        for (const Dim symbol : size.symbols())
          if (!llvm::is_contained(known, symbol))
            fail(op.getLoc(), ErrorKind::invalid_program,
                 "no argument of @{} determines the size {}{}", entry_.getName().str(), symbol,
                 llvm::is_contained(DataSizes(outermost(&op)).symbols(), symbol)
                     ? ", which comes from data and lasts only to the end of its block"
                     : "");
      if (definition) known.push_back(definition.getSymbol());
    }
  }

  /// A function's results bring the sizes that it defined for them to its caller.
  void visit(CallOp call, Shape& known) {
    auto callee = functions_.lookup<FuncOp>(call.getCalleeAttr().getAttr());
    if (std::vector<Shape>& seen = visits_[callee]; !llvm::is_contained(seen, known)) {
      seen.push_back(known);
      visit(callee.front(), known);
    }
    const Shape given = symbolsIn(callee.getArgumentTypes());
    const DataSizes defined(callee.front());
    for (const Dim symbol : symbolsIn(callee.getResultTypes())) {
      if (!llvm::is_contained(known, symbol)) {
        known.push_back(symbol);
      } else if (defined.occurIn(symbol) && !llvm::is_contained(given, symbol)) {
        fail(call.getLoc(), ErrorKind::invalid_program,
             "@{} returns arrays of the size {}, which it takes from data, but {} has a value here "
             "already",
             callee.getName().str(), symbol, symbol);
      }
    }
  }

  FuncOp entry_;
  const mlir::SymbolTable& functions_;
  llvm::DenseMap<Operation*, std::vector<Shape>> visits_;
};

class Pruner {
public:
  void dropRepeats(mlir::Block& block, Shape known) {
    for (Operation& op : llvm::make_early_inc_range(block)) {
      for (mlir::Region& region : op.getRegions()) dropRepeats(region.front(), known);
      if (auto definition = llvm::dyn_cast<DefineSizeOp>(op)) {
        if (llvm::is_contained(known, definition.getSymbol()))
          erase(definition);
        else
          known.push_back(definition.getSymbol());
      } else if (auto constraint = llvm::dyn_cast<RequireOp>(op)) {
        if (!constraints_[&block].insert(constraint.getSize() - constraint.getLeast()).second)
          erase(constraint);
      }
    }
  }

  /// Adds the symbols that the block needs from outside to `used`.
  void dropUnused(mlir::Block& block, Symbols& used) {
    for (Operation& op : llvm::make_early_inc_range(llvm::reverse(block))) {
      auto definition = llvm::dyn_cast<DefineSizeOp>(op);
      if (definition && !used.contains(definition.getSymbol())) {
        erase(definition);
        continue;
      }
      addSymbols(used, &op);
      if (definition) used.erase(definition.getSymbol());
      for (mlir::Region& region : op.getRegions()) {
        Symbols inside;
        dropUnused(region.front(), inside);
        used.merge(inside);
      }
    }
  }

  bool changed = false;

private:
  void erase(Operation* op) {
    op->erase();
    changed = true;
  }

  std::unordered_map<mlir::Block*, Symbols> constraints_;
};

} // namespace

Shape sizesIn(Operation* op) {
  Shape sizes;
  appendSymbolic(sizes, op->getOperandTypes());
  appendSymbolic(sizes, op->getResultTypes());
  const auto add = [&](ShapeRef more) { appendSymbolic(sizes, more); };
  llvm::TypeSwitch<Operation*>(op)
      .Case([&](SizeOp size) { add(size.getValue()); })
      .Case([&](ScanOp scan) { add(scan.getLength()); })
      .Case([&](PadOp pad) { add(pad.getLow()), add(pad.getHigh()); })
      .Case([&](SliceOp slice) { add(slice.getStarts()), add(slice.getLimits()); })
      .Case([&](DefineSizeOp size) { add({size.getSymbol(), size.getBound()}); })
      .Case([&](RequireOp constraint) { add({constraint.getSize(), constraint.getLeast()}); })
      .Case([&](FuncOp function) { appendSymbolic(sizes, function.getArgumentTypes()); });
  return sizes;
}

Shape symbolsIn(mlir::TypeRange types) {
  Shape sizes;
  Shape symbols;
  appendSymbolic(sizes, types);
  for (const Dim size : sizes)
    for (const Dim symbol : size.symbols())
      if (!llvm::is_contained(symbols, symbol)) symbols.push_back(symbol);
  return symbols;
}

Shape sharedSymbols(mlir::Block& block) {
  llvm::SmallVector<mlir::Type> types(block.getArgumentTypes());
  llvm::append_range(types, block.getTerminator()->getOperandTypes());
  return symbolsIn(types);
}

std::string describeConstraint(Operation* op) {
  return llvm::isa<RequireOp>(op) ? "constraint" : op->getName().stripDialect().str();
}

Dim spreadSize(Dim size, int64_t interior) {
  return interior == 0 ? size : Dim::max(dilatedSize(size, interior + 1), 0);
}

void require(Builder& builder, Dim size, Dim least) {
  if (least <= size) return;
  if (size < least)
    fail(builder.getLoc(), ErrorKind::shape_mismatch, "constraint: {} is never at least {}", size,
         least);
  RequireOp::create(builder, size, least);
}

Val resized(Builder& builder, mlir::Value value, ShapeRef shape) {
  for (auto [have, want] : llvm::zip(typeOf(value).getShape(), shape)) {
    require(builder, have, want);
    require(builder, want, have);
  }
  // A full slice changes the type with no index arithmetic. A reshape would lower to divisions.
  return builder.slice(value, Shape(shape.size()), shape);
}

Dim defineSize(Builder& builder, Dim symbol, mlir::Value value, Dim bound) {
  mlir::OpBuilder detached(builder.getContext());
  mlir::OwningOpRef<DefineSizeOp> op =
      DefineSizeOp::create(detached, builder.getLoc(), value, symbol, bound);
  checkOp(*op);
  builder.insert(op.release());
  return Dim::min(symbol, bound);
}

Dim unusedSymbol(Operation* root, llvm::StringRef stem) {
  Symbols taken = symbolsWithin(root);
  return takeUnused(taken, stem);
}

//===--- Sizes from data ---===//

DataSizes::DataSizes(mlir::Block& block) {
  for (const DefineSizeOp op : block.getOps<DefineSizeOp>()) add(op);
}

DataSizes::DataSizes(Operation* root) {
  root->walk([&](DefineSizeOp op) { add(op); });
}

void DataSizes::add(DefineSizeOp op) {
  // Substitutes the earlier bounds into this one, so that no bound mentions a data-dependent size.
  const Dim most = bound(op.getBound());
  const auto known = llvm::find(symbols_, op.getSymbol());
  if (known == symbols_.end()) {
    symbols_.push_back(op.getSymbol());
    bounds_.push_back(most);
  } else {
    Dim& other = bounds_[known - symbols_.begin()];
    other = Dim::max(other, most);
  }
}

bool DataSizes::occurIn(Dim size) const {
  return !empty() && !size.is_static() && llvm::any_of(size.symbols(), [&](Dim symbol) {
    return llvm::is_contained(symbols_, symbol);
  });
}

bool DataSizes::occurIn(mlir::Type type) const {
  const auto array = llvm::dyn_cast<ArrayType>(type);
  return array && llvm::any_of(array.getShape(), [&](Dim size) { return occurIn(size); });
}

bool DataSizes::occurIn(Operation* root) const {
  const auto visit = [&](Operation* op) {
    const bool found = llvm::any_of(sizesIn(op), [&](Dim size) { return occurIn(size); });
    return found ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return !empty() && root->walk(visit).wasInterrupted();
}

Dim DataSizes::bound(Dim size) const { return endsOf(size).high; }

Dim DataSizes::withBounds(Dim size) const {
  return size.substitute([&](Dim symbol) { return Dim::min(symbol, bound(symbol)); });
}

DataSizes::Ends DataSizes::endsOf(const Dim::Factor& factor) const {
  using enum Dim::Factor::Kind;
  if (!occurIn(factor.self)) return {factor.self, factor.self};
  if (factor.kind == symbol)
    return {0, bounds_[llvm::find(symbols_, factor.self) - symbols_.begin()]};
  const Ends a = endsOf(factor.lhs), b = endsOf(factor.rhs);
  if (factor.kind == min) return {Dim::min(a.low, b.low), Dim::min(a.high, b.high)};
  if (factor.kind == max) return {Dim::max(a.low, b.low), Dim::max(a.high, b.high)};
  if (b.low == b.high && b.low >= 0) return {a.low / b.low, a.high / b.low};
  if (b.low >= 0) return {Dim::min(a.low, 0), Dim::max(a.high, 0) / Dim::max(b.low, 1)};
  const Dim magnitude = Dim::max(a.high, -a.low);
  return {-magnitude, magnitude};
}

DataSizes::Ends DataSizes::endsOf(Dim size) const {
  if (!occurIn(size)) return {size, size};
  Ends sum{size.constant(), size.constant()};
  for (const Dim::Term& term : size.terms()) {
    Ends x{1, 1};
    for (const Dim::Factor& factor : term.factors) {
      const Ends y = endsOf(factor);
      if (x.low == 1 && x.high == 1) {
        x = y;
      } else if (x.low >= 0 && y.low >= 0) {
        x = {x.low * y.low, x.high * y.high};
      } else {
        const Dim a = x.low * y.low, b = x.low * y.high, c = x.high * y.low, d = x.high * y.high;
        x = {Dim::min(Dim::min(a, b), Dim::min(c, d)), Dim::max(Dim::max(a, b), Dim::max(c, d))};
      }
    }
    if (term.coefficient < 0) std::swap(x.low, x.high);
    sum = {sum.low + x.low * term.coefficient, sum.high + x.high * term.coefficient};
  }
  return sum;
}

//===--- Replacing ---===//

void substituteSizes(Operation* root, Substitution replace) {
  std::exception_ptr error;
  const auto image = [&](Dim size) {
    try {
      return size.substitute(replace);
    } catch (...) {
      error = std::current_exception();
      return size;
    }
  };
  const auto images = [&](ShapeRef sizes) { return llvm::map_to_vector(sizes, image); };
  mlir::MLIRContext* context = root->getContext();
  // Skipping keeps a replacement from being replaced again.
  const mlir::WalkResult once = mlir::WalkResult::skip();
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([&](ArrayType type) {
    return std::pair<mlir::Type, mlir::WalkResult>(type.withShape(images(type.getShape())), once);
  });
  replacer.addReplacement([&](DimAttr size) {
    return std::pair<mlir::Attribute, mlir::WalkResult>(
        DimAttr::get(context, image(size.getValue())), once);
  });
  replacer.addReplacement([&](DimsAttr sizes) {
    return std::pair<mlir::Attribute, mlir::WalkResult>(
        DimsAttr::get(context, images(sizes.getValue())), once);
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  if (error) std::rethrow_exception(error);
  for (Operation* op : opsFrom(root)) {
    auto definition = llvm::dyn_cast<DefineSizeOp>(op);
    auto constraint = llvm::dyn_cast<RequireOp>(op);
    if (op != root && ((definition && !definition.getSymbol().name()) ||
                       (constraint && constraint.getLeast() <= constraint.getSize())))
      op->erase();
  }
}

void renameDefinedSizes(llvm::iterator_range<mlir::Block::iterator> ops, ShapeRef keep) {
  std::unordered_map<Dim, Dim> names;
  Symbols taken;
  for (Operation& op : ops)
    op.walk([&](DefineSizeOp definition) {
      const Dim symbol = definition.getSymbol();
      if (llvm::is_contained(keep, symbol) || names.contains(symbol)) return;
      if (taken.empty()) taken = symbolsWithin(outermost(&op));
      names[symbol] = takeUnused(taken, std::string(symbol.name().value_or("")) + "_");
    });
  if (names.empty()) return;
  const auto rename = [&](Dim symbol) {
    const auto found = names.find(symbol);
    return found == names.end() ? symbol : found->second;
  };
  for (Operation& op : ops) substituteSizes(&op, rename);
}

bool pruneSizeOps(FuncOp function) {
  const auto find = [](Operation* op) {
    return llvm::isa<DefineSizeOp, RequireOp>(op) ? mlir::WalkResult::interrupt()
                                                  : mlir::WalkResult::advance();
  };
  if (!function.walk(find).wasInterrupted()) return false;
  Pruner pruner;
  pruner.dropRepeats(function.front(), symbolsIn(function.getArgumentTypes()));
  Symbols used;
  pruner.dropUnused(function.front(), used);
  return pruner.changed;
}

void checkAssumptions(mlir::ModuleOp module, SymbolValues values) {
  Bindings numbers;
  for (const auto& [symbol, value] : values)
    if (value.is_static()) numbers.set(symbol, value.value());
  for (Operation* op : opsFrom(module)) {
    try {
      for (const Dim size : assumptionsOf(op)) {
        if (numbers.determines(size)) numbers.require(size, describeConstraint(op));
        const Dim replaced = size.substitute([&](Dim symbol) { return valueOf(symbol, values); });
        if (replaced < 0)
          throw Error(ErrorKind::shape_mismatch,
                      fmt::format("{}: needs {} >= 0, but it is {}", describeConstraint(op), size,
                                  replaced));
      }
    } catch (const Error& error) {
      throw error.at(sourceOf(op->getLoc()));
    }
  }
}

void specialize(mlir::ModuleOp module, SymbolValues values) {
  Shape symbols;
  for (FuncOp function : module.getOps<FuncOp>())
    for (const Dim symbol : function.isPublic() ? symbolsIn(function.getArgumentTypes()) : Shape())
      if (!llvm::is_contained(symbols, symbol)) symbols.push_back(symbol);
  const DataSizes fromData(module.getOperation());
  Symbols bound;
  for (const auto& [symbol, value] : values) {
    const auto refuse = [&](const std::string& reason) {
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("cannot bind {} to {}: {}", symbol, value, reason));
    };
    if (!llvm::is_contained(symbols, symbol))
      refuse(symbols.empty() ? "the arguments have no symbolic sizes"
                             : "the symbols of the arguments are " + show(symbols));
    if (!bound.insert(symbol).second) refuse("it is bound twice");
    if (value < 0) refuse("a size cannot be negative");
    if (fromData.occurIn(value)) refuse("that size comes from data");
  }
  checkAssumptions(module, values);
  // What was proved of the program counted on symbols that are not negative.
  for (FuncOp function : module.getOps<FuncOp>()) {
    if (!function.isPublic() || function.isExternal()) continue;
    Builder builder(function.getLoc(), &function.front(), function.front().begin());
    for (const Dim symbol : symbolsIn(function.getArgumentTypes()))
      RequireOp::create(builder, symbol, Dim(0));
  }
  substituteSizes(module, [&](Dim symbol) { return valueOf(symbol, values); });
  verifyProgram(module);
}

void checkSymbols(mlir::ModuleOp module) {
  const mlir::SymbolTable functions(module);
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic() && !function.isExternal()) ScopeCheck(function, functions).run();
}

} // namespace top::ir

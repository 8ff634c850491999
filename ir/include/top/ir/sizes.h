// Symbolic sizes in programs: where they occur, replacing them, and those that come from data.
#pragma once

#include <top/ir/builder.h>

namespace top::ir {

/// The symbolic sizes in the types and attributes of an op, without the ops in its regions. Those
/// in a stack's type are left out, since nothing needs them until it is pushed or popped.
Shape sizesIn(mlir::Operation* op);
/// The symbols in the arrays among `types`, each once.
Shape symbolsIn(mlir::TypeRange types);
/// Those in what a block takes and gives.
Shape sharedSymbols(mlir::Block& block);

/// What to call an op in the error for a size that it cannot work with.
std::string describeConstraint(mlir::Operation* op);

/// The size of an axis with `interior` elements put between its own, of which it may have none.
Dim spreadSize(Dim size, int64_t interior);

/// Makes a call fail unless `size >= least`. Throws if that can never be.
void require(Builder& builder, Dim size, Dim least);
/// `value` in a shape that is written differently, and that each call checks to be the same.
Val resized(Builder& builder, mlir::Value value, ShapeRef shape);
/// Defines `symbol` from an integer scalar, and returns `min(symbol, bound)`. In that form a size
/// is evidently within its bound.
Dim defineSize(Builder& builder, Dim symbol, mlir::Value value, Dim bound);
/// A symbol that starts with `stem` and that nothing within `root` has.
Dim unusedSymbol(mlir::Operation* root, llvm::StringRef stem);

/// Symbols that `define_size` ops give values, and their bounds.
class DataSizes {
public:
  DataSizes() = default;
  /// Those that the ops of `block` define, not counting the ops in their regions.
  explicit DataSizes(mlir::Block& block);
  /// Those defined at any depth.
  explicit DataSizes(mlir::Operation* root);

  void add(DefineSizeOp op);
  [[nodiscard]] bool empty() const { return symbols_.empty(); }
  [[nodiscard]] ShapeRef symbols() const { return symbols_; }

  [[nodiscard]] bool occurIn(Dim size) const;
  [[nodiscard]] bool occurIn(mlir::Type type) const;
  /// In the op or within it.
  [[nodiscard]] bool occurIn(mlir::Operation* root) const;
  /// No less than `size` can be, in terms of the other symbols.
  [[nodiscard]] Dim bound(Dim size) const;
  /// The same size with each of these symbols inside a `min` with its bound.
  [[nodiscard]] Dim withBounds(Dim size) const;

private:
  struct Ends {
    Dim low, high;
  };
  [[nodiscard]] Ends endsOf(Dim size) const;
  [[nodiscard]] Ends endsOf(const Dim::Factor& factor) const;

  Shape symbols_, bounds_;
};

using Substitution = llvm::function_ref<Dim(Dim symbol)>;
/// Replaces the symbols in an op and within it. A definition whose symbol becomes something else
/// than a symbol goes, and so does a constraint that now holds for certain.
void substituteSizes(mlir::Operation* root, Substitution replace);
/// Gives new names to the symbols that some ops define at any depth, but for those to `keep`. A
/// copy of the ops may then run in the scope of another.
void renameDefinedSizes(llvm::iterator_range<mlir::Block::iterator> ops, ShapeRef keep = {});
/// Erases the definitions that are unused or have no effect, and constraints that are repeated.
/// Returns whether there were any.
bool pruneSizeOps(mlir::func::FuncOp function);

using SymbolValues = llvm::ArrayRef<std::pair<Dim, Dim>>;
/// Throws if these values break a constraint, or what an op needs of its sizes.
void checkAssumptions(mlir::ModuleOp module, SymbolValues values);
/// Replaces symbols by numbers or by expressions, all at once, in every function. Throws for one
/// that no entry point has, and for a value that breaks a constraint.
void specialize(mlir::ModuleOp module, SymbolValues values);

/// Throws if an op of an entry point, or of what that calls, has a size that has no value there.
void checkSymbols(mlir::ModuleOp module);

} // namespace top::ir

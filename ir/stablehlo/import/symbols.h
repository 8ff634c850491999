// Gives names to the sizes that StableHLO writes as `?`, and keeps what is learnt about them.
#pragma once

#include "stablehlo/size_values.h"
#include "stablehlo/syntax.h"

namespace top::ir::hlo {

class Site;

/// Whether `actual` can be the type that is written as `written`.
bool matches(mlir::Type actual, ArrayType written);

/// The symbols of one entry point.
class Symbols {
public:
  /// JAX's assertions say what the arguments' sizes are. Without them, each gets a symbol.
  explicit Symbols(const Function& function);
  explicit Symbols(ArrayTypes arguments) : arguments_(std::move(arguments)) {}

  [[nodiscard]] llvm::ArrayRef<ArrayType> argumentTypes() const { return arguments_; }
  [[nodiscard]] const Facts& facts() const { return facts_; }

  /// Begins a translation into `body`.
  void start(mlir::Block& body);
  /// Replaces the symbols that were made up and have turned out to equal other sizes. If there are
  /// any, the function is to be translated again.
  bool unify();

  void require(Builder& b, Dim size, Dim least);
  void requireEqual(Builder& b, Dim x, Dim y);
  /// `value` in a shape that the program says it has too.
  Val resized(Val value, ShapeRef shape);
  /// `value` with the static sizes of `written` where that has them, and its other sizes
  /// simplified.
  Val settled(Val value, ArrayType written);
  Val simplest(Val value);
  /// An integer scalar as a size, which is from data if it is no expression.
  Dim sizeFrom(Val scalar, Dim bound);

private:
  ArrayTypes arguments_;
  Shape madeUp_, fromData_;
  Shape zeros_; ///< Differences of sizes that must be equal.
  Facts facts_;
  mlir::Block* body_ = nullptr;
  mlir::Operation* lastConstraint_ = nullptr;
};

/// Resizes the operands of an op so that the sizes that it needs to be equal are written alike.
void alignOperands(Site& site);

} // namespace top::ir::hlo

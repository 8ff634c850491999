// Reads types, attributes and locations, and the aliases that stand for them.
#pragma once

#include "stablehlo/parse/scanner.h"
#include "stablehlo/syntax.h"

#include <llvm/ADT/StringMap.h>
#include <mlir/IR/Builders.h>

namespace top::ir::hlo {

struct FunctionType {
  llvm::SmallVector<Type, 2> inputs, results;
};

class LiteralParser : public Scanner {
public:
  LiteralParser(mlir::MLIRContext* context, llvm::StringRef text, llvm::StringRef fileName);

  /// Reads `#name = ...` or `!name = ...`, if one is next.
  bool takeAlias();

  Type type();
  /// Types between commas, with no brackets around them.
  llvm::SmallVector<Type, 2> types();
  /// One type, or any number in parentheses.
  llvm::SmallVector<Type, 2> resultTypes();
  FunctionType functionType();

  /// Unless `typed`, a colon after a number is left for the caller.
  mlir::Attribute attribute(bool typed = true);
  /// `dense<...> : type`
  std::pair<mlir::Attribute, ArrayType> denseWithType();
  /// Appends the entries of a `{...}`, if one is next.
  void takeDictionary(Attributes& attributes);
  /// Appends the fields of `[b, 0, f]x[0, i, o]->[b, 0, f]`.
  void convolutionLayout(Attributes& attributes);
  mlir::StringAttr symbol();

  /// Reads a `loc(...)`, if one is next.
  Origin takeOrigin();

  mlir::Builder make;

private:
  ArrayType tensorType();
  DType elementType();
  mlir::Attribute scalar(bool typed);
  /// The `(2)4` of a part of a mesh's axis.
  mlir::Attribute subAxis();
  mlir::Attribute dialectAttribute();
  void fields(llvm::StringRef close, Attributes& attributes);
  Origin origin();

  llvm::StringMap<Type> typeAliases_;
  llvm::StringMap<mlir::Attribute> attributeAliases_;
  llvm::StringMap<Origin> originAliases_;
};

/// Reads what stands between the angle brackets of `dense<...>`, which ends at `end`.
mlir::DenseElementsAttr parseElements(Scanner& scanner, ArrayType type, size_t end);
double parseDouble(llvm::StringRef number);

} // namespace top::ir::hlo

// A StableHLO module as it is written, in the same form for the pretty and the generic syntax.
//
// MLIR's own parser is not used because it is tied to its release, and JAX prints with a later one:
// MLIR 22 refuses JAX's large bool constants.
#pragma once

#include <top/ir/ops.h>

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringMap.h>

#include <string_view>
#include <vector>

namespace top::ir::hlo {

/// How deep brackets may nest, and calls together with regions.
inline constexpr int maxDepth = 200;
inline constexpr size_t maxRank = 64;
/// The most values in a program, once its calls are inlined.
inline constexpr size_t maxValues = 10'000'000;

/// Stands for `?` in the types as they are written.
inline Dim unknownSize() {
  static const Dim symbol = Dim::symbol("?");
  return symbol;
}

/// An array in a function. A tuple is the arrays in it, and a token is none.
using ValueId = uint32_t;
using ArrayTypes = llvm::SmallVector<ArrayType, 1>;

/// Under their generic names, with dimension numbers spread into their fields. Integers and bools
/// are i64, floats are f64, and keywords and symbols are strings.
using Attributes = llvm::SmallVector<mlir::NamedAttribute, 2>;

struct Op;

struct Region {
  ArrayTypes argumentTypes;
  ValueId firstArgument = 0;
  std::vector<Op> ops;
  llvm::SmallVector<ValueId> returned;
};

struct Op {
  mlir::StringAttr name;
  mlir::LocationAttr location;
  llvm::SmallVector<ValueId, 2> operands;
  ArrayTypes resultTypes;
  ValueId firstResult = 0;
  Attributes attributes;
  std::vector<Region> regions;

  [[nodiscard]] mlir::Attribute find(llvm::StringRef key) const {
    for (mlir::NamedAttribute attribute : attributes)
      if (attribute.getName() == key) return attribute.getValue();
    return {};
  }
};

struct Function {
  mlir::StringAttr name;
  mlir::LocationAttr location;
  bool isPublic = true;
  /// One for each array among the arguments; null where it has none.
  llvm::SmallVector<mlir::StringAttr> argumentNames;
  Region body;
  ValueId valueCount = 0;
};

struct Module : llvm::MapVector<mlir::StringAttr, Function> {
  Attributes attributes;
  /// The text of each `sdy.mesh`. Shardy's attributes are strings of their text too.
  llvm::StringMap<mlir::StringAttr> meshes;
};

/// Checks the grammar, and that each value is defined before it is used with its own type.
Module parse(mlir::MLIRContext* context, std::string_view text, std::string_view fileName);

} // namespace top::ir::hlo

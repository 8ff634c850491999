// A StableHLO module as it is written, in the same form for the pretty syntax, the generic syntax
// and bytecode, with what the readers of those share.
#pragma once

#include <top/buffer.h>
#include <top/ir/ops.h>

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringMap.h>

#include <string_view>
#include <vector>

namespace top::ir::hlo {

/// How deep brackets may nest, and calls together with regions.
inline constexpr int maxDepth = 200;
inline constexpr size_t maxRank = 64;
inline constexpr size_t maxTupleSize = 65536;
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

/// Appends an attribute, or the fields of one that is to be spread.
void appendAttribute(Attributes& attributes, llvm::StringRef key, mlir::Attribute value);
/// Null if there is none of that name.
mlir::Attribute findAttribute(llvm::ArrayRef<mlir::NamedAttribute> attributes, llvm::StringRef key);

/// A tensor, a token or a tuple.
struct Type {
  ArrayTypes arrays;
  /// For a tuple, how many of the arrays each element holds.
  llvm::SmallVector<uint32_t, 0> elementSizes;

  /// Adds an element to a tuple. False if that is then over `maxTupleSize`.
  bool append(const Type& element);
};

/// The dtype that MLIR spells so, as in `ui8` or `complex<f32>`.
std::optional<DType> dtypeNamed(llvm::StringRef spelling);
/// The error message for an element type that has no dtype in Top.
std::string unsupportedElement(std::string_view spelling);
inline constexpr std::string_view needsRank =
    "a tensor needs a rank; only its sizes may be unknown";
/// The error for a shape that is over the limits, if it is.
std::optional<std::string> excessOf(llvm::ArrayRef<Dim> shape);

/// A constant from the bytes of all its elements, or of one that stands for them all. Null if they
/// are neither.
mlir::DenseElementsAttr elementsFromBytes(ArrayType type, llvm::StringRef bytes);
/// The same from a buffer, which is of rank 0 for a splat.
mlir::DenseElementsAttr elementsFromBuffer(ArrayType type, const Buffer& buffer);

/// The start of a name from a file that may be damaged, fit to be shown in a message.
std::string printable(llvm::StringRef name);

/// What a location tells. Either part may be null.
struct Origin {
  mlir::StringAttr name;
  mlir::LocationAttr place;
};

struct Op;

struct Region {
  ArrayTypes argumentTypes;
  ValueId firstArgument = 0;
  std::vector<Op> ops;
  llvm::SmallVector<ValueId> returned;
  /// The positions of the tokens among its results as they are written. Only bytecode tells.
  std::vector<int64_t> returnedTokens;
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
    return findAttribute(attributes, key);
  }
};

/// Leaves a `get_tuple_element` of `tuple` with only the operands that it passes on. False if its
/// index names no element.
bool narrowToElement(Op& op, const Type& tuple);

/// An argument of a function, with its tuples still whole.
struct Formal {
  size_t arrayCount = 0;
  /// The name in its location, if it has one.
  mlir::StringAttr label;
};

struct Function {
  mlir::StringAttr name;
  mlir::LocationAttr location;
  bool isPublic = true;
  /// One for each array among the arguments; null where it has none.
  llvm::SmallVector<mlir::StringAttr> argumentNames;
  /// The attributes of each array among the arguments, and of each result as it is written.
  std::vector<Attributes> argumentAttributes, resultAttributes;
  /// Those of the arrays that JAX donates.
  llvm::SmallVector<size_t, 0> donated;
  /// The positions of the tokens among the arguments as they are written.
  std::vector<int64_t> tokens;
  Region body;
  ValueId valueCount = 0;
  /// An attribute of an argument or a result shows that JAX wrote it.
  bool isFromJax = false;
  /// The first argument that stands for an array which the Python function captures.
  std::optional<size_t> capturedArgument;
  /// The error for differentiating it, where Top has exported it without all that a derivative
  /// needs.
  mlir::StringAttr noDerivative;

  /// Fills in the names and those marks, from the attributes of a generic `func.func`.
  void describe(llvm::ArrayRef<Formal> formals, const Attributes& header);
};

struct Module : llvm::MapVector<mlir::StringAttr, Function> {
  std::string name;
  Attributes attributes;
  /// The text of each `sdy.mesh`. Shardy's attributes are strings of their text too.
  llvm::StringMap<mlir::StringAttr> meshes;
  /// Its name or an attribute shows that JAX wrote it.
  bool isFromJax = false;
  /// JAX is running in this process, so the program can call back into it.
  bool hasPython = false;
  /// For bytecode, what the error for an unknown op says of versions.
  std::string versionNote;

  /// Takes in what a `builtin.module` says of itself. The symbol may be null.
  void describe(mlir::StringAttr symbol, const Attributes& header);
};

} // namespace top::ir::hlo

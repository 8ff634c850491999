// The grammar of a module, above that of its literals.
//
// MLIR's own parser is not used because it is tied to its release, and JAX prints with a later one:
// MLIR 22 refuses JAX's large bool constants.
#pragma once

#include "stablehlo/parse/literals.h"

namespace top::ir::hlo {

/// The arrays that one name stands for.
struct Span {
  ValueId first = 0;
  uint32_t count = 0;
};

struct Argument {
  llvm::StringRef name;
  size_t position = 0;
  Type type;
  mlir::StringAttr label;
  Attributes attributes;
};
using Arguments = llvm::SmallVector<Argument, 2>;

/// An op with its tuples still whole.
struct Statement {
  Op op;
  size_t position = 0;
  llvm::SmallVector<Span, 2> operands;
  /// The pretty syntax may leave out the inputs.
  FunctionType type;

  void add(llvm::StringRef key, mlir::Attribute value) {
    op.attributes.emplace_back(mlir::StringAttr::get(value.getContext(), key), value);
  }
};

class Parser : LiteralParser {
public:
  using LiteralParser::LiteralParser;

  Module file();

private:
  // Modules and functions
  void item();
  void module(bool generic);
  void mesh(bool generic);
  void function(bool generic, size_t start);
  Function prettyFunction(size_t start);
  Function genericFunction(size_t start);

  // Regions and values
  Arguments argumentList();
  Arguments blockArguments();
  Region region(const Arguments& arguments);
  void labelledRegion(Statement& s);
  Region block(const Arguments& arguments);
  void countValues(size_t count, size_t position);
  void bind(llvm::StringRef name, llvm::ArrayRef<Type> types, size_t position);
  Span define(const Type& type, size_t position);
  Span use();
  [[nodiscard]] ArrayTypes typesOf(llvm::ArrayRef<ValueId> values) const;

  // Ops
  Op statement();
  void flattenOperands(Statement& s);
  void operandList(Statement& s);
  void takeProperties(Op& op);
  void genericOp(Statement& s);

  // The pretty syntax
  void prettyOp(Statement& s);
  void returnOp(Statement& s);
  void constantOp(Statement& s);
  void whileOp(Statement& s);
  void reduceOp(Statement& s);
  void scanOp(Statement& s);
  Region binaryBody(llvm::StringRef name, ArrayType type, const Statement& s);
  void shardedOp(Statement& s);
  void ordinaryOp(Statement& s);
  void part(Statement& s);
  void subscripts(Statement& s);
  void keyedPart(Statement& s);

  Module module_;
  /// Of each value in the function being read.
  std::vector<ArrayType> types_;
  llvm::StringMap<llvm::SmallVector<Span, 1>> names_;
  llvm::SmallVector<llvm::StringRef> namesInOrder_;
  /// Definitions and uses. Aliases of tuple types let short text have very many.
  size_t valueCount_ = 0;
};

/// Checks the grammar, and that each value is defined before it is used with its own type.
Module parse(mlir::MLIRContext* context, std::string_view text, std::string_view fileName);

} // namespace top::ir::hlo

// Decodes types, attributes and locations into the forms that the parser of text gives them.
// Each is decoded at its first use, so one that Top has no use for may be of any kind.
#pragma once

#include "stablehlo/bytecode/tables.h"
#include "stablehlo/syntax.h"

#include <llvm/ADT/ScopeExit.h>

namespace top::ir::hlo::bytecode {

/// Each method that takes a cursor reads an entry's number from it.
class Literals {
public:
  Literals(mlir::MLIRContext* context, const Tables& tables);

  const Type& type(Cursor& in) { return typeAt(in, in.varint()); }
  const Type& typeAt(const Cursor& from, uint64_t number);

  mlir::Attribute attribute(Cursor& in) { return attributeAt(in, in.varint()); }
  /// Null if it is absent.
  mlir::Attribute optionalAttribute(Cursor& in);
  template <class Kind>
  Kind attributeOf(Cursor& in) {
    const auto found = llvm::dyn_cast<Kind>(attribute(in));
    if (!found) in.damaged("an attribute is of the wrong kind");
    return found;
  }

  Origin origin(Cursor& in);

  mlir::Builder make;

private:
  /// Counts a level of recursion for as long as the result lives, which also ends a cycle.
  [[nodiscard]] auto nest(const Cursor& from) {
    if (depth_ == maxDepth) from.damaged("entries nest more than {} levels deep", maxDepth);
    ++depth_;
    return llvm::scope_exit([this] { --depth_; });
  }

  // types.cpp
  DType elementType(Cursor& in);
  Type tensorType(Cursor& in, bool hasEncoding);
  Type tupleType(Cursor& in);
  Type decodeType(Entry entry);

  // attributes.cpp
  mlir::Attribute attributeAt(const Cursor& from, uint64_t number);
  mlir::Attribute decodeAttribute(Entry entry);
  mlir::Attribute builtinAttribute(Cursor& in);
  mlir::Attribute vhloAttribute(Cursor& in);
  mlir::Attribute list(Cursor& in);
  mlir::Attribute dictionary(Cursor& in);
  mlir::Attribute number(Cursor& in);
  mlir::Attribute tensor(Cursor& in);
  Origin decodeOrigin(Cursor& in);

  // shardy.cpp
  mlir::Attribute shardyAttribute(Cursor& in);

  const Tables& tables_;
  std::vector<std::optional<Type>> types_;
  std::vector<mlir::Attribute> attributes_;
  std::vector<std::optional<Origin>> origins_;
  int depth_ = 0;
};

/// Throws for an entry that a later version may have added.
[[noreturn]] void failUnknown(const Cursor& in, llvm::StringRef dialect, std::string_view what,
                              uint64_t code);

} // namespace top::ir::hlo::bytecode

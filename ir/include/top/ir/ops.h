// The `top` dialect. Create its ops with `Builder`, which infers and checks their types.
#pragma once

#include <top/ir/traits.h>
#include <top/spec.h>

#include <llvm/ADT/Hashing.h>
#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Dialect.h>
#include <mlir/IR/OpDefinition.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/InferTypeOpInterface.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

namespace top {
// NOLINTNEXTLINE(readability-identifier-naming): LLVM finds it by this name.
inline llvm::hash_code hash_value(Dim dim) { return dim.hash(); }
namespace ir {
class Builder;
}
} // namespace top

// clang-format off
#include <top/ir/dialect.h.inc>
#include <top/ir/enums.h.inc>
#include <top/ir/interfaces.h.inc>
#define GET_TYPEDEF_CLASSES
#include <top/ir/types.h.inc>
#define GET_ATTRDEF_CLASSES
#include <top/ir/attributes.h.inc>
#define GET_OP_CLASSES
#include <top/ir/ops.h.inc>
// clang-format on

namespace top::ir {

/// How an elementwise op's result dtype follows from the dtype that its operands share.
enum class ResultRule : uint8_t { same, boolean, real, complex, selected };

/// A row of elementwise.td.
struct ElementwiseInfo {
  Elementwise kind;
  llvm::StringLiteral opName;
  unsigned arity;
  llvm::StringLiteral takes;
  ResultRule gives;
  llvm::StringLiteral approximate;
  llvm::StringLiteral stablehloName;
  struct {
    int inSingle, inDouble, onIntegers;
  } cost;

  [[nodiscard]] bool accepts(DType dtype) const;
  [[nodiscard]] int costIn(DType dtype) const;
  [[nodiscard]] DType resultDtype(DType operands) const;
};

const ElementwiseInfo& infoOf(Elementwise kind);
llvm::ArrayRef<ElementwiseInfo> allElementwise();

/// True of an elementwise op whose result IEEE 754 does not fix, such as `exp`. The interpreter may
/// round it differently from compiled code, so it must not stand in for that.
bool isApproximated(mlir::Operation* op);

/// The op that `combiner` applies. `set` has none.
Elementwise elementwiseOf(Combiner combiner);

inline ArrayType typeOf(mlir::Value value) { return llvm::cast<ArrayType>(value.getType()); }

} // namespace top::ir

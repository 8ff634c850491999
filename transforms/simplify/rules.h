// The parts of `simplify`. No rule changes a result or a derivative, beyond the order of a sum and
// the rounding of a small power.
#pragma once

#include <top/ir/builder.h>

namespace top::transforms {

// Each of these gives a value equal to the one result of `op`, building just before `op` what it
// needs, or else null. None walks along a chain of ops.

mlir::Value foldConstants(ir::Builder& builder, mlir::Operation* op);
mlir::Value simplifyEmpty(ir::Builder& builder, mlir::Operation* op);
mlir::Value simplifyArithmetic(ir::Builder& builder, mlir::Operation* op);
mlir::Value simplifyLayout(ir::Builder& builder, mlir::Operation* op);
mlir::Value simplifyIndexing(ir::Builder& builder, mlir::Operation* op);

// These take a `scan`, `while` or `cond`. They only redirect uses, and leave it to
// `removeDeadCode` to drop the carries and results that have lost theirs.

/// Replaces an op that runs its body a known number of times, none or one, by the body's ops.
bool dissolveControlFlow(ir::Builder& builder, mlir::Operation* op);
/// Replaces the carries and slices that are known outside the op, or equal to others. Returns
/// whether that changed a region.
bool forwardArguments(ir::Builder& builder, mlir::Operation* op);
/// Does the same for the other results.
void forwardResults(ir::Builder& builder, mlir::Operation* op);
/// Moves to just before the op what its regions need not compute.
void hoistInvariants(mlir::Operation* op);

/// Returns whether it removed any carry, slice or result of a `scan`, `while` or `cond`.
bool removeDeadCode(mlir::func::FuncOp function);

/// The elements of a literal, or of a broadcast of one or an iota, if there are at most `limit`.
/// Otherwise null.
Buffer knownElements(mlir::Value value, int64_t limit);
/// The one real number in a scalar literal or a broadcast of one. Simplified splats all have that
/// form, so unlike `ir::splatValue` this need not follow a chain of layout ops.
std::optional<double> knownNumber(mlir::Value value);

inline ir::ShapeRef shapeOf(mlir::Value value) { return ir::typeOf(value).getShape(); }

inline bool isEmpty(mlir::Value value) {
  auto type = llvm::dyn_cast<ir::ArrayType>(value.getType());
  return type && llvm::is_contained(type.getShape(), Dim(0));
}

} // namespace top::transforms

// What keeps the cost of a loop's step at that of the elements that it touches.
#pragma once

#include <top/ir/builder.h>

namespace top::codegen {

/// The innermost loop that holds the op, or null.
mlir::Operation* loopAround(mlir::Operation* op);

/// Whether `part` has so few of the elements of `whole` that a pass over `whole` would dwarf it.
bool isSmallPart(double part, mlir::Value whole);

/// Whether an update, a loop or a branch could make a result in the array's memory. With `within`,
/// only the ops inside that count.
bool mayBeOverwritten(mlir::Value array, mlir::Operation* within = nullptr);

/// In a loop, writes a pad or a concatenation of a few small pieces among zeros, which is the
/// gradient of slices, as updates of zeros. Otherwise null.
ir::Val asUpdatedZeros(ir::Builder& builder, mlir::Operation* op);

/// Makes a window of an array that has to be read after an update of it come from the updated array
/// and the part that was overwritten. Otherwise the update would need a copy.
void readAfterUpdates(mlir::func::FuncOp function);

/// Writes the sum of an array and a small piece among zeros, which is the gradient of a slice, as
/// an update. Otherwise null.
ir::Val asWindowSum(ir::Builder& builder, ir::ElementwiseOp op);

/// Runs both sides of a branch in a loop, and chooses, if they only update a few elements. That
/// takes less than a branch that is mispredicted. Otherwise empty.
ir::Values withoutBranching(ir::Builder& builder, ir::CondOp op);

/// Writes a choice or a sum of arrays as updates of one of them, if it equals that one outside a
/// few windows. Otherwise null.
///   select(p, update(x, u), x)   becomes   update(x, select(p, u, window of x))
ir::Val asUpdates(ir::Builder& builder, ir::ElementwiseOp op);

} // namespace top::codegen

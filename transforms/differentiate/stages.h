// The three stages of differentiation. They work on functions that `Functions::open` has opened.
#pragma once

#include "common/functions.h"

#include <top/transforms/differentiate.h>

namespace top::transforms {

/// What the tangents of a `custom_vjp` are for.
enum class Direction : uint8_t {
  forward, ///< To be computed, by the transpose of its backward rule.
  reverse, ///< Only to be transposed, so they come from an opaque op that has that rule.
};

/// Throws unless the function has these arguments and auxiliary results.
void checkArguments(FuncOp function, ArrayRef<unsigned> arguments, const DiffOptions& options);

///   x... -> (y..., aux...)   becomes   (x..., dx...) -> (y..., aux..., dy...)
void addTangents(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                 Direction direction, const DiffOptions& options);

/// Leaves the primal part of a JVP in `function`, and returns its linear part. The tangents are
/// its last `tangentArguments` arguments and `tangentResults` results.
FuncOp splitTangents(Functions& functions, FuncOp function, size_t tangentArguments,
                     size_t tangentResults, const DiffOptions& options);

/// Splits each loop and branch that depends on `arguments` into one that does not and one that is
/// linear, in place. `splitTangents` leaves its linear part in this form.
void unzipControlFlow(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                      const DiffOptions& options);

/// Transposes a function in that form.
void transposeUnzipped(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                       const DiffOptions& options);

/// Transposes any function that is linear in `arguments`.
void transposeLinear(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                     const DiffOptions& options);

/// Replaces a long scan by a scan over checkpointed stretches of √T steps.
void checkpointScan(ir::ScanOp op);

/// Moves sums of thin products out of scans, at the price of stacking their operands.
void sinkProducts(Functions& functions, FuncOp function);

/// True of an array that some loop hands on from step to step, as it is or updated.
bool isCarried(Value array);

/// For comparisons only: a symbol counts as a size of some hundreds.
double roughBytes(Value value);

/// `count` positions from `first` on.
inline Positions positionRange(size_t first, size_t count) {
  return llvm::to_vector(llvm::seq<unsigned>(first, first + count));
}

} // namespace top::transforms

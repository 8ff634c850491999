// The ways in which an op can be cut into the same op on parts of its arrays.
#pragma once

#include <top/ir/builder.h>

namespace top::ir {

/// One of an op's loops whose iterations are independent. `[i,k] x [k,j]` has the factors i and j,
/// and k, which is a reduction.
struct Factor {
  /// The axes that it runs along have this size. Those of a `reshape` may have a multiple of it,
  /// and then a part of the factor is as large a share of the axis.
  Dim size;
  /// The axis in each array, or -1 where every part has the whole array.
  Axes operands, results;
  /// If so, each part gives whole results, which are then combined.
  std::optional<Combiner> reduction;
};

/// None for an op that cannot be cut, or has control flow. No factor has size 1.
llvm::SmallVector<Factor, 4> factorsOf(mlir::Operation* op);

/// `size` iterations of a factor, from the integer scalar `start`.
struct Part {
  const Factor* factor;
  Dim size;
  mlir::Value start;
};

/// Builds the op on `operands` that have been cut to the parts, which are of different factors.
Values buildPart(Builder& builder, mlir::Operation* op, mlir::ValueRange operands,
                 llvm::ArrayRef<Part> parts);

} // namespace top::ir

#pragma once

#include "kernel/node.h"

namespace top::codegen {

/// Whether `Elements` can compute any one element of the op's result by itself.
bool isInlinable(mlir::Operation* op);

/// Whether it can do so for an update, by testing whether the element lies in one of its few
/// windows. That is for where little of the result is read.
bool canReadThrough(mlir::Operation* op);

/// Roughly how far apart, along each axis, the elements lie in the array that `array` is a view of.
llvm::SmallVector<double, 4> distancesOf(mlir::Value array);

/// Builds the node for an element of an array, within one nest. Arrays in `materialized` are
/// loaded, and the ops behind all others become part of the node, with layout ops as index
/// arithmetic.
class Elements {
public:
  Elements(NodePool& pool, const llvm::DenseSet<mlir::Value>& materialized)
      : pool_(pool), materialized_(materialized), ranges_(&pool.dataRanges()) {}

  Ranges& ranges() { return ranges_; }

  /// `index` need be in bounds only where `guard` holds.
  const Node* at(mlir::Value array, Index index, const Node* guard = nullptr);
  /// Like `at`, but runs the array's own op even if the array is materialised.
  const Node* compute(mlir::Operation* op, const Index& index, const Node* guard = nullptr);
  /// The values that the scalar body of a reduction, scatter or sort yields for `arguments`.
  llvm::SmallVector<const Node*> call(mlir::Region& body, llvm::ArrayRef<const Node*> arguments);
  /// `value >= 0`, or null if that always holds.
  const Node* nonNegative(Dim value);

  /// Where an element of a window lies in the array that the window is cut from.
  struct Place {
    Index index;
    const Node* exists = nullptr; ///< False if the array is smaller than the window.
    const Node* fits = nullptr;   ///< False also if the window had to be clamped.
  };
  Place placeInSlice(llvm::ArrayRef<Dim> shape, mlir::ValueRange starts, llvm::ArrayRef<Dim> sizes,
                     const Index& index);
  /// `index` is into the result of a gather or the updates of a scatter, which is `windows`.
  Place placeInWindows(llvm::ArrayRef<Dim> shape, mlir::Value indices, ir::IndexingAttr indexing,
                       llvm::ArrayRef<Dim> windows, const Index& index, const Node* guard);

private:
  const Node* elementwise(ir::ElementwiseOp op, const Index& index, const Node* guard);
  const Node* bitcast(ir::BitcastOp op, const Index& index, const Node* guard);
  const Node* pad(ir::PadOp op, const Index& index, const Node* guard);
  const Node* updated(ir::DynamicUpdateSliceOp op, const Index& index, const Node* guard);
  const Node* scattered(ir::ScatterOp op, const Index& index, const Node* guard);
  const Node* isWithin(Dim offset, Dim size);
  const Node* counter(Dim value, DType dtype);
  const Node* read(mlir::Value array, const Place& place, const Node* guard);
  void shift(Place& place, unsigned axis, const Node* start, Dim room);

  NodePool& pool_;
  const llvm::DenseSet<mlir::Value>& materialized_;
  Ranges ranges_;
  /// Keyed by the load that would read the element.
  llvm::DenseMap<const Node*, const Node*> known_;
};

} // namespace top::codegen

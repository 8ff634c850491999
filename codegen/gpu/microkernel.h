// The innermost part of a matrix product: from tiles in shared memory to sums in registers.
#pragma once

#include "gpu/thread.h"

#include <memory>

namespace top::codegen::gpu {

class Microkernel {
public:
  virtual ~Microkernel() = default;

  /// Of the workgroup's tile of the result, and of the operands' tiles in cells of shared memory.
  int64_t rows = 0, columns = 0, k = 0;
  /// How many elements along K one cell holds.
  int64_t packing = 1;
  /// Each thread holds this many vectors of neighbouring columns, each of this length.
  int64_t vectors = 0, vectorLength = 0;
  /// Whether neighbours in shared memory differ in K, or else in row or column.
  bool kIsFastest = false;
  /// Of a cell.
  DType staged = f32;
  /// Roughly the instructions of a thread for each unit of K.
  double cost = 0;

  [[nodiscard]] int64_t step() const { return k * packing; }
  /// Where a cell lies in a tile of `size` rows or columns.
  [[nodiscard]] virtual Dim cell(int64_t size, Dim outer, Dim inK) const = 0;
  [[nodiscard]] int64_t cells(int64_t size) const {
    return (kIsFastest ? cell(size, size, 0) : cell(size, 0, k)).value();
  }
  /// Adds the product of two tiles to the thread's sums.
  virtual Values multiply(Thread& thread, mlir::Value lhs, mlir::Value rhs, Values sums) const = 0;
  /// The row and first column, within the tile, of one of the thread's vectors.
  [[nodiscard]] virtual std::pair<Dim, Dim> placeOf(const Thread& thread, Dim vector) const = 0;
};

/// The ways to sum, in `dtype`, products of operands that were widened to it from `narrow`. Shared
/// memory has room for two tiles of each operand.
std::vector<std::unique_ptr<Microkernel>> microkernelsFor(const GpuTarget& target, int64_t threads,
                                                          DType dtype, DType narrow);

} // namespace top::codegen::gpu

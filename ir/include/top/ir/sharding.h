// How an array is spread over the replicas.
#pragma once

#include <top/ir/builder.h>

#include <vector>

namespace top::ir {

/// Which part of one axis each replica has. Cuts are interned, and belong to no MLIR context.
class Cut {
public:
  /// Every replica has the whole axis.
  Cut() = default;
  /// The number of each replica's part. If all are 0, the axis is whole.
  explicit Cut(AxesRef parts);

  /// False of a whole axis.
  explicit operator bool() const { return parts_ != nullptr; }
  [[nodiscard]] int64_t count() const { return count_; }
  /// Empty for a whole axis.
  [[nodiscard]] AxesRef parts() const { return parts_ != nullptr ? AxesRef(*parts_) : AxesRef(); }
  [[nodiscard]] int64_t partOf(int64_t replica) const {
    return parts_ != nullptr ? (*parts_)[replica] : 0;
  }
  /// The last parts may reach beyond the end of the axis.
  [[nodiscard]] Dim partSize(Dim whole) const { return Dim::ceil_div(whole, count_); }

  friend bool operator==(Cut, Cut) = default;

private:
  const std::vector<int64_t>* parts_ = nullptr;
  int64_t count_ = 1;
};

/// One cut for each axis of an array. They are independent.
using Sharding = llvm::SmallVector<Cut, 4>;

/// The number of replicas that the cuts are for, or 0 if all are whole.
int64_t replicasOf(llvm::ArrayRef<Cut> cuts);
/// Whether each combination of parts is on equally many replicas, as for the axes of a mesh.
bool areIndependent(llvm::ArrayRef<Cut> cuts);
/// Groups in which each combination of the parts of `varying` occurs once, in row-major order, and
/// whose members agree in their parts of `fixed`. All these cuts must be independent.
std::vector<Axes> groupsAlong(llvm::ArrayRef<Cut> varying, llvm::ArrayRef<Cut> fixed);
Shape partShape(ShapeRef whole, llvm::ArrayRef<Cut> sharding);

/// Throws, at `location`, unless `cuts` is a sharding of an array of that rank.
Sharding shardingOf(mlir::Location location, mlir::ArrayAttr cuts, int64_t rank);
template <class Op>
Sharding shardingOf(Op op) {
  return shardingOf(op.getLoc(), op.getCuts(), op.getInput().getType().getRank());
}

// Axes that `sharding` does not reach are whole.
Val distribute(Val x, llvm::ArrayRef<Cut> sharding = {}, bool isOpen = false);
Val part(Val x, llvm::ArrayRef<Cut> sharding);
Val assemble(Val x, llvm::ArrayRef<Cut> sharding, ShapeRef whole);

/// The number of this replica's part, as an i64 scalar.
Val partNumber(Builder& b, Cut cut);

} // namespace top::ir

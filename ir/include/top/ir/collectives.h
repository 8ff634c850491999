// Builds and reads `top.collective`, whose meaning ops.td gives.
#pragma once

#include <top/ir/builder.h>

#include <string>
#include <vector>

namespace top::ir {

/// The attributes of a `CollectiveOp`.
struct Collective {
  CollectiveKind kind = CollectiveKind::all_reduce;
  std::optional<Combiner> combiner;
  std::vector<Axes> groups;
  int64_t replicas = 0;

  static Collective of(CollectiveOp op);

  /// The number in each group, or 0 if they differ or the op does not say.
  [[nodiscard]] int64_t groupSize() const;
  /// The number of replicas in all groups.
  [[nodiscard]] int64_t listed() const;
  /// True if the number of replicas is known, and all are in groups of one size.
  [[nodiscard]] bool dividesEvenly() const;
  /// The type rule.
  [[nodiscard]] llvm::SmallVector<mlir::Type> resultTypes(mlir::Location location,
                                                          mlir::TypeRange inputs) const;
  /// No inputs give no op.
  Values build(Builder& b, mlir::ValueRange inputs) const;
  /// What tells the runtime's host function to do this.
  [[nodiscard]] std::string config() const;
};

/// The runtime's host functions.
inline constexpr llvm::StringLiteral collectiveFunction = "top.mpi.collective";
inline constexpr llvm::StringLiteral replicaIdFunction = "top.mpi.replica_id";
inline constexpr llvm::StringLiteral replicaCountFunction = "top.mpi.require_count";
/// Makes a call fail in a job of another size.
void requireReplicas(Builder& b, int64_t count);
/// Turns `collective` and `replica_id` into calls of those.
void lowerCollectives(mlir::func::FuncOp function);

/// Cuts `axis` into `count` equal parts, which become the rows of a new first axis.
Val splitIntoRows(Val x, int64_t axis, int64_t count);
/// The inverse: concatenates the rows along their `axis`.
Val joinRows(Val rows, int64_t axis);
Val rowAt(Val rows, Val index);

Val replicaId(Builder& b);
/// A bool scalar: whether this replica is one of `ids`.
Val isReplicaAmong(Builder& b, AxesRef ids);

} // namespace top::ir

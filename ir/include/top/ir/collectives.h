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
  /// The type rule.
  [[nodiscard]] llvm::SmallVector<mlir::Type> resultTypes(mlir::Location location,
                                                          mlir::TypeRange inputs) const;
  /// No inputs give no op.
  Values build(Builder& b, mlir::ValueRange inputs) const;
  /// What tells the runtime's host function to do this.
  [[nodiscard]] std::string config() const;
};

Val replicaId(Builder& b);
/// A bool scalar: whether this replica is one of `ids`.
Val isReplicaAmong(Builder& b, AxesRef ids);

} // namespace top::ir

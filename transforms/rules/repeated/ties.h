// Which values of one `eigh` or `svd` repeat at run time, and what that leaves unknown.
#pragma once

#include "rules/repeated/doubts.h"
#include "rules/repeated/trail.h"

namespace top::transforms {

/// The clusters of equal values of one factorisation. The methods that take a trail return an
/// element for each matrix of the batch and each value that the trail covers.
class Ties {
public:
  /// Builds after `op`.
  Ties(Builder& b, Operation* op);

  /// The trail of each result of the op.
  [[nodiscard]] ArrayRef<Trail> starts() const { return starts_; }
  /// The doubt that a result has whatever is done with it. May be null.
  [[nodiscard]] Val doubtAtStart(const Trail& trail) const;
  /// An infinitesimal that moves with the matrices that have ties.
  [[nodiscard]] Val change() const { return change_; }
  [[nodiscard]] Val resolution() const { return resolution_; }
  [[nodiscard]] bool isComplex() const { return isComplex_; }

  [[nodiscard]] Val repeats(const Trail& trail) const;
  /// Singular values that are zero, which is a tie with their own negatives.
  [[nodiscard]] Val zeros(const Trail& trail) const { return trail.window(of(trail.sides).zeros); }
  /// How far each value is from the farthest of its cluster.
  [[nodiscard]] Val widths(const Trail& trail) const { return trail.window(widths_); }
  /// The diagonal of E^H E.
  [[nodiscard]] Val couplingSquared(const Trail& trail) const { return trail.window(squares_); }
  /// Where `x`, of the trail's shape, differs within a cluster.
  [[nodiscard]] Val unevenIn(const Trail& trail, Val x) const;

  /// The order from which derivatives are unknown, for a use that treats the members of a cluster
  /// separately.
  [[nodiscard]] Val doubtIfApart(const Trail& trail) const;
  /// The same for a use that sums over the values or vectors.
  [[nodiscard]] Val doubtIfSummed(const Trail& trail) const;

private:
  /// About all the values, or all the vectors of one side.
  struct Columns {
    Val tied; ///< For each two.
    Val zeros;
    /// Zero singular values whose vectors are not unique, since the null space has more dimensions
    /// than the factor has columns for.
    Val loose;
    /// Zeros for which the rule leaves out the part that would raise the rank.
    Val dropped;
  };

  [[nodiscard]] const Columns& of(Sides sides) const {
    return columns_[sides == bothSides ? noSide : sides];
  }
  void startEigh(ir::EighOp op);
  void startSvd(ir::SvdOp op);
  /// Sets what depends on the coupling, and returns that.
  Val couple(Val input, Val degenerate, function_ref<Val()> coupling);
  [[nodiscard]] Trail start(Sides sides, Val shadow) const;
  /// Where a cluster reaches beyond the trail's positions.
  [[nodiscard]] Val isCut(const Trail& trail) const;
  /// The doubt in vectors or pairs, if those that are `singled` out must have no weight.
  [[nodiscard]] Val doubtInVectors(const Trail& trail, Val singled) const;

  Builder& b_;
  bool isComplex_;
  std::array<Columns, 3> columns_;
  SmallVector<Trail, 3> starts_;
  Val resolution_, widths_, change_, squares_;
  /// For each matrix, whether zeros make the second derivatives of all its vectors lack a term.
  Val incomplete_;
};

} // namespace top::transforms

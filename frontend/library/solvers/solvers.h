// What the iterative solvers share. Each works on its tree as one vector.
#pragma once

#include <top/implicit.h>

namespace top::detail {

using VectorMap = TreeMap<Array>;

Array vector_of(TreeView tree);
/// `f` and `like` must outlive the result.
VectorMap on_vectors(const TreeMap<Tree>& f, const Tree& like);
double epsilon_of(const Array& v);
void check_tolerances(double relative, double absolute);

/// Reductions over the unknown. If the equation's function has collectives, the replicas hold one
/// system between them, and all must come to the same decisions.
class Space {
public:
  Space(const TreeMap<Tree>& f, const Tree& like);

  /// The sum of the replicas' scalars.
  [[nodiscard]] Array total(const Array& scalar) const;
  [[nodiscard]] Array dot(const Array& a, const Array& b) const; ///< Its real part.
  [[nodiscard]] Array length(const Array& v) const;
  [[nodiscard]] Array largest(const Array& v) const; ///< Of the magnitudes.
  [[nodiscard]] Array all(const Array& flags) const;

private:
  bool spans_replicas_ = false;
};

/// What a solver with this option does, here in the trace.
OnFailure action_for(OnFailure option);
/// `f`, which must outlive the result, with the solvers in it taking `action` where they would
/// throw.
TreeMap<Tree> with_inner_failures(OnFailure action, const TreeMap<Tree>& f);

/// A solver's result as the leaves of `x`, then those of `info`. Unless `action` is `keep`, an `x`
/// that has not converged is NaN.
Tree packed(const Tree& like, const Array& x, const SolveInfo& info, OnFailure action);
Solution<Tree> unpacked(TreeView like, const Tree& result);

} // namespace top::detail

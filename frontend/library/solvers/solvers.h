// What the iterative solvers share. Each works on its tree as one vector.
#pragma once

#include <top/implicit.h>

#include <llvm/ADT/STLFunctionalExtras.h>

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

  [[nodiscard]] bool spans_replicas() const { return spans_replicas_; }
  /// The sum over the replicas.
  [[nodiscard]] Array total(const Array& scalar) const;
  [[nodiscard]] Array dot(const Array& a, const Array& b) const; ///< Its real part.
  [[nodiscard]] Array length(const Array& v) const;
  [[nodiscard]] Array largest(const Array& v) const; ///< Of the magnitudes.
  [[nodiscard]] Array all(const Array& flags) const;

private:
  bool spans_replicas_ = false;
};

/// The bounds on an unknown, in its coordinates.
class Box {
public:
  Box(const std::optional<Tree>& lower, const std::optional<Tree>& upper, const Tree& like);

  [[nodiscard]] bool is_bounded() const { return !lower_.is_null(); }
  [[nodiscard]] Array clip(const Array& x) const;
  /// True where a bound keeps `x` from moving in `direction`.
  [[nodiscard]] Array blocks(const Array& x, const Array& direction) const;
  /// An equation whose root is the minimum: the gradient, or for an unknown that is at a bound, its
  /// distance from that. Its Jacobian is symmetric.
  [[nodiscard]] Array optimality(const VectorMap& gradient, const Array& x) const;

private:
  Array lower_, upper_;
};

/// Numbers of about 1 in size, without a pattern that an equation might be blind to.
Array scattered(const Array& like, std::int64_t seed);
/// Runs a solver's body, which returns what `packed` makes, in a trace.
Solution<Tree> solver_call(const char* name, TreeView like, Where where,
                           llvm::function_ref<Tree()> body);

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

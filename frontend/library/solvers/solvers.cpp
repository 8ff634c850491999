#include "library/solvers/solvers.h"

#include "core/floats.h"
#include "transform/staging.h"

#include <top/collectives.h>
#include <top/elementwise.h>
#include <top/numeric.h>
#include <top/products.h>
#include <top/reductions.h>

#include <llvm/ADT/ScopeExit.h>

#include <cmath>

namespace top::detail {

Array vector_of(TreeView tree) { return ravel(tree, Call::where()); }

VectorMap on_vectors(const TreeMap<Tree>& f, const Tree& like) {
  return [&](const Array& v) { return vector_of(f(unravel(like, v))); };
}

double epsilon_of(const Array& v) { return dtypes::limits(real_dtype(v.dtype())).epsilon; }

void check_tolerances(double relative, double absolute) {
  if (relative >= 0 && absolute >= 0) return;
  fail(ErrorKind::invalid_argument, "the tolerances must not be negative, but are {} and {}",
       relative, absolute);
}

Space::Space(const TreeMap<Tree>& f, const Tree& like) {
  const auto flat = [&](const Arrays& x) { return f(Tree(like, x)).leaves(); };
  trace_flat(flat, like.leaves()).closure.module->walk([&](ir::CollectiveOp op) {
    spans_replicas_ |= op.getKind() != ir::CollectiveKind::replicated;
  });
}

Array Space::total(const Array& scalar) const {
  return spans_replicas_ ? top::all_reduce(scalar) : scalar;
}

Array Space::dot(const Array& a, const Array& b) const { return total(real(vdot(a, b))); }

Array Space::length(const Array& v) const {
  return spans_replicas_ ? sqrt(total(square(linalg::norm(v)))) : linalg::norm(v);
}

Array Space::largest(const Array& v) const {
  const Array own = reduce_max(abs(v), 0);
  return spans_replicas_ ? top::all_reduce(own, Reduction::max) : own;
}

Array Space::all(const Array& flags) const {
  const Array own = top::all(flags);
  return spans_replicas_ ? top::all_reduce(own, Reduction::all) : own;
}

OnFailure action_for(OnFailure option) {
  return option == OnFailure::error ? Scope::inherited().on_failure : option;
}

TreeMap<Tree> with_inner_failures(OnFailure action, const TreeMap<Tree>& f) {
  return [action, &f](const Tree& x) {
    Scope& scope = *Scope::current();
    const llvm::scope_exit restore(
        [&scope, outer = scope.set_on_failure(action)] { scope.set_on_failure(outer); });
    return f(x);
  };
}

Tree packed(const Tree& like, const Array& x, const SolveInfo& info, OnFailure action) {
  const Array shown = action == OnFailure::keep ? x : where(info.converged, x, NAN);
  return Tree::make(join(unravel(like, shown).leaves(), tree_leaves(info)));
}

Solution<Tree> unpacked(TreeView like, const Tree& result) {
  const Arrays leaves = result.leaves();
  const auto info = llvm::ArrayRef(leaves).take_back(3);
  return {Tree(like, leaves), {info[0], info[1], info[2]}};
}

} // namespace top::detail

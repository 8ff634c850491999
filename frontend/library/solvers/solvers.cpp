#include "library/solvers/solvers.h"

#include "core/floats.h"
#include "transform/implicit.h"
#include "transform/staging.h"

#include <top/collectives.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/layout.h>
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

Box::Box(const std::optional<Tree>& lower, const std::optional<Tree>& upper, const Tree& like) {
  if (!lower && !upper) return;
  const auto coordinates = [&](const std::optional<Tree>& bound, const char* what, double open) {
    if (!bound) return full_like(coordinates_of(like), open);
    check_structure(what, *bound, "the guess", like, Statics::ignored);
    Arrays leaves = bound->leaves();
    for (auto [leaf, model] : llvm::zip_equal(leaves, like.leaves())) {
      if (is_complex(model.dtype()))
        fail(ErrorKind::dtype_mismatch, "a complex unknown cannot have bounds");
      leaf = broadcast_to(convert(leaf, model.dtype()), model.shape());
    }
    return coordinates_of(Tree(like, leaves));
  };
  lower_ = coordinates(lower, "the lower bound", -INFINITY);
  upper_ = coordinates(upper, "the upper bound", INFINITY);
}

// Bounds that cross hold no point, and the NaN fails the solve.
Array Box::clip(const Array& x) const {
  return is_bounded() ? where(lower_ <= upper_, top::clip(x, lower_, upper_), NAN) : x;
}

Array Box::blocks(const Array& x, const Array& direction) const {
  if (!is_bounded()) return zeros(x.shape(), bool_);
  return ((x <= lower_) & (direction <= 0)) | ((x >= upper_) & (direction >= 0));
}

Array Box::optimality(const VectorMap& gradient, const Array& x) const {
  if (!is_bounded()) return gradient(x);
  const Array is_low = x <= lower_, is_held = is_low | (x >= upper_);
  const Array pinned = where(is_held, where(is_low, lower_, upper_), x);
  return where(is_held, x - pinned, gradient(pinned));
}

Array scattered(const Array& like, std::int64_t seed) {
  // The fractional parts of the multiples of an irrational number spread evenly. They are in fixed
  // point, so that a solver in `f32` needs no `f64`.
  const double step = std::fmod(std::sqrt(2.0 + static_cast<double>(4 * seed)), 1);
  const Array fractions =
      (top::arange(like.size(), u32) + 1) * static_cast<std::uint32_t>(step * 0x1p32);
  return convert(reshape(convert(fractions, f32) * 0x1p-32 + 0.5, like.shape()), like.dtype());
}

Solution<Tree> solver_call(const char* name, TreeView like, Where where,
                           llvm::function_ref<Tree()> body) {
  return unpacked(like, transformation(name, where, [&] { return trees_of(body()); }).front());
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

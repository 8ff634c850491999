// Conjugate gradients and Newton's method. Both iterate on their tree as one vector.
#include "library/floats.h"
#include "transform/implicit.h"
#include "transform/staging.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/products.h>
#include <top/reductions.h>

#include <cmath>

namespace top::detail {
namespace {

using VectorMap = TreeMap<Array>;

Array vector_of(TreeView tree) { return ravel(tree, Call::where()); }

VectorMap on_vectors(const TreeMap<Tree>& f, const Tree& like) {
  return [&](const Array& v) { return vector_of(f(unravel(like, v))); };
}

Array real_dot(const Array& a, const Array& b) { return real(vdot(a, b)); }
Array length(const Array& v) { return sqrt(real_dot(v, v)); }
double epsilon_of(const Array& v) { return limits_of(real_dtype(v.dtype())).epsilon; }

void check_tolerances(double relative, double absolute) {
  if (relative >= 0 && absolute >= 0) return;
  fail(ErrorKind::invalid_argument, "the tolerances must not be negative, but are {} and {}",
       relative, absolute);
}

/// A solver's result as the leaves of `x`, then those of `info`.
Tree packed(const Tree& like, const Array& x, const SolveInfo& info) {
  return Tree::make(join(unravel(like, x).leaves(), tree_leaves(info)));
}

Solution<Tree> unpacked(TreeView like, const Tree& result) {
  const Arrays leaves = result.leaves();
  const auto info = llvm::ArrayRef(leaves).take_back(3);
  return {Tree(like, leaves), {info[0], info[1], info[2]}};
}

Tree conjugate(const Tree& x) {
  Arrays leaves = x.leaves();
  for (Array& leaf : leaves) leaf = conj(leaf);
  return {x, leaves};
}

struct CgState {
  Array x, residual, direction;
  Array alignment; ///< Of the residual with its preconditioned self.
  Array steps;
};

Tree conjugate_gradients(const TreeMap<Tree>& matvec, const Tree& rhs,
                         const CgOptions<Tree>& options) {
  const VectorMap multiply = on_vectors(matvec, rhs);
  const auto precondition = [&](const Array& v) {
    if (!options.preconditioner) return v;
    const Tree x = unravel(rhs, v);
    return vector_of(Tree(x, conform("the preconditioner's result", options.preconditioner(x), x)));
  };
  // Scaled to order one, since the squares of a tiny or huge tangent would leave the dtype's range.
  const Array given = vector_of(rhs);
  const Array largest = reduce_max(abs(given), 0);
  const Array scale = where(largest > 0, largest, 1), b = given / scale;
  const double tolerance = options.tolerance.value_or(std::pow(epsilon_of(b), 0.75));
  check_tolerances(tolerance, options.absolute_tolerance);
  const Array goal = maximum(tolerance * length(b), options.absolute_tolerance / scale);
  const Dim max_steps = options.max_steps.position.value_or(10 * b.size());

  Array x = zeros_like(b), residual = b;
  if (options.guess) {
    // The guess is for one right-hand side, and a derivative solves for others.
    const Array guess = vector_of(Tree(rhs, conform("the guess", *options.guess, rhs))) / scale;
    const Array left = b - multiply(guess), better = length(left) < length(b);
    x = where(better, guess, x);
    residual = where(better, left, b);
  }
  const Array first = precondition(residual);
  const CgState end = top::while_loop(
      [&](const CgState& s) { return (length(s.residual) > goal) & (s.steps < max_steps); },
      [&](const CgState& s) {
        const Array image = multiply(s.direction);
        const Array rate = s.alignment / real_dot(s.direction, image);
        const Array next = s.residual - rate * image, improved = precondition(next);
        const Array alignment = real_dot(next, improved);
        return CgState{s.x + rate * s.direction, next,
                       improved + alignment / s.alignment * s.direction, alignment, s.steps + 1};
      },
      CgState{x, residual, first, real_dot(residual, first), zeros({}, i64)});
  const Array left = length(end.residual);
  // A right-hand side with a NaN takes no step, and must not give zeros.
  const Array solution = where(isnan(left), left, end.x * scale);
  return packed(rhs, solution, {left <= goal, end.steps, left * scale});
}

struct NewtonState {
  Array x, value, steps;
  Array converged, stuck;
};

struct Trial {
  Array fraction, value;
};

Tree newton_steps(const TreeMap<Tree>& f, const Tree& guess, const NewtonOptions<Tree>& options) {
  constexpr double least_decrease = 1e-4, least_fraction = 1e-9;
  const VectorMap evaluate = on_vectors(f, guess);
  const Solver& linear_solve = options.linear_solve ? options.linear_solve : dense_solver();
  const Array start = vector_of(guess), first = evaluate(start);
  const double tolerance = options.tolerance.value_or(std::sqrt(epsilon_of(start)));
  const double absolute = options.absolute_tolerance.value_or(16 * epsilon_of(start));
  check_tolerances(tolerance, absolute);

  const auto advance = [&](const NewtonState& s) {
    const Array step =
        vector_of(linear_solve(derivative_at(f, unravel(guess, s.x)), unravel(guess, -s.value)));
    Array small = length(step) <= maximum(tolerance * length(s.x), absolute);
    // An exact solve gives no step at all only where the slope is infinite.
    if (!options.linear_solve) small = small & any(step != 0);
    // Close to the root the residual is rounding noise, which no step need reduce.
    const auto accepted = [&](const Trial& t) {
      return small | (length(t.value) <= (1 - least_decrease * t.fraction) * length(s.value));
    };
    const Trial last = top::while_loop(
        [&](const Trial& t) { return ~accepted(t) & (t.fraction > least_fraction); },
        [&](const Trial& t) {
          return Trial{t.fraction / 2, evaluate(s.x + t.fraction / 2 * step)};
        },
        Trial{ones({}, real_dtype(step.dtype())), evaluate(s.x + step)});
    const Array moved = accepted(last), value = where(moved, last.value, s.value);
    return NewtonState{where(moved, s.x + last.fraction * step, s.x), value, s.steps + 1,
                       small | all(value == 0), ~moved};
  };
  const NewtonState end = top::while_loop(
      [&](const NewtonState& s) { return ~s.converged & ~s.stuck & (s.steps < options.max_steps); },
      advance, NewtonState{start, first, zeros({}, i64), all(first == 0), zeros({}, bool_)});
  return packed(guess, end.x, {end.converged, end.steps, length(end.value)});
}

} // namespace

Solution<Tree> cg(const TreeMap<Tree>& matvec, TreeView b, const CgOptions<Tree>& options,
                  Where where) {
  const Call call("cg", where);
  const Solver solve = [&](const TreeMap<Tree>& map, const Tree& rhs) {
    const Call inside("cg", where);
    return conjugate_gradients(map, rhs, options);
  };
  // The transpose of a Hermitian matrix is its conjugate, and so is the preconditioner for that.
  CgOptions<Tree> conjugated = options;
  if (options.preconditioner) {
    conjugated.preconditioner = [&](const Tree& x) {
      return conjugate(options.preconditioner(conjugate(x)));
    };
  }
  const Solver transposed = [&](const TreeMap<Tree>& map, const Tree& rhs) {
    const Call inside("cg", where);
    return conjugate_gradients(map, rhs, conjugated);
  };
  const bool real = llvm::none_of(
      b.leaves(), [](const Array& leaf) { return !leaf.is_null() && is_complex(leaf.dtype()); });
  return unpacked(b, custom_linear_solve(matvec, b, solve, real ? Solver() : transposed, where));
}

Solution<Tree> newton(const TreeMap<Tree>& f, TreeView guess, const NewtonOptions<Tree>& options,
                      Where where) {
  const Call call("newton", where);
  const Solver solve = [&](const TreeMap<Tree>& equation, const Tree& start) {
    const Call inside("newton", where);
    return newton_steps(equation, start, options);
  };
  return unpacked(guess, custom_root(f, guess, solve, options.linear_solve, where));
}

} // namespace top::detail

// Conjugate gradients, with a preconditioner.
#include "core/debug.h"
#include "library/solvers/solvers.h"
#include "transform/implicit.h"
#include "transform/staging.h"

#include <top/creation.h>
#include <top/elementwise.h>

#include <cmath>

namespace top::detail {
namespace {

Tree conjugate(const Tree& x) {
  Arrays leaves = x.leaves();
  for (Array& leaf : leaves) leaf = conj(leaf);
  return {x, leaves};
}

struct State {
  Array x, residual, direction;
  Array alignment; ///< Of the residual with its preconditioned self.
  Array steps;
};

/// `subject` says in an error what was being solved for.
Tree conjugate_gradients(const TreeMap<Tree>& matvec, const Tree& rhs,
                         const CgOptions<Tree>& options, std::string_view subject) {
  // The loop holds no checks, which would make `vmap` run it once for each example. A NaN product
  // fails the solve, and a preconditioner need only be rough.
  const TreeMap<Tree> product = with_inner_failures(OnFailure::nan, matvec);
  const TreeMap<Tree> preconditioner = with_inner_failures(OnFailure::keep, options.preconditioner);
  const VectorMap multiply = on_vectors(product, rhs);
  const auto precondition = [&](const Array& v) {
    if (!options.preconditioner) return v;
    const Tree x = unravel(rhs, v);
    return vector_of(Tree(x, conform("the preconditioner's result", preconditioner(x), x)));
  };
  const Space space(product, rhs);
  const auto length = [&](const Array& v) { return sqrt(space.dot(v, v)); };
  // Scaled to order one, since the squares of a tiny or huge tangent would leave the dtype's range.
  const Array given = vector_of(rhs), largest = space.largest(given);
  const Array scale = where(largest > 0, largest, 1), b = given / scale, whole = length(b);
  const double tolerance = options.tolerance.value_or(std::pow(epsilon_of(b), 0.75));
  check_tolerances(tolerance, options.absolute_tolerance);
  const Array goal = maximum(tolerance * whole, options.absolute_tolerance / scale);
  const Array none = zeros({}, i64);
  const std::optional<Dim> limit = options.max_steps.position;
  const Array max_steps = limit ? none + *limit : space.total(none + 10 * b.size());

  Array x = zeros_like(b), residual = b;
  if (options.guess) {
    const Array guess = vector_of(Tree(rhs, conform("the guess", *options.guess, rhs))) / scale;
    const Array left = b - multiply(guess), better = length(left) < whole;
    x = where(better, guess, x);
    residual = where(better, left, b);
  }
  const Array first = precondition(residual);
  const State end = top::while_loop(
      [&](const State& s) { return (length(s.residual) > goal) & (s.steps < max_steps); },
      [&](const State& s) {
        const Array image = multiply(s.direction);
        const Array rate = s.alignment / space.dot(s.direction, image);
        const Array next = s.residual - rate * image, improved = precondition(next);
        const Array alignment = space.dot(next, improved);
        return State{s.x + rate * s.direction, next,
                     improved + alignment / s.alignment * s.direction, alignment, s.steps + 1};
      },
      State{x, residual, first, space.dot(residual, first), none});

  // Rounding keeps the actual residual above the loop's, by the condition number times epsilon. If
  // that leaves no digit, the matrix is singular, and the loop's residual means nothing.
  const Array actual = length(b - multiply(end.x));
  const Array left = where(actual <= goal + whole / 2, length(end.residual), actual);
  const SolveInfo info{left <= goal, end.steps, left * scale};
  if (options.on_failure == OnFailure::error) {
    // A right-hand side that is not finite gives NaN, as it does in any op.
    check_unless_exported(
        info.converged | isnan(whole),
        fmt::format("cg: {} did not converge: after {{}} steps the residual is {{:.3g}}, and the "
                    "goal is {{:.3g}}; see that the map is Hermitian and positive definite, raise "
                    "max_steps, or set on_failure to handle that yourself",
                    subject),
        {info.steps, info.residual, goal * scale});
  }
  // A right-hand side that is not finite takes no step, and must give NaN rather than the initial
  // zeros.
  return packed(rhs, where(isnan(left), left, end.x * scale), info, options.on_failure);
}

} // namespace

Solution<Tree> cg(const TreeMap<Tree>& matvec, TreeView b, const CgOptions<Tree>& options,
                  Where where) {
  const Call call("cg", where);
  CgOptions<Tree> first = options;
  first.on_failure = action_for(options.on_failure);
  const bool throws = first.on_failure == OnFailure::error;

  // The guess and the absolute tolerance are for one right-hand side, and derivatives have others.
  CgOptions<Tree> later = options;
  later.guess.reset();
  later.absolute_tolerance = 0;
  if (later.tolerance == 0) later.tolerance.reset();
  later.on_failure = throws ? OnFailure::error : OnFailure::nan;
  // The transpose of a Hermitian matrix is its conjugate, and so is the preconditioner for that.
  CgOptions<Tree> conjugated = later;
  if (options.preconditioner) {
    conjugated.preconditioner = [&](const Tree& x) {
      return conjugate(options.preconditioner(conjugate(x)));
    };
  }

  const auto solver = [where](const CgOptions<Tree>& chosen, std::string_view subject) -> Solver {
    return [&chosen, subject, where](const TreeMap<Tree>& map, const Tree& rhs) {
      const Call inside("cg", where);
      return conjugate_gradients(map, rhs, chosen, subject);
    };
  };
  constexpr std::string_view derivative = "the solve for a derivative";
  const bool real = llvm::none_of(
      b.leaves(), [](const Array& leaf) { return !leaf.is_null() && is_complex(leaf.dtype()); });
  return unpacked(b, linear_solve(throws ? matvec : with_inner_failures(OnFailure::nan, matvec), b,
                                  solver(first, "the solve"), solver(later, derivative),
                                  real ? Solver() : solver(conjugated, derivative), where));
}

} // namespace top::detail

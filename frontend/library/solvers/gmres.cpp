// Restarted GMRES, with the preconditioner on the right so that it minimises the true residual.
#include "core/debug.h"
#include "library/solvers/solvers.h"
#include "transform/implicit.h"
#include "transform/staging.h"

#include <top/autodiff.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/linalg.h>
#include <top/products.h>

#include <cmath>

namespace top::detail {
namespace {

/// Arnoldi's process, with the QR factorisation of its Hessenberg matrix.
struct Krylov {
  Array basis;     ///< Orthonormal rows.
  Array rotations; ///< Q, conjugated and transposed: the product of Givens's rotations so far.
  Array triangle;  ///< R, transposed.
  Array count;
  Array stretch; ///< The most that the matrix has lengthened a vector.
};

struct State {
  Array x, residual, steps, stretch;
  Array progressed; ///< Whether the last cycle shortened the residual.
};

class Gmres {
public:
  Gmres(const TreeMap<Tree>& matvec, const Tree& rhs, const GmresOptions<Tree>& options)
      : options_(options), like_(rhs), product_(with_inner_failures(OnFailure::nan, matvec)),
        multiply_(on_vectors(product_, like_)), space_(product_, like_) {
    // Scaled to order one, since the squares of a tiny or huge tangent would leave the dtype's
    // range.
    const Array given = vector_of(rhs), largest = space_.largest(given), none = zeros({}, i64);
    scale_ = where(largest > 0, largest, 1);
    b_ = given / scale_;
    tolerance_ = options.tolerance.value_or(std::pow(epsilon_of(b_), 0.75));
    check_tolerances(tolerance_, options.absolute_tolerance);
    if (options.restart < 1)
      fail(ErrorKind::invalid_argument, "restart must be positive, but is {}", options.restart);
    goal_ = maximum(tolerance_ * length(b_), options.absolute_tolerance / scale_);
    const std::optional<Dim> limit = options.max_steps.position;
    max_steps_ = limit ? none + *limit : space_.total(none + 10 * b_.size());
    size_ = b_.size().is_static() && !space_.spans_replicas()
                ? std::clamp<std::int64_t>(b_.size().value(), 1, options.restart)
                : options.restart;
  }

  [[nodiscard]] Tree solve(std::string_view subject) const {
    const Array whole = length(b_);
    State start{zeros_like(b_), b_, zeros({}, i64), zeros_like(whole), ones({}, bool_)};
    if (options_.guess) {
      const Array guess =
          vector_of(Tree(like_, conform("the guess", *options_.guess, like_))) / scale_;
      const Array left = b_ - multiply_(guess), better = length(left) < whole;
      start.x = where(better, guess, start.x);
      start.residual = where(better, left, b_);
    }
    const State end = top::while_loop(
        [&](const State& s) {
          return (length(s.residual) > goal_) & s.progressed & (s.steps < max_steps_);
        },
        [&](const State& s) { return cycle(s); }, start);

    // Rounding x leaves a residual of epsilon |A| |x|. If that is most of b, the matrix is
    // singular.
    const Array left = length(end.residual),
                rounding = 16 * epsilon_of(b_) * end.stretch * length(end.x);
    const SolveInfo info{left <=
                             maximum(goal_, minimum(rounding, std::cbrt(epsilon_of(b_)) * whole)),
                         end.steps, left * scale_};
    if (options_.on_failure == OnFailure::error) {
      check_unless_exported(info.converged | isnan(whole),
                            fmt::format("gmres: {} did not converge: after {{}} steps the residual "
                                        "is {{:.3g}}, and the goal is {{:.3g}}; "
                                        "give a preconditioner, raise restart or max_steps, or set "
                                        "on_failure to handle that yourself",
                                        subject),
                            {info.steps, info.residual, goal_ * scale_});
    }
    return packed(like_, where(isnan(left), left, end.x * scale_), info, options_.on_failure);
  }

private:
  [[nodiscard]] Array length(const Array& v) const { return sqrt(space_.dot(v, v)); }

  [[nodiscard]] Array precondition(const Array& v) const {
    if (!options_.preconditioner) return v;
    const Tree x = unravel(like_, v),
               y = with_inner_failures(OnFailure::keep, options_.preconditioner)(x);
    return vector_of(Tree(x, conform("the preconditioner's result", y, x)));
  }

  [[nodiscard]] State cycle(const State& s) const {
    const DType dtype = b_.dtype();
    const Array before = length(s.residual);
    const auto goes_on = [&](const Krylov& k) {
      return (k.count < size_) & (s.steps + k.count < max_steps_) &
             (before * abs(k.rotations(k.count, 0)) > goal_);
    };
    const Krylov k = top::while_loop(
        goes_on, [&](const Krylov& so_far) { return extend(so_far); },
        Krylov{zeros({size_ + 1, b_.size()}, dtype).at(0).set(s.residual / before),
               eye(size_ + 1, dtype), eye(size_, dtype), zeros({}, i64), s.stretch});
    const Array wanted =
        where(top::arange(size_) < k.count, before * k.rotations(slice(size_), 0), 0);
    const Array weights =
        linalg::triangular_solve(k.triangle, wanted, {.lower = true, .transpose_a = true});
    const Array x = s.x + precondition(matmul(weights, k.basis[slice(size_)])),
                residual = b_ - multiply_(x);
    const Array progressed = length(residual) < before;
    return {where(progressed, x, s.x), where(progressed, residual, s.residual), s.steps + k.count,
            k.stretch, progressed};
  }

  [[nodiscard]] Krylov extend(const Krylov& k) const {
    const Array i = k.count, direction = precondition(k.basis[i]);
    Array image = multiply_(direction), column = zeros({size_ + 1}, image.dtype());
    const Array stretch = maximum(k.stretch, length(image) / length(direction));
    // Classical Gram-Schmidt is two products, and done twice it is as accurate as the modified
    // form.
    for (int pass = 0; pass < 2; ++pass) {
      const Array parts = space_.total(conj(matmul(k.basis, conj(image))));
      image -= matmul(parts, k.basis);
      column += parts;
    }
    const Array rest = length(image), rotated = matmul(k.rotations, column);
    const Array radius = hypot(abs(rotated[i]), rest), cosine = rotated[i] / radius,
                sine = rest / radius;
    const Array upper = k.rotations[i], lower = k.rotations[i + 1];
    return {k.basis.at(i + 1).set(image / where(rest > 0, rest, 1)),
            k.rotations.at(i)
                .set(conj(cosine) * upper + sine * lower)
                .at(i + 1)
                .set(cosine * lower - sine * upper),
            k.triangle.at(i).set(rotated.at(i).set(radius)[slice(size_)]), i + 1, stretch};
  }

  const GmresOptions<Tree>& options_;
  const Tree& like_;
  TreeMap<Tree> product_;
  VectorMap multiply_;
  Space space_;
  Array scale_, b_, goal_, max_steps_;
  double tolerance_;
  std::int64_t size_;
};

} // namespace

Solution<Tree> gmres(const TreeMap<Tree>& matvec, TreeView b, const GmresOptions<Tree>& options,
                     Where where) {
  const Call call("gmres", where);
  GmresOptions<Tree> first = options;
  first.on_failure = action_for(options.on_failure);
  const bool throws = first.on_failure == OnFailure::error;

  // The guess and the absolute tolerance are for one right-hand side, and derivatives have others.
  GmresOptions<Tree> later = options;
  later.guess.reset();
  later.absolute_tolerance = 0;
  if (later.tolerance == 0) later.tolerance.reset();
  later.on_failure = throws ? OnFailure::error : OnFailure::nan;
  GmresOptions<Tree> transposed = later;
  if (options.preconditioner) {
    transposed.preconditioner = [&](const Tree& x) {
      const Array v = vector_of(x);
      return unravel(
          x, std::get<0>(top::linear_transpose(on_vectors(options.preconditioner, x), v)(v)));
    };
  }

  const auto solver = [where](const GmresOptions<Tree>& chosen,
                              std::string_view subject) -> Solver {
    return [&chosen, subject, where](const TreeMap<Tree>& map, const Tree& rhs) {
      const Call inside("gmres", where);
      return Gmres(map, rhs, chosen).solve(subject);
    };
  };
  constexpr std::string_view derivative = "the solve for a derivative";
  return unpacked(b, linear_solve(throws ? matvec : with_inner_failures(OnFailure::nan, matvec), b,
                                  solver(first, "the solve"), solver(later, derivative),
                                  solver(transposed, derivative), where));
}

} // namespace top::detail

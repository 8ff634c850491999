// Factorisations, and the equations that come from triangular ones.
#include "core/operation.h"
#include "library/linalg/matrices.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/ir/matrices.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/products.h>

namespace top {
namespace detail {
namespace {

Shape batch_of(const Array& x) { return {x.shape().begin(), x.shape().end() - 2}; }

/// Broadcasts the axes of `x` before its last `kept`.
Array with_batch(const Array& x, Shape batch, std::int64_t kept = 2) {
  batch.insert(batch.end(), x.shape().end() - kept, x.shape().end());
  return broadcast_to(x, batch);
}

} // namespace

Array as_matrices(const Array& a) {
  if (a.rank() < 2) fail(ErrorKind::rank_mismatch, "expected a matrix, but got {}", a.spec());
  return to_inexact(a);
}

Array as_square(const Array& a) {
  Array matrices = as_matrices(a);
  if (a.shape(-2) != a.shape(-1))
    fail(ErrorKind::shape_mismatch, "expected a square matrix, but got {}", a.spec());
  return matrices;
}

Array adjoint(const Array& a) { return conj(matrix_transpose(a)); }

Array identity_like(const Array& a) {
  return broadcast_to(eye(a.shape(-2), a.shape(-1), a.dtype()), a.shape());
}

System::System(const Array& matrix, const Array& rhs) : is_vector_(rhs.rank() == 1) {
  (void)as_matrices(matrix);
  if (rhs.rank() == 0 || rhs.shape(is_vector_ ? -1 : -2) != matrix.shape(-2)) {
    fail(ErrorKind::shape_mismatch,
         "cannot solve {} for {}: that must be a vector of {}, or matrices with as many rows",
         matrix.spec(), rhs.spec(), matrix.shape(-2));
  }
  const Type type{inexact(promote({matrix, rhs})).dtype, false};
  a = cast(matrix, type);
  b = cast(is_vector_ ? expand_dims(rhs, -1) : rhs, type);
  b = with_batch(b, broadcast_shapes(batch_of(a), batch_of(b)));
}

Array System::solution(const Array& x) const { return is_vector_ ? squeeze(x, -1) : x; }

} // namespace detail

namespace linalg {
using namespace detail;

namespace {

/// Halving first would round subnormals, and adding first may overflow.
Array hermitian_part(const Array& a) {
  const Array twice = a + adjoint(a);
  return where(isinf(twice), a / 2 + adjoint(a) / 2, twice / 2);
}

/// Calls `solve(batch, rhs)` for a right side that has that batch. Where one matrix serves many
/// right sides, these become more columns.
Array solve_system(const System& system, llvm::function_ref<ir::Val(const Shape&, ir::Val)> solve) {
  const Array& b = system.b;
  if (system.a.rank() > 2 || b.rank() == 2)
    return system.solution(wrap(solve(batch_of(b), value(b))));
  const Array rows = moveaxis(b, -2, 0);
  const Dim columns = element_count(batch_of(b)) * b.shape(-1);
  const Array x = wrap(solve({}, value(reshape(rows, {b.shape(-2), columns}))));
  return moveaxis(reshape(x, rows.shape()), 0, -2);
}

Array solve_factored(const System& system, const Array& factors, const Array& permutation) {
  return solve_system(system, [&](const Shape& batch, ir::Val b) {
    const ir::Val both = value(with_batch(factors, batch));
    b = ir::matrices::pickRows(b, value(with_batch(permutation, batch, 1)));
    return builder().triangularSolve(both, builder().triangularSolve(both, b, true, true), false,
                                     false);
  });
}

/// `x`, in f32 if it has half precision.
Array widened(const Array& x) { return itemsize(x.dtype()) < 4 ? convert(x, f32) : x; }

/// The packed Q^H a Q of a Hessenberg or tridiagonal form, and Q.
std::array<ir::Val, 2> reduce_similar(const Array& a, ir::MatrixForm form) {
  ir::Builder& b = builder();
  const ir::Values results = b.make<ir::HouseholderOp, 3>(value(widened(a)), form);
  const ir::Val packed = b(results[0]), coefficients = b(results[1]);
  // After a first reflection that does nothing, each has its place in a QR factorisation.
  Shape low(coefficients.rank());
  low.back() = a.shape(-1) - coefficients.shape().back();
  const ir::Val q = ir::matrices::multiplyReflections(
      ir::matrices::movedAlong(packed, packed.rank() - 1, 1),
      b.pad(coefficients, b.scalar(packed.dtype(), 0), low, Shape(low.size())));
  return {b.convert(packed, a.dtype()), b.convert(q, a.dtype())};
}

Eigh eigh_of_lower(const Operand& a, llvm::function_ref<Array(const Array&)> lower) {
  const Arrays results = operations("linalg::eigh", a.where(), [&] {
    const auto [values, vectors] = builder().eigh(value(lower(as_square(a))));
    return Arrays{wrap(values), wrap(vectors)};
  });
  return {results[0], results[1]};
}

} // namespace

Array cholesky(const Operand& a, Triangle triangle) {
  return operation("linalg::cholesky", a.where(), [&] {
    const Array lower = wrap(builder().cholesky(value(hermitian_part(as_square(a)))));
    return triangle == Triangle::lower ? lower : adjoint(lower);
  });
}
Array cholesky(const Operand& a) { return cholesky(a, Triangle::lower); }

LuFactors lu_factor(const Operand& a) {
  const Arrays results = operations("linalg::lu_factor", a.where(), [&] {
    const auto [factors, pivots, permutation] = builder().lu(value(as_matrices(a)));
    return Arrays{wrap(factors), wrap(permutation)};
  });
  return {results[0], results[1]};
}

Lu lu(const Operand& a) {
  const Arrays results = operations("linalg::lu", a.where(), [&] {
    const auto [factors, permutation] = lu_factor(a);
    const Dim m = a.shape(-2), k = Dim::min(m, a.shape(-1));
    const Array left = wrap(ir::matrices::columnRange(value(factors), 0, k));
    return Arrays{convert(iota(i32, {m, 1}) == expand_dims(permutation, -2), factors.dtype()),
                  tril(left, -1) + identity_like(left),
                  triu(wrap(ir::matrices::rowRange(value(factors), 0, k)))};
  });
  return {results[0], results[1], results[2]};
}

Qr qr(const Operand& a, Mode mode) {
  const Arrays results = operations("linalg::qr", a.where(), [&] {
    const auto [q, r] = builder().qr(value(as_matrices(a)), mode == Mode::complete);
    return Arrays{wrap(q), wrap(r)};
  });
  return {results[0], results[1]};
}

// The reflections that choose the columns have no derivative, while `qr` of those columns has.
PivotedQr pivoted_qr(const Operand& a, Mode mode) {
  const Arrays results = operations("linalg::pivoted_qr", a.where(), [&] {
    using namespace ir::matrices;
    const Array matrices = as_matrices(a);
    const ir::Val order = builder()(builder().make<ir::HouseholderOp, 3>(
        value(stop_gradient(matrices)), ir::MatrixForm::pivoted)[2]);
    const auto [q, r] = qr(wrap(transposed(pickRows(transposed(value(matrices)), order))), mode);
    return Arrays{q, r, wrap(order)};
  });
  return {results[0], results[1], results[2]};
}

Eigh eigh(const Operand& a) { return eigh_of_lower(a, hermitian_part); }

Eigh eigh(const Operand& a, Triangle triangle) {
  return eigh_of_lower(
      a, [&](const Array& x) { return triangle == Triangle::lower ? x : adjoint(x); });
}

Array eigvalsh(const Operand& a) {
  return operation("linalg::eigvalsh", a.where(), [&] { return eigh(a).eigenvalues; });
}

Eig eig(const Operand& a) {
  const Arrays results = operations("linalg::eig", a.where(), [&] {
    const ir::Values all = builder().make<ir::EigOp, 3>(value(as_square(a)));
    return Arrays{wrap(all[0]), wrap(all[2])};
  });
  return {results[0], results[1]};
}

Array eigvals(const Operand& a) {
  return operation("linalg::eigvals", a.where(), [&] { return eig(a).eigenvalues; });
}

Schur schur(const Operand& a) {
  const Arrays results = operations("linalg::schur", a.where(), [&] {
    const ir::Values both = builder().make<ir::SchurOp, 2>(value(as_square(a)));
    return Arrays{wrap(both[0]), wrap(both[1])};
  });
  return {results[0], results[1]};
}

Hessenberg hessenberg(const Operand& a) {
  const Arrays results = operations("linalg::hessenberg", a.where(), [&] {
    const auto [packed, q] = reduce_similar(as_square(a), ir::MatrixForm::hessenberg);
    return Arrays{triu(wrap(packed), -1), wrap(q)};
  });
  return {results[0], results[1]};
}

Tridiagonal tridiagonal(const Operand& a) {
  const Arrays results = operations("linalg::tridiagonal", a.where(), [&] {
    using namespace ir::matrices;
    const auto [packed, q] =
        reduce_similar(hermitian_part(as_square(a)), ir::MatrixForm::tridiagonal);
    const ir::Val t = realPart(packed);
    const ir::Val below = diagonalAt(columnRange(t, 0, Dim::max(rowsOf(t) - 1, 0)), 1);
    return Arrays{wrap(diagonalAt(t, 0)), wrap(below), wrap(q)};
  });
  return {results[0], results[1], results[2]};
}

Svd svd(const Operand& a, Mode mode) {
  const Arrays results = operations("linalg::svd", a.where(), [&] {
    const auto [u, s, vh] = builder().svd(value(as_matrices(a)), mode == Mode::complete);
    return Arrays{wrap(u), wrap(s), wrap(vh)};
  });
  return {results[0], results[1], results[2]};
}

Array svdvals(const Operand& a) {
  return operation("linalg::svdvals", a.where(), [&] { return svd(a, Mode::reduced).s; });
}

Array solve(const Operand& a, const Operand& b) {
  return operation("linalg::solve", a.where(), [&] {
    (void)as_square(a);
    const System system(a, b);
    const auto [factors, permutation] = lu_factor(system.a);
    return solve_factored(system, factors, permutation);
  });
}

Array lu_solve(const LuFactors& factors, const Operand& b) {
  return operation("linalg::lu_solve", b.where(), [&] {
    const System system(as_square(factors.lu), b);
    const Shape rows(factors.lu.shape().begin(), factors.lu.shape().end() - 1);
    if (factors.permutation.shape() != rows || !is_integer(factors.permutation.dtype())) {
      fail(ErrorKind::shape_mismatch, "{} is not a permutation of the rows of {}",
           factors.permutation.spec(), factors.lu.spec());
    }
    return solve_factored(system, system.a, factors.permutation);
  });
}

Array triangular_solve(const Operand& a, const Operand& b, const TriangularSolveOptions& options) {
  return operation("linalg::triangular_solve", a.where(), [&] {
    (void)as_square(a);
    // x a = b is a^T x^T = b^T.
    const auto oriented = [&](const Array& x) {
      return options.left_side || x.rank() < 2 ? x : matrix_transpose(x);
    };
    const bool flipped = options.transpose_a == options.left_side;
    const Array matrix = options.conjugate_a ? conj(a) : Array(a);
    const System system(flipped ? matrix_transpose(matrix) : matrix, oriented(b));
    const Array x = solve_system(system, [&](const Shape& batch, ir::Val rhs) {
      return builder().triangularSolve(value(with_batch(system.a, batch)), rhs,
                                       options.lower != flipped, options.unit_diagonal);
    });
    return b.rank() == 1 ? x : oriented(x);
  });
}

Array tridiagonal_solve(const Operand& lower, const Operand& diagonal, const Operand& upper,
                        const Operand& b) {
  return operation("linalg::tridiagonal_solve", diagonal.where(), [&] {
    const auto is_beside = [&](const Array& band) {
      const Dim length = diagonal.shape(-1) - 1;
      return band.rank() > 0 && (band.shape(-1) == length || band.shape(-1) == Dim::max(length, 0));
    };
    if (diagonal.rank() == 0 || !is_beside(lower) || !is_beside(upper)) {
      fail(ErrorKind::shape_mismatch,
           "expected diagonals of n - 1, n and n - 1 elements, but got {}, {} and {}", lower.spec(),
           diagonal.spec(), upper.spec());
    }
    const bool is_vector = b.rank() == 1;
    if (b.rank() == 0 || b.shape(is_vector ? -1 : -2) != diagonal.shape(-1)) {
      fail(ErrorKind::shape_mismatch,
           "cannot solve for {}: that must be a vector of {}, or matrices with as many rows",
           b.spec(), diagonal.shape(-1));
    }
    const Type type{inexact(promote({lower, diagonal, upper, b})).dtype, false};
    const Array rhs = is_vector ? expand_dims(b, -1) : Array(b);
    Shape batch = batch_of(rhs);
    for (const Array& band : Arrays{lower, diagonal, upper})
      batch = broadcast_shapes(batch, {band.shape().begin(), band.shape().end() - 1});
    const auto aligned = [&](const Array& x, std::int64_t kept) {
      return value(with_batch(widened(cast(x, type)), batch, kept));
    };
    const auto [x, pivots] =
        ir::matrices::solveTridiagonal(aligned(lower, 1), aligned(diagonal, 1), aligned(upper, 1),
                                       aligned(rhs, 2), /*perturbs=*/false);
    return convert(is_vector ? squeeze(wrap(x), -1) : wrap(x), type.dtype);
  });
}

Array cho_solve(const Operand& factor, const Operand& b, Triangle triangle) {
  return operation("linalg::cho_solve", factor.where(), [&] {
    const bool lower = triangle == Triangle::lower;
    const System system(as_square(factor), b);
    const auto half = [&](const Array& rhs, bool with_adjoint) {
      return triangular_solve(
          system.a, rhs,
          {.lower = lower, .transpose_a = with_adjoint, .conjugate_a = with_adjoint});
    };
    return system.solution(half(half(system.b, !lower), lower));
  });
}

Array inv(const Operand& a) {
  return operation("linalg::inv", a.where(), [&] { return solve(a, identity_like(as_square(a))); });
}

} // namespace linalg
} // namespace top

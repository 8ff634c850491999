/// @file
/// Linear algebra on the matrices in the last two axes, with the other axes as a batch. Integers
/// become floats. docs/linalg.md is the reference; `norm` and `vector_norm` are in numeric.h.
#pragma once

#include <top/array.h>

/// Factorisations, solves and norms.
namespace top::linalg {

/// One half of a matrix, with the diagonal.
enum class Triangle : std::uint8_t { lower, upper };
/// Whether orthonormal factors have only the columns that the product needs, or are square.
enum class Mode : std::uint8_t { reduced, complete };

//===--- Factorisations ---===//

/// L with L L^H = (a + a^H) / 2, or its adjoint. NaN unless that is positive definite. @{
Array cholesky(const Operand& a);
Array cholesky(const Operand& a, Triangle triangle);
/// @}

/// a = p l u, with ones on the diagonal of `l`.
struct Lu {
  /// A permutation matrix, a lower triangle and an upper triangle. @{
  Array p, l, u;
  /// @}
};
/// The LU factorisation with partial pivoting. The matrix need not be square.
[[nodiscard]] Lu lu(const Operand& a);

/// `lu` holds both triangles of the rows `permutation` of the matrix.
struct LuFactors {
  /// The factors in one matrix, without the ones of L, and the original number of each row. @{
  Array lu, permutation;
  /// @}
};
/// `lu` in its compact form, to factor once and `lu_solve` many times.
[[nodiscard]] LuFactors lu_factor(const Operand& a);

/// a = q r
struct Qr {
  /// Orthonormal columns, and an upper triangle. @{
  Array q, r;
  /// @}
};
/// The QR factorisation by Householder reflections, with LAPACK's signs.
[[nodiscard]] Qr qr(const Operand& a, Mode mode = Mode::reduced);

/// The columns `permutation` of the matrix are q r.
struct PivotedQr {
  /// Orthonormal columns, an upper triangle, and the original number of each column. @{
  Array q, r, permutation;
  /// @}
};
/// `qr` that takes the longest remaining column at each step, so that the diagonal of `r` falls in
/// magnitude and reveals the rank.
[[nodiscard]] PivotedQr pivoted_qr(const Operand& a, Mode mode = Mode::reduced);

/// The eigenvalues ascend, and column i of `eigenvectors` belongs to the ith.
struct Eigh {
  /// Real values, and orthonormal vectors whose signs or phases are arbitrary. @{
  Array eigenvalues, eigenvectors;
  /// @}
};
/// The eigendecomposition of (a + a^H) / 2, or of the Hermitian matrix that has this triangle of
/// `a`. It does not run on a GPU. @{
[[nodiscard]] Eigh eigh(const Operand& a);
[[nodiscard]] Eigh eigh(const Operand& a, Triangle triangle);
/// @}
/// The eigenvalues of (a + a^H) / 2, ascending.
Array eigvalsh(const Operand& a);

/// Column i of `eigenvectors` belongs to the ith eigenvalue.
struct Eig {
  /// Complex values in no set order, and vectors of length 1 whose largest element is real. @{
  Array eigenvalues, eigenvectors;
  /// @}
};
/// The eigendecomposition of any square matrix. Its derivatives are NaN if an eigenvalue repeats.
/// It does not run on a GPU.
[[nodiscard]] Eig eig(const Operand& a);
/// The complex eigenvalues of any square matrix.
Array eigvals(const Operand& a);

/// a = z t z^H
struct Schur {
  /// An upper triangle with the eigenvalues on its diagonal, and a unitary matrix. A real `t` has a
  /// 2 by 2 block for each pair of complex eigenvalues. @{
  Array t, z;
  /// @}
};
/// The Schur decomposition, which is real if `a` is. It has no derivative, and does not run on a
/// GPU.
[[nodiscard]] Schur schur(const Operand& a);

/// a = q h q^H
struct Hessenberg {
  /// A matrix with zeros below its subdiagonal, and a unitary one. @{
  Array h, q;
  /// @}
};
/// The Hessenberg form by Householder reflections, with LAPACK's signs. It has no derivative.
[[nodiscard]] Hessenberg hessenberg(const Operand& a);

/// q t q^H, for a real symmetric tridiagonal t.
struct Tridiagonal {
  /// The n and the n - 1 elements of t, and a unitary matrix. @{
  Array diagonal, off_diagonal, q;
  /// @}
};
/// The tridiagonal form of (a + a^H) / 2, with LAPACK's signs. It has no derivative.
[[nodiscard]] Tridiagonal tridiagonal(const Operand& a);

/// a = u diag(s) vh, with `s` descending.
struct Svd {
  /// The left vectors as columns, the singular values, and the conjugated right vectors as rows. @{
  Array u, s, vh;
  /// @}
};
/// The singular value decomposition. It does not run on a GPU.
[[nodiscard]] Svd svd(const Operand& a, Mode mode = Mode::complete);
/// The singular values, descending.
Array svdvals(const Operand& a);

/// Which singular values `truncated_svd` keeps.
struct TruncationOptions {
  /// Whether the threshold is a fraction of the largest singular value.
  bool relative = false;
  /// Keeps at most this many.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Slice::End max_rank = {};
};
/// The SVD of one matrix, with only the singular values above `threshold`. In a trace, their number
/// is a `dynamic_size`.
[[nodiscard]] Svd truncated_svd(const Operand& a, const Operand& threshold,
                                const TruncationOptions& options = {});

//===--- Equations ---===//

/// x with a x = b. A `b` of rank 1 is a vector. Otherwise it holds matrices, and the batches are
/// broadcast. A singular matrix gives infinities or NaN.
Array solve(const Operand& a, const Operand& b);
/// `solve` for the matrix whose `lu_factor` is `factors`.
Array lu_solve(const LuFactors& factors, const Operand& b);
/// `solve` for the matrix whose `cholesky` is `factor`.
Array cho_solve(const Operand& factor, const Operand& b, Triangle triangle = Triangle::lower);

/// Which equation `triangular_solve` solves.
struct TriangularSolveOptions {
  /// Solves a x = b, or else x a = b.
  bool left_side = true;
  /// Which triangle is read.
  bool lower = false;
  /// Solves with the transpose of `a`. `lower` still refers to `a` as it is given.
  bool transpose_a = false;
  /// Solves with the conjugate of `a`, or together with `transpose_a` its adjoint.
  bool conjugate_a = false;
  /// Takes the diagonal to be ones, and does not read it.
  bool unit_diagonal = false;
};
/// `solve` by substitution, for a triangular `a`: by default its upper triangle.
Array triangular_solve(const Operand& a, const Operand& b,
                       const TriangularSolveOptions& options = {});

/// `solve` in linear time, for the matrix with n elements on its `diagonal` and n - 1 on the
/// `lower` and `upper` ones beside it. It swaps rows, so the diagonal need not dominate.
Array tridiagonal_solve(const Operand& lower, const Operand& diagonal, const Operand& upper,
                        const Operand& b);

/// x with a x + x b = c, by the method of Bartels and Stewart. It is infinite or NaN if `a` and
/// `-b` share an eigenvalue. It does not run on a GPU.
Array solve_sylvester(const Operand& a, const Operand& b, const Operand& c);

/// A least-squares solution.
struct Lstsq {
  Array x;         ///< The shortest of the vectors that minimise |a x - b|.
  Array residuals; ///< |a x - b|^2, for each column of `b`.

  /// The number of singular values that count, and all the singular values of `a`. @{
  Array rank, s;
  /// @}
};
/// Least squares by the SVD, for `a` of any shape and rank. Singular values up to `rcond` times the
/// largest count as zero. By default that is the dtype's epsilon times the longer side. @{
[[nodiscard]] Lstsq lstsq(const Operand& a, const Operand& b);
[[nodiscard]] Lstsq lstsq(const Operand& a, const Operand& b, const Operand& rcond);
/// @}

//===--- Functions of a matrix ---===//

/// The inverse. A singular matrix gives infinities or NaN.
Array inv(const Operand& a);
/// The Moore-Penrose pseudoinverse. Singular values up to `rtol` times the largest count as zero.
/// By default that is 10 times the dtype's epsilon times the longer side. @{
Array pinv(const Operand& a);
Array pinv(const Operand& a, const Operand& rtol);
/// @}
/// How many singular values exceed `rtol` times the largest. The default is that of `lstsq`. @{
Array matrix_rank(const Operand& a);
Array matrix_rank(const Operand& a, const Operand& rtol);
/// @}

/// The determinant. Its gradient is right at singular matrices too.
Array det(const Operand& a);
/// det = sign exp(logabsdet)
struct Slogdet {
  /// The determinant over its magnitude, and the logarithm of that magnitude. @{
  Array sign, logabsdet;
  /// @}
};
/// The determinant in a form that does not overflow. A singular matrix gives `{0, -inf}`.
[[nodiscard]] Slogdet slogdet(const Operand& a);

/// The product of `exponent` copies of `a`, or of its inverse if that is negative.
Array matrix_power(const Operand& a, std::int64_t exponent);
/// The matrix exponential. It takes one squaring for each doubling of the norm beyond about 4. With
/// a limit on those, its gradient needs a fixed amount of memory, and a larger norm gives NaN. @{
Array expm(const Operand& a);
Array expm(const Operand& a, std::int64_t max_squarings);
/// @}

/// The principal square root. That of a real matrix is real, and NaN if an eigenvalue is negative:
/// pass a complex matrix for its complex root. It does not run on a GPU.
Array sqrtm(const Operand& a);

/// Whether a = u p, or a = p u.
enum class PolarSide : std::uint8_t { right, left };
/// The factors of the polar decomposition.
struct Polar {
  /// The nearest matrix with orthonormal rows or columns, and a positive semidefinite one. @{
  Array u, p;
  /// @}
};
/// The polar decomposition, by the SVD.
[[nodiscard]] Polar polar(const Operand& a, PolarSide side = PolarSide::right);

/// The main diagonal of each matrix, or the one `offset` above it.
Array diagonal(const Operand& a, std::int64_t offset = 0);
/// The matrix with these on its diagonal, and zeros elsewhere. A vector counts as a row. @{
Array block_diag(const Arrays& blocks, Where where = Where::current());
template <std::convertible_to<Array>... Rest>
Array block_diag(const Operand& first, const Operand& second, const Rest&... rest) {
  return block_diag(Arrays{first, second, rest...}, first.where());
}
/// @}

/// The root of the sum of squared magnitudes, or the sum of the singular values.
enum class MatrixNorm : std::uint8_t { frobenius, nuclear };
/// The norm of each matrix: by default, Frobenius's. @{
Array matrix_norm(const Operand& a);
Array matrix_norm(const Operand& a, MatrixNorm kind);
/// @}
/// The largest absolute column sum for order 1, singular value for 2, or absolute row sum for
/// infinity. The negative of an order gives the smallest.
Array matrix_norm(const Operand& a, double order);
/// The condition number: the norm of each matrix times that of its inverse, or for the orders ±2
/// the ratio of its extreme singular values. It is infinite for a singular matrix. @{
Array cond(const Operand& a, double order = 2);
Array cond(const Operand& a, MatrixNorm kind);
/// @}

} // namespace top::linalg

// Linear algebra on the matrices in the last two axes, with the other axes as a batch. Integers
// become floats. docs/linalg.md is the reference; `norm` and `vector_norm` are in numeric.h.
#pragma once

#include <top/array.h>

namespace top::linalg {

enum class Triangle : std::uint8_t { lower, upper };
/// Whether orthonormal factors have only the columns that the product needs, or are square.
enum class Mode : std::uint8_t { reduced, complete };

//===--- Factorisations ---===//

/// L with L L^H = (a + a^H) / 2, or its adjoint. NaN unless that is positive definite.
Array cholesky(const Operand& a);
Array cholesky(const Operand& a, Triangle triangle);

/// a = p l u, with ones on the diagonal of `l`.
struct Lu {
  Array p, l, u;
};
[[nodiscard]] Lu lu(const Operand& a);

/// `lu` holds both triangles of the rows `permutation` of the matrix.
struct LuFactors {
  Array lu, permutation;
};
[[nodiscard]] LuFactors lu_factor(const Operand& a);

struct Qr {
  Array q, r;
};
[[nodiscard]] Qr qr(const Operand& a, Mode mode = Mode::reduced);

/// The eigenvalues ascend, and column i of `eigenvectors` belongs to the ith.
struct Eigh {
  Array eigenvalues, eigenvectors;
};
/// Of (a + a^H) / 2, or of the Hermitian matrix that has this triangle of `a`.
[[nodiscard]] Eigh eigh(const Operand& a);
[[nodiscard]] Eigh eigh(const Operand& a, Triangle triangle);
Array eigvalsh(const Operand& a);

/// a = u diag(s) vh, with `s` descending.
struct Svd {
  Array u, s, vh;
};
[[nodiscard]] Svd svd(const Operand& a, Mode mode = Mode::complete);
Array svdvals(const Operand& a);

struct TruncationOptions {
  /// Whether the threshold is a fraction of the largest singular value.
  bool relative = false;
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Slice::End max_rank = {};
};
/// The SVD of one matrix, with only the singular values above `threshold`. In a trace, their number
/// is a `dynamic_size`.
[[nodiscard]] Svd truncated_svd(const Operand& a, const Operand& threshold,
                                const TruncationOptions& options = {});

//===--- Equations ---===//

// A `b` of rank 1 is a vector. Otherwise it holds matrices, and the batches are broadcast.

/// x with a x = b. A singular matrix gives infinities or NaN.
Array solve(const Operand& a, const Operand& b);
Array lu_solve(const LuFactors& factors, const Operand& b);
/// `solve` for the matrix whose `cholesky` is `factor`.
Array cho_solve(const Operand& factor, const Operand& b, Triangle triangle = Triangle::lower);

struct TriangularSolveOptions {
  /// Solves a x = b, or else x a = b.
  bool left_side = true;
  /// Which triangle is read.
  bool lower = false;
  bool transpose_a = false;
  bool conjugate_a = false;
  /// Takes the diagonal to be ones, and does not read it.
  bool unit_diagonal = false;
};
Array triangular_solve(const Operand& a, const Operand& b,
                       const TriangularSolveOptions& options = {});

struct Lstsq {
  Array x;         ///< The shortest of the vectors that minimise |a x - b|.
  Array residuals; ///< |a x - b|^2, for each column of `b`.
  Array rank, s;
};
/// Singular values up to `rcond` times the largest count as zero. By default that is the
/// dtype's epsilon times the longer side.
[[nodiscard]] Lstsq lstsq(const Operand& a, const Operand& b);
[[nodiscard]] Lstsq lstsq(const Operand& a, const Operand& b, const Operand& rcond);

//===--- Functions of a matrix ---===//

Array inv(const Operand& a);
/// Singular values up to `rtol` times the largest count as zero. By default that is 10 times the
/// dtype's epsilon times the longer side.
Array pinv(const Operand& a);
Array pinv(const Operand& a, const Operand& rtol);
/// How many singular values exceed `rtol` times the largest. The default is that of `lstsq`.
Array matrix_rank(const Operand& a);
Array matrix_rank(const Operand& a, const Operand& rtol);

Array det(const Operand& a);
/// det = sign exp(logabsdet)
struct Slogdet {
  Array sign, logabsdet;
};
[[nodiscard]] Slogdet slogdet(const Operand& a);

Array matrix_power(const Operand& a, std::int64_t exponent);
/// The matrix exponential. It takes one squaring for each doubling of the norm beyond about 4.
/// With a limit on those, its gradient needs a fixed amount of memory, and a larger norm gives NaN.
Array expm(const Operand& a);
Array expm(const Operand& a, std::int64_t max_squarings);

enum class MatrixNorm : std::uint8_t { frobenius, nuclear };
Array matrix_norm(const Operand& a);
Array matrix_norm(const Operand& a, MatrixNorm kind);
/// The order is 1, 2 or infinity, or one of those negated.
Array matrix_norm(const Operand& a, double order);

} // namespace top::linalg

// LU by elimination, QR by reflections, and singular values and eigenvalues by Jacobi's rotations.
#include "interpreter/matrix.h"

#include <top/ir/matrices.h>

namespace top::ir::interpreter {
namespace {

/// The order in which `sign` times the elements of a row ascend.
template <class Number>
Axes ascending(const Matrix<Number>& row, int sign) {
  Axes order = llvm::to_vector<4>(llvm::seq(row.columns));
  const auto key = [&](int64_t j) { return std::pair(sign * std::real(row(0, j)), j); };
  std::ranges::sort(order, {}, key);
  return order;
}

template <class Number>
Results<Number> factorize(LuOp, Matrix<Number> a) {
  const auto size = [](Number x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); };
  Matrix<Number> pivots(1, a.rows);
  Matrix<Number> order(1, a.rows);
  for (int64_t i = 0; i < a.rows; ++i) order(0, i) = static_cast<Real>(i);
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    int64_t p = k;
    for (int64_t i = k + 1; i < a.rows; ++i)
      if (size(a(i, k)) > size(a(p, k))) p = i;
    pivots(0, k) = static_cast<Real>(p);
    std::swap(order(0, k), order(0, p));
    for (int64_t j = 0; j < a.columns; ++j) std::swap(a(k, j), a(p, j));
    for (int64_t i = k + 1; i < a.rows; ++i) {
      if (a(k, k) != Number()) a(i, k) /= a(k, k);
      for (int64_t j = k + 1; j < a.columns; ++j) a(i, j) -= multiply(a(i, k), a(k, j));
    }
  }
  return {a, pivots, order};
}

/// Turns `a` into R, and returns the first `inner` columns of Q.
template <class Number>
Matrix<Number> triangularize(Matrix<Number>& a, int64_t inner) {
  std::vector<Reflection<Number>> reflections;
  reflections.reserve(a.columns);
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k)
    reflections.push_back(Reflection<Number>::clear(a, k, k, a.rows));
  Matrix<Number> q(a.rows, inner);
  for (int64_t i = 0; i < inner; ++i) q(i, i) = 1;
  for (const auto& h : llvm::reverse(reflections)) h.fromLeft(q, /*adjoint=*/false);
  return q;
}

template <class Number>
Results<Number> factorize(QrOp op, Matrix<Number> a) {
  const Matrix<Number> q = triangularize(a, op.getFull() ? a.rows : std::min(a.rows, a.columns));
  return {q, a};
}

template <class Number>
Matrix<Number> hermitianFromLower(Matrix<Number> a) {
  for (int64_t i = 0; i < a.rows; ++i) {
    a(i, i) = std::real(a(i, i));
    for (int64_t j = 0; j < i; ++j) a(j, i) = conjugate(a(i, j));
  }
  return a;
}

/// Of the columns from `k` on, the first of those that are longest from row `k` on.
template <class Number>
int64_t longestColumn(const Matrix<Number>& a, int64_t k) {
  std::vector<Real> squares(a.columns);
  for (int64_t i = k; i < a.rows; ++i)
    for (int64_t j = k; j < a.columns; ++j) squares[j] += std::norm(a(i, j));
  return std::max_element(squares.begin() + k, squares.end()) - squares.begin();
}

template <class Number>
Results<Number> factorize(HouseholderOp op, const Matrix<Number>& input) {
  const MatrixForm form = op.getForm();
  const int64_t below = matrices::isSimilarity(form) ? 1 : 0;
  Matrix<Number> a = form == MatrixForm::tridiagonal ? hermitianFromLower(input) : input;
  Matrix<Number> coefficients(1, a.columns), order(1, a.columns);
  for (int64_t j = 0; j < a.columns; ++j) order(0, j) = static_cast<Real>(j);
  if (form == MatrixForm::pivoted && !a.isFinite()) {
    std::ranges::fill(a.elements, notANumber<Number>());
    return {a, a, order};
  }
  for (int64_t k = 0; k < std::min(a.rows, a.columns) - below; ++k) {
    if (form == MatrixForm::pivoted) {
      const int64_t p = longestColumn(a, k);
      std::swap(order(0, k), order(0, p));
      for (int64_t i = 0; i < a.rows; ++i) std::swap(a(i, k), a(i, p));
    }
    const auto h = Reflection<Number>::clear(a, k, k + below, a.rows);
    if (below > 0) h.fromRight(a);
    for (int64_t i = 1; i < std::ssize(h.v); ++i) a(h.first + i, k) = h.v[i];
    coefficients(0, k) = h.coefficient;
  }
  for (int64_t i = 0; i < a.rows && form == MatrixForm::tridiagonal; ++i) {
    a(i, i) = std::real(a(i, i));
    for (int64_t j = i + 1; j < a.columns; ++j) a(i, j) = input(i, j);
  }
  return {a, coefficients, order};
}

/// Rotates pairs of columns until all are orthogonal, and returns the product of the rotations.
template <class Number>
Matrix<Number> orthogonalize(Matrix<Number>& a) {
  constexpr int mostSweeps = 60;
  constexpr Real tolerance = 8 * std::numeric_limits<Real>::epsilon();
  auto v = Matrix<Number>::identity(a.columns);
  bool rotated = true;
  for (int sweep = 0; sweep < mostSweeps && std::exchange(rotated, false); ++sweep)
    for (int64_t p = 0; p < a.columns; ++p)
      for (int64_t q = p + 1; q < a.columns; ++q) {
        const Real first = std::real(a.inner(p, a, p));
        const Real second = std::real(a.inner(q, a, q));
        const Number overlap = a.inner(p, a, q);
        if (first * second == 0 || std::abs(overlap) <= tolerance * std::sqrt(first * second))
          continue;
        rotated = true;
        const Real gap = (second - first) / (2 * std::abs(overlap));
        const Real tangent = std::copysign(1 / (std::abs(gap) + std::hypot(1.0L, gap)), gap);
        const Real cosine = 1 / std::hypot(1.0L, tangent);
        const Number sine = overlap / std::abs(overlap) * cosine * tangent;
        for (Matrix<Number>* x : {&a, &v})
          for (int64_t i = 0; i < x->rows; ++i) {
            const Number left = (*x)(i, p);
            const Number right = (*x)(i, q);
            (*x)(i, p) = (cosine * left) - multiply(conjugate(sine), right);
            (*x)(i, q) = multiply(sine, left) + (cosine * right);
          }
      }
  return v;
}

template <class Number>
Results<Number> factorize(EighOp, Matrix<Number> a) {
  const int64_t n = a.rows;
  a = hermitianFromLower(std::move(a));
  Real shift = 0;
  for (int64_t i = 0; i < n; ++i)
    for (int64_t j = 0; j <= i; ++j) shift += 3 * std::norm(a(i, j));
  if (!a.isFinite()) return {};
  // The singular vectors of a positive definite matrix are its eigenvectors.
  Matrix<Number> positive = a;
  for (int64_t i = 0; i < n; ++i) positive(i, i) += std::sqrt(shift);
  const Matrix<Number> vectors = orthogonalize(positive);
  Matrix<Number> values(1, n);
  for (int64_t k = 0; k < n; ++k)
    for (int64_t i = 0; i < n; ++i)
      values(0, k) += a.inner(i, vectors, k) * conjugate(vectors(i, k));
  const Axes order = ascending(values, 1);
  return {values.withColumns(order), vectors.withColumns(order)};
}

template <class Number>
Results<Number> factorize(SvdOp op, Matrix<Number> a) {
  if (!a.isFinite()) return {};
  const bool isWide = a.rows < a.columns;
  if (isWide) a = a.adjoint();
  Matrix<Number> v = orthogonalize(a);
  Matrix<Number> s(1, a.columns);
  for (int64_t k = 0; k < a.columns; ++k) s(0, k) = std::sqrt(std::real(a.inner(k, a, k)));
  const Axes order = ascending(s, -1);
  a = a.withColumns(order);
  v = v.withColumns(order);
  // R is diagonal, and Q has orthonormal columns even where a singular value is zero.
  Matrix<Number> u = triangularize(a, op.getFull() ? a.rows : a.columns);
  for (int64_t k = 0; k < a.columns; ++k)
    for (int64_t i = 0; i < a.rows && std::real(a(k, k)) < 0; ++i) u(i, k) = -u(i, k);
  if (isWide) std::swap(u, v);
  return {u, s.withColumns(order), v.adjoint()};
}

template <class Op>
Buffers factorizeAll(Op op, const Call& call) {
  return forEachMatrix(op, call, [&](const auto& a) { return factorize(op, a); });
}

} // namespace

Buffers run(LuOp op, const Call& call) { return factorizeAll(op, call); }
Buffers run(QrOp op, const Call& call) { return factorizeAll(op, call); }
Buffers run(HouseholderOp op, const Call& call) { return factorizeAll(op, call); }
Buffers run(EighOp op, const Call& call) { return factorizeAll(op, call); }
Buffers run(SvdOp op, const Call& call) { return factorizeAll(op, call); }

Buffer run(DiagonalSylvesterOp, const Call& call) {
  return withNumber(call.result.dtype, [&]<class Number>(Number) {
    std::vector<Number> numbers = widen<Number>(call.operands[0]);
    const std::vector<Number> scales = widen<Number>(call.operands[1]);
    for (auto [number, scale] : llvm::zip_equal(numbers, scales)) number = multiply(number, scale);
    return narrow(call.result, numbers);
  });
}

} // namespace top::ir::interpreter

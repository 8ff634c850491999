// LU by elimination, QR by reflections, and singular values and eigenvalues by Jacobi's rotations.
#include "interpreter/kernels.h"
#include "interpreter/numbers.h"

#include <cmath>

namespace top::ir::interpreter {
namespace {

Real conjugate(Real x) { return x; }
Complex conjugate(Complex z) { return std::conj(z); }

template <class Number>
struct Matrix {
  Matrix(int64_t rows, int64_t columns) : rows(rows), columns(columns), elements(rows * columns) {}

  static Matrix identity(int64_t size) {
    Matrix result(size, size);
    for (int64_t i = 0; i < size; ++i) result(i, i) = 1;
    return result;
  }

  Number& operator()(int64_t i, int64_t j) { return elements[(i * columns) + j]; }
  const Number& operator()(int64_t i, int64_t j) const { return elements[(i * columns) + j]; }

  [[nodiscard]] Matrix adjoint() const {
    Matrix result(columns, rows);
    for (int64_t i = 0; i < rows; ++i)
      for (int64_t j = 0; j < columns; ++j) result(j, i) = conjugate((*this)(i, j));
    return result;
  }

  [[nodiscard]] Matrix withColumns(llvm::ArrayRef<int64_t> order) const {
    Matrix result(rows, std::ssize(order));
    for (int64_t i = 0; i < rows; ++i)
      for (int64_t j = 0; j < result.columns; ++j) result(i, j) = (*this)(i, order[j]);
    return result;
  }

  [[nodiscard]] bool isFinite() const {
    return llvm::all_of(elements, [](Number x) { return std::isfinite(std::abs(x)); });
  }

  /// Column p, conjugated, times column q of `other`.
  [[nodiscard]] Number inner(int64_t p, const Matrix& other, int64_t q) const {
    Number sum{};
    for (int64_t i = 0; i < rows; ++i) sum += multiply(conjugate((*this)(i, p)), other(i, q));
    return sum;
  }

  int64_t rows, columns;
  std::vector<Number> elements;
};

/// The results of one matrix, which are cropped to the sizes that the op has. A vector is a row.
/// None at all stand for NaN.
template <class Number>
using Results = std::vector<Matrix<Number>>;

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
  // Multiplies by 1 - coefficient v v^H.
  const auto reflect = [](Matrix<Number>& x, const Matrix<Number>& v, Number coefficient) {
    for (int64_t j = 0; j < x.columns; ++j) {
      const Number weight = coefficient * v.inner(0, x, j);
      for (int64_t i = 0; i < x.rows; ++i) x(i, j) -= multiply(v(i, 0), weight);
    }
  };
  std::vector<std::pair<Matrix<Number>, Number>> reflections;
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    Matrix<Number> v(a.rows, 1);
    for (int64_t i = k + 1; i < a.rows; ++i) v(i, 0) = a(i, k);
    const Number head = a(k, k);
    const Real tail = std::real(v.inner(0, v, 0));
    if (tail == 0 && std::imag(head) == 0) continue;
    const Real target = -std::copysign(std::sqrt(std::norm(head) + tail), std::real(head));
    for (Number& element : v.elements) element /= head - target;
    v(k, 0) = 1;
    reflections.emplace_back(v, (target - head) / target);
    reflect(a, v, conjugate(reflections.back().second));
    for (int64_t i = k; i < a.rows; ++i) a(i, k) = i == k ? target : 0;
  }
  Matrix<Number> q(a.rows, inner);
  for (int64_t i = 0; i < inner; ++i) q(i, i) = 1;
  for (const auto& [v, coefficient] : llvm::reverse(reflections)) reflect(q, v, coefficient);
  return q;
}

template <class Number>
Results<Number> factorize(QrOp op, Matrix<Number> a) {
  const Matrix<Number> q = triangularize(a, op.getFull() ? a.rows : std::min(a.rows, a.columns));
  return {q, a};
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
  Real shift = 0;
  for (int64_t i = 0; i < n; ++i) {
    a(i, i) = std::real(a(i, i));
    for (int64_t j = 0; j <= i; ++j) {
      a(j, i) = conjugate(a(i, j));
      shift += 3 * std::norm(a(i, j));
    }
  }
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

template <class Number, class Op>
Buffers forEachMatrix(Op op, const Call& call) {
  const Buffer& input = call.operands[0];
  const Axes sizes = sizesOf(input.shape());
  const int64_t count = llvm::product_of(AxesRef(sizes).drop_back(2), int64_t{1});
  const std::vector<Number> numbers = widen<Number>(input);
  Buffers outputs;
  for (const mlir::Value result : op->getResults())
    outputs.push_back(Buffer::allocate(call.bindings.evaluate(typeOf(result).getSpec())));
  if (llvm::all_of(outputs, [](const Buffer& output) { return output.size() == 0; }))
    return outputs;

  for (int64_t index = 0; index < count; ++index) {
    Matrix<Number> a(sizes[sizes.size() - 2], sizes.back());
    std::copy_n(numbers.data() + (index * a.elements.size()), a.elements.size(), a.elements.data());
    const Results<Number> results = factorize(op, std::move(a));
    for (auto [position, output] : llvm::enumerate(outputs)) {
      const int64_t size = output.size() / count;
      constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();
      std::vector<Complex> elements(size, {nan, nan});
      if (!results.empty()) std::copy_n(results[position].elements.data(), size, elements.data());
      store(output.dtype(), elements.data(),
            output.data() + (index * size * itemsize(output.dtype())), size);
    }
  }
  return outputs;
}

template <class Op>
Buffers factorizeAll(Op op, const Call& call) {
  return is_complex(call.operands[0].dtype()) ? forEachMatrix<Complex>(op, call)
                                              : forEachMatrix<Real>(op, call);
}

} // namespace

Buffers run(LuOp op, const Call& call) { return factorizeAll(op, call); }
Buffers run(QrOp op, const Call& call) { return factorizeAll(op, call); }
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

// Dense matrices and reflections, for the interpreter's factorisations.
#pragma once

#include "interpreter/kernels.h"
#include "interpreter/numbers.h"

#include <cmath>

namespace top::ir::interpreter {

inline Real conjugate(Real x) { return x; }
inline Complex conjugate(Complex z) { return std::conj(z); }

/// In both parts, if it is complex.
template <class Number>
Number notANumber() {
  constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();
  if constexpr (std::same_as<Number, Complex>)
    return {nan, nan};
  else
    return nan;
}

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

/// H = 1 - coefficient v v^H, where v is zero but for the rows from `first` on. It is LAPACK's
/// choice of an H whose adjoint takes a given vector to a real `target` and zeros.
template <class Number>
struct Reflection {
  Reflection(std::vector<Number> x, int64_t first) : first(first), v(std::move(x)), target(v[0]) {
    const Number head = std::exchange(v[0], 1);
    Real tail = 0;
    for (const Number element : llvm::drop_begin(v)) tail += std::norm(element);
    if (tail == 0 && std::imag(head) == 0) return;
    const Real length = -std::copysign(std::sqrt(std::norm(head) + tail), std::real(head));
    for (Number& element : llvm::drop_begin(v)) element /= head - length;
    coefficient = (length - head) / length;
    target = length;
  }

  /// Replaces `a` by H^H a, for the H that clears `column` between the rows `first` and `limit`.
  /// The columns before it must have zeros there, or else stay as they are.
  static Reflection clear(Matrix<Number>& a, int64_t column, int64_t first, int64_t limit) {
    std::vector<Number> x;
    for (int64_t i = first; i < limit; ++i) x.push_back(std::exchange(a(i, column), 0));
    Reflection h(std::move(x), first);
    a(first, column) = h.target;
    h.fromLeft(a, /*adjoint=*/true, column + 1);
    return h;
  }

  /// H a or H^H a, in the columns from `start` on.
  void fromLeft(Matrix<Number>& a, bool adjoint, int64_t start = 0) const {
    for (int64_t j = start; j < a.columns && coefficient != Number(); ++j) {
      Number sum{};
      for (int64_t i = 0; i < std::ssize(v); ++i) sum += multiply(conjugate(v[i]), a(first + i, j));
      sum *= adjoint ? conjugate(coefficient) : coefficient;
      for (int64_t i = 0; i < std::ssize(v); ++i) a(first + i, j) -= multiply(v[i], sum);
    }
  }

  /// a H
  void fromRight(Matrix<Number>& a) const {
    for (int64_t i = 0; i < a.rows && coefficient != Number(); ++i) {
      Number sum{};
      for (int64_t j = 0; j < std::ssize(v); ++j) sum += multiply(a(i, first + j), v[j]);
      sum *= coefficient;
      for (int64_t j = 0; j < std::ssize(v); ++j) a(i, first + j) -= multiply(sum, conjugate(v[j]));
    }
  }

  int64_t first;
  std::vector<Number> v;
  Number target, coefficient{};
};

template <class Number, class Work>
Buffers forEachMatrixOf(mlir::Operation* op, const Call& call, Work work) {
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
    const auto results = work(std::move(a));
    for (auto [position, output] : llvm::enumerate(outputs)) {
      const int64_t size = output.size() / count;
      std::vector<Complex> elements(size, notANumber<Complex>());
      if (!results.empty()) std::copy_n(results[position].elements.data(), size, elements.data());
      store(output.dtype(), elements.data(),
            output.data() + (index * size * itemsize(output.dtype())), size);
    }
  }
  return outputs;
}

/// The results of a factorisation, from `work`, which takes each `Matrix` and gives `Results`.
template <class Work>
Buffers forEachMatrix(mlir::Operation* op, const Call& call, Work work) {
  return is_complex(call.operands[0].dtype()) ? forEachMatrixOf<Complex>(op, call, work)
                                              : forEachMatrixOf<Real>(op, call, work);
}

} // namespace top::ir::interpreter

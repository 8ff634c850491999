/// @file
/// Eigen's matrices, arrays and rotations with `top::Scalar` for their elements. Include this
/// before any use of them with that type. docs/eigen.md is the reference.
#pragma once

#include <top/detail/eigen_traits.h>
#include <top/linalg.h>

namespace top {

/// The elements of an Eigen expression of `Scalar` or `double`. A type that is a vector gives
/// rank 1.
template <class Derived>
Array to_array(const Eigen::DenseBase<Derived>& matrix, Where where = Where::current()) {
  const auto& plain = matrix.derived().eval();
  Arrays numbers;
  for (Eigen::Index i = 0; i < plain.rows(); ++i)
    for (Eigen::Index j = 0; j < plain.cols(); ++j) numbers.push_back(Array(plain(i, j)));
  const Shape shape =
      Derived::IsVectorAtCompileTime ? Shape{plain.size()} : Shape{plain.rows(), plain.cols()};
  return detail::numbers_as_array(numbers, shape, where);
}

/// The array as an Eigen type of `Scalar`, or of `double` if it is concrete. A vector takes the
/// last axis, and a matrix the last two. Each `Scalar` keeps any axes before those, for `vmap` to
/// map.
template <class Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>>
[[nodiscard]] Matrix to_eigen(const Operand& array) {
  constexpr bool is_vector = Matrix::IsVectorAtCompileTime;
  const auto [rows, columns] =
      detail::eigen_size(array, is_vector, Matrix::RowsAtCompileTime, Matrix::ColsAtCompileTime);
  Arrays numbers = detail::array_as_numbers(array, is_vector ? 1 : 2);
  Matrix matrix;
  matrix.resize(rows, columns);
  for (Eigen::Index i = 0; i < rows; ++i)
    for (Eigen::Index j = 0; j < columns; ++j)
      matrix(i, j) = static_cast<Matrix::Scalar>(Scalar({}, std::move(numbers[i * columns + j])));
  return matrix;
}

/// Makes a matrix or an Eigen array a tree, with a leaf for each element, row by row.
template <detail::PlainOf<Scalar> Matrix>
struct tree_traits<Matrix> {
  /// Visits a vector's elements, or a matrix's rows, by position.
  static void children(Matrix& matrix, TreeVisitor& visit) {
    if constexpr (Matrix::IsVectorAtCompileTime) {
      for (Eigen::Index i = 0; i < matrix.size(); ++i) visit(i, matrix(i));
    } else {
      if (matrix.size() == 0) visit.text(std::to_string(matrix.cols()));
      for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
        visit.enter(i);
        for (Eigen::Index j = 0; j < matrix.cols(); ++j) visit(j, matrix(i, j));
        visit.leave();
      }
    }
  }
};

/// Makes a quaternion a tree.
template <int Options>
struct tree_traits<Eigen::Quaternion<Scalar, Options>> {
  /// Visits x, y, z and w, which is Eigen's order.
  static void children(Eigen::Quaternion<Scalar, Options>& q, TreeVisitor& visit) {
    visit.walk(q.coeffs());
  }
};

/// Makes a transform a tree.
template <int Dimensions, int Mode, int Options>
struct tree_traits<Eigen::Transform<Scalar, Dimensions, Mode, Options>> {
  /// Visits its matrix.
  static void children(Eigen::Transform<Scalar, Dimensions, Mode, Options>& transform,
                       TreeVisitor& visit) {
    visit.walk(transform.matrix());
  }
};

} // namespace top

#include <top/detail/eigen_algorithms.h>

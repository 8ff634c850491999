// Eigen's algorithms that branch on values, written for `Scalar` without branches. Part of
// <top/eigen.h>, which includes it last.
#pragma once

#include <top/eigen.h> // NOLINT(misc-header-include-cycle)
#include <top/indexing.h>
#include <top/layout.h>
#include <top/sorting.h>

namespace top::detail {

template <class Derived>
Array as_matrix(const Eigen::DenseBase<Derived>& matrix) {
  return reshape(to_array(matrix), {matrix.rows(), matrix.cols()});
}

template <class Matrix>
Matrix from_matrix(const Array& array) {
  return to_eigen<Matrix>(Matrix::IsVectorAtCompileTime ? flatten(array) : array);
}

/// The solution for a right side of this type, which may be of `double`.
template <class Rhs>
using SolutionFor = Eigen::Matrix<Scalar, Rhs::RowsAtCompileTime, Rhs::ColsAtCompileTime>;

/// A view with which Eigen takes its own algorithm rather than the one here.
using OwnRotation =
    Eigen::Map<const Eigen::Matrix<Scalar, 3, 3>, Eigen::Unaligned, Eigen::Stride<3, 1>>;

inline Eigen::Quaternion<Scalar> slerp(const Eigen::Vector4<Scalar>& from,
                                       const Eigen::Vector4<Scalar>& to, const Scalar& t) {
  const Scalar cosine = from.dot(to), angle = acos(abs(cosine));
  const auto weight = [&](const Scalar& part) {
    return where(abs(cosine) >= 1 - std::numeric_limits<double>::epsilon(), part,
                 sin(part * angle) / sin(angle));
  };
  return Eigen::Quaternion<Scalar>(weight(1 - t) * from +
                                   where(cosine < 0, -1, 1) * weight(t) * to);
}

} // namespace top::detail

// NOLINTBEGIN(readability-identifier-naming): the names are Eigen's.
namespace Eigen {

/// Also serves `inverse` and `determinant` beyond 4 by 4.
template <top::detail::HasScalars M>
class PartialPivLU<M> {
public:
  using MatrixType = M;
  using Scalar = top::Scalar;

  PartialPivLU() = default;
  explicit PartialPivLU(Index) {}
  template <class Input>
  explicit PartialPivLU(const MatrixBase<Input>& matrix) {
    compute(matrix);
  }

  template <class Input>
  PartialPivLU& compute(const MatrixBase<Input>& matrix) {
    matrix_ = top::detail::as_matrix(matrix);
    factors_ = top::linalg::lu_factor(matrix_);
    return *this;
  }
  template <class Rhs>
  auto solve(const MatrixBase<Rhs>& b) const {
    return top::detail::from_matrix<top::detail::SolutionFor<Rhs>>(
        top::linalg::lu_solve(factors_, top::detail::as_matrix(b)));
  }
  /// Constant, since Eigen holds a pointer into the matrix that it assigns this to, which a move
  /// would free.
  // NOLINTNEXTLINE(readability-const-return-type)
  const M inverse() const { return solve(M::Identity(rows(), cols())); }
  Scalar determinant() const { return top::linalg::det(matrix_); }
  M matrixLU() const { return top::detail::from_matrix<M>(factors_.lu); }
  Index rows() const { return matrix_.shape(0).value(); }
  Index cols() const { return rows(); }

private:
  top::Array matrix_;
  top::linalg::LuFactors factors_;
};

/// Eigen chooses its pivots among the diagonal's original values, not the updated ones. So sorting
/// the diagonal once gives the same order, and the elimination needs no branch.
template <top::detail::HasScalars M, int UpLo>
class LDLT<M, UpLo> {
public:
  using MatrixType = M;
  using Scalar = top::Scalar;

  LDLT() = default;
  explicit LDLT(Index) {}
  template <class Input>
  explicit LDLT(const MatrixBase<Input>& matrix) {
    compute(matrix);
  }

  template <class Input>
  LDLT& compute(const MatrixBase<Input>& matrix) {
    const top::Array whole =
        top::detail::as_matrix(Factors(matrix.eval().template selfadjointView<UpLo>()));
    order_ = top::argsort(top::abs(top::extract_diag(whole)), 0, top::Order::descending);
    Factors& a = factors_ = top::to_eigen(top::take(top::take(whole, order_, 0), order_, 1));
    for (Index k = 0; k < rows(); ++k) {
      const top::Condition is_zero = a(k, k) == 0;
      const Scalar pivot = where(is_zero, 1, a(k, k));
      for (Index i = rows() - 1; i > k; --i) {
        // A zero pivot over a column that is not zero has no factorisation.
        const Scalar factor = a(i, k) / pivot * where(is_zero && a(i, k) != 0, NAN, 1);
        for (Index j = k + 1; j <= i; ++j) a(i, j) -= factor * a(j, k);
        a(i, k) = factor;
      }
    }
    return *this;
  }
  /// As in Eigen, the part of the solution that has a zero pivot is zero.
  template <class Rhs>
  auto solve(const MatrixBase<Rhs>& b) const {
    Factors x = top::to_eigen(top::take(top::detail::as_matrix(b), order_, 0));
    for (Index i = 1; i < rows(); ++i) x.row(i) -= factors_.row(i).head(i) * x.topRows(i);
    for (Index i = rows() - 1; i >= 0; --i) {
      const Index later = rows() - 1 - i;
      x.row(i) *= where(factors_(i, i) == 0, 0, 1 / factors_(i, i));
      if (later > 0) x.row(i) -= factors_.col(i).tail(later).transpose() * x.bottomRows(later);
    }
    return top::detail::from_matrix<top::detail::SolutionFor<Rhs>>(
        top::take(top::to_array(x), top::argsort(order_), 0));
  }
  Matrix<Scalar, M::RowsAtCompileTime, 1> vectorD() const { return factors_.diagonal(); }
  ComputationInfo info() const { return Success; }
  Index rows() const { return factors_.rows(); }
  Index cols() const { return rows(); }

private:
  using Factors = Matrix<Scalar, Dynamic, Dynamic>;
  top::Array order_;
  Factors factors_; ///< D on the diagonal, and L below it.
};

namespace internal {

/// Eigen's substitution skips the zeros of the right side, which is a branch on their values.
#define TOP_SUBSTITUTION(order)                                                                    \
  template <class Size, int Mode, bool Conjugate>                                                  \
  struct triangular_solve_vector<top::Scalar, top::Scalar, Size, OnTheLeft, Mode, Conjugate,       \
                                 order> {                                                          \
    static void run(Size size, const top::Scalar* lhs, Size stride, top::Scalar* x) {              \
      substitute(Mode, size, lhs, (order) == RowMajor ? stride : 1,                                \
                 (order) == RowMajor ? 1 : stride, x);                                             \
    }                                                                                              \
  };
inline void substitute(int mode, Index size, const top::Scalar* a, Index down, Index across,
                       top::Scalar* x) {
  const auto place = [&](Index step) { return (mode & Lower) != 0 ? step : size - 1 - step; };
  for (Index step = 0; step < size; ++step) {
    const Index i = place(step);
    for (Index known = 0; known < step; ++known)
      x[i] -= a[i * down + place(known) * across] * x[place(known)];
    if ((mode & UnitDiag) == 0) x[i] /= a[i * (down + across)];
  }
}
TOP_SUBSTITUTION(RowMajor)
TOP_SUBSTITUTION(ColMajor)
#undef TOP_SUBSTITUTION

template <top::detail::HasScalars Rotation>
  requires(!std::same_as<Rotation, top::detail::OwnRotation>)
struct quaternionbase_assign_impl<Rotation, 3, 3> {
  template <class Derived>
  static void run(QuaternionBase<Derived>& q, const Rotation& rotation) {
    const Matrix<top::Scalar, 3, 3> plain = rotation;
    q = top::branching(
        [&] { return Quaternion<top::Scalar>(top::detail::OwnRotation(plain.data())); })();
  }
};

} // namespace internal

template <>
template <class Derived>
AngleAxis<top::Scalar>& AngleAxis<top::Scalar>::operator=(const QuaternionBase<Derived>& q) {
  const Scalar sine = q.vec().norm();
  const top::Condition turns = sine != 0;
  // The axis of no rotation is a convention, so `angle() * axis()` has no derivative there.
  m_angle = 2 * atan2(sine, abs(q.w()));
  for (Index i = 0; i < 3; ++i)
    m_axis[i] = where(turns, q.vec()[i] / where(q.w() < 0, -sine, sine), i == 0 ? 1 : 0);
  return *this;
}

#define TOP_SLERP(...)                                                                             \
  template <>                                                                                      \
  template <class Derived>                                                                         \
  Quaternion<top::Scalar> QuaternionBase<__VA_ARGS__>::slerp(                                      \
      const Scalar& t, const QuaternionBase<Derived>& other) const {                               \
    return top::detail::slerp(coeffs(), other.coeffs(), t);                                        \
  }
TOP_SLERP(Quaternion<top::Scalar>)
TOP_SLERP(Map<Quaternion<top::Scalar>>)
TOP_SLERP(Map<const Quaternion<top::Scalar>>)
#undef TOP_SLERP

/// Eigen's own product takes only a vector of the quaternion's number type.
template <std::same_as<Quaterniond> Rotation, top::detail::DenseOf<top::Scalar> Vector>
  requires(Vector::RowsAtCompileTime == 3 && Vector::ColsAtCompileTime == 1)
Vector3<top::Scalar> operator*(const Rotation& q, const Vector& v) {
  return q.toRotationMatrix() * v;
}

} // namespace Eigen
// NOLINTEND(readability-identifier-naming)

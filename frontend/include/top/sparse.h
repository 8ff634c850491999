/// @file
/// Sparse matrices, and sparse Jacobians and Hessians. The pattern of those is read from the
/// program and coloured, and one derivative for each colour gives all entries. Rows and columns are
/// in the order of `ravel`.
#pragma once

#include <top/detail/choose.h>

namespace top {

namespace detail {
struct SparsityState;
}

/// Which entries of a matrix can be other than zero, in compressed sparse rows. It is a cheap,
/// immutable handle, and in a tree a static value.
class Sparsity {
public:
  /// Of a matrix with no rows or columns.
  Sparsity();
  /// A pattern of your own. Row i has the ascending columns from `row_starts[i]` to
  /// `row_starts[i + 1]`. It must cover the whole derivative, or other entries are added to these.
  Sparsity(std::int64_t columns, std::vector<std::int32_t> row_starts,
           std::vector<std::int32_t> column_indices, Where where = Where::current());
  /// For Top's own use: get one from `jacobian_sparsity` or `hessian_sparsity`.
  explicit Sparsity(std::shared_ptr<const detail::SparsityState> state)
      : state_(std::move(state)) {}

  /// The size of the whole matrix. @{
  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::int64_t columns() const;
  /// @}
  /// The number of entries in the pattern.
  [[nodiscard]] std::int64_t nonzeros() const;
  /// Where each row begins in `column_indices`, and lastly `nonzeros()`.
  [[nodiscard]] std::span<const std::int32_t> row_starts() const;
  /// The column of each entry, row by row, and ascending within a row.
  [[nodiscard]] std::span<const std::int32_t> column_indices() const;

  /// True if the two have the same size and entries.
  friend bool operator==(const Sparsity& a, const Sparsity& b);

private:
  friend struct detail::SparsityState;
  std::shared_ptr<const detail::SparsityState> state_;
};

/// Makes a pattern a static value, so that `jit` traces once for each.
template <>
struct tree_traits<Sparsity> {
  /// Visits no leaves, only the pattern as a whole.
  static void children(Sparsity& pattern, TreeVisitor& visit) {
    visit.object(detail::equal_objects<Sparsity>, &pattern);
  }
};

/// A matrix in compressed sparse rows. It is a tree, whose one leaf is `values`.
struct SparseMatrix {
  Array values;            ///< A vector, in the order of `pattern.column_indices()`.
  Sparsity pattern;        ///< Where those values are.
  std::int64_t passes = 0; ///< How many derivatives it took.

  /// The whole matrix, with zeros outside the pattern.
  Array dense(Where where = Where::current()) const;

  /// A view that lasts as long as this matrix, such as
  /// `Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>>`.
  template <class Map>
  [[nodiscard]] Map map(Where where = Where::current()) const& {
    static_assert(Map::IsRowMajor, "the matrix is in compressed rows: map it as RowMajor");
    using Scalar = Map::Scalar;
    return Map(pattern.rows(), pattern.columns(), pattern.nonzeros(), pattern.row_starts().data(),
               pattern.column_indices().data(),
               static_cast<const Scalar*>(elements(dtype_of<Scalar>, where)));
  }
  /// Deleted, since the view would outlive a temporary.
  template <class Map>
  Map map(Where where = Where::current()) const&& = delete;

private:
  [[nodiscard]] const void* elements(DType dtype, Where where) const;
};

/// The matrix that has `values[k]` at (`rows[k]`, `columns[k]`). Entries at one place are added.
/// The places must be concrete, and the values may be traced.
[[nodiscard]] SparseMatrix sparse_matrix(const Operand& values, const Operand& rows,
                                         const Operand& columns, const Shape& shape);
/// The transpose, without conjugation.
[[nodiscard]] SparseMatrix transpose(const SparseMatrix& a, Where where = Where::current());
/// The product with a vector or a matrix, on either side. @{
Array matmul(const SparseMatrix& a, const Operand& x);
Array matmul(const Operand& x, const SparseMatrix& a);
/// @}

namespace linalg {
/// x with a x = b, for a vector or a matrix `b`, by a sparse LU factorisation with pivoting. A
/// singular matrix gives infinities or NaN.
Array solve(const SparseMatrix& a, const Operand& b);
} // namespace linalg

namespace detail {

enum class SparseOrder : std::uint8_t { jacobian, hessian };
Sparsity sparsity(SparseOrder order, const TreeFunction& f, TreeViews args, Where where);
SparseMatrix sparse_derivative(SparseOrder order, bool promised, const TreeFunction& f,
                               TreeViews args, const std::optional<Sparsity>& pattern, Where where);

template <class F, std::size_t... Positions>
struct SparseDerivative {
  template <class... Args>
  [[nodiscard]] SparseMatrix operator()(const Args&... args) const {
    const auto use = [this]<class... Chosen>(auto& partial, const Chosen&... chosen) {
      return sparse_derivative(order, promised, erased<Chosen...>(partial), views(chosen...),
                               pattern, where);
    };
    return Choice<Positions...>::apply(f, use, args...);
  }

  mutable F f;
  SparseOrder order;
  std::optional<Sparsity> pattern;
  Where where;
  bool promised = false; ///< That `f` is holomorphic.
};

} // namespace detail

/// The pattern of the Jacobian of `f`, for any values in the shapes of `x`. The zeros, masks and
/// indices in concrete arrays that `f` captures count as part of the program.
template <class F, class T>
[[nodiscard]] Sparsity jacobian_sparsity(F f, const T& x, Where where = Where::current()) {
  using namespace detail;
  return sparsity(SparseOrder::jacobian, erased<Traceable<T>>(f), views(traceable(x)), where);
}
/// The same for the Hessian of a function that returns a real scalar. It has both triangles.
template <class F, class T>
[[nodiscard]] Sparsity hessian_sparsity(F f, const T& x, Where where = Where::current()) {
  using namespace detail;
  return sparsity(SparseOrder::hessian, erased<Traceable<T>>(f), views(traceable(x)), where);
}

/// A function that gives the Jacobian of `f` as a `SparseMatrix`, in forward or in reverse mode,
/// whichever takes fewer passes. `Positions` chooses the arguments, as for `grad`. The pattern is
/// found and coloured at each trace, so put repeated calls under `jit`.
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto sparse_jacobian(F f, std::optional<Sparsity> pattern = {},
                                   Where where = Where::current()) {
  return detail::SparseDerivative<F, Positions...>{std::move(f), detail::SparseOrder::jacobian,
                                                   std::move(pattern), where};
}
/// For a function of which all inputs and outputs are complex.
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto sparse_jacobian(F f, Holomorphic, std::optional<Sparsity> pattern = {},
                                   Where where = Where::current()) {
  return detail::SparseDerivative<F, Positions...>{std::move(f), detail::SparseOrder::jacobian,
                                                   std::move(pattern), where, true};
}
/// As `sparse_jacobian`, for the Hessian of a real scalar. Uses the symmetry, so that a few full
/// rows and columns cost only a pass each.
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto sparse_hessian(F f, std::optional<Sparsity> pattern = {},
                                  Where where = Where::current()) {
  return detail::SparseDerivative<F, Positions...>{std::move(f), detail::SparseOrder::hessian,
                                                   std::move(pattern), where};
}

} // namespace top

#include "library/solvers/linear_model.h"

#include "core/operation.h"
#include "library/linalg/sparse.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/jacobian.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/numeric.h>
#include <top/products.h>
#include <top/statistics.h>

namespace top::detail {

LinearModel::LinearModel(const VectorMap& f, const Array& x, std::optional<Sparsity> pattern)
    : pattern_(std::move(pattern)),
      values_(pattern_ ? sparse_jacobian(f, pattern_)(x).values : top::transpose(jacfwd(f)(x))) {}

Array LinearModel::column_lengths() const {
  if (!pattern_) return linalg::norm(values_, 1);
  const Array squares =
      segment_sum(square(convert(values_, f64)), columns_of(*pattern_), pattern_->columns());
  return convert(sqrt(squares), values_.dtype());
}

void LinearModel::scale_columns(const Array& factors) {
  values_ *= pattern_ ? entries_of(factors, columns_of(*pattern_)) : expand_dims(factors, 1);
}

Array LinearModel::times(const Array& v) const {
  return pattern_ ? matmul(SparseMatrix{values_, *pattern_}, v) : matmul(v, values_);
}

Array LinearModel::transposed_times(const Array& v) const {
  return pattern_ ? matmul(v, SparseMatrix{values_, *pattern_}) : matmul(values_, v);
}

LinearModel::Step LinearModel::step(const Array& residuals, const Array& gradient,
                                    const Array& damping) const {
  if (pattern_) return {-solve_normal_equations({values_, *pattern_}, damping, gradient)};
  // A QR factorisation keeps the digits that the normal equations would lose. With the residuals as
  // a last column, R holds their product with Q too.
  const Dim n = values_.shape(0);
  const Array columns =
      hstack({vstack({values_, residuals}), sqrt(damping) * eye(n + 1, n, values_.dtype())});
  const Array r = linalg::qr(top::transpose(columns)).r;
  const Array triangle = r(slice(n), slice(n));
  return {-linalg::triangular_solve(triangle, r(slice(n), n)), triangle};
}

Array LinearModel::step_like(const Step& earlier, const Array& residuals) const {
  return -linalg::cho_solve(earlier.triangle, transposed_times(residuals), linalg::Triangle::upper);
}

} // namespace top::detail

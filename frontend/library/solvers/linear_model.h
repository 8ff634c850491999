// The Jacobian of a least-squares problem, dense or sparse, and the damped steps that it gives.
#pragma once

#include "library/solvers/solvers.h"

#include <top/sparse.h>

namespace top::detail {

class LinearModel {
public:
  /// The Jacobian of `f` at `x`, which is sparse if there is a pattern.
  LinearModel(const VectorMap& f, const Array& x, std::optional<Sparsity> pattern);

  [[nodiscard]] Array column_lengths() const;
  void scale_columns(const Array& factors);
  [[nodiscard]] Array times(const Array& v) const;
  [[nodiscard]] Array transposed_times(const Array& v) const;
  [[nodiscard]] bool is_sparse() const { return pattern_.has_value(); }

  struct Step {
    Array s;
    Array triangle; ///< For a dense J, the R with RᵀR = JᵀJ + damping I.
  };
  /// The s with the least |J s + residuals|² + damping |s|². `gradient` is Jᵀ residuals.
  [[nodiscard]] Step step(const Array& residuals, const Array& gradient,
                          const Array& damping) const;
  /// The same for other residuals, less accurately, from the triangle of a dense step.
  [[nodiscard]] Array step_like(const Step& earlier, const Array& residuals) const;

private:
  std::optional<Sparsity> pattern_;
  Array values_; ///< The entries of the pattern, or else the columns as rows.
};

} // namespace top::detail

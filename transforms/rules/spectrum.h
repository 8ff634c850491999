#pragma once

#include "rules/formulas.h"

#include <top/ir/matrices.h>

namespace top::transforms {

/// Half precision is factorised in f32.
inline double epsilonOf(Val x) { return real_dtype(x.dtype()) == f64 ? 0x1p-52 : 0x1p-23; }

using ir::matrices::alongBatch;

/// The values of a matrix, as a constant, and the distance at which rounding cannot tell two apart.
class Spectrum {
public:
  explicit Spectrum(Val values) : values_(stopGradient(values)) {
    Builder& b = values.builder();
    const Val largest = b.reduce(ir::Combiner::max, abs(values_), values.rank() - 1);
    const Val count = b.size(values.shape().back(), values.dtype());
    resolution_ =
        largest * ((ir::apply(ir::Elementwise::sqrt, count) + 1) * (4 * epsilonOf(values)));
  }

  [[nodiscard]] Val resolution() const { return resolution_; }

  /// With zeros for the extra vectors of a full SVD.
  [[nodiscard]] Spectrum paddedTo(Dim count) const {
    Spectrum padded = *this;
    padded.values_ = padAxis(values_, values_.builder().scalar(values_.dtype(), 0),
                             values_.rank() - 1, 0, count - values_.shape().back());
    return padded;
  }

  /// Where w[j] + sign w[i] vanishes. Values whose leading digits agree count too: a quotient of
  /// their differences would have only the other digits, while their slopes are as good as equal.
  [[nodiscard]] Val vanishes(int sign) const {
    const Dim count = values_.shape().back();
    const Val sizes = abs(sums(count, sign));
    const Val both = abs(sums(count, -sign)) * (values_.dtype() == f64 ? 0x1p-33 : 0x1p-16);
    return sizes <= alongBatch(resolution_, sizes) + both;
  }

  /// For each value, the distance to the farthest one that counts as equal to it.
  [[nodiscard]] Val widths() const {
    const Val gaps = ir::matrices::zeroUnless(vanishes(-1), abs(sums(values_.shape().back(), -1)));
    return gaps.builder().reduce(ir::Combiner::max, gaps, gaps.rank() - 1);
  }

  /// The singular values that are zero but for rounding.
  [[nodiscard]] Val zeros() const { return values_ <= alongBatch(resolution_, values_); }

  /// The singular values that `divide` treats as zero. Without `dropsNoise`, it still divides by
  /// those at the level of rounding errors, since a later product with the same values cancels
  /// that.
  [[nodiscard]] Val dropped(bool dropsNoise) const {
    if (dropsNoise) return zeros();
    const double epsilon = epsilonOf(values_);
    return values_ <= alongBatch(resolution_ * (epsilon * epsilon), values_);
  }

  /// Solves y D + sign D y = rhs, with D the `diagonal` matrix of the values, except for the
  /// equations whose coefficient vanishes.
  [[nodiscard]] Val solve(Val rhs, Val diagonal, int sign) const {
    const Val scale = as(rhs, reciprocal(sums(ir::matrices::rowsOf(rhs), sign), vanishes(sign)));
    return rhs.builder().diagonalSylvester(rhs, scale, diagonal, diagonal * sign);
  }

  /// Solves y D = rhs.
  [[nodiscard]] Val divide(Val rhs, Val diagonal, bool dropsNoise) const {
    const Val scale = ir::matrices::inEachRow(reciprocal(values_, dropped(dropsNoise)),
                                              ir::matrices::rowsOf(rhs));
    return rhs.builder().diagonalSylvester(rhs, as(rhs, scale), diagonal, {});
  }

private:
  static Val reciprocal(Val x, Val dropped) {
    return ir::matrices::zeroUnless(~dropped, 1 / select(dropped, x.like(1), x));
  }
  [[nodiscard]] Val sums(Dim rows, int sign) const {
    const Val columns = ir::matrices::inEachRow(values_, rows);
    return columns + ir::matrices::inEachColumn(values_, rows) * sign;
  }

  Val values_, resolution_;
};

} // namespace top::transforms

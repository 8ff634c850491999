/// @file
/// Splines, and interpolation on grids. `interp`, for straight lines, is in sorting.h.
#pragma once

#include <top/array.h>

namespace top {

/// What fixes a cubic spline at its two ends.
enum class SplineEnds : std::uint8_t {
  not_a_knot, ///< The first two pieces are one cubic, and so are the last two.
  natural,    ///< The second derivative is zero.
  clamped,    ///< The first derivative is zero.
};

/// A piecewise cubic. It is a tree.
struct CubicSpline {
  Array knots;        ///< Ascending.
  Array coefficients; ///< `[4, pieces, ...]`, from the highest power of the distance to a piece's
                      ///< start.

  /// The value at each `x`, or a derivative up to the third. The pieces at the ends go on beyond
  /// them.
  Array operator()(const Operand& x, int derivative = 0) const;
};

/// The twice differentiable spline through the rows of `y` at `x`, as SciPy's `CubicSpline`. It is
/// NaN unless `x` ascends strictly.
[[nodiscard]] CubicSpline cubic_spline(const Operand& x, const Operand& y,
                                       SplineEnds ends = SplineEnds::not_a_knot);

/// JAX's: the array at real positions, of which `coordinates` has an array for each axis. Order 0
/// takes the nearest element, and order 1 interpolates linearly. `mode` says what lies beyond the
/// edges: `"constant"` for `fill`, `"nearest"`, `"wrap"`, `"mirror"` about the last element, or
/// `"reflect"` about the edge.
Array map_coordinates(const Operand& x, const Arrays& coordinates, int order,
                      std::string_view mode = "constant", const Operand& fill = 0);

} // namespace top

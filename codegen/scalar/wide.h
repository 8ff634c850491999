// Arithmetic with about twice the precision of the result, so that a formula's own roundings and
// cancellations do not show.
#pragma once

#include "scalar/lanes.h"

namespace top::codegen::scalar {

/// The unevaluated sum of two floats of the result's type. Where an `f32` result may be widened, it
/// is just `hi`: one `f64`, whose operators are single instructions. Sums and products must stay
/// finite.
struct Wide {
  // NOLINTBEGIN(google-explicit-constructor)
  Wide(const Lanes& high, const Lanes& low = 0) : hi(high), lo(low) {}
  Wide(double number) : hi(number) {}
  template <size_t N>
  Wide(const std::array<double, N>& parts) : hi(parts[0]), lo(parts[1]) {}
  // NOLINTEND(google-explicit-constructor)

  Lanes hi;
  Lanes lo = 0;
};

Wide operator-(const Wide& x);
Wide operator+(const Wide& x, const Wide& y);
Wide operator-(const Wide& a, const Wide& b);
Wide operator*(const Wide& x, const Wide& y);
Wide operator/(const Wide& x, const Wide& y);
/// `x + y`, at half the cost, where `x` is zero or no smaller than `y`.
Wide addSmaller(const Wide& x, const Wide& y);
/// The product with a power of two.
Wide scale(const Wide& given, const Lanes& factor);
Wide sqrt(const Wide& x);
Wide select(const Lanes& condition, const Wide& x, const Wide& y);
/// The nearest float of the type of `hi`.
Lanes rounded(const Wide& x);

/// Good to a fraction of the result's last place.
Wide piecewise(const Wide& x, const Piecewise& table);
/// Good to the full width. It is a loop, and so is slow but short.
Wide sumSeries(const Wide& x, Series series);

} // namespace top::codegen::scalar

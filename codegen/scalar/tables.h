// The types of the tables in coefficients.h. Coefficients start at the constant term.
#pragma once

#include <initializer_list>

namespace top::codegen::scalar {

/// One approximation for results in `f32`, and another for results in `f64`.
template <class T>
struct ByPrecision {
  std::initializer_list<T> single;
  std::initializer_list<T> full;
};

using Polynomial = ByPrecision<double>;

/// A polynomial in `x - center` that holds from `start` to the start of the next.
struct Piece {
  double start;
  double center;
  double remainder; ///< What rounding took from the constant term.
  std::initializer_list<double> terms;
};
using Piecewise = ByPrecision<Piece>;

/// A power series with each coefficient as a high part, then a low part.
using Series = std::initializer_list<double>;

} // namespace top::codegen::scalar

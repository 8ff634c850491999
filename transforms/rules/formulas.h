// Small functions that let rules read as mathematics.
#pragma once

#include "common/rewriting.h"

#include <top/ir/sizes.h>

namespace top::transforms {

template <ir::Elementwise kind>
struct Formula {
  template <class... Rest>
  Val operator()(Val first, Rest... rest) const {
    return ir::apply(kind, first, rest...);
  }
};

inline constexpr Formula<ir::Elementwise::abs> abs;
inline constexpr Formula<ir::Elementwise::bessel_i0e> besselI0e;
inline constexpr Formula<ir::Elementwise::bessel_i1e> besselI1e;
inline constexpr Formula<ir::Elementwise::complex> complex;
inline constexpr Formula<ir::Elementwise::cos> cos;
inline constexpr Formula<ir::Elementwise::cosh> cosh;
inline constexpr Formula<ir::Elementwise::digamma> digamma;
inline constexpr Formula<ir::Elementwise::exp> exp;
inline constexpr Formula<ir::Elementwise::imag> imag;
inline constexpr Formula<ir::Elementwise::log> log;
inline constexpr Formula<ir::Elementwise::logistic> logistic;
inline constexpr Formula<ir::Elementwise::max> max;
inline constexpr Formula<ir::Elementwise::min> min;
inline constexpr Formula<ir::Elementwise::polygamma> polygamma;
inline constexpr Formula<ir::Elementwise::pow> pow;
inline constexpr Formula<ir::Elementwise::round_even> roundEven;
inline constexpr Formula<ir::Elementwise::rsqrt> rsqrt;
inline constexpr Formula<ir::Elementwise::select> select;
inline constexpr Formula<ir::Elementwise::sign> sign;
inline constexpr Formula<ir::Elementwise::sin> sin;
inline constexpr Formula<ir::Elementwise::sinh> sinh;
inline constexpr Formula<ir::Elementwise::stop_gradient> stopGradient;
inline constexpr Formula<ir::Elementwise::zeta> zeta;

inline Val square(Val x) { return x * x; }
inline Val isZero(Val x) { return eq(x, x.like(0)); }
inline Val isNan(Val x) { return ne(x, x); }
inline Val as(Val like, Val x) { return x.builder().convert(x, like.dtype()); }

// These take real and complex numbers.
inline Val real(Val x) { return is_complex(x.dtype()) ? apply(ir::Elementwise::real, x) : x; }
inline Val conj(Val x) { return is_complex(x.dtype()) ? apply(ir::Elementwise::conj, x) : x; }
inline Val isFinite(Val x) {
  if (is_complex(x.dtype())) return isFinite(real(x)) & isFinite(imag(x));
  return apply(ir::Elementwise::is_finite, x);
}

/// x - y, but 0 for equal infinities.
inline Val gap(Val x, Val y) {
  const Val same = eq(x, y) & ~isFinite(x);
  return select(same, x.like(0), x) - select(same, y.like(0), y);
}

/// The number of each element in row-major order.
inline Val numbering(Builder& b, ShapeRef shape) {
  const Dim count = element_count(shape);
  const DType dtype = count <= std::numeric_limits<int32_t>::max() ? i32 : i64;
  return b.reshape(b.iota(dtype, {count}, 0), shape);
}

/// `first`, `first + 1` and so on, `count` of them.
inline Axes axisRange(int64_t first, size_t count) {
  return llvm::to_vector<4>(llvm::seq(first, first + static_cast<int64_t>(count)));
}

inline Axes joinAxes(std::initializer_list<AxesRef> lists) {
  Axes joined;
  for (const AxesRef axes : lists) llvm::append_range(joined, axes);
  return joined;
}

inline Axes inverse(AxesRef permutation) {
  Axes inverted(permutation.size());
  for (auto [i, axis] : llvm::enumerate(permutation)) inverted[axis] = static_cast<int64_t>(i);
  return inverted;
}

inline Shape sizesAt(ShapeRef shape, AxesRef axes) {
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis]);
  return sizes;
}

inline Shape prepend(Dim size, ShapeRef shape) {
  Shape longer{size};
  llvm::append_range(longer, shape);
  return longer;
}

inline Axes prepend(int64_t first, AxesRef rest) { return joinAxes({first, rest}); }

/// The same axes behind a new first one.
inline Axes shifted(AxesRef axes) {
  return llvm::map_to_vector<4>(axes, [](int64_t axis) { return axis + 1; });
}

/// Pads one axis, or crops it.
inline Val padAxis(Val x, Val fill, int64_t axis, Dim low, Dim high) {
  Shape lows(x.rank());
  Shape highs(x.rank());
  lows[axis] = low;
  highs[axis] = high;
  return x.builder().pad(x, fill, lows, highs);
}

/// Zeros of `shape`, with the elements of `x` at `starts` and every `strides` from there.
inline Val spreadOut(Val x, ShapeRef shape, ShapeRef starts, AxesRef strides) {
  Builder& b = x.builder();
  const Val zero = b.scalar(x.dtype(), 0);
  Shape high;
  Axes interior;
  for (const int64_t axis : llvm::seq(x.rank())) {
    interior.push_back(strides[axis] - 1);
    high.push_back(shape[axis] - starts[axis] - ir::spreadSize(x.shape()[axis], interior[axis]));
  }
  return b.pad(x, zero, starts, high, interior);
}

} // namespace top::transforms

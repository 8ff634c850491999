#include "core/floats.h"
#include "core/operation.h"
#include "core/scaling.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/numeric.h>
#include <top/reductions.h>
#include <top/statistics.h>

#include <cmath>
#include <numbers>

namespace top {
using namespace detail;

namespace {

using std::numbers::pi;

/// `x` without its last element along an axis, and without its first.
std::pair<Array, Array> neighbours(const Array& x, std::int64_t axis) {
  if (x.shape(axis) == 0) return {x, x};
  Shape starts(x.rank(), 0);
  Shape limits = x.shape();
  axis = axis_of(axis, rank_of(x));
  limits[axis] -= 1;
  const Array earlier = slice(x, starts, limits);
  starts[axis] = 1;
  return {earlier, slice(x, starts, x.shape())};
}

/// The 2-norm, scaled against overflow. Like `power_norm`, it keeps the reduced axes with size 1.
Array euclidean_norm(const Array& x, const Axes& axes) {
  const Array unit = unit_for(largest_part(x, axes));
  return sqrt(sum(squared_magnitude(scaled(x, 1 / unit)), axes, true)) * unit;
}

Array power_norm(const Array& sizes, double order, const Axes& axes) {
  const auto plain = [&](const Array& x) { return pow(sum(pow(x, order), axes, true), 1 / order); };
  // For these orders |x|^order cannot overflow. Scaling would do harm: a ratio could underflow
  // although its power still contributes to the sum.
  if (order > -0.5 && order < 1) return plain(sizes);
  // Divides by the dominant element, so that its power is exactly 1. Scaling to a nearby power of
  // two would still overflow or underflow for a large enough order.
  const Array fixed = stop_gradient(sizes);
  const Array first =
      expand_dims(order > 0 ? reduce_max(fixed, axes) : reduce_min(fixed, axes), axes);
  const Array unit = where(isfinite(first) & (first > 0), first, 1);
  return plain(sizes / unit) * unit;
}

} // namespace

Array logspace(const Operand& start, const Operand& stop, Dim count, double base) {
  return operation("logspace", start.where(),
                   [&] { return pow(base, linspace(start, stop, count)); });
}

Arrays meshgrid(const Arrays& vectors, GridOrder order, Where where) {
  return operations("meshgrid", where, [&] {
    Shape shape;
    for (const Array& vector : vectors) {
      if (vector.rank() != 1)
        fail(ErrorKind::rank_mismatch, "needs vectors, but got {}", vector.spec());
      shape.push_back(vector.size());
    }
    Axes axes = all_axes(std::ssize(vectors));
    if (order == GridOrder::xy && vectors.size() > 1) {
      std::swap(shape[0], shape[1]);
      std::swap(axes[0], axes[1]);
    }
    Arrays grids;
    for (auto [vector, axis] : llvm::zip_equal(vectors, axes))
      grids.push_back(broadcast_in_dim(vector, shape, axis));
    return grids;
  });
}

std::array<Array, 2> meshgrid(const Operand& x, const Operand& y, GridOrder order) {
  const Arrays grids = meshgrid({x, y}, order, x.where());
  return {grids[0], grids[1]};
}

Array diff(const Operand& x, std::int64_t order, std::int64_t axis) {
  return operation("diff", x.where(), [&] {
    if (order < 0) fail(ErrorKind::invalid_argument, "the order {} is negative", order);
    Array result = x;
    for (std::int64_t i = 0; i < order && result.shape(axis) != 0; ++i) {
      const auto [earlier, later] = neighbours(result, axis);
      result = x.dtype() == bool_ ? later != earlier : later - earlier;
    }
    return result;
  });
}
Array diff(const Operand& x) { return diff(x, 1); }

Array trapezoid(const Operand& y, const Operand& x, std::int64_t axis) {
  return operation("trapezoid", y.where(), [&] {
    const auto [earlier, later] = neighbours(moveaxis(to_inexact(y), axis, -1), -1);
    const Array width =
        x.rank() == 0 ? Array(x) : diff(x.rank() == 1 ? Array(x) : moveaxis(x, axis, -1));
    // The sum of two neighbours could overflow.
    const Type type = promote({earlier, width});
    const Array half = to_single_or_wider(cast(width, type)) / 2;
    return cast(sum(earlier * half + later * half, -1), type);
  });
}
Array trapezoid(const Operand& y) { return trapezoid(y, 1); }

Array gradient(const Operand& y, const Operand& x, std::int64_t axis) {
  return operation("gradient", y.where(), [&] {
    const Array samples = moveaxis(to_inexact(y), axis, -1);
    const Dim n = samples.shape(-1);
    if (n < 2 || (x.rank() != 0 && x.shape() != Shape{n}))
      fail(ErrorKind::shape_mismatch,
           "needs two samples or more, and a spacing or their positions, but got {} and {}",
           y.spec(), x.spec());
    const Array widths =
        x.rank() == 0 ? Array(x) : diff(cast(x, {real_dtype(promote({x, samples}).dtype), false}));
    const Array slopes = diff(samples) / widths;
    const auto [before, after] = neighbours(slopes, -1);
    Array share = 0.5;
    if (x.rank() != 0) share = widths[slice(-1)] / (widths[slice(-1)] + widths[slice(1, none)]);
    const Array inner = (1 - share) * before + share * after;
    return moveaxis(
        concatenate({slopes(ellipsis, slice(1)), inner, slopes(ellipsis, slice(-1, none))}, -1), -1,
        axis);
  });
}

Array gradient(const Operand& y, const Operand& x) {
  return operation("gradient", y.where(), [&] {
    if (y.rank() != 1)
      fail(ErrorKind::rank_mismatch, "{} is no vector; give a spacing and an axis", y.spec());
    return gradient(y, x, 0);
  });
}

Array unwrap(const Operand& angles, std::int64_t axis, double period) {
  return operation("unwrap", angles.where(), [&] {
    if (!(period > 0))
      fail(ErrorKind::invalid_argument, "the period must be positive, but is {}", period);
    const Array x = moveaxis(to_inexact(angles), axis, -1), jumps = diff(x) / period;
    const Array turns = cumsum(sign(jumps) * ceil(abs(jumps) - 0.5), -1);
    return moveaxis(
        concatenate({x(ellipsis, slice(1)), x(ellipsis, slice(1, none)) - period * turns}, -1), -1,
        axis);
  });
}

Array polyfit(const Operand& x, const Operand& y, std::int64_t degree, const Operand& weights) {
  return operation("polyfit", x.where(), [&] {
    if (degree < 0) fail(ErrorKind::invalid_argument, "the degree {} is negative", degree);
    if (x.rank() != 1 || (y.rank() != 1 && y.rank() != 2) || y.shape(0) != x.size())
      fail(ErrorKind::shape_mismatch, "needs a row of {} for each element of the vector {}",
           y.spec(), x.spec());
    const Array at = cast(x, inexact(promote({x, y}))),
                w = broadcast_to(cast(weights, Type::of(at)), x.shape());
    Arrays powers{w};
    while (std::ssize(powers) <= degree) powers.push_back(powers.back() * at);
    // Columns of one length keep the high powers from hiding the low ones.
    const Array columns = flip(stack(powers, 1), 1),
                lengths = stop_gradient(linalg::norm(columns, 0));
    const Array units = where(lengths > 0, lengths, 1);
    const auto by_row = [&](const Array& v) { return y.rank() == 1 ? v : expand_dims(v, 1); };
    return linalg::lstsq(columns / units, by_row(w) * y).x / by_row(units);
  });
}

Array polyval(const Operand& coefficients, const Operand& x) {
  return operation("polyval", coefficients.where(), [&] {
    constexpr std::int64_t longest_unrolled = 32;
    const Dim count = coefficients.shape(0);
    const Shape each(coefficients.shape().begin() + 1, coefficients.shape().end());
    const Type type = inexact(promote({coefficients, x}));
    const Shape shape = broadcast_shapes(each, x.shape());
    if (count == 0) return zeros(shape, type.dtype);
    const Array terms = cast(coefficients, type);
    const Array at = cast(x, type);
    Array total = broadcast_to(terms[0], shape);
    if (count <= longest_unrolled && count.is_static()) {
      for (std::int64_t i = 1; i < count; ++i) total = total * at + terms[i];
      return total;
    }
    const auto step = [&](const Array& now, const Array& term) {
      return std::pair(now * at + term, none);
    };
    return scan(step, total, terms[slice(1, none)]).first;
  });
}

Array logsumexp(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("logsumexp", x.where(), [&] {
    const Array wide = to_single_or_wider(x);
    const Array largest = reduce_max(stop_gradient(real(wide)), axes);
    const Array shift = where(isfinite(largest), largest, 0);
    const Array total = sum(exp(wide - expand_dims(shift, axes)), axes);
    // Where all terms are -inf, the logarithm's slope at 0 would turn their slopes of 0 into NaN.
    const Array is_empty = largest == -std::numeric_limits<double>::infinity();
    const Array result = log(total + is_empty) + where(is_empty, largest, shift);
    return cast(keepdims ? expand_dims(result, axes) : result, inexact(Type::of(x)));
  });
}
Array logsumexp(const Operand& x) { return logsumexp(x, every_axis(x)); }

Array xlogy(const Operand& x, const Operand& y) {
  return operation("xlogy", x.where(), [&] {
    // Replaces y only where x is 0 and log(y) is not finite, so that elsewhere the derivative in x
    // stays log(y).
    const Array ignored = (x == 0) & ((y <= 0) | isinf(y));
    return x * log(where(ignored, 1, cast(y, inexact(promote({x, y})))));
  });
}

Array logit(const Operand& p) {
  return operation("logit", p.where(), [&] {
    // The quotient is near 1 in the middle, where its logarithm would lose digits.
    const Array middle = abs(p - 0.5) < 0.25;
    return where(middle, 2 * atanh(where(middle, 2 * p - 1, 0)), log(p / (1 - p)));
  });
}

Array sinc(const Operand& x) {
  return operation("sinc", x.where(), [&] {
    // The derivatives of the quotient cancel near 0, and those of the series do not.
    const Array angle = pi * to_inexact(x);
    const Array near = abs(angle) < 0.5;
    const Array z = square(where(near, angle, 0));
    Array series = ones_like(z);
    for (int k = 14; k > 0; k -= 2) series = 1 - series * z * (1.0 / (k * (k + 1)));
    const Array far = where(near, 1, angle);
    return where(near, series, sin(far) / far);
  });
}

Array deg2rad(const Operand& x) {
  return operation("deg2rad", x.where(), [&] { return to_inexact(x) * (pi / 180); });
}
Array rad2deg(const Operand& x) {
  return operation("rad2deg", x.where(), [&] { return to_inexact(x) * (180 / pi); });
}

Array nan_to_num(const Operand& x, const Operand& nan) {
  return operation("nan_to_num", x.where(), [&]() -> Array {
    if (is_complex(x.dtype())) return complex(nan_to_num(real(x), nan), nan_to_num(imag(x), nan));
    if (!is_floating(x.dtype())) return x;
    const double largest = dtypes::limits(x.dtype()).largest;
    return where(isnan(x), cast(nan, Type::of(x)),
                 where(x == INFINITY, largest, where(x == -INFINITY, -largest, x)));
  });
}
Array nan_to_num(const Operand& x) { return nan_to_num(x, 0); }

namespace linalg {

Array vector_norm(const Operand& x, double order, const Axes& axes, bool keepdims) {
  return operation("linalg::vector_norm", x.where(), [&] {
    const Array wide = to_single_or_wider(x);
    const auto reduced = [&](const Array& kept) { return keepdims ? kept : squeeze(kept, axes); };
    const Array result = [&] {
      if (order == 2) return reduced(euclidean_norm(wide, axes));
      if (order == 1) return sum(abs(wide), axes, keepdims);
      if (order == 0) return sum(wide != 0, axes, keepdims);
      if (std::isinf(order))
        return order > 0 ? max(abs(wide), axes, keepdims) : min(abs(wide), axes, keepdims);
      return reduced(power_norm(abs(wide), order, axes));
    }();
    const Type type = inexact(Type::of(x));
    return cast(result, {real_dtype(type.dtype), type.weak});
  });
}
Array vector_norm(const Operand& x, double order) { return vector_norm(x, order, every_axis(x)); }

Array norm(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("linalg::norm", x.where(), [&] { return vector_norm(x, 2, axes, keepdims); });
}
Array norm(const Operand& x) { return norm(x, every_axis(x)); }

} // namespace linalg
} // namespace top

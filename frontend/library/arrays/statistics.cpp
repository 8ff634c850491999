#include "core/floats.h"
#include "core/operation.h"
#include "core/scaling.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/products.h>
#include <top/reductions.h>
#include <top/sorting.h>
#include <top/statistics.h>

#include <cmath>

namespace top {
using namespace detail;

namespace {

using ir::Combiner;

Dim count_along(const Array& x, const Axes& axes) {
  Dim count = 1;
  for (const std::int64_t axis : axes) count *= x.shape(axis);
  return count;
}

/// With no degrees of freedom left, a variance is NaN or infinite, never negative.
Array degrees_of_freedom(Dim count, Ddof ddof) { return maximum(Operand(count) - ddof.value, 0); }

/// With the axes kept.
Array variance(const Array& x, const Axes& axes, Ddof ddof) {
  const Array squares = squared_magnitude(x - mean(x, axes, true));
  return sum(squares, axes, true) / degrees_of_freedom(count_along(x, axes), ddof);
}

Array covariance(const Array& x, Ddof ddof) {
  const Array centered = x - mean(x, -1, true);
  return dot_general(centered, conj(centered), {-1, -1}) / degrees_of_freedom(x.shape(-1), ddof);
}

Array as_observations(const Array& x) {
  if (x.rank() != 1 && x.rank() != 2)
    fail(ErrorKind::rank_mismatch, "needs a vector or a matrix, but got {}", x.spec());
  return to_single_or_wider(x);
}

/// A scale factor that guards against overflow only. It suits results such as a variance or a mean,
/// which would underflow anyway if their terms do.
Array unit_above_one(const Array& x, const Axes& axes) {
  return maximum(unit_for(largest_part(x, axes)), 1);
}

Array as_real_like(const Array& result, const Array& x) {
  const Type type = inexact(Type::of(x));
  return cast(result, {real_dtype(type.dtype), type.weak});
}

/// Two plain reductions vectorise, where one over pairs of value and position would not.
Array first_position(Combiner combiner, const Array& input, std::int64_t axis, bool keepdims) {
  const Array x = stop_gradient(input);
  const Array best = combiner == Combiner::max ? max(x, axis, true) : min(x, axis, true);
  const Dim length = x.shape(axis);
  const Array positions =
      iota(length < std::int64_t{1} << 31 ? i32 : i64, x.shape(), axis_of(axis, rank_of(x)));
  return convert(min(where((x == best) | isnan(x), positions, length), axis, keepdims), i64);
}

Array running(const char* name, Combiner combiner, const Operand& x,
              std::optional<std::int64_t> axis, bool reverse) {
  return operation(name, x.where(), [&] {
    Array input = axis ? Array(x) : flatten(x);
    if (combiner == Combiner::logaddexp) input = to_inexact(input);
    const DType dtype = input.dtype();
    if (dtype == bool_) input = convert(input, i64);
    const std::int64_t along = axis_of(axis.value_or(0), rank_of(input));
    const Array result =
        wrap(builder().cumulative(combiner, value(input), along, reverse), input.is_weak());
    return dtype == bool_ && (combiner == Combiner::max || combiner == Combiner::min) ? result != 0
                                                                                      : result;
  });
}

Array by_segment(const char* name, Combiner combiner, const Operand& data, const Array& ids,
                 Dim count) {
  return operation(name, data.where(), [&] {
    if (!is_integer(ids.dtype()))
      fail(ErrorKind::dtype_mismatch, "needs integers, but got {}", ids.spec());
    if (data.rank() == 0 || ids.shape() != Shape{data.shape(0)})
      fail(ErrorKind::shape_mismatch, "needs an id for each row of {}, but got {}", data.spec(),
           ids.spec());
    Shape shape = data.shape();
    shape[0] = count;
    Array rows = data;
    if (data.dtype() == bool_ && (combiner == Combiner::max || combiner == Combiner::min))
      combiner = combiner == Combiner::max ? Combiner::any : Combiner::all;
    else if (data.dtype() == bool_)
      rows = convert(data, i64);
    const Array start = broadcast_to(wrap(builder().identity(combiner, rows.dtype())), shape);
    const ir::Values operands = values(Arrays{start, expand_dims(ids, 1), rows});
    return wrap(builder().scatter(
        combiner, operands[0], operands[1], operands[2],
        {.window = ir::otherAxes(rank_of(data), 0), .collapsed = {0}, .indexed = {0}}));
  });
}

Arrays count_in_bins(const Array& x, const Array& edges) {
  if (edges.rank() != 1 || edges.size() < 2) {
    fail(ErrorKind::shape_mismatch, "the edges must be a vector of at least 2, not {}",
         edges.spec());
  }
  const Dim bins = edges.size() - 1;
  const Array bin = where(x == edges[-1], bins, searchsorted(edges, x, Side::right)) - 1;
  return {bincount(bin, bins), edges};
}

} // namespace

Array var(const Operand& x, const Axes& axes, Ddof ddof, bool keepdims) {
  return operation("var", x.where(), [&] {
    const Array wide = to_single_or_wider(x);
    const Array unit = unit_above_one(wide, axes);
    const Array kept = variance(scaled(wide, 1 / unit), axes, ddof) * unit * unit;
    return as_real_like(keepdims ? kept : squeeze(kept, axes), x);
  });
}
Array var(const Operand& x, const Axes& axes, bool keepdims) {
  return var(x, axes, Ddof(), keepdims);
}
Array var(const Operand& x, Ddof ddof) { return var(x, every_axis(x), ddof); }
Array var(const Operand& x) { return var(x, Ddof()); }

Array std(const Operand& x, const Axes& axes, Ddof ddof, bool keepdims) {
  return operation("std", x.where(), [&] {
    const Array wide = to_single_or_wider(x);
    const Array unit = unit_for(largest_part(wide, axes));
    const Array kept = sqrt(variance(scaled(wide, 1 / unit), axes, ddof)) * unit;
    return as_real_like(keepdims ? kept : squeeze(kept, axes), x);
  });
}
Array std(const Operand& x, const Axes& axes, bool keepdims) {
  return std(x, axes, Ddof(), keepdims);
}
Array std(const Operand& x, Ddof ddof) { return std(x, every_axis(x), ddof); }
Array std(const Operand& x) { return std(x, Ddof()); }

Array average(const Operand& x, const Operand& weights, std::int64_t axis, bool keepdims) {
  return operation("average", x.where(), [&] {
    if (weights.shape() != x.shape() && weights.shape() != Shape{x.shape(axis)}) {
      fail(ErrorKind::shape_mismatch, "the weights {} fit neither {} nor its axis {}",
           weights.spec(), x.spec(), axis);
    }
    const Type type = inexact(promote({x, weights}));
    Array w = to_single_or_wider(cast(weights, type));
    if (w.rank() != x.rank()) w = broadcast_in_dim(w, x.shape(), axis_of(axis, rank_of(x)));
    // Weights of about 1 leave the products in the range of `x`.
    w = times_power_of_two(w, -ceil(binary_order(largest_part(w, axis))));
    return cast(sum(cast(x, Type::of(w)) * w, axis, keepdims) / sum(w, axis, keepdims), type);
  });
}

Array average(const Operand& x, const Operand& weights) {
  return operation("average", x.where(), [&] {
    if (weights.shape() != x.shape()) {
      fail(ErrorKind::shape_mismatch, "the weights {} do not fit {}; give an axis", weights.spec(),
           x.spec());
    }
    return average(flatten(x), flatten(weights), 0);
  });
}

Array count_nonzero(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("count_nonzero", x.where(), [&] { return sum(x != 0, axes, keepdims); });
}
Array count_nonzero(const Operand& x) { return count_nonzero(x, every_axis(x)); }

Array cov(const Operand& x, Ddof ddof) {
  return operation("cov", x.where(), [&] {
    const Array wide = as_observations(x);
    const Array column = unit_above_one(wide, -1);
    const Array row = squeeze(column, -1);
    const Array small = covariance(scaled(wide, 1 / column), ddof);
    return cast(scaled(scaled(small, row), x.rank() == 1 ? row : column), inexact(Type::of(x)));
  });
}
Array cov(const Operand& x) { return cov(x, ddof(1)); }

Array corrcoef(const Operand& x) {
  return operation("corrcoef", x.where(), [&] {
    const Array wide = as_observations(x);
    const Type type = inexact(Type::of(x));
    const Array c = covariance(scaled(wide, 1 / unit_for(largest_part(wide, -1))), ddof(1));
    if (c.rank() == 0) return cast(c / abs(c), type);
    const Array spread = sqrt(real(extract_diag(c)));
    const Array r = c / spread / expand_dims(spread, 1);
    return cast(is_complex(r.dtype()) ? r : where(abs(r) > 1, sign(r), r), type);
  });
}

Array argmax(const Operand& x, std::int64_t axis, bool keepdims) {
  return operation("argmax", x.where(),
                   [&] { return first_position(Combiner::max, x, axis, keepdims); });
}
Array argmax(const Operand& x) {
  return operation("argmax", x.where(), [&] { return argmax(flatten(x), 0); });
}

Array argmin(const Operand& x, std::int64_t axis, bool keepdims) {
  return operation("argmin", x.where(),
                   [&] { return first_position(Combiner::min, x, axis, keepdims); });
}
Array argmin(const Operand& x) {
  return operation("argmin", x.where(), [&] { return argmin(flatten(x), 0); });
}

#define TOP_RUNNING(name, combiner)                                                                \
  Array name(const Operand& x) { return running(#name, Combiner::combiner, x, {}, false); }        \
  Array name(const Operand& x, std::int64_t axis, bool reverse) {                                  \
    return running(#name, Combiner::combiner, x, axis, reverse);                                   \
  }
TOP_RUNNING(cumsum, add)
TOP_RUNNING(cumprod, mul)
TOP_RUNNING(cummax, max)
TOP_RUNNING(cummin, min)
TOP_RUNNING(cumlogsumexp, logaddexp)
#undef TOP_RUNNING

Array segment_sum(const Operand& data, const Operand& ids, Dim count) {
  return by_segment("segment_sum", Combiner::add, data, ids, count);
}
Array segment_prod(const Operand& data, const Operand& ids, Dim count) {
  return by_segment("segment_prod", Combiner::mul, data, ids, count);
}
Array segment_max(const Operand& data, const Operand& ids, Dim count) {
  return by_segment("segment_max", Combiner::max, data, ids, count);
}
Array segment_min(const Operand& data, const Operand& ids, Dim count) {
  return by_segment("segment_min", Combiner::min, data, ids, count);
}

Array bincount(const Operand& x, Dim length) {
  return operation("bincount", x.where(),
                   [&] { return segment_sum(ones({x.size()}, i64), flatten(x), length); });
}

std::pair<Array, Array> histogram(const Operand& x, const Array& edges) {
  const Arrays both = operations("histogram", x.where(), [&] { return count_in_bins(x, edges); });
  return {both[0], both[1]};
}

std::pair<Array, Array> histogram(const Operand& x, std::int64_t bins) {
  const Arrays both = operations("histogram", x.where(), [&] {
    if (bins < 1) fail(ErrorKind::invalid_argument, "needs at least one bin, but got {}", bins);
    const Array values = to_inexact(x);
    const Array low = min(values);
    const Array high = max(values);
    const Array margin = cast(low == high, Type::of(low)) / 2;
    return count_in_bins(values, linspace(low - margin, high + margin, bins + 1));
  });
  return {both[0], both[1]};
}

} // namespace top

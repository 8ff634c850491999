// Statistics, running totals and counts. Without axes, a function works on all elements.
#pragma once

#include <top/array.h>

#include <utility>

namespace top {

struct Ddof {
  double value = 0;
};
/// Makes a variance divide by `n - value` instead of `n`.
[[nodiscard]] constexpr Ddof ddof(double value) { return {value}; }

Array var(const Operand& x);
Array var(const Operand& x, Ddof ddof);
Array var(const Operand& x, const Axes& axes, bool keepdims = false);
Array var(const Operand& x, const Axes& axes, Ddof ddof, bool keepdims = false);
Array std(const Operand& x);
Array std(const Operand& x, Ddof ddof);
Array std(const Operand& x, const Axes& axes, bool keepdims = false);
Array std(const Operand& x, const Axes& axes, Ddof ddof, bool keepdims = false);
/// The weighted mean. `weights` has the shape of `x`, or is a vector along `axis`.
Array average(const Operand& x, const Operand& weights);
Array average(const Operand& x, const Operand& weights, std::int64_t axis, bool keepdims = false);
/// These leave NaN out.
Array nansum(const Operand& x);
Array nansum(const Operand& x, const Axes& axes, bool keepdims = false);
Array nanmean(const Operand& x);
Array nanmean(const Operand& x, const Axes& axes, bool keepdims = false);
Array count_nonzero(const Operand& x);
Array count_nonzero(const Operand& x, const Axes& axes, bool keepdims = false);

/// Interpolates linearly. The axes of `q`, which is from 0 to 1, come first in the result.
Array quantile(const Operand& x, const Operand& q);
Array quantile(const Operand& x, const Operand& q, const Axes& axes, bool keepdims = false);
Array percentile(const Operand& x, const Operand& q);
Array percentile(const Operand& x, const Operand& q, const Axes& axes, bool keepdims = false);
Array median(const Operand& x);
Array median(const Operand& x, const Axes& axes, bool keepdims = false);

/// Each row of `x` is a variable, and each column an observation.
Array cov(const Operand& x);
Array cov(const Operand& x, Ddof ddof);
Array corrcoef(const Operand& x);

/// The first position of the largest element, as an `i64`. NaN wins.
Array argmax(const Operand& x);
Array argmax(const Operand& x, std::int64_t axis, bool keepdims = false);
Array argmin(const Operand& x);
Array argmin(const Operand& x, std::int64_t axis, bool keepdims = false);

/// Each element combined with all before it, or if `reverse` with all after it.
Array cumsum(const Operand& x);
Array cumsum(const Operand& x, std::int64_t axis, bool reverse = false);
Array cumprod(const Operand& x);
Array cumprod(const Operand& x, std::int64_t axis, bool reverse = false);
Array cummax(const Operand& x);
Array cummax(const Operand& x, std::int64_t axis, bool reverse = false);
Array cummin(const Operand& x);
Array cummin(const Operand& x, std::int64_t axis, bool reverse = false);
Array cumlogsumexp(const Operand& x);
Array cumlogsumexp(const Operand& x, std::int64_t axis, bool reverse = false);

/// Row i of the result sums the rows of `data` whose id is i. Ids out of range are dropped.
Array segment_sum(const Operand& data, const Operand& ids, Dim count);
/// How often each integer from 0 up to `length` occurs.
Array bincount(const Operand& x, Dim length);
/// `{counts, edges}`, for the given edges or for a number of equal bins that span `x`. Only the
/// last bin includes its upper edge.
[[nodiscard]] std::pair<Array, Array> histogram(const Operand& x, const Array& edges);
[[nodiscard]] std::pair<Array, Array> histogram(const Operand& x, std::int64_t bins = 10);

} // namespace top
